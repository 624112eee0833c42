//! Reads others' traces: a run on each line, and its symbols between spaces or commas.

use super::{Chunk, ChunkWriter, Summary, Tally};
use crate::{Outcome, Program, Symbol};
use foldhash::HashMap;
use std::ops::Range;

const MAX_LABELS: usize = 1 << 22;
const CHUNK_STEPS: u64 = 1 << 21;
/// Programs repeat their paths, so the symbols of this many distinct lines are remembered.
const REMEMBERED_LINES: usize = 1 << 12;

/// Why text cannot be imported.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// There is no symbol in it.
    #[error("it has no runs; write one on each line, with spaces or commas between its symbols")]
    Empty,
    /// It has too many distinct symbols.
    #[error("it has over {MAX_LABELS} distinct symbols; leave out ids, times and the like")]
    TooManySymbols,
}

/// Turns text into the summary and the chunks of a sample.
pub fn import(name: &str, text: &str) -> Result<(Summary, Vec<Chunk>), ImportError> {
    let syntax = Syntax::of(text);
    let mut labels = Labels::default();
    let mut remembered: HashMap<&str, Range<usize>> = HashMap::default();
    let (mut symbols, mut writer) = (Vec::new(), ChunkWriter::default());
    let (mut tally, mut chunks) = (Tally::default(), Vec::new());
    let (mut first_run, mut steps_before) = (0, 0);
    let mut lines = lines(text).peekable();
    while let Some(line) = lines.next() {
        let mut kept = symbols.len();
        let run = match remembered.get(line) {
            Some(run) => run.clone(),
            None => {
                syntax.split(line, |label| symbols.push(labels.symbol(label)));
                symbols.push(Outcome::Returned as Symbol);
                let run = kept..symbols.len();
                if remembered.len() < REMEMBERED_LINES && run.end < CHUNK_STEPS as usize {
                    remembered.insert(line, run.clone());
                    kept = run.end;
                }
                run
            }
        };
        if labels.texts.len() > MAX_LABELS {
            return Err(ImportError::TooManySymbols);
        }
        if run.len() > 1 {
            tally.add_run(tally.runs, run.len() as u64 - 1, Outcome::Returned, || None);
            writer.extend(&symbols[run], &[]);
        }
        symbols.truncate(kept);
        if tally.runs > first_run
            && (tally.steps - steps_before >= CHUNK_STEPS || lines.peek().is_none())
        {
            let (chunk, reached) = writer.finish(first_run..tally.runs);
            tally.reached.extend(reached);
            chunks.push(chunk);
            (first_run, steps_before) = (tally.runs, tally.steps);
        }
    }
    if tally.runs == 0 {
        return Err(ImportError::Empty);
    }
    let program = Program { labels: labels.texts, ..Program::default() };
    Ok((Summary { name: name.to_owned(), program, tally, origin: None }, chunks))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// How a file separates its symbols.
struct Syntax {
    /// What it uses beside white space.
    delimiter: u8,
    /// Whether a symbol may be in quotes, as a spreadsheet writes them.
    has_quotes: bool,
}

impl Syntax {
    fn of(text: &str) -> Self {
        let has = |byte: u8| memchr::memchr(byte, text.as_bytes()).is_some();
        // These can be part of a symbol, so they separate only in a file where nothing else does.
        let stands_alone = |&delimiter: &u8| {
            let is_one_symbol = |field: &str| !field.trim().contains([' ', '\t', ',']);
            has(delimiter)
                && lines(text).flat_map(|l| l.split(delimiter as char)).all(is_one_symbol)
        };
        let delimiter = [b';', b'|'].into_iter().find(stands_alone).unwrap_or(b',');
        Self { delimiter, has_quotes: has(b'"') && has(delimiter) }
    }

    #[inline]
    fn split(&self, line: &str, mut found: impl FnMut(&[u8])) {
        if !self.has_quotes {
            return self.words(line.as_bytes(), found);
        }
        let mut rest = Some(line);
        while let Some(text) = rest {
            if let Some((field, after)) = self.quoted_field(text) {
                if !field.is_empty() {
                    found(field.as_bytes());
                }
                rest = after;
            } else {
                let (field, after) = self.split_field(text);
                self.words(field.as_bytes(), &mut found);
                rest = after;
            }
        }
    }

    #[inline]
    fn words(&self, text: &[u8], mut found: impl FnMut(&[u8])) {
        let separates = |&byte: &u8| byte == self.delimiter || byte == b' ' || byte == b'\t';
        text.split(separates).filter(|word| !word.is_empty()).for_each(&mut found);
    }

    fn split_field<'a>(&self, text: &'a str) -> (&'a str, Option<&'a str>) {
        let parts = text.split_once(self.delimiter as char);
        parts.map_or((text, None), |(field, rest)| (field, Some(rest)))
    }

    /// A field that is wholly in quotes, and the fields after it. Any other quote is just text.
    fn quoted_field<'a>(&self, text: &'a str) -> Option<(String, Option<&'a str>)> {
        let inside = text.trim_start().strip_prefix('"')?;
        let mut end = inside.find('"')?;
        while inside[end + 1..].starts_with('"') {
            end += 2 + inside[end + 2..].find('"')?;
        }
        let (padding, rest) = self.split_field(&inside[end + 1..]);
        padding.trim().is_empty().then(|| (inside[..end].replace("\"\"", "\""), rest))
    }
}

