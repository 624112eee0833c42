//! How a run ends.

use crate::Symbol;
use serde::{Deserialize, Serialize};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Outcome {
    /// It returned anything but an `Err`.
    Returned,
    /// It returned an `Err`.
    Erred,
    /// It panicked.
    Panicked,
    /// It was cut off at the limit on steps.
    OverLimit,
    /// It was cut off at the limit on time.
    TimedOut,
    /// Its process ended: an abort, a stack overflow, a signal or an exit.
    Crashed,
}

impl Outcome {
    /// Every outcome, in the order of their symbols.
    pub const ALL: [Self; 6] = [
        Self::Returned,
        Self::Erred,
        Self::Panicked,
        Self::OverLimit,
        Self::TimedOut,
        Self::Crashed,
    ];

    /// The symbol that ends a run with this outcome. It is the same in every program.
    #[inline]
    pub const fn symbol(self) -> Symbol {
        Symbol::new(self as u32)
    }

    /// Its name in JSON and in messages.
    pub fn name(self) -> &'static str {
        ["returned", "erred", "panicked", "over_limit", "timed_out", "crashed"][self as usize]
    }

    /// Its name among a run's symbols: `$`, with the outcome unless the run returned.
    pub fn symbol_name(self) -> String {
        format!("${}", if self == Self::Returned { "" } else { self.name() })
    }

    /// Whether the run would have cost more if it had been left alone.
    pub fn is_cut_off(self) -> bool {
        matches!(self, Self::OverLimit | Self::TimedOut)
    }
}

/// Splits the cause of a run's end into its message, and the file and line of a panic if it has them.
pub fn split_cause(cause: &str) -> (&str, Option<(&str, u32)>) {
    let split = cause.rsplit_once(" at ").and_then(|(message, place)| {
        let (file, line) = place.rsplit_once(':')?;
        Some((message, Some((file, line.parse().ok()?))))
    });
    split.unwrap_or((cause, None))
}
