//! The columns that every table has: steps, the outcome, named costs and observations.

use crate::cells::{LabelBuffer, as_number};
use crate::{Error, Mark, Measure, Property};
use foldhash::HashSet;
use p2vlmc_traces::{Alphabet, Chunk, Event, Part, Summary, Value};
use rayon::prelude::*;
use std::ops::ControlFlow;

/// A column with more labels holds ids, which tell nothing of another run.
const MAX_LABELS: usize = 500;

/// What the runs gave for one observation.
#[derive(Clone, Default)]
struct Seen {
    has_numbers: bool,
    has_words: bool,
    /// A number that is not finite, or too large.
    has_unfit: bool,
    is_repeated: bool,
    /// Numbers too, up to one more than is allowed.
    labels: HashSet<String>,
}

/// For the runs before `end`. Also returns the observations with values that a network cannot hold.
pub fn totals(
    summary: &Summary,
    chunks: &[Chunk],
    end: u64,
) -> Result<(Vec<Property>, Vec<String>), Error> {
    let Summary { program, tally, .. } = summary;
    let mut all =
        vec![Property::new("steps", Measure::Steps), Property::new("outcome", Measure::Outcome)];
    for cost in program.costs_in(tally).map(|cost| &program[cost]) {
        all.push(Property::new(cost, Measure::Total(Mark::Cost(cost.clone()))));
    }
    let (alphabet, count) = (program.alphabet(), program.observations.len());
    let observed: Vec<_> = program.observations_in(tally).collect();
    let surveyed = chunks.par_iter().filter(|chunk| !observed.is_empty() && chunk.runs.start < end);
    let seen = (surveyed.map(|chunk| survey(chunk, &alphabet, count, end))).try_reduce(
        || vec![Seen::default(); count],
        |a, b| Ok(a.into_iter().zip(b).map(Seen::both).collect()),
    )?;
    let mut unfit = Vec::new();
    for index in observed {
        let (name, seen) = (&program[index], &seen[index.index()]);
        let (is_once, has_labels) =
            (!seen.is_repeated, seen.has_words && (1..=MAX_LABELS).contains(&seen.labels.len()));
        let is_kept = has_labels || seen.has_numbers;
        if is_kept {
            let measure = Measure::Observation { name: name.clone(), is_once, has_labels };
            all.push(Property::new(name, measure));
        }
        if !is_kept || seen.has_unfit || (seen.has_words && !has_labels) {
            unfit.push(name.clone());
        }
    }
    // The user's names come before that of the outcome.
    let (mut taken, last) = (HashSet::from_iter([String::new()]), all.len());
    [0].into_iter()
        .chain(2..last)
        .chain([1])
        .for_each(|at| make_unique(&mut all[at].name, &mut taken));
    Ok((all, unfit))
}

pub fn make_unique(name: &mut String, taken: &mut HashSet<String>) {
    while !taken.insert(name.clone()) {
        *name += "'";
    }
}

fn survey(chunk: &Chunk, alphabet: &Alphabet, count: usize, end: u64) -> Result<Vec<Seen>, Error> {
    let (mut seen, mut given_in, mut run) =
        (vec![Seen::default(); count], vec![None; count], chunk.runs.start);
    let mut buffer = LabelBuffer::new();
    let _ = chunk.read(alphabet, |events| {
        for part in events {
            if let Part::End(_) = part {
                run += 1;
            } else if let Part::Valued(symbol, value) = part
                && let Event::Observation(name) = alphabet[symbol]
                && run < end
            {
                let seen = &mut seen[name.index()];
                seen.is_repeated |= given_in[name.index()].replace(run) == Some(run);
                seen.has_numbers |= as_number(value).is_some();
                seen.has_unfit |= matches!(value, Value::Number(_)) && as_number(value).is_none();
                seen.has_words |= !matches!(value, Value::Number(_));
                if seen.labels.len() <= MAX_LABELS {
                    seen.labels.extend(buffer.set(value).map(str::to_owned));
                }
            }
        }
        ControlFlow::<()>::Continue(())
    })?;
    Ok(seen)
}

impl Seen {
    fn both((mut one, other): (Self, Self)) -> Self {
        if one.labels.len() <= MAX_LABELS {
            one.labels.extend(other.labels);
        }
        Self {
            has_numbers: one.has_numbers || other.has_numbers,
            has_words: one.has_words || other.has_words,
            has_unfit: one.has_unfit || other.has_unfit,
            is_repeated: one.is_repeated || other.is_repeated,
            labels: one.labels,
        }
    }
}
