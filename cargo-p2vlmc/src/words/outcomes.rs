//! How the commands show the outcomes of runs.

use p2vlmc_traces::Outcome;
use serde::{Serialize, Serializer};

/// A value for each outcome, which JSON shows under its name.
#[derive(Clone, Copy)]
pub struct ByOutcome<T>(pub [T; 6]);

impl<T: Serialize> Serialize for ByOutcome<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Outcome::ALL.map(Outcome::name).iter().zip(&self.0))
    }
}

/// What a run with this outcome did, as in "3 runs timed out".
pub fn outcome_in_words(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Erred => "returned an error",
        Outcome::OverLimit => "passed --max-steps",
        Outcome::TimedOut => "timed out",
        _ => outcome.name(),
    }
}
