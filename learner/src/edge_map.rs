//! The transitions of a sparse automaton.

use foldhash::HashMap;

const EMPTY: u32 = u32::MAX;

/// Maps a state and a symbol to a small value. Both are numbers, or ids of any type.
///
/// Nearly every state of a program has at most two transitions. Those are kept in the state's own
/// row and chosen without a branch, since the branch would be as unpredictable as the program's.
/// Against a hash table alone, that saves 20 to 30% of a profile or of an unwound fit.
#[derive(Clone, Default)]
pub struct EdgeMap<V = u32> {
    rows: Vec<[(u32, V); 2]>,
    others: HashMap<(u32, u32), V>,
}

impl<V: Copy + Default> EdgeMap<V> {
    #[inline(always)]
    pub fn get(&self, state: impl Into<u32>, symbol: impl Into<u32>) -> Option<V> {
        let (state, symbol) = (state.into(), symbol.into());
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

    pub fn insert(&mut self, state: impl Into<u32>, symbol: impl Into<u32>, value: V) {
        let (state, symbol) = (state.into(), symbol.into());
        if self.rows.len() <= state as usize {
            self.rows.resize(state as usize + 1, [(EMPTY, V::default()); 2]);
        }
        let row = &mut self.rows[state as usize];
        match row.iter_mut().find(|(key, _)| *key == EMPTY || *key == symbol) {
            Some(entry) => *entry = (symbol, value),
            None => drop(self.others.insert((state, symbol), value)),
        }
    }
}
