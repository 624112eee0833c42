//! Each run's outcome and totals, in columns.

use super::side::{Cause, Drawn};
use crate::Error;
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_traces::{Outcome, Sample};
use std::collections::BTreeMap;

/// The tail is this share of the runs, the costliest.
pub const TAIL: f64 = 0.01;

/// Some runs, from number 0 on.
#[derive(Clone, Default)]
pub struct Table {
    pub outcomes: Vec<Outcome>,
    /// By the name of the cost.
    pub costs: BTreeMap<String, Vec<u64>>,
    /// The names of those that the counter measured.
    pub built_in: Vec<String>,
    pub causes: Vec<Cause>,
}

/// Whether a run did all its work. The costs of the others are judged nowhere, since they stop at no fixed point.
pub fn is_whole(outcome: Outcome) -> bool {
    outcome <= Outcome::Erred
}

/// The mean and the tail of some totals, in the order of [`Statistic::BOTH`](super::Statistic::BOTH).
pub fn statistics(mut totals: Vec<u64>) -> [f64; 2] {
    let mean = |totals: &[u64]| {
        totals.iter().map(|&total| u128::from(total)).sum::<u128>() as f64
            / totals.len().max(1) as f64
    };
    let below_tail = totals.len() - (TAIL * totals.len() as f64).ceil() as usize;
    if !totals.is_empty() {
        totals.select_nth_unstable(below_tail);
    }
    [mean(&totals), mean(&totals[below_tail..])]
}

impl Table {
    pub fn new(drawn: &Drawn) -> Result<Self, Error> {
        let Sample { summary, chunks, .. } = &drawn.sample;
        let (program, mut table) = (&summary.program, Self::default());
        let runs = Runs::new(program, chunks);
        let steps;
        (table.outcomes, steps) =
            runs.map(|run| (run.outcome, run.total(Cost::Steps)))?.into_iter().unzip();
        table.costs.insert("steps".to_owned(), steps);
        for cost in Cost::all(program).skip(1) {
            table.costs.insert(cost.name(program).to_owned(), runs.map(|run| run.total(cost))?);
        }
        if let Some(counted) = &summary.counted {
            let rows = counted.rows()?;
            for (outcome, row) in table.outcomes.iter_mut().zip(&rows) {
                // A run may fail in one of the two builds only.
                *outcome = if is_whole(*outcome) { row.outcome.max(*outcome) } else { *outcome };
            }
            // A user's own cost takes the place of a built-in one of the same name.
            for &cost in &counted.costs {
                table.costs.entry(cost.name().to_owned()).or_insert_with(|| {
                    table.built_in.push(cost.name().to_owned());
                    rows.iter().map(|row| row.total(cost)).collect()
                });
            }
        }
        Ok(Self { causes: drawn.causes.clone(), ..table })
    }

    pub fn len(&self) -> usize {
        self.outcomes.len()
    }

    /// A cost that the code does not have is zero.
    pub fn total(&self, cost: &str) -> impl Fn(usize) -> u64 + use<'_> {
        let column = self.costs.get(cost).map_or(&[][..], Vec::as_slice);
        move |run| column.get(run).copied().unwrap_or(0)
    }

    /// The numbers of the whole runs among the first so many.
    pub fn whole_runs(&self, among: usize) -> impl Iterator<Item = usize> + Clone {
        (0..among.min(self.len())).filter(|&run| is_whole(self.outcomes[run]))
    }

    /// The numbers of the runs that ended so.
    pub fn runs_ending(&self, outcome: Outcome) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(move |&run| self.outcomes[run] == outcome)
    }

    /// Takes the runs that come after these.
    pub fn append(&mut self, later: Self) {
        for (cost, column) in &mut self.costs {
            column.extend((0..later.len()).map(later.total(cost)));
        }
        self.outcomes.extend(later.outcomes);
        self.causes.extend(later.causes);
    }
}
