//! Runs on every core, whose results are taken in the order of their numbers.
//!
//! A run depends only on the seed and its number. Threads run ahead in waves, but whoever takes the
//! results sees what one thread would have given: up to a stopping rule, or the first error.

use crate::error::{Error, Result};
use rayon::prelude::*;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Aligned, so that two threads never write to one cache line.
#[repr(align(128))]
struct Worker<W, B> {
    state: Option<W>,
    results: B,
    error: Option<Error>,
}

pub struct Runs {
    pub count: u64,
    /// The most that one thread runs in a wave.
    pub batch: u64,
}

impl Runs {
    pub fn up_to(count: u64) -> Self {
        Self { count, batch: 1 << 15 }
    }

    /// `run` adds a run's results to a batch, and `take` empties each batch.
    pub fn in_batches<W: Send, B: Default + Send>(
        self,
        start: impl Fn() -> W + Sync,
        run: impl Fn(&mut W, u64, &mut B) -> Result<()> + Sync,
        mut take: impl FnMut(&mut B) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let threads = rayon::current_num_threads() as u64;
        let idle = |_| Worker { state: None, results: B::default(), error: None };
        let mut workers: Vec<Worker<W, B>> = (0..threads).map(idle).collect();
        let (mut done, first_error) = (0, AtomicU64::new(u64::MAX));
        while done < self.count {
            // Waves grow, so that a stopping rule wastes at most a fifth of the runs.
            let share = (done / (4 * threads))
                .clamp(1, self.batch)
                .min((self.count - done).div_ceil(threads));
            workers.par_iter_mut().enumerate().with_max_len(1).for_each(|(index, worker)| {
                let first = done + index as u64 * share;
                for number in (first..self.count.min(first + share))
                    .take_while(|&n| n < first_error.load(Relaxed))
                {
                    if let Err(error) =
                        run(worker.state.get_or_insert_with(&start), number, &mut worker.results)
                    {
                        first_error.fetch_min(number, Relaxed);
                        worker.error = Some(error);
                    }
                }
            });
            for worker in &mut workers {
                if take(&mut worker.results)?.is_break() {
                    return Ok(());
                }

                worker.error.take().map_or(Ok(()), Err)?;
            }
            done += share * threads;
        }
        Ok(())
    }

    /// Gives each run's result to `is_enough`, until that says so.
    pub fn until<W: Send, T: Send>(
        self,
        start: impl Fn() -> W + Sync,
        run: impl Fn(&mut W, u64) -> Result<T> + Sync,
        mut is_enough: impl FnMut(T) -> bool,
    ) -> Result<()> {
        self.in_batches(
            start,
            |state, number, results: &mut Vec<T>| {
                run(state, number).map(|result| results.push(result))
            },
            |results| {
                Ok(if results.drain(..).any(&mut is_enough) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        )
    }
}
