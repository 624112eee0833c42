//! Finds out which of today's runs the old side has too, and whether they have the same inputs.

use super::side::Side;
use super::table::{Table, is_whole};
use super::{Entry, WorstHit};
use crate::Error;
use p2vlmc_learner::Runs;
use p2vlmc_traces::{ObservationId, Outcome, Sample};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The first runs' draws are hashed in this many stretches, so that a run which now fails spoils only one.
const STRETCHES: usize = 32;
/// What so many runs observe is part of the workload's hash.
const OBSERVED_RUNS: u64 = 20;

/// Today's first runs beside the old side's. Every run goes by its number today.
pub struct Pairing {
    pub has_same_inputs: bool,
    /// The runs that both sides have.
    pub shared: Vec<usize>,
    /// Those of them whose costs are judged.
    pub whole: Vec<usize>,
    /// How each ended on the old side, where an error may stand as a return. Version 1 does not say.
    pub old_outcomes: Option<Vec<Outcome>>,
    /// The old totals, if they are known: those of a corpus, or of code that has just been run.
    pub exact: Option<Table>,
}

impl Pairing {
    /// `old` has the runs that `before` was made from, if they are at hand.
    pub fn new<C>(before: &Entry, old: Option<&Table>, today: &Entry, now: &Side<C>) -> Self {
        let runs = now.first_runs();
        let is_corpus = !before.files.is_empty() || !today.files.is_empty();
        let (shared, exact) = match is_corpus {
            true => files_that_stay(before, today, now),
            false => ((0..runs).collect(), old.cloned()),
        };
        let listed_outcomes = || {
            let mut outcomes = vec![Outcome::Returned; runs];
            for outcome in Outcome::ALL {
                let listed = before.failed(outcome).runs.iter().map(|&run| run as usize);
                listed.filter(|&run| run < runs).for_each(|run| outcomes[run] = outcome);
            }
            (!before.draws.is_empty()).then_some(outcomes)
        };
        let old_outcomes =
            exact.as_ref().map(|exact| exact.outcomes.clone()).or_else(listed_outcomes);
        let is_judged = |&run: &usize| {
            // The totals of version 1 include the runs that failed.
            old_outcomes
                .as_ref()
                .is_none_or(|old| is_whole(old[run]) && is_whole(now.table.outcomes[run]))
        };
        let whole = shared.iter().copied().filter(is_judged).collect();
        let mut pairing = Self { has_same_inputs: true, shared, whole, old_outcomes, exact };
        if !is_corpus {
            pairing.has_same_inputs =
                pairing.draws_agree(before, today, now) && !looks_redrawn(before, today, now);
        }
        pairing
    }

    fn draws_agree<C>(&self, before: &Entry, today: &Entry, now: &Side<C>) -> bool {
        let Some(old) = &self.old_outcomes else { return !before.has_other_workload_than(today) };
        let (draws, size) = (draws_of(now, old), stretch(now));
        let agrees = |at: usize| before.draws.get(at) == draws.get(at);
        // A run that fails only today may have stopped before it had drawn all its words.
        let is_excused = |at: usize| {
            let fails_newly = |run: usize| {
                old.get(run).is_none_or(|&old| is_whole(old) && !is_whole(now.table.outcomes[run]))
            };
            (at * size..((at + 1) * size).min(now.setup.runs as usize)).any(fails_newly)
        };
        (0..draws.len()).any(agrees) && (0..draws.len()).all(|at| agrees(at) || is_excused(at))
    }

    /// For a run's number: the most that its old total can have been, and whether it was just that.
    pub fn bounds<'a>(
        &'a self,
        before: &'a Entry,
        cost: &str,
    ) -> impl Fn(usize) -> (u64, bool) + use<'a> {
        let exact = self.exact.as_ref().map(|exact| exact.total(cost));
        let kept = before.costs[cost].ceilings.bounds();
        move |run| exact.as_ref().map_or_else(|| kept(run), |total| (total(run), true))
    }

    /// By number, whether a run has grown by half or more. Then the mean old total of those that have.
    pub fn hit_runs<C>(&self, before: &Entry, now: &Side<C>, cost: &str) -> (Vec<bool>, f64) {
        let (bounds, total) = (self.bounds(before, cost), now.table.total(cost));
        let (mut is_hit, mut sum, mut count) = (vec![false; now.first_runs()], 0.0, 0.0f64);
        for &run in self.whole.iter().filter(|&&run| total(run) as f64 > 1.5 * bounds(run).0 as f64)
        {
            (is_hit[run], sum, count) = (true, sum + bounds(run).0 as f64, count + 1.0);
        }
        (is_hit, sum / count.max(1.0))
    }

    /// The run whose total has certainly grown most. With other inputs, the costliest of all.
    pub fn worst_hit<C>(&self, before: &Entry, now: &Side<C>, cost: &str) -> Option<WorstHit> {
        let (bounds, total) = (self.bounds(before, cost), now.table.total(cost));
        // Of several that are as bad, the last to be seen wins.
        let run = match self.has_same_inputs {
            true => {
                let grown =
                    self.whole.iter().rev().copied().filter(|&run| total(run) > bounds(run).0);
                // Growth by less than a sixth hides between two ceilings.
                (grown.max_by_key(|&run| total(run) - bounds(run).0))
                    .or_else(|| self.whole.iter().rev().copied().max_by_key(|&run| total(run)))
            }
            false => now
                .table
                .whole_runs(usize::MAX)
                .max_by_key(|&run| (total(run), std::cmp::Reverse(run))),
        }?;
        let (most, is_exact) = bounds(run);
        Some(WorstHit {
            run: run as u64,
            file: now.files().get(run).map(|file| file.path.clone()),
            cost: cost.to_owned(),
            before: self.has_same_inputs.then_some(most),
            before_is_exact: self.has_same_inputs && is_exact,
            after: total(run),
        })
    }
}

