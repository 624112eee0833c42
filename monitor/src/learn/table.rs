//! A row for each run, and a column for each property.

use super::Rows;
use crate::Result;
use crate::error::{ensure, quoted};
use foldhash::HashMap;

/// The most columns in a table. Learning looks at every pair.
pub const MAX_COLUMNS: usize = 5_000;
/// The most labels, or bins, that a column may have.
pub const MAX_STATES: usize = 1_000;
/// Sums and differences of numbers up to this stay finite.
const MAX_NUMBER: f64 = 1e150;

/// The runs to learn from. Every column has a value, or a gap, for each run.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(super) columns: Vec<Column>,
}

/// Each row points at an entry, so that what repeats is looked at once.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub entries: Entries,
    pub rows: Rows,
}

/// Entries may be equal, or unused.
#[derive(Clone, Debug)]
pub(crate) enum Entries {
    Labels(Vec<Option<String>>),
    Numbers(Vec<f64>),
}

impl Table {
    /// A table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column whose labels are its states. `None` is a missing value.
    pub fn push_labels<S: AsRef<str>>(
        &mut self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item = Option<S>>,
    ) -> Result<()> {
        let (mut entries, mut known) = (vec![None], HashMap::<String, u32>::default());
        let mut entry = |label: &str| {
            known.get(label).copied().unwrap_or_else(|| {
                known.insert(label.to_owned(), entries.len() as u32);
                entries.push(Some(label.to_owned()));
                known.len() as u32
            })
        };
        let rows = labels.into_iter().map(|l| l.map_or(0, |label| entry(label.as_ref()))).collect();
        self.push(Column { name: name.into(), entries: Entries::Labels(entries), rows })
    }

    /// Adds a column to be binned. NaN is a missing value, and infinity is `never`.
    pub fn push_numbers(
        &mut self,
        name: impl Into<String>,
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        let numbers: Vec<f64> = numbers.into_iter().collect();
        let rows = (0..numbers.len() as u32).collect();
        self.push(Column { name: name.into(), entries: Entries::Numbers(numbers), rows })
    }

    /// How many runs it has.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.rows.len())
    }

    /// Its columns' names.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Has each row so many times.
    #[cfg(feature = "csv")]
    pub(crate) fn repeat_rows(&mut self, times: &[usize]) {
        for Column { rows, .. } in &mut self.columns {
            let repeated = rows
                .iter()
                .zip(times)
                .flat_map(|(entry, &times)| std::iter::repeat_n(entry as u32, times));
            *rows = repeated.collect();
        }
    }

    pub(crate) fn push(&mut self, column: Column) -> Result<()> {
        let name = || quoted(&column.name);
        ensure!(
            self.columns.len() < MAX_COLUMNS,
            "the table has more than the limit of {MAX_COLUMNS} columns"
        );
        ensure!(self.names().all(|other| other != column.name), "two columns are named {}", name());
        ensure!(
            self.columns.is_empty() || column.rows.len() == self.rows(),
            "column {} has {} rows, but those before it have {}",
            name(),
            column.rows.len(),
            self.rows()
        );
        if let Entries::Numbers(numbers) = &column.entries {
            ensure!(
                !numbers.iter().any(|&x| x.abs() > MAX_NUMBER && x != f64::INFINITY),
                "column {} has a number beyond the limit of ±{MAX_NUMBER:e}",
                name()
            );
        }
        self.columns.push(column);
        Ok(())
    }
}
