//! Gradient boosting on what the smooth part leaves: a few dozen small trees.

use super::rows::median;
use super::slots::{Growing, Slots, by_leaf};
use crate::regression::{FIRST_INPUT, Tree};

const MOST_TREES: usize = 64;
/// Each tree adds this share of what it finds.
const RATE: f64 = 0.3;
/// Boosting ends after this many trees that gained under this part on the held-out rows.
const PATIENCE: usize = 4;
const LEAST_GAIN: f64 = 0.002;
/// A tree's splits are found on at most this many rows, and its leaves on all.
const SPLITTING_ROWS: usize = 5000;
/// So many of the first look for the very places of thresholds.
const THRESHOLD_TREES: usize = 3;
/// Inputs that matter only together are looked for if there are at most so many.
const FEW_INPUTS: usize = 12;
const LEAST_LEAF: f32 = 4.0;
/// A split must lower the squares by this many variances.
const SPLIT_GAIN: f32 = 6.0;
/// A residual counts up to this many times the mean size.
const CLIP: f64 = 4.0;
/// A leaf takes no more than this many rows' worth of noise for a signal, with the choice of its split.
const LEAF_OPTIMISM: f64 = 2.0;
/// The trees are kept only if their gain on the held-out rows is this many standard errors.
const SURE: f64 = 2.0;

pub struct Boosted {
    pub trees: Vec<Tree>,
    /// What they add in each row.
    pub sums: Vec<f64>,
    /// How many times more of the error they leave in new rows than in their own.
    pub widening: f64,
}

/// Adds trees to a `start` that predicts the targets, learning from the first rows alone.
pub fn boost(slots: &mut Slots<'_>, start: &[f64], targets: &[f64], training: usize) -> Boosted {
    slots.set_prediction(start);
    let before = Vec::from_iter(targets.iter().zip(start).map(|(a, b)| a - b));
    let error = |residuals: &[f64]| {
        residuals.iter().map(|own| own.abs()).sum::<f64>() / residuals.len() as f64
    };
    let (mut left, mut trees, was_read) = (before.clone(), Vec::new(), slots.is_read.clone());
    let mut best = (0, before.clone(), error(&before[training..]), was_read.clone());
    let (count, depth) =
        ((training * 2 / 3).min(SPLITTING_ROWS), (training.ilog2() as usize / 2).clamp(2, 6));
    let rounding = 1e-10 * error(targets);
    while trees.len() < MOST_TREES.min(best.0 + PATIENCE)
        && let usual = error(&left[..training])
        && usual > rounding
    {
        // Each tree splits on another stretch of the rows, by the golden ratio.
        let first = ((trees.len() as f64 * 0.618).fract() * (training - count) as f64) as usize;
        let wanted = Vec::from_iter(
            left[first..][..count].iter().map(|own| (own / usual).clamp(-CLIP, CLIP) as f32),
        );
        let seeks_thresholds = trees.len() < THRESHOLD_TREES;
        let growing = Growing {
            wanted: &wanted,
            first,
            depth,
            least_leaf: LEAST_LEAF,
            least_gain: SPLIT_GAIN,
            halved: None,
            seeks_thresholds,
        };
        let (mut tree, nodes) = match slots.grow(growing) {
            (tree, nodes) if tree.splits.is_empty() && trees.is_empty() => {
                of_interaction(slots, growing).unwrap_or((tree, nodes))
            }
            grown => grown,
        };
        for (at, own) in
            by_leaf(&left[..training], &nodes, tree.leaves.len()).into_iter().enumerate()
        {
            tree.leaves[at] = leaf_value(own, usual);
        }
        left.iter_mut()
            .zip(nodes)
            .for_each(|(own, node)| *own -= f64::from(tree.leaves[usize::from(node)]));
        trees.push(tree);
        if error(&left[training..]) < (1.0 - LEAST_GAIN) * best.2 {
            best = (trees.len(), left.clone(), error(&left[training..]), slots.is_read.clone());
        }
    }
    let gains =
        Vec::from_iter((training..left.len()).map(|row| before[row].abs() - best.1[row].abs()));
    // Where rare rows hold the gain, their few signs could never be sure by themselves. Its size then is.
    let is_large = best.2 < 0.9 * error(&before[training..]);
    if !is_large
        && gains.iter().sum::<f64>() <= SURE * gains.iter().map(|own| own * own).sum::<f64>().sqrt()
    {
        slots.is_read = was_read;
        return Boosted { trees: Vec::new(), sums: vec![0.0; left.len()], widening: 1.0 };
    }
    trees.truncate(best.0);
    slots.is_read = best.3;
    let leaves: usize =
        trees.iter().map(|tree| 1 + tree.splits.iter().filter(|own| own.0 != 0).count()).sum();
    let widening =
        widening(&best.1, training).min(1.0 + LEAF_OPTIMISM * leaves as f64 / training as f64);
    Boosted { trees, sums: before.iter().zip(&best.1).map(|(a, b)| a - b).collect(), widening }
}

/// Two inputs may matter only together, so that neither gains as the first split. So each is tried there anyway.
fn of_interaction(slots: &mut Slots<'_>, growing: Growing<'_>) -> Option<(Tree, Vec<u8>)> {
    let was_read = slots.is_read.clone();
    (FIRST_INPUT..was_read.len()).filter(|_| was_read.len() <= FIRST_INPUT + FEW_INPUTS).find_map(
        |slot| {
            let grown =
                slots.grow(Growing { halved: Some(slot), least_gain: 4.0 * SPLIT_GAIN, ..growing });
            if grown.0.splits.len() > 1 {
                return Some(grown);
            }
            slots.is_read.clone_from(&was_read);
            None
        },
    )
}

/// What a leaf adds, given its rows' residuals and the usual size of one.
fn leaf_value(mut residuals: Vec<f64>, usual: f64) -> f32 {
    let (count, some) = (residuals.len() as f64, residuals.len().min(63));
    if some == 0 {
        return 0.0;
    }
    let middle = median(&mut residuals[..some]);
    let mean = middle
        + residuals
            .iter()
            .map(|own| (own - middle).clamp(-CLIP * usual, CLIP * usual))
            .sum::<f64>()
            / count;
    // A step that stands far above the noise is taken nearly whole.
    let noise = residuals.iter().map(|own| (own - mean).abs()).sum::<f64>() / count;
    let rate = RATE.max(1.0 - 2.0 * noise / mean.abs()) * count / (count + 2.0);
    (rate * mean).clamp(f32::MIN.into(), f32::MAX.into()) as f32
}

/// How many times as large the held-out residuals are as the others, less what chance explains (James and Stein).
fn widening(residuals: &[f64], training: usize) -> f64 {
    // They are capped, since a few outliers would otherwise decide this.
    let cap = CLIP * residuals.iter().map(|own| own.abs()).sum::<f64>() / residuals.len() as f64;
    let mean = |residuals: &[f64], power| {
        residuals.iter().map(|own| own.abs().min(cap).powi(power)).sum::<f64>()
            / residuals.len() as f64
    };
    let (own, held_out) = residuals.split_at(training);
    let excess = mean(held_out, 1) / mean(own, 1) - 1.0;
    let variance = (mean(residuals, 2) / mean(residuals, 1).powi(2) - 1.0) / held_out.len() as f64;
    1.0 + if excess > 0.0 { (excess - variance / excess).max(0.0) } else { 0.0 }
}
