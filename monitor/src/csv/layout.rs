//! Finds the separator and the header.

use super::Format;
use super::numbers::is_word;
use crate::error::{bail, ensure, quoted};
use crate::{MAX_COLUMNS, Result};
use csv::{ByteRecord, Reader, ReaderBuilder};
use std::cell::OnceCell;
use std::io::Cursor;

/// Where two fit equally well, the earlier wins: decimal commas look like separators.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// How many rows are looked at to find the layout.
const SAMPLE_ROWS: usize = 40;
/// The longest line.
const MAX_LINE: usize = 16 << 20;
/// Files that were joined have one at the start of each part.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Where a text's table is.
pub struct Layout<'a> {
    pub text: &'a str,
    pub separator: u8,
    /// Each column's name, or nothing.
    pub names: Vec<String>,
    pub header_line: usize,
    pub is_header_given: bool,
    /// Where the rows start.
    pub start: usize,
    /// Where each row that is not blank starts, once they have been read.
    pub row_starts: Vec<usize>,
    line_starts: OnceCell<Vec<usize>>,
}

/// A row that is not blank.
struct Row {
    cells: Vec<String>,
    start: usize,
    end: usize,
}

impl<'a> Layout<'a> {
    pub fn find(text: &'a str, format: &Format, notes: &mut Vec<String>) -> Result<Self> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let (declared, mut start) = declared_separator(text);
        if let Some(line) = format.header_line {
            start = line_starts(text).nth(line.saturating_sub(1)).unwrap_or(text.len());
            ensure!(start < text.len(), "it has no line {line} for `--header-line`");
        }
        let separators =
            format.separator.or(declared).map_or(SEPARATORS.to_vec(), |only| vec![only]);
        let samples = separators
            .into_iter()
            .rev()
            .map(|separator| (separator, sample(text, start, separator)));
        let (separator, rows) =
            samples.max_by_key(|(_, rows)| agreement(rows)).expect("there is a separator");
        ensure!(!rows.is_empty(), "it has no header and no rows");
        ensure!(
            rows.iter()
                .all(|row| row.cells.len() <= MAX_COLUMNS && row.end - row.start <= MAX_LINE),
            "it has more than the limit of {MAX_COLUMNS} columns, or of {} MiB in a row",
            MAX_LINE >> 20
        );
        let header = if format.header_line.is_some() { 0 } else { find_header(&rows) };
        let Row { cells, start, end } = &rows[header];
        let start = past_line_ends(text, *start);
        let header_line = line_starts(text).take_while(|&line| line <= start).count();
        let title = rows[..header].first().map(|title| {
            let first = title.cells.iter().find(|cell| !cell.is_empty());
            let first = first.map(quoted).unwrap_or_default();
            format!(
                "what is above it, from {first} on, leaves columns unnamed and is taken as a title"
            )
        });
        let mut numbers = cells.iter().filter(|cell| !cell.is_empty() && !is_word(cell));
        let is_counting = (0..2)
            .any(|from| numbers.clone().zip(from..).all(|(n, i): (_, u32)| *n == i.to_string()));
        if let Some(number) = numbers.next()
            && format.header_line.is_none()
            && !(is_counting && numbers.count() >= 2)
        {
            bail!(
                "line {header_line} should name the columns, but has the number {}{}; add a header, or \
                 say where it is with `--header-line` and what parts the cells with `--separator`",
                quoted(number),
                title.map(|title| format!(" ({title})")).unwrap_or_default()
            );
        }
        notes.extend(title.map(|title| format!("the header is on line {header_line}; {title}")));
        let is_spaced = |row: &Row| row.cells.len() == 1 && row.cells[0].contains(' ');
        if format.separator.is_none() && rows.iter().all(is_spaced) {
            notes.push(
                "each line is one cell; if spaces part the cells, pass `--separator ' '`".into(),
            );
        }
        Ok(Self {
            text,
            separator,
            names: cells.iter().map(|name| name.lines().collect::<Vec<_>>().join(" ")).collect(),
            header_line,
            is_header_given: format.header_line.is_some(),
            start: *end,
            row_starts: Vec::new(),
            line_starts: OnceCell::new(),
        })
    }

