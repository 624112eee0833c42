//! A table of counts, each row of which stands for so many runs.

use super::cells::Cells;
use crate::Result;
use crate::error::{bail, ensure, quoted};
use foldhash::HashSet;

/// What pandas, pgmpy, R and SQL call such a column.
const NAMES: [&str; 10] = [
    "_weight",
    "weight",
    "weights",
    "count",
    "counts",
    "count(*)",
    "freq",
    "frequency",
    "n",
    "cnt",
];
/// The rows are written out, so their runs and the cells of those are limited.
const MAX_RUNS: f64 = 5e7;
const MAX_CELLS: f64 = 1e9;
/// A table of counts has a row for at least one in so many of the combinations of its values.
const MOST_SPARSE: f64 = 16.0;

/// Which column, if any, says how many runs each row stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// None does, but a column that seems to is an error.
    #[default]
    Unstated,
    /// None does.
    None,
    /// The one with this name.
    Column(String),
}

/// The runs of each row, from its entry's number. `place` says where an entry is.
pub fn runs_of_rows(
    cells: &Cells,
    numbers: Option<&[f64]>,
    columns: usize,
    place: impl Fn(usize) -> String,
) -> Result<Vec<usize>> {
    let number = |entry: usize| numbers.map_or(f64::NAN, |numbers| numbers[entry]);
    if let Some(entry) =
        cells.rows.iter().find(|&entry| number(entry) < 0.0 || number(entry).fract() != 0.0)
    {
        bail!("{}, but a weight is a whole number of runs", place(entry));
    }
    let total: f64 = cells.rows.iter().map(number).sum();
    ensure!(
        total <= MAX_RUNS && total * columns as f64 <= MAX_CELLS,
        "the weights add up to {total}, past the limit of {MAX_RUNS} runs or {MAX_CELLS} cells; scale them down"
    );
    Ok(cells.rows.iter().map(|entry| number(entry) as usize).collect())
}

/// Refuses a column that is named as counts are, if the others list each combination of their values once.
pub fn refuse_unstated(columns: &[(&String, Cells)]) -> Result<()> {
    for (name, counts) in columns.iter().filter(|own| super::numbers::is_any(&NAMES, own.0)) {
        let (rows, others) =
            (counts.rows.len(), || columns.iter().filter(|own| own.0 != *name).map(|own| &own.1));
        let combinations: f64 = others().map(|cells| cells.entries().len() as f64).product();
        // One column of measurements would list each of its values once, too.
        let has_states = others().all(|cells| {
            cells.entries().len() < rows || cells.entries().all(super::numbers::is_word)
        });
        let mut seen = HashSet::default();
        ensure!(
            rows < 2
                || !has_states
                || combinations > MOST_SPARSE * rows as f64
                || counts.entries().any(|text| text.is_empty() || super::numbers::is_word(text))
                || !(0..rows)
                    .all(|row| seen.insert(Vec::from_iter(others().map(|cells| cells.cell(row))))),
            "no two rows are alike but for column {}, so it may say how many runs each stands for; \
             pass `--weights` with that name if so, and `--no-weights` if not",
            quoted(name)
        );
    }
    Ok(())
}
