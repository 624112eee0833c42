//! One machine's share of a sample. A run's input depends only on its number, so shards need not talk.

use p2vlmc_analysis::timing::{self, Times};
use p2vlmc_traces::{Format, Summary, version1};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// Chunks, as in a sample, and then a [`Label`].
pub const FORMAT: Format = Format { kind: "shard", version: 2 };
const MAX_SHARDS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u64,
    pub count: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Label<S = Summary, T = Times, O = Vec<String>> {
    pub shard: Shard,
    /// Of all the shards together.
    pub runs: u64,
    /// A hash of the executable. Hashes of tokens would miss a constant, or untraced code.
    pub build: u64,
    pub summary: S,
    pub times: T,
    /// The costs that were asked for, sorted, or none for all.
    pub only: O,
}

pub type Version1 = Label<version1::Summary, timing::Version1, ()>;

impl From<Version1> for Label {
    fn from(Label { shard, runs, build, summary, times, only: () }: Version1) -> Self {
        Self { shard, runs, build, summary: summary.into(), times: times.into(), only: Vec::new() }
    }
}

impl Shard {
    pub fn of(self, runs: u64) -> Range<u64> {
        runs * (self.index - 1) / self.count..runs * self.index / self.count
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((index, count @ ..=MAX_SHARDS)) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err(format!(
                "expected I/N, as in 3/8, with I from 1 to N, and N at most {MAX_SHARDS}"
            )),
        }
    }
}
