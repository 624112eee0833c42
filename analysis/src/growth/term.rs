//! The functions of a size that laws are made of.

use serde::{Deserialize, Serialize};

/// A function of the size n. They are in the order of how fast they grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each has its formula")]
pub enum Term {
    #[serde(rename = "1")]
    One,
    #[serde(rename = "log n")]
    Log,
    #[serde(rename = "n^0.5")]
    Root,
    #[serde(rename = "n")]
    Linear,
    #[serde(rename = "n log n")]
    LinearLog,
    #[serde(rename = "n log^2 n")]
    LinearLogSquared,
    #[serde(rename = "n^1.5")]
    LinearRoot,
    #[serde(rename = "n^2")]
    Square,
    #[serde(rename = "n^2 log n")]
    SquareLog,
    #[serde(rename = "n^3")]
    Cube,
}

impl Term {
    pub(super) const ALL: [Self; 10] = {
        use Term::*;
        [One, Log, Root, Linear, LinearLog, LinearLogSquared, LinearRoot, Square, SquareLog, Cube]
    };

    /// The powers of n and of log n that it multiplies.
    pub fn powers(self) -> (f64, i32) {
        match self {
            Self::One => (0.0, 0),
            Self::Log => (0.0, 1),
            Self::Root => (0.5, 0),
            Self::Linear => (1.0, 0),
            Self::LinearLog => (1.0, 1),
            Self::LinearLogSquared => (1.0, 2),
            Self::LinearRoot => (1.5, 0),
            Self::Square => (2.0, 0),
            Self::SquareLog => (2.0, 1),
            Self::Cube => (3.0, 0),
        }
    }

    pub(super) fn at(self, size: f64) -> f64 {
        let (power, logs) = self.powers();
        size.powf(power) * size.max(1.0).ln().powi(logs)
    }

    /// How much more evidence it needs than its neighbours, since few programs have it. One is as much as a further term needs.
    pub(super) fn rarity(self) -> f64 {
        match self {
            Self::Root | Self::LinearRoot | Self::SquareLog => 1.0,
            Self::Cube => 1.5,
            Self::LinearLogSquared => 3.0,
            _ => 0.0,
        }
    }
}
