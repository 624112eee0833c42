//! A model of one cost, and how to ask for one.

use crate::chain::Solver;
use crate::locations::{ENDINGS, Locator};
use crate::paths::Paths;
use crate::recount::Recount;
use crate::tree::Rule;
use crate::{Chain, ContextTree, Cost, Error, Histogram, LocationId, Locations};
use crate::{Runs, Scheme, Solution, choose};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use std::borrow::Cow;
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

/// What was learnt of one cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The cost.
    pub cost: Cost,
    /// What was tried and why this was chosen, a sentence for each candidate.
    pub reasons: Vec<String>,
    /// The chain or the histogram itself.
    pub kind: ModelKind,
}

/// The two things that a [`Model`] can be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelKind {
    /// A variable length Markov chain.
    Chain(Box<ChainModel>),
    /// The training runs' own totals, for a cost that no chain of a practical size gets right.
    Histogram(Histogram),
}

/// A variable length Markov chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainModel {
    /// Its locations.
    pub locations: Locations,
    /// Its contexts.
    pub tree: ContextTree,
    /// The threshold that it was pruned at. Zero if it is of the first order by design.
    pub cutoff: f64,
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
    let fit_cost = |&cost: &Cost| {
        let histogram =
            || Ok::<_, Error>(ModelKind::Histogram(runs.histograms(&[cost])?.remove(0)));
        if options.scheme == Some(Scheme::Histogram) {
            return Ok(Model { cost, reasons: Vec::new(), kind: histogram()? });
        }
        let (kind, reasons) = match learn_as_given(runs, cost, pruning, options) {
            // Each computed amount is a location. That must not cost the user the model of the steps.
            Err(error @ Error::TooManyLocations(_)) if cost != Cost::Steps => {
                (histogram()?, vec![format!("as asked: {}", error.cause())])
            }
            learnt => (learnt?.into(), Vec::new()),
        };
        Ok(Model { cost, reasons, kind })
    };
    costs.iter().map(fit_cost).collect()
}

