//! Which costs a sample has, and their totals over runs that are not kept.

use crate::Error;
use p2vlmc_learner::{Cost, Histogram, Runs};
use p2vlmc_traces::{Chunk, Program, Summary};
use std::collections::BTreeMap;

/// Runs are counted whenever this many events have gathered: enough for every thread, and little memory.
const HELD_EVENTS: u64 = 1 << 26;

/// Steps, and then the named costs that some run of the sample has.
pub fn costs_of(Summary { program, tally, .. }: &Summary) -> Vec<Cost> {
    std::iter::once(Cost::Steps).chain(program.costs_in(tally).map(Cost::Named)).collect()
}

/// The histogram of each of a program's costs, over runs that arrive a chunk at a time.
pub struct RunningTotals<'a> {
    program: &'a Program,
    costs: Vec<Cost>,
    histograms: Vec<Histogram>,
    held: Vec<Chunk>,
    held_events: u64,
}

impl<'a> RunningTotals<'a> {
    /// Of no run yet.
    pub fn new(program: &'a Program) -> Self {
        let costs = Vec::from_iter(Cost::all(program));
        let histograms = vec![Histogram::default(); costs.len()];
        Self { program, costs, histograms, held: Vec::new(), held_events: 0 }
    }

    /// Takes more runs.
    pub fn add(&mut self, chunk: Chunk) -> Result<(), Error> {
        self.held_events += chunk.len();
        self.held.push(chunk);
        if self.held_events < HELD_EVENTS { Ok(()) } else { self.count_held() }
    }

    /// The histograms, by the name of their cost.
    pub fn finish(mut self) -> Result<BTreeMap<String, Histogram>, Error> {
        self.count_held()?;
        let names = self.costs.iter().map(|cost| cost.name(self.program).to_owned());
        Ok(names.zip(self.histograms).collect())
    }

    fn count_held(&mut self) -> Result<(), Error> {
        let parts = Runs::new(self.program, &self.held).histograms(&self.costs)?;
        for (sum, part) in self.histograms.iter_mut().zip(parts) {
            *sum = sum.counts().iter().chain(part.counts()).copied().collect();
        }
        (self.held, self.held_events) = (Vec::new(), 0);
        Ok(())
    }
}
