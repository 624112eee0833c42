//! Reads what version 1 of the baseline's format has, and judges by it.

use super::failures::Failed;
use super::table::{TAIL, statistics};
use super::weigh::{Weighed, ratio};
use super::{Entry, Totals};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Student's quantiles for `FALSE_ALARM` and `FALSE_PASS`, for the 32 blocks of that version.
const QUANTILES: (f64, f64) = (3.37, 1.69);

/// A cost, summed over blocks of runs. A run's block is its number, modulo the number of blocks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Blocks {
    block_sums: Vec<f64>,
    /// The least total in the tail.
    threshold: u64,
    /// Of what each run has above that.
    block_excesses: Vec<f64>,
}

#[derive(Deserialize)]
struct Version1 {
    #[serde(flatten)]
    entry: Entry,
    /// The costs that the code had, and no run met.
    unmet_costs: Vec<String>,
    /// For each failing outcome, its runs in each block.
    failures: BTreeMap<String, Vec<f64>>,
}

impl Entry {
    /// Reads a workload of a baseline of version 1.
    pub fn from_version1(json: serde_json::Value) -> serde_json::Result<Self> {
        let Version1 { mut entry, unmet_costs, failures } = serde_json::from_value(json)?;
        entry.all_runs = entry.setup.runs;
        for cost in unmet_costs {
            let blocks =
                Blocks { block_sums: vec![0.0; 32], threshold: 0, block_excesses: vec![0.0; 32] };
            entry.costs.insert(cost, Totals { blocks: Some(blocks), ..Totals::default() });
        }
        for (outcome, blocks) in failures {
            let mut failed = Failed::NONE;
            failed.count = blocks.iter().sum::<f64>() as u64;
            failed.in_all_runs = failed.count;
            entry.failed.insert(outcome, failed);
        }
        Ok(entry)
    }
}

impl Blocks {
    /// Weighs as many runs with other inputs. The changes of the blocks show how much noise that makes.
    pub fn weigh(&self, before: [f64; 2], totals: &[u64], tolerance: f64) -> [Weighed; 2] {
        let (after, runs) = (statistics(totals.to_vec()), totals.len() as f64);
        let parts = [
            (&self.block_sums, 0, runs),
            (&self.block_excesses, self.threshold, (TAIL * runs).ceil()),
        ];
        [0, 1].map(|at| {
            let (blocks, threshold, runs) = parts[at];
            let change = |(block, old): (usize, &f64)| {
                let own = totals.iter().skip(block).step_by(blocks.len());
                own.map(|total| total.saturating_sub(threshold) as f64).sum::<f64>() - old
            };
            let changes = Vec::from_iter(blocks.iter().enumerate().map(change));
            let usual = changes.iter().sum::<f64>() / changes.len() as f64;
            let error =
                changes.iter().map(|change| (change - usual).powi(2)).sum::<f64>().sqrt() / runs;
            let bound = |errors: f64| ratio(before[at], (after[at] + errors * error).max(0.0));
            Weighed::new(
                [before[at], after[at]],
                (bound(-QUANTILES.0), bound(QUANTILES.1)),
                tolerance,
            )
        })
    }
}
