//! The gate: whether today's code has regressed from a baseline, or from older code that can still be run.
//!
//! It asks a [`Code`] for runs until the answer is clear. What it asks for depends on what it knows:
//!
//! | The two sides have | It draws | And weighs them in |
//! |---|---|---|
//! | the same inputs | the same runs again, with other keys for `HashMap` | `repeats`. If they agree, a change is a fact |
//! | other inputs | more runs | `ranks` |
//!
//! Nothing here reads a clock, so the seed fixes the verdict wherever it fixes the runs.

mod baseline;
mod ceilings;
mod failures;
mod judge;
mod laws;
mod pairing;
mod places;
mod ranks;
mod repeats;
mod side;
mod table;
#[cfg(test)]
mod tests;
mod verdict;
mod version1;
mod weigh;

pub use baseline::{Build, Entry, Setup, Totals};
pub use side::{Cause, Code, Drawn, Order};
pub use verdict::{Change, CostChange, Doubt, Finding, GrownStack, Judgement, LineChange, Note};
pub use verdict::{Statistic, Verdict, WorseLaw, WorstHit};
