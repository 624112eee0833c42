//! How a run ends, and the values that travel beside its events.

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

/// The amount of a `cost!`, or the value of an `observe!`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value<'a> {
    /// A cost.
    Amount(u64),
    /// An observed boolean.
    Flag(bool),
    /// An observed number.
    Number(f64),
    /// An observed label.
    Label(&'a str),
}

impl Value<'_> {
    /// Writes the value without allocating, and returns its size if it fits.
    #[inline]
    pub fn write(&self, buffer: &mut [u8]) -> Option<usize> {
        postcard::to_slice(self, buffer).ok().map(|written| written.len())
    }
}

/// Written values, read in the order of their events.
#[derive(Clone, Debug)]
pub struct Values<'a>(pub &'a [u8]);

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        let (value, rest) = postcard::take_from_bytes(self.0).ok()?;
        self.0 = rest;
        Some(value)
    }
}
