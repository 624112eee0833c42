//! Recorded runs, and what they answer exactly with no model.

use crate::{Error, Histogram};
use foldhash::HashMap;
use p2vlmc_traces::{Alphabet, Chunk, ChunkWriter, Event, Outcome, Program, Symbol, Value, Values};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

/// Something that a run adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cost {
    /// The locations that it visits.
    Steps,
    /// One of [`Program::costs`].
    Named(u32),
}

impl Cost {
    /// Steps, and then each named cost of the program.
    pub fn all(program: &Program) -> impl Iterator<Item = Self> + use<> {
        std::iter::once(Self::Steps).chain((0..program.costs.len() as u32).map(Self::Named))
    }

    /// What users call it.
    pub fn name(self, program: &Program) -> &str {
        match self {
            Self::Steps => "steps",
            Self::Named(cost) => &program.costs[cost as usize],
        }
    }

    fn index(self) -> usize {
        match self {
            Self::Steps => 0,
            Self::Named(cost) => cost as usize + 1,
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
}

impl Run<'_> {
    /// Its total for a cost.
    pub fn total(&self, cost: Cost) -> u64 {
        self.totals[cost.index()]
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

    /// Passes the symbols of `chunks` to `visit`, until it breaks. Returns whether it saw them all.
    pub fn read(
        &self,
        chunks: &[Chunk],
        mut visit: impl FnMut(&[Symbol], &mut Values<'_>) -> Result<ControlFlow<()>, Error>,
    ) -> Result<bool, Error> {
        for chunk in chunks {
            let flow = chunk.read(self.alphabet.events.len(), |symbols, values| {
                match visit(symbols, values) {
                    Ok(flow) => flow.map_break(Ok),
                    Err(error) => ControlFlow::Break(Err(error)),
                }
            })?;
            if let ControlFlow::Break(stop) = flow {
                return stop.map(|()| false);
            }
        }
        Ok(true)
    }

    /// Passes each run of a chunk to `visit`.
    pub fn each_run(&self, chunk: &Chunk, mut visit: impl FnMut(Run<'_>)) -> Result<(), Error> {
        let Alphabet { events, first_plain, first_step } = &self.alphabet;
        let costs = self.program.costs.len();
        // Every symbol adds one somewhere, which saves a branch. The last place is for the rest.
        let place = |event: &Event| match *event {
            Event::UnitCost(cost) => cost as usize + 1,
            _ => costs + 1,
        };
        let places: Vec<usize> = events[..*first_step as usize].iter().map(place).collect();
        let mut totals = vec![0u64; costs + 2];
        let mut amounts = vec![0u128; costs + 1];
        let (mut number, mut steps) = (chunk.runs.start, 0);
        self.read(std::slice::from_ref(chunk), |symbols, values| {
            for &symbol in symbols {
                steps += u64::from(symbol >= *first_step);
                if costs > 0 {
                    totals[places[(symbol as usize).min(places.len() - 1)]] += 1;
                }
                if symbol >= *first_plain {
                    continue;
                }
                match events[symbol as usize] {
                    Event::End(outcome) => {
                        totals[0] = std::mem::take(&mut steps);
                        for (cost, name) in (1..).zip(&self.program.costs) {
                            let total =
                                std::mem::take(&mut amounts[cost]) + u128::from(totals[cost]);
                            totals[cost] =
                                total.try_into().map_err(|_| Error::Overflow(name.clone()))?;
                        }
                        visit(Run { number, outcome, totals: &totals });
                        totals.fill(0);
                        number += 1;
                    }
                    event => {
                        if let (Event::Cost(cost), Some(Value::Amount(amount))) =
                            (event, values.next())
                        {
                            amounts[cost as usize + 1] += u128::from(amount);
                        }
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
            self.read(std::slice::from_ref(chunk), |symbols, values| {
                for part in symbols.split_inclusive(|&symbol| is_ending(symbol)) {
                    let unread = values.0;
                    let has_value = |&&s: &&Symbol| !is_ending(s) && s < self.alphabet.first_plain;
                    part.iter().filter(has_value).for_each(|_| _ = values.next());
                    let ended = u64::from(part.last().is_some_and(|&symbol| is_ending(symbol)));
                    if keep(number) {
                        writer.extend(part, &unread[..unread.len() - values.0.len()]);
                        kept += ended;
                    }
                    number += ended;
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
        let share = events.div_ceil(rayon::current_num_threads() as u64).max(1 << 20);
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

/// The outcomes come first among symbols and among locations alike.
pub const ENDINGS: u32 = Outcome::ALL.len() as u32;

#[inline]
pub fn is_ending(symbol: u32) -> bool {
    symbol < ENDINGS
}
