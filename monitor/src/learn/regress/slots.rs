//! Grows one tree, level by level, from histograms of what it can split on.

use super::rows::{Problem, Values};
use crate::regression::{FIRST_INPUT, PREDICTION, Tree};

/// A code is a byte.
const CODES: usize = 256;
/// To bring in an input that nothing reads yet, a split must lower the squares by this many variances, which chance does not.
const ENTRY_GAIN: f32 = 24.0;
/// A split that takes this share off its node's squares is at a threshold, whose very place is then looked for.
const THRESHOLD_SHARE: f32 = 0.1;

/// What trees can split on.
pub struct Slots<'a> {
    problem: &'a Problem,
    /// For each slot.
    cuts: Vec<Vec<f64>>,
    pub is_read: Vec<bool>,
    /// Where each slot's codes start in a histogram of them all, and then its length.
    starts: Vec<usize>,
    /// For each row, and in it each slot: its place in that histogram. A row's additions then never wait for each other.
    cells: Vec<u16>,
}

/// How to grow one tree.
#[derive(Clone, Copy)]
pub struct Growing<'a> {
    /// What it should predict, for the rows from `first` on.
    pub wanted: &'a [f32],
    pub first: usize,
    pub depth: usize,
    pub least_leaf: f32,
    /// In variances of what is wanted.
    pub least_gain: f32,
    /// A slot for the root to halve, though that gains nothing by itself.
    pub halved: Option<usize>,
    pub seeks_thresholds: bool,
}

/// A slot, and the last of its codes that goes left. Slot zero sends every row there.
type Split = (usize, usize);

