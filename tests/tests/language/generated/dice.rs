//! The choices of a generated program. It is compiled into that program and into its interpreter.

use std::cell::Cell;

/// Random numbers that turn to zeros after a while, which ends every loop and recursion.
pub struct Dice {
    state: Cell<u64>,
    rolls_left: Cell<u32>,
}

impl Dice {
    pub fn new(seed: u32, rolls: u32) -> Self {
        Self { state: Cell::new(seed.into()), rolls_left: Cell::new(rolls) }
    }

    pub fn for_run(seed: u32) -> Self {
        Self::new(seed, 100)
    }

    pub fn roll(&self, sides: usize) -> usize {
        let Some(left) = self.rolls_left.get().checked_sub(1) else { return 0 };
        self.rolls_left.set(left);
        self.state.set(self.state.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        (self.state.get() >> 33) as usize % sides
    }

    pub fn flip(&self) -> bool {
        self.roll(2) == 1
    }

    /// Mostly a flip.
    pub fn option(&self) -> Option<bool> {
        self.roll(7).checked_sub(1).map(|roll| roll % 2 == 0)
    }
}
