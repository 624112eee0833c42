//! Repeats recorded runs in a new process, to see whether they still take the same path.

use super::{Job, Recorder, run_name};
use anyhow::Result;
use p2vlmc_learner::Runs;
use p2vlmc_traces::{Alphabet, Event, Limits, Outcome, Program, Symbol, Value};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// At most this many of the first runs are repeated...
const REPEATED_RUNS: u64 = 1000;
/// ...each for at most this many steps and events...
const REPEATED_STEPS: u64 = 1 << 19;
const COMPARED_EVENTS: usize = 1 << 21;
/// ...and after the second, only while it has taken less than this many events and this long.
const MAX_EVENTS: u64 = 1 << 19;
const MAX_TIME: Duration = Duration::from_secs(2);

/// A run's events, and the amount of each that is a computed cost.
#[derive(Default)]
struct Path {
    symbols: Vec<Symbol>,
    amounts: Vec<u64>,
}

impl Path {
    fn events<'a>(&'a self, runs: &'a Runs<'_>) -> impl Iterator<Item = (Event, u64)> {
        let mut amounts = self.amounts.iter().copied();
        self.symbols.iter().map(move |&symbol| match runs.alphabet.events[symbol as usize] {
            event @ Event::Cost(_) => (event, amounts.next().unwrap_or(0)),
            event => (event, 0),
        })
    }

    fn ends_in(&self, outcome: Outcome) -> bool {
        self.symbols.last() == Some(&(outcome as Symbol))
    }
}

/// Says where a repeat of one of the first `recorded` runs first parts from its record.
pub fn first_difference(recorder: &Recorder<'_>, recorded: &Runs<'_>) -> Result<Option<String>> {
    let max_steps = recorder.limits.max_steps.min(REPEATED_STEPS);
    let limits = Limits { max_steps, ..recorder.limits };
    let paths = first_paths(recorded, max_steps)?;
    let (mut job, since) = (Job::default(), Instant::now());
    for (done, group) in groups(&paths).enumerate() {
        if done >= 2 && since.elapsed() > MAX_TIME {
            break;
        }
        let first = recorded.chunks[0].runs.start;
        let numbers = first + group.start as u64..first + group.end as u64;
        let batch = recorder.record(&mut job, numbers.clone(), limits, &AtomicBool::new(false))?;
        let repeated = &Runs::new(&recorder.program, std::slice::from_ref(&batch.chunk));
        let repeats = first_paths(repeated, max_steps)?;
        for ((number, before), mut now) in numbers.zip(&paths[group]).zip(repeats) {
            // A busy machine is not another path.
            now.symbols.pop_if(|last| *last == Outcome::TimedOut as Symbol);
            if let Some(how) = difference((recorded, before), (repeated, &now)) {
                return Ok(Some(format!("{} {how}", run_name(Some(&recorder.inputs), number))));
            }
        }
    }
    Ok(None)
}

/// Whether another run is repeated after the first `runs`, which have this many events.
pub fn repeats_more(runs: u64, events: u64) -> bool {
    runs < 2 || (runs < REPEATED_RUNS && events < MAX_EVENTS)
}

/// Ever larger groups of runs, from the last to the first, so that any state which is kept between
/// runs is not what it was. A run that hung or crashed need not end at the same step, and is left out.
fn groups(paths: &[Path]) -> impl Iterator<Item = Range<usize>> {
    let is_repeatable =
        |path: &Path| !path.ends_in(Outcome::TimedOut) && !path.ends_in(Outcome::Crashed);
    let mut left = paths;
    (1..).map_while(move |most| {
        let end = left.iter().rposition(is_repeatable)? + 1;
        let size =
            left[..end].iter().rev().take(most).take_while(|path| is_repeatable(path)).count();
        left = &left[..end - size];
        Some(end - size..end)
    })
}

/// The first runs, each as it would be under a limit of `max_steps`.
fn first_paths(runs: &Runs<'_>, max_steps: u64) -> Result<Vec<Path>> {
    let Alphabet { events: kinds, first_plain, first_step } = &runs.alphabet;
    let (mut paths, mut path) = (Vec::new(), Path::default());
    let (mut steps, mut events) = (0, 0);
    runs.read(runs.chunks, |symbols, values| {
        for &symbol in symbols {
            steps += u64::from(symbol >= *first_step);
            let is_kept = steps <= max_steps && path.symbols.len() < COMPARED_EVENTS;
            if symbol < *first_plain {
                if let Event::End(outcome) = kinds[symbol as usize] {
                    let outcome = if steps > max_steps { Outcome::OverLimit } else { outcome };
                    path.symbols.push(outcome as Symbol);
                    (steps, events) = (0, events + path.symbols.len() as u64);
                    paths.push(std::mem::take(&mut path));
                    if !repeats_more(paths.len() as u64, events) {
                        return Ok(ControlFlow::Break(()));
                    }
                    continue;
                }
                if let (Some(Value::Amount(amount)), true) = (values.next(), is_kept) {
                    path.amounts.push(amount);
                }
            }
            path.symbols.extend(is_kept.then_some(symbol));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(paths)
}

fn difference((old, before): (&Runs<'_>, &Path), (new, now): (&Runs<'_>, &Path)) -> Option<String> {
    let mut last_block = None;
    let (before, now) = before.events(old).zip(now.events(new)).find(|&(a, b)| {
        let differs = a.1 != b.1 || !is_same((old.program, a.0), (new.program, b.0));
        if !differs && matches!(b.0, Event::Block { .. }) {
            last_block = Some(b.0);
        }
        differs
    })?;
    let place = last_block.map_or("its start".to_owned(), |block| new.program.describe(block));
    let describe = |program: &Program, (event, amount): (Event, u64)| match event {
        Event::Cost(_) => format!("{} of {amount}", program.describe(event)),
        _ => program.describe(event),
    };
    Some(format!(
        "goes from {place} to {}, not to {}",
        describe(new.program, now),
        describe(old.program, before)
    ))
}

/// The two programs may number their functions and names differently.
fn is_same((old, before): (&Program, Event), (new, now): (&Program, Event)) -> bool {
    let same_function =
        |a: u32, b: u32| old.functions[a as usize].hash == new.functions[b as usize].hash;
    match (before, now) {
        (Event::Block { function: a, block }, Event::Block { function: b, block: other }) => {
            block == other && same_function(a, b)
        }
        (Event::Exit(a), Event::Exit(b)) | (Event::Resume(a), Event::Resume(b)) => {
            same_function(a, b)
        }
        (Event::Cost(a), Event::Cost(b)) | (Event::UnitCost(a), Event::UnitCost(b)) => {
            old.costs[a as usize] == new.costs[b as usize]
        }
        (Event::Observation(a), Event::Observation(b)) => {
            old.observations[a as usize] == new.observations[b as usize]
        }
        _ => matches!(before, Event::End(_)) && before == now,
    }
}
