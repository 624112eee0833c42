//! Finds the separator and the header.

use super::Format;
use super::numbers::is_word;
use crate::error::{bail, ensure, quoted};
use crate::{MAX_COLUMNS, Result};
use p2vlmc_sheet::{MAX_ROW_BYTES, Row, Sample, Separator, Shape, line_at, line_starts};
use std::cell::OnceCell;

/// Where a text's table is.
pub struct Layout<'a> {
    pub text: &'a str,
    pub separator: Separator,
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

impl<'a> Layout<'a> {
    pub fn find(text: &'a str, format: &Format, notes: &mut Vec<String>) -> Result<Self> {
        let mut start = 0;
        if let Some(line) = format.header_line {
            start = line_starts(text).nth(line.saturating_sub(1)).unwrap_or(text.len());
            ensure!(start < text.len(), "it has no line {line} for `--header-line`");
        }
        let sample = Sample::of(text, start, format.separator.map(Separator::Byte), Shape::Table);
        let (width, Sample { separator, rows }) = (sample.usual_width().0, sample);
        ensure!(!rows.is_empty(), "it has no header and no rows");
        ensure!(
            rows.iter()
                .all(|row| row.cells.len() <= MAX_COLUMNS && row.end - row.start <= MAX_ROW_BYTES),
            "it has more than the limit of {MAX_COLUMNS} columns, or of {} MiB in a row",
            MAX_ROW_BYTES >> 20
        );
        let header = if format.header_line.is_some() { 0 } else { find_header(&rows, width) };
        let Row { cells, start, end } = &rows[header];
        let header_line = line_at(text, *start);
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

/// The first row that is not a title. A title leaves many of the columns that have values unnamed.
fn find_header(rows: &[Row], width: usize) -> usize {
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
