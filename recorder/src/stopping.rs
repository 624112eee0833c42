//! When a sample is large enough.

use crate::INSTRUCTIONS_IN_STEP;
use foldhash::HashMap;
use p2vlmc_traces::{Outcome, Tally};
use serde::Serialize;
use std::ops::Range;
use std::time::Duration;

/// The paper's rule: stop when a batch of this many runs...
pub const BATCH_RUNS: u64 = 1000;
/// ...moves the distribution of steps by less than this divergence...
const SETTLED: f64 = 1e-5;
/// ...but not before this many runs, or a rare path could easily be missed.
const MIN_RUNS: u64 = 10_000;
/// Cheap runs go on until they have had this many instructions' worth, a few tenths of a second...
const LEAST_WORK: u64 = 400_000_000;
/// ...of which the harness takes this much for a run, and this much for a step.
const RUN_WORK: u64 = 1000;
const STEP_WORK: u64 = 5;
/// Runs that sleep or wait have few instructions too. If the first ones show that it would take this long, they get no more.
const LONGEST_EXTENSION: Duration = Duration::from_secs(40);
/// Runs that hang record little, so the budget of locations would never stop them.
const TIMEOUT_BUDGET: Duration = Duration::from_secs(120);

/// Which runs to record.
pub enum Goal {
    /// Those with these numbers.
    Runs(Range<u64>),
    /// From run 0, until the distribution of steps settles.
    Settle {
        /// The steps after which to stop in any case.
        budget: u64,
        /// About how many instructions a call takes, or 1 if that is not known.
        work: u64,
    },
}

impl Goal {
    /// How many runs a workload with no steps gets, if a call takes `work` instructions.
    ///
    /// `budget` is in steps.
    pub fn runs_without_steps(work: u64, budget: u64) -> u64 {
        (budget.saturating_mul(INSTRUCTIONS_IN_STEP) / work).clamp(1, least_runs(work))
    }
}

fn least_runs(work: u64) -> u64 {
    (LEAST_WORK / (RUN_WORK + work) / BATCH_RUNS * BATCH_RUNS).max(MIN_RUNS)
}

/// Why sampling stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It has the runs that were asked for.
    Requested,
    /// More runs hardly moved the distribution of steps.
    Settled,
    /// It has the budget's steps.
    Budget,
    /// The runs that timed out add up to two minutes.
    Timeouts,
    /// No run has a step, and it has as many runs as such a workload gets.
    NoSteps,
}

/// Follows a sample towards [`Goal::Settle`]. No batch may straddle a multiple of [`BATCH_RUNS`].
#[derive(Default)]
pub struct Settling {
    /// For each number of steps: the runs before the current batch, and with it.
    counts: HashMap<u64, [u64; 2]>,
    in_batch: Vec<u64>,
    /// Known after the first [`MIN_RUNS`].
    least_runs: Option<u64>,
}

impl Settling {
    pub fn add(&mut self, runs: &[u64]) {
        for &steps in runs {
            let [before, now] = self.counts.entry(steps).or_default();
            if before == now {
                self.in_batch.push(steps);
            }
            *now += 1;
        }
    }

    pub fn stop(
        &mut self,
        tally: &Tally,
        budget: u64,
        work: u64,
        timeout: Duration,
        elapsed: Duration,
    ) -> Option<Stop> {
        if tally.runs >= MIN_RUNS && self.least_runs.is_none() {
            let wanted = least_runs(work + STEP_WORK * tally.steps / tally.runs);
            let is_slow = elapsed.mul_f64(wanted as f64 / tally.runs as f64) > LONGEST_EXTENSION;
            self.least_runs = Some(if is_slow { MIN_RUNS } else { wanted });
        }
        let least_runs = self.least_runs.unwrap_or(u64::MAX);
        let timeouts = tally.ending(Outcome::TimedOut).count;
        if tally.runs.is_multiple_of(BATCH_RUNS)
            && self.end_batch(tally.runs) < SETTLED
            && tally.runs >= least_runs
            && tally.steps > 0
        {
            Some(Stop::Settled)
        } else if tally.steps == 0
            && tally.runs >= Goal::runs_without_steps(work, budget).min(least_runs)
        {
            Some(Stop::NoSteps)
        } else if tally.steps >= budget {
            Some(Stop::Budget)
        } else {
            (timeout.mul_f64(timeouts as f64) >= TIMEOUT_BUDGET).then_some(Stop::Timeouts)
        }
    }

    /// KL(previous ‖ current). A value that the batch did not have changes only by the larger total.
    fn end_batch(&mut self, runs: u64) -> f64 {
        let previous_runs = (runs - BATCH_RUNS) as f64;
        let mut divergence = (runs as f64 / previous_runs).ln();
        for steps in self.in_batch.drain(..) {
            let [before, now] = self.counts.entry(steps).or_default();
            if *before > 0 {
                divergence += *before as f64 / previous_runs * (*before as f64 / *now as f64).ln();
            }
            *before = *now;
        }
        divergence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divergence(batches: &[&[(u64, usize)]]) -> f64 {
        let (mut settling, mut last) = (Settling::default(), 0.0);
        for (number, counts) in (1..).zip(batches) {
            let runs = |&(steps, runs)| vec![steps; runs];
            settling.add(&Vec::from_iter(counts.iter().flat_map(runs)));
            last = settling.end_batch(number * BATCH_RUNS);
        }
        last
    }

    #[test]
    fn two_minutes_of_timeouts_stop_it() {
        let (mut settling, mut tally) = (Settling::default(), Tally::default());
        for run in 0..12 {
            tally.add_run(run, 0, Outcome::TimedOut, || None);
            let stop = settling.stop(&tally, 1, 1, Duration::from_secs(10), Duration::ZERO);
            assert_eq!(stop, (run == 11).then_some(Stop::Timeouts));
        }
    }

    #[test]
    fn only_runs_that_are_cheap_and_quick_get_more_than_the_least() {
        let runs_until_settled = |work, run_time: Duration| {
            let (mut settling, mut tally) = (Settling::default(), Tally::default());
            while tally.runs == 0
                || settling
                    .stop(&tally, u64::MAX, work, Duration::ZERO, run_time * tally.runs as u32)
                    .is_none()
            {
                settling.add(&[1; BATCH_RUNS as usize]);
                (tally.runs, tally.steps) = (tally.runs + BATCH_RUNS, tally.steps + BATCH_RUNS);
            }
            tally.runs
        };
        assert_eq!(runs_until_settled(995, Duration::from_micros(1)), 200_000);
        assert_eq!(runs_until_settled(1_000_000, Duration::from_micros(300)), MIN_RUNS);
        assert_eq!(runs_until_settled(995, Duration::from_millis(1)), MIN_RUNS);
    }

    #[test]
    fn the_divergence_is_that_of_the_definition() {
        let found = divergence(&[&[(1, 500), (2, 300), (3, 200)], &[(1, 100), (2, 800), (4, 100)]]);
        let expected =
            [(0.5, 0.3), (0.3, 0.55), (0.2, 0.1)].map(|(p, q): (f64, f64)| p * (p / q).ln());
        assert!((found - expected.iter().sum::<f64>()).abs() < 1e-12);
    }
}
