//! The text with as few bits for a location as it needs, so that sorting finds it in the cache.

use crate::LocationId;
use crate::locations::ENDINGS;

/// Reading may start this many digits before the text.
const PADDING: usize = 32;

/// With few locations, a sort takes several at once, in keys of up to this many bits.
pub const KEY_BITS: u32 = 15;

pub struct Digits {
    bytes: Vec<u8>,
    pub bits: u32,
    /// The digit of a separator. Those of the locations are below it.
    pub ran_out: u32,
}

impl Digits {
    pub fn new(text: &[LocationId], bound: usize) -> Self {
        let ran_out = bound as u32 - ENDINGS;
        let bits = ran_out.max(1).ilog2() + 1;
        let mut bytes = vec![0; PADDING * bits as usize / 8];
        bytes.reserve(text.len() * bits as usize / 8 + 16);
        let (mut word, mut filled) = (0u64, 0);
        for location in text {
            word |= u64::from(location.get().wrapping_sub(ENDINGS).min(ran_out)) << filled;
            filled += bits;
            if filled >= 32 {
                bytes.extend_from_slice(&(word as u32).to_le_bytes());
                (word, filled) = (word >> 32, filled - 32);
            }
        }
        bytes.extend_from_slice(&u128::from(word).to_le_bytes());
        Self { bytes, bits, ran_out }
    }

    /// The most digits that one read can give.
    pub fn in_a_word(&self) -> u32 {
        (56 / self.bits).min(PADDING as u32)
    }

    /// The `count` digits before `end` as one number, in which the last is worth most.
    #[inline(always)]
    pub fn before(&self, end: u32, count: u32) -> u64 {
        let bit = (end as usize + PADDING - count as usize) * self.bits as usize;
        let word = self.bytes[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        word >> (bit % 8) & ((1 << (count * self.bits)) - 1)
    }

    /// A key for `count` digits from `start`: the first in its highest bits, and then all ones.
    #[inline(always)]
    pub fn after(&self, start: u32, count: u32) -> u64 {
        (self.before(start + count, count) | u64::MAX << (count * self.bits)).reverse_bits()
    }
}
