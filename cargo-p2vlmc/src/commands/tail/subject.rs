//! A workload as a function from a tape to one of its costs.

use crate::session::Session;
use anyhow::{Result, bail};
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_recorder::names::quoted;
use p2vlmc_recorder::{Counter, Job, Recorder};
use p2vlmc_search::{Score, Subject, fit_to_run};
use p2vlmc_traces::{BuiltIn, Input, InputList, Inputs, Outcome, Sample};
use rayon::prelude::*;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Work is in steps. A step takes about as long as this many counted instructions, and as this many words of a tape.
const INSTRUCTIONS_IN_STEP: u64 = 10;
const STEPS_IN_WORD: u64 = 2;
/// What it takes to start a worker again, and to wait out a second of a timeout.
const RESTART_WORK: u64 = 5_000_000;
const SECOND_WORK: f64 = 5e8;
/// So many runs show whether a workload has steps.
const TRIAL_RUNS: u64 = 32;

pub struct Taped<'a> {
    recorder: &'a Recorder<'a>,
    cost: Cost,
    /// For a built-in cost.
    counter: Option<Counter<'a>>,
    idle_jobs: Mutex<Vec<Job<'a>>>,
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

/// A run's outcome, total, words and work.
type Ended = (Outcome, u64, u64, u64);

/// With no name: steps if the runs have any, and otherwise instructions.
pub fn cost_named(recorder: &Recorder<'_>, name: Option<&str>) -> Result<Cost> {
    let program = &recorder.program;
    let has_steps = || {
        anyhow::Ok(
            recorder.job().record(&Inputs::Seeded(0).of_runs(0..TRIAL_RUNS), 0)?.tally.steps > 0,
        )
    };
    let all = || Cost::all(program).chain(BuiltIn::ALL.map(Cost::BuiltIn));
    match name.map(|name| all().find(|cost| cost.name(program) == name).ok_or(name)) {
        None if !program.functions.is_empty() && has_steps()? => Ok(Cost::Steps),
        None => Ok(Cost::BuiltIn(BuiltIn::Instructions)),
        Some(Ok(Cost::BuiltIn(BuiltIn::Nanoseconds))) => {
            bail!(
                "the tail of time is the machine's noise, which no input leads to; search `instructions`"
            )
        }
        Some(Ok(cost)) => Ok(cost),
        Some(Err(name)) => {
            let known = quoted(all().map(|cost| cost.name(program)));
            bail!("`{}` has no cost `{name}`; choose from {known}", recorder.workload.name)
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listed(tapes: &[&[u64]]) -> InputList {
    InputList::Each(tapes.iter().map(|tape| Input::Tape(tape.to_vec())).collect())
}

impl<'a> Taped<'a> {
    pub fn new(
        session: &Session,
        recorder: &'a Recorder<'a>,
        cost: Cost,
        counter: Option<Counter<'a>>,
    ) -> Self {
        // A count can depend on the runs before it in its process, so the jobs must not decide which those are.
        let parts =
            if counter.is_some() { 1 } else { session.jobs.div_ceil(p2vlmc_search::REPLICATES) };
        Self {
            recorder,
            cost,
            counter,
            idle_jobs: Mutex::default(),
            parts,
            endings: Mutex::default(),
        }
    }

    /// By outcome.
    pub fn into_endings(self) -> [Ending; 6] {
        std::mem::take(&mut locked(&self.endings))
    }

    /// Runs these tapes again, and keeps their events or their stacks.
    pub fn sample(&self, tapes: &[&[u64]], inputs: Inputs) -> Result<Sample> {
        let (tally, chunks, counts) = match &self.counter {
            Some(counter) => {
                let mut counts = counter.count_listed(listed(tapes), true)?;
                (counts.tally.clone(), std::mem::take(&mut counts.chunks), Some(counts))
            }
            None => {
                let batch = self.recorder.job().record(&listed(tapes), 0)?;
                (batch.tally, vec![batch.chunk], None)
            }
        };
        Ok(Sample {
            summary: self.recorder.summary(inputs, tally, None, counts),
            chunks,
            checksum: 0,
        })
    }

    fn run(&self, tapes: &[&[u64]]) -> Result<Vec<Ended>> {
        if let (Some(counter), Cost::BuiltIn(cost)) = (&self.counter, self.cost) {
            let counts = counter.count_listed(listed(tapes), false)?;
            if !counts.counted.costs.contains(&cost) {
                bail!("the allocations of `{}` cannot be seen", self.recorder.workload.name);
            }
            let work = counts.work / INSTRUCTIONS_IN_STEP / tapes.len() as u64;
            let rows = counts.counted.rows()?.into_iter().zip(counts.words_drawn);
            return Ok(rows
                .map(|(row, words)| (row.outcome, row.total(cost), words, work))
                .collect());
        }
        let idle = locked(&self.idle_jobs).pop();
        let mut job = idle.unwrap_or_else(|| self.recorder.job());
        let batch = job.record(&listed(tapes), 0)?;
        locked(&self.idle_jobs).push(job);
        let totals = match self.cost {
            Cost::Steps => batch.steps.clone(),
            named => Runs::new(&self.recorder.program, std::slice::from_ref(&batch.chunk))
                .map(|run| run.total(named))?,
        };
        Ok((0..tapes.len())
            .map(|at| (batch.outcomes[at], totals[at], batch.words_drawn[at], batch.steps[at]))
            .collect())
    }
}

impl Subject for Taped<'_> {
    type Error = anyhow::Error;

    fn score(&self, tapes: &[&[u64]]) -> Result<Vec<Score>> {
        let parts =
            tapes.par_chunks(tapes.len().div_ceil(self.parts).max(1)).map(|part| self.run(part));
        let (parts, mut endings) = (parts.collect::<Result<Vec<_>>>()?, locked(&self.endings));
        let score = |(tape, (outcome, cost, words, work)): (&&[u64], Ended)| {
            // The first word is the keys for hashing. A run that was stopped has not said how many more it drew.
            let words = if outcome <= Outcome::Panicked { 1 + words as usize } else { tape.len() };
            let ending = &mut endings[outcome as usize];
            ending.count += 1;
            if outcome > Outcome::Erred {
                let mut tape = tape.to_vec();
                fit_to_run(&mut tape, words);
                ending.cheapest = ending.cheapest.take().into_iter().chain([(cost, tape)]).min();
            }
            let waiting = match outcome {
                Outcome::TimedOut => {
                    (SECOND_WORK * self.recorder.limits.timeout.as_secs_f64()) as u64
                }
                Outcome::OverLimit | Outcome::Crashed => RESTART_WORK,
                _ => 0,
            };
            Score { cost, words, work: work + STEPS_IN_WORD * words as u64 + waiting }
        };
        Ok(tapes.iter().zip(parts.into_iter().flatten()).map(score).collect())
    }
}
