//! Recorded runs, and what they answer exactly with no model.

use crate::{Error, Histogram};
use foldhash::HashMap;
use p2vlmc_traces::BuiltIn;
use p2vlmc_traces::{Alphabet, Chunk, ChunkWriter, CostId, Event, Events, FormatError};
use p2vlmc_traces::{ObservationId, Outcome, Part, Program, Symbol, Value};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

/// Each piece of a pass has tables of its own, so more would cost too much memory.
const MAX_PIECES: usize = 16;

/// Something that a run adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cost {
    /// The locations that it visits.
    Steps,
    /// One of [`Program::costs`].
    Named(CostId),
    /// One that is measured from outside the run. Events hold none of it.
    BuiltIn(BuiltIn),
}

impl Cost {
    /// Steps, and then each named cost of the program.
    pub fn all(program: &Program) -> impl Iterator<Item = Self> + use<> {
        std::iter::once(Self::Steps).chain(CostId::first(program.costs.len()).map(Self::Named))
    }

    /// What users call it.
    pub fn name(self, program: &Program) -> &str {
        match self {
            Self::Steps => "steps",
            Self::Named(cost) => &program[cost],
            Self::BuiltIn(cost) => cost.name(),
        }
    }
}

/// Some runs of a program.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    /// The program.
    pub program: &'a Program,
    /// Its events by symbol.
    pub alphabet: Alphabet,
    /// The runs, in order.
    pub chunks: &'a [Chunk],
}

/// What one run came to.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// Its number.
    pub number: u64,
    /// How it ended.
    pub outcome: Outcome,
    totals: &'a [u64],
    observations: &'a [Option<Observation>],
}

/// A value from `observe!`.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
pub enum Observation {
    /// A boolean.
    Flag(bool),
    /// A number.
    Number(f64),
    /// A label.
    Label(String),
}

impl Observation {
    #[inline]
    fn of(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Flag(flag) => Some(Self::Flag(flag)),
            Value::Number(number) => Some(Self::Number(number)),
            Value::Label(label) => Some(Self::Label(label.to_owned())),
            Value::Amount(_) => None,
        }
    }
}

impl Run<'_> {
    /// What its events add up to for a cost.
    pub fn total(&self, cost: Cost) -> u64 {
        match cost {
            Cost::Steps => self.totals[0],
            Cost::Named(cost) => self.totals[1 + cost.index()],
            Cost::BuiltIn(_) => 0,
        }
    }

    /// The last value that it gave for one of [`Program::observations`].
    pub fn observation(&self, name: ObservationId) -> Option<&Observation> {
        self.observations[name.index()].as_ref()
    }
}

impl<'a> Runs<'a> {
    /// A view of these chunks.
    pub fn new(program: &'a Program, chunks: &'a [Chunk]) -> Self {
        Self { program, alphabet: program.alphabet(), chunks }
    }

