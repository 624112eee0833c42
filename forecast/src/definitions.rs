//! What each column of a table of properties measures, and in which code.

use crate::Error;
use p2vlmc_monitor::Network;
use p2vlmc_traces::{BlockId, CodeHash, Function};
use serde::{Deserialize, Serialize};

const KIND: &str = "p2vlmc properties";
const VERSION: u64 = 1;

/// The contents of the file beside a table of properties, which its network then carries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    kind: String,
    version: u64,
    /// The workload whose runs the table holds.
    pub workload: String,
    /// The steps at which forecasts were tried, ascending.
    pub checkpoints: Vec<u64>,
    /// The table's columns. The first is the steps, and the second the outcome.
    pub properties: Vec<Property>,
    /// The table's further columns, which hold built-in costs. A run in progress does not know those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_in: Vec<String>,
    /// Every traced function in the workload's executable.
    pub code: Vec<Code>,
}

/// A column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Property {
    /// Its heading.
    pub name: String,
    /// What it holds.
    pub measure: Measure,
    /// If the steps were forecast best with this among their parents: in at most how many bins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_parent: Option<usize>,
}

/// A traced function, known by what moving it does not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// As [`Function::path`].
    pub path: String,
    /// [`CodeHash::loose`] in hexadecimal, since many readers of JSON round large numbers.
    pub hash: String,
    /// [`CodeHash::exact`] likewise. What was learnt from a sample of format version 1 lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_hash: Option<String>,
    /// Whether some run entered it.
    pub reached: bool,
}

/// An event that can be counted or waited for. Functions are positions in [`Definitions::code`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// A function, and a block in it.
    Block(u32, BlockId),
    /// The end of a call of a function.
    Exit(u32),
    /// One unit of a named cost.
    Cost(String),
    /// A step of an imported trace.
    Symbol(String),
}

/// How a property is read off a run. A count that waits for something stops when the run ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure<M = Mark> {
    /// The steps of the whole run.
    Steps,
    /// How the run ended.
    Outcome,
    /// A count over the whole run.
    Total(M),
    /// The last value that `observe!` gave.
    Observation {
        /// The name that it was given under.
        name: String,
        /// Whether no run gave two, so that the first is known to be the last.
        is_once: bool,
        /// Whether its values are taken as labels. If not, only numbers count.
        has_labels: bool,
    },
    /// A count over the first so many steps.
    ByStep(M, u64),
    /// A count from the start of the run to the end of a span.
    Until(M, Span<M>),
    /// As [`Self::Until`], of a loop's own trips. While the loop goes on, there are at least as many.
    Trips(M, Span<M>),
    /// The step at which a span ends.
    Time(Span<M>),
    /// The steps in a span.
    Length(Span<M>),
    /// Which of its ends a span has, by these names.
    Branch(Span<M>, Vec<String>),
}

/// The stretch of a run from the first visit of a block, to the first of some events in that same call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span<M = Mark> {
    /// The block.
    pub start: M,
    /// The events. With none, the span ends as it starts.
    pub ends: Vec<M>,
    /// The entry and the exit of the block's function, which tell its calls apart.
    pub frame: Option<[M; 2]>,
}

impl Definitions {
    #[cfg(feature = "store")]
    pub(crate) fn new(workload: &str, code: Vec<Code>, properties: Vec<Property>) -> Self {
        let (kind, workload) = (KIND.to_owned(), workload.to_owned());
        Self {
            kind,
            version: VERSION,
            workload,
            checkpoints: Vec::new(),
            properties,
            built_in: Vec::new(),
            code,
        }
    }

    /// Those that a network carries.
    pub fn of(network: &Network) -> Result<Self, Error> {
        Self::from_value(network.annotations())
    }

    /// Reads the JSON of their file.
    pub fn from_value(annotations: &serde_json::Value) -> Result<Self, Error> {
        match (annotations["kind"].as_str(), annotations["version"].as_u64()) {
            (Some(KIND), Some(VERSION)) => {
                Self::deserialize(annotations).map_err(|error| Error::Damaged(error.to_string()))
            }
            (Some(KIND), version) => Err(Error::Version(version.unwrap_or(0))),
            _ => Err(Error::NoDefinitions),
        }
    }
}

impl Property {
    #[cfg(feature = "store")]
    pub(crate) fn new(name: impl AsRef<str>, measure: Measure) -> Self {
        Self { name: crate::cells::as_cell(name.as_ref()), measure, as_parent: None }
    }

    /// Whether its cells are labels, even those that look like numbers.
    pub fn has_labels(&self) -> bool {
        matches!(
            self.measure,
            Measure::Outcome | Measure::Branch(..) | Measure::Observation { has_labels: true, .. }
        )
    }

    /// Whether it is known only when a run has ended, and is not the steps.
    pub fn is_late(&self) -> bool {
        matches!(
            self.measure,
            Measure::Outcome | Measure::Total(_) | Measure::Observation { is_once: false, .. }
        )
    }
}

impl Code {
    /// How a function is recognised later.
    pub fn of(function: &Function, reached: bool) -> Self {
        let (CodeHash { loose, exact }, written) = (function.hash, |hash| format!("{hash:016x}"));
        let path = function.path.clone();
        Self { path, hash: written(loose), exact_hash: exact.map(written), reached }
    }

    /// A hash that cannot be read matches nothing.
    pub(crate) fn has_hash(&self, other: CodeHash) -> bool {
        let read = |text| u64::from_str_radix(text, 16);
        match (read(&self.hash), self.exact_hash.as_deref().map(read).transpose()) {
            (Ok(loose), Ok(exact)) => CodeHash { loose, exact }.matches(other),
            _ => false,
        }
    }
}

impl<M> Measure<M> {
    /// The same measure, with each event replaced.
    pub(crate) fn map<N>(&self, mut to: impl FnMut(&M) -> N) -> Measure<N> {
        match self {
            Self::Steps => Measure::Steps,
            Self::Outcome => Measure::Outcome,
            Self::Total(count) => Measure::Total(to(count)),
            &Self::Observation { ref name, is_once, has_labels } => {
                Measure::Observation { name: name.clone(), is_once, has_labels }
            }
            Self::ByStep(count, step) => Measure::ByStep(to(count), *step),
            Self::Until(count, span) => Measure::Until(to(count), span.map(to)),
            Self::Trips(count, span) => Measure::Trips(to(count), span.map(to)),
            Self::Time(span) => Measure::Time(span.map(to)),
            Self::Length(span) => Measure::Length(span.map(to)),
            Self::Branch(span, names) => Measure::Branch(span.map(to), names.clone()),
        }
    }

    /// What it waits for.
    pub(crate) fn span(&self) -> Option<&Span<M>> {
        match self {
            Self::Until(_, span) | Self::Trips(_, span) => Some(span),
            Self::Time(span) | Self::Length(span) | Self::Branch(span, _) => Some(span),
            _ => None,
        }
    }
}

impl<M> Span<M> {
    fn map<N>(&self, mut to: impl FnMut(&M) -> N) -> Span<N> {
        Span {
            start: to(&self.start),
            ends: self.ends.iter().map(&mut to).collect(),
            frame: self.frame.as_ref().map(|frame| frame.each_ref().map(to)),
        }
    }
}
