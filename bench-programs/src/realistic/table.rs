//! A hash set with linear probing, which doubles when it is three quarters full.

use p2vlmc::prelude::*;

/// A set of integers.
#[derive(Default)]
pub struct Table {
    slots: Vec<Option<u64>>,
    len: usize,
}

#[trace_locations]
impl Table {
    /// Returns whether the key is new.
    pub fn insert(&mut self, key: u64) -> bool {
        if 4 * self.len >= 3 * self.slots.len() {
            self.grow();
        }
        let slot = self.slot_for(key);
        let is_new = self.slots[slot].replace(key).is_none();
        self.len += usize::from(is_new);
        is_new
    }

    /// Whether the key is there.
    pub fn contains(&self, key: u64) -> bool {
        self.len > 0 && self.slots[self.slot_for(key)].is_some()
    }

    fn slot_for(&self, key: u64) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let mut slot = hash as usize % self.slots.len();
        while let Some(taken) = self.slots[slot]
            && taken != key
        {
            cost!("collisions", 1);
            slot = (slot + 1) % self.slots.len();
        }
        slot
    }

    fn grow(&mut self) {
        let larger = vec![None; (2 * self.slots.len()).max(8)];
        cost!("bytes", size_of_val(larger.as_slice()));
        for key in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            let slot = self.slot_for(key);
            self.slots[slot] = Some(key);
        }
    }
}

#[workload]
fn hash_table(rng: &mut RunRng) -> usize {
    let (mut table, keys) = (Table::default(), rng.random_range(100..=500));
    observe!("keys", keys);
    for _ in 0..keys {
        table.insert(rng.random());
    }
    (0..100).filter(|_| table.contains(rng.random())).count()
}

#[test]
fn holds_what_was_inserted() {
    let mut table = Table::default();
    assert_eq!((0..300).filter(|key| table.insert(key % 100 * 7)).count(), 100);
    assert!((0..700).all(|key| table.contains(key) == (key % 7 == 0)));
}
