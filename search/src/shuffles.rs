//! Changes one index of a `shuffle`, and leaves the others as they are.
//!
//! rand's `shuffle` draws its second index from 2 values, its third from 3, and so on. It packs as many
//! as fit into 32 bits, and draws a second word for some values of the first. So a plain change to a
//! word changes five or six indices, and often shifts all the later words too.
//!
//! On a tape with no `shuffle` this is just another move that keeps uniform words uniform.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;

/// Enough for a slice of some thousands. In a longer one, five indices are a small change already.
const MOST_DRAWS: usize = 2048;

/// For each draw of a `shuffle`, the ranges of its indices, from the most significant.
pub struct Packings(Vec<Vec<u32>>);

impl Packings {
    /// For tapes of at most so many words.
    pub fn new(words: usize) -> Self {
        let mut ranges = (2u32..).peekable();
        let pack = |_| {
            let mut product = 1u32;
            let fits = || {
                ranges.next_if(|&range| {
                    product.checked_mul(range).map(|larger| product = larger).is_some()
                })
            };
            Vec::from_iter(std::iter::from_fn(fits)).into_iter().rev().collect()
        };
        Self((0..words.clamp(1, MOST_DRAWS)).map(pack).collect())
    }

    /// Changes an index of one of the first `draws` draws of a `shuffle` that starts at the tape's word `start`.
    ///
    /// Returns `None` if the tape does not reach that far.
    pub fn change(
        &self,
        tape: &mut Vec<u64>,
        start: usize,
        draws: usize,
        rng: &mut Generator,
    ) -> Option<()> {
        // The last indices have the last word on where the elements go, so the larger of two is taken.
        let draw = [(); 2]
            .map(|()| rng.random_range(0..draws.clamp(1, self.0.len())))
            .into_iter()
            .max()?;
        let mut at = start;
        for earlier in &self.0[..draw] {
            at += 1 + usize::from(needs_second_word(*tape.get(at)?, earlier));
        }
        let (packing, old) = (&self.0[draw], *tape.get(at)?);
        let ranges = &packing[..=rng.random_range(0..packing.len())];
        let unit = u64::MAX / u64::from(ranges.iter().product::<u32>());
        let step = unit * u64::from(rng.random_range(1..ranges[ranges.len() - 1]));
        tape[at] = old.wrapping_add(if rng.random() { step } else { step.wrapping_neg() });
        match [old, tape[at]].map(|word| needs_second_word(word, packing)) {
            [false, true] => tape.insert(at + 1, rng.random()),
            [true, false] if at + 1 < tape.len() => _ = tape.remove(at + 1),
            _ => {}
        }
        Some(())
    }
}

/// As in Canon's method, by which rand draws a number below a bound.
fn needs_second_word(word: u64, ranges: &[u32]) -> bool {
    let bound: u32 = ranges.iter().product();
    ((word >> 32) as u32).wrapping_mul(bound) > bound.wrapping_neg()
}

#[cfg(test)]
mod tests {
    use super::*;
    use p2vlmc::prelude::*;
    use rand::SeedableRng;

    /// This fails if rand packs its indices in another way, which would only make the search slower.
    #[test]
    fn a_change_moves_few_elements() {
        let shuffled = |rng: &mut RunRng| {
            let mut elements = Vec::from_iter(0..64);
            elements.shuffle(rng);
            elements
        };
        let (packings, rng, mut moved) =
            (Packings::new(20), &mut Generator::seed_from_u64(1), Vec::new());
        for run in 0..200 {
            let mut source = RunRng::new(1, run);
            let (before, mut tape) = (shuffled(&mut source), source.tape());
            packings.change(&mut tape, 0, 10, rng).unwrap();
            moved.push(
                shuffled(&mut RunRng::from_tape(tape))
                    .iter()
                    .zip(&before)
                    .filter(|(a, b)| a != b)
                    .count(),
            );
        }
        moved.sort_unstable();
        assert!((2..=6).contains(&moved[100]) && moved[199] <= 15, "{moved:?}");
    }
}