/// Numbers the labels in order of appearance.
#[derive(Default)]
struct Labels {
    texts: Vec<String>,
    /// Most labels fit in a word, with their length, and are then found without comparing text.
    short: HashMap<u64, Symbol>,
    long: HashMap<Box<[u8]>, Symbol>,
}

impl Labels {
    #[inline]
    fn symbol(&mut self, label: &[u8]) -> Symbol {
        let mut add = || {
            self.texts.push(String::from_utf8_lossy(label).into_owned());
            (Outcome::ALL.len() + self.texts.len() - 1) as Symbol
        };
        if label.len() < 8 {
            let word = label.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
            return *self.short.entry(word).or_insert_with(add);
        }
        match self.long.get(label) {
            Some(&symbol) => symbol,
            None => *self.long.entry(label.into()).or_insert(add()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ops::ControlFlow;

    /// The runs, with `/` after each symbol and a full stop after each run.
    fn read(text: &str) -> String {
        let (summary, chunks) = import("test", text).unwrap();
        let labels = &summary.program.labels;
        let mut shown = String::new();
        for chunk in chunks {
            let read = chunk.read(6 + labels.len(), |symbols, _| {
                for &symbol in symbols {
                    shown += &symbol
                        .checked_sub(6)
                        .map_or(".".into(), |l| labels[l as usize].clone() + "/");
                }
                ControlFlow::<()>::Continue(())
            });
            assert!(read.is_ok());
        }
        shown
    }

    #[test]
    fn ways_of_saving_give_the_same_runs() {
        for text in [
            "a b a\nlong_symbol\na b a\n",
            "\r\n a,b,a,,\r\n,,,\r\nlong_symbol\r\na, b ,a",
            "a\tb\ta\rlong_symbol\ra  b a\r\r",
            "a;b;a\nlong_symbol;;\n;;\na; b; a\n",
            "a|b|a\nlong_symbol\na | b | a\n",
            "\"a\",\"b\",\"a\"\n\"long_symbol\",\"\"\n\"a\", b,a\n",
        ] {
            assert_eq!(read(text), "a/b/a/.long_symbol/.a/b/a/.", "{text:?}");
        }
    }

    #[test]
    fn any_text_is_a_symbol() {
        assert_eq!(read("x; $ \"q\" | é \" A a"), "x;/$/\"q\"/|/é/\"/A/a/.");
        assert_eq!(read("\"f(a, b)\",\"say \"\"hi\"\"\",\"open"), "f(a, b)/say \"hi\"/\"open/.");
    }

    #[test]
    fn no_runs_is_an_error() {
        assert_eq!(import("test", " \n,,\n").unwrap_err(), ImportError::Empty);
    }
}