impl Entry {
    /// Whether the workload's own code, or what its first runs observe, has changed.
    pub(super) fn has_other_workload_than(&self, today: &Self) -> bool {
        let has_changed = |old: &Option<String>, new: &Option<String>| old.is_some() && old != new;
        has_changed(&self.workload_hash, &today.workload_hash)
            || has_changed(&self.exact_workload_hash, &today.exact_workload_hash)
    }
}

/// Code can draw as many words as before and put them to other uses. A cost that has grown then
/// bears no relation to its old totals. This can only turn a fact into a test, never the reverse.
fn looks_redrawn<C>(before: &Entry, today: &Entry, now: &Side<C>) -> bool {
    let is_in_doubt = before.draws.is_empty() || before.has_other_workload_than(today);
    let grown = before.costs.iter().filter_map(|(cost, old)| {
        let new = today.costs.get(cost).filter(|new| new.mean > old.mean || new.tail > old.tail)?;
        let growth = (new.mean / old.mean).max(new.tail / old.tail);
        Some((growth, old, &now.table.costs[cost][..now.first_runs()]))
    });
    let most_grown = grown.max_by(|a, b| a.0.total_cmp(&b.0));
    most_grown.is_some_and(|(_, old, totals)| old.ceilings.are_unrelated_to(totals, is_in_doubt))
}

/// The numbers of the files that the old side has with the same contents, and their old results.
fn files_that_stay<C>(before: &Entry, today: &Entry, now: &Side<C>) -> (Vec<usize>, Option<Table>) {
    let old = |run: usize| {
        let path = &now.files().get(run)?.path;
        before
            .files
            .get(path)
            .filter(|old| Some(&old.hash) == today.files.get(path).map(|own| &own.hash))
    };
    let runs = 0..now.first_runs();
    let outcome = |run| {
        Outcome::ALL.into_iter().find(|own| old(run).is_some_and(|old| old.outcome == own.name()))
    };
    let column = |cost: &String| {
        let total = |run| old(run).and_then(|old| old.costs.get(cost).copied()).unwrap_or(0);
        (cost.clone(), runs.clone().map(total).collect())
    };
    let exact = Table {
        outcomes: runs.clone().map(|run| outcome(run).unwrap_or(Outcome::Returned)).collect(),
        costs: before.costs.keys().map(column).collect(),
        ..Table::default()
    };
    (runs.clone().filter(|&run| old(run).is_some()).collect(), Some(exact))
}

fn stretch<C>(side: &Side<C>) -> usize {
    (side.setup.runs as usize).div_ceil(STRETCHES)
}

/// For each stretch of the first runs, a hash of how many words they drew. It leaves out those that `outcomes` has as not whole.
pub fn draws_of<C>(side: &Side<C>, outcomes: &[Outcome]) -> Vec<u16> {
    let runs = Vec::from_iter(side.first.words_drawn.iter().zip(outcomes));
    let hash = |stretch: &[(&u64, &Outcome)]| {
        let mut hasher = Xxh3::new();
        stretch
            .iter()
            .filter(|run| is_whole(*run.1))
            .for_each(|run| hasher.update(&run.0.to_le_bytes()));
        hasher.digest() as u16
    };
    runs.chunks(stretch(side)).map(hash).collect()
}

/// A hash of what the first runs observe. It changes with the inputs, even if the code that makes
/// them is outside the workload's own function.
pub fn observed_hash(Sample { summary, chunks, .. }: &Sample) -> Result<u64, Error> {
    let chunks = &chunks[..chunks.partition_point(|chunk| chunk.runs.start < OBSERVED_RUNS)];
    let mut observed = Runs::new(&summary.program, chunks).map(|run| {
        let names = ObservationId::first(summary.program.observations.len())
            .filter(|_| run.number < OBSERVED_RUNS);
        Vec::from_iter(names.filter_map(|name| run.observation(name).cloned()))
    })?;
    observed.truncate(OBSERVED_RUNS as usize);
    Ok(xxh3_64(&serde_json::to_vec(&observed).expect("plain values are valid JSON")))
}
