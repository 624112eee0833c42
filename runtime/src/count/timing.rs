//! Times runs as they are, with no probe and no translation.
//!
//! A busy machine only ever adds time. So each run is timed in several rounds, and its least time
//! counts. A long run would be interrupted in every round, so the time that it has spent waiting
//! for a processor is taken off.

use super::{Child, window};
use crate::harness::{is_forked_child, run, system};
use p2vlmc_protocol::counting::RunCounts;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Asking for the waits takes about a microsecond, and a shorter run than this is seldom interrupted twice.
const LONG_NANOSECONDS: u64 = 100_000;

pub struct Stopwatch {
    /// The start, and the waits until then.
    running: Option<(Instant, u64)>,
    nanoseconds: u64,
    /// What starting and stopping it once adds.
    overhead: u64,
    /// Linux's statistics of the run's own thread, and whether to read them.
    statistics: Option<File>,
    heeds_waits: bool,
}

impl Stopwatch {
    pub const NEW: Self =
        Self { running: None, nanoseconds: 0, overhead: 0, statistics: None, heeds_waits: false };

    pub fn start(&mut self) {
        let waits = self.waits();
        self.running = Some((Instant::now(), waits));
    }

    pub fn stop(&mut self) {
        if let Some((since, waits)) = self.running.take() {
            let elapsed = (since.elapsed().as_nanos() as u64).saturating_sub(self.overhead);
            // A wait that fell just outside the time would otherwise make it too short.
            self.nanoseconds +=
                elapsed.checked_sub(self.waits().saturating_sub(waits)).unwrap_or(elapsed);
        }
    }

    pub fn take(&mut self) -> u64 {
        std::mem::take(&mut self.nanoseconds)
    }

    /// The nanoseconds for which the thread has been ready to run, and has not.
    fn waits(&self) -> u64 {
        let read = |file: &File| {
            let mut text = [0; 64];
            let size = file.read_at(&mut text, 0).ok()?;
            str::from_utf8(&text[..size]).ok()?.split(' ').nth(1)?.parse().ok()
        };
        self.statistics.as_ref().filter(|_| self.heeds_waits).and_then(read).unwrap_or(0)
    }
}

pub(super) fn time_runs(Child { workload, link, board, errand }: &Child) {
    let time = |run: &mut run::Run<'_>| {
        link.memory.count_run();
        let _ = panic::catch_unwind(AssertUnwindSafe(|| (workload.run)(run)));
        if is_forked_child() {
            system::exit_at_once(0);
        }
        window::lock().stopwatch.take()
    };
    let nothing =
        |_| window::with_trial(|| (window::whole_call(|| ()), window::lock().stopwatch.take()).1);
    let overhead = (0..100).map(nothing).min().unwrap_or(0);
    let statistics = File::open("/proc/thread-self/schedstat").ok();
    window::lock().stopwatch = Stopwatch { overhead, statistics, ..Stopwatch::NEW };
    run::each(&errand.warm_up, 0..errand.warm_up.len(), false, |_, run| _ = time(run));
    board.is_warm.store(1, Relaxed);

    let (since, mut end) = (Instant::now(), errand.inputs.len());
    for round in 0..errand.timings {
        let mut position = errand.first;
        while position < end {
            let least = if round == 0 { u64::MAX } else { board.result(position).nanoseconds };
            let mut nanoseconds = 0;
            if errand.doubtful.binary_search(&position).is_err() {
                window::lock().stopwatch.heeds_waits = round > 0 && least > LONG_NANOSECONDS;
                run::each(&errand.inputs, position..position + 1, false, |_, run| {
                    nanoseconds = time(run).clamp(1, least.max(1))
                });
            }
            board.set_result(position, RunCounts { nanoseconds, ..RunCounts::default() });
            position += 1;
            if round == 0 {
                board.ended.store(position as u64, Relaxed);
                // Later rounds repeat the runs that this one had time for.
                if since.elapsed().as_nanos() as u64 >= errand.budget {
                    end = position;
                }
            }
        }
    }
}
