//! Finds an event's counter, and adds up a block of events with one vector addition for each.

use crate::plan::{Counter, Plan, SHARED};
use p2vlmc_traces::Symbol;
use std::collections::HashMap;
use std::sync::Arc;
use wide::u8x16;

/// What a block of events adds: a byte for each of the first counters, then [`OTHERS`] and [`STEPS`].
pub type Sums = [u8; 16];
/// The events of counters that have no byte of their own.
pub const OTHERS: usize = 14;
/// The events that are steps.
pub const STEPS: usize = 15;
/// The most events whose sums fit.
pub const BLOCK: usize = u8::MAX as usize;

/// The counter of each event, by its symbol or by whatever else it is known by.
#[derive(Debug)]
pub struct Counters {
    lowest: u32,
    /// Ids lie far apart, but the gaps are pages of zeros that are never touched.
    counters: Vec<Counter>,
    /// Empty if so many counters have no byte that few blocks could be added up.
    terms: Vec<Sums>,
    /// For each event that enters a function which no training run entered, that function's path.
    pub(crate) unfamiliar_entries: HashMap<u32, Arc<String>>,
    /// The counter of each byte.
    pub(crate) lanes: Vec<Counter>,
}

impl Counters {
    pub(crate) fn new(
        plan: &Plan,
        lowest: u32,
        ids: impl Iterator<Item = (u32, Symbol)> + Clone,
    ) -> Self {
        let with_path = |(id, symbol)| Some((id, plan.unfamiliar_entries.get(&symbol)?.clone()));
        let unfamiliar_entries = ids.clone().filter_map(with_path).collect();
        let ids = ids
            .map(|(id, symbol)| (id.wrapping_sub(lowest) as usize, plan.counters[symbol.index()]));
        let size = ids.clone().map(|id| id.0 + 1).max().unwrap_or(0);
        let lanes: Vec<Counter> = plan.used.iter().copied().take(OTHERS).collect();
        let mut counters = vec![0; size];
        let mut terms = vec![[0; 16]; if plan.used.len() > 3 * OTHERS { 0 } else { size }];
        for (index, counter) in ids {
            counters[index] = counter;
            if let Some(term) = terms.get_mut(index) {
                term[STEPS] = counter as u8 & 1;
                term[lanes.binary_search(&counter).unwrap_or(OTHERS)] = u8::from(counter >= SHARED);
            }
        }
        Self { lowest, counters, terms, unfamiliar_entries, lanes }
    }

    #[inline(always)]
    pub(crate) fn of(&self, event: u32) -> Counter {
        self.counters.get(event.wrapping_sub(self.lowest) as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(crate) fn sums<E: Copy + Into<u32>>(&self, block: &[E]) -> Option<Sums> {
        let (terms, lowest) = (&self.terms[..], self.lowest);
        let term = |event: E| {
            terms.get(event.into().wrapping_sub(lowest) as usize).copied().map(u8x16::from)
        };
        let (fours, rest) = block.as_chunks();
        let mut sums = u8x16::splat(0);
        for &[a, b, c, d] in fours {
            sums += (term(a)? + term(b)?) + (term(c)? + term(d)?);
        }
        rest.iter().try_fold(sums, |sums, &event| Some(sums + term(event)?)).map(u8x16::to_array)
    }
}
