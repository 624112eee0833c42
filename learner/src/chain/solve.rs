//! The exact distribution of a chain's total cost, by pushing probability through it.

use super::components::Components;
use super::cycle::Cycle;
use super::mass::{Mass, Meter};
use super::{Chain, StateId};
use crate::locations::ENDINGS;
use crate::{Distribution, Error};
use p2vlmc_traces::Outcome;
use serde::{Deserialize, Serialize};

/// What a model says of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    /// The distribution of its total cost, whatever its outcome.
    pub totals: Distribution,
    /// The probability of each [`Outcome`], in its order.
    pub outcomes: [f64; 6],
}

impl Solution {
    /// From weights of totals with their outcomes.
    pub(crate) fn from_weights(weights: impl IntoIterator<Item = (u64, Outcome, f64)>) -> Self {
        let mut outcomes = [0.0; 6];
        let totals =
            Distribution::from_weights(weights.into_iter().map(|(total, outcome, weight)| {
                outcomes[outcome as usize] += weight;
                (total, weight)
            }));
        let sum: f64 = outcomes.iter().sum();
        Self { totals, outcomes: outcomes.map(|weight| weight / sum) }
    }
}

/// A chain, ready to be solved under any probabilities.
pub struct Solver<'a> {
    chain: &'a Chain,
    components: Components,
    /// Every cost is a multiple of this, and is counted in it.
    unit: u64,
}

impl<'a> Solver<'a> {
    pub fn new(chain: &'a Chain) -> Self {
        let unit = chain.states.iter().map(|state| state.cost).fold(0, gcd).max(1);
        Self { chain, components: Components::of(chain), unit }
    }

    /// Solves the chain as it was learnt. Also returns the work that this took.
    pub fn solve(&self, max_work: u64) -> Result<(Solution, u64), Error> {
        self.solve_under(&self.chain.probabilities, max_work)
    }

    pub fn solve_under(
        &self,
        probabilities: &[f64],
        max_work: u64,
    ) -> Result<(Solution, u64), Error> {
        let chain = self.chain;
        let meter = &mut Meter::new(max_work);
        let mut arriving = vec![Mass::default(); chain.states.len()];
        arriving[Chain::START.index()].add(0, &[1.0], 1.0, meter)?;
        for range in &self.components.ranges {
            let states = &self.components.states[range.start as usize..range.end as usize];
            let (state, targets) = (StateId::new(states[0]), chain.targets(states[0]));
            if states.len() > 1 || targets.contains(&state.get()) {
                Cycle::new(chain, probabilities, states, self.unit, meter)?
                    .drain(&mut arriving, meter)?;
            } else if state.outcome().is_none() {
                let mut mass = std::mem::take(&mut arriving[state.index()]);
                mass.first =
                    mass.first.checked_add(chain.cost(state) / self.unit).ok_or(Error::TooWide)?;
                if let [only] = *targets
                    && arriving[only as usize].values.is_empty()
                {
                    arriving[only as usize] = mass;
                    continue;
                }
                let (first, values) = mass.trimmed();
                for (target, probability) in chain.transitions_under(probabilities, state) {
                    arriving[target.index()].add(first, values, probability, meter)?;
                }
                meter.release(mass.values.len());
            }
        }
        let endings = &arriving[..ENDINGS as usize];
        if endings.iter().any(|mass| mass.end().saturating_sub(1).checked_mul(self.unit).is_none())
        {
            return Err(Error::TooWide);
        }
        let weights = endings.iter().zip(Outcome::ALL).flat_map(|(mass, outcome)| {
            let (first, values) = mass.trimmed();
            (first..).zip(values).map(move |(total, &p)| (total * self.unit, outcome, p))
        });
        Ok((Solution::from_weights(weights), meter.work + 32 * chain.states.len() as u64))
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
