//! Reads others' traces: a run on each line, or an event log with a row for each step.
//!
//! Whatever is passed over is named in a note, and what is ambiguous is an error that names the flag which settles it.

mod event_log;
mod layout;
#[cfg(test)]
mod tests;
mod writing;

use super::{Chunk, Summary};
use foldhash::HashMap;
use layout::Layout;
use p2vlmc_sheet::{Reader, Separator};
use std::borrow::Cow;
use std::ops::Range;
use writing::{CHUNK_STEPS, Labels, MAX_LABELS, RunWriter};

/// Programs repeat their paths, so the symbols of this many distinct lines are remembered.
/// That halves the time to import the runs of a small sort.
const REMEMBERED_LINES: usize = 1 << 12;
/// It takes the place of a separator that is not one byte.
const UNIT_SEPARATOR: u8 = 0x1f;

/// Why text cannot be imported.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// There is no symbol in it.
    #[error("it has no runs; write one on each line, with spaces or commas between its symbols")]
    Empty,
    /// It has too many distinct symbols.
    #[error("it has over {MAX_LABELS} distinct symbols; leave out ids, times and the like")]
    TooManySymbols,
    /// It is wrong, or can be read in two ways, as the message says.
    #[error("{0}")]
    Unclear(String),
}

/// What parts a run's symbols.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SymbolSeparator {
    /// This text, which is not empty.
    Text(String),
    /// Spaces, tabs and commas alike.
    Words,
    /// Nothing: each character is a symbol.
    Nothing,
    /// The ends of the lines, so that the file is one run.
    Lines,
}

/// What to do where the text alone does not say. The default works everything out.
#[derive(Clone, Debug, Default)]
pub struct ImportFormat {
    /// What parts the symbols, or an event log's cells.
    pub separator: Option<SymbolSeparator>,
    /// The last line, from 1, that is a title or a header. Zero says that there is none.
    pub header_line: Option<usize>,
    /// What fills up short rows. An empty text says that nothing does.
    pub padding: Option<String>,
    /// An event log's columns for the run, the symbol and the time. An empty name for the time keeps the rows' order.
    pub log_columns: [Option<String>; 3],
    /// How those times are written, as for `strptime`, unless they are numbers or in ISO 8601.
    pub time_format: Option<String>,
}

/// A sample of others' traces.
pub struct Imported {
    /// What it is.
    pub summary: Summary,
    /// Its runs.
    pub chunks: Vec<Chunk>,
    /// For the user.
    pub notes: Vec<String>,
}

/// Turns text into the summary and the chunks of a sample. Each line is a run, and each of its words a symbol.
pub fn import(name: &str, text: &str) -> Result<(Summary, Vec<Chunk>), ImportError> {
    read_runs(name, text, &Layout::plain(Separator::Words))
}

/// As [`import`], for a file as people save it.
pub fn import_as(name: &str, text: &str, format: &ImportFormat) -> Result<Imported, ImportError> {
    let mut notes = Vec::new();
    let separator = format.separator.clone().or_else(|| layout::arrow_in(text));
    let (text, separator) = with_byte_separator(text, separator);
    let layout = Layout::find(&text, separator, format, &mut notes)?;
    let (summary, chunks) = match &layout.log_columns {
        Some(columns) => {
            event_log::read(name, &text, &layout, columns, format.time_format.as_deref())?
        }
        None => read_runs(name, &text, &layout)?,
    };
    Ok(Imported { summary, chunks, notes })
}

fn with_byte_separator(
    text: &str,
    separator: Option<SymbolSeparator>,
) -> (Cow<'_, str>, Option<Separator>) {
    let unit = char::from(UNIT_SEPARATOR);
    let rewritten = match separator {
        // A spreadsheet or a web page may have made these of spaces.
        None | Some(SymbolSeparator::Words) => {
            let text = if text.contains('\u{a0}') {
                text.replace('\u{a0}', " ").into()
            } else {
                text.into()
            };
            return (text, separator.map(|_| Separator::Words));
        }
        Some(SymbolSeparator::Text(sign)) => match sign.as_bytes() {
            &[byte] => return (text.into(), Some(Separator::Byte(byte))),
            _ => text.replace(&sign, &unit.to_string()),
        },
        Some(SymbolSeparator::Nothing) => text
            .chars()
            .flat_map(|own| [own].into_iter().chain((!"\r\n".contains(own)).then_some(unit)))
            .collect(),
        Some(SymbolSeparator::Lines) => text.replace(['\r', '\n'], &unit.to_string()),
    };
    (rewritten.into(), Some(Separator::Byte(UNIT_SEPARATOR)))
}

fn read_runs(
    name: &str,
    text: &str,
    layout: &Layout,
) -> Result<(Summary, Vec<Chunk>), ImportError> {
    let mut reader = Reader::new(text, layout.start, layout.separator);
    let (mut labels, mut writer) = (Labels::new(&layout.padding), RunWriter::default());
    let (mut remembered, mut symbols) = (HashMap::<&[u8], Range<usize>>::default(), Vec::new());
    while let Some(start) = reader.next_start() {
        let (line, kept) = (reader.plain_row(), symbols.len());
        if let Some((line, run)) = line.and_then(|line| remembered.get_key_value(line)) {
            writer.add(&symbols[run.clone()]);
            reader.pass(line.len());
            continue;
        }
        let mut is_name = layout.has_row_names;
        reader.read_row(|cell| {
            if !std::mem::take(&mut is_name) {
                symbols.extend(labels.symbol(cell));
            }
        });
        labels.check(text, start)?;
        writer.add(&symbols[kept..]);
        match line
            .filter(|_| remembered.len() < REMEMBERED_LINES && symbols.len() < CHUNK_STEPS as usize)
        {
            Some(line) => drop(remembered.insert(line, kept..symbols.len())),
            None => symbols.truncate(kept),
        }
    }
    writer.finish(name, labels)
}
