//! The first rows of a text, and the separator that they show.

use crate::{BYTE_ORDER_MARK, Reader, Separator};

/// Where two fit equally well, the earlier wins: decimal commas look like separators.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// A sample has at most so many rows, and takes no more once it has so many cells. Of one row it keeps no more than that.
const ROWS: usize = 200;
const CELLS: usize = 20_000;
/// A sample is taken from twice this many bytes, so a row of up to this size is whole in it.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// However wide its rows are, it has this many, since titles must be told from a header.
const LEAST_ROWS: usize = 12;

/// How the rows of a file are expected to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// All have the same number of cells.
    Table,
    /// Each has as many as it needs. If no sign parts them, they are [words](Separator::Words), with no empty ones.
    Ragged,
}

/// The first rows that are not blank.
pub struct Sample {
    /// What they were split at.
    pub separator: Separator,
    /// In order.
    pub rows: Vec<Row>,
}

/// A row that is not blank.
pub struct Row {
    /// Each one's [text](crate::Cell::text).
    pub cells: Vec<String>,
    /// Its offset in the text.
    pub start: usize,
    /// That of whatever follows it and its line's end.
    pub end: usize,
}

impl Sample {
    /// From an offset on. With no separator given, it heeds Excel's `sep=;`, or takes the one that fits best.
    pub fn of(text: &str, start: usize, given: Option<Separator>, shape: Shape) -> Self {
        let (declared, after) = declared_separator(text);
        let split = |separator| Self::split(text, start.max(after), separator);
        if let Some(separator) = given.or(declared) {
            return split(separator);
        }
        let samples = SEPARATORS.into_iter().rev().map(|byte| split(Separator::Byte(byte)));
        let best = samples.max_by_key(|own| own.rows_split(shape)).expect("there is a separator");
        if shape == Shape::Table {
            return best;
        }
        // A sign that few rows have is part of a symbol, unless the other rows are cells that it parts off too.
        let (words, parted) =
            (split(Separator::Words), || best.rows.iter().filter(|row| row.cells.len() > 1));
        let is_of_words = |row: &&Row| matches!(&row.cells[..], [only] if only.contains([' ', '\t', ',']) && !parted().any(|other| other.cells.contains(only)));
        if parted().count() > 0 && parted().count() >= best.rows.iter().filter(is_of_words).count()
        {
            best
        } else {
            words
        }
    }

    fn split(text: &str, start: usize, separator: Separator) -> Self {
        let end = (start + 2 * MAX_ROW_BYTES..text.len()).find(|&end| text.is_char_boundary(end));
        let text = &text[..end.unwrap_or(text.len())];
        let (mut reader, mut rows, mut count) =
            (Reader::new(text, start, separator), Vec::new(), 0);
        while let Some(start) = reader
            .next_start()
            .filter(|_| rows.len() < if count < CELLS { ROWS } else { LEAST_ROWS })
        {
            let mut cells = Vec::new();
            reader.read_row(|cell| {
                let is_kept = cells.len() < CELLS
                    && (separator != Separator::Words || !cell.text().is_empty());
                cells.extend(is_kept.then(|| cell.text().to_owned()));
            });
            if cells.iter().any(|cell| !cell.is_empty()) {
                count += cells.len();
                rows.push(Row { cells, start, end: reader.next_start().unwrap_or(text.len()) });
            }
        }
        Self { separator, rows }
    }

    /// The most usual number of cells, and how many rows have it.
    pub fn usual_width(&self) -> (usize, usize) {
        let mut widths = Vec::from_iter(self.rows.iter().map(|row| row.cells.len()));
        widths.sort_unstable();
        widths
            .chunk_by(|a, b| a == b)
            .max_by_key(|same| same.len())
            .map_or((0, 0), |same| (same[0], same.len()))
    }

    /// The share of the rows that are split as the shape wants, in thousandths.
    fn rows_split(&self, shape: Shape) -> usize {
        let count = match (shape, self.usual_width()) {
            (Shape::Table, (width, count)) => {
                if width > 1 {
                    count
                } else {
                    0
                }
            }
            (Shape::Ragged, _) => self.rows.iter().filter(|row| row.cells.len() > 1).count(),
        };
        1000 * count / self.rows.len().max(1)
    }
}

/// Excel's `sep=;` on the first line, and where the rest of the text starts.
fn declared_separator(text: &str) -> (Option<Separator>, usize) {
    let rest = text.trim_start_matches(BYTE_ORDER_MARK);
    let first = &rest.as_bytes()
        [..rest.bytes().take(16).take_while(|byte| !b"\r\n".contains(byte)).count()];
    let (declared, length) =
        match first.strip_prefix(b"\"").and_then(|own| own.strip_suffix(b"\"")).unwrap_or(first) {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte] => {
                (Some(Separator::Byte(*byte)), first.len())
            }
            _ => (None, 0),
        };
    (declared, text.len() - rest.len() + length)
}
