//! Learns a network from some columns, and scores its forecasts of the held-out runs.

use super::STEPS;
use super::pilot::{Column, cuts, numbers};
use crate::stored::network_of;
use crate::tracker::{Follower, OUTCOME};
use crate::{Definitions, Error, Property, Reading};
use p2vlmc_monitor::{Range, VariableId};
use std::sync::Arc;

/// The log-loss is that of the right one among about this many equally likely ranges of steps.
const CELLS: usize = 64;
/// One surprise may cost no more than this probability would.
const LEAST_PROBABILITY: f64 = 1e-5;
/// Errors and values are sorted into this many classes, to see whether they go together.
const CLASSES: usize = 6;

/// A held-out run at a checkpoint.
struct Case {
    run: usize,
    checkpoint: usize,
    /// The cell that its steps end in.
    cell: (f64, f64),
    outcome: Reading,
}

pub struct Cases(Vec<Case>);

/// How well some columns forecast.
pub struct Trial {
    /// For each held-out run, summed over its cases.
    losses: Vec<f64>,
    /// For each case: where in its forecast the truth fell, and whether its outcome was a surprise.
    errors: Vec<u8>,
    /// For each column.
    pub as_parents: Vec<Option<usize>>,
    /// The early columns that are next to the steps in the network.
    pub neighbours: Vec<usize>,
}

impl Cases {
    pub fn new(totals: &[Column], checkpoints: &[u64]) -> Self {
        let edges = cuts(numbers(&totals[STEPS].training), CELLS);
        let mut cases = Vec::new();
        for (run, steps) in numbers(&totals[STEPS].held_out).enumerate() {
            let next = edges.partition_point(|&edge| edge < steps);
            let low = next.checked_sub(1).map_or(-1.0, |before| edges[before]);
            let cell = (low, edges.get(next).copied().unwrap_or(f64::MAX));
            let outcome = &totals[OUTCOME].held_out[run];
            let reached = checkpoints.partition_point(|&step| step as f64 <= steps);
            cases.extend((0..reached).map(|checkpoint| Case {
                run,
                checkpoint,
                cell,
                outcome: outcome.clone(),
            }));
        }
        Self(cases)
    }

    /// `as_parents` replaces what the columns' properties say of that.
    pub fn try_out(
        &self,
        columns: &[&Column],
        as_parents: Vec<Option<usize>>,
    ) -> Result<Trial, Error> {
        let property =
            |(column, &as_parent): (&&Column, _)| Property { as_parent, ..column.property.clone() };
        let properties = columns.iter().zip(&as_parents).map(property).collect();
        let definitions = Definitions::new("", Vec::new(), properties);
        let network =
            Arc::new(network_of(&definitions, columns.iter().map(|own| &own.training[..]))?);
        let mut steps = Follower::new(&network, &definitions, STEPS)?;
        let mut outcome = Follower::new(&network, &definitions, OUTCOME)?;
        let can_fail = network.variables()[OUTCOME].states().len() > 1;

        let other_end =
            |(parent, child): (VariableId, VariableId)| match (parent.index(), child.index()) {
                (STEPS, other) | (other, STEPS) => {
                    (!columns[other].property.is_late()).then_some(other)
                }
                _ => None,
            };
        let (losses, neighbours) = (
            vec![0.0; columns[STEPS].held_out.len()],
            network.arcs().filter_map(other_end).collect(),
        );
        let mut trial = Trial { losses, errors: Vec::new(), as_parents, neighbours };
        for (index, case) in self.0.iter().enumerate() {
            let reading =
                |property: usize| columns[property].cases[index].map_label(|label| label.as_str());
            let forecast = steps.forecast(reading)?;
            let below = forecast.probability(Range::at_most(case.cell.0)).unwrap_or(0.0);
            let cell = Range::above(case.cell.0).and(Range::at_most(case.cell.1));
            let of_steps = forecast.probability(cell).unwrap_or(1.0);
            let of_outcome = match (&case.outcome, can_fail) {
                (Reading::Label(name), true) => {
                    outcome.forecast(reading)?.of_state(name).unwrap_or(0.0)
                }
                _ => 1.0,
            };
            trial.losses[case.run] -=
                [of_steps, of_outcome].map(|p| p.max(LEAST_PROBABILITY).ln()).iter().sum::<f64>();
            let place = (((below + of_steps / 2.0) * CLASSES as f64) as usize).min(CLASSES - 1);
            trial.errors.push(if of_outcome < 0.5 { CLASSES } else { place } as u8);
        }
        Ok(trial)
    }

    /// The mean fall in log-loss from one trial to another, less two of its standard errors.
    pub fn sure_gain(&self, before: &Trial, after: &Trial) -> f64 {
        let gains = before.losses.iter().zip(&after.losses).map(|(before, after)| before - after);
        let total: f64 = gains.clone().sum();
        let mean = total / before.losses.len() as f64;
        let error = gains.map(|gain| (gain - mean).powi(2)).sum::<f64>().sqrt();
        (total - 2.0 * error) / self.0.len().max(1) as f64
    }

    pub fn mean_loss(&self, trial: &Trial) -> f64 {
        trial.losses.iter().sum::<f64>() / self.0.len().max(1) as f64
    }

    /// Sorts a column's readings into classes, for each checkpoint apart.
    pub fn classes(&self, column: &Column) -> Vec<u8> {
        let mut known = vec![Vec::new(); self.checkpoints()];
        for (case, reading) in self.0.iter().zip(&column.cases) {
            known[case.checkpoint].extend(numbers(std::slice::from_ref(reading)));
        }
        let edges: Vec<_> =
            known.into_iter().map(|known| cuts(known.into_iter(), CLASSES)).collect();
        let mut labels = Vec::new();
        let class = |(case, reading): (&Case, &Reading)| match reading {
            Reading::Number(x) => edges[case.checkpoint].partition_point(|edge| edge < x),
            Reading::Label(label) => {
                labels.iter().position(|seen| seen == label).unwrap_or_else(|| {
                    labels.push(label.clone());
                    labels.len() - 1
                }) % CLASSES
            }
            Reading::Unknown | Reading::AtLeast(_) => CLASSES,
        };
        self.0.iter().zip(&column.cases).map(class).map(|class| class as u8).collect()
    }

    /// A quick guess at what a column would gain: what its classes tell of a trial's errors, in nats.
    pub fn promise(&self, classes: &[u8], trial: &Trial) -> f64 {
        let mut tables = vec![[[0.0f64; CLASSES + 1]; CLASSES + 1]; self.checkpoints()];
        for ((case, &class), &error) in self.0.iter().zip(classes).zip(&trial.errors) {
            tables[case.checkpoint][usize::from(class)][usize::from(error)] += 1.0;
        }
        // Each count that is not zero takes half a nat, which is about what noise would give it.
        let term = |count: f64| if count > 0.0 { count * count.ln() - 0.5 } else { 0.0 };
        let information = |table: &[[f64; CLASSES + 1]; CLASSES + 1]| {
            let rows = table.map(|row| row.iter().sum());
            let columns = (0..=CLASSES).map(|error| table.iter().map(|row| row[error]).sum());
            table.as_flattened().iter().copied().chain([rows.iter().sum()]).map(term).sum::<f64>()
                - rows.into_iter().chain(columns).map(term).sum::<f64>()
        };
        tables.iter().map(information).sum::<f64>() / self.0.len().max(1) as f64
    }

    fn checkpoints(&self) -> usize {
        self.0.iter().map(|case| case.checkpoint + 1).max().unwrap_or(0)
    }
}
