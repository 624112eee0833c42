//! What a baseline keeps of a workload's runs: little enough to commit, as JSON.

use p2vlmc_traces::Limits;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Runs are summed in this many blocks, by run number.
///
/// If the inputs are the same, a change shows in a few blocks and the others stay equal. If a change
/// has reshuffled the inputs, the blocks show how much noise that makes.
pub const BLOCKS: usize = 32;
/// The tail is this share of the runs, the costliest.
const TAIL: f64 = 0.01;
const SLOWEST: usize = 20;
/// The runs are bounded in this many groups, with a letter for each.
const GROUPS: usize = 1000;
const LETTERS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// What is kept of one workload's runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Which runs they are.
    #[serde(flatten)]
    pub setup: Setup,
    pub(super) profile: String,
    /// The loose hash of the workload's tokens, mixed with a hash of what its first runs observe.
    #[serde(default)]
    pub(super) workload_hash: Option<String>,
    /// The exact hash of those tokens, which the first baselines lack.
    #[serde(default)]
    pub(super) exact_workload_hash: Option<String>,
    /// The mean time of a run. It is the only figure that is not the same each time.
    #[serde(default)]
    pub(super) native_nanoseconds: Option<f64>,
    /// The built-in costs among `costs`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) built_in: Vec<String>,
    /// The version of rustc, on which those depend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) compiler: Option<String>,
    /// By name.
    pub costs: BTreeMap<String, Totals>,
    /// The costs that the code had, and no run met.
    pub(super) unmet_costs: Vec<String>,
    /// For each failing outcome, its runs in each block.
    pub(super) failures: BTreeMap<String, Vec<f64>>,
    /// The traced functions that were reached.
    pub(super) functions: BTreeSet<String>,
    /// The mean steps of the hottest lines, by a hash of their function and their text.
    pub(super) lines: BTreeMap<String, f64>,
    /// A corpus keeps each file's results, so that it can be judged on the files that stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: BTreeMap<String, FileResult>,
}

/// Which runs, and under what limits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    /// The seed of their inputs.
    pub seed: u64,
    /// How many they are.
    pub runs: u64,
    max_steps: u64,
    timeout_seconds: f64,
}

impl Setup {
    /// The first `runs` runs of a seed.
    pub fn new(seed: u64, runs: u64, Limits { max_steps, timeout }: Limits) -> Self {
        Self { seed, runs, max_steps, timeout_seconds: timeout.as_secs_f64() }
    }

    /// Whether it can be run. One from a file may hold anything.
    pub fn is_valid(&self) -> bool {
        self.runs > 0 && self.max_steps > 0 && (1e-9..1e9).contains(&self.timeout_seconds)
    }

    /// The limits of one that [is valid](Self::is_valid).
    pub fn limits(&self) -> Limits {
        Limits { max_steps: self.max_steps, timeout: Duration::from_secs_f64(self.timeout_seconds) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileResult {
    pub hash: String,
    pub outcome: String,
    pub costs: BTreeMap<String, u64>,
}

/// One cost's totals, summed up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// The mean of all runs.
    pub mean: f64,
    /// The mean of the costliest runs.
    pub tail: f64,
    /// The least total among those.
    pub(super) threshold: u64,
    pub(super) block_sums: Vec<f64>,
    /// Of what each run has above the threshold.
    pub(super) block_excesses: Vec<f64>,
    /// The costliest few runs' numbers and totals, descending.
    pub(super) slowest: Vec<(u64, u64)>,
    /// For each group of runs, by run number, the lowest of [`ceilings`] that none of them passes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) ceilings: String,
}

impl Totals {
    pub(super) fn new(totals: &[u64]) -> Self {
        let mut descending: Vec<(u64, u64)> = (0..).zip(totals.iter().copied()).collect();
        descending.sort_by_key(|run| std::cmp::Reverse(run.1));
        let tail = &descending[..(TAIL * totals.len() as f64).ceil() as usize];
        let threshold = tail.last().map_or(0, |run| run.1);
        let mean = |runs: &[(u64, u64)]| {
            runs.iter().map(|run| run.1 as f64).sum::<f64>() / runs.len() as f64
        };
        let levels = ceilings(descending.first().map_or(0, |run| run.1));
        let letter = |group: usize| {
            let most = totals[group..].iter().step_by(GROUPS).max();
            char::from(LETTERS[levels.partition_point(|level| Some(level) >= most) - 1])
        };
        Self {
            ceilings: (0..GROUPS.min(totals.len())).map(letter).collect(),
            mean: mean(&descending),
            tail: mean(tail),
            threshold,
            block_sums: excesses(totals, 0),
            block_excesses: excesses(totals, threshold),
            slowest: descending.iter().take(SLOWEST).copied().collect(),
        }
    }

    /// For a run's number: its total and `true`, or else the most that it can have been.
    pub(super) fn bounds(&self) -> impl Fn(usize) -> (u64, bool) {
        let levels = ceilings(self.slowest.first().map_or(0, |slow| slow.1));
        let others = self.slowest.last().map_or(0, |slow| slow.1);
        move |run| match self.slowest.iter().find(|slow| slow.0 == run as u64) {
            Some(slow) => (slow.1, true),
            None => {
                let letter = self.ceilings.as_bytes().get(run % GROUPS);
                let level = LETTERS.iter().position(|known| Some(known) == letter);
                (level.map_or(others, |level| levels[level].min(others)), false)
            }
        }
    }
}

/// From the largest total down, each a sixth less than the last.
fn ceilings(largest: u64) -> Vec<u64> {
    let levels = std::iter::successors(Some(largest), |level| Some(level - level.div_ceil(6)));
    levels.take(LETTERS.len()).collect()
}

/// What the runs have above `threshold`, summed by block.
pub fn excesses(totals: &[u64], threshold: u64) -> Vec<f64> {
    let mut sums = vec![0.0; BLOCKS];
    totals
        .iter()
        .enumerate()
        .for_each(|(run, total)| sums[run % BLOCKS] += total.saturating_sub(threshold) as f64);
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_is_bounded_near_the_most_in_its_group() {
        for runs in [1, 30, 1000, 2500] {
            let totals = Vec::from_iter((0..runs).map(|run: u64| run.pow(3) % 1009 * (run % 7)));
            let summed = Totals::new(&totals);
            for (run, &total) in totals.iter().enumerate() {
                let (bound, is_exact) = summed.bounds()(run);
                let most = *totals[run % GROUPS..].iter().step_by(GROUPS).max().unwrap();
                assert!((total..=most + most / 5 + 2).contains(&bound), "{run} of {runs}");
                assert!(!is_exact || bound == total);
            }
        }
    }
}
