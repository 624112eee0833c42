//! Runs a pattern with twice the repeats, again and again, to see whether its cost grows faster than they do.
//!
//! If each repeat costs the same, each doubling adds twice what the last one added, whatever the fixed
//! cost and however vectors grow. For quadratic code it comes to add four times as much.

use super::{Ending, Pattern, Reader, Reading};

/// A cost grows too fast if its exponent is at least this, for two doublings in a row. That of n log n is under 1.2.
pub const LEAST_EXPONENT: f64 = 1.4;
/// It has stopped doing so if its exponent is below this, as it does where code limits a depth or a length.
const LINEAR_EXPONENT: f64 = 1.15;
/// A finding needs this many instructions and repeats, which is far past such limits.
const CONFIRMING_WORK: u64 = 30_000_000;
const CONFIRMING_REPEATS: usize = 2048;
/// No input is made larger than this.
pub const MOST_BYTES: usize = 4 << 20;
/// A ladder ends at this part of the limit, since its next rung could pass that.
const SHARE_OF_LIMIT: u64 = 16;

/// The costs of a pattern, each at twice the repeats of the last.
#[derive(Clone)]
pub struct Ladder {
    /// Those of the first.
    first: usize,
    pub rungs: Vec<Reading>,
}

/// What a ladder has shown.
pub enum Shown {
    Nothing,
    /// The exponent at its top.
    Growth(f64),
    /// The run after its top ended so.
    Failure(Ending),
}

/// That of the growth over three costs: 1 for linear code. Zero if the cost does not rise.
pub fn exponent(readings: &[Reading]) -> f64 {
    match readings.last_chunk().map(|last: &[_; 3]| last.map(|own| own.cost)) {
        Some([a, b, c]) if a < b && b < c => ((c - b) as f64 / (b - a) as f64).log2(),
        _ => 0.0,
    }
}

impl Ladder {
    pub fn from(first: usize) -> Self {
        Self { first, rungs: Vec::new() }
    }

    /// Those of the next rung.
    pub fn next_repeats(&self) -> usize {
        self.first << self.rungs.len()
    }

    /// The repeats of the first rung that shows fast growth, which is the cheapest place to test for it.
    pub fn first_steep_repeats(&self) -> usize {
        let rungs = (3..self.rungs.len())
            .find(|&count| exponent(&self.rungs[..count]) >= LEAST_EXPONENT + 0.1);
        self.first << (rungs.unwrap_or(self.rungs.len()) - 1)
    }

    /// Goes on until the answer is clear. Up to `doubted` repeats, slow growth does not end it.
    pub fn climb<R: Reader>(
        &mut self,
        reader: &R,
        pattern: &Pattern,
        doubted: usize,
        limit: u64,
    ) -> Result<Shown, R::Error> {
        loop {
            let repeats = self.next_repeats();
            let reading = reader.read(vec![pattern.input(repeats)], limit)?[0];
            self.rungs.extend((reading.ending == Ending::Normal).then_some(reading));
            let [earlier, last] = [1, 0]
                .map(|left_out| exponent(&self.rungs[..self.rungs.len().saturating_sub(left_out)]));
            let is_fast = earlier.min(last) >= LEAST_EXPONENT;
            let is_top = 2 * repeats * pattern.stride().max(1) > MOST_BYTES
                || reading.work > limit / SHARE_OF_LIMIT;
            let is_large = reading.work >= CONFIRMING_WORK && repeats >= CONFIRMING_REPEATS;
            return Ok(match reading.ending {
                Ending::Normal if is_fast && (is_top || is_large) => Shown::Growth(last),
                Ending::Normal
                    if is_top
                        || (repeats >= doubted
                            && self.rungs.len() >= 3
                            && last < LINEAR_EXPONENT) =>
                {
                    Shown::Nothing
                }
                Ending::Normal => continue,
                Ending::Endless if is_fast => Shown::Growth(last),
                ending => Shown::Failure(ending),
            });
        }
    }
}
