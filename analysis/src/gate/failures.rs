//! Judges the runs that returned an error, panicked, crashed or met a limit.

use super::ranks::Ranks;
use super::side::Cause;
use super::table::{Table, is_whole};
use super::weigh::{Call, Scales};
use super::{Change, Finding, Judgement, Note};
use p2vlmc_traces::{Outcome, split_cause};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

/// The runs that ended in one way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failed {
    /// How many of the first runs did.
    pub count: u64,
    /// How many of [`Entry::all_runs`](super::Entry::all_runs) did.
    pub in_all_runs: u64,
    /// The numbers of the first runs that did. Errors are ordinary results, and are only counted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<u64>,
    /// The [`marks`] of each cause.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    causes: BTreeSet<[u32; 2]>,
}

impl Failed {
    pub const NONE: Self =
        Self { count: 0, in_all_runs: 0, runs: Vec::new(), causes: BTreeSet::new() };

    /// `None` if no run ended so.
    pub fn new(table: &Table, first_runs: usize, outcome: Outcome) -> Option<Self> {
        let all = table.runs_ending(outcome);
        let first = all.clone().take_while(|&run| run < first_runs).map(|run| run as u64);
        let failed = Self {
            count: first.clone().count() as u64,
            in_all_runs: all.count() as u64,
            runs: first.filter(|_| !is_whole(outcome)).collect(),
            causes: causes(table, outcome).map(marks).collect(),
        };
        (failed.in_all_runs > 0).then_some(failed)
    }
}

fn causes(table: &Table, outcome: Outcome) -> impl Iterator<Item = &Cause> + Clone {
    table
        .causes
        .iter()
        .filter(move |cause| table.outcomes.get(cause.run as usize) == Some(&outcome))
}

/// Hashes of a cause's line of source and of its message. Neither changes if the line moves, or with the numbers in it.
fn marks(cause: &Cause) -> [u32; 2] {
    let (message, place) = split_cause(&cause.words);
    let file = place.and_then(|(file, _)| Path::new(file).file_name());
    let hash = |text: &str| {
        let letters = String::from_iter(text.chars().filter(|own| own.is_alphabetic()));
        xxhash_rust::xxh3::xxh3_64(format!("{file:?} {letters}").as_bytes()) as u32
    };
    [hash(cause.source.as_deref().unwrap_or(message)), hash(message)]
}

/// Which of the two limits a run meets first depends on the machine.
fn kin(outcome: Outcome) -> impl Iterator<Item = Outcome> + Clone {
    Outcome::ALL
        .into_iter()
        .filter(move |&own| own == outcome || (own.is_cut_off() && outcome.is_cut_off()))
}

