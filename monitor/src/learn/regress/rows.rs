//! The rows that regressions learn from, in an order that their contents fix.

use crate::learn::graph::hash;
use crate::learn::states::Coded;
use crate::learn::table::{Column, Entries};
use rayon::prelude::*;

/// More rows than this would add more time than accuracy.
const MOST_ROWS: usize = 60_000;
/// The same for a regression on the parents, who are few, unless one has labels, which may be rare.
const MOST_ROWS_OF_PARENTS: usize = 10_000;
/// One row in so many is held out.
const HELD_OUT: usize = 5;
/// A candidate is passed over if with it under this share of the target's rows would have no gap.
const LEAST_COMPLETE: f64 = 0.4;
/// Trees cut a column at up to so many places, with at least this many rows between two.
const MOST_CUTS: usize = 254;
const ROWS_FOR_CUT: usize = 6;

/// A table's columns, shuffled alike.
pub struct Shuffled<'a> {
    columns: &'a [&'a Column],
    coded: &'a [Coded],
    /// The rows' places in the table.
    order: Vec<usize>,
    values: Vec<Values>,
}

/// A column's numbers, or its labels' positions. A gap is NaN.
#[derive(Clone, Default)]
pub struct Values {
    pub numbers: Vec<f64>,
    /// How many labels it has, or zero.
    pub labels: usize,
    /// For numbers: where trees may cut, and how many of those places each row is above.
    pub cuts: Vec<f64>,
    pub codes: Vec<u8>,
}

/// The rows that have a target and all its inputs. Those to train on come first.
pub struct Problem {
    pub columns: Vec<usize>,
    /// A label is there as its rank.
    pub inputs: Vec<Values>,
    pub ranks: Vec<Vec<u16>>,
    pub targets: Vec<f64>,
    /// The states of the target's parents.
    pub contexts: Vec<usize>,
    pub training: usize,
}

/// There must be a number.
pub fn median(numbers: &mut [f64]) -> f64 {
    *numbers.select_nth_unstable_by(numbers.len() / 2, f64::total_cmp).1
}

impl Values {
    pub fn of_numbers(numbers: Vec<f64>) -> Self {
        let stride = numbers.len() / (16 * MOST_CUTS) + 1;
        let mut sorted =
            Vec::from_iter(numbers.iter().step_by(stride).copied().filter(|own| own.is_finite()));
        sorted.sort_unstable_by(f64::total_cmp);
        let distinct = sorted.chunk_by(|a, b| a == b).count();
        let step = if distinct <= MOST_CUTS / 8 {
            1
        } else {
            sorted.len().div_ceil(MOST_CUTS - 1).max(ROWS_FOR_CUT)
        };
        let between = |&below: &f64| {
            sorted
                .get(sorted.partition_point(|&own| own <= below))
                .map(|above| above.midpoint(below))
        };
        let mut cuts =
            Vec::from_iter(sorted.iter().skip(step - 1).step_by(step).filter_map(between));
        cuts.dedup();
        // This one parts `never` from the numbers.
        cuts.push(f64::MAX);
        let codes =
            numbers.iter().map(|&number| cuts.partition_point(|&cut| cut < number) as u8).collect();
        Self { numbers, labels: 0, cuts, codes }
    }
}

impl<'a> Shuffled<'a> {
    pub fn new(columns: &'a [&'a Column], coded: &'a [Coded]) -> Self {
        let numbers = |at: usize| match &columns[at].entries {
            Entries::Numbers(entries) => {
                Vec::from_iter(columns[at].rows.iter().map(|entry| entries[entry] + 0.0))
            }
            Entries::Labels(_) => {
                let label = |&code: &u16| {
                    if usize::from(code) < coded[at].states.len() { code.into() } else { f64::NAN }
                };
                coded[at].codes.iter().map(label).collect()
            }
        };
        let mut keys = vec![0; coded[0].codes.len()];
        for at in 0..columns.len() {
            keys.iter_mut()
                .zip(numbers(at))
                .for_each(|(key, number)| *key = hash(*key ^ number.to_bits()));
        }
        // Equal rows are numbered, and that spreads them over the order too.
        let mut order = Vec::from_iter(keys.into_iter().zip(0usize..));
        order.par_sort_unstable();
        for equal in order.chunk_by_mut(|a, b| a.0 == b.0) {
            (0..).zip(equal).for_each(|(number, own)| own.0 = hash(own.0 ^ number));
        }
        order.par_sort_unstable();
        let order = Vec::from_iter(order.into_iter().take(MOST_ROWS).map(|own| own.1));
        let values = |at: usize| {
            let all = numbers(at);
            let numbers = order.iter().map(|&row| all[row]).collect();
            match coded[at].bins {
                Some(_) => Values::of_numbers(numbers),
                None if matches!(columns[at].entries, Entries::Numbers(_)) => {
                    Values { numbers: vec![f64::NAN; order.len()], ..Values::default() }
                }
                None => Values { numbers, labels: coded[at].states.len(), ..Values::default() },
            }
        };
        Self {
            columns,
            coded,
            values: (0..columns.len()).into_par_iter().map(values).collect(),
            order,
        }
    }

    pub fn name(&self, column: usize) -> &str {
        &self.columns[column].name
    }
}