fn learn_as_given(
    runs: &Runs<'_>,
    cost: Cost,
    pruning: Pruning,
    options: &Options,
) -> Result<ChainModel, Error> {
    let scheme = match options.scheme.unwrap_or(Scheme::Unwound) {
        Scheme::Unwound if runs.program.is_imported() => Scheme::Folded,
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
    Ok(ChainModel::new(cutoff(&locator), locator.into_locations(), tree))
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
    /// The model of a cost that is known only for whole runs, and so has no path to learn from.
    pub fn of_totals(cost: Cost, histogram: Histogram) -> Self {
        Self { cost, reasons: Vec::new(), kind: ModelKind::Histogram(histogram) }
    }

    /// What its locations are, or [`Scheme::Histogram`].
    pub fn scheme(&self) -> Scheme {
        match &self.kind {
            ModelKind::Chain(model) => model.locations.scheme,
            ModelKind::Histogram(_) => Scheme::Histogram,
        }
    }

    /// The number of its locations apart from the endings, or of a histogram's distinct totals.
    pub fn location_count(&self) -> u64 {
        match &self.kind {
            ModelKind::Chain(model) => model.locations.count() as u64,
            ModelKind::Histogram(histogram) => histogram.by_total().count() as u64,
        }
    }

    /// The number of its contexts, or of a histogram's distinct totals.
    pub fn node_count(&self) -> u64 {
        match &self.kind {
            ModelKind::Chain(model) => model.tree.context_count(),
            ModelKind::Histogram(_) => self.location_count(),
        }
    }

    /// The length of its longest context. A histogram's is one: the outcome depends on the total.
    pub fn order(&self) -> u32 {
        match &self.kind {
            ModelKind::Chain(model) => model.tree.order(),
            ModelKind::Histogram(histogram) => u32::from(histogram.runs() > 0),
        }
    }

    /// The threshold that it was pruned at, or zero if it was not pruned.
    pub fn cutoff(&self) -> f64 {
        match &self.kind {
            ModelKind::Chain(model) => model.cutoff,
            ModelKind::Histogram(_) => 0.0,
        }
    }

    /// The mean over the training runs of the logarithm of their probability.
    ///
    /// That is of a run's path for a chain, and of its total and outcome for a histogram.
    pub fn log_likelihood(&self) -> f64 {
        match &self.kind {
            ModelKind::Chain(model) => model.tree.log_likelihood(),
            ModelKind::Histogram(histogram) => histogram.log_likelihood(),
        }
    }

    /// The model for formats that hold only chains.
    ///
    /// A histogram becomes a chain that goes from the start to a total, and from there to an ending.
    pub fn as_chain(&self) -> Cow<'_, ChainModel> {
        match &self.kind {
            ModelKind::Chain(model) => Cow::Borrowed(model),
            ModelKind::Histogram(histogram) => Cow::Owned(ChainModel::through_totals(histogram)),
        }
    }

    /// The states and transitions of [`Self::as_chain`].
    pub fn chain(&self) -> Result<Chain, Error> {
        self.as_chain().chain()
    }

    /// The exact distribution of its cost, and the probability of each outcome.
    pub fn solve(&self) -> Result<Solution, Error> {
        match &self.kind {
            ModelKind::Chain(model) => match &model.solution {
                Some(solution) => Ok(solution.clone()),
                None => Ok(Solver::new(&model.chain()?).solve(MAX_WORK)?.0),
            },
            ModelKind::Histogram(histogram) => Ok(Solution::of(histogram)),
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
        let ModelKind::Chain(model) = &self.kind else { return None };
        let allowed = MAX_REPLICATE_WORK / count;
        if model.gives_the_histogram() || model.tree.context_count() * 256 > allowed {
            return None;
        }
        let chain = model.chain().ok()?;
        let solver = Solver::new(&chain);
        solver.solve(allowed).ok().filter(|(_, work)| *work <= allowed)?;
        let replicate = |seed| {
            let probabilities = chain.perturbed(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            Some(measure(solver.solve_under(&probabilities, 4 * allowed).ok()?.0))
        };
        (0..count).into_par_iter().map(replicate).collect()
    }
}

impl From<ChainModel> for ModelKind {
    fn from(model: ChainModel) -> Self {
        Self::Chain(Box::new(model))
    }
}

impl ChainModel {
    pub(crate) fn new(cutoff: f64, locations: Locations, tree: ContextTree) -> Self {
        Self { locations, tree, cutoff, solution: None }
    }

    /// The chain with a location for each total.
    fn through_totals(histogram: &Histogram) -> Self {
        let (mut starts, mut endings) = (Vec::new(), Vec::new());
        for (position, same) in histogram.by_total().enumerate() {
            starts.push((LocationId::of_visit(position), same.iter().map(|count| count.2).sum()));
            endings.push(same.iter().map(|count| (LocationId::ending(count.1), count.2)).collect());
        }
        let locations = Locations::of_totals(histogram.by_total().map(|same| same[0].0));
        Self::new(0.0, locations, ContextTree::of_first_order(starts, endings))
    }

    /// Its states and transitions.
    pub fn chain(&self) -> Result<Chain, Error> {
        Chain::new(&self.tree, &self.locations)
    }

    /// Whether its distribution is just that of the training runs.
    fn gives_the_histogram(&self) -> bool {
        let runs: u64 = self.tree.starts().iter().map(|start| start.1).sum();
        self.locations.scheme == Scheme::Stepwise
            || (self.solution.is_some() && runs < choose::FEW_RUNS)
    }
}

impl Solution {
    /// The histogram's own answer.
    pub fn of(histogram: &Histogram) -> Self {
        Self::from_weights(
            histogram.counts().iter().map(|&(total, outcome, runs)| (total, outcome, runs as f64)),
        )
    }
}
