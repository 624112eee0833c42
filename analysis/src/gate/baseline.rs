//! What a baseline keeps of a workload's runs: little enough to commit, as JSON.

use super::ceilings::Ceilings;
use super::failures::Failed;
use super::laws::{self, Laws};
use super::pairing::{draws_of, observed_hash};
use super::places::{self, Places};
use super::ranks::Ranks;
use super::side::{Code, Side};
use super::table::{Table, statistics};
use super::version1::Blocks;
use crate::Error;
use p2vlmc_traces::{BuiltIn, CorpusFile, Limits, Outcome, Summary};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Counts whose repeats differ by more than this part are repeated further, to measure their noise.
const NOTABLE_NOISE: f64 = 0.002;

/// What is kept of one workload's runs. What version 1 of the format lacks has a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Which runs they are.
    #[serde(flatten)]
    pub setup: Setup,
    #[serde(flatten)]
    pub(super) build: Build,
    /// The loose hash of the workload's tokens, mixed with a hash of what its first runs observe.
    pub(super) workload_hash: Option<String>,
    /// The exact hash of those tokens, which the first baselines lack.
    pub(super) exact_workload_hash: Option<String>,
    /// For each stretch of runs, a hash of how many random words each drew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) draws: Vec<u16>,
    /// The runs in [`Totals::ranks`]: those of the setup, and as many more as were cheap to have.
    #[serde(default)]
    pub(super) all_runs: u64,
    /// The built-in costs among `costs`.
    #[serde(default)]
    pub(super) built_in: Vec<String>,
    /// By name.
    pub costs: BTreeMap<String, Totals>,
    /// By the name of each outcome but `returned` that some run had.
    #[serde(default)]
    pub(super) failed: BTreeMap<String, Failed>,
    /// The traced functions that were reached.
    pub(super) functions: BTreeSet<String>,
    /// The mean steps of the hottest lines, by a hash of their function and their text.
    pub(super) lines: BTreeMap<String, f64>,
    /// Where each built-in cost that has call stacks was spent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) places: BTreeMap<String, Places>,
    /// How the leading cost grows with each observed size.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) laws: Laws,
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

/// What the built-in costs depend on, beside the code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Build {
    /// Cargo's profile.
    pub profile: String,
    /// The version of rustc.
    pub compiler: Option<String>,
    /// The architecture, the system and the processor's features, in words.
    pub target: Option<String>,
    /// The system's shared libraries, in words.
    pub libraries: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileResult {
    pub hash: String,
    pub outcome: String,
    pub costs: BTreeMap<String, u64>,
}

/// One cost's totals in the whole runs, summed up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// The mean of all runs.
    pub mean: f64,
    /// The mean of the costliest runs.
    pub tail: f64,
    /// The mean and the tail in each repeat of the same runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) repeats: Vec<[f64; 2]>,
    /// For runs with the same inputs.
    #[serde(flatten)]
    pub(super) ceilings: Ceilings,
    /// For runs with other inputs.
    #[serde(default, skip_serializing_if = "Ranks::is_empty")]
    pub(super) ranks: Ranks,
    /// What version 1 has in place of the ranks.
    #[serde(flatten)]
    pub(super) blocks: Option<Blocks>,
}

impl Setup {
    /// The first `runs` runs of a seed.
    pub fn new(seed: u64, runs: u64, Limits { max_steps, timeout }: Limits) -> Self {
        Self { seed, runs, max_steps, timeout_seconds: timeout.as_secs_f64() }
    }

    /// Whether it can be run. One from a file may hold anything.
    pub fn is_valid(&self) -> bool {
        (1..=u32::MAX.into()).contains(&self.runs)
            && self.max_steps > 0
            && (1e-9..1e9).contains(&self.timeout_seconds)
    }

    /// The limits of one that [is valid](Self::is_valid).
    pub fn limits(&self) -> Limits {
        Limits { max_steps: self.max_steps, timeout: Duration::from_secs_f64(self.timeout_seconds) }
    }
}

