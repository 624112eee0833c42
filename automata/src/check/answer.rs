//! What queries give.

use super::Trajectory;
use super::statistics::{Estimate, Tally};

/// The answer to a query.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// `Pr[…](…)`
    Probability {
        /// All runs, including those that missed the condition.
        runs: u64,
        /// Among the runs that met the condition, if there is one.
        tally: Tally,
        /// The probability.
        estimate: Estimate,
        /// For `<>` and `U`, the mean time at which the successes were met.
        mean_time: Option<Estimate>,
    },
    /// `Pr[…](…) >= 0.2`, or one `Pr` against another.
    Test {
        /// For a comparison, the runs of each side.
        runs: u64,
        /// Whether the claim holds. Nothing if the runs could not tell.
        holds: Option<bool>,
        /// The probability; for a comparison, of the side that is claimed to be likelier.
        estimate: Estimate,
        /// The other side of a comparison.
        against: Option<Estimate>,
    },
    /// `E[…](max: …)` or `E[…](min: …)`
    Expectation {
        /// The number of runs.
        runs: u64,
        /// The mean of the runs' extreme values.
        estimate: Estimate,
        /// Their standard deviation.
        sd: f64,
    },
    /// `simulate […] {…}`
    Simulation {
        /// The runs made, including those that missed the goal.
        runs: u64,
        /// As they are written.
        expressions: Vec<String>,
        /// The runs that were kept.
        trajectories: Vec<Trajectory>,
        /// The chance of meeting the goal, if there is one.
        chance: Option<Estimate>,
    },
    /// The query is not statistical. This says what it is, such as "a symbolic query".
    Skipped(&'static str),
}
