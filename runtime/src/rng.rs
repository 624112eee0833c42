//! The source of a run's random input.

#[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
use alloc::vec::Vec;
use core::convert::Infallible;
use rand::rand_core::utils::fill_bytes_via_next_word;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng, TryRng};

/// The random number generator of one run. Its stream depends only on the seed and the run's number.
///
/// It is xoshiro256++: a fixed algorithm, and cheap enough to set up for a run of ten steps.
///
/// Every draw takes whole 64-bit words from that stream. The words that a run has taken are its
/// *tape*, and a generator made from the tape gives the same run again:
///
/// ```
/// use p2vlmc::prelude::*;
///
/// let mut rng = RunRng::new(1, 7);
/// let input: (u8, f64) = rng.random();
///
/// let tape = rng.tape();
/// assert_eq!(tape.len(), 2);
/// assert_eq!(RunRng::from_tape(tape).random::<(u8, f64)>(), input);
/// ```
#[derive(Clone, Debug)]
pub struct RunRng {
    generator: Xoshiro256PlusPlus,
    words_drawn: u64,
    /// The generator's own seed. With it the tape can be drawn again, so no draw has to store a word.
    #[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
    key: u64,
    /// These come before the generator's words.
    #[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
    given: Vec<u64>,
}

impl RunRng {
    /// The generator that `cargo p2vlmc sample --seed SEED` gives to run number `run`.
    #[inline]
    pub fn new(seed: u64, run: u64) -> Self {
        // The seed is scrambled first, or seeds 0 and 1 would give the same runs in another order.
        Self::with_key(scrambled(seed) ^ run)
    }

    /// How many words have been drawn.
    #[inline]
    pub fn words_drawn(&self) -> u64 {
        self.words_drawn
    }

    #[inline]
    fn with_key(key: u64) -> Self {
        Self {
            generator: Xoshiro256PlusPlus::seed_from_u64(key),
            words_drawn: 0,
            #[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
            key,
            #[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
            given: Vec::new(),
        }
    }

    #[inline]
    fn next_word(&mut self) -> u64 {
        self.words_drawn += 1;
        #[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
        if self.words_drawn <= self.given.len() as u64 {
            return self.given[self.words_drawn as usize - 1];
        }
        self.generator.next_u64()
    }
}

#[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
impl RunRng {
    /// A generator that gives these words first. Past their end it goes on with random words, which
    /// its last word fixes, so any tape is a whole input.
    pub fn from_tape(words: impl Into<Vec<u64>>) -> Self {
        let given = words.into();
        let key = given.last().map_or(0, |&word| scrambled(word));
        Self { given, ..Self::with_key(key) }
    }

    /// The words that have been drawn, in order.
    pub fn tape(&self) -> Vec<u64> {
        let mut again = Self { given: self.given.clone(), ..Self::with_key(self.key) };
        (0..self.words_drawn).map(|_| again.next_word()).collect()
    }
}

#[inline]
fn scrambled(seed: u64) -> u64 {
    Xoshiro256PlusPlus::seed_from_u64(seed).next_u64()
}

impl TryRng for RunRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.next_word() >> 32) as u32)
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next_word())
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_bytes_via_next_word(bytes, || Ok(self.next_word()))
    }
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    use super::*;

    /// A draw of each width, with bytes that end in the middle of a word.
    fn draws(rng: &mut impl Rng) -> (u32, [u8; 11], u64, [u8; 3]) {
        let (mut long, mut short) = ([0; 11], [0; 3]);
        let first = rng.next_u32();
        rng.fill_bytes(&mut long);
        let second = rng.next_u64();
        rng.fill_bytes(&mut short);
        (first, long, second, short)
    }

    #[test]
    fn the_stream_is_plain_xoshiro_and_its_tape_gives_it_again() {
        for (seed, run) in (0..20).flat_map(|seed| (0..20).map(move |run| (seed, run))) {
            let key = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64() ^ run;
            let expected = draws(&mut Xoshiro256PlusPlus::seed_from_u64(key));
            let mut rng = RunRng::new(seed, run);
            assert_eq!((draws(&mut rng), rng.words_drawn()), (expected, 5));
            assert_eq!(draws(&mut RunRng::from_tape(rng.tape())), expected);
        }
    }

    #[test]
    fn a_short_tape_goes_on_with_words_that_it_fixes() {
        let extended = |words: [u64; 2]| {
            let mut rng = RunRng::from_tape(words);
            let drawn = draws(&mut rng);
            assert_eq!(draws(&mut RunRng::from_tape(rng.tape())), drawn);
            rng.tape()
        };
        assert_eq!(extended([4, 9])[..2], [4, 9]);
        assert_eq!(extended([4, 9]), extended([4, 9]));
        assert_ne!(extended([4, 9])[2..], extended([9, 4])[2..]);
    }
}
