//! Turns what a worker hands over into a chunk, and applies the limit on steps.

use super::Batch;
use super::symbols::{Symbols, UNKNOWN};
use anyhow::{Context, Result, bail};
use p2vlmc_traces::{ChunkWriter, Outcome, Symbol, Tally, Value, Values};

/// Events are translated in slices that stay in the fastest cache until they are encoded. Only full
/// ones are, so the bytes of a chunk do not depend on when its events were handed over.
const SLICE: usize = 1 << 11;

#[derive(Default)]
pub struct Collector {
    writer: ChunkWriter,
    tally: Tally,
    steps_by_run: Vec<u64>,
    first_run: u64,
    max_steps: u64,
    /// The current run's steps.
    steps: u64,
    /// Whether the worker is still in a run that has been ended here, at the limit.
    is_past_limit: bool,
    slice: Vec<Symbol>,
    kept_values: Vec<u8>,
}

impl Collector {
    pub fn begin(&mut self, first_run: u64, max_steps: u64) {
        (self.first_run, self.max_steps) = (first_run, max_steps);
    }

    /// The first run that has not ended.
    pub fn next_run(&self) -> u64 {
        self.first_run + self.tally.runs
    }

    /// Whether the worker is in a run that has been ended here. It is then expected to be stopped.
    pub fn gives_up_on_worker(&mut self) -> bool {
        std::mem::take(&mut self.is_past_limit)
    }

    /// Takes events, but none past the end of the run `last_run`.
    pub fn take(
        &mut self,
        symbols: &Symbols,
        mut ids: &[u32],
        values: &[u8],
        last_run: u64,
    ) -> Result<()> {
        let mut values = Values(values);

        while !ids.is_empty() && self.next_run() <= last_run {
            if self.is_past_limit {
                ids = self.skip_run(symbols, ids, &mut values);
                continue;
            }
            let mut slice = std::mem::take(&mut self.slice);
            let start = slice.len();
            slice.resize(SLICE.min(start + ids.len()), 0);
            let count = self.translate(
                symbols,
                &ids[..slice.len() - start],
                &mut slice[start..],
                &mut values,
                last_run,
            )?;
            slice.truncate(start + count);
            self.slice = slice;
            self.encode_from(SLICE);
            ids = &ids[count..];
        }
        Ok(())
    }

    /// Encodes the slice, if it has at least this many symbols.
    fn encode_from(&mut self, least: usize) {
        if self.slice.len() >= least {
            self.writer.extend(&self.slice, &self.kept_values);
            self.slice.clear();
            self.kept_values.clear();
        }
    }

    /// Returns how many ids it has used. A step past the limit becomes the end of its run.
    fn translate(
        &mut self,
        symbols: &Symbols,
        ids: &[u32],
        slice: &mut [Symbol],
        values: &mut Values<'_>,
        last_run: u64,
    ) -> Result<usize> {
        let symbol_of = symbols.translator();
        let (first_plain, first_step) = (symbols.alphabet.first_plain, symbols.alphabet.first_step);
        // With no more events than there are steps left, the loop need not watch the limit.
        let steps_left = self.max_steps - self.steps;
        if steps_left == 0 && symbol_of(ids[0]) >= first_step {
            slice[0] = Outcome::OverLimit as Symbol;
            self.end_run(self.steps, Outcome::OverLimit, || None);
            self.is_past_limit = true;
            return Ok(1);
        }
        let ids = &ids[..(ids.len() as u64).min(steps_left.max(1)) as usize];

        let mut steps = self.steps;
        for (index, (&id, slot)) in ids.iter().zip(slice).enumerate() {
            let symbol = symbol_of(id);
            *slot = symbol;
            steps += u64::from(symbol >= first_step);
            if symbol < first_plain {
                self.steps = steps;
                self.take_special(symbol, values)?;
                steps = self.steps;
                if self.next_run() > last_run {
                    return Ok(index + 1);
                }
            }
        }
        self.steps = steps;
        Ok(ids.len())
    }

    #[inline(never)]
    fn take_special(&mut self, symbol: Symbol, values: &mut Values<'_>) -> Result<()> {
        const DAMAGED: &str =
            "the recording is damaged; does the workload write through a wild pointer, or fork?";
        match Outcome::ALL.get(symbol as usize) {
            _ if symbol == UNKNOWN => bail!(DAMAGED),
            Some(Outcome::Panicked) => {
                let Some(Value::Label(message)) = values.next() else { bail!(DAMAGED) };
                self.end_run(self.steps, Outcome::Panicked, || {
                    (!message.is_empty()).then(|| message.to_owned())
                });
            }
            Some(&outcome) => self.end_run(self.steps, outcome, || None),
            None => {
                let unread = values.0;
                values.next().context(DAMAGED)?;
                self.kept_values.extend_from_slice(&unread[..unread.len() - values.0.len()]);
            }
        }
        Ok(())
    }

    /// Passes over the rest of a run, and returns what follows it.
    fn skip_run<'a>(
        &mut self,
        symbols: &Symbols,
        ids: &'a [u32],
        values: &mut Values<'_>,
    ) -> &'a [u32] {
        let (symbol_of, first_plain) = (symbols.translator(), symbols.alphabet.first_plain);
        for (index, symbol) in
            ids.iter().map(|&id| symbol_of(id)).enumerate().filter(|s| s.1 < first_plain)
        {
            let outcome = Outcome::ALL.get(symbol as usize);
            if matches!(outcome, None | Some(Outcome::Panicked)) {
                values.next();
            }
            if outcome.is_some() {
                self.is_past_limit = false;
                return &ids[index + 1..];
            }
        }
        &[]
    }

    /// Ends the current run, which its worker cannot.
    pub fn cut_off(&mut self, outcome: Outcome, cause: Option<String>) {
        self.slice.push(outcome as Symbol);
        self.encode_from(SLICE);
        self.end_run(self.steps, outcome, || cause);
    }

    #[inline]
    fn end_run(&mut self, steps: u64, outcome: Outcome, cause: impl FnOnce() -> Option<String>) {
        self.tally.add_run(self.next_run(), steps, outcome, cause);
        self.steps_by_run.push(steps);
        self.steps = 0;
    }

    pub fn finish(&mut self) -> Batch {
        self.encode_from(0);
        let (chunk, reached) = self.writer.finish(self.first_run..self.next_run());
        let tally = Tally { reached, ..std::mem::take(&mut self.tally) };
        Batch {
            chunk,
            tally,
            steps: std::mem::take(&mut self.steps_by_run),
            nanoseconds: Vec::new(),
        }
    }
}
