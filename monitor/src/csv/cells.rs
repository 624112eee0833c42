//! Splits the rows into columns, and keeps each text that repeats once.
//!
//! Parsing would take most of the time of learning. But nearly every cell is short and has been seen
//! before in its column, so it is looked up as it stands in the text. The parser gets the rows whose
//! quotes hide something, those of the wrong length, and the last few.

use super::layout::{Layout, cleaned, is_blank, past_line_ends, reader};
use crate::Result;
use crate::error::{bail, ensure};
use crate::learn::Rows;
use csv::ByteRecord;
use foldhash::HashMap;
use wide::u8x16;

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
    pub rows: Rows,
    /// Entries by their text, and by the bytes of a short cell in the file.
    known: HashMap<Box<[u8]>, u32>,
    short: HashMap<u128, u32>,
}

/// The cells of each column that the header has.
pub fn read(layout: &mut Layout) -> Result<Vec<Cells>> {
    let mut columns: Vec<Cells> = layout.names.iter().map(|_| Cells::default()).collect();
    let (mut parser, mut record) = (reader(layout.text, layout.separator), ByteRecord::new());
    let (text, mut start) = (layout.text.as_bytes(), past_line_ends(layout.text, layout.start));
    // Growing would copy every column. A row takes at least a byte for each.
    let lines = memchr::memchr_iter(b'\n', text).count().min(text.len() / columns.len()) + 1;
    columns.iter_mut().for_each(|column| column.rows.reserve(lines));
    layout.row_starts.reserve_exact(lines);
    while start < text.len() {
        let row = layout.row_starts.len();
        layout.row_starts.push(start);
        if let Some(end) = push_plain_row(&mut columns, text, start, layout.separator)
            && columns.iter().any(|column| !column.cell(row).is_empty())
        {
            start = past_line_ends(layout.text, end);
            continue;
        }
        columns.iter_mut().for_each(|column| column.rows.truncate(row));
        let mut position = csv::Position::new();
        position.set_byte(start as u64);
        let read = parser.seek(position).and_then(|()| parser.read_byte_record(&mut record));
        read.expect("text in memory can be read");
        start = past_line_ends(layout.text, parser.position().byte() as usize);
        match is_blank(&record) {
            true => layout.row_starts.truncate(row),
            false => push_record(&mut columns, &record, layout)?,
        }
    }
    Ok(columns)
}

/// Adds the last row that the layout knows of.
fn push_record(columns: &mut [Cells], record: &ByteRecord, layout: &Layout) -> Result<()> {
    let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let line = || layout.line_of(layout.row_starts.len() - 1);
    let cells = record.iter().chain(std::iter::repeat(&[][..]));
    for (column, cell) in columns.iter_mut().zip(cells) {
        let Some(entry) = column.entry_for(cell) else {
            bail!(
                "line {} has a cell of several lines, or of more than {MAX_CELL} bytes; is a quote not closed?",
                line()
            );
        };
        column.rows.push(entry);
    }
    ensure!(
        record.len() >= named && record.iter().skip(columns.len()).all(|c| cleaned(c).is_empty()),
        "line {} has {} cell{}, but the header on line {} has {named}{}",
        line(),
        record.len(),
        if record.len() == 1 { "" } else { "s" },
        layout.header_line,
        if record.len() > named {
            "; each column needs a name, and a cell with a separator in it needs quotes"
        } else {
            ""
        }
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
    let (last, mut block) = (columns.len() - 1, at);
    let mut ends = ends_in(text.get(block..)?.first_chunk()?, separator);
    for (index, column) in columns.iter_mut().enumerate() {
        while ends == 0 {
            block += 64;
            ends = ends_in(text.get(block..)?.first_chunk()?, separator);
        }
        let (rest, length) = (&text[at..], block + ends.trailing_zeros() as usize - at);
        let is_ended = match index == last {
            true => matches!(rest[length], b'\n' | b'\r'),
            false => rest[length] == separator,
        };
        let bytes = u128::from_le_bytes(*rest.first_chunk().filter(|_| is_ended)?);
        let short = (length < 16).then(|| bytes & ((1 << (8 * length)) - 1));
        let entry = match short.and_then(|key| column.short.get(&key)) {
            Some(&entry) => entry,
            None => column.add_plain(&rest[..length], short)?,
        };
        column.rows.push(entry);
        (at, ends) = (at + length + 1, ends & (ends - 1));
    }
    Some(at)
}

/// A bit for each separator and control character. With all at once, no cell waits for the one before.
#[inline(always)]
fn ends_in(block: &[u8; 64], separator: u8) -> u64 {
    block.as_chunks::<16>().0.iter().rev().fold(0, |ends, &bytes| {
        let bytes = u8x16::from(bytes);
        let is_control = bytes.min(u8x16::splat(b'\r')).simd_eq(bytes);
        ends << 16 | u64::from((is_control | bytes.simd_eq(u8x16::splat(separator))).to_bitmask())
    })
}

impl Cells {
    /// The entry of a cell as it stands in the text, unless its quotes need the parser.
    #[inline(never)]
    fn add_plain(&mut self, text: &[u8], short: Option<u128>) -> Option<u32> {
        let cell = match text {
            [b'"', inside @ .., b'"'] => inside,
            cell => cell,
        };
        if cell.contains(&b'"') {
            return None;
        }
        let entry = self.entry_for(cell)?;
        if let Some(key) = short.filter(|_| self.is_remembering()) {
            self.short.insert(key, entry);
        }
        Some(entry)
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
        self.entry(self.rows.get(row))
    }

    pub fn first_row_with(&self, entry: usize) -> usize {
        let is_same = |other| self.entry(other) == self.entry(entry);
        self.rows.iter().position(is_same).unwrap_or(0)
    }

    /// Whether no other row has this row's text.
    pub fn is_unique(&self, row: usize) -> bool {
        (0..self.rows.len()).all(|other| other == row || self.cell(other) != self.cell(row))
    }
}
