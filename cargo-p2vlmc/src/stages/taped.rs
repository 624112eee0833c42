//! A workload as a function from a tape to one of its costs.

use super::scoring::{Scored, Scorer, locked};
use crate::session::Session;
use anyhow::Result;
use p2vlmc_learner::Cost;
use p2vlmc_recorder::{Counter, INSTRUCTIONS_IN_STEP, Listing, Recorder, WantedStacks};
use p2vlmc_search::{Score, Subject, fit_to_run};
use p2vlmc_traces::{Input, InputList, Inputs, Outcome, Sample};
use rayon::prelude::*;
use std::sync::Mutex;

/// A search's work is in steps. A word of a tape takes about as long as this many.
const STEPS_IN_WORD: u64 = 2;
/// What it takes to start a worker again, and to wait out a second of a timeout.
const RESTART_WORK: u64 = 5_000_000;
const SECOND_WORK: f64 = 5e8;

pub struct Taped<'a> {
    pub scorer: Scorer<'a>,
    /// Into how many parts a batch is cut, to use every core.
    parts: usize,
    endings: Mutex<[Ending; 6]>,
}

/// The searched runs that ended in one way.
#[derive(Default)]
pub struct Ending {
    pub count: u64,
    /// The cheapest one's total and tape. Which is first would depend on the threads.
    pub cheapest: Option<(u64, Vec<u64>)>,
}

fn listed(tapes: &[&[u64]]) -> Vec<Input> {
    tapes.iter().map(|tape| Input::Tape(tape.to_vec())).collect()
}

impl Taped<'_> {
    /// Passes one to `work`. The search must itself keep so many threads busy.
    pub fn with<T>(
        session: &Session,
        recorder: &Recorder<'_>,
        (cost, threads): (Cost, usize),
        work: impl FnOnce(&Taped<'_>) -> Result<T>,
    ) -> Result<T> {
        let plain = matches!(cost, Cost::BuiltIn(_))
            .then(|| session.plain(recorder.workload))
            .transpose()?;
        let inputs = Inputs::Seeded(0);
        let counter = plain
            .as_ref()
            .map(|plain| Counter::start(plain, &inputs, recorder.limits))
            .transpose()?;
        // A count can depend on the runs before it in its process, so the jobs must not decide which those are.
        let parts = if counter.is_some() { 1 } else { session.jobs.div_ceil(threads) };
        work(&Taped {
            scorer: Scorer::new(recorder, cost, counter),
            parts,
            endings: Mutex::default(),
        })
    }

    /// By outcome, since the last call.
    pub fn take_endings(&self) -> [Ending; 6] {
        std::mem::take(&mut locked(&self.endings))
    }

    /// Runs these tapes again, and keeps their events or their stacks.
    pub fn sample(&self, tapes: &[&[u64]], inputs: Inputs) -> Result<Sample> {
        let (Scorer { recorder, counter, .. }, listed) =
            (&self.scorer, InputList::Each(listed(tapes)));
        let (tally, chunks, counts) = match counter {
            Some(counter) => {
                let listing =
                    Listing::within(recorder.limits, WantedStacks::Among(tapes.len() as u64));
                let mut counts = counter.count_listed(listed, listing)?;
                (counts.tally.clone(), std::mem::take(&mut counts.chunks), Some(counts))
            }
            None => {
                let batch = recorder.job().record(&listed, 0)?;
                (batch.tally, vec![batch.chunk], None)
            }
        };
        Ok(Sample { summary: recorder.summary(inputs, tally, None, counts), chunks, checksum: 0 })
    }
}

impl Subject for Taped<'_> {
    type Error = anyhow::Error;

    fn score(&self, tapes: &[&[u64]]) -> Result<Vec<Score>> {
        let parts = tapes
            .par_chunks(tapes.len().div_ceil(self.parts).max(1))
            .map(|part| self.scorer.run(listed(part), self.scorer.limit()));
        let (parts, mut endings) = (parts.collect::<Result<Vec<_>>>()?, locked(&self.endings));
        let score =
            |(tape, Scored { outcome, total: cost, words_drawn: words, work }): (&&[u64], _)| {
                // The first word is the keys for hashing. A run that was stopped has not said how many more it drew.
                let words =
                    if outcome <= Outcome::Panicked { 1 + words as usize } else { tape.len() };
                let ending = &mut endings[outcome as usize];
                ending.count += 1;
                if outcome > Outcome::Erred {
                    let mut tape = tape.to_vec();
                    fit_to_run(&mut tape, words);
                    ending.cheapest =
                        ending.cheapest.take().into_iter().chain([(cost, tape)]).min();
                }
                let waiting = match outcome {
                    Outcome::TimedOut => {
                        (SECOND_WORK * self.scorer.recorder.limits.timeout.as_secs_f64()) as u64
                    }
                    Outcome::OverLimit | Outcome::Crashed => RESTART_WORK,
                    _ => 0,
                };
                Score {
                    cost,
                    words,
                    work: work / INSTRUCTIONS_IN_STEP + STEPS_IN_WORD * words as u64 + waiting,
                }
            };
        Ok(tapes.iter().zip(parts.into_iter().flatten()).map(score).collect())
    }
}
