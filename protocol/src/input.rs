//! What a run is given to work on.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

/// The input of one run. Unless the workload keeps state or reads a clock, it fixes the run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The random words of `RunRng::new(seed, run)`.
    Seed {
        /// The sample's seed.
        seed: u64,
        /// The run's number.
        run: u64,
    },
    /// The contents of this file, for a workload over files.
    File(PathBuf),
    /// These bytes in place of a file's.
    Bytes(Vec<u8>),
    /// A word that gives std's `HashMap` its keys, and then those of `RunRng::from_tape`.
    Tape(Vec<u64>),
}

/// The inputs of consecutive runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputList {
    /// An [`Input::Seed`] for each of these runs. Listing them would cost as much as a short run.
    Seeded {
        /// The sample's seed.
        seed: u64,
        /// The runs' numbers.
        runs: Range<u64>,
    },
    /// Any inputs.
    Each(Vec<Input>),
}

impl InputList {
    /// How many inputs it has.
    pub fn len(&self) -> usize {
        match self {
            Self::Seeded { runs, .. } => (runs.end - runs.start) as usize,
            Self::Each(inputs) => inputs.len(),
        }
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The input at a position below [`Self::len`].
    #[inline]
    pub fn get(&self, position: usize) -> Cow<'_, Input> {
        match self {
            Self::Seeded { seed, runs } => {
                Cow::Owned(Input::Seed { seed: *seed, run: runs.start + position as u64 })
            }
            Self::Each(inputs) => Cow::Borrowed(&inputs[position]),
        }
    }

    /// The inputs at these positions.
    pub fn part(&self, positions: Range<usize>) -> Self {
        match self {
            &Self::Seeded { seed, runs: Range { start, .. } } => Self::Seeded {
                seed,
                runs: start + positions.start as u64..start + positions.end as u64,
            },
            Self::Each(inputs) => Self::Each(inputs[positions].to_vec()),
        }
    }
}