    /// The number of runs.
    pub fn count(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.runs.end - chunk.runs.start).sum()
    }

    /// Passes the events of `chunks` to `visit`, until it breaks. Returns whether it saw them all.
    pub fn read(
        &self,
        chunks: &[Chunk],
        mut visit: impl FnMut(&mut Events<'_>) -> Result<ControlFlow<()>, Error>,
    ) -> Result<bool, Error> {
        read_each(chunks, |chunk| chunk.read(&self.alphabet, |events| stop_on_error(visit(events))))
    }

    /// As [`Self::read`], and faster, for a reader that wants no value.
    pub fn read_symbols(
        &self,
        chunks: &[Chunk],
        mut visit: impl FnMut(&[Symbol]) -> Result<ControlFlow<()>, Error>,
    ) -> Result<bool, Error> {
        read_each(chunks, |chunk| {
            chunk.read_symbols(&self.alphabet, |symbols| stop_on_error(visit(symbols)))
        })
    }

    /// What `extract` takes from each run, in order.
    pub fn map<T: Send>(&self, extract: impl Fn(Run<'_>) -> T + Sync) -> Result<Vec<T>, Error> {
        let of_chunk = |chunk| {
            let mut all = Vec::new();
            self.each_run(chunk, |run| all.push(extract(run))).map(|()| all)
        };
        let parts: Vec<Vec<T>> = self.chunks.par_iter().map(of_chunk).collect::<Result<_, _>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn each_run(&self, chunk: &Chunk, mut visit: impl FnMut(Run<'_>)) -> Result<(), Error> {
        let Alphabet { first_plain, first_step, .. } = self.alphabet;
        let costs = self.program.costs.len();
        let mut amounts = vec![0u128; costs];
        let mut totals = vec![0; 1 + costs];
        let mut observations = vec![None; self.program.observations.len()];
        let mut number = chunk.runs.start;
        self.read(std::slice::from_ref(chunk), |events| {
            for part in events {
                match part {
                    // These are only counted, which the compiler does several symbols at a time.
                    Part::Plain(symbols) => {
                        totals[0] +=
                            symbols.iter().map(|&s| u32::from(s >= first_step)).sum::<u32>() as u64;
                        for (cost, amount) in (0..).zip(&mut amounts) {
                            let unit = first_plain + cost;
                            *amount +=
                                symbols.iter().map(|&s| u32::from(s == unit)).sum::<u32>() as u128;
                        }
                    }
                    Part::Valued(symbol, value) => match (self.alphabet[symbol], value) {
                        (Event::Cost(cost), Value::Amount(amount)) => {
                            amounts[cost.index()] += u128::from(amount);
                        }
                        (Event::Observation(name), _) => {
                            observations[name.index()] = Observation::of(value);
                        }
                        _ => {}
                    },
                    Part::End(outcome) => {
                        for (cost, name) in self.program.costs.iter().enumerate() {
                            let total = std::mem::take(&mut amounts[cost]).try_into();
                            totals[1 + cost] = total.map_err(|_| Error::Overflow(name.clone()))?;
                        }
                        visit(Run {
                            number,
                            outcome,
                            totals: &totals,
                            observations: &observations,
                        });
                        observations.fill(None);
                        (totals[0], number) = (0, number + 1);
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(())
    }

    /// The histogram of each of these costs.
    pub fn histograms(&self, costs: &[Cost]) -> Result<Vec<Histogram>, Error> {
        type Counts = Vec<HashMap<(u64, Outcome), u64>>;
        let empty = || vec![HashMap::default(); costs.len()];
        let count = |mut counts: Counts, chunk| {
            self.each_run(chunk, |run| {
                for (counts, &cost) in counts.iter_mut().zip(costs) {
                    *counts.entry((run.total(cost), run.outcome)).or_default() += 1;
                }
            })?;
            Ok::<_, Error>(counts)
        };
        let parts: Vec<Counts> =
            self.chunks.par_iter().try_fold(empty, count).collect::<Result<_, _>>()?;
        let of_cost = |index: usize| {
            let counts = parts.iter().flat_map(|part| &part[index]);
            counts.map(|(&(total, outcome), &count)| (total, outcome, count)).collect()
        };
        Ok((0..costs.len()).map(of_cost).collect())
    }

    /// The runs whose numbers `keep` accepts, numbered afresh.
    pub fn select(&self, keep: impl Fn(u64) -> bool + Sync) -> Result<Vec<Chunk>, Error> {
        let select_from = |chunk: &Chunk| {
            let mut writer = ChunkWriter::default();
            let (mut number, mut kept) = (chunk.runs.start, 0);
            let mut is_kept = !chunk.is_empty() && keep(number);
            self.read(std::slice::from_ref(chunk), |events| {
                for part in events {
                    match part {
                        Part::End(outcome) => {
                            if is_kept {
                                writer.extend(&[outcome.symbol()], &[]);
                                kept += 1;
                            }
                            number += 1;
                            is_kept = chunk.runs.contains(&number) && keep(number);
                        }
                        _ if !is_kept => {}
                        Part::Plain(symbols) => writer.extend(symbols, &[]),
                        Part::Valued(symbol, value) => writer.push_valued(symbol, value),
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok(writer.finish(0..kept).0)
        };
        let mut chunks: Vec<Chunk> =
            self.chunks.par_iter().map(select_from).collect::<Result<_, Error>>()?;
        chunks.retain(|chunk| !chunk.is_empty());
        let mut first = 0;
        for chunk in &mut chunks {
            chunk.runs = first..first + chunk.runs.end;
            first = chunk.runs.end;
        }
        Ok(chunks)
    }

    /// Consecutive chunks of about equal work for each thread.
    pub(crate) fn pieces(&self) -> Vec<&'a [Chunk]> {
        let events: u64 = self.chunks.iter().map(Chunk::len).sum();
        let share =
            events.div_ceil(rayon::current_num_threads().min(MAX_PIECES) as u64).max(1 << 20);
        let (mut pieces, mut start, mut size) = (Vec::new(), 0, 0);
        for (index, chunk) in self.chunks.iter().enumerate() {
            size += chunk.len();
            if size >= share || index + 1 == self.chunks.len() {
                pieces.push(&self.chunks[start..=index]);
                (start, size) = (index + 1, 0);
            }
        }
        pieces
    }
}

/// A reader stops either because it has seen enough, or with an error.
type Flow = ControlFlow<Result<(), Error>>;

#[inline]
fn stop_on_error(visited: Result<ControlFlow<()>, Error>) -> Flow {
    visited.map_or_else(|error| ControlFlow::Break(Err(error)), |flow| flow.map_break(Ok))
}

/// Returns whether every chunk was read to its end.
fn read_each(
    chunks: &[Chunk],
    mut read: impl FnMut(&Chunk) -> Result<Flow, FormatError>,
) -> Result<bool, Error> {
    for chunk in chunks {
        if let ControlFlow::Break(stop) = read(chunk)? {
            return stop.map(|()| false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selected_runs_keep_their_own_values() {
        let one = |name: &str| vec![name.to_owned()];
        let program = Program {
            costs: one("bytes"),
            observations: one("n"),
            labels: one("a"),
            ..Program::default()
        };
        let (cost, name, alphabet) = (CostId::new(0), ObservationId::new(0), program.alphabet());
        let symbol = |event| alphabet.iter().find(|own| own.1 == event).unwrap().0;
        let mut writer = ChunkWriter::default();
        for run in 0..3000 {
            writer.push_valued(symbol(Event::Cost(cost)), Value::Amount(run));
            writer.extend(&vec![alphabet.first_step; run as usize % 7], &[]);
            writer.push_valued(symbol(Event::Observation(name)), Value::Number(run as f64));
            writer.extend(&[symbol(Event::UnitCost(cost)), Outcome::Erred.symbol()], &[]);
        }
        let chunks = [writer.finish(0..3000).0];
        let selected = Runs::new(&program, &chunks).select(|run| run % 3 == 1).unwrap();

        let found = Runs::new(&program, &selected).map(|run| {
            let totals = [Cost::Steps, Cost::Named(cost)].map(|cost| run.total(cost));
            (run.number, totals, run.observation(name).cloned())
        });
        let expected =
            |run: u64| (run / 3, [run % 7, run + 1], Some(Observation::Number(run as f64)));
        assert_eq!(found.unwrap(), Vec::from_iter((1..3000).step_by(3).map(expected)));
    }
}
