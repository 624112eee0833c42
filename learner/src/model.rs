//! A model of one cost, and how to ask for one.

use crate::chain::{Solver, bootstrap_weight};
use crate::locations::Locator;
use crate::paths::Paths;
use crate::recount::Recount;
use crate::runs::ENDINGS;
use crate::tree::Rule;
use crate::{
    Chain, ContextTree, Cost, Error, Histogram, Locations, Runs, Scheme, Solution, choose,
};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use std::ops::ControlFlow;

/// The most locations in a model whose scheme the user chose.
pub const MAX_LOCATIONS: usize = 1 << 23;
/// The most steps of distinct runs that a given pruning is learnt from.
const MAX_STEPS: usize = 1 << 27;
/// The work of solving a model that the user asked for: about a minute.
const MAX_WORK: u64 = 1 << 38;
/// The work of solving all the replicates of a model: under a second.
const MAX_REPLICATE_WORK: u64 = 1 << 31;

/// How to learn. What is left out is chosen from the runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The paper's rule, with this threshold.
    pub pruning: Option<Pruning>,
    /// How often a context must occur.
    pub min_count: Option<u64>,
    /// How long a context may be.
    pub max_order: Option<u32>,
    /// What a location is.
    pub scheme: Option<Scheme>,
}

/// The threshold that a leaf's count times its divergence from its parent must pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pruning {
    /// Half the chi-square quantile at one less this, with a degree of freedom less than there are
    /// locations.
    Alpha(f64),
    /// This many nats.
    Cutoff(f64),
}

impl Pruning {
    fn cutoff(self, locations: usize) -> f64 {
        match (self, ChiSquared::new(locations as f64 - 1.0)) {
            (Self::Cutoff(cutoff), _) => cutoff,
            (Self::Alpha(alpha), Ok(chi_square)) if alpha < 1.0 => {
                chi_square.inverse_cdf(1.0 - alpha) / 2.0
            }
            (Self::Alpha(_), _) => 0.0,
        }
    }
}

impl Options {
    pub(crate) fn rule(&self, cutoff: f64) -> Rule {
        Rule {
            cutoff,
            allows_for_arity: self.pruning.is_none(),
            min_count: self.min_count.unwrap_or(1),
            max_order: self.max_order.unwrap_or(u32::MAX),
        }
    }
}

/// A variable length Markov chain for one cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The cost.
    pub cost: Cost,
    /// Its locations.
    pub locations: Locations,
    /// Its contexts.
    pub tree: ContextTree,
    /// The threshold that it was pruned at. Zero if it is of the first order by design.
    pub cutoff: f64,
    /// What was tried and why this was chosen, a sentence for each candidate.
    pub reasons: Vec<String>,
    /// The solution, if choosing the model has already needed it.
    pub(crate) solution: Option<Solution>,
}

/// Learns a model for each cost.
pub fn fit(runs: &Runs<'_>, costs: &[Cost], options: &Options) -> Result<Vec<Model>, Error> {
    let Some(pruning) = options.pruning else {
        // One cost at a time, each on every thread, keeps the memory to that of one.
        let histograms = runs.histograms(costs)?;
        let too_large = &mut Vec::new();
        let choose = |(&cost, histogram)| choose::choose(runs, cost, histogram, options, too_large);
        return costs.iter().zip(&histograms).map(choose).collect();
    };
    let fit_cost = |&cost: &Cost| match learn_as_given(runs, cost, pruning, options) {
        // Each computed amount is a location. That must not cost the user the model of the steps.
        Err(error @ Error::TooManyLocations(_)) if cost != Cost::Steps => {
            let model = Model::of_histogram(cost, &runs.histograms(&[cost])?[0]);
            Ok(Model { reasons: vec![format!("as asked: {}", error.cause())], ..model })
        }
        result => result,
    };
    costs.iter().map(fit_cost).collect()
}

