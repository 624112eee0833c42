//! Finds rows that are not runs, and labels that may be slips.

use super::cells::Cells;
use super::layout::Layout;
use super::numbers;
use crate::error::{bail, ensure, quoted};
use crate::{MAX_STATES, Result};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

/// Two labels that differ only in case, in a full stop, or in how Unicode spells them.
pub fn look_alikes(cells: &Cells) -> Option<(usize, usize)> {
    let mut seen = HashMap::default();
    cells.entries().enumerate().take(2 * MAX_STATES).find_map(|(entry, text)| {
        let plain =
            text.trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect::<String>();
        let earlier = *seen.entry(plain).or_insert(entry);
        (cells.entry(earlier) != text).then_some((earlier, entry))
    })
}

/// A last row of totals would count as a run.
pub fn refuse_totals(layout: &Layout, columns: &[(&String, Cells)]) -> Result<()> {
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
