//! Shares runs among jobs, and puts their batches back in order.
//!
//! A batch is planned when an earlier one is taken in order, from what has been taken so far. So the
//! plan, and with it every byte of the sample, is the same for any number of jobs.

use crate::stopping::{BATCH_RUNS, Settling};
use crate::{Batch, Goal, Recorder, Stop};
use anyhow::{Context, Result};
use p2vlmc_traces::{Inputs, Outcome, Tally};
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Instant;

/// A batch is a few milliseconds of work, counted in steps.
const BATCH_WORK: u64 = 1 << 21;
/// What a run, and the restart of a worker, cost beside their steps.
const RUN_WORK: u64 = 16;
const RESTART_WORK: u64 = 1 << 20;
/// Runs may be slow for reasons that steps do not show, so a sample has at least this many batches.
const MIN_BATCHES: u64 = 32;
const FIRST_BATCHES: usize = 4;
/// How many batches may be planned and not yet taken. It bounds memory, and the useful jobs.
const MAX_PENDING: usize = 256;

impl Recorder<'_> {
    /// Records runs towards `goal`, and passes their batches to `take` in order.
    ///
    /// `take` also gets the count of the runs so far, with that batch, and may stop there.
    pub fn record_all(
        &self,
        inputs: &Inputs,
        goal: &Goal,
        jobs: usize,
        take: impl FnMut(Batch, &Tally) -> Result<ControlFlow<()>>,
    ) -> Result<(Tally, Stop)> {
        let (to_jobs, planned) = mpsc::channel::<Range<u64>>();
        let (to_taker, recorded) = mpsc::channel();
        let (planned, is_cancelled) = (&Mutex::new(planned), &AtomicBool::new(false));
        std::thread::scope(|scope| {
            for to_taker in vec![to_taker; jobs] {
                scope.spawn(move || {
                    let mut job = self.job();
                    job.is_cancelled = is_cancelled;
                    let next =
                        || planned.lock().ok()?.recv().ok().filter(|_| !is_cancelled.load(Relaxed));
                    while let Some(runs) = next() {
                        let batch = job.record(&inputs.of_runs(runs.clone()), runs.start);
                        let has_failed = batch.is_err();
                        if to_taker.send((runs.start, batch)).is_err() || has_failed {
                            break;
                        }
                    }
                });
            }
            let result = self.take_in_order(goal, to_jobs, &recorded, take);
            is_cancelled.store(true, Relaxed);
            result
        })
    }

    fn take_in_order(
        &self,
        goal: &Goal,
        to_jobs: mpsc::Sender<Range<u64>>,
        recorded: &mpsc::Receiver<(u64, Result<Batch>)>,
        mut take: impl FnMut(Batch, &Tally) -> Result<ControlFlow<()>>,
    ) -> Result<(Tally, Stop)> {
        let (first, wanted) = match goal {
            Goal::Runs(runs) => (runs.start, Some(runs.end - runs.start)),
            Goal::Settle { .. } => (0, None),
        };
        let (mut tally, mut settling) = (Tally::default(), Settling::default());
        let (mut planned_runs, mut pending, mut early) = (0, 0, BTreeMap::new());
        let (mut window, since) = (FIRST_BATCHES, Instant::now());
        while Some(tally.runs) != wanted {
            while pending < window && Some(planned_runs) != wanted {
                let mut size = batch_size(&tally, planned_runs, wanted);
                if let (&Goal::Settle { budget, work }, 0) = (goal, tally.steps) {
                    size = size.min(Goal::runs_without_steps(work, budget).div_ceil(MIN_BATCHES));
                }
                to_jobs.send(first + planned_runs..first + planned_runs + size)?;
                (planned_runs, pending) = (planned_runs + size, pending + 1);
            }
            let batch: Batch = loop {
                match early.remove(&(first + tally.runs)) {
                    Some(batch) => break batch,
                    None => early.extend([recorded.recv().context("every job has stopped")?]),
                }
            }?;
            (pending, window) = (pending - 1, MAX_PENDING.min(window + 1));

            if wanted.is_none() {
                settling.add(&batch.steps);
            }
            tally.append(batch.tally.clone());
            if take(batch, &tally)?.is_break() {
                break;
            }
            if let Goal::Settle { budget, work } = *goal
                && let Some(stop) =
                    settling.stop(&tally, budget, work, self.limits.timeout, since.elapsed())
            {
                return Ok((tally, stop));
            }
        }
        Ok((tally, Stop::Requested))
    }
}

fn batch_size(taken: &Tally, planned_runs: u64, wanted: Option<u64>) -> u64 {
    let restarts =
        [Outcome::OverLimit, Outcome::TimedOut, Outcome::Crashed].map(|o| taken.ending(o).count);
    let work = taken.steps + RUN_WORK * taken.runs + RESTART_WORK * restarts.iter().sum::<u64>();
    let affordable = BATCH_WORK / work.div_ceil(taken.runs.max(1)).max(1);
    let most = match wanted {
        Some(wanted) => wanted.div_ceil(MIN_BATCHES).min(wanted - planned_runs),
        None => BATCH_RUNS - planned_runs % BATCH_RUNS,
    };
    affordable.min(4 * taken.runs).clamp(1, most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_to_a_fixed_work_and_never_straddle_a_look_at_settling() {
        let taken = |runs, steps| Tally { runs, steps, ..Tally::default() };
        assert_eq!(batch_size(&taken(0, 0), 0, None), 1);
        assert_eq!(batch_size(&taken(10, 100), 10, Some(1 << 30)), 40);
        assert_eq!(batch_size(&taken(1000, 1000 * 65_520), 1000, Some(1 << 30)), 32);
        assert_eq!(batch_size(&taken(1000, 1000), 1990, None), 10);
        assert_eq!(batch_size(&taken(1000, 1000), 1000, Some(1003)), 3);
    }
}
