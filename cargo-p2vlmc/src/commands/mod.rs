//! One module for each command. Each builds a report, which prints as text or as JSON.

pub mod automata;
mod build;
mod compare;
mod diff;
mod dist;
mod export;
mod fit;
mod growth;
mod hotspots;
mod import;
mod list;
mod merge;
pub mod net;
mod properties;
mod replay;
mod report;
mod sample;
mod stored;

pub use build::build;
pub use compare::{compare, run};
pub use diff::diff;
pub use dist::dist;
pub use export::export;
pub use fit::fit;
pub use hotspots::hotspots;
pub use import::import;
pub use list::list;
pub use merge::merge;
pub use properties::properties;
pub use replay::replay;
pub use report::report;
pub use sample::sample;
pub use stored::Stored;

use p2vlmc_traces::Outcome;
use serde::{Serialize, Serializer};

/// A value for each outcome, which JSON shows under its name.
#[derive(Clone, Copy)]
struct ByOutcome<T>([T; 6]);

impl<T: Serialize> Serialize for ByOutcome<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Outcome::ALL.map(Outcome::name).iter().zip(&self.0))
    }
}

/// What a run with this outcome did, as in "3 runs timed out".
fn outcome_in_words(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Erred => "returned an error",
        Outcome::OverLimit => "passed --max-steps",
        Outcome::TimedOut => "timed out",
        _ => outcome.name(),
    }
}