    /// The line of a row, counting rows from 0 and leaving out the blank ones.
    pub fn line_of(&self, row: usize) -> usize {
        let starts = self.line_starts.get_or_init(|| line_starts(self.text).collect());
        starts.partition_point(|&start| start <= self.row_starts[row])
    }
}

pub fn reader(text: &str, separator: u8) -> Reader<Cursor<&str>> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1024)
        .from_reader(Cursor::new(text))
}

/// A cell without the space around it, nor the quotes that a space before them hid.
pub fn cleaned(cell: &[u8]) -> &str {
    let text = str::from_utf8(cell).expect("text that is cut at ASCII stays text");
    let trimmed = text.trim_start_matches(BYTE_ORDER_MARK).trim();
    let inside = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|_| text.starts_with([' ', BYTE_ORDER_MARK])).map_or(trimmed, str::trim)
}

pub fn is_blank(record: &ByteRecord) -> bool {
    record.iter().all(|cell| cleaned(cell).is_empty())
}

/// Excel's `sep=;` on the first line, and where the next one starts.
fn declared_separator(text: &str) -> (Option<u8>, usize) {
    let first = text.split(['\r', '\n']).next().unwrap_or("");
    match first.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => (Some(*separator), first.len()),
        _ => (None, 0),
    }
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let ends = memchr::memchr2_iter(b'\r', b'\n', text.as_bytes());
    std::iter::once(0).chain(ends.filter(|&at| !text[at..].starts_with("\r\n")).map(|at| at + 1))
}

/// The first place at or after an offset that does not end a line.
pub fn past_line_ends(text: &str, offset: usize) -> usize {
    offset + text.as_bytes()[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count()
}

fn sample(text: &str, start: usize, separator: u8) -> Vec<Row> {
    let end = (start + 2 * MAX_LINE..text.len()).find(|&end| text.is_char_boundary(end));
    let mut reader = reader(&text[start..end.unwrap_or(text.len())], separator);
    let (mut rows, mut record) = (Vec::new(), ByteRecord::new());
    while rows.len() < SAMPLE_ROWS && reader.read_byte_record(&mut record).unwrap_or(false) {
        if !is_blank(&record) {
            rows.push(Row {
                cells: record.iter().take(MAX_COLUMNS + 1).map(|c| cleaned(c).to_owned()).collect(),
                start: start + record.position().map_or(0, |at| at.byte() as usize),
                end: start + reader.position().byte() as usize,
            });
        }
    }
    rows
}

/// The most usual number of cells, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let with = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
    let widths = rows.iter().map(|row| (with(row.cells.len()), row.cells.len()));
    widths.max().map_or((0, 0), |(count, width)| (width, count))
}

/// How many rows are split alike, if they are split at all.
fn agreement(rows: &[Row]) -> usize {
    let (width, count) = usual_width(rows);
    if width > 1 { count } else { 0 }
}

/// The first row that is not a title. A title leaves many of the columns that have values unnamed.
fn find_header(rows: &[Row]) -> usize {
    let (width, _) = usual_width(rows);
    let has = |row: &Row, column: usize| row.cells.get(column).is_some_and(|cell| !cell.is_empty());
    let used: Vec<usize> =
        (0..width).filter(|&column| rows.iter().any(|row| has(row, column))).collect();
    let is_title = |row: &Row| {
        let named = used.iter().filter(|&&column| has(row, column) || column == 0).count();
        // A title, a name and its value, or a name for each group of columns.
        let is_short = (2..row.cells.len()).all(|column| !has(row, column));
        named < used.len() && (is_short || named * 2 <= used.len() + usize::from(!has(row, 0)))
    };
    rows.iter().position(|row| !is_title(row)).unwrap_or(0)
}
