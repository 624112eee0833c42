//! One run, unpacked. Work on many runs reads their [`Chunk`]s instead, which is far faster.

use super::{Chunk, Events, FormatError, Part, Sample, Values};
use crate::{Alphabet, Event, Input, Outcome, Symbol, Value};
use std::ops::ControlFlow;

/// One call of a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// What it was given.
    pub input: Input,
    /// The events of each thread that was recorded. The first is the workload's own.
    pub strands: Vec<Strand>,
    /// How it ended.
    pub outcome: Outcome,
    /// What was measured of it as a whole.
    pub measurements: Measurements,
}

/// The figures of one run that are not events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measurements {
    /// The blocks that it visited.
    pub steps: u64,
    /// The length of its tape. Unknown for a run that was cut off, crashed, or was read from a sample.
    pub words_drawn: Option<u64>,
}

/// The events of one thread in one run, in order, without the run's end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strand {
    symbols: Vec<Symbol>,
    values: Vec<u8>,
}

impl Strand {
    /// Each event's symbol.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Each event, with its value if it has one.
    pub fn events<'a>(
        &'a self,
        alphabet: &'a Alphabet,
    ) -> impl Iterator<Item = (Event, Option<Value<'a>>)> {
        Events::new(alphabet, &self.symbols, Values::new(&self.values)).flat_map(|part| {
            let (plain, valued) = match part {
                Part::Plain(symbols) => (symbols, None),
                Part::Valued(symbol, value) => (&[][..], Some((alphabet[symbol], Some(value)))),
                Part::End(_) => (&[][..], None),
            };
            plain.iter().map(|&symbol| (alphabet[symbol], None)).chain(valued)
        })
    }
}

impl Chunk {
    /// Unpacks its runs from the number `first` on, until `wants_more` says that one is the last.
    ///
    /// `input` gives the input of a run's number. A strand keeps only its first `max_events`,
    /// since a run may be longer than memory.
    pub fn unpack(
        &self,
        alphabet: &Alphabet,
        first: u64,
        max_events: usize,
        input: impl Fn(u64) -> Input,
        mut wants_more: impl FnMut(&Run) -> bool,
    ) -> Result<Vec<Run>, FormatError> {
        let (mut runs, mut number) = (Vec::new(), self.runs.start);
        let (mut strands, mut strand, mut steps) = (Vec::new(), Strand::default(), 0);
        let is_mark = |symbol: &Symbol| alphabet[*symbol] == Event::Strand;
        let _ = self.read(alphabet, |events| {
            for part in events {
                let room = max_events - strand.symbols.len();
                match part {
                    _ if number < first => number += u64::from(matches!(part, Part::End(_))),
                    Part::Plain(symbols) => {
                        steps += symbols.iter().filter(|&&s| s >= alphabet.first_step).count();
                        for (marks, symbols) in symbols.split(is_mark).enumerate() {
                            if marks > 0 {
                                strands.push(std::mem::take(&mut strand));
                            }
                            let room = max_events - strand.symbols.len();
                            strand.symbols.extend(&symbols[..symbols.len().min(room)]);
                        }
                    }
                    Part::Valued(..) if room == 0 => {}
                    Part::Valued(symbol, value) => {
                        strand.symbols.push(symbol);
                        super::events::append(value, &mut strand.values);
                    }
                    Part::End(outcome) => {
                        let steps = std::mem::take(&mut steps) as u64;
                        strands.push(std::mem::take(&mut strand));
                        runs.push(Run {
                            input: input(number),
                            strands: std::mem::take(&mut strands),
                            outcome,
                            measurements: Measurements { steps, words_drawn: None },
                        });
                        number += 1;
                        if !wants_more(&runs[runs.len() - 1]) {
                            return ControlFlow::Break(());
                        }
                    }
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(runs)
    }
}

impl Sample {
    /// The recorded run with this number. `None` if there is none, or the traces were imported.
    pub fn run(&self, number: u64) -> Result<Option<Run>, FormatError> {
        let chunk = self.chunks.iter().find(|chunk| chunk.runs.contains(&number));
        let Some((chunk, origin)) = chunk.zip(self.summary.origin.as_ref()) else {
            return Ok(None);
        };
        let (alphabet, input) = (self.summary.program.alphabet(), |run| origin.inputs.of_run(run));
        Ok(chunk.unpack(&alphabet, number, usize::MAX, input, |_| false)?.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ChunkWriter, CostId, LabelId, Program};

    #[test]
    fn the_wanted_runs_are_unpacked_up_to_a_length() {
        let (costs, labels) = (vec!["bytes".to_owned()], vec!["a".to_owned()]);
        let alphabet = Program { costs, labels, ..Program::default() }.alphabet();
        let mut writer = ChunkWriter::default();
        for run in 10..14 {
            writer.push_valued(Symbol::new(6), Value::Amount(run));
            writer.extend(&vec![alphabet.first_step; run as usize], &[]);
            writer.push_valued(Symbol::new(6), Value::Amount(0));
            writer.extend(&[Outcome::ALL[run as usize - 10].symbol()], &[]);
        }
        let input = |run| Input::Seed { seed: 1, run };
        let runs = writer
            .finish(10..14)
            .0
            .unpack(&alphabet, 11, 2, input, |run| run.outcome == Outcome::Erred)
            .unwrap();

        let summary = |run: &Run| (run.input.clone(), run.outcome, run.measurements.steps);
        let expected = [(input(11), Outcome::Erred, 11), (input(12), Outcome::Panicked, 12)];
        assert_eq!(Vec::from_iter(runs.iter().map(summary)), expected);
        let cost = (Event::Cost(CostId::new(0)), Some(Value::Amount(12)));
        let step = (Event::Label(LabelId::new(0)), None);
        assert_eq!(Vec::from_iter(runs[1].strands[0].events(&alphabet)), [cost, step]);
    }
}
