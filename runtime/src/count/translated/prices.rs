//! What the functions that run as they are cost, in instructions.
//!
//! The figures are what glibc 2.36 takes on average with AVX2, by callgrind.
//!
//! Its `malloc` is three times as quick when a block of the same size has been freed. So each thread
//! keeps a tally of the blocks that it has freed, which starts the same in every run.

use std::cell::Cell;

pub const START_THREAD: usize = 700;
pub const ALIGNING: usize = 200;

/// Blocks of this many sizes, 16 bytes apart, are kept for reuse...
const SIZES: usize = 64;
/// ...this many of each...
const KEPT: u32 = 7;
/// ...but any number of so many of the smallest, until a large block is asked for or freed.
const SMALL_SIZES: usize = 7;
const TO_MERGE_ONE: usize = 100;

thread_local! {
    /// How many free blocks there are of each size.
    static FREED: [Cell<u32>; SIZES] = const { [const { Cell::new(KEPT) }; SIZES] };
}

pub fn begin_run() {
    FREED.with(|freed| freed.iter().for_each(|count| count.set(KEPT)));
}

/// Which of the sizes a request is rounded up to.
#[inline]
fn class(size: usize) -> usize {
    size.saturating_sub(9) / 16
}

/// The price of merging the small blocks that have piled up.
fn to_merge(freed: &[Cell<u32>; SIZES]) -> usize {
    let extra = |count: &Cell<u32>| count.replace(count.get().min(KEPT)).saturating_sub(KEPT);
    TO_MERGE_ONE * freed[..SMALL_SIZES].iter().map(extra).sum::<u32>() as usize
}

#[inline]
pub fn to_allocate(size: usize) -> usize {
    FREED.with(|freed| match freed.get(class(size)) {
        Some(count) if count.get() > 0 => {
            count.set(count.get() - 1);
            50
        }
        Some(_) => 185,
        None => 250 + to_merge(freed),
    })
}

#[inline]
pub fn to_free(size: usize) -> usize {
    FREED.with(|freed| match freed.get(class(size)) {
        Some(count) if count.get() < KEPT || class(size) < SMALL_SIZES => {
            if count.replace(count.get().saturating_add(1)) < KEPT { 50 } else { 95 }
        }
        Some(_) => 150,
        None => 150 + to_merge(freed),
    })
}

/// About half of the blocks that grow have to move.
#[inline]
pub fn to_reallocate(before: usize, size: usize) -> usize {
    let merging = if class(size) < SIZES { 0 } else { FREED.with(to_merge) };
    220 + to_copy(before.min(size)) / 2 + merging
}

/// A large block comes from the system with its zeros in it.
pub fn to_clear(size: usize) -> usize {
    const FRESH_BLOCK: usize = 32 << 20;
    if size < FRESH_BLOCK { 100 + to_fill(size) } else { 0 }
}

#[inline]
pub fn to_copy(size: usize) -> usize {
    match size {
        ..=64 => 15,
        65..=256 => 24,
        _ => 28 + size * 3 / 32,
    }
}

#[inline]
pub fn to_fill(size: usize) -> usize {
    15 + size * 7 / 128
}

#[inline]
pub fn to_compare(read: usize) -> usize {
    21 + read / 8
}

#[inline]
pub fn to_search(read: usize) -> usize {
    18 + read / 10
}
