//! Turns a column's labels or numbers into states.

use super::table::{Column, Entries, MAX_STATES};
use super::{Rows, binning};
use crate::error::{ensure, quoted};
use crate::{Bins, NEVER, Result};

/// A column as states.
pub struct Coded {
    pub states: Vec<String>,
    /// Each row's state. A missing value is one past the last.
    pub codes: Vec<u16>,
    pub bins: Option<Bins>,
}

impl Coded {
    /// Whether it is a number with more values than states, so that its bins lose something.
    pub fn is_measured(&self) -> bool {
        self.bins
            .as_ref()
            .is_some_and(|own| own.bins.iter().any(|bin| bin.mean != bin.extent().high))
    }

    /// States are sorted, so that the order of the rows does not matter.
    pub fn new(column: &Column, bins: Option<usize>, is_open: bool) -> Result<Self> {
        let (states, of_entries, bins) = match &column.entries {
            Entries::Labels(labels) => {
                let mut states: Vec<&String> = labels.iter().flatten().collect();
                states.sort_unstable();
                states.dedup();
                ensure!(
                    states.len() <= MAX_STATES,
                    "column {} has {} different labels, such as {}, and the limit is {MAX_STATES}; \
                     leave it out with `--ignore`, or write its values as plain numbers",
                    quoted(&column.name),
                    states.len(),
                    quoted(states[0])
                );
                let state = |label: &Option<String>| match label {
                    Some(label) => states.partition_point(|&state| state < label),
                    None => states.len(),
                };
                let of_entries: Vec<u16> = labels.iter().map(|label| state(label) as u16).collect();
                (states.into_iter().cloned().collect(), of_entries, None)
            }
            Entries::Numbers(numbers) => {
                let (mut states, bins) = binning::bin(&tally(numbers, &column.rows), bins, is_open);
                states.extend(numbers.contains(&f64::INFINITY).then(|| NEVER.to_owned()));
                let state = |&number: &f64| match &bins {
                    _ if number.is_nan() => states.len(),
                    Some(bins) if number.is_finite() => bins.nearest(number),
                    _ => states.len() - 1,
                };
                let of_entries = numbers.iter().map(|number| state(number) as u16).collect();
                (states, of_entries, bins)
            }
        };
        ensure!(!states.is_empty(), "column {} has no values", quoted(&column.name));
        let codes = column.rows.iter().map(|entry| of_entries[entry]).collect();
        Ok(Self { states, codes, bins })
    }
}

/// Each finite number, ascending, with the rows that have it.
fn tally(numbers: &[f64], rows: &Rows) -> Vec<(f64, u32)> {
    // Adding zero makes -0 and 0 the same.
    let mut tally: Vec<(f64, u32)> = numbers.iter().map(|&number| (number + 0.0, 0)).collect();
    rows.iter().for_each(|entry| tally[entry].1 += 1);
    tally.retain(|&(number, count)| number.is_finite() && count > 0);
    tally.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    tally.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        kept.1 += if is_same { later.1 } else { 0 };
        is_same
    });
    tally
}
