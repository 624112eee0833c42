//! Where the steps of recorded runs go. It is counted from the runs, and needs no model.

use crate::edge_map::EdgeMap;
pub use crate::walk::EXIT;
use crate::walk::{ENTRY, Visitor, Walker};
use crate::{Error, Runs};
use p2vlmc_traces::{Chunk, FunctionId, Symbol};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

/// Counts over runs, each times its run's weight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    visits: Vec<f64>,
    /// How often a step was followed by another in its function, or by [`EXIT`].
    ///
    /// These are the graph's edges as observed, with any that a macro hides.
    pub edges: BTreeMap<(Symbol, Symbol), f64>,
    inclusive: Vec<f64>,
}

impl Profile {
    /// A profile for each of `N` ways to weigh a run, given its number.
    pub fn weighted<const N: usize>(
        runs: &Runs<'_>,
        weigh: impl Fn(u64) -> [f64; N] + Sync,
    ) -> Result<[Self; N], Error> {
        let count = |chunk: &Chunk| {
            let mut counter = Counter::new(runs, chunk, &weigh);
            let mut walker = Walker::new(runs);
            runs.read_symbols(std::slice::from_ref(chunk), |symbols| {
                walker.walk(symbols, &mut counter);
                Ok(ControlFlow::Continue(()))
            })?;
            let inclusive = counter.functions.iter().map(|function| function.inclusive);
            Ok((
                counter.edges,
                inclusive.enumerate().filter(|f| f.1 != [0.0; N]).collect::<Vec<_>>(),
            ))
        };
        let parts: Vec<_> = runs.chunks.par_iter().map(count).collect::<Result<_, Error>>()?;
        // Added chunk by chunk, so that rounding does not depend on the threads.
        Ok(std::array::from_fn(|way| {
            let mut profile = Self::empty(runs);
            for (edges, inclusive) in &parts {
                inclusive
                    .iter()
                    .for_each(|(function, steps)| profile.inclusive[*function] += steps[way]);
                for &(from, to, counts) in edges.iter().filter(|edge| edge.2[way] > 0.0) {
                    if to != EXIT {
                        profile.visits[to.index()] += counts[way];
                    }
                    if from != ENTRY {
                        *profile.edges.entry((from, to)).or_default() += counts[way];
                    }
                }
            }
            profile
        }))
    }

    /// The mean over the runs.
    pub fn of(runs: &Runs<'_>) -> Result<Self, Error> {
        let [profile] = Self::weighted(runs, |_| [1.0])?;
        Ok(profile.per(runs.count()))
    }

    /// Every count divided by a number of runs.
    pub fn per(mut self, runs: u64) -> Self {
        let sums = self.visits.iter_mut().chain(self.edges.values_mut()).chain(&mut self.inclusive);
        sums.for_each(|sum| *sum /= runs.max(1) as f64);
        self
    }

    fn empty(runs: &Runs<'_>) -> Self {
        let (visits, inclusive) =
            (vec![0.0; runs.alphabet.events.len()], vec![0.0; runs.program.functions.len()]);
        Self { visits, edges: BTreeMap::new(), inclusive }
    }

    /// The visits to a step.
    pub fn visits(&self, step: Symbol) -> f64 {
        self.visits[step.index()]
    }

    /// The steps taken in a function and in all that it calls. Recursion counts once.
    pub fn inclusive(&self, function: FunctionId) -> f64 {
        self.inclusive[function.index()]
    }

    /// All the steps.
    pub fn steps(&self) -> f64 {
        self.visits.iter().sum()
    }

    /// What followed a step, with the probability of each.
    pub fn ways(&self, from: Symbol) -> Vec<(Symbol, f64)> {
        let edges = self.edges.range((from, ENTRY)..=(from, EXIT));
        let total: f64 = edges.clone().map(|edge| edge.1).sum();
        edges.map(|(&(_, to), count)| (to, count / total)).collect()
    }
}

struct Counter<const N: usize, W> {
    weigh: W,
    runs: std::ops::Range<u64>,
    weights: [f64; N],
    numbers: EdgeMap,
    edges: Vec<(Symbol, Symbol, [f64; N])>,
    functions: Vec<Activity<N>>,
    steps: u64,
}

#[derive(Clone, Copy)]
struct Activity<const N: usize> {
    depth: u32,
    steps_at_entry: u64,
    inclusive: [f64; N],
}

impl<const N: usize, W: Fn(u64) -> [f64; N]> Counter<N, W> {
    fn new(runs: &Runs<'_>, chunk: &Chunk, weigh: W) -> Self {
        let idle = Activity { depth: 0, steps_at_entry: 0, inclusive: [0.0; N] };
        Self {
            weights: weigh(chunk.runs.start),
            weigh,
            runs: chunk.runs.clone(),
            numbers: EdgeMap::default(),
            edges: Vec::new(),
            functions: vec![idle; runs.program.functions.len()],
            steps: 0,
        }
    }
}

impl<const N: usize, W: Fn(u64) -> [f64; N]> Visitor for Counter<N, W> {
    #[inline(always)]
    fn edge(&mut self, from: Symbol, to: Symbol) {
        let number = self.numbers.get(from, to).unwrap_or_else(|| {
            self.numbers.insert(from, to, self.edges.len() as u32);
            self.edges.push((from, to, [0.0; N]));
            self.edges.len() as u32 - 1
        });
        self.edges[number as usize]
            .2
            .iter_mut()
            .zip(self.weights)
            .for_each(|(count, weight)| *count += weight);
        self.steps += u64::from(to != EXIT);
    }

    fn end_of_run(&mut self) {
        self.runs.start += 1;
        if !self.runs.is_empty() {
            self.weights = (self.weigh)(self.runs.start);
        }
    }

    #[inline]
    fn enter(&mut self, function: FunctionId) {
        let activity = &mut self.functions[function.index()];
        if activity.depth == 0 {
            activity.steps_at_entry = self.steps;
        }
        activity.depth += 1;
    }

    #[inline]
    fn leave(&mut self, function: FunctionId) {
        let activity = &mut self.functions[function.index()];
        activity.depth -= 1;
        if activity.depth == 0 {
            let steps = (self.steps - activity.steps_at_entry) as f64;
            activity
                .inclusive
                .iter_mut()
                .zip(self.weights)
                .for_each(|(sum, weight)| *sum += steps * weight);
        }
    }
}
