//! Repeats recorded runs in a new process, to see whether they still take the same path.

use crate::{Recorder, run_name};
use anyhow::Result;
use p2vlmc_traces::{Alphabet, Chunk, Event, FunctionId, Inputs, Outcome, Program, Run, Value};
use std::ops::Range;
use std::time::{Duration, Instant};

/// At most this many of the first runs are repeated...
const REPEATED_RUNS: usize = 1000;
/// ...each for at most this many steps and events...
const REPEATED_STEPS: u64 = 1 << 19;
const COMPARED_EVENTS: usize = 1 << 21;
/// ...and after the second, only while it has taken less than this many events and this long.
const MAX_EVENTS: usize = 1 << 19;
const MAX_TIME: Duration = Duration::from_secs(2);

/// The first runs of a sample, as many as are worth repeating.
pub struct FirstRuns<'a> {
    program: &'a Program,
    alphabet: Alphabet,
    inputs: &'a Inputs,
    first_number: Option<u64>,
    runs: Vec<Run>,
    events: usize,
}

/// An event, and its amount if it is a computed cost.
type Step = (Event, u64);

impl<'a> FirstRuns<'a> {
    /// None yet, of a sample of this program and these inputs.
    pub fn new(program: &'a Program, inputs: &'a Inputs) -> Self {
        Self {
            program,
            alphabet: program.alphabet(),
            inputs,
            first_number: None,
            runs: Vec::new(),
            events: 0,
        }
    }

    /// Keeps what it still wants of the sample's next chunk.
    pub fn add(&mut self, chunk: &Chunk) -> Result<()> {
        let wants_more = |runs, events| runs < 2 || (runs < REPEATED_RUNS && events < MAX_EVENTS);
        if !wants_more(self.runs.len(), self.events) {
            return Ok(());
        }
        self.first_number.get_or_insert(chunk.runs.start);
        let mut count = self.runs.len();
        let counted = |run: &Run| {
            (count, self.events) = (
                count + 1,
                self.events + run.strands.iter().map(|own| own.symbols().len() + 1).sum::<usize>(),
            );
            wants_more(count, self.events)
        };
        let input = |run| self.inputs.of_run(run);
        self.runs.extend(chunk.unpack(
            &self.alphabet,
            chunk.runs.start,
            COMPARED_EVENTS,
            input,
            counted,
        )?);
        Ok(())
    }

    /// Repeats them on `inputs`, and says in words where one first parts from its record.
    ///
    /// `inputs` are the sample's own, but a corpus may have moved to another folder.
    pub fn first_difference(
        &self,
        recorder: &Recorder<'_>,
        inputs: &Inputs,
    ) -> Result<Option<String>> {
        let (mut job, since) = (recorder.job(), Instant::now());
        let max_steps = recorder.limits.max_steps.min(REPEATED_STEPS);
        job.limits.max_steps = max_steps;
        let (alphabet, first) = (recorder.program.alphabet(), self.first_number.unwrap_or(0));
        for (done, group) in groups(&self.runs, max_steps).enumerate() {
            if done >= 2 && since.elapsed() > MAX_TIME {
                break;
            }
            let numbers = first + group.start as u64..first + group.end as u64;
            let chunk = job.record(&inputs.of_runs(numbers.clone()), numbers.start)?.chunk;
            let input = |run| inputs.of_run(run);
            let repeats =
                chunk.unpack(&alphabet, numbers.start, COMPARED_EVENTS, input, |_| true)?;
            for ((number, before), now) in numbers.zip(&self.runs[group]).zip(&repeats) {
                // Threads may share out the same work in another way, so only their sum is compared.
                if before.strands.len().max(now.strands.len()) > 1 {
                    let [was, is] = [before, now].map(|run| run.measurements.steps);
                    if was == is || was > max_steps || now.outcome == Outcome::TimedOut {
                        continue;
                    }
                    let name = run_name(Some(inputs), number);
                    return Ok(Some(format!("{name} takes {is} steps on its threads, not {was}")));
                }
                let before = path(before, &self.alphabet, max_steps);
                // A busy machine is not another path.
                let now = path(now, &alphabet, max_steps)
                    .filter(|step| step.0 != Event::End(Outcome::TimedOut));
                if let Some(how) = difference((self.program, before), (&recorder.program, now)) {
                    return Ok(Some(format!("{} {how}", run_name(Some(inputs), number))));
                }
            }
        }
        Ok(None)
    }
}

/// How the run would have ended under a limit of `max_steps`.
fn outcome_under(run: &Run, max_steps: u64) -> Outcome {
    if run.measurements.steps > max_steps { Outcome::OverLimit } else { run.outcome }
}

/// The run's events and its end, as they would be under a limit of `max_steps`.
fn path<'a>(run: &'a Run, alphabet: &'a Alphabet, max_steps: u64) -> impl Iterator<Item = Step> {
    let mut steps = 0;
    let events = run.strands[0].events(alphabet).map_while(move |(event, value)| {
        steps += u64::from(matches!(event, Event::Block { .. }));
        (steps <= max_steps)
            .then_some((event, if let Some(Value::Amount(amount)) = value { amount } else { 0 }))
    });
    events.chain([(Event::End(outcome_under(run, max_steps)), 0)])
}

/// Ever larger groups of runs, from the last to the first, so that any state which is kept between
/// runs is not what it was. A run that hung or crashed need not end at the same step, and is left out.
fn groups(runs: &[Run], max_steps: u64) -> impl Iterator<Item = Range<usize>> {
    let is_repeatable = move |run: &Run| {
        !matches!(outcome_under(run, max_steps), Outcome::TimedOut | Outcome::Crashed)
    };
    let mut left = runs;
    (1..).map_while(move |most| {
        let end = left.iter().rposition(is_repeatable)? + 1;
        let size = left[..end].iter().rev().take(most).take_while(|run| is_repeatable(run)).count();
        left = &left[..end - size];
        Some(end - size..end)
    })
}

fn difference(
    (old, before): (&Program, impl Iterator<Item = Step>),
    (new, now): (&Program, impl Iterator<Item = Step>),
) -> Option<String> {
    let mut last_block = None;
    let (before, now) = before.zip(now).find(|&(a, b)| {
        let differs = a.1 != b.1 || !is_same((old, a.0), (new, b.0));
        if !differs && matches!(b.0, Event::Block { .. }) {
            last_block = Some(b.0);
        }
        differs
    })?;
    let place = last_block.map_or("its start".to_owned(), |block| new.describe(block));
    let describe = |program: &Program, (event, amount): Step| match event {
        Event::Cost(_) => format!("{} of {amount}", program.describe(event)),
        _ => program.describe(event),
    };
    Some(format!("goes from {place} to {}, not to {}", describe(new, now), describe(old, before)))
}

/// The two programs may number their functions and names differently.
fn is_same((old, before): (&Program, Event), (new, now): (&Program, Event)) -> bool {
    let same_function = |a: FunctionId, b: FunctionId| old[a].hash.matches(new[b].hash);
    match (before, now) {
        (Event::Block { function: a, block }, Event::Block { function: b, block: other }) => {
            block == other && same_function(a, b)
        }
        (Event::Exit(a), Event::Exit(b)) | (Event::Resume(a), Event::Resume(b)) => {
            same_function(a, b)
        }
        (Event::Cost(a), Event::Cost(b)) | (Event::UnitCost(a), Event::UnitCost(b)) => {
            old[a] == new[b]
        }
        (Event::Observation(a), Event::Observation(b)) => old[a] == new[b],
        _ => matches!(before, Event::End(_)) && before == now,
    }
}
