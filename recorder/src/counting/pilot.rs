//! A few runs that come before any sample, and from which the counting is planned.
//!
//! Their inputs depend on no seed and their counts on no clock, so the plan is the same in every shard.

use super::worker::{Done, Samples, Worker};
use anyhow::Result;
use p2vlmc_protocol::MAX_REQUEST_RUNS;
use p2vlmc_protocol::counting::Errand;
use p2vlmc_traces::{InputList, Inputs, Outcome};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The pilot has at most this many runs, and stops once it has this many instructions.
const RUNS: u64 = 32;
const WORK: u64 = 20_000_000;
/// A run that has not ended by then is not worth repeating in every child.
const LIMIT: u64 = 1 << 30;
const TIMEOUT: Duration = Duration::from_secs(2);
/// The numbers of its runs start here, far from those of any sample.
const FIRST_RUN: u64 = 1 << 61;
/// A cache would make a corpus's own files look cheap, so few of them are used.
const FILES: u64 = 1;

/// A group has about this many instructions, beside which a fork is cheap...
const GROUP_WORK: u64 = 100_000_000;
/// ...and this many times as many runs as its warm-up.
const RUNS_PER_WARM_UP: u64 = 16;
/// A sample aims at this many stacks for its instructions, so that its slowest 1% have over a thousand.
const STACKS: u64 = 1 << 17;
const LEAST_PERIOD: u64 = 256;
/// No sample is taken in any run that ends.
const NEVER: u64 = 1 << 48;
/// A run's limit is looked at when a stack is due, so some are even if none is wanted.
const SELDOM: u64 = 1 << 24;

#[derive(Clone)]
pub struct Pilot {
    /// The inputs that each child runs first.
    pub warm_up: InputList,
    /// The mean instructions of a whole call.
    pub work: u64,
    /// The means of the costs that stacks are sampled for.
    means: [f64; 3],
    pub has_measure: bool,
    pub sees_allocations: bool,
    /// Two counts that one input gave, if they differ.
    pub variation: Option<(u64, u64)>,
}

impl Pilot {
    /// What is assumed where nothing can be counted.
    pub fn unknown() -> Self {
        let warm_up = InputList::Each(Vec::new());
        Self {
            warm_up,
            work: 1,
            means: [0.0; 3],
            has_measure: false,
            sees_allocations: false,
            variation: None,
        }
    }

    pub fn run(worker: &mut Worker, inputs: &Inputs, timeout: Duration) -> Result<Self> {
        let inputs = match inputs.corpus() {
            Some(corpus) => inputs.of_runs(0..FILES.min(corpus.files.len() as u64)),
            None => InputList::Seeded { seed: 0, runs: FIRST_RUN..FIRST_RUN + RUNS },
        };
        let doubtful = (0..inputs.len()).collect();
        let mut errand =
            Errand { doubtful, limit: LIMIT, budget: WORK, ..Self::unknown().errand(inputs) };
        let mut serve = |errand: &Errand| {
            worker.serve(
                errand,
                |_| timeout.min(TIMEOUT),
                &mut Samples::default(),
                &AtomicBool::new(false),
            )
        };
        let Done { runs, .. } = serve(&errand)?;
        let whole = runs.iter().take_while(|run| run.0 <= Outcome::Panicked).count();
        errand.inputs = errand.inputs.part(0..whole);
        let again = serve(&errand)?.runs;

        let mut pairs = runs
            .iter()
            .zip(&again)
            .map(|(first, second)| (first.1.instructions, second.1.instructions));
        // The first run fills caches, so it tells little of the others.
        let usual = &runs[usize::from(whole > 1)..whole];
        // How far a run got before it was cut off depends on the clock, so the limit stands for it.
        let least = if whole == 0 && runs.iter().any(|run| run.0.is_cut_off()) { LIMIT } else { 1 };
        let mean = |of: fn(&p2vlmc_protocol::counting::RunCounts) -> u64| {
            usual.iter().map(|run| of(&run.1) as f64).sum::<f64>() / usual.len().max(1) as f64
        };
        let board = worker.board();
        Ok(Self {
            warm_up: errand.inputs,
            work: (mean(|run| run.work.max(run.instructions)) as u64).max(least),
            means: [
                mean(|run| run.instructions).max(least as f64),
                mean(|run| run.allocations),
                mean(|run| run.allocated_bytes),
            ],
            has_measure: board.has_seen_measure.load(Relaxed) != 0,
            sees_allocations: board.sees_allocations.load(Relaxed) != 0,
            variation: pairs.find(|(first, second)| first != second),
        })
    }

    /// An errand to count all of these inputs, with no stacks.
    pub fn errand(&self, inputs: InputList) -> Errand {
        Errand {
            warm_up: self.warm_up.clone(),
            inputs,
            first: 0,
            doubtful: Vec::new(),
            limit: u64::MAX,
            only_measure: self.has_measure,
            budget: u64::MAX,
            periods: vec![SELDOM, NEVER, NEVER],
            timings: 0,
        }
    }

    /// How many consecutive runs share a child. It is a power of two, so that a small edit seldom changes it.
    pub fn group_runs(&self) -> u64 {
        let runs = (GROUP_WORK / self.work).max(RUNS_PER_WARM_UP * self.warm_up.len() as u64);
        runs.next_power_of_two().min(MAX_REQUEST_RUNS as u64)
    }

    /// How much of each cost lies between two stack samples, in a sample of so many runs.
    pub fn periods(&self, runs: u64) -> Vec<u64> {
        let [instructions, allocations, bytes] =
            self.means.map(|mean| (mean * runs as f64) as u64 / STACKS);
        // The pilot may have missed the runs that allocate, so its count is not trusted to be low.
        let allocations = (4 * allocations).max(instructions / 2000).max(1);
        vec![
            instructions.max(LEAST_PERIOD),
            allocations,
            (4 * bytes).max(16 * (allocations - 1)).max(1),
        ]
    }
}
