//! Reads a table as people save it.
//!
//! Whatever is passed over is named in a note, and what is ambiguous is an error that names its line.

mod cells;
mod layout;
mod numbers;

use crate::error::{bail, ensure, quoted, unknown_variable};
use crate::learn::{Column, Entries};
use crate::{Result, Table};
use cells::Cells;
use layout::Layout;
pub use numbers::DecimalMark;
use numbers::Numerals;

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
}

/// Reads a table with a row for each run. Also returns notes for the user.
pub fn read(text: &str, format: &Format) -> Result<(Table, Vec<String>)> {
    let mut notes = Vec::new();
    let layout = Layout::find(text.trim_start_matches('\u{feff}'), format, &mut notes)?;
    if let Some(name) =
        format.ignored.iter().chain(&format.labels).find(|n| !layout.names.contains(n))
    {
        return Err(unknown_variable(name, layout.names.iter().map(String::as_str)));
    }
    let mut columns: Vec<(&String, Cells)> =
        layout.names.iter().zip(cells::read(&layout)?).collect();
    ensure!(!columns[0].1.rows.is_empty(), "it has a header, but no rows below it");
    let has_values = |cells: &Cells| cells.entries().any(|entry| !entry.is_empty());
    for (index, (name, cells)) in columns.iter().enumerate() {
        match (name.is_empty(), has_values(cells)) {
            (true, true) if index == 0 => {
                notes.push(
                    "the first column has no name, and is left out as the rows' labels".into(),
                );
            }
            (true, true) => bail!("column {} has values, but no name in the header", index + 1),
            (false, false) => {
                notes.push(format!("column {} is empty, and is left out", quoted(name)))
            }
            _ => {}
        }
    }
    refuse_totals(&layout, &columns)?;
    columns.retain(|(name, cells)| {
        !name.is_empty() && has_values(cells) && !format.ignored.contains(name)
    });
    ensure!(!columns.is_empty(), "no column is left to learn from");
    refuse_second_header(&layout, &columns, &mut notes)?;

    let numerals: Vec<Numerals> =
        (columns.iter())
            .map(|(name, cells)| {
                if format.labels.contains(name) { Numerals::default() } else { Numerals::of(cells) }
            })
            .collect();
    let mark = format.decimal_mark.or_else(|| Numerals::common_mark(&numerals));
    let mut table = Table::new();
    for ((name, cells), numerals) in columns.into_iter().zip(numerals) {
        let place = |entry: usize| {
            let line = layout.line_of(cells.first_row_with(entry));
            format!("line {line} has {} in column {}", quoted(cells.entry(entry)), quoted(name))
        };
        let entries = match numerals.numbers(&cells, mark, place, &mut notes)? {
            Some(numbers) => Entries::Numbers(numbers),
            None => {
                let label = |entry: &str| (!entry.is_empty()).then(|| entry.to_owned());
                Entries::Labels(cells.entries().map(label).collect())
            }
        };
        table.push(Column { name: name.clone(), entries, rows: cells.rows })?;
    }
    Ok((table, notes))
}

/// A last row of totals would count as a run.
fn refuse_totals(layout: &Layout, columns: &[(&String, Cells)]) -> Result<()> {
    let last = columns[0].1.rows.len() - 1;
    let words = ["total", "totals", "grand total", "sum", "average", "mean"];
    let Some((_, first)) = columns.iter().find(|(_, cells)| !cells.cell(last).is_empty()) else {
        return Ok(());
    };
    let word = first.cell(last);
    ensure!(
        !(words.contains(&&*word.trim_end_matches(':').to_lowercase()) && first.is_unique(last)),
        "line {} starts with {}, so it seems to sum up the runs above; remove it",
        layout.line_of(last),
        quoted(word)
    );
    Ok(())
}

/// So would a row of units, or the header of a second table.
fn refuse_second_header(
    layout: &Layout,
    columns: &[(&String, Cells)],
    notes: &mut Vec<String>,
) -> Result<()> {
    let row_of_name = |(name, cells): &(&String, Cells)| {
        cells.entries().position(|entry| entry == *name).map(|entry| cells.first_row_with(entry))
    };
    let is_header = |&row: &usize| columns.iter().all(|(name, cells)| cells.cell(row) == *name);
    let has_names =
        || columns.len() > 1 && columns.iter().all(|column| row_of_name(column).is_some());
    if !layout.is_header_given && has_names() {
        let line = layout.header_line;
        match row_of_name(&columns[0]).filter(|row| is_header(row) && columns[0].1.is_unique(*row))
        {
            Some(row) => {
                bail!("line {} repeats the header on line {line}; remove it", layout.line_of(row))
            }
            None => bail!(
                "the names on line {line} come again as values; the table needs one header above its \
                 rows, or `--header-line {line}` if that is right"
            ),
        }
    }
    let labels =
        || columns.iter().map(|column| &column.1).filter(|cells| !cells.cell(0).is_empty());
    if columns[0].1.rows.len() >= 10
        && labels().all(|cells| numbers::is_word(cells.cell(0)) && cells.is_unique(0))
        && labels().any(|cells| cells.entries().len() * 3 <= cells.rows.len())
    {
        notes.push(format!(
            "line {} is unlike every other, but counts as a run; if it holds units or names, remove it",
            layout.line_of(0)
        ));
    }
    Ok(())
}
