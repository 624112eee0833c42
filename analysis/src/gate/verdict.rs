//! What the gate decides, and why. A run is named by its number among today's runs.

use serde::Serialize;
use std::collections::BTreeMap;

/// Today's runs of one workload, judged against its baseline.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Judgement {
    /// Each reason to say that it has regressed.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// What is worth knowing, and is no regression.
    #[serde(skip)]
    pub notes: Vec<Note>,
    /// How many runs both sides have.
    pub runs: u64,
    /// The baseline's seed.
    pub seed: u64,
    /// Steps first.
    pub costs: Vec<CostChange>,
    /// The runs with each failing outcome, by its name.
    pub failures: BTreeMap<String, Change>,
    /// `None` if the two sides' times cannot be compared.
    pub nanoseconds_per_step: Option<Change>,
    /// The lines whose steps grew most.
    pub lines: Vec<LineChange>,
    /// Of the first cost that has regressed.
    pub worst_hit: Option<WorstHit>,
    /// The functions that only today's runs reached.
    pub newly_traced: Vec<String>,
    /// The functions that only the baseline's runs reached.
    pub no_longer_traced: Vec<String>,
}

/// A reason to fail.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Finding {
    /// The baseline has the workload, and the code does not.
    Gone,
    /// Under half of the baseline's files are as they were.
    CorpusReplaced,
    /// A statistic of a cost has grown past the tolerance, in percent.
    Grew { cost: String, statistic: Statistic, change: Change, tolerance: f64 },
    /// More runs have this outcome, such as the example.
    MoreFail { outcome: String, change: Change, example: Option<u64> },
    /// So many files returned before and fail now, such as the example.
    FilesBroke { count: u64, example: u64 },
    /// The workload has only built-in costs, and the baseline's are of another profile.
    NothingToJudge,
}

/// Something to tell the user that is no reason to fail.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Note {
    /// The workload's own code, or what its first runs observe, has changed.
    WorkloadChanged,
    /// Only so many of the baseline's files have stayed the same, and only those are judged.
    CorpusChanged { kept: u64, of: u64 },
    /// This cost has grown past the tolerance, but noise explains it.
    GrowthIsNoise(String),
    /// One file's total has grown a lot, though the cost as a whole has not.
    FileGrew { run: u64, cost: String, before: u64, after: u64 },
    /// The baseline does not have this cost.
    NewCost(String),
    /// The built-in costs are not judged, since the baseline was built with this other profile.
    OtherProfile(String),
    /// The baseline was built with this other version of rustc.
    OtherCompiler(String),
    /// The baseline has this built-in cost, which could not be counted today.
    NotCounted(String),
    /// The time per step has grown.
    TimePerStep(Change),
}

/// What is judged of a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The mean of all runs.
    Mean,
    /// The mean of the costliest 1%.
    Tail,
}

/// A figure on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// In the baseline.
    pub before: f64,
    /// Today.
    pub after: f64,
    /// Whether the difference is a finding.
    pub regressed: bool,
}

/// One cost on both sides.
#[derive(Clone, Debug, Serialize)]
pub struct CostChange {
    /// Its name.
    pub cost: String,
    /// See [`Statistic::Mean`].
    pub mean: Change,
    /// See [`Statistic::Tail`].
    pub tail: Change,
}

/// A line's mean steps on both sides.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct LineChange {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub steps_before: f64,
    pub steps_after: f64,
}

/// The run whose total has certainly grown most.
#[derive(Clone, Debug, Serialize)]
pub struct WorstHit {
    /// Its number.
    pub run: u64,
    /// Its file, in a corpus.
    pub file: Option<String>,
    /// The cost that has grown.
    pub cost: String,
    /// Its total in the baseline, or the most that it can have been.
    pub before: u64,
    /// Whether that is the total itself.
    pub before_is_exact: bool,
    /// Its total today.
    pub after: u64,
}

impl Judgement {
    /// Whether the gate fails.
    pub fn has_regressed(&self) -> bool {
        !self.findings.is_empty()
    }
}

impl CostChange {
    pub(super) fn has_regressed(&self) -> bool {
        self.mean.regressed || self.tail.regressed
    }
}
