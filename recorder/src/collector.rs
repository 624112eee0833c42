//! Turns what a worker hands over into a chunk, and applies the limit on steps.

use crate::Batch;
use crate::grams::Grams;
use anyhow::{Context, Result};
use p2vlmc_traces::{Alphabet, ChunkWriter, GRAM, Outcome, Part, ProbeId};
use p2vlmc_traces::{Symbol, Symbols, Tally, Values, split_cause};

/// Known grams go to the writer this many at a time.
const BURST: usize = 256;
/// A panic with no place may have another message in each run.
const MOST_CAUSES: usize = 64;

#[derive(Default)]
pub struct Collector {
    writer: ChunkWriter,
    tally: Tally,
    /// The steps of each run that has ended.
    ended_steps: Vec<u64>,
    outcomes: Vec<Outcome>,
    doubtful: Vec<u64>,
    causes: Vec<(u64, String)>,
    first_run: u64,
    max_steps: u64,
    /// The current run's steps.
    steps: u64,
    /// Whether the worker is still in a run that has been ended here, at the limit.
    is_past_limit: bool,
    kept_values: Vec<u8>,
    /// Whether a batch has been begun and not finished.
    is_open: bool,
}

impl Collector {
    pub fn begin(&mut self, first_run: u64, max_steps: u64) {
        // A batch that ended in an error has left its runs here.
        if self.is_open {
            *self = Self::default();
        }
        (self.first_run, self.max_steps, self.is_open) = (first_run, max_steps, true);
    }

    /// How many runs of this batch have ended.
    pub fn runs_ended(&self) -> usize {
        self.ended_steps.len()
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
        mut ids: &[ProbeId],
        values: &[u8],
        last_run: u64,
    ) -> Result<()> {
        let mut values = Values::new(values);
        while !ids.is_empty() && self.next_run() <= last_run {
            if self.is_past_limit {
                ids = self.skip_run(symbols, ids, &mut values)?;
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
        ids: &[ProbeId],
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
        ids: &[ProbeId],
        values: &mut Values<'_>,
        last_run: u64,
    ) -> Result<usize> {
        let Alphabet { first_plain, first_step, .. } = symbols.alphabet;
        let (mut gram, mut used) = ([Symbol::default(); GRAM], ids.len());
        gram.iter_mut().zip(ids).for_each(|(symbol, &id)| *symbol = symbols.translator()(id));

        for (index, symbol) in gram[..used].iter_mut().enumerate() {
            self.steps += u64::from(*symbol >= first_step);
            if self.steps > self.max_steps {
                *symbol = Outcome::OverLimit.symbol();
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
        let unread = values.unread();
        match next_special(symbol, values)? {
            Special::End(outcome, message) => self.end_run(outcome, message),
            Special::Valued => {
                self.kept_values.extend_from_slice(&unread[..unread.len() - values.unread().len()])
            }
        }
        Ok(())
    }

    /// Passes over the rest of a run, and returns what follows it.
    fn skip_run<'a>(
        &mut self,
        symbols: &Symbols,
        ids: &'a [ProbeId],
        values: &mut Values<'_>,
    ) -> Result<&'a [ProbeId]> {
        let (symbol_of, first_plain) = (symbols.translator(), symbols.alphabet.first_plain);
        for (index, symbol) in
            ids.iter().map(|&id| symbol_of(id)).enumerate().filter(|s| s.1 < first_plain)
        {
            if let Special::End(..) = next_special(symbol, values)? {
                self.is_past_limit = false;
                return Ok(&ids[index + 1..]);
            }
        }
        Ok(&[])
    }

    /// Ends the current run, which its worker cannot.
    pub fn cut_off(&mut self, outcome: Outcome, cause: Option<String>) {
        self.writer.extend(&[outcome.symbol()], &[]);
        self.end_run(outcome, &cause.unwrap_or_default());
    }

    #[inline]
    fn end_run(&mut self, outcome: Outcome, cause: &str) {
        let steps = std::mem::take(&mut self.steps);
        if outcome > Outcome::Panicked {
            self.doubtful.push(self.next_run());
        }
        if !cause.is_empty() {
            self.note_cause(cause);
        }
        let cause = || (!cause.is_empty()).then(|| cause.to_owned());
        self.tally.add_run(self.next_run(), steps, outcome, cause);
        self.ended_steps.push(steps);
        self.outcomes.push(outcome);
    }

    #[cold]
    fn note_cause(&mut self, cause: &str) {
        let place = |cause| split_cause(cause).1.ok_or(cause);
        if self.causes.len() < MOST_CAUSES
            && self.causes.iter().all(|known| place(&known.1) != place(cause))
        {
            self.causes.push((self.next_run(), cause.to_owned()));
        }
    }

    pub fn finish(&mut self) -> Batch {
        self.is_open = false;
        let (chunk, reached) = self.writer.finish(self.first_run..self.next_run());
        let tally = Tally { reached, ..std::mem::take(&mut self.tally) };
        let room = Vec::with_capacity(self.ended_steps.len());
        let steps = std::mem::replace(&mut self.ended_steps, room);
        Batch {
            chunk,
            tally,
            steps,
            outcomes: std::mem::take(&mut self.outcomes),
            doubtful: std::mem::take(&mut self.doubtful),
            words_drawn: Vec::new(),
            causes: std::mem::take(&mut self.causes),
        }
    }
}

/// A worker's event that is not plain.
enum Special<'a> {
    /// With the message of a panic, or none.
    End(Outcome, &'a str),
    Valued,
}

#[inline]
fn next_special<'a>(symbol: Symbol, values: &mut Values<'a>) -> Result<Special<'a>> {
    let special = match values.pair_with(symbol).filter(|_| symbol != Symbols::UNKNOWN) {
        Some(Part::End(Outcome::Panicked)) => {
            values.panic_message().map(|message| Special::End(Outcome::Panicked, message))
        }
        Some(Part::End(outcome)) => Some(Special::End(outcome, "")),
        other => other.map(|_| Special::Valued),
    };
    special.context("the recording is damaged; does the workload write through a wild pointer?")
}

