//! The residuals of a regression: a tree parts the rows where their size differs, and each leaf keeps its quantiles.

use super::slots::{Growing, Slots, by_leaf};
use crate::regression::{LEVELS, Tree};

const DEPTH: usize = 5;
/// A leaf has at least this many rows, and this share of all.
const LEAST_LEAF: usize = 60;
const LEAST_SHARE: usize = 100;
/// In variances. Of some hundred cuts on each of a few inputs, chance seldom gives one this much.
const LEAST_GAIN: f32 = 16.0;
/// Two quantiles are this part of the largest prediction apart, which is some thousands of rounding errors, unless the residuals are that small.
const GAP: f64 = 3e-12;

/// The tree, and the quantiles that its leaves point at.
pub fn fit(slots: &mut Slots<'_>, predicted: &[f64], residuals: &[f64]) -> (Tree, Vec<Vec<f64>>) {
    slots.set_prediction(predicted);
    let usual = (residuals.iter().map(|own| own.abs()).sum::<f64>() / residuals.len() as f64)
        .max(f64::MIN_POSITIVE);
    // A root keeps both the smallest residuals and the largest from deciding everything.
    let wanted = Vec::from_iter(residuals.iter().map(|own| (own.abs() / usual).cbrt() as f32));
    let least_leaf = LEAST_LEAF.max(residuals.len() / LEAST_SHARE) as f32;
    let (mut tree, nodes) = slots.grow(Growing {
        wanted: &wanted,
        first: 0,
        depth: DEPTH,
        least_leaf,
        least_gain: LEAST_GAIN,
        halved: None,
        seeks_thresholds: false,
    });
    // Between equal quantiles, rounding would decide which side of a number their chance is on.
    let largest = predicted.iter().fold(usual, |most, own| most.max(own.abs()));
    let least_gap = (usual / 1e6).clamp(f64::EPSILON * largest, GAP * largest);
    let mut all = Vec::new();
    for (leaf, own) in by_leaf(residuals, &nodes, tree.leaves.len())
        .into_iter()
        .enumerate()
        .filter(|own| !own.1.is_empty())
    {
        tree.leaves[leaf] = all.len() as f32;
        let mut quantiles = quantiles(own);
        (1..quantiles.len())
            .for_each(|at| quantiles[at] = quantiles[at].max(quantiles[at - 1] + least_gap));
        all.push(quantiles);
    }
    (tree, all)
}

/// A new residual is below the kth of n with probability k / (n + 1). Past the outermost, the tail is taken to be exponential.
fn quantiles(mut residuals: Vec<f64>) -> Vec<f64> {
    residuals.sort_unstable_by(f64::total_cmp);
    let (count, outer) = (residuals.len(), residuals.len().isqrt().min(residuals.len() - 1));
    let mean_excess = |tail: &[f64], from: f64| {
        tail.iter().map(|own| (own - from).abs()).sum::<f64>() / outer.max(1) as f64
    };
    let lower = mean_excess(&residuals[..outer], residuals[outer]);
    let upper = mean_excess(&residuals[count - outer..], residuals[count - outer - 1]);
    let quantile = |level: f64| match level * (count + 1) as f64 {
        rank @ ..1.0 => residuals[0] + lower * rank.ln(),
        rank if rank >= count as f64 => {
            residuals[count - 1] - upper * ((count + 1) as f64 - rank).ln()
        }
        rank => {
            let (below, above) = (residuals[rank as usize - 1], residuals[rank as usize]);
            (below + (above - below) * rank.fract()).min(above)
        }
    };
    LEVELS.map(quantile).to_vec()
}
