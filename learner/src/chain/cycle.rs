//! Pushes probability through states that can reach each other, one value of the cost at a time.

use super::mass::{MAX_WIDTH, Mass, Meter, NEGLIGIBLE};
use super::{Chain, StateId};
use crate::Error;
use foldhash::HashMap;
use std::collections::BTreeMap;

/// The tail of a loop never ends. It is followed until this share of what entered is left.
const TAIL: f64 = 1e-20;
/// One transition here takes about as long as this many additions in a vector.
const TRANSITION_WORK: usize = 6;

/// One strongly connected component. Its members come first in `states`, and then its exits.
pub struct Cycle {
    states: Vec<StateId>,
    costs: Vec<usize>,
    /// Each member's transitions. Those that cost nothing lead only forwards among their own kind.
    rows: Vec<Vec<(usize, f64)>>,
}

impl Cycle {
    pub fn new(
        chain: &Chain,
        probabilities: &[f64],
        members: &[u32],
        unit: u64,
        meter: &mut Meter,
    ) -> Result<Self, Error> {
        // Free states go first, so that what they pass on arrives before the others move.
        let mut states = Vec::from_iter(members.iter().copied().map(StateId::new));
        states.sort_by_key(|&state| chain.cost(state) > 0);
        let costs: Vec<usize> =
            states.iter().map(|&state| (chain.cost(state) / unit) as usize).collect();
        let mut indices: HashMap<StateId, usize> = states.iter().copied().zip(0..).collect();
        let mut rows: Vec<Vec<(usize, f64)>> = Vec::new();
        for member in 0..members.len() {
            let mut row = Vec::new();
            for (target, probability) in chain.transitions_under(probabilities, states[member]) {
                let index = *indices.entry(target).or_insert_with(|| {
                    states.push(target);
                    states.len() - 1
                });
                row.push((index, probability));
            }
            if costs[member] == 0 {
                row = without_free_cycles(row, &rows, meter)?;
            }
            rows.push(row);
        }
        match states.len() > members.len() {
            true => Ok(Self { states, costs, rows }),
            false => Err(Error::NeverEnds),
        }
    }

    /// Moves what arrives at the members on to the exits.
    pub fn drain(&self, arriving: &mut [Mass], meter: &mut Meter) -> Result<(), Error> {
        let (members, width) = (self.rows.len(), self.states.len());
        let take =
            |member: usize| (member, std::mem::take(&mut arriving[self.states[member].index()]));
        let entries: Vec<(usize, Mass)> =
            (0..members).map(take).filter(|(_, mass)| !mass.values.is_empty()).collect();
        let Some(first) = entries.iter().map(|(_, mass)| mass.first).min() else {
            return Ok(());
        };
        let entries_end = entries.iter().map(|(_, mass)| mass.end()).max().unwrap_or(first);
        let entered: f64 = entries.iter().flat_map(|(_, mass)| &mass.values).sum();

        // A ring of the costs that one transition can reach from the current one.
        let levels = self.costs.iter().max().map_or(1, |most| most.saturating_add(1));
        meter.hold((levels as u64).saturating_mul(width as u64))?;
        let mut ring = vec![0.0; levels * width];
        let mut left: Vec<Vec<f64>> = vec![Vec::new(); width - members];
        let mut level = 0;
        for elapsed in 0.. {
            let cost = first + elapsed as u64;
            for (member, mass) in &entries {
                let entering = mass.values.get(cost.wrapping_sub(mass.first) as usize);
                ring[level * width + member] += entering.unwrap_or(&0.0);
            }
            let mut work = width + entries.len();
            for (member, (row, &step)) in self.rows.iter().zip(&self.costs).enumerate() {
                let mass = std::mem::take(&mut ring[level * width + member]);
                if mass >= NEGLIGIBLE {
                    let later =
                        if level + step < levels { level + step } else { level + step - levels };
                    let later = &mut ring[later * width..][..width];
                    row.iter()
                        .for_each(|&(target, probability)| later[target] += mass * probability);
                    work += row.len();
                }
            }
            for (left, mass) in left.iter_mut().zip(&mut ring[level * width + members..]) {
                left.push(std::mem::take(mass));
            }
            meter.hold(left.len() as u64)?;
            meter.spend(work * TRANSITION_WORK)?;
            if elapsed as u64 > MAX_WIDTH || cost == u64::MAX {
                return Err(Error::TooWide);
            }
            let is_due = cost + 1 >= entries_end && elapsed % (8 * levels) == 0;
            if is_due
                && ring.iter().sum::<f64>() <= (TAIL * entered).max(NEGLIGIBLE * ring.len() as f64)
            {
                break;
            }
            level = if level + 1 == levels { 0 } else { level + 1 };
        }

        meter
            .release(ring.len() + entries.iter().map(|(_, mass)| mass.values.len()).sum::<usize>());
        for (values, &exit) in left.into_iter().zip(&self.states[members..]) {
            meter.release(values.len());
            let mass = Mass { first, values };
            let (first, values) = mass.trimmed();
            arriving[exit.index()].add(first, values, 1.0, meter)?;
        }
        Ok(())
    }
}

/// One step of Gaussian elimination, for the free state that follows the free states `earlier`.
fn without_free_cycles(
    row: Vec<(usize, f64)>,
    earlier: &[Vec<(usize, f64)>],
    meter: &mut Meter,
) -> Result<Vec<(usize, f64)>, Error> {
    let own = earlier.len();
    let mut row: BTreeMap<usize, f64> = row.into_iter().collect();
    while let Some(entry) = row.first_entry().filter(|entry| *entry.key() < own) {
        let (passed, share) = entry.remove_entry();
        for &(target, probability) in &earlier[passed] {
            *row.entry(target).or_default() += share * probability;
        }
        meter.spend(100 * (1 + earlier[passed].len()))?;
    }
    // Dividing by the sum of the rest, not by one less the loop, avoids cancellation.
    row.remove(&own);
    meter.hold(2 * row.len() as u64)?;
    let leaving: f64 = row.values().sum();
    Ok(row.into_iter().map(|(target, probability)| (target, probability / leaving)).collect())
}
