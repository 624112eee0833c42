//! What the gate decides, and why. A run is named by its number among today's runs.

use crate::growth::Term;
use p2vlmc_traces::{BuiltIn, Outcome};
use serde::Serialize;
use std::collections::BTreeMap;

/// Today's runs of one workload, judged against the old side's.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Judgement {
    /// Each reason to say that it has regressed.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// Each statistic that may or may not have grown past the tolerance.
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
    /// What is worth knowing, and is no regression.
    #[serde(skip)]
    pub notes: Vec<Note>,
    /// How many of today's runs were judged.
    pub runs: u64,
    /// How often the first of them were repeated, to see whether their inputs fix their costs.
    pub repeats: u64,
    /// The seed of their inputs.
    pub seed: u64,
    /// Whether each has the input that it had on the old side.
    pub same_inputs: bool,
    /// Steps first.
    pub costs: Vec<CostChange>,
    /// The runs with each failing outcome, by its name. The old count is scaled to as many runs as today's.
    pub failures: BTreeMap<String, Change>,
    /// The lines whose cost grew most.
    pub lines: Vec<LineChange>,
    /// Whether their amounts are means of the runs that grew by half or more, and not of all.
    pub lines_are_of_hit_runs: bool,
    /// The run that shows the growth best.
    pub worst_hit: Option<WorstHit>,
    /// The functions that only today's runs reached.
    pub newly_traced: Vec<String>,
    /// The functions that only the old runs reached.
    pub no_longer_traced: Vec<String>,
    /// A cost and its stacks on both sides, if they were asked for and both sides have them.
    #[serde(skip)]
    pub stacks: Option<(BuiltIn, Vec<GrownStack>)>,
}

/// The answer, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// There is a finding.
    Regressed,
    /// There is none, but all the runs that it could afford do not rule one out.
    Unclear,
    /// No judged cost has grown past the tolerance.
    Passed,
}

/// A reason to fail.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Finding {
    /// The old side has the workload, and today's code does not.
    Gone,
    /// Under half of the baseline's files are as they were.
    CorpusReplaced,
    /// No cost can be compared, or no run came to its end on both sides.
    NothingToJudge,
    /// A statistic of a cost has grown past the tolerance. If it is trimmed, it leaves out the costliest thousandth.
    Grew { cost: String, statistic: Statistic, change: Change, is_trimmed: bool },
    /// So many of some runs have more than twice their old total, and next to none has under half.
    Slowed { cost: String, count: u64, of: u64 },
    /// A cost grows faster with a size than it did.
    WorseLaw(WorseLaw),
    /// So many of the runs end so, and the old code is not known to do what the example does.
    NewFailure { outcome: Outcome, count: u64, of: u64, example: u64, cause: Option<String> },
    /// More of so many runs have this outcome, such as the example.
    MoreFail { outcome: Outcome, change: Change, of: u64, example: u64, cause: Option<String> },
    /// So many files returned before and return an error now, such as the example.
    FilesBroke { count: u64, example: u64 },
}

/// A statistic whose growth the runs can neither show nor rule out.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    /// The name of its cost.
    pub cost: String,
    /// Which it is.
    pub statistic: Statistic,
    /// The least and the most that it can be today, as multiples of what it was.
    pub bounds: (f64, f64),
}

/// A cost that grows faster with an observed size than it did.
#[derive(Clone, Debug, PartialEq)]
pub struct WorseLaw {
    /// The name of the cost.
    pub cost: String,
    /// The name of the size.
    pub observed: String,
    /// The old law, and today's.
    pub laws: [Term; 2],
    /// A size far past those that were run.
    pub at: f64,
    /// At that size, the cost is at least so many times what it was.
    pub least_factor: f64,
    /// The user's line that grows so, if only a part of the cost does.
    pub place: Option<(String, u32)>,
}

/// Something to tell the user that is no reason to fail.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Note {
    /// The workload's own code, or what its first runs observe, has changed.
    WorkloadChanged,
    /// Only so many of the baseline's files have stayed the same, and only those are judged.
    CorpusChanged { kept: u64, of: u64 },
    /// So many runs hung or crashed that the rest were not tried, and no cost is judged.
    GaveUp,
    /// Some runs, such as the example, fail as the old code is known to.
    KnownFailure { outcome: Outcome, example: u64, cause: Option<String> },
    /// The old side does not have these costs.
    NewCosts(Vec<String>),
    /// These costs are not judged, since the profile, the compiler or the target is another.
    OtherBuild { what: &'static str, was: String, is: String, costs: Vec<String> },
    /// The baseline ran with these other libraries, so their instructions are not held against the code.
    OtherLibraries(String),
    /// The old side has these built-in costs, which could not be counted today.
    NotCounted(Vec<String>),
    /// A law got worse, in a change that is cheaper at the sizes which the workload runs.
    TradedLaw(WorseLaw),
}

/// What is judged of a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The mean of all runs.
    Mean,
    /// The mean of the costliest 1%.
    Tail,
}

impl Statistic {
    pub(super) const BOTH: [Self; 2] = [Self::Mean, Self::Tail];
}

/// A figure on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// On the old side.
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
    /// If not, it is only shown.
    pub judged: bool,
    /// See [`Statistic::Mean`].
    pub mean: Change,
    /// See [`Statistic::Tail`].
    pub tail: Change,
}

/// A line of the user's, with its mean part of a run's cost on both sides.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct LineChange {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub cost: String,
    pub before: f64,
    pub after: f64,
    /// The function of std or another crate that it calls, and then the one in which most of the growth lies.
    pub calls: Vec<String>,
}

/// A call stack, with its mean part of a run's cost on both sides.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct GrownStack {
    /// Its functions, outermost first.
    pub names: Vec<String>,
    pub before: f64,
    pub after: f64,
}

/// The run whose total has certainly grown most, or with other inputs, the costliest.
#[derive(Clone, Debug, Serialize)]
pub struct WorstHit {
    /// Its number.
    pub run: u64,
    /// Its file, in a corpus.
    pub file: Option<String>,
    /// The cost that has grown.
    pub cost: String,
    /// Its old total, or the most that it can have been. With other inputs it has none.
    pub before: Option<u64>,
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

    /// The answer in a word.
    pub fn verdict(&self) -> Verdict {
        match (self.has_regressed(), self.doubts.is_empty()) {
            (true, _) => Verdict::Regressed,
            (false, false) => Verdict::Unclear,
            (false, true) => Verdict::Passed,
        }
    }
}

impl Finding {
    /// The cost that has grown, if it is about one.
    pub(super) fn cost(&self) -> Option<&str> {
        match self {
            Self::Grew { cost, .. } | Self::Slowed { cost, .. } => Some(cost),
            _ => None,
        }
    }
}

impl CostChange {
    pub(super) fn has_regressed(&self) -> bool {
        self.mean.regressed || self.tail.regressed
    }
}
