//! Reads others' traces: a run on each line, and its symbols between spaces or commas.

use super::{Chunk, ChunkWriter, Summary, Tally};
use crate::{Outcome, Program, Symbol};
use foldhash::HashMap;
use std::borrow::Cow;
use std::ops::Range;
use wide::u8x16;

const MAX_LABELS: usize = 1 << 22;
const CHUNK_STEPS: u64 = 1 << 21;
/// Programs repeat their paths, so the symbols of this many distinct lines are remembered.
/// That halves the time to import the runs of a small sort.
const REMEMBERED_LINES: usize = 1 << 12;
const SHORT_BITS: u32 = 14;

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
    let text = &*tidied(text);
    let syntax = Syntax::of(text);
    let mut labels = Labels::new();
    let mut remembered: HashMap<&str, Range<usize>> = HashMap::default();
    let (mut symbols, mut writer) = (Vec::new(), ChunkWriter::default());
    let (mut tally, mut chunks) = (Tally::default(), Vec::new());
    let (mut first_run, mut steps_before) = (0, 0);
    let mut lines = line_ranges(text).peekable();
    while let Some(range) = lines.next() {
        let (line, mut kept) = (&text[range.clone()], symbols.len());
        let run = match remembered.get(line) {
            Some(run) => run.clone(),
            None => {
                syntax.split(text, range, &mut labels, &mut symbols);
                symbols.push(Outcome::Returned.symbol());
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
    Ok((Summary { name: name.to_owned(), program, tally, origin: None, counted: None }, chunks))
}

/// Whether the first line has no symbol in common with the next few hundred, as a title would not.
pub fn may_have_title(text: &str) -> bool {
    let end = (0..=text.len().min(1 << 16)).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    import("", &text[..end]).is_ok_and(|(summary, chunks)| {
        let mut symbols = Vec::new();
        let _ = chunks[0].read_symbols(&summary.program.alphabet(), |slice| {
            symbols.extend(slice.iter().map(|symbol| symbol.get()));
            std::ops::ControlFlow::<()>::Continue(())
        });
        // Labels are numbered in order of appearance, so the first line has the lowest.
        let (first, rest) =
            symbols.split_at(symbols.iter().take_while(|&&symbol| symbol > 0).count());
        summary.tally.runs > 2
            && rest.iter().filter(|&&symbol| symbol > 0).min() > first.iter().max()
    })
}

/// Without a spreadsheet's `sep=;` line, and with no-break spaces as plain ones.
fn tidied(text: &str) -> Cow<'_, str> {
    let first_line = lines(text).next().filter(|line| line.len() == 5 && line.starts_with("sep="));
    let text = &text[first_line.map_or(0, str::len)..];
    match memchr::memmem::find(text.as_bytes(), "\u{a0}".as_bytes()) {
        Some(_) => text.replace('\u{a0}', " ").into(),
        None => text.into(),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    line_ranges(text).map(|line| &text[line])
}

fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end)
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

    fn split(
        &self,
        text: &str,
        line: Range<usize>,
        labels: &mut Labels,
        symbols: &mut Vec<Symbol>,
    ) {
        if !self.has_quotes {
            return self.words(&text.as_bytes()[line.start..], line.len(), labels, symbols);
        }
        let mut rest = Some(&text[line]);
        while let Some(text) = rest {
            if let Some((field, after)) = self.quoted_field(text) {
                if !field.is_empty() {
                    symbols.push(labels.symbol(field.as_bytes(), 0..field.len()));
                }
                rest = after;
            } else {
                let (field, after) = self.split_field(text);
                self.words(text.as_bytes(), field.len(), labels, symbols);
                rest = after;
            }
        }
    }

    /// Finds all the separators of a block at once, so that no word waits for the one before.
    /// The text past `length` only spares it a slower way of reading the last block.
    fn words(&self, text: &[u8], length: usize, labels: &mut Labels, symbols: &mut Vec<Symbol>) {
        let (mut start, mut found) = (0, [Symbol::default(); 64]);
        for offset in (0..=length).step_by(64) {
            let mut marks = match text[offset..].first_chunk() {
                Some(block) => self.separators(block),
                None => self.separators(&padded(&text[offset..])),
            };
            if let left @ ..64 = length - offset {
                marks = (marks | 1 << left) & u64::MAX >> (63 - left);
            }
            let mut count = 0;
            while marks != 0 {
                let end = offset + marks.trailing_zeros() as usize;
                if end > start {
                    found[count % 64] = labels.symbol(text, start..end);
                    count += 1;
                }
                (start, marks) = (end + 1, marks & (marks - 1));
            }
            symbols.extend_from_slice(&found[..count]);
        }
    }

    /// A bit for each byte.
    #[inline(always)]
    fn separators(&self, block: &[u8; 64]) -> u64 {
        block.as_chunks().0.iter().rev().fold(0, |marks, &bytes| {
            let is = |byte| u8x16::from(bytes).simd_eq(u8x16::splat(byte));
            marks << 16 | u64::from((is(self.delimiter) | is(b' ') | is(b'\t')).to_bitmask())
        })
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

fn padded(text: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..text.len()].copy_from_slice(text);
    block
}

/// Numbers the labels in order of appearance.
struct Labels {
    texts: Vec<String>,
    numbers: HashMap<Box<[u8]>, Symbol>,
    /// Recent labels of up to seven bytes, as those and their number, found without comparing text.
    /// That saves 30% of the time to import a long sequence of letters.
    short: Box<[(u64, Symbol); 1 << SHORT_BITS]>,
}

impl Labels {
    fn new() -> Self {
        let short = Box::new([(0, Symbol::default()); 1 << SHORT_BITS]);
        Self { texts: Vec::new(), numbers: HashMap::default(), short }
    }

    #[inline(always)]
    fn symbol(&mut self, text: &[u8], range: Range<usize>) -> Symbol {
        let length = range.end - range.start;
        let (Some(&word), ..8) = (text[range.start..].first_chunk(), length) else {
            return self.look_up(&text[range]);
        };
        let word = u64::from_le_bytes(word) << (64 - 8 * length) | length as u64;
        let slot =
            ((word ^ word >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SHORT_BITS)) as usize;
        if self.short[slot].0 != word {
            self.short[slot] = (word, self.look_up(&text[range]));
        }
        self.short[slot].1
    }

    #[inline(never)]
    fn look_up(&mut self, label: &[u8]) -> Symbol {
        if let Some(&symbol) = self.numbers.get(label) {
            return symbol;
        }
        let symbol = Symbol::new((Outcome::ALL.len() + self.texts.len()) as u32);
        self.numbers.insert(label.into(), symbol);
        self.texts.push(String::from_utf8_lossy(label).into_owned());
        symbol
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
            let read = chunk.read_symbols(&summary.program.alphabet(), |symbols| {
                for &symbol in symbols {
                    shown += &symbol
                        .get()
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
            "sep=;\na;\u{a0}b;a\nlong_symbol\na;b;a",
            "a|b|a\nlong_symbol\na | b | a\n",
            "\"a\",\"b\",\"a\"\n\"long_symbol\",\"\"\n\"a\", b,a\n",
        ] {
            assert_eq!(read(text), "a/b/a/.long_symbol/.a/b/a/.", "{text:?}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::store::seeded(256))]

        #[test]
        fn symbols_are_what_splitting_gives(line in proptest::collection::vec(0..9usize, 0..200)) {
            let pieces = ["a", "b", "é", "abcdef", "a", " ", ",", "\t", " "];
            let line: String = line.into_iter().map(|piece| pieces[piece]).chain(["z"]).collect();
            let words = line.split([' ', ',', '\t']).filter(|word| !word.is_empty());
            let run = words.collect::<Vec<_>>().join("/") + "/.";
            proptest::prop_assert_eq!(read(&format!("{line}\n {line}")), run.repeat(2));
        }
    }

    #[test]
    fn any_text_is_a_symbol() {
        assert_eq!(read("x; $ \"q\" | é \" A a"), "x;/$/\"q\"/|/é/\"/A/a/.");
        assert_eq!(read("\"f(a, b)\",\"say \"\"hi\"\"\",\"open"), "f(a, b)/say \"hi\"/\"open/.");
    }

    #[test]
    fn a_title_is_suspected() {
        assert_eq!(
            ["My traces\n\na b\nb\n", "a c\na b\nb\n", "x\ny\n"].map(may_have_title),
            [true, false, false]
        );
    }

    #[test]
    fn no_runs_is_an_error() {
        assert_eq!(import("test", " \n,,\n").unwrap_err(), ImportError::Empty);
    }
}
