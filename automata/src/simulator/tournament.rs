//! The earliest of many times, kept up in logarithmic time.

use crate::machine::is_by;

/// A complete binary tree in which each node is the earlier of its children. Node 1 is the root.
pub struct Tournament {
    times: Vec<f64>,
}

impl Tournament {
    pub fn new(entrants: usize) -> Self {
        Self { times: vec![f64::INFINITY; 2 * entrants.next_power_of_two()] }
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.earliest().is_finite() {
            self.times.fill(f64::INFINITY);
        }
    }

    #[inline]
    pub fn earliest(&self) -> f64 {
        self.times[1]
    }

    #[inline]
    pub fn set(&mut self, entrant: usize, mut time: f64) {
        let mut node = self.times.len() / 2 + entrant;
        if self.times[node] == time {
            return;
        }
        self.times[node] = time;
        while node > 1 {
            let rival = self.times[node ^ 1];
            time = if rival < time { rival } else { time };
            node /= 2;
            self.times[node] = time;
        }
    }

    /// The entrant with the earliest time, and the next time after theirs.
    #[inline]
    pub fn winner(&self) -> (usize, f64) {
        let (leaves, mut node, mut second) = (self.times.len() / 2, 1, f64::INFINITY);
        while node < leaves {
            let (left, right) = (self.times[2 * node], self.times[2 * node + 1]);
            let later = if left < right { right } else { left };
            second = if later < second { later } else { second };
            node = 2 * node + usize::from(right < left);
        }
        (node - leaves, second)
    }

    /// Takes out an entrant whose time has come.
    #[inline]
    pub fn pop(&mut self, now: f64) -> Option<usize> {
        is_by(self.earliest(), now)
            .then(|| self.winner().0)
            .inspect(|&due| self.set(due, f64::INFINITY))
    }
}