impl Problem {
    /// `None` if a parent that is a candidate has too many gaps, since an answer would then pass over it.
    pub fn new(
        all: &Shuffled<'_>,
        target: usize,
        candidates: &[usize],
        parents: &[usize],
    ) -> Option<Self> {
        let targets = &all.values[target].numbers;
        let mut rows = Vec::from_iter((0..targets.len()).filter(|&row| targets[row].is_finite()));
        let (least, mut columns) = (LEAST_COMPLETE * rows.len() as f64, Vec::new());
        for &column in candidates {
            let has = |row: &usize| !all.values[column].numbers[*row].is_nan();
            if rows.iter().copied().filter(has).count() as f64 > least {
                rows.retain(has);
                columns.push(column);
            } else if parents.contains(&column) {
                return None;
            }
        }
        if candidates == parents && parents.iter().all(|&own| all.values[own].labels == 0) {
            rows.truncate(MOST_ROWS_OF_PARENTS);
        }
        let training = rows.len() - rows.len() / HELD_OUT;
        let input = |&column: &usize| {
            let Values { numbers, labels, cuts, codes } = &all.values[column];
            let numbers = Vec::from_iter(rows.iter().map(|&row| numbers[row]));
            if *labels == 0 {
                let codes = rows.iter().map(|&row| codes[row]).collect();
                return (Values { numbers, labels: 0, cuts: cuts.clone(), codes }, Vec::new());
            }
            let heights =
                rows[..training].iter().map(|&row| f64::from(all.values[target].codes[row]));
            let ranks = label_ranks(*labels, numbers.iter().copied().zip(heights));
            let ranked = Values::of_numbers(
                numbers.iter().map(|&label| ranks[label as usize].into()).collect(),
            );
            (Values { labels: *labels, ..ranked }, ranks)
        };
        let context = |&row: &usize| {
            let next = |context: usize, &parent: &usize| {
                context * (all.coded[parent].states.len() + 1)
                    + usize::from(all.coded[parent].codes[all.order[row]])
            };
            parents.iter().fold(0, next)
        };
        let ((inputs, ranks), contexts) =
            (columns.iter().map(input).unzip(), rows.iter().map(context).collect());
        Some(Self {
            columns,
            inputs,
            ranks,
            targets: rows.iter().map(|&row| targets[row]).collect(),
            contexts,
            training,
        })
    }
}

/// Each label's place in the order of how high the target is in its rows, so that a tree can part the high ones from the low.
fn label_ranks(labels: usize, rows: impl Iterator<Item = (f64, f64)>) -> Vec<u16> {
    let mut sums = vec![(0.0, 0.0); labels];
    rows.for_each(|(label, height)| {
        sums[label as usize] = (sums[label as usize].0 + height, sums[label as usize].1 + 1.0)
    });
    // One more row at the usual height keeps the rarest labels from the ends.
    let usual =
        sums.iter().map(|own| own.0).sum::<f64>() / sums.iter().map(|own| own.1).sum::<f64>();
    let (mut order, height) =
        (Vec::from_iter(0..labels), |label: usize| (sums[label].0 + usual) / (sums[label].1 + 1.0));
    order.sort_by(|&a, &b| height(a).total_cmp(&height(b)));
    let mut ranks = vec![0; labels];
    order.into_iter().zip(0..).for_each(|(label, rank)| ranks[label] = rank);
    ranks
}
