//! How much better than with no evidence a network forecasts each column, from all the others.

use super::states::Coded;
use crate::Network;

/// So many rows are tried, spread over the table.
const ROWS: usize = 400;
/// One surprise costs no more than this probability would.
const LEAST_PROBABILITY: f64 = 1e-6;

/// The part of the loss with no evidence that the network takes away: 0 is nothing, and 1 is all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skill {
    /// Of the mean distance from the median to the number, in rows that its regression was not fitted to.
    Error(f64),
    /// Of the log-loss of the label or the bin, with each row left out of the tables' counts in turn.
    LogLoss(f64),
}

/// `coded` and `masses` are in the order of the network's variables. A mass is what a row of a table was divided by.
pub fn of_tables(network: &Network, coded: &[&Coded], masses: &[Vec<f64>], target: usize) -> Skill {
    let (variables, own) = (network.variables(), coded[target]);
    let (states, mut counts) = (own.states.len(), vec![0.0; own.states.len() + 1]);
    own.codes.iter().for_each(|&code| counts[usize::from(code)] += 1.0);
    let families = Vec::from_iter(
        [target].into_iter().chain(variables[target].children.iter().map(|id| id.index())),
    );
    // A row's cell in a family's table, and how far apart the cells of the target's states are.
    let cell = |child: usize, row: usize| {
        let (mut cell, mut stride, mut target_stride) = (0, 1, 0);
        for member in
            [child].into_iter().chain(variables[child].parents().iter().rev().map(|id| id.index()))
        {
            let (code, size) = (usize::from(coded[member].codes[row]), coded[member].states.len());
            target_stride = if member == target { stride } else { target_stride };
            (cell, stride) = ((code < size).then_some(cell + code * stride)?, stride * size);
        }
        Some((cell, target_stride))
    };
    let (mut losses, mut weights, all) =
        ([0.0; 2], vec![0.0; states], own.codes.len() as f64 - counts[states]);
    for row in (0..own.codes.len()).step_by(own.codes.len().div_ceil(ROWS)) {
        let truth = usize::from(own.codes[row]);
        if truth == states {
            continue;
        }
        let alone = |state: usize| {
            (counts[state] - f64::from(state == truth) + 0.5) / (all - 1.0 + 0.5 * states as f64)
        };
        let has_parents = cell(target, row).is_some() && !variables[target].parents().is_empty();
        weights
            .iter_mut()
            .enumerate()
            .for_each(|(state, own)| *own = if has_parents { 1.0 } else { alone(state) });
        for (child, (at, stride)) in families[usize::from(!has_parents)..]
            .iter()
            .filter_map(|&child| Some((child, cell(child, row)?)))
        {
            let (table, size, mut most) =
                (variables[child].table(), coded[child].states.len(), 0.0f64);
            let mass = masses[child][at / size];
            for (state, weight) in weights.iter_mut().enumerate() {
                let probability = table[at + state * stride - truth * stride];
                *weight *= match (state == truth, child == target) {
                    (false, false) => probability,
                    (is_own, _) => {
                        ((probability * mass - f64::from(is_own)) / (mass - 1.0).max(1e-9)).max(0.0)
                    }
                };
                most = most.max(*weight);
            }
            weights.iter_mut().for_each(|own| *own /= most);
        }
        let chances = [alone(truth), weights[truth] / weights.iter().sum::<f64>()];
        losses
            .iter_mut()
            .zip(chances)
            .for_each(|(loss, chance)| *loss -= chance.max(LEAST_PROBABILITY).ln());
    }
    Skill::LogLoss(if losses[0] > 0.0 { 1.0 - losses[1] / losses[0] } else { 0.0 })
}
