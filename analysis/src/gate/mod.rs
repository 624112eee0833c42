//! The gate: what a baseline keeps of some runs, and whether today's runs have regressed from it.

mod baseline;
mod judge;
mod measure;
mod paired;
#[cfg(test)]
mod tests;
mod verdict;

pub use baseline::{Entry, Setup, Totals};
pub use measure::Measured;
pub use verdict::{Change, CostChange, Finding, Judgement, LineChange, Note, Statistic, WorstHit};
