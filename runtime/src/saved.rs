//! A run's input as text, for `replay --input` and for the user's own tests.

use crate::RunRng;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

const HEADER: &str = "p2vlmc tape 1";

/// An input that `cargo p2vlmc tail` has saved.
///
/// Its text is a header, and then a word on each line, in hexadecimal. A test can parse it straight into a [`RunRng`]:
///
/// ```
/// use p2vlmc::prelude::*;
///
/// // Or `include_str!("costliest.tape")`.
/// let text = "p2vlmc tape 1\n0000000000000000\n00000000000000ff\n";
/// let mut rng: RunRng = text.parse().unwrap();
/// assert_eq!(rng.random::<u64>(), 255);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedTape(
    /// The first word gives std's `HashMap` its keys in a recorded run. The others are what the run draws.
    pub Vec<u64>,
);

/// Why some text is not a [`SavedTape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TapeError {
    /// It does not start as a tape of this version does.
    Header,
    /// The line with this number, from 1, is missing or is not a whole word.
    Line(usize),
}

impl fmt::Display for SavedTape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}")?;
        self.0.iter().try_for_each(|word| writeln!(f, "{word:016x}"))
    }
}

impl FromStr for SavedTape {
    type Err = TapeError;

    fn from_str(text: &str) -> Result<Self, TapeError> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut lines = lines.filter(|line| !line.1.is_empty());
        let (first, _) = lines
            .next()
            .filter(|line| line.1.eq_ignore_ascii_case(HEADER))
            .ok_or(TapeError::Header)?;
        let word = |(number, line): (usize, &str)| {
            u64::from_str_radix(line, 16)
                .ok()
                .filter(|_| line.len() == 16)
                .ok_or(TapeError::Line(number))
        };
        let words: Vec<u64> = lines.map(word).collect::<Result<_, _>>()?;
        if words.is_empty() { Err(TapeError::Line(first + 1)) } else { Ok(Self(words)) }
    }
}

impl FromStr for RunRng {
    type Err = TapeError;

    /// Reads the text of a [`SavedTape`].
    fn from_str(text: &str) -> Result<Self, TapeError> {
        Ok(Self::from_tape(&text.parse::<SavedTape>()?.0[1..]))
    }
}

impl fmt::Display for TapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header => write!(f, "it does not start with the line `{HEADER}`"),
            Self::Line(number) => write!(f, "line {number} is not 16 hexadecimal digits"),
        }
    }
}

impl core::error::Error for TapeError {}
