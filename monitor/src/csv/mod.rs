//! Reads a table as people save it.
//!
//! Whatever is passed over is named in a note, and what is ambiguous is an error that names its line.

mod cells;
mod doubts;
mod layout;
mod numbers;
mod weights;

use crate::error::{bail, ensure, quoted, unknown_variable};
use crate::learn::{Column, Entries};
use crate::{Result, Table};
use cells::Cells;
use layout::Layout;
pub use numbers::DecimalMark;
use numbers::Numerals;
use p2vlmc_sheet::Separator;
pub use weights::Weights;

/// What to do where the text alone does not say. The default works everything out.
#[derive(Clone, Debug, Default)]
pub struct Format {
    /// What stands between cells. By default a comma, a semicolon, a tab or a bar.
    pub separator: Option<u8>,
    /// The line with the columns' names, from 1. By default the first that names every column.
    pub header_line: Option<usize>,
    /// What `1,234` and `1.234` mean.
    pub decimal_mark: Option<DecimalMark>,
    /// Columns to leave out.
    pub ignored: Vec<String>,
    /// Columns whose cells are labels, even if they look like numbers.
    pub labels: Vec<String>,
    /// The same, but the table need not have them.
    pub labels_if_present: Vec<String>,
    /// For a table of counts.
    pub weights: Weights,
}

impl Format {
    fn has_labels(&self, column: &String) -> bool {
        self.labels.contains(column) || self.labels_if_present.contains(column)
    }
}

/// Reads a table with a row for each run. Also returns notes for the user.
pub fn read(text: &str, format: &Format) -> Result<(Table, Vec<String>)> {
    let mut notes = Vec::new();
    let mut layout = Layout::find(text, format, &mut notes)?;
    let weights = if let Weights::Column(name) = &format.weights { Some(name) } else { None };
    if let Some(name) = format
        .ignored
        .iter()
        .chain(&format.labels)
        .chain(weights)
        .find(|n| !layout.names.contains(n))
    {
        return Err(unknown_variable(name, layout.names.iter().map(String::as_str)));
    }
    let cells = cells::read(&mut layout)?;
    let mut columns: Vec<(&String, Cells)> = layout.names.iter().zip(cells).collect();
    ensure!(!layout.row_starts.is_empty(), "it has a header, but no rows below it");
    let has_values = |cells: &Cells| cells.entries().any(|entry| !entry.is_empty());
    for (index, (name, cells)) in columns.iter().enumerate() {
        match (name.is_empty(), has_values(cells)) {
            (true, true) if index == 0 => {
                notes.push(
                    "the first column has no name, and is left out as the rows' labels".into(),
                );
            }
            (true, true) => bail!(
                "column {} has values, but no name on line {}; name it, or pass `--header-line`",
                index + 1,
                layout.header_line
            ),
            (false, false) if !format.ignored.contains(name) => {
                notes.push(format!("column {} is empty, and is left out", quoted(name)))
            }
            _ => {}
        }
    }
    doubts::refuse_totals(&layout, &columns, format, &mut notes)?;
    columns.retain(|(name, cells)| {
        !name.is_empty() && has_values(cells) && !format.ignored.contains(name)
    });
    ensure!(!columns.is_empty(), "no column is left to learn from");
    doubts::refuse_second_header(&layout, &columns, &mut notes)?;
    if format.weights == Weights::Unstated {
        weights::refuse_unstated(&columns)?;
    }

    let numerals = |(name, cells): &(&String, Cells)| match format.has_labels(name) {
        true => Numerals::default(),
        false => Numerals::of(cells),
    };
    let numerals: Vec<Numerals> = columns.iter().map(numerals).collect();
    let mark = format.decimal_mark.or_else(|| Numerals::common_mark(&numerals));
    // Where semicolons part the cells, points often part the thousands.
    let doubts_points = layout.separator == Separator::Byte(b';') && format.decimal_mark.is_none();
    let (mut table, mut runs, count) = (Table::new(), None, columns.len());
    for ((name, cells), numerals) in columns.into_iter().zip(numerals) {
        let place = |entry: usize| {
            let line = layout.line_of(cells.first_row_with(entry));
            format!("line {line} has {} in column {}", quoted(cells.entry(entry)), quoted(name))
        };
        let numbers = numerals.numbers(&cells, mark, doubts_points, place, &mut notes)?;
        if weights == Some(name) {
            runs = Some(weights::runs_of_rows(&cells, numbers.as_deref(), count, place)?);
            continue;
        }
        let entries = match numbers {
            Some(numbers) => Entries::Numbers(numbers),
            None => {
                notes.extend(doubts::of_labels(&cells, format.has_labels(name), place));
                let label = |entry: &str| (!entry.is_empty()).then(|| entry.to_owned());
                Entries::Labels(cells.entries().map(label).collect())
            }
        };
        table.push(Column { name: name.clone(), entries, rows: cells.rows })?;
    }
    ensure!(runs.is_some() == weights.is_some(), "the column of weights is empty, or is left out");
    if let Some(runs) = runs {
        table.repeat_rows(&runs);
    }
    Ok((table, notes))
}
