//! The source of a run's random input.

use core::convert::Infallible;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng, TryRng};

/// The random number generator of one run. Its stream depends only on the seed and the run's number.
///
/// It is xoshiro256++: a fixed algorithm, and cheap enough to set up for a run of ten steps.
#[derive(Clone, Debug)]
pub struct RunRng(Xoshiro256PlusPlus);

impl RunRng {
    /// The generator that `cargo p2vlmc sample --seed SEED` gives to run number `run`.
    #[inline]
    pub fn new(seed: u64, run: u64) -> Self {
        // The seed is scrambled first, or seeds 0 and 1 would give the same runs in another order.
        let scrambled = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(scrambled ^ run))
    }
}

impl TryRng for RunRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}
