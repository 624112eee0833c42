//! The Markov chain of a context tree.

mod automaton;
mod components;
mod cycle;
mod mass;
mod solve;
#[cfg(test)]
mod tests;

use crate::locations::ENDINGS;
use crate::{ContextTree, Error, LocationId, Locations};
pub use automaton::Automaton;
use p2vlmc_traces::{Outcome, id_type};
use rand::Rng;
use rand_distr::{Distribution as _, Gamma};
pub use solve::{Solution, Solver};
use std::ops::Range;

/// The most contexts, with their prefixes, that a chain is built from.
const MAX_STATES: usize = 1 << 25;

id_type! {
    /// A state's number in its [`Chain`].
    StateId
}

impl StateId {
    /// How the run ended, if this is a state that ends one.
    #[inline]
    pub fn outcome(self) -> Option<Outcome> {
        Outcome::ALL.get(self.index()).copied()
    }
}

/// A Markov chain whose states each have a cost.
///
/// The first states are the endings, in the order of their outcomes, and then comes [`Self::START`].
pub struct Chain {
    states: Vec<State>,
    targets: Vec<u32>,
    /// The counts behind the probabilities. States with the same context share theirs.
    counts: Vec<(LocationId, u64)>,
    predictions: Vec<Range<u32>>,
    probabilities: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct State {
    location: Option<LocationId>,
    cost: u64,
    prediction: u32,
    first_target: u32,
}

impl Chain {
    /// The state before a run's first location.
    pub const START: StateId = StateId::new(ENDINGS);

    /// The states that a run can reach.
    pub(crate) fn new(tree: &ContextTree, locations: &Locations) -> Result<Self, Error> {
        let mut automaton = Automaton::new(tree, ENDINGS as usize + locations.count(), MAX_STATES)?;
        let residuals = tree.residuals();
        let mut chain = Self {
            states: vec![State::default(); ENDINGS as usize],
            targets: Vec::new(),
            counts: Vec::new(),
            predictions: Vec::new(),
            probabilities: Vec::new(),
        };
        chain.add_prediction(&[]);
        let start = State { prediction: chain.add_prediction(tree.starts()), ..State::default() };
        chain.states.push(start);

        let mut predictions = vec![[0u32; 2]; tree.node_count()];
        let mut numbers = vec![0u32; automaton.state_count()];
        let mut sources = vec![None; chain.states.len()];
        let mut state = Self::START.index();
        while state < chain.states.len() {
            chain.states[state].first_target = chain.targets.len() as u32;
            for slot in chain.slots(state as u32) {
                let next = chain.counts[slot].0;
                let target = sources[state]
                    .and_then(|from| automaton.next(from, next))
                    .unwrap_or(next.get());
                if !next.is_ending() && numbers[target as usize] == 0 {
                    let (node, is_longest) = automaton.context(target).ok_or(Error::NeverEnds)?;
                    let left = &residuals[tree.count_range(node)];
                    let uses_left = is_longest && left.iter().any(|count| count.1 > 0);
                    let prediction = &mut predictions[node][usize::from(uses_left)];
                    if *prediction == 0 {
                        *prediction =
                            chain.add_prediction(if uses_left { left } else { tree.counts(node) });
                    }
                    numbers[target as usize] = chain.states.len() as u32;
                    sources.push(Some(target));
                    chain.states.push(State {
                        location: Some(next),
                        cost: locations.amount(next),
                        prediction: *prediction,
                        first_target: 0,
                    });
                }
                chain.targets.push(if next.is_ending() {
                    next.get()
                } else {
                    numbers[target as usize]
                });
            }
            state += 1;
        }
        chain.probabilities = chain.normalised(|count| count as f64);
        Ok(chain)
    }

    /// The number of states.
    pub fn state_count(&self) -> u32 {
        self.states.len() as u32
    }

    /// Every state, in order.
    pub fn states(&self) -> impl DoubleEndedIterator<Item = StateId> + Clone + use<> {
        StateId::first(self.states.len())
    }

    /// The location that a state is at. The start and the endings have none.
    pub fn location(&self, state: StateId) -> Option<LocationId> {
        self.states[state.index()].location
    }

    /// What a visit to a state costs.
    pub fn cost(&self, state: StateId) -> u64 {
        self.states[state.index()].cost
    }

    /// The states that can follow one, with their probabilities. An ending has none.
    pub fn transitions(&self, state: StateId) -> impl Iterator<Item = (StateId, f64)> {
        self.transitions_under(&self.probabilities, state)
    }

    fn transitions_under(
        &self,
        probabilities: &[f64],
        state: StateId,
    ) -> impl Iterator<Item = (StateId, f64)> {
        let targets = self.targets(state.get()).iter().copied().map(StateId::new);
        targets.zip(probabilities[self.slots(state.get())].iter().copied())
    }

    /// The graph alone, with states as plain numbers, for the search for its cycles.
    fn targets(&self, state: u32) -> &[u32] {
        let first = self.states[state as usize].first_target as usize;
        &self.targets[first..first + self.slots(state).len()]
    }

    fn slots(&self, state: u32) -> Range<usize> {
        let slots = &self.predictions[self.states[state as usize].prediction as usize];
        slots.start as usize..slots.end as usize
    }

    /// Probabilities that another sample of the same size might have given: a Bayesian bootstrap.
    pub(crate) fn perturbed(&self, rng: &mut impl Rng) -> Vec<f64> {
        self.normalised(|count| bootstrap_weight(count, rng))
    }

    fn normalised(&self, mut weigh: impl FnMut(u64) -> f64) -> Vec<f64> {
        let mut weights = vec![1.0; self.counts.len()];
        for slots in self.predictions.iter().filter(|slots| slots.len() > 1) {
            let slots = slots.start as usize..slots.end as usize;
            slots.clone().for_each(|slot| weights[slot] = weigh(self.counts[slot].1));
            let total: f64 = weights[slots.clone()].iter().sum();
            weights[slots].iter_mut().for_each(|weight| *weight /= total);
        }
        weights
    }

    fn add_prediction(&mut self, counts: &[(LocationId, u64)]) -> u32 {
        let start = self.counts.len() as u32;
        self.counts.extend(counts.iter().filter(|count| count.1 > 0));
        self.predictions.push(start..self.counts.len() as u32);
        self.predictions.len() as u32 - 1
    }
}

/// The total of `count` independent exponential weights.
pub fn bootstrap_weight(count: u64, rng: &mut impl Rng) -> f64 {
    Gamma::new(count as f64, 1.0).map_or(0.0, |gamma| gamma.sample(rng))
}
