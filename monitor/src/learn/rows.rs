//! Each row's entry in a column.

/// Most columns have few entries, and touching new memory is much of the time of reading a table.
/// So a row takes a byte until an entry needs more.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    /// The first rows.
    narrow: Vec<u8>,
    /// Those from the first large entry on.
    wide: Vec<u32>,
}

impl Rows {
    #[inline]
    pub fn push(&mut self, entry: u32) {
        match u8::try_from(entry) {
            Ok(entry) if self.wide.is_empty() => self.narrow.push(entry),
            _ => self.wide.push(entry),
        }
    }

    pub fn len(&self) -> usize {
        self.narrow.len() + self.wide.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let narrow = self.narrow.iter().map(|&entry| usize::from(entry));
        narrow.chain(self.wide.iter().map(|&entry| entry as usize))
    }
}

#[cfg(feature = "csv")]
impl Rows {
    pub fn reserve(&mut self, rows: usize) {
        self.narrow.reserve_exact(rows);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.wide.truncate(rows.saturating_sub(self.narrow.len()));
        self.narrow.truncate(rows);
    }

    pub fn get(&self, row: usize) -> usize {
        match row.checked_sub(self.narrow.len()) {
            None => self.narrow[row].into(),
            Some(later) => self.wide[later] as usize,
        }
    }
}

impl FromIterator<u32> for Rows {
    fn from_iter<I: IntoIterator<Item = u32>>(entries: I) -> Self {
        let mut rows = Self::default();
        entries.into_iter().for_each(|entry| rows.push(entry));
        rows
    }
}

#[cfg(all(test, feature = "csv"))]
mod tests {
    use super::*;

    #[test]
    fn they_hold_what_a_list_does() {
        let (mut rows, mut list) = (Rows::default(), Vec::new());
        for step in 0..3000 {
            rows.push(step as u32 * 37 % 270);
            list.push(step * 37 % 270);
            if step % 7 == 0 {
                let kept = step % 5 * list.len() / 4;
                rows.truncate(kept);
                list.truncate(kept);
            }
            assert!(rows.iter().eq(list.iter().copied()));
            assert!((0..rows.len()).map(|row| rows.get(row)).eq(list.iter().copied()));
        }
    }
}
