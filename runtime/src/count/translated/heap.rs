//! Counts allocations, and follows how many bytes are held.
//!
//! `free` is not told a size, and the allocator's own idea of it depends on the heap's history. So the
//! size that was asked for is kept in a shadow, which has a byte for each eight of the address space.

use super::{child, sampler, translate, window};
use crate::harness::system::{Mapping, PROT_READ, PROT_WRITE};
use p2vlmc_protocol::counting::{Board, Caller, Sampled, Slot};
use std::alloc::{self, Layout};
use std::hint::black_box;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// The shadow is made when it is first needed, for this much of the address space at a time.
const REGION_BITS: u32 = 28;
/// `MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE`.
const ON_DEMAND: i32 = 0x4022;
/// In a block's byte: its size is in the next eight, which no other block can have.
const LARGE: u8 = u8::MAX;

static REGIONS: [AtomicPtr<u8>; 1 << (47 - REGION_BITS)] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

#[inline(always)]
fn shadow_of(block: usize) -> Option<*mut u8> {
    #[cold]
    fn make(region: &AtomicPtr<u8>) -> Option<*mut u8> {
        let how = Mapping { near: 0, access: PROT_READ | PROT_WRITE, flags: ON_DEMAND };
        let made = how.map(-1, 0..(1 << REGION_BITS) / 8 + 8);
        let made = made.inspect_err(|_| child().board.sees_allocations.store(0, Relaxed)).ok()?;
        Some(
            region
                .compare_exchange(std::ptr::null_mut(), made, AcqRel, Acquire)
                .map_or_else(|other| other, |_| made),
        )
    }
    let region = REGIONS.get(block >> REGION_BITS).filter(|_| block != 0)?;
    let start =
        Some(region.load(Acquire)).filter(|start| !start.is_null()).or_else(|| make(region))?;
    Some(start.wrapping_add(block % (1 << REGION_BITS) / 8))
}

#[inline(always)]
pub fn remember(block: usize, size: usize) {
    let Some(shadow) = shadow_of(block) else { return };
    // SAFETY: these bytes are in the region, and belong to this block, which one thread owns.
    unsafe {
        shadow.write(size.min(LARGE.into()) as u8);
        if size >= LARGE.into() {
            shadow.add(1).cast::<usize>().write_unaligned(size);
        }
    }
}

/// Returns the size of a block that is about to be freed. It is zero if we did not see it made.
#[inline(always)]
pub fn forget(block: usize) -> usize {
    let Some(shadow) = shadow_of(block) else { return 0 };
    // SAFETY: as in `remember`.
    unsafe {
        match shadow.replace(0) {
            LARGE => {
                let (place, size) =
                    (shadow.add(1).cast::<usize>(), shadow.add(1).cast::<usize>().read_unaligned());
                place.write_unaligned(0);
                size
            }
            small => small.into(),
        }
    }
}

/// Counts a call that has asked for `asked` bytes, if any, and has changed the bytes held by `growth`.
#[inline(always)]
pub fn count(slot: &Slot, asked: Option<usize>, growth: i64, address: usize, caller: &Caller) {
    let Board { window, slots_used, .. } = child().board;
    if window.is_open.load(Relaxed) == 0 || slot.pauses.load(Relaxed) != 0 {
        return;
    }
    // A locked addition costs as much as a small allocation does, and only threads need one.
    let is_alone = slots_used.load(Relaxed) == 1;
    let add = |sum: &AtomicU64, amount: u64| match is_alone {
        true => sum.store(sum.load(Relaxed).wrapping_add(amount), Relaxed),
        false => _ = sum.fetch_add(amount, Relaxed),
    };
    let level = growth
        + if is_alone {
            window.level.load(Relaxed)
        } else {
            window.level.fetch_add(growth, Relaxed)
        };
    if is_alone {
        window.level.store(level, Relaxed);
        window.peak_bytes.store(window.peak_bytes.load(Relaxed).max(level), Relaxed);
    } else if level > window.peak_bytes.load(Relaxed) {
        window.peak_bytes.fetch_max(level, Relaxed);
    }
    if let Some(size) = asked {
        add(&window.allocations, 1);
        add(&window.allocated_bytes, size as u64);
        sampler::spend(Sampled::Allocations, 1, address, caller);
        sampler::spend(Sampled::AllocatedBytes, size as u64, address, caller);
    }
}

/// Finds out whether each call of the program's allocator comes to exactly one replaced function.
///
/// That holds for the system's, for mimalloc, and for a wrapper around either. It does not for an
/// allocator with memory or a pool of its own, whose counts would be too low.
pub fn try_allocator(board: &Board) {
    const LAYOUTS: [(usize, usize); 6] =
        [(1, 1), (24, 8), (100, 4), (1000, 64), (5000, 16), (70_000, 8)];
    let mut trial = || {
        for (size, alignment) in LAYOUTS {
            let layout = |size| Layout::from_size_align(size, alignment).expect("these are valid");
            // SAFETY: the sizes are not zero, and each block that is made is freed with its own layout.
            unsafe {
                let blocks = [
                    black_box(alloc::alloc(layout(size))),
                    black_box(alloc::alloc_zeroed(layout(size))),
                ];
                if !blocks.contains(&std::ptr::null_mut()) {
                    alloc::dealloc(blocks[0], layout(size));
                    let grown = black_box(alloc::realloc(blocks[1], layout(size), 3 * size));
                    (!grown.is_null()).then(|| alloc::dealloc(grown, layout(3 * size)));
                }
            }
        }
    };
    board.sees_allocations.store(1, Relaxed);
    // The first time, the allocator may set itself up. The second, a pool would have the blocks ready.
    translate(&mut trial);
    translate(&mut || window::whole_call(trial));
    let (level, counts) = (board.window.level.load(Relaxed), board.take_counts());
    let asked: usize = LAYOUTS.iter().map(|layout| 5 * layout.0).sum();
    if counts.allocations != 3 * LAYOUTS.len() as u64
        || counts.allocated_bytes < asked as u64
        || level != 0
    {
        board.sees_allocations.store(0, Relaxed);
    }
}
