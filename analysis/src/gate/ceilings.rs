//! Bounds on each run's total, in a letter apiece.

use serde::{Deserialize, Serialize};

/// So many of the costliest runs are kept exactly.
const SLOWEST: usize = 20;
/// All runs are bounded in this many groups, by their numbers.
const GROUPS: usize = 1000;
/// So many runs have a letter of their own. Twenty of them meet what one run in 200 does.
const SINGLE_RUNS: usize = 4000;
const LETTERS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// A letter stands for the lowest of the [`levels`] that a total does not pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ceilings {
    /// The costliest few runs' numbers and totals, descending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    slowest: Vec<(u64, u64)>,
    /// A letter for the costliest run of each group.
    #[serde(default, rename = "ceilings", skip_serializing_if = "String::is_empty")]
    groups: String,
    /// A letter for each of the first runs. Its levels start at the least of the slowest.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    each: String,
}

/// From the largest total down, each a sixth less than the last.
fn levels(largest: u64) -> Vec<u64> {
    let levels = std::iter::successors(Some(largest), |level| Some(level - level.div_ceil(6)));
    levels.take(LETTERS.len()).collect()
}

fn level_at(letters: &str, position: usize) -> Option<usize> {
    let letter = letters.as_bytes().get(position)?;
    LETTERS.iter().position(|known| known == letter)
}

fn group_maxima(totals: &[u64]) -> impl Iterator<Item = u64> {
    let most = |group| totals[group..].iter().step_by(GROUPS).copied().max().unwrap_or(0);
    (0..GROUPS.min(totals.len())).map(most)
}

impl Ceilings {
    pub fn new(totals: &[u64], has_single_runs: bool) -> Self {
        let mut slowest: Vec<(u64, u64)> = (0..).zip(totals.iter().copied()).collect();
        slowest.sort_by_key(|run| std::cmp::Reverse(run.1));
        slowest.truncate(SLOWEST);
        // With one total for all runs, the costliest says everything.
        if totals.iter().all(|total| *total == totals[0]) {
            slowest.truncate(1);
            return Self { slowest, ..Self::default() };
        }
        let letters = |largest: u64, totals: &mut dyn Iterator<Item = u64>| {
            let levels = levels(largest);
            let level = |total| levels.partition_point(|&level| level >= total).saturating_sub(1);
            totals.map(|total| char::from(LETTERS[level(total)])).collect()
        };
        let mut single = totals.iter().take(if has_single_runs { SINGLE_RUNS } else { 0 }).copied();
        let groups = letters(slowest[0].1, &mut group_maxima(totals));
        Self { groups, each: letters(slowest[slowest.len() - 1].1, &mut single), slowest }
    }

    /// How many of the first runs have a close bound.
    pub fn single_runs(&self) -> usize {
        if self.slowest.len() == 1 { usize::MAX } else { self.each.len() }
    }

    /// For a run's number: the most that its total can have been, and whether it was just that.
    pub fn bounds(&self) -> impl Fn(usize) -> (u64, bool) {
        let others = self.slowest.last().map_or(0, |slow| slow.1);
        let [of_groups, of_each] =
            [self.slowest.first().map_or(0, |slow| slow.1), others].map(levels);
        move |run| match self.slowest.iter().find(|slow| slow.0 == run as u64) {
            Some(slow) => (slow.1, true),
            None => {
                let own = level_at(&self.each, run).map(|level| of_each[level]);
                let most = own
                    .or_else(|| level_at(&self.groups, run % GROUPS).map(|level| of_groups[level]));
                (most.map_or(others, |most| most.min(others)), self.slowest.len() == 1)
            }
        }
    }

    /// Whether today's totals of the same runs look as if they had been drawn afresh.
    ///
    /// Where most runs cost the same, a few costly ones that have moved look so too. That is taken
    /// for new inputs only if there is other reason to doubt them.
    pub fn are_unrelated_to(&self, totals: &[u64], is_in_doubt: bool) -> bool {
        /// Among fewer, chance hides even a strong correlation.
        const LEAST_PAIRS: usize = 100;
        let (letters, mut now) = match self.each.len() {
            0 => (&self.groups, Vec::from_iter(group_maxima(totals))),
            _ => (&self.each, totals.to_vec()),
        };
        now.truncate(letters.len());
        let commonest = LETTERS
            .iter()
            .map(|&own| letters.bytes().filter(|&letter| letter == own).count())
            .max();
        if now.len() < LEAST_PAIRS || (!is_in_doubt && commonest > Some(now.len() / 2)) {
            return false;
        }
        let before = (0..now.len()).map(|at| -(level_at(letters, at).unwrap_or(0) as f64));
        let now = Vec::from_iter(now.iter().map(|&total| (total as f64).ln_1p()));
        // Between independent runs, a correlation has a standard error of one over this root.
        correlation(&Vec::from_iter(before), &now)
            .is_some_and(|found| found * (now.len() as f64).sqrt() < 4.0)
    }
}

/// `None` if either side is constant.
fn correlation(a: &[f64], b: &[f64]) -> Option<f64> {
    let centred = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values
            .iter()
            .any(|value| *value != values[0])
            .then(|| Vec::from_iter(values.iter().map(|value| value - mean)))
    };
    let (a, b) = (centred(a)?, centred(b)?);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    Some(dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_is_within_its_bounds_and_a_single_one_closely() {
        for runs in [1, 30, 1000, 2500, 6000] {
            let totals = Vec::from_iter((0..runs).map(|run: u64| run.pow(3) % 1009 * (run % 7)));
            let ceilings = Ceilings::new(&totals, true);
            for (run, &total) in totals.iter().enumerate() {
                let (most, is_exact) = ceilings.bounds()(run);
                let of_group = *totals[run % GROUPS..].iter().step_by(GROUPS).max().unwrap();
                let near = if run < SINGLE_RUNS { total } else { of_group };
                assert!(
                    (total..=if is_exact { total } else { near + near / 5 + 2 }).contains(&most),
                    "{run} of {runs}"
                );
            }
        }
    }
}
