//! Gradient boosting on what the smooth part leaves: a few dozen trees, grown level by level from histograms.

use super::rows::{Problem, Values, median};
use crate::regression::{FIRST_INPUT, PREDICTION, Tree};

const MOST_TREES: usize = 64;
/// Each tree adds this share of what it finds.
const RATE: f64 = 0.3;
/// Boosting ends after this many trees that gained under this part on the held-out rows.
const PATIENCE: usize = 4;
const LEAST_GAIN: f64 = 0.002;
/// A tree's splits are found on at most this many rows, and its leaves on all.
const SPLITTING_ROWS: usize = 5000;
/// A code is a byte.
const CODES: usize = 256;
const LEAST_LEAF: f32 = 4.0;
/// A split must lower the squares by this many variances. On an input that nothing reads yet it must by that many, which chance does not.
const SPLIT_GAIN: f32 = 6.0;
const ENTRY_GAIN: f32 = 24.0;
/// A residual counts up to this many times the mean size.
const CLIP: f64 = 4.0;
/// A leaf takes no more than this many rows' worth of noise for a signal, with the choice of its split.
const LEAF_OPTIMISM: f64 = 2.0;
/// The trees are kept only if their gain on the held-out rows is this many standard errors.
const SURE: f64 = 2.0;

/// What trees can split on.
pub struct Slots {
    /// For each slot.
    cuts: Vec<Vec<f64>>,
    is_read: Vec<bool>,
    /// Where each slot's codes start in a histogram of them all, and then its length.
    starts: Vec<usize>,
    /// For each row, and in it each slot: its place in that histogram. A row's additions then never wait for each other.
    cells: Vec<u16>,
}

/// How to grow one tree.
pub struct Growing<'a> {
    /// What it should predict, for the rows from `first` on.
    pub wanted: &'a [f32],
    pub first: usize,
    pub depth: usize,
    pub least_leaf: f32,
    /// In variances of what is wanted.
    pub least_gain: f32,
}

pub struct Boosted {
    pub trees: Vec<Tree>,
    /// What they add in each row.
    pub sums: Vec<f64>,
    /// How many times more of the error they leave in new rows than in their own.
    pub widening: f64,
}

impl Slots {
    /// `read` are those that the regression needs already.
    pub fn new(problem: &Problem, ranks: &[Vec<f64>], read: Vec<usize>) -> Self {
        let count = FIRST_INPUT + problem.inputs.len();
        let mut slots = Self {
            cuts: vec![Vec::new(); count],
            is_read: (0..count).map(|slot| slot < FIRST_INPUT || read.contains(&slot)).collect(),
            starts: vec![0, 1, 1 + CODES],
            cells: vec![0; count * problem.targets.len()],
        };
        for (slot, (input, ranks)) in (FIRST_INPUT..).zip(problem.inputs.iter().zip(ranks)) {
            let ranked = || {
                Values::of_numbers(
                    input.numbers.iter().map(|&label| ranks[label as usize]).collect(),
                )
            };
            if input.labels == 0 {
                slots.set(slot, input)
            } else {
                slots.set(slot, &ranked())
            }
            slots.starts.push(slots.starts[slot] + slots.cuts[slot].len() + 1);
        }
        slots
    }

    fn set(&mut self, slot: usize, Values { cuts, codes, .. }: &Values) {
        let (start, rows) =
            (self.starts[slot] as u16, self.cells.chunks_exact_mut(self.cuts.len()));
        rows.zip(codes).for_each(|(row, &code)| row[slot] = start + u16::from(code));
        self.cuts[slot].clone_from(cuts);
    }

    pub fn set_prediction(&mut self, prediction: &[f64]) {
        self.set(PREDICTION, &Values::of_numbers(prediction.to_vec()));
    }

