//! The built-in costs of a sample's runs, and samples of their call stacks.

use super::FormatError;
use super::chunk::decompress;
use crate::{BuiltIn, Outcome};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// What the counter found in some consecutive runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    /// The costs that were asked for and could be seen.
    pub costs: Vec<BuiltIn>,
    /// Whether the workload calls `measure`. If not, the whole call was counted.
    pub has_measure: bool,
    /// The instructions of all the runs.
    pub instructions: u64,
    /// The part of those that is the price of the allocator's and libc's functions.
    pub priced: u64,
    /// Two counts of instructions that one input gave, if any differed.
    pub variation: Option<(u64, u64)>,
    /// One for each shard, in order.
    pub shares: Vec<Share>,
}

/// The runs that one command counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// A row for each run, in order.
    pub rows: Vec<Packed<Vec<Row>>>,
    /// In the order of their runs.
    pub samples: Vec<Packed<Vec<StackSample>>>,
    /// The stacks that those refer to.
    pub stacks: Packed<Stacks>,
}

/// The counts of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// How it ended while it was counted.
    pub outcome: Outcome,
    /// The total of each [`BuiltIn`] but the last, in their order.
    pub totals: [u64; 4],
}

/// Some amount of a cost, and where it was spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSample {
    /// The number of its run.
    pub run: u64,
    /// The cost.
    pub cost: BuiltIn,
    /// The amount.
    pub weight: u64,
    /// A position in [`Stacks::nodes`].
    pub node: u32,
}

/// Call stacks, as a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    /// The names of functions and files.
    pub texts: Vec<String>,
    /// For each instruction that is on a stack: the functions that are running there, outermost first.
    pub sites: Vec<Vec<Frame>>,
    /// Each has its caller, which is an earlier node, and its position in `sites`.
    pub nodes: Vec<(Option<u32>, u32)>,
}

/// A function that is running, which may have been inlined. Names are positions in [`Stacks::texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Its path.
    pub function: u32,
    /// The file and the line that it has got to, if it has debug information.
    pub place: Option<(u32, u32)>,
    /// Whether that file is in the user's workspace, from whose root its path then starts.
    pub is_own: bool,
}

/// A value, compressed, since a sample keeps millions in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Packed<T>(#[serde(with = "serde_bytes")] Vec<u8>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    /// Compresses it.
    pub fn new(value: &T) -> Self {
        let bytes = postcard::to_stdvec(value).expect("writing to memory cannot fail");
        let mut packed = zstd::bulk::compress(&bytes, 1).expect("writing to memory cannot fail");
        packed.shrink_to_fit();
        Self(packed, PhantomData)
    }

    /// The value again.
    pub fn unpack(&self) -> Result<T, FormatError> {
        postcard::from_bytes(&decompress(&self.0)?).or(Err(FormatError::Damaged))
    }
}

impl Counted {
    /// Passes each run's row to `visit`, in order.
    pub fn each_row(&self, mut visit: impl FnMut(Row)) -> Result<(), FormatError> {
        for rows in self.shares.iter().flat_map(|share| &share.rows) {
            rows.unpack()?.into_iter().for_each(&mut visit);
        }
        Ok(())
    }

    /// Each run's row, in order.
    pub fn rows(&self) -> Result<Vec<Row>, FormatError> {
        let mut rows = Vec::new();
        self.each_row(|row| rows.push(row)).map(|()| rows)
    }

    /// Takes the runs that come after these.
    pub fn append(&mut self, later: Self) {
        self.has_measure |= later.has_measure;
        self.instructions += later.instructions;
        self.priced += later.priced;
        self.variation = self.variation.or(later.variation);
        self.shares.extend(later.shares);
    }
}

impl Row {
    /// Its total for a cost that is counted. Time is not, and is zero here.
    pub fn total(&self, cost: BuiltIn) -> u64 {
        self.totals.get(cost as usize).copied().unwrap_or(0)
    }
}

impl Stacks {
    /// The frames of a node and of its callers, outermost first.
    ///
    /// What comes before the user's first frame only starts the run or the thread, and is left out.
    pub fn frames(&self, node: u32) -> Vec<Frame> {
        let nodes = std::iter::successors(Some(node), |&at| self.nodes[at as usize].0);
        let sites = nodes.map(|at| &self.sites[self.nodes[at as usize].1 as usize]);
        let mut frames = Vec::from_iter(sites.flat_map(|site| site.iter().rev().copied()));
        if let Some(outermost) = frames.iter().rposition(|frame| frame.is_own) {
            frames.truncate(outermost + 1);
        }
        frames.reverse();
        frames
    }
}