impl Entry {
    /// Runs the code for all that a later verdict may need, since the old code will be gone by then.
    pub fn record<C: Code>(code: C, setup: Setup) -> Result<Self, C::Error> {
        let mut side = Side::start(code, setup, setup.limits(), u64::MAX)?;
        side.repeat()?;
        if Self::of(&side)?.costs.values().any(Totals::is_noisy) {
            while side.repeats.len() < side.most_repeats() {
                side.repeat()?;
            }
        }
        side.draw_up_to(side.affordable_runs())?;
        let lines = places::kept_steps(&side.first.sample)?;
        let places = Places::to_keep(side.with_stacks()?)?;
        let laws = laws::to_keep(&side.first.sample, leading_cost(&side.table.built_in))?;
        Ok(Self { lines, places, laws, ..Self::of(&side)? })
    }

    /// With no lines, places or laws, which take long to find and are needed only at the end.
    pub(super) fn of<C>(side: &Side<C>) -> Result<Self, Error> {
        let (table, Summary { program, tally, origin, .. }) =
            (&side.table, &side.first.sample.summary);
        let hash = origin.as_ref().map(|origin| origin.workload_hash);
        // A corpus's changes are known file by file.
        let observed = if side.files().is_empty() { observed_hash(&side.first.sample)? } else { 0 };
        let file = |(run, file): (usize, &CorpusFile)| {
            let costs = table.costs.iter().map(|(cost, totals)| (cost.clone(), totals[run]));
            let (hash, outcome) =
                (format!("{:016x}", file.hash), table.outcomes[run].name().to_owned());
            (file.path.clone(), FileResult { hash, outcome, costs: costs.collect() })
        };
        let failed = |&outcome: &Outcome| {
            Some((outcome.name().to_owned(), Failed::new(table, side.first_runs(), outcome)?))
        };
        Ok(Self {
            setup: side.setup,
            build: side.first.build.clone(),
            workload_hash: hash.map(|hash| format!("{:016x}", hash.loose ^ observed)),
            exact_workload_hash: hash.and_then(|hash| Some(format!("{:016x}", hash.exact?))),
            draws: if side.files().is_empty() {
                draws_of(side, &table.outcomes)
            } else {
                Vec::new()
            },
            all_runs: table.len() as u64,
            built_in: table.built_in.clone(),
            costs: table.costs.keys().map(|cost| (cost.clone(), Totals::new(side, cost))).collect(),
            failed: Outcome::ALL[1..].iter().filter_map(failed).collect(),
            functions: program.functions_in(tally).map(|function| function.path.clone()).collect(),
            lines: BTreeMap::new(),
            places: BTreeMap::new(),
            laws: Laws::new(),
            files: side.files().iter().take(table.len()).enumerate().map(file).collect(),
        })
    }

    /// How the first runs that ended in this way came to.
    pub(super) fn failed(&self, outcome: Outcome) -> &Failed {
        static NONE: Failed = Failed::NONE;
        self.failed.get(outcome.name()).unwrap_or(&NONE)
    }
}

/// The cost that stands best for the time of a run, among those that are built in and steps.
pub fn leading_cost(built_in: &[String]) -> &'static str {
    let instructions = BuiltIn::Instructions.name();
    if built_in.iter().any(|cost| cost == instructions) { instructions } else { "steps" }
}

impl Totals {
    fn new<C>(side: &Side<C>, cost: &str) -> Self {
        let (table, runs) = (&side.table, side.first_runs());
        let of = |own: &Table| statistics(table.whole_runs(runs).map(own.total(cost)).collect());
        let [mean, tail] = of(table);
        let repeats = side.tables().skip(1).map(of).collect();
        // A corpus has its files' own totals instead.
        if !side.files().is_empty() {
            return Self { mean, tail, repeats, ..Self::default() };
        }
        let is_leading = cost == leading_cost(&table.built_in);
        let ceilings = Ceilings::new(&table.costs[cost][..runs], is_leading);
        let ranks = Ranks::new(table.whole_runs(usize::MAX).map(table.total(cost)).collect());
        Self { mean, tail, repeats, ceilings, ranks, blocks: None }
    }

    fn is_noisy(&self) -> bool {
        let differs = |first: f64, again: f64| (again - first).abs() > NOTABLE_NOISE * first;
        self.repeats
            .iter()
            .any(|&[mean, tail]| differs(self.mean, mean) || differs(self.tail, tail))
    }
}

/// With so many digits after the first.
pub fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.digits$e}").parse().unwrap_or(number)
}
