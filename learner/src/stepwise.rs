//! Counts the first-order stepwise chain, in a table of transitions by cost so far.
//!
//! A run moves through such a table in order. Numbering its locations as they appear, as the other
//! schemes do, would miss the cache at every step and be ten times as slow.

use crate::edge_map::EdgeMap;
use crate::locations::Locator;
use crate::{ContextTree, Cost, Error, LocationId, Locations, Runs, Scheme};
use rayon::prelude::*;
use std::ops::ControlFlow;

const MAX_CELLS: u64 = 1 << 24;
/// Stands for the start of a run.
const START: LocationId = LocationId::new(0);

/// One transition between folded locations.
struct Column {
    from: LocationId,
    next: LocationId,
    /// Of `from`.
    amount: u64,
    /// By the cost before `from`.
    counts: Vec<u64>,
}

/// No run's total is above `max_total`. Fails if there would be more than `limit` locations.
pub fn count(
    runs: &Runs<'_>,
    cost: Cost,
    max_total: u64,
    limit: usize,
) -> Result<(Locations, ContextTree), Error> {
    let new_locator = || Locator::new(runs, Scheme::Folded, cost, limit);
    let count_piece = |piece| {
        let (mut locator, mut table) = (new_locator(), Table::new(max_total));
        locator.read(piece, |locations, locator| {
            table.add(locations, locator).map(ControlFlow::Continue)
        })?;
        Ok((locator, table.columns))
    };
    let pieces: Vec<_> =
        runs.pieces().into_par_iter().map(count_piece).collect::<Result<_, Error>>()?;

    let mut locator = new_locator();
    let mut cells: Vec<((u64, LocationId), LocationId, u64)> = Vec::new();
    let mut transitions = std::collections::BTreeSet::new();
    for (theirs, columns) in pieces {
        let ours = locator.absorb(&theirs)?;
        for Column { from, next, counts, .. } in columns {
            transitions.insert((ours[from.index()], ours[next.index()]));
            let seen = (0..).zip(counts).filter(|cell| cell.1 > 0);
            cells.extend(
                seen.map(|(before, count)| {
                    ((before, ours[from.index()]), ours[next.index()], count)
                }),
            );
        }
    }
    cells.par_sort_unstable();
    let mut visits: Vec<(u64, LocationId)> =
        cells.iter().map(|cell| cell.0).filter(|v| v.1 != START).collect();
    visits.dedup();
    // The table of all the pieces must fit too, or the result would depend on the threads.
    if visits.len() > limit || (max_total + 1).saturating_mul(transitions.len() as u64) > MAX_CELLS
    {
        return Err(Error::TooManyLocations(limit));
    }

    let (mut starts, mut counts) = (Vec::new(), Vec::new());
    for cells in cells.chunk_by(|a, b| a.0 == b.0) {
        let (before, from) = cells[0].0;
        let after = before + locator.amount(from);
        let number = |next: LocationId| match next.is_ending() {
            true => next,
            false => LocationId::of_visit(visits.partition_point(|&visit| visit < (after, next))),
        };
        let nexts = cells.iter().map(|&(_, next, count)| (number(next), count)).collect();
        if from == START { starts = nexts } else { counts.push(nexts) }
    }
    Ok((locator.into_locations().at_costs(&visits), ContextTree::of_first_order(starts, counts)))
}

struct Table {
    rows: u64,
    numbers: EdgeMap,
    columns: Vec<Column>,
    previous: LocationId,
    before: u64,
}

impl Table {
    fn new(max_total: u64) -> Self {
        let (numbers, columns) = Default::default();
        Self { rows: max_total.saturating_add(1), numbers, columns, previous: START, before: 0 }
    }

    fn add(&mut self, locations: &[LocationId], locator: &Locator<'_>) -> Result<(), Error> {
        let (mut from, mut before) = (self.previous, self.before);
        for &next in locations {
            let column = match self.numbers.get(from, next) {
                Some(column) => column as usize,
                None => self.add_column(from, next, locator.amount(from))?,
            };
            let column = &mut self.columns[column];
            column.counts[before as usize] += 1;
            (from, before) =
                if next.is_ending() { (START, 0) } else { (next, before + column.amount) };
        }
        (self.previous, self.before) = (from, before);
        Ok(())
    }

    #[cold]
    fn add_column(
        &mut self,
        from: LocationId,
        next: LocationId,
        amount: u64,
    ) -> Result<usize, Error> {
        let column = self.columns.len();
        if self.rows > MAX_CELLS / (column as u64 + 1) {
            return Err(Error::TooManyLocations(MAX_CELLS as usize));
        }
        self.numbers.insert(from, next, column as u32);
        self.columns.push(Column { from, next, amount, counts: vec![0; self.rows as usize] });
        Ok(column)
    }
}