#[cfg(test)]
mod tests {
    use super::*;
    use p2vlmc_protocol::{Catalogue, Site};
    use p2vlmc_traces::{Block, BlockKind, CodeHash, Event, Function, Input, Value};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The ids are 100 to 102 for the endings, 200 and 201 for a cost, and 302 for the one block.
    fn symbols() -> Symbols {
        let block = Block {
            line: 1,
            column: 1,
            kind: BlockKind::Entry,
            statement_lines: Vec::new(),
            enclosing_loop: None,
            successors: Vec::new(),
            exits: true,
        };
        let (text, hash) = (String::new, CodeHash::default());
        let function =
            Function { path: text(), file: text(), blocks: vec![block], last_line: 1, hash };
        let site = Site {
            name: text(),
            position: text(),
            unit: Some(ProbeId::new(200)),
            valued: ProbeId::new(201),
        };
        let (functions, endings) = (vec![(function, ProbeId::new(300))], ProbeId::new(100));
        Symbols::new(&Catalogue {
            file: text(),
            files: None,
            hash,
            functions,
            sites: vec![site],
            endings,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        /// An event is a step, or else a cost with an amount.
        #[test]
        fn runs_are_cut_at_the_limit_and_keep_their_values(
            runs in prop::collection::vec((prop::collection::vec(prop::option::weighted(0.1, 2..500u64), 0..80), 0..3u32), 1..60),
            max_steps in 1..90u64,
        ) {
            let (symbols, mut ids, mut values) = (symbols(), Vec::new(), Vec::new());
            let mut write = |value: Value<'_>| {
                let mut room = [0; 32];
                let size = value.write(&mut room).unwrap();
                values.extend(&room[..size]);
            };
            let mut expected = Vec::new();
            for (events, ending) in &runs {
                ids.extend(events.iter().map(|amount| amount.map_or(302, |_| 201)).chain([100 + ending]).map(ProbeId::new));
                events.iter().flatten().for_each(|&amount| write(Value::Amount(amount)));
                if *ending == 2 {
                    write(Value::Label("oh"));
                }
                let cut = events.iter().enumerate().filter(|event| event.1.is_none()).nth(max_steps as usize);
                expected.push(match cut {
                    Some((at, _)) => (events[..at].to_vec(), Outcome::OverLimit),
                    None => (events.clone(), Outcome::ALL[*ending as usize]),
                });
            }

            let mut collector = Collector::default();
            collector.begin(5, max_steps);
            collector.take((&symbols, &mut Grams::default()), &ids, &values, u64::MAX).unwrap();
            let found = collector.finish().unpack(&symbols.program, |_| Input::Tape(Vec::new())).unwrap();
            let amount = |(_, value): (Event, _)| if let Some(Value::Amount(amount)) = value { Some(amount) } else { None };
            let found = found.iter().map(|run| (Vec::from_iter(run.strands[0].events(&symbols.alphabet).map(amount)), run.outcome));
            prop_assert_eq!(Vec::from_iter(found), expected);
        }
    }
}
