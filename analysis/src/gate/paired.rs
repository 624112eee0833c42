//! Sets the current runs beside the baseline's, and tells growth from noise.

use super::baseline::{Entry, Totals};
use super::measure::{Measured, Results};
use super::{Note, WorstHit};
use p2vlmc_traces::Outcome;
use std::collections::BTreeMap;

/// Growth that comes with decreases elsewhere must be this many standard errors.
const STANDARD_ERRORS: f64 = 3.0;

/// The runs that both sides have.
pub struct Paired {
    pub costs: BTreeMap<String, Totals>,
    pub failures: BTreeMap<String, Vec<f64>>,
    /// Known for a corpus, whose files have no sampling noise either.
    pub exact_before: Option<Results>,
    /// Whether each run seems to have kept its input.
    has_same_inputs: bool,
    pub after: Results,
    /// The current number of each run.
    pub numbers: Vec<usize>,
}

impl Paired {
    /// `None` if under half of the baseline's files are left.
    pub fn new(
        before: &Entry,
        after: &Entry,
        measured: &Measured,
        notes: &mut Vec<Note>,
    ) -> Option<Self> {
        if before.files.is_empty() && after.files.is_empty() {
            let (mut costs, failures) = (before.costs.clone(), before.failures.clone());
            let zeros = vec![0; measured.results.outcomes.len()];
            let now_met = before.unmet_costs.iter().filter(|cost| after.costs.contains_key(*cost));
            costs.extend(now_met.map(|cost| (cost.clone(), Totals::new(&zeros))));
            let numbers = (0..measured.results.outcomes.len()).collect();
            return Some(Self {
                costs,
                failures,
                exact_before: None,
                has_same_inputs: slowest_stay_slow(before, &measured.results),
                after: measured.results.clone(),
                numbers,
            });
        }
        let old = |run: usize| {
            let path = &measured.files()[run].path;
            before.files.get(path).filter(|old| old.hash == after.files[path].hash)
        };
        let numbers: Vec<usize> =
            (0..after.files.len()).filter(|&run| old(run).is_some()).collect();
        if numbers.len() < before.files.len().max(after.files.len()) {
            notes.push(Note::CorpusChanged {
                kept: numbers.len() as u64,
                of: before.files.len() as u64,
            });
        }
        let mut old = Results::of_files(numbers.iter().filter_map(|&run| old(run)));
        let now_met = before.unmet_costs.iter().filter(|cost| after.costs.contains_key(*cost));
        old.costs.extend(now_met.map(|cost| (cost.clone(), vec![0; numbers.len()])));
        let (costs, failures, after) =
            (old.totals(), old.failures(), measured.results.only(&numbers));
        (2 * numbers.len() >= before.files.len().max(1)).then_some(Self {
            costs,
            failures,
            exact_before: Some(old),
            has_same_inputs: true,
            after,
            numbers,
        })
    }

    /// Whether the sum of the blocks has grown by more than reshuffled inputs could explain.
    pub fn has_grown(&self, before: &[f64], after: &[f64]) -> bool {
        let changes = after.iter().zip(before).map(|(after, before)| after - before);
        let growth: f64 = changes.clone().sum();
        // With the same inputs, a few large rises are the regression itself, and only falls show noise.
        let square = |change: f64| {
            if self.has_same_inputs { 2.0 * change.min(0.0).powi(2) } else { change.powi(2) }
        };
        let noise = changes.map(square).sum::<f64>().sqrt();
        growth > 0.0 && (self.exact_before.is_some() || growth > STANDARD_ERRORS * noise)
    }

    /// The run whose total has certainly grown most.
    pub fn worst_hit(&self, cost: &str, totals: &[u64], measured: &Measured) -> Option<WorstHit> {
        let bounds = self.costs[cost].bounds();
        let before = |run: usize| match &self.exact_before {
            Some(before) => (before.costs[cost][run], true),
            None => bounds(run),
        };
        let grown = (0..totals.len()).rev().filter(|&run| totals[run] > before(run).0);
        let worst = grown.max_by_key(|&run| totals[run] - before(run).0)?;
        let (run, (before, before_is_exact)) = (self.numbers[worst], before(worst));
        let file = measured.files().get(run).map(|file| file.path.clone());
        Some(WorstHit {
            run: run as u64,
            file,
            cost: cost.to_owned(),
            before,
            before_is_exact,
            after: totals[worst],
        })
    }

    /// The files that returned, and now do not.
    pub fn newly_failing(&self) -> Vec<usize> {
        let Some(before) = &self.exact_before else { return Vec::new() };
        let returned = |side: &Results, run: usize| side.outcomes[run] == Outcome::Returned.name();
        let is_new = |&run: &usize| returned(before, run) && !returned(&self.after, run);
        (0..self.numbers.len()).filter(is_new).collect()
    }

    /// Today's number of the run at this position among those that both sides have.
    pub fn number(&self, position: usize) -> u64 {
        self.numbers[position] as u64
    }
}

/// After a reshuffle of the inputs, few of the baseline's slowest runs would be in the slowest tenth.
fn slowest_stay_slow(before: &Entry, after: &Results) -> bool {
    let (Some(before), Some(steps)) = (before.costs.get("steps"), after.costs.get("steps")) else {
        return false;
    };
    let slow = *steps.clone().select_nth_unstable(steps.len() * 9 / 10).1;
    let stays = |run: &&(u64, u64)| steps.get(run.0 as usize).is_some_and(|&steps| steps >= slow);
    2 * before.slowest.iter().filter(stays).count() >= before.slowest.len()
}
