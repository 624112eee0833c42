//! Numbers the symbols, and packs the runs.

use super::ImportError;
use crate::store::{Chunk, ChunkWriter, Summary, Tally};
use crate::{Outcome, Program, Symbol};
use foldhash::HashMap;
use p2vlmc_sheet::{Cell, line_at};

pub const MAX_LABELS: usize = 1 << 22;
pub const CHUNK_STEPS: u64 = 1 << 21;
const RECENT_BITS: u32 = 13;

/// Numbers the labels in order of appearance.
pub struct Labels {
    texts: Vec<String>,
    /// An empty cell and the padding have no symbol.
    numbers: HashMap<Box<str>, Option<Symbol>>,
    /// Recent short cells, by their keys. That saves 30% of the time to import a long sequence of letters.
    recent: Box<[(u128, Option<Symbol>); 1 << RECENT_BITS]>,
    has_several_lines: bool,
}

impl Labels {
    pub fn new(padding: &str) -> Self {
        let numbers = ["", padding].into_iter().map(|text| (text.into(), None)).collect();
        Self {
            texts: Vec::new(),
            numbers,
            recent: Box::new([(0, None); 1 << RECENT_BITS]),
            has_several_lines: false,
        }
    }

    #[inline(always)]
    pub fn symbol(&mut self, cell: Cell<'_>) -> Option<Symbol> {
        let Some(key) = cell.key() else { return self.look_up(cell) };
        let word = key as u64 ^ ((key >> 64) as u64).rotate_left(23);
        let slot = (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        if self.recent[slot].0 != key {
            self.recent[slot] = (key, self.look_up(cell));
        }
        self.recent[slot].1
    }

    #[inline(never)]
    fn look_up(&mut self, cell: Cell<'_>) -> Option<Symbol> {
        let label = cell.text();
        self.numbers.get(label).copied().unwrap_or_else(|| {
            let symbol = Some(Symbol::new((Outcome::ALL.len() + self.texts.len()) as u32));
            self.has_several_lines |= label.contains(['\r', '\n']);
            self.numbers.insert(label.into(), symbol);
            self.texts.push(label.to_owned());
            symbol
        })
    }

    /// After each row, which starts at this offset.
    #[inline]
    pub fn check(&self, text: &str, start: usize) -> Result<(), ImportError> {
        if self.has_several_lines {
            let line = line_at(text, start);
            return Err(ImportError::Unclear(format!(
                "line {line} has a symbol of several lines; is a quote not closed?"
            )));
        }
        if self.texts.len() > MAX_LABELS { Err(ImportError::TooManySymbols) } else { Ok(()) }
    }
}

#[derive(Default)]
pub struct RunWriter {
    writer: ChunkWriter,
    tally: Tally,
    chunks: Vec<Chunk>,
    /// The runs and the steps that those have.
    packed: (u64, u64),
}

impl RunWriter {
    /// A run with no step is none.
    #[inline]
    pub fn add(&mut self, steps: &[Symbol]) {
        if !steps.is_empty() {
            self.tally.add_run(self.tally.runs, steps.len() as u64, Outcome::Returned, || None);
            self.writer.extend(steps, &[]);
            self.writer.extend(&[Outcome::Returned.symbol()], &[]);
        }
        if self.tally.steps - self.packed.1 >= CHUNK_STEPS {
            self.pack();
        }
    }

    fn pack(&mut self) {
        let (chunk, reached) = self.writer.finish(self.packed.0..self.tally.runs);
        self.tally.reached.extend(reached);
        self.chunks.push(chunk);
        self.packed = (self.tally.runs, self.tally.steps);
    }

    pub fn finish(
        mut self,
        name: &str,
        labels: Labels,
    ) -> Result<(Summary, Vec<Chunk>), ImportError> {
        if self.tally.runs == 0 {
            return Err(ImportError::Empty);
        } else if self.tally.runs > self.packed.0 {
            self.pack();
        }
        let (program, Self { tally, chunks, .. }) =
            (Program { labels: labels.texts, ..Program::default() }, self);
        Ok((Summary { name: name.to_owned(), program, tally, origin: None, counted: None }, chunks))
    }
}
