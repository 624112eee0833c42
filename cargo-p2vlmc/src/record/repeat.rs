//! Repeats recorded runs in a new process, to see whether they still take the same path.

use super::{Job, Recorder, run_name};
use anyhow::Result;
use p2vlmc_learner::Runs;
use p2vlmc_traces::{Event, Limits, Outcome, Program, Value};
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// This many of the first runs are repeated...
pub const REPEATED_RUNS: usize = 32;
/// ...each for at most this many steps...
const REPEATED_STEPS: u64 = 1 << 19;
/// ...and after the second, only while it has taken less than this many events and this long.
const MAX_EVENTS: usize = 1 << 19;
const MAX_TIME: Duration = Duration::from_secs(2);

/// A run's events, each with its amount if it is a cost.
type Path = Vec<(Event, u64)>;

/// Says where a repeat of one of the first `recorded` runs first parts from its record.
pub fn first_difference(recorder: &Recorder<'_>, recorded: &Runs<'_>) -> Result<Option<String>> {
    let max_steps = recorder.limits.max_steps.min(REPEATED_STEPS);
    let limits = Limits { max_steps, ..recorder.limits };
    let (mut job, since) = (Job::default(), Instant::now());
    // Backwards, so that state kept between runs is not what it was.
    for (done, (number, before)) in
        first_paths(recorded, max_steps)?.into_iter().enumerate().rev().enumerate()
    {
        if done >= 2 && since.elapsed() > MAX_TIME {
            break;
        }
        let number = recorded.chunks[0].runs.start + number as u64;
        if matches!(before.last(), Some((Event::End(Outcome::TimedOut | Outcome::Crashed), _))) {
            continue;
        }
        let chunks =
            [recorder.record(&mut job, number..number + 1, limits, &AtomicBool::new(false))?.chunk];
        let now = first_paths(&Runs::new(&recorder.program, &chunks), max_steps)?.remove(0);
        if let Some(difference) = difference((recorded.program, &before), (&recorder.program, &now))
        {
            return Ok(Some(format!("{} {difference}", run_name(Some(&recorder.inputs), number))));
        }
    }
    Ok(None)
}

/// The first runs, each as it would be under a limit of `max_steps`.
fn first_paths(runs: &Runs<'_>, max_steps: u64) -> Result<Vec<Path>> {
    let (mut paths, mut path) = (Vec::<Path>::new(), Path::new());
    let (mut steps, mut events) = (0, 0);
    runs.read(runs.chunks, |symbols, values| {
        for &symbol in symbols {
            let event = runs.alphabet.events[symbol as usize];
            let has_value = matches!(event, Event::Cost(_) | Event::Observation(_));
            let amount = match has_value.then(|| values.next()) {
                Some(Some(Value::Amount(amount))) => amount,
                _ => 0,
            };
            steps += u64::from(symbol >= runs.alphabet.first_step);
            if steps <= max_steps {
                path.push((event, amount));
            }
            if matches!(event, Event::End(_)) {
                path.extend((steps > max_steps).then_some((Event::End(Outcome::OverLimit), 0)));
                (steps, events) = (0, events + path.len());
                paths.push(std::mem::take(&mut path));
                if paths.len() == REPEATED_RUNS || (paths.len() >= 2 && events > MAX_EVENTS) {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(paths)
}

fn difference((old, before): (&Program, &Path), (new, now): (&Program, &Path)) -> Option<String> {
    let at =
        before.iter().zip(now).position(|(a, b)| a.1 != b.1 || !is_same((old, a.0), (new, b.0)))?;
    let last_block = now[..at].iter().rev().find(|event| matches!(event.0, Event::Block { .. }));
    let place = last_block.map_or("its start".to_owned(), |event| new.describe(event.0));
    let describe = |program: &Program, (event, amount): (Event, u64)| match event {
        Event::Cost(_) => format!("{} of {amount}", program.describe(event)),
        _ => program.describe(event),
    };
    Some(format!(
        "goes from {place} to {}, not to {}",
        describe(new, now[at]),
        describe(old, before[at])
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
