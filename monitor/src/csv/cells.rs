//! Splits the rows into columns, and keeps each text that repeats once.

use super::layout::{Layout, cleaned, is_blank};
use crate::Result;
use crate::error::{bail, ensure};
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
    known: HashMap<Box<[u8]>, u32>,
}

/// The cells of each column that the header has.
pub fn read(layout: &Layout) -> Result<Vec<Cells>> {
    let mut columns: Vec<Cells> = layout.names.iter().map(|_| Cells::default()).collect();
    let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let (mut reader, mut record) = (layout.rows(), ByteRecord::new());
    while reader.read_byte_record(&mut record).expect("text in memory can be read") {
        if is_blank(&record) {
            continue;
        }
        let line = || layout.line_of_record(&record);
        ensure!(
            record.len() >= named
                && record.iter().skip(columns.len()).all(|c| cleaned(c).is_empty()),
            "line {} has {} cells, but the header on line {} has {named}; if a cell holds {:?}, put it in quotes",
            line(),
            record.len(),
            layout.header_line,
            char::from(layout.separator)
        );
        for (column, cell) in
            columns.iter_mut().zip(record.iter().chain(std::iter::repeat(&[][..])))
        {
            if !column.push(cell) {
                bail!(
                    "line {} has a cell of several lines, or of more than {MAX_CELL} bytes; is a quote not closed?",
                    line()
                );
            }
        }
    }
    Ok(columns)
}

impl Cells {
    /// Returns whether the cell is fit to be a value.
    fn push(&mut self, cell: &[u8]) -> bool {
        let is_remembering = self.known.len() < MAX_KNOWN;
        if is_remembering && let Some(&entry) = self.known.get(cell) {
            self.rows.push(entry);
            return true;
        }
        let entry = self.ends.len() as u32;
        if is_remembering {
            self.known.insert(cell.into(), entry);
        }
        let text = cleaned(cell);
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        self.rows.push(entry);
        text.len() <= MAX_CELL && !text.bytes().any(|byte| byte == b'\n' || byte == b'\r')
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
        self.rows.iter().position(|&other| other as usize == entry).unwrap_or(0)
    }

    /// Whether no other row has this row's text.
    pub fn is_unique(&self, row: usize) -> bool {
        (0..self.rows.len()).all(|other| other == row || self.cell(other) != self.cell(row))
    }
}
