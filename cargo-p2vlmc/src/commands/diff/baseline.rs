//! The baseline: a small JSON file that users commit.

use super::measure::Setup;
use crate::input;
use crate::output::write_output;
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

const FORMAT: &str = "p2vlmc baseline";
const VERSION: u64 = 1;
/// A corpus of a million files takes about half of this.
const MAX_BYTES: u64 = 256 * input::MIB;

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

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    format: String,
    version: u64,
    pub workloads: BTreeMap<String, Entry>,
}

/// What is kept of one workload's runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub setup: Setup,
    pub profile: String,
    /// A hash of the workload's tokens, and of what its first runs observe.
    #[serde(default)]
    pub workload_hash: Option<String>,
    /// The only figure that is not the same each time.
    pub nanoseconds_per_run: Option<f64>,
    pub costs: BTreeMap<String, Totals>,
    /// The costs that the code had, and no run met.
    pub unmet_costs: Vec<String>,
    /// For each failing outcome, its runs in each block.
    pub failures: BTreeMap<String, Vec<f64>>,
    /// The traced functions that were reached.
    pub functions: BTreeSet<String>,
    /// The mean steps of the hottest lines, by a hash of their function and their text.
    pub lines: BTreeMap<String, f64>,
    /// A corpus keeps each file's results, so that it can be judged on the files that stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, FileResult>,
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
    pub mean: f64,
    /// The mean of the costliest runs.
    pub tail: f64,
    /// The least total among those.
    pub threshold: u64,
    pub block_sums: Vec<f64>,
    /// Of what each run has above the threshold.
    pub block_excesses: Vec<f64>,
    /// The costliest few runs' numbers and totals, descending.
    pub slowest: Vec<(u64, u64)>,
    /// For each group of runs, by run number, the lowest of [`ceilings`] that none of them passes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ceilings: String,
}

impl Totals {
    pub fn new(totals: &[u64]) -> Self {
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
    pub fn bounds(&self) -> impl Fn(usize) -> (u64, bool) {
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

impl Baseline {
    pub fn new() -> Self {
        Self { format: FORMAT.to_owned(), version: VERSION, workloads: BTreeMap::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let parse = |text: &str| {
            const DAMAGED: &str = "it is not a whole baseline";
            let json: Value = serde_json::from_str(text).context(DAMAGED)?;
            ensure!(json["format"] == FORMAT, DAMAGED);
            ensure!(
                json["version"] == VERSION,
                "it has format version {}, but this cargo-p2vlmc reads version {VERSION}",
                json["version"]
            );
            let baseline: Self = serde_json::from_value(json).context(DAMAGED)?;
            ensure!(baseline.workloads.values().all(|entry| entry.setup.is_valid()), DAMAGED);
            Ok(baseline)
        };
        input::parse(path, MAX_BYTES, parse).map_err(|error| {
            anyhow!("{error:#}; make a baseline with `cargo p2vlmc diff --save {}`", path.display())
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_output(Some(path), |output| {
            write_json(output, &serde_json::to_value(self)?, 0)?;
            Ok(writeln!(output)?)
        })
    }
}

/// A line for each cost or file: few enough to review, and small diffs.
fn write_json(output: &mut dyn Write, value: &Value, depth: usize) -> io::Result<()> {
    let Some(fields) =
        value.as_object().filter(|fields| depth < 4 && fields.values().any(Value::is_object))
    else {
        return write!(output, "{value}");
    };
    for (index, (key, value)) in fields.iter().enumerate() {
        write!(
            output,
            "{}\n{:indent$}{}: ",
            if index == 0 { "{" } else { "," },
            "",
            Value::from(key.as_str()),
            indent = 2 * depth + 2
        )?;
        write_json(output, value, depth + 1)?;
    }
    write!(output, "\n{:indent$}}}", "", indent = 2 * depth)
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
