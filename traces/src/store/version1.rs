//! The summary of a sample or a shard of format version 1, which has only the loose hash of any code.

use super::{Inputs, Limits, Tally};
use crate::{Block, CodeHash};
use serde::Deserialize;

/// Turns into a [`Summary`](super::Summary) of today.
#[derive(Deserialize)]
pub struct Summary {
    name: String,
    functions: Vec<Function>,
    costs: Vec<String>,
    observations: Vec<String>,
    labels: Vec<String>,
    tally: Tally,
    origin: Option<Origin>,
}

#[derive(Deserialize)]
struct Function {
    path: String,
    file: String,
    blocks: Vec<Block>,
    last_line: u32,
    hash: u64,
}

#[derive(Deserialize)]
struct Origin {
    root: String,
    hash: u64,
    sources: Vec<(String, String)>,
    inputs: Inputs,
    limits: Limits,
    nondeterminism: Option<String>,
}

impl From<Summary> for super::Summary {
    fn from(old: Summary) -> Self {
        let Summary { name, functions, costs, observations, labels, tally, origin } = old;
        let only_loose = |loose| CodeHash { loose, exact: None };
        let function = |Function { path, file, blocks, last_line, hash }| crate::Function {
            path,
            file,
            blocks,
            last_line,
            hash: only_loose(hash),
        };
        let functions = functions.into_iter().map(function).collect();
        let origin =
            origin.map(|Origin { root, hash, sources, inputs, limits, nondeterminism }| {
                let workload_hash = only_loose(hash);
                super::Origin { root, workload_hash, sources, inputs, limits, nondeterminism }
            });
        let program =
            crate::Program { functions, costs, observations, labels, marks_strands: false };
        Self { name, program, tally, origin, counted: None }
    }
}
