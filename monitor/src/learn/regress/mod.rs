//! Learns the [regressions](crate::regression) of a number: one on the columns that tell most about it, and one on its parents.
//!
//! A fifth of the rows is held out. It says when to stop adding trees, how much wider the residuals of
//! new rows are, and whether the regression is as good as the table that it would answer for.

mod effects;
mod linear;
mod rows;
mod slots;
mod spread;
mod trees;

pub use linear::dot;
pub use rows::Shuffled;

use crate::regression::{FIRST_INPUT, Input, Regression, Scale};
use linear::{Linear, factors_of};
use rows::{Problem, median};
use slots::Slots;

/// A regression chooses its inputs from at most so many columns.
pub const CANDIDATES: usize = 20;
/// With fewer rows than this, there is none.
const LEAST_ROWS: usize = 40;
/// It may have this many times the table's error, since it shares the spread among labels and needs no bins.
const TOLERATED_ERROR: f64 = 1.05;
/// A context of the table needs this many rows for a median of its own.
const LEAST_CONTEXT: usize = 3;
/// A target has few values if they are at most so many, with this many rows each on average.
const FEW_VALUES: usize = 64;
const ROWS_FOR_VALUE: usize = 10;
/// If this share of the rows has the least or the greatest value, the target is taken to stop there.
const BOUND_SHARE: f64 = 0.01;

pub struct Fitted {
    pub regression: Regression,
    /// On held-out rows, the part of the error with no evidence that it takes away.
    pub gain: f64,
}

/// Of a column on some candidates, the likeliest first. `None` if they tell nothing of it, or less than its table does.
pub fn regress(
    all: &Shuffled<'_>,
    target: usize,
    candidates: &[usize],
    parents: &[usize],
) -> Option<Fitted> {
    let problem = Problem::new(all, target, candidates, parents)
        .filter(|own| own.targets.len() >= LEAST_ROWS)?;
    let (mut linear, training, rows) =
        (Linear::choose(&problem), problem.training, problem.targets.len());
    let scaled = Vec::from_iter(problem.targets.iter().map(|&own| linear.scale.apply(own)));
    linear.refit(&problem, &scaled[..training]);
    let unseen = linear.predict(&problem);
    // A rare label needs every row that it has.
    linear.refit(&problem, &scaled);
    let (mut slots, start) = (Slots::new(&problem, linear.slots()), linear.predict(&problem));
    let boosted = trees::boost(&mut slots, &start, &scaled, training);
    let [unseen, predicted] = [unseen, start]
        .map(|own| Vec::from_iter(own.iter().zip(&boosted.sums).map(|(a, b)| a + b)));

    let error = |predict: &dyn Fn(usize) -> f64, truth: &[f64]| {
        (training..rows).map(|row| (truth[row] - predict(row)).abs()).sum::<f64>()
    };
    let (of_table, usual) =
        (context_medians(&problem, &scaled), median(&mut problem.targets[..training].to_vec()));
    if (linear.slots().is_empty() && boosted.trees.is_empty())
        || error(&|row| predicted[row], &scaled)
            > TOLERATED_ERROR * error(&|row| of_table[row], &scaled)
    {
        return None;
    }
    let gain = 1.0
        - error(&|row| linear.scale.undo(unseen[row]), &problem.targets)
            / error(&|_| usual, &problem.targets);
    // With no arc to back it, a regression that does not help on new rows has only fitted noise.
    if parents.is_empty() && gain <= 0.0 {
        return None;
    }

    let widening =
        |row: usize| linear.widening(rows) * if row < training { boosted.widening } else { 1.0 };
    let residuals =
        Vec::from_iter((0..rows).map(|row| (scaled[row] - predicted[row]) * widening(row)));
    let (spread, residuals) = spread::fit(&mut slots, &predicted, &residuals);

    let input = |(&column, ranks): (&usize, &Vec<u16>)| Input {
        name: all.name(column).to_owned(),
        ranks: ranks.clone(),
        position: 0,
    };
    let (inputs, (bounds, values)) =
        (problem.columns.iter().zip(&problem.ranks).map(input).collect(), extent(&problem.targets));
    let Linear { scale, intercept, factors, terms, effects, .. } = linear;
    let (target, is_of_parents, trees) =
        (all.name(target).to_owned(), candidates == parents, boosted.trees);
    let (is_whole, edges) = Default::default();
    let mut regression = Regression {
        target,
        is_of_parents,
        inputs,
        scale,
        intercept,
        factors,
        terms,
        effects,
        trees,
        spread,
        residuals,
        bounds,
        values,
        is_whole,
        edges,
    };
    drop_unused(&mut regression);
    (!regression.inputs.is_empty() && gain.is_finite()).then_some(Fitted { regression, gain })
}

