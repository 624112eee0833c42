//! Searches code that reads bytes for inputs whose cost grows faster than their size, and for its failures.
//!
//! Most such inputs are a few short pieces, some of them repeated: `"> " × n + "\n" × n`. So it makes
//! such patterns from a corpus (`breeding`), and tries each with 8, 16 and 32 repeats, which takes
//! microseconds. One whose cost bends upwards gets more repeats for as long as it bends more (`ladder`).
//! What is left is shrunk, confirmed at a large size, and kept if a new line is to blame.
//!
//! A slight bend and a deep recursion show only at a large size, so a part of the time goes on those.

mod breeding;
mod hunt;
mod ladder;
mod pattern;
#[cfg(test)]
mod tests;

pub use hunt::hunt;
pub use pattern::Pattern;

/// Code that takes bytes. Several threads call it at once.
pub trait Reader: Sync {
    /// Why a run could not be done.
    type Error: Send;
    /// What is to blame for a finding. There is one finding for each.
    type Culprit: PartialEq + Send;

    /// Does a run for each input, and stops one that takes more than about `limit` instructions.
    fn read(&self, inputs: Vec<Vec<u8>>, limit: u64) -> Result<Vec<Reading>, Self::Error>;

    /// What the cost has grown in, from the first input to the second, which is twice its size and took this much work.
    fn blame_growth(&self, inputs: [Vec<u8>; 2], work: u64) -> Result<Self::Culprit, Self::Error>;

    /// Where a run fails, which is known to end in this way.
    fn blame_failure(
        &self,
        input: Vec<u8>,
        ending: Ending,
        limit: u64,
    ) -> Result<Self::Culprit, Self::Error>;
}

/// What one run came to.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Its cost.
    pub cost: u64,
    /// About how many instructions it took.
    pub work: u64,
    /// How it ended.
    pub ending: Ending,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It returned, if only an error.
    Normal,
    /// It panicked.
    Panic,
    /// Its process died, as after a stack overflow.
    Crash,
    /// It was stopped.
    Endless,
}

/// An input whose cost grows too fast, or that fails.
#[derive(Clone, Debug)]
pub struct Finding<C> {
    /// What is to blame.
    pub culprit: C,
    /// The input's pattern, shrunk.
    pub pattern: Pattern,
    /// How often the input repeats that pattern's pieces.
    pub repeats: usize,
    /// How its run ends.
    pub ending: Ending,
    /// If that is normal: the input's cost, and the power of its size that the cost grows as.
    pub growth: Option<(u64, f64)>,
    /// When it was confirmed, from the start of the search.
    pub after: std::time::Duration,
}

/// What a search has found.
#[derive(Clone, Debug)]
pub struct Hunted<C> {
    /// In the order in which they were confirmed.
    pub findings: Vec<Finding<C>>,
    /// How many patterns it has tried.
    pub patterns: u64,
    /// The costliest input that it has seen to their end, and its cost.
    pub costliest: (Vec<u8>, u64),
}
