//! Recorded runs, and what they answer exactly with no model.

use crate::{Error, Histogram};
use foldhash::HashMap;
use p2vlmc_traces::{Alphabet, Chunk, ChunkWriter, Event, Outcome, Program, Symbol, Value, Values};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use wide::u32x8;

/// Each piece of a pass has tables of its own, so more would cost too much memory.
const MAX_PIECES: usize = 16;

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

impl Run<'_> {
    /// Its total for a cost.
    pub fn total(&self, cost: Cost) -> u64 {
        self.totals[cost.index()]
    }

    /// The last value that it gave for one of [`Program::observations`].
    pub fn observation(&self, name: u32) -> Option<&Observation> {
        self.observations[name as usize].as_ref()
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
        let Alphabet { events, first_plain, first_step } = &self.alphabet;
        let costs = self.program.costs.len();
        let mut amounts = vec![0u128; costs];
        let mut totals = vec![0; 1 + costs];
        let mut observations = vec![None; self.program.observations.len()];
        let mut number = chunk.runs.start;
        let mut specials = Vec::new();
        self.read(std::slice::from_ref(chunk), |symbols, values| {
            // The other symbols are only counted, which whole stretches of them can be at once.
            find_below(*first_plain, symbols, &mut specials);
            let mut start = 0;
            for end in specials.iter().copied().chain([symbols.len()]) {
                let stretch = &symbols[std::mem::replace(&mut start, end + 1)..end];
                totals[0] += stretch.iter().map(|s| u32::from(s >= first_step)).sum::<u32>() as u64;
                for (unit, amount) in (*first_plain..).zip(&mut amounts) {
                    *amount += stretch.iter().map(|&s| u32::from(s == unit)).sum::<u32>() as u128;
                }
                match symbols.get(end).map(|&symbol| events[symbol as usize]) {
                    Some(Event::End(outcome)) => {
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
                    Some(Event::Cost(cost)) => {
                        if let Some(Value::Amount(amount)) = values.next() {
                            amounts[cost as usize] += u128::from(amount);
                        }
                    }
                    Some(Event::Observation(name)) => {
                        observations[name as usize] = match values.next() {
                            Some(Value::Flag(flag)) => Some(Observation::Flag(flag)),
                            Some(Value::Number(number)) => Some(Observation::Number(number)),
                            Some(Value::Label(label)) => Some(Observation::Label(label.to_owned())),
                            Some(Value::Amount(_)) | None => None,
                        };
                    }
                    _ => {}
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

/// The positions of the symbols below `bound`, which are few.
fn find_below(bound: Symbol, symbols: &[Symbol], found: &mut Vec<usize>) {
    const BLOCK: usize = 32;
    found.clear();
    let (blocks, rest) = symbols.as_chunks::<BLOCK>();
    for (index, block) in blocks.iter().enumerate() {
        let mut marks = block.as_chunks().0.iter().rev().fold(0, |marks, &eight| {
            marks << 8 | u32x8::from(eight).simd_lt(u32x8::splat(bound)).to_bitmask()
        });
        while marks != 0 {
            found.push(BLOCK * index + marks.trailing_zeros() as usize);
            marks &= marks - 1;
        }
    }
    found.extend((symbols.len() - rest.len()..symbols.len()).filter(|&at| symbols[at] < bound));
}

/// The outcomes come first among symbols and among locations alike.
pub const ENDINGS: u32 = Outcome::ALL.len() as u32;

#[inline]
pub fn is_ending(symbol: u32) -> bool {
    symbol < ENDINGS
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn symbols_are_found_as_a_filter_finds_them(
            symbols in prop::collection::vec(0..40u32, 0..150),
            bound in 0..42u32,
        ) {
            let mut found = vec![7];
            find_below(bound, &symbols, &mut found);
            prop_assert_eq!(found, Vec::from_iter((0..symbols.len()).filter(|&at| symbols[at] < bound)));
        }
    }
}
