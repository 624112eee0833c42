//! The transitions of a sparse automaton.

use foldhash::HashMap;

const EMPTY: u32 = u32::MAX;

/// Maps a state and a symbol to a number.
///
/// Nearly every state of a program has at most two transitions. Those are kept in the state's own
/// row and chosen without a branch, since the branch would be as unpredictable as the program's.
#[derive(Clone, Default)]
pub struct EdgeMap {
    rows: Vec<[(u32, u32); 2]>,
    others: HashMap<(u32, u32), u32>,
}

impl EdgeMap {
    #[inline(always)]
    pub fn get(&self, state: u32, symbol: u32) -> Option<u32> {
        let row = self.rows.get(state as usize)?;
        let (key, value) = row[usize::from(row[1].0 == symbol)];
        if key == symbol {
            Some(value)
        } else if row[1].0 == EMPTY {
            None
        } else {
            self.others.get(&(state, symbol)).copied()
        }
    }

    pub fn insert(&mut self, state: u32, symbol: u32, value: u32) {
        if self.rows.len() <= state as usize {
            self.rows.resize(state as usize + 1, [(EMPTY, EMPTY); 2]);
        }
        let row = &mut self.rows[state as usize];
        match row.iter_mut().find(|(key, _)| *key == EMPTY || *key == symbol) {
            Some(entry) => *entry = (symbol, value),
            None => drop(self.others.insert((state, symbol), value)),
        }
    }
}
