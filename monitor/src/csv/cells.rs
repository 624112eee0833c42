//! Splits the rows into columns, and keeps each text that repeats once.
//!
//! Parsing would take most of the time of learning. But nearly every cell is short and has been seen
//! before in its column, so it is looked up as it stands in the text. The parser gets the rows whose
//! quotes hide something, and those of the wrong length.

use super::layout::{Layout, cleaned, is_blank};
use crate::Result;
use crate::error::ensure;
use csv::ByteRecord;
use foldhash::HashMap;

/// A column with more different cells than this holds measurements, which seldom repeat.
const MAX_KNOWN: usize = 2_048;
const MAX_CELL: usize = 1_000;

/// A column's text.
#[derive(Default)]
pub struct Cells {
    /// The entries, one after another.
    text: String,
    ends: Vec<u32>,
    /// Each row's entry.
    pub rows: Vec<u32>,
    /// Entries by their text, and by the bytes of a short cell in the file.
    known: HashMap<Box<[u8]>, u32>,
    short: HashMap<u128, u32>,
}

/// The cells of each column that the header has.
pub fn read(layout: &Layout) -> Result<Vec<Cells>> {
    let mut columns: Vec<Cells> = layout.names.iter().map(|_| Cells::default()).collect();
    let (mut parser, mut record) = (layout.rows(), ByteRecord::new());
    let (body, mut start, mut rows) = (layout.body().as_bytes(), 0, 0);
    // Growing would copy every column. A row takes at least a byte for each.
    let lines = memchr::memchr_iter(b'\n', body).count().min(body.len() / columns.len());
    columns.iter_mut().for_each(|column| column.rows.reserve_exact(lines + 1));
    while start < body.len() {
        if matches!(body[start], b'\r' | b'\n') {
            start += 1;
            continue;
        }
        if let Some(end) = push_plain_row(&mut columns, body, start, layout.separator)
            && columns.iter().any(|column| !column.cell(rows).is_empty())
        {
            (start, rows) = (end, rows + 1);
            continue;
        }
        columns.iter_mut().for_each(|column| column.rows.truncate(rows));
        let mut position = csv::Position::new();
        position.set_byte(start as u64);
        let read = parser.seek(position).and_then(|()| parser.read_byte_record(&mut record));
        read.expect("text in memory can be read");
        start = parser.position().byte() as usize;
        if !is_blank(&record) {
            push_record(&mut columns, &record, layout)?;
            rows += 1;
        }
    }
    Ok(columns)
}

fn push_record(columns: &mut [Cells], record: &ByteRecord, layout: &Layout) -> Result<()> {
    let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let line = || layout.line_of_record(record);
    let cells = record.iter().chain(std::iter::repeat(&[][..]));
    for (column, cell) in columns.iter_mut().zip(cells) {
        let entry = column.entry_for(cell);
        ensure!(
            entry.is_some(),
            "line {} has a cell of several lines, or of more than {MAX_CELL} bytes; is a quote not closed?",
            line()
        );
        column.rows.extend(entry);
    }
    ensure!(
        record.len() >= named && record.iter().skip(columns.len()).all(|c| cleaned(c).is_empty()),
        "line {} has {} cell{}, but the header on line {} has {named}{}",
        line(),
        record.len(),
        if record.len() == 1 { "" } else { "s" },
        layout.header_line,
        if record.len() > named { "; a cell with a separator in it needs quotes" } else { "" }
    );
    Ok(())
}

/// Returns where the row ends, unless it needs the parser.
fn push_plain_row(
    columns: &mut [Cells],
    text: &[u8],
    mut at: usize,
    separator: u8,
) -> Option<usize> {
    let last = columns.len() - 1;
    for (index, column) in columns.iter_mut().enumerate() {
        let rest = text.get(at..)?;
        let short = short_cell(rest, separator);
        let (length, entry) = match short.and_then(|(n, key)| Some((n, *column.short.get(&key)?))) {
            Some(found) => found,
            None => column.add_plain(rest, short, separator)?,
        };
        column.rows.push(entry);
        at += length + 1;
        let is_end = rest.get(length).is_none_or(|&byte| byte == b'\n' || byte == b'\r');
        if is_end != (index == last) || !is_end && rest[length] != separator {
            return None;
        }
    }
    Some(at)
}

/// The length and the bytes of what comes before the next separator or control character, if that is
/// within 16 bytes.
fn short_cell(text: &[u8], separator: u8) -> Option<(usize, u128)> {
    const ONES: u64 = u64::MAX / 255;
    // The lowest top bit that is set marks the first byte below the limit.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let ends = |word: u64| below(word, 14) | below(word ^ (ONES * u64::from(separator)), 1);
    let bytes = u128::from_le_bytes(*text.first_chunk()?);
    let ends = u128::from(ends(bytes as u64)) | u128::from(ends((bytes >> 64) as u64)) << 64;
    let before = (ends ^ ends.wrapping_sub(1)) >> 8;
    (ends != 0).then_some((ends.trailing_zeros() as usize / 8, bytes & before))
}

impl Cells {
    /// The length and the entry of the cell that starts `text`, unless its quotes need the parser.
    #[inline(never)]
    fn add_plain(
        &mut self,
        text: &[u8],
        short: Option<(usize, u128)>,
        separator: u8,
    ) -> Option<(usize, u32)> {
        let long = || memchr::memchr3(separator, b'\n', b'\r', text).unwrap_or(text.len());
        let length = short.map_or_else(long, |(length, _)| length);
        let cell = match &text[..length] {
            [b'"', inside @ .., b'"'] => inside,
            cell => cell,
        };
        if cell.contains(&b'"')
            || text.get(length).is_some_and(|end| ![separator, b'\n', b'\r'].contains(end))
        {
            return None;
        }
        let entry = self.entry_for(cell)?;
        if let Some((_, key)) = short.filter(|_| self.is_remembering()) {
            self.short.insert(key, entry);
        }
        Some((length, entry))
    }

    fn is_remembering(&self) -> bool {
        self.known.len() < MAX_KNOWN
    }

    /// `None` if the cell is not fit to be a value.
    fn entry_for(&mut self, cell: &[u8]) -> Option<u32> {
        if self.is_remembering()
            && let Some(&entry) = self.known.get(cell)
        {
            return Some(entry);
        }
        let (text, entry) = (cleaned(cell), self.ends.len() as u32);
        if text.len() > MAX_CELL || memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
            return None;
        }
        if self.is_remembering() {
            self.known.insert(cell.into(), entry);
        }
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        Some(entry)
    }

    pub fn entry(&self, entry: usize) -> &str {
        let start = entry.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[entry] as usize]
    }

    /// In the order in which they first come.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.ends.len()).map(|entry| self.entry(entry))
    }

    pub fn cell(&self, row: usize) -> &str {
        self.entry(self.rows[row] as usize)
    }

    pub fn first_row_with(&self, entry: usize) -> usize {
        let is_same = |&other: &u32| self.entry(other as usize) == self.entry(entry);
        self.rows.iter().position(is_same).unwrap_or(0)
    }

    /// Whether no other row has this row's text.
    pub fn is_unique(&self, row: usize) -> bool {
        (0..self.rows.len()).all(|other| other == row || self.cell(other) != self.cell(row))
    }
}
