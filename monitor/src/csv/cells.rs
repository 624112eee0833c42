//! Splits the rows into columns, and keeps each text that repeats once.
//!
//! Nearly every cell is short and has been seen before in its column, so it is looked up as it stands.

use super::layout::Layout;
use crate::Result;
use crate::error::{bail, ensure};
use crate::learn::Rows;
use foldhash::HashMap;
use p2vlmc_sheet::{Cell, Reader};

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
    /// Entries by their text, and by the key of a short cell.
    known: HashMap<Box<str>, u32>,
    short: HashMap<u128, u32>,
}

/// The cells of each column that the header has.
pub fn read(layout: &mut Layout) -> Result<Vec<Cells>> {
    let mut columns: Vec<Cells> = layout.names.iter().map(|_| Cells::default()).collect();
    let mut reader = Reader::new(layout.text, layout.start, layout.separator);
    let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    // Growing would copy every column. A row takes at least a byte for each.
    let lines = layout.text.matches('\n').count().min(layout.text.len() / columns.len()) + 1;
    columns.iter_mut().for_each(|column| column.rows.reserve(lines));
    layout.row_starts.reserve_exact(lines);
    while let Some(start) = reader.next_start() {
        let (row, mut count, mut has_extra, mut is_unfit) =
            (layout.row_starts.len(), 0, false, false);
        reader.read_row(|cell| {
            match columns.get_mut(count) {
                Some(column) => is_unfit |= column.push(cell).is_none(),
                None => has_extra |= !cell.text().is_empty(),
            }
            count += 1;
        });
        columns.iter_mut().skip(count).for_each(Cells::push_empty);
        if !is_unfit && !has_extra && columns.iter().all(|column| column.cell(row).is_empty()) {
            columns.iter_mut().for_each(|column| column.rows.truncate(row));
            continue;
        }
        layout.row_starts.push(start);
        if is_unfit {
            bail!(
                "line {} has a cell of several lines, or of more than {MAX_CELL} bytes; is a quote not closed?",
                layout.line_of(row)
            );
        }
        ensure!(
            count >= named && !has_extra,
            "line {} has {count} cell{}, but the header on line {} has {named}{}",
            layout.line_of(row),
            if count == 1 { "" } else { "s" },
            layout.header_line,
            if has_extra {
                "; each column needs a name, and a cell with a separator in it needs quotes"
            } else {
                ""
            }
        );
    }
    Ok(columns)
}

impl Cells {
    /// `None` if the cell is not fit to be a value.
    #[inline(always)]
    fn push(&mut self, cell: Cell<'_>) -> Option<()> {
        let entry = match cell.key().and_then(|key| self.short.get(&key)) {
            Some(&entry) => entry,
            None => self.add(cell)?,
        };
        self.rows.push(entry);
        Some(())
    }

    fn push_empty(&mut self) {
        let entry = self.entry_for("").expect("an empty cell is fit");
        self.rows.push(entry);
    }

    #[inline(never)]
    fn add(&mut self, cell: Cell<'_>) -> Option<u32> {
        let entry = self.entry_for(cell.text())?;
        if let Some(key) = cell.key().filter(|_| self.is_remembering()) {
            self.short.insert(key, entry);
        }
        Some(entry)
    }

    fn is_remembering(&self) -> bool {
        self.known.len() < MAX_KNOWN
    }

    fn entry_for(&mut self, text: &str) -> Option<u32> {
        if self.is_remembering()
            && let Some(&entry) = self.known.get(text)
        {
            return Some(entry);
        }
        let entry = self.ends.len() as u32;
        if text.len() > MAX_CELL || text.bytes().any(|byte| b"\r\n".contains(&byte)) {
            return None;
        }
        if self.is_remembering() {
            self.known.insert(text.into(), entry);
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