fn learn_as_given(
    runs: &Runs<'_>,
    cost: Cost,
    pruning: Pruning,
    options: &Options,
) -> Result<Model, Error> {
    let scheme = match options.scheme.unwrap_or(Scheme::Unwound) {
        Scheme::Unwound if runs.program.functions.is_empty() => Scheme::Folded,
        scheme => scheme,
    };
    let mut locator = Locator::new(runs, scheme, cost, MAX_LOCATIONS);
    let mut paths = Paths::new();
    let is_whole = locator.read(runs.chunks, |locations, _| {
        paths.extend(locations);
        Ok(if paths.text.len() > MAX_STEPS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    let cutoff = |locator: &Locator| pruning.cutoff(locator.bound() - ENDINGS as usize);
    let tree = match options.max_order {
        _ if is_whole => {
            ContextTree::learn(&paths, locator.bound(), options.rule(cutoff(&locator)))?
        }
        Some(1) => count_first_order(runs, &mut locator)?,
        _ => return Err(Error::TooManySteps(MAX_STEPS)),
    };
    Ok(Model::new(cost, cutoff(&locator), locator.into_locations(), tree))
}

/// A first-order tree needs no run in memory.
pub(crate) fn count_first_order(
    runs: &Runs<'_>,
    locator: &mut Locator<'_>,
) -> Result<ContextTree, Error> {
    let no_contexts = ContextTree::default();
    let mut recount = Recount::new(&no_contexts, ENDINGS as usize, u64::MAX)?;
    recount.add_runs(runs, locator)?;
    Ok(recount.into_tree(locator.bound()))
}

impl Model {
    pub(crate) fn new(cost: Cost, cutoff: f64, locations: Locations, tree: ContextTree) -> Self {
        Self { cost, locations, tree, cutoff, reasons: Vec::new(), solution: None }
    }

    /// The chain that goes from the start to a total, and from there to an ending.
    pub(crate) fn of_histogram(cost: Cost, histogram: &Histogram) -> Self {
        let totals: Vec<_> = histogram.counts().chunk_by(|a, b| a.0 == b.0).collect();
        let endings =
            |counts: &&[(u64, _, u64)]| counts.iter().map(|c| (c.1 as u32, c.2)).collect();
        let endings: Vec<Vec<(u32, u64)>> = totals.iter().map(endings).collect();
        let runs = endings.iter().map(|endings| endings.iter().map(|count| count.1).sum());
        let starts = (ENDINGS..).zip(runs).collect();
        let tree = ContextTree::of_first_order(starts, endings);
        let locations = Locations::of_totals(totals.iter().map(|counts| counts[0].0));
        Self { solution: Some(Solution::of(histogram)), ..Self::new(cost, 0.0, locations, tree) }
    }

    /// Its Markov chain.
    pub fn chain(&self) -> Result<Chain, Error> {
        Chain::new(&self.tree, &self.locations)
    }

    /// The exact distribution of its cost, and the probability of each outcome.
    pub fn solve(&self) -> Result<Solution, Error> {
        match &self.solution {
            Some(solution) => Ok(solution.clone()),
            None => Ok(Solver::new(&self.chain()?).solve(MAX_WORK)?.0),
        }
    }

    /// Applies `measure` to `count` solutions that other samples of the same size might have given.
    ///
    /// Returns `None` if the model is just as noisy as the histogram, or too large to solve that
    /// often. The histogram's noise is then the bound to use.
    pub fn replicates<T: Send>(
        &self,
        count: u64,
        measure: impl Fn(Solution) -> T + Sync,
    ) -> Option<Vec<T>> {
        let allowed = MAX_REPLICATE_WORK / count;
        let runs: u64 = self.tree.starts().iter().map(|start| start.1).sum();
        let is_histogram = matches!(self.locations.scheme, Scheme::Stepwise | Scheme::Histogram)
            || (self.solution.is_some() && runs < choose::FEW_RUNS);
        if is_histogram || self.tree.context_count() * 256 > allowed {
            return None;
        }
        let chain = self.chain().ok()?;
        let solver = Solver::new(&chain);
        solver.solve(allowed).ok().filter(|(_, work)| *work <= allowed)?;
        let replicate = |seed| {
            let probabilities = chain.perturbed(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            Some(measure(solver.solve_under(&probabilities, 4 * allowed).ok()?.0))
        };
        (0..count).into_par_iter().map(replicate).collect()
    }
}

impl Solution {
    /// The histogram's own answer.
    pub fn of(histogram: &Histogram) -> Self {
        Self::from_weights(
            histogram.counts().iter().map(|&(total, outcome, runs)| (total, outcome, runs as f64)),
        )
    }

    /// The answer that another histogram of as many runs might have given.
    pub fn resampled(histogram: &Histogram, seed: u64) -> Self {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let counts = histogram.counts().iter();
        Self::from_weights(
            counts.map(|&(total, outcome, runs)| (total, outcome, bootstrap_weight(runs, rng))),
        )
    }
}
