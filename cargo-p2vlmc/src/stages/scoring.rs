//! A workload as a function from any input to one of its costs, for a search.

use anyhow::{Result, bail};
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_recorder::names::quoted;
use p2vlmc_recorder::{Counter, INSTRUCTIONS_IN_STEP, Job, Listing, Recorder, WantedStacks};
use p2vlmc_traces::{BuiltIn, Input, InputList, Inputs, Outcome};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// So many runs show whether a workload has steps.
const TRIAL_RUNS: u64 = 32;

pub struct Scorer<'a> {
    pub recorder: &'a Recorder<'a>,
    pub cost: Cost,
    /// A built-in cost needs one.
    pub counter: Option<Counter<'a>>,
    idle_jobs: Mutex<Vec<Job<'a>>>,
}

/// What one run came to.
pub struct Scored {
    pub outcome: Outcome,
    pub total: u64,
    pub words_drawn: u64,
    /// About how many instructions it took. For counted runs, it is the mean of those that were done together.
    pub work: u64,
}

/// With no name: steps if the runs are random and have any, and otherwise instructions.
pub fn cost_named(recorder: &Recorder<'_>, name: Option<&str>) -> Result<Cost> {
    let program = &recorder.program;
    let has_steps = || {
        anyhow::Ok(
            recorder.job().record(&Inputs::Seeded(0).of_runs(0..TRIAL_RUNS), 0)?.tally.steps > 0,
        )
    };
    let all = || Cost::all(program).chain(BuiltIn::ALL.map(Cost::BuiltIn));
    match name.map(|name| all().find(|cost| cost.name(program) == name).ok_or(name)) {
        None if !recorder.takes_files() && !program.functions.is_empty() && has_steps()? => {
            Ok(Cost::Steps)
        }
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

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Scorer<'a> {
    pub fn new(recorder: &'a Recorder<'a>, cost: Cost, counter: Option<Counter<'a>>) -> Self {
        Self { recorder, cost, counter, idle_jobs: Mutex::default() }
    }

    /// The instructions that the user's limit on steps stands for.
    pub fn limit(&self) -> u64 {
        Listing::within(self.recorder.limits, WantedStacks::None).limit
    }

    /// A run is stopped at about `limit` instructions. Several threads may call this at once.
    pub fn run(&self, inputs: Vec<Input>, limit: u64) -> Result<Vec<Scored>> {
        let (count, inputs) = (inputs.len(), InputList::Each(inputs));
        if let (Some(counter), Cost::BuiltIn(cost)) = (&self.counter, self.cost) {
            let counts =
                counter.count_listed(inputs, Listing { limit, stacks: WantedStacks::None })?;
            if !counts.counted.costs.contains(&cost) {
                bail!("the allocations of `{}` cannot be seen", self.recorder.workload.name);
            }
            let (work, rows) = (
                counts.work / count as u64,
                counts.counted.rows()?.into_iter().zip(counts.words_drawn),
            );
            return Ok(rows
                .map(|(row, words_drawn)| Scored {
                    outcome: row.outcome,
                    total: row.total(cost),
                    words_drawn,
                    work,
                })
                .collect());
        }
        let batch = self.with_job(limit, |job| job.record(&inputs, 0))?;
        let totals = match self.cost {
            Cost::Steps => batch.steps.clone(),
            named => Runs::new(&self.recorder.program, std::slice::from_ref(&batch.chunk))
                .map(|run| run.total(named))?,
        };
        let scored = |at: usize| Scored {
            outcome: batch.outcomes[at],
            total: totals[at],
            words_drawn: batch.words_drawn[at],
            work: batch.steps[at] * INSTRUCTIONS_IN_STEP,
        };
        Ok((0..count).map(scored).collect())
    }

    /// Why the run of this input panics or crashes, if it does.
    pub fn cause(&self, input: Input) -> Result<Option<String>> {
        let batch =
            self.with_job(self.limit(), |job| job.record(&InputList::Each(vec![input]), 0))?;
        Ok(batch.causes.into_iter().next().map(|own| own.1))
    }

    fn with_job<T>(&self, limit: u64, work: impl FnOnce(&mut Job<'a>) -> Result<T>) -> Result<T> {
        let idle = locked(&self.idle_jobs).pop();
        let mut job = idle.unwrap_or_else(|| self.recorder.job());
        job.limits.max_steps = limit.div_ceil(INSTRUCTIONS_IN_STEP);
        let result = work(&mut job)?;
        locked(&self.idle_jobs).push(job);
        Ok(result)
    }
}
