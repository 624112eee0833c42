//! Samples of the call stack, as a child leaves them on the board.
//!
//! Each is three words, and then its return addresses.

use super::Board;
use std::sync::atomic::Ordering::Relaxed;

/// What stack samples are taken of. A sample stands for some amount of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Sampled {
    /// Instructions, with the prices of replaced functions.
    Instructions,
    /// Calls that ask for memory.
    Allocations,
    /// The bytes that they ask for.
    AllocatedBytes,
}

impl Sampled {
    /// Every kind, in the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Instructions, Self::Allocations, Self::AllocatedBytes];
}

/// What was running when a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    /// An instruction of a translated block.
    Block {
        /// The id of the block's [`Stop`](super::Stop).
        stop: u32,
        /// How many of the block's instructions come after it.
        from_end: u16,
    },
    /// The replaced function at this address.
    Replaced(u64),
}

/// One sample.
#[derive(Clone, Copy, Debug)]
pub struct StackSample<'a> {
    /// The position of its run in the errand.
    pub position: usize,
    /// What it is of.
    pub of: Sampled,
    /// The amount that it stands for. Zero says that the run starts again, so its earlier samples are void.
    pub weight: u64,
    /// What was running.
    pub leaf: Leaf,
    /// The return addresses, innermost first.
    pub callers: &'a [u64],
}

/// No address has this bit.
const IS_BLOCK: u64 = 1 << 63;

impl Board {
    /// Adds a sample, unless there is no room. Only one thread may at a time.
    #[inline]
    pub fn push_sample(
        &self,
        StackSample { position, of, weight, leaf, callers }: StackSample<'_>,
    ) -> bool {
        let used = self.sample_words_used.load(Relaxed) as usize;
        let Some(room) = self.samples.get(used..used + 3 + callers.len()) else { return false };
        let leaf = match leaf {
            Leaf::Block { stop, from_end } => {
                IS_BLOCK | u64::from(stop) << 16 | u64::from(from_end)
            }
            Leaf::Replaced(address) => address,
        };
        let head =
            [(position as u64) << 32 | (callers.len() as u64) << 8 | of as u64, weight, leaf];
        room.iter()
            .zip(head.iter().chain(callers))
            .for_each(|(cell, &word)| cell.store(word, Relaxed));
        self.sample_words_used.store((used + room.len()) as u64, Relaxed);
        true
    }

    /// Passes on the samples and clears them, while the child waits or is dead.
    pub fn take_samples(&self, mut take: impl FnMut(StackSample<'_>)) {
        let used = self.sample_words_used.swap(0, Relaxed) as usize;
        let words = Vec::from_iter(self.samples.iter().take(used).map(|cell| cell.load(Relaxed)));
        let mut rest = &words[..];
        // A wild pointer in the workload may have written anything here.
        while let Some((&[head, weight, leaf], after)) = rest.split_first_chunk()
            && let Some((callers, after)) = after.split_at_checked((head as u32 >> 8) as usize)
            && let Some(&of) = Sampled::ALL.get(usize::from(head as u8))
        {
            let leaf = match leaf & IS_BLOCK {
                0 => Leaf::Replaced(leaf),
                _ => Leaf::Block { stop: (leaf >> 16) as u32, from_end: leaf as u16 },
            };
            take(StackSample { position: (head >> 32) as usize, of, weight, leaf, callers });
            rest = after;
        }
    }
}
