//! Finds rows that are not runs, and labels that may be slips.

use super::cells::Cells;
use super::layout::Layout;
use super::{Format, numbers};
use crate::error::{bail, ensure, quoted};
use crate::{MAX_STATES, Result};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

/// What some programs write for a missing value, and few people mean as a label.
const MISSING: [&str; 6] = ["na", "n/a", "#n/a", "nan", "null", "?"];
const TOTALS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "average", "mean"];
/// More labels than this may be measurements or ids.
const MANY_LABELS: usize = 20;

/// Notes on a column of labels. `place` says where an entry is.
pub fn of_labels(cells: &Cells, is_declared: bool, place: impl Fn(usize) -> String) -> Vec<String> {
    let mut notes = Vec::from_iter(look_alikes(cells).map(|(earlier, later)| {
        let earlier = quoted(cells.entry(earlier));
        format!("{}, which is like {earlier} but counts as another label", place(later))
    }));
    if is_declared {
        return notes;
    }
    if let Some(entry) = cells.entries().position(|text| numbers::is_any(&MISSING, text)) {
        let place = place(entry);
        notes.push(format!("{place}, which counts as a label; a missing label is an empty cell"));
    }
    let count = cells.entries().len();
    let is_amount =
        |text: &&str| text.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_numeric);
    let are_amounts = cells.entries().filter(is_amount).count() * 2 > count;
    if count > MANY_LABELS && (are_amounts || count * 2 > cells.rows.len()) {
        notes.push(format!(
            "{}, one of many labels that are each a state; write measurements as plain numbers, or \
             name the column in `--ignore` or `--labels`",
            place(usize::from(cells.entry(0).is_empty()))
        ));
    }
    notes
}

/// Two labels that differ only in case, in a full stop, or in how Unicode spells them.
fn look_alikes(cells: &Cells) -> Option<(usize, usize)> {
    let mut seen = HashMap::default();
    cells.entries().enumerate().take(2 * MAX_STATES).find_map(|(entry, text)| {
        let plain =
            text.trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect::<String>();
        let earlier = *seen.entry(plain).or_insert(entry);
        (cells.entry(earlier) != text).then_some((earlier, entry))
    })
}

/// A row of totals would count as a run. The last row is refused, and one further up gets a note.
pub fn refuse_totals(
    layout: &Layout,
    columns: &[(&String, Cells)],
    format: &Format,
    notes: &mut Vec<String>,
) -> Result<()> {
    for (at, (name, cells)) in columns.iter().enumerate() {
        let is_total = |text: &str| numbers::is_any(&TOTALS, text.trim_end_matches(':'));
        let Some(entry) = cells.entries().position(is_total) else { continue };
        let (row, word) = (cells.first_row_with(entry), quoted(cells.entry(entry)));
        let is_first = columns[..at].iter().all(|(_, before)| before.cell(row).is_empty());
        if is_first && cells.is_unique(row) && !format.has_labels(name) {
            let doubt = format!(
                "line {} starts with {word}, so it seems to sum up other runs; remove it, or name \
                 the column in `--labels`",
                layout.line_of(row)
            );
            ensure!(row + 1 < cells.rows.len(), "{doubt}");
            notes.push(doubt);
        }
    }
    Ok(())
}

/// So would a row of units, or the header of a second table.
pub fn refuse_second_header(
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