impl<C> Scales<'_, C> {
    pub fn judge_failures(&self, judgement: &mut Judgement, tolerance: f64) {
        let (table, Self { before, pairing, .. }) = (&self.now.table, self);
        let shared_ending = |outcomes: &[Outcome], own| {
            pairing.shared.iter().filter(|&&run| outcomes[run] == own).count() as u64
        };
        // If the same runs fail each time, a change is a fact. If not, only their rate can be judged.
        let is_fact = pairing.has_same_inputs
            && self.now.tables().all(|own| {
                own.outcomes[..self.now.first_runs()] == table.outcomes[..self.now.first_runs()]
            });
        let counts = |outcome| match (&pairing.exact, pairing.has_same_inputs) {
            (Some(exact), true) => {
                [&exact.outcomes, &table.outcomes].map(|side| shared_ending(side, outcome))
            }
            (None, true) => [before.failed(outcome).count, shared_ending(&table.outcomes, outcome)],
            (_, false) => {
                [before.failed(outcome).in_all_runs, table.runs_ending(outcome).count() as u64]
            }
        };
        let among = match pairing.has_same_inputs {
            true if pairing.exact.is_some() => [pairing.shared.len() as u64; 2],
            true => [before.setup.runs, pairing.shared.len() as u64],
            false => [before.all_runs, table.len() as u64],
        };
        let are_more = |outcomes: &mut dyn Iterator<Item = Outcome>| {
            let [old, new] =
                outcomes.map(counts).fold([0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
            let weighed = || {
                Ranks::of_rate(old, among[0]).weigh(&Ranks::of_rate(new, among[1]), tolerance)[0]
            };
            // Today gives up early only after far more trouble than the old side had.
            new as f64 * among[0] as f64 > old as f64 * among[1] as f64
                && (is_fact || self.now.is_cut_short() || weighed().call == Call::Grew)
        };

        for &outcome in &Outcome::ALL[1..] {
            let [old, new] = counts(outcome);
            if old + new == 0 {
                continue;
            }
            let mut change = Change {
                before: old as f64 * among[1] as f64 / among[0] as f64,
                after: new as f64,
                regressed: false,
            };
            let (newly, name) = (self.newly_ending(outcome), outcome.name());
            let (first, of) = (table.runs_ending(outcome).next(), among[1]);
            let new_failure = match &newly {
                _ if is_whole(outcome) || new == 0 => None,
                Some(runs) if is_fact => runs.first().copied(),
                _ => self.unknown_failure(outcome),
            };
            let are_more = match outcome {
                // A panic that has become an `Err` is no more failure than before.
                Outcome::Erred => {
                    are_more(&mut [outcome].into_iter())
                        && are_more(&mut Outcome::ALL.into_iter().skip(1))
                }
                _ => are_more(&mut kin(outcome)),
            };
            let newly = newly.unwrap_or_default();
            let example = new_failure
                .or(newly.first().copied())
                .or(first)
                .filter(|_| new > 0)
                .map(|run| run as u64);
            let cause = causes(table, outcome)
                .find(|cause| Some(cause.run) == example)
                .map(|cause| cause.words.clone());
            let finding = match example {
                Some(example) if new_failure.is_some() => {
                    Some(Finding::NewFailure { outcome, count: new, of, example, cause })
                }
                Some(example) if are_more => {
                    Some(Finding::MoreFail { outcome, change, of, example, cause })
                }
                // A file that has been mended must not hide one that has been broken.
                Some(example) if is_fact && !self.now.files().is_empty() && !newly.is_empty() => {
                    Some(Finding::FilesBroke { count: newly.len() as u64, example })
                }
                Some(example) if !is_whole(outcome) && !is_fact => {
                    judgement.notes.push(Note::KnownFailure { outcome, example, cause });
                    None
                }
                _ => None,
            };
            change.regressed = finding.is_some();
            judgement.findings.extend(finding);
            judgement.failures.insert(name.to_owned(), change);
        }
    }

    /// The runs that end so today, and did better or otherwise before. `None` if that is not known run by run.
    fn newly_ending(&self, outcome: Outcome) -> Option<Vec<usize>> {
        let old = self.pairing.old_outcomes.as_ref().filter(|_| self.pairing.has_same_inputs)?;
        let is_new = |&run: &usize| match outcome {
            _ if self.now.table.outcomes[run] != outcome => false,
            Outcome::Erred => old[run] == Outcome::Returned,
            _ => kin(outcome).all(|own| own != old[run]),
        };
        Some(self.pairing.shared.iter().copied().filter(is_new).collect())
    }

    /// A run that fails in a way that the old side is not known to have, on any input.
    fn unknown_failure(&self, outcome: Outcome) -> Option<usize> {
        let (table, old) = (&self.now.table, self.before.failed(outcome));
        if kin(outcome).all(|own| self.before.failed(own).in_all_runs == 0) {
            return table.runs_ending(outcome).next();
        }
        let lines_today = BTreeSet::from_iter(causes(table, outcome).map(|cause| marks(cause)[0]));
        let is_known = |cause: &&Cause| {
            let [line, message] = marks(cause);
            // An old panic's message vouches for another line only if its own line has been rewritten.
            old.causes
                .iter()
                .any(|own| own[0] == line || (own[1] == message && !lines_today.contains(&own[0])))
        };
        causes(table, outcome)
            .find(|cause| !old.causes.is_empty() && !is_known(cause))
            .map(|cause| cause.run as usize)
    }
}