impl<'a> Slots<'a> {
    /// `read` are those that the regression needs already.
    pub fn new(problem: &'a Problem, read: Vec<usize>) -> Self {
        let count = FIRST_INPUT + problem.inputs.len();
        let mut slots = Self {
            problem,
            cuts: vec![Vec::new(); count],
            is_read: (0..count).map(|slot| slot < FIRST_INPUT || read.contains(&slot)).collect(),
            starts: vec![0, 1, 1 + CODES],
            cells: vec![0; count * problem.targets.len()],
        };
        for (slot, input) in (FIRST_INPUT..).zip(&problem.inputs) {
            slots.set(slot, input);
            slots.starts.push(slots.starts[slot] + input.cuts.len() + 1);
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
    pub fn grow(&mut self, growing: Growing<'_>) -> (Tree, Vec<u8>) {
        let width = self.cuts.len();
        let (mut nodes, mut splits, mut is_open) =
            (vec![0u8; self.cells.len() / width], Vec::new(), vec![true]);
        for level in 0..growing.depth {
            let best = match growing.halved.filter(|_| level == 0) {
                Some(slot) => vec![(slot, self.cuts[slot].len().saturating_sub(2) / 2)],
                None => self.best_splits(growing, &nodes, &is_open),
            };
            if best.iter().all(|own| own.0 == 0) {
                break;
            }
            best.iter().for_each(|own| self.is_read[own.0] = true);
            splits.extend(best.iter().map(|&(slot, cut)| {
                (slot as u8, self.cuts[slot].get(cut).copied().unwrap_or(0.0))
            }));
            let tests = Vec::from_iter(
                best.iter().map(|&(slot, cut)| (slot, (self.starts[slot] + cut) as u16)),
            );
            for (node, row) in nodes.iter_mut().zip(self.cells.chunks_exact(width)) {
                let (slot, last_on_left) = tests[usize::from(*node)];
                *node = 2 * *node + u8::from(row[slot] > last_on_left);
            }
            is_open = best.iter().flat_map(|own| [own.0 != 0; 2]).collect();
        }
        (Tree { leaves: vec![0.0; splits.len() + 1], splits }, nodes)
    }

    /// For each node of a level.
    fn best_splits(&mut self, growing: Growing<'_>, nodes: &[u8], is_open: &[bool]) -> Vec<Split> {
        let Growing { wanted, first, least_leaf, least_gain, .. } = growing;
        let (width, length) = (self.cuts.len(), self.starts[self.cuts.len()]);
        // For each node and cell, the count of its rows and their sum.
        let (mut histograms, mut squares) =
            (vec![[0.0f32; 2]; length * is_open.len()], vec![0.0f32; is_open.len()]);
        for ((&node, row), &own) in
            nodes[first..].iter().zip(self.cells[first * width..].chunks_exact(width)).zip(wanted)
        {
            let histogram = &mut histograms[usize::from(node) * length..][..length];
            squares[usize::from(node)] += own * own;
            for &cell in row {
                let [count, sum] = &mut histogram[usize::from(cell)];
                (*count, *sum) = (*count + 1.0, *sum + own);
            }
        }
        let best = |(node, histogram): (usize, &[[f32; 2]])| {
            let ([count, sum], mut best) = (histogram[0], (1e-6 * squares[node], (0, 0)));
            let spread = squares[node] - sum * sum / count;
            for (slot, cuts) in
                self.cuts.iter().enumerate().filter(|_| is_open[node] && count >= 2.0 * least_leaf)
            {
                let needed =
                    if self.is_read[slot] { least_gain } else { least_gain.max(ENTRY_GAIN) };
                let (gain, cut) = best_cut(
                    &histogram[self.starts[slot]..][..cuts.len()],
                    [count, sum],
                    least_leaf,
                );
                best = if gain > best.0.max(needed * spread / count) {
                    (gain, (slot, cut))
                } else {
                    best
                };
            }
            if growing.seeks_thresholds
                && best.1.0 >= FIRST_INPUT
                && best.0 > (THRESHOLD_SHARE * spread).max(4.0 * ENTRY_GAIN * spread / count)
            {
                self.move_cut(
                    best.1,
                    growing,
                    |row| usize::from(nodes[row]) == node,
                    [histogram[0], sum_of(&histogram[self.starts[best.1.0]..][..=best.1.1])],
                );
            }
            best.1
        };
        histograms.chunks(length).enumerate().map(best).collect()
    }

    /// Moves a cut, between its neighbours, to where it parts a node's rows best. `sums` are that node's count and sum, and its left side's.
    fn move_cut(
        &mut self,
        (slot, cut): Split,
        Growing { wanted, first, .. }: Growing<'_>,
        is_in_node: impl Fn(usize) -> bool,
        [all, left]: [[f32; 2]; 2],
    ) {
        let (numbers, width, cell) = (
            &self.problem.inputs[slot - FIRST_INPUT].numbers,
            self.cuts.len(),
            (self.starts[slot] + cut) as u16,
        );
        let near = Vec::from_iter(
            (0..numbers.len())
                .filter(|row| (cell..=cell + 1).contains(&self.cells[row * width + slot])),
        );
        let known = |&row: &usize| {
            Some((numbers[row], *wanted.get(row.checked_sub(first)?).filter(|_| is_in_node(row))?))
        };
        let mut known =
            Vec::from_iter(near.iter().filter_map(known).filter(|own| own.0.is_finite()));
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        let means = [left[1] / left[0], (all[1] - left[1]) / (all[0] - left[0])];
        let (mut loss, mut least) = (0.0, (f32::INFINITY, None));
        for pair in known.windows(2) {
            loss += (pair[0].1 - means[0]).powi(2) - (pair[0].1 - means[1]).powi(2);
            least = if pair[0].0 < pair[1].0 && loss < least.0 {
                (loss, Some(pair[0].0.midpoint(pair[1].0)))
            } else {
                least
            };
        }
        // The last cut parts `never` from the numbers.
        if let Some(threshold) = least.1.filter(|_| cut + 1 < self.cuts[slot].len()) {
            self.cuts[slot][cut] = threshold;
            near.iter().for_each(|&row| {
                self.cells[row * width + slot] = cell + u16::from(numbers[row] > threshold)
            });
        }
    }
}

fn sum_of(histogram: &[[f32; 2]]) -> [f32; 2] {
    histogram.iter().fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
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
