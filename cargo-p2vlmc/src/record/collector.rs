//! Turns what a worker hands over into a chunk, and applies the limit on steps.

use super::Batch;
use super::grams::Grams;
use anyhow::{Context, Result, bail};
use p2vlmc_traces::Symbols;
use p2vlmc_traces::{Alphabet, ChunkWriter, GRAM, Outcome, Symbol, Tally, Value, Values};

/// Known grams go to the writer this many at a time.
const BURST: usize = 256;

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

    /// Takes events, but none past the end of the run `last_run`. `grams` is of the same worker.
    pub fn take(
        &mut self,
        (symbols, grams): (&Symbols, &mut Grams),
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
            let mut used = 0;
            if self.writer.gram_room() == GRAM && last_run == u64::MAX {
                used = self.take_known((symbols, grams), ids, &mut values)?;
            }
            if used == 0 {
                let gram = &ids[..ids.len().min(self.writer.gram_room())];
                used = self.take_gram((symbols, grams), gram, &mut values, last_run)?;
            }
            ids = &ids[used..];
        }
        Ok(())
    }

    /// Takes some whole grams that have come before, and returns how many ids that has used.
    #[inline(never)]
    fn take_known(
        &mut self,
        (symbols, grams): (&Symbols, &Grams),
        ids: &[u32],
        values: &mut Values<'_>,
    ) -> Result<usize> {
        // With no more events than there are steps left, the loop need not watch the limit.
        let allowed = (ids.len() as u64).min(self.max_steps - self.steps) as usize;
        let (segment, room) = (self.writer.segment(), self.writer.segment_room());
        let (mut numbers, mut count, mut steps) = ([0; BURST], 0, self.steps);
        for (ids, number) in ids[..allowed.min(room)].as_chunks().0.iter().zip(&mut numbers) {
            let Some(gram) = grams.get(ids, segment) else { break };
            (*number, count) = (gram.number, count + 1);
            if gram.special_places == 0 {
                steps += u64::from(gram.steps);
                continue;
            }
            let (mut specials, mut step_places) = (gram.special_places, gram.step_places);
            while specials != 0 {
                let (place, before) = (specials.trailing_zeros(), !specials & (specials - 1));
                self.steps = steps + u64::from((step_places & before).count_ones());
                self.take_special(symbols.translator()(ids[place as usize]), values)?;
                (steps, step_places, specials) =
                    (self.steps, step_places & !before, specials & (specials - 1));
            }
            steps += u64::from(step_places.count_ones());
            // Values fill the segment too.
            if self.kept_values.len() + allowed.min(GRAM * BURST) >= room {
                break;
            }
        }
        self.steps = steps;
        self.writer.repeat_grams(&numbers[..count], &self.kept_values);
        self.kept_values.clear();
        Ok(count * GRAM)
    }

    /// Returns how many ids it has used. A step past the limit becomes the end of its run.
    #[inline]
    fn take_gram(
        &mut self,
        (symbols, grams): (&Symbols, &mut Grams),
        ids: &[u32],
        values: &mut Values<'_>,
        last_run: u64,
    ) -> Result<usize> {
        let Alphabet { first_plain, first_step, .. } = symbols.alphabet;
        let (mut gram, mut used) = ([0; GRAM], ids.len());
        gram.iter_mut().zip(ids).for_each(|(symbol, &id)| *symbol = symbols.translator()(id));

        for (index, symbol) in gram[..used].iter_mut().enumerate() {
            self.steps += u64::from(*symbol >= first_step);
            if self.steps > self.max_steps {
                *symbol = Outcome::OverLimit as Symbol;
                self.is_past_limit = true;
                self.steps = self.max_steps;
            }
            if *symbol < first_plain {
                self.take_special(*symbol, values)?;
                if self.is_past_limit || self.next_run() > last_run {
                    used = index + 1;
                    break;
                }
            }
        }
        self.writer.extend(&gram[..used], &self.kept_values);
        self.kept_values.clear();
        if let (false, Ok(ids)) = (self.is_past_limit, ids[..used].try_into()) {
            grams.remember(ids, gram, &symbols.alphabet, &self.writer);
        }
        Ok(used)
    }

    #[inline]
    fn take_special(&mut self, symbol: Symbol, values: &mut Values<'_>) -> Result<()> {
        const DAMAGED: &str =
            "the recording is damaged; does the workload write through a wild pointer, or fork?";
        match Outcome::ALL.get(symbol as usize) {
            _ if symbol == Symbols::UNKNOWN => bail!(DAMAGED),
            Some(Outcome::Panicked) => {
                let Some(Value::Label(message)) = values.next() else { bail!(DAMAGED) };
                self.end_run(Outcome::Panicked, || {
                    (!message.is_empty()).then(|| message.to_owned())
                });
            }
            Some(&outcome) => self.end_run(outcome, || None),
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
        self.writer.extend(&[outcome as Symbol], &[]);
        self.end_run(outcome, || cause);
    }

    #[inline]
    fn end_run(&mut self, outcome: Outcome, cause: impl FnOnce() -> Option<String>) {
        let steps = std::mem::take(&mut self.steps);
        self.tally.add_run(self.next_run(), steps, outcome, cause);
        self.steps_by_run.push(steps);
    }

    pub fn finish(&mut self) -> Batch {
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
