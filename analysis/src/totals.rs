//! Which costs a sample has, and their totals over runs that are not kept.

use crate::Error;
use crate::timing::Times;
use p2vlmc_learner::{Cost, Histogram, Runs};
use p2vlmc_traces::{BuiltIn, Chunk, Counted, Outcome, Program, Sample, Summary};
use std::collections::{BTreeMap, HashMap};

/// Runs are counted whenever this many events have gathered: enough for every thread, and little memory.
const HELD_EVENTS: u64 = 1 << 26;

/// Steps, and then the named costs that some run of the sample has.
pub fn costs_of(Summary { program, tally, .. }: &Summary) -> Vec<Cost> {
    std::iter::once(Cost::Steps).chain(program.costs_in(tally).map(Cost::Named)).collect()
}

/// Every cost of a sample's runs, whether their events hold it or it was measured from outside.
#[derive(Clone, Copy)]
pub struct Costs<'a> {
    /// The sample.
    pub sample: &'a Sample,
    /// The times of its first runs, if it has any.
    pub times: Option<&'a Times>,
}

impl Costs<'_> {
    /// Those that it has. The first is the one to use when none is named.
    ///
    /// A named cost takes the place of a built-in one of the same name.
    pub fn all(self) -> Vec<Cost> {
        let summary @ Summary { program, tally, counted, .. } = &self.sample.summary;
        let mut own = costs_of(summary);
        let is_timed = self.times.is_some_and(Times::has_native);
        let built_in = counted
            .iter()
            .flat_map(|own| own.costs.clone())
            .chain(is_timed.then_some(BuiltIn::Nanoseconds));
        let built_in = Vec::from_iter(
            built_in
                .filter(|cost| !own.iter().any(|own| own.name(program) == cost.name()))
                .map(Cost::BuiltIn),
        );
        if tally.steps > 0 || built_in.is_empty() {
            return [own, built_in].concat();
        }
        own.remove(0);
        [built_in, own].concat()
    }

    /// Each run's total and outcome, by its number. Only some runs have a time.
    ///
    /// A run that was cut off is not timed. It is among the slowest, so it stays, with zero as its lower bound.
    pub fn by_run(self, cost: Cost) -> Result<Vec<Option<(u64, Outcome)>>, Error> {
        let mut all = Vec::new();
        match (cost, &self.sample.summary.counted) {
            (Cost::BuiltIn(BuiltIn::Nanoseconds), _) => {
                let times = self.times.map_or(&[][..], Times::by_run);
                let chunks = &self.sample.chunks;
                let timed =
                    &chunks[..chunks.partition_point(|own| own.runs.start < times.len() as u64)];
                let outcomes =
                    Runs::new(&self.sample.summary.program, timed).map(|run| run.outcome)?;
                all.extend(times.iter().zip(outcomes).map(|(&time, outcome)| {
                    (time > 0 || outcome.is_cut_off()).then_some((time, outcome))
                }));
            }
            (Cost::BuiltIn(cost), Some(counted)) => {
                counted.each_row(|row| all.push(Some((row.total(cost), row.outcome))))?
            }
            (Cost::BuiltIn(_), None) => {}
            _ => all = self.runs().map(|run| Some((run.total(cost), run.outcome)))?,
        }
        Ok(all)
    }

    /// The totals of the runs that have one.
    pub fn histogram(self, cost: Cost) -> Result<Histogram, Error> {
        match (cost, &self.sample.summary.counted) {
            (Cost::Steps | Cost::Named(_), _) => Ok(self.runs().histograms(&[cost])?.remove(0)),
            (Cost::BuiltIn(cost), Some(counted)) if cost != BuiltIn::Nanoseconds => {
                Self::histogram_of(counted, cost)
            }
            _ => Ok(self
                .by_run(cost)?
                .into_iter()
                .flatten()
                .map(|(total, outcome)| (total, outcome, 1))
                .collect()),
        }
    }

    /// The totals of some counted runs, which need not be a sample's.
    pub fn histogram_of(counted: &Counted, cost: BuiltIn) -> Result<Histogram, Error> {
        let mut counts = HashMap::<_, u64>::new();
        counted.each_row(|row| *counts.entry((row.total(cost), row.outcome)).or_default() += 1)?;
        Ok(counts.into_iter().map(|((total, outcome), count)| (total, outcome, count)).collect())
    }

    /// The runs' events.
    pub fn runs(&self) -> Runs<'_> {
        Runs::new(&self.sample.summary.program, &self.sample.chunks)
    }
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