    /// A tree with no values yet, and the leaf of every row.
    pub fn grow(
        &mut self,
        Growing { wanted, first, depth, least_leaf, least_gain }: Growing<'_>,
    ) -> (Tree, Vec<u8>) {
        let (width, length) = (self.cuts.len(), self.starts[self.cuts.len()]);
        let (mut nodes, mut splits, mut is_open) =
            (vec![0u8; self.cells.len() / width], Vec::new(), vec![true]);
        // For each node and cell, the count of its rows and their sum.
        let mut histograms = Vec::<[f32; 2]>::new();
        for level in 0..depth {
            histograms.clear();
            histograms.resize(length << level, [0.0; 2]);
            let mut squares = vec![0.0f32; 1 << level];
            for ((&node, row), &own) in nodes[first..]
                .iter()
                .zip(self.cells[first * width..].chunks_exact(width))
                .zip(wanted)
            {
                let histogram = &mut histograms[usize::from(node) * length..][..length];
                squares[usize::from(node)] += own * own;
                for &cell in row {
                    let [count, sum] = &mut histogram[usize::from(cell)];
                    (*count, *sum) = (*count + 1.0, *sum + own);
                }
            }
            // For each node: its best gain, slot and cut.
            let mut best = vec![(0.0f32, 0, 0); 1 << level];
            for (node, histogram) in histograms
                .chunks(length)
                .enumerate()
                .filter(|own| is_open[own.0] && own.1[0][0] >= 2.0 * least_leaf)
            {
                let [count, sum] = histogram[0];
                let variance = (squares[node] - sum * sum / count) / count;
                for (slot, cuts) in self.cuts.iter().enumerate() {
                    let needed =
                        if self.is_read[slot] { least_gain } else { least_gain.max(ENTRY_GAIN) };
                    let (gain, cut) = best_cut(
                        &histogram[self.starts[slot]..][..cuts.len()],
                        [count, sum],
                        least_leaf,
                    );
                    if gain > (needed * variance).max(best[node].0).max(1e-6 * squares[node]) {
                        best[node] = (gain, slot, cut);
                    }
                }
            }
            if best.iter().all(|own| own.1 == 0) {
                break;
            }
            best.iter().for_each(|own| self.is_read[own.1] = true);
            splits.extend(best.iter().map(|&(_, slot, cut)| {
                (slot as u8, self.cuts[slot].get(cut).copied().unwrap_or(0.0))
            }));
            let tests = Vec::from_iter(
                best.iter().map(|&(_, slot, cut)| (slot, (self.starts[slot] + cut) as u16)),
            );
            for (node, row) in nodes.iter_mut().zip(self.cells.chunks_exact(width)) {
                let (slot, last_on_left) = tests[usize::from(*node)];
                *node = 2 * *node + u8::from(row[slot] > last_on_left);
            }
            is_open = best.iter().flat_map(|own| [own.1 != 0; 2]).collect();
        }
        (Tree { leaves: vec![0.0; splits.len() + 1], splits }, nodes)
    }
}

/// What the best cut takes off the squares, and the last code on its left.
fn best_cut(histogram: &[[f32; 2]], [count, sum]: [f32; 2], least_leaf: f32) -> (f32, usize) {
    let (mut left, mut excess, mut best, mean) = (0.0, 0.0, (0.0, 0), sum / count);
    for (cut, own) in histogram.iter().enumerate() {
        (left, excess) = (left + own[0], excess + (own[1] - own[0] * mean));
        let sizes = left * (count - left);
        if excess * excess * count > best.0 * sizes && left.min(count - left) >= least_leaf {
            best = (excess * excess * count / sizes, cut);
        }
    }
    best
}

/// The values of each leaf's rows.
pub fn by_leaf(values: &[f64], nodes: &[u8], leaves: usize) -> Vec<Vec<f64>> {
    let mut all = vec![Vec::new(); leaves];
    values.iter().zip(nodes).for_each(|(&own, &node)| all[usize::from(node)].push(own));
    all
}

/// Adds trees to a `start` that predicts the targets, learning from the first rows alone.
pub fn boost(slots: &mut Slots, start: &[f64], targets: &[f64], training: usize) -> Boosted {
    slots.set_prediction(start);
    let before = Vec::from_iter(targets.iter().zip(start).map(|(a, b)| a - b));
    let error = |residuals: &[f64]| {
        residuals.iter().map(|own| own.abs()).sum::<f64>() / residuals.len() as f64
    };
    let (mut left, mut trees, was_read) = (before.clone(), Vec::new(), slots.is_read.clone());
    let mut best = (0, before.clone(), error(&before[training..]), was_read.clone());
    let (count, depth) = (
        (training * 2 / 3).min(SPLITTING_ROWS),
        (training.ilog2() as usize / 2).clamp(2, 6).min(slots.cuts.len()),
    );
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
        let (mut tree, nodes) = slots.grow(Growing {
            wanted: &wanted,
            first,
            depth,
            least_leaf: LEAST_LEAF,
            least_gain: SPLIT_GAIN,
        });
        for (leaf, mut own) in by_leaf(&left[..training], &nodes, tree.leaves.len())
            .into_iter()
            .enumerate()
            .filter(|own| !own.1.is_empty())
        {
            let some = own.len().min(63);
            let middle = median(&mut own[..some]);
            let mean = middle
                + own
                    .iter()
                    .map(|own| (own - middle).clamp(-CLIP * usual, CLIP * usual))
                    .sum::<f64>()
                    / own.len() as f64;
            // A step that stands far above the noise is taken nearly whole.
            let noise = own.iter().map(|own| (own - mean).abs()).sum::<f64>() / own.len() as f64;
            let rate = RATE.max(1.0 - 2.0 * noise / mean.abs()) * own.len() as f64
                / (own.len() as f64 + 2.0);
            tree.leaves[leaf] = (rate * mean).clamp(f32::MIN.into(), f32::MAX.into()) as f32;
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