/// For each row, about what the table would say: the median of the training rows with the same states of the parents.
fn context_medians(problem: &Problem, scaled: &[f64]) -> Vec<f64> {
    let mut by_context = foldhash::HashMap::<usize, Vec<f64>>::default();
    (0..problem.training)
        .for_each(|row| by_context.entry(problem.contexts[row]).or_default().push(scaled[row]));
    by_context.retain(|_, own| own.len() >= LEAST_CONTEXT);
    by_context.values_mut().for_each(|own| own[0] = median(own));
    let of_all = median(&mut scaled[..problem.training].to_vec());
    problem
        .contexts
        .iter()
        .map(|context| by_context.get(context).map_or(of_all, |own| own[0]))
        .collect()
}

/// The bounds of a target, and its values if they are few.
fn extent(targets: &[f64]) -> ([f64; 2], Vec<f64>) {
    let [least, most] =
        [f64::min, f64::max].map(|pick| targets.iter().copied().fold(targets[0], pick));
    let is_common = |end: f64| {
        targets.iter().filter(|&&own| own == end).count() as f64
            > (BOUND_SHARE * targets.len() as f64).max(2.0)
    };
    let low = if is_common(least) {
        least
    } else if least >= 0.0 {
        0.0
    } else {
        f64::MIN
    };
    let (mut values, most_values) = (Vec::new(), FEW_VALUES.min(targets.len() / ROWS_FOR_VALUE));
    let are_few = targets.iter().all(|number| {
        if let Err(at) = values.binary_search_by(|own: &f64| own.total_cmp(number)) {
            values.insert(at, *number);
        }
        values.len() <= most_values
    });
    (
        [low, if is_common(most) { most } else { f64::MAX }],
        if are_few { values } else { Vec::new() },
    )
}

/// An input that nothing reads must not be needed for an answer.
fn drop_unused(Regression { inputs, factors, terms, effects, trees, spread, .. }: &mut Regression) {
    effects.retain(|own| !own.amounts.is_empty());
    let mut read = Vec::from_iter(factors_of(terms, effects));
    read.sort_unstable();
    read.dedup();
    *factors = read.iter().map(|&at| factors[at]).collect();
    let renumber = |at: usize| read.partition_point(|&own| own < at);
    terms.iter_mut().for_each(|own| (own.1, own.2) = (renumber(own.1), own.2.map(renumber)));
    effects.iter_mut().for_each(|own| own.factor = own.factor.map(renumber));

    let mut is_used = vec![true; FIRST_INPUT];
    is_used.resize(FIRST_INPUT + inputs.len(), false);
    let splits = Vec::from_iter(trees.iter_mut().chain([spread]).flat_map(|tree| &mut tree.splits));
    splits
        .iter()
        .map(|own| own.0.into())
        .chain(factors.iter().map(|own| own.slot))
        .chain(effects.iter().map(|own| own.slot))
        .for_each(|slot: usize| is_used[slot] = true);
    let renumber = |slot: usize| is_used[..slot].iter().filter(|&&own| own).count();
    splits.into_iter().for_each(|own| own.0 = renumber(own.0.into()) as u8);
    factors.iter_mut().for_each(|own| own.slot = renumber(own.slot));
    effects.iter_mut().for_each(|own| own.slot = renumber(own.slot));
    let mut is_used = is_used[FIRST_INPUT..].iter();
    inputs.retain(|_| is_used.next() == Some(&true));
}

/// The log scale of some numbers, if none is negative. Zeros need a shift, which is about the least of the others.
fn log_scale(numbers: &[f64]) -> Option<Scale> {
    let least = numbers.iter().copied().fold(f64::INFINITY, f64::min);
    if least != 0.0 {
        return (least > 0.0).then_some(Scale::Log(0.0));
    }
    let mut positive =
        Vec::from_iter(numbers.iter().copied().filter(|&own| own > 0.0 && own.is_finite()));
    let twentieth = positive.len() / 20;
    (!positive.is_empty())
        .then(|| Scale::Log(*positive.select_nth_unstable_by(twentieth, f64::total_cmp).1))
}
