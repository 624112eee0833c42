//! The memory that translated code is written to.
//!
//! Code that runs is in its first half. What seldom does, and constants, are in the second, so that
//! they take no room in the processor's caches.

use p2vlmc_protocol::counting::{CODE, TABLE};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Release};

/// No translation writes more than this at once, so a cache with this much room left cannot overflow.
pub const MARGIN: u64 = 1 << 20;
const HALF: u64 = (CODE.end - CODE.start) as u64 / 2;

/// Addresses are the worker's, unless they are pointers.
pub struct Cache {
    code: *mut u8,
    table: *mut u64,
    start: u64,
    /// Where the next byte goes, and where it would in the other half.
    next: u64,
    other: u64,
}

impl Cache {
    /// # Safety
    ///
    /// `code` and `table` must be writable for the sizes of [`CODE`] and [`TABLE`], aligned to eight
    /// bytes, and outlive the result. `start` is where the worker has that code.
    pub unsafe fn new(code: *mut u8, table: *mut u8, start: u64) -> Self {
        Self { code, table: table.cast(), start, next: start, other: start + HALF }
    }

    pub fn here(&self) -> u64 {
        self.next
    }

    pub fn has_room(&self) -> bool {
        [self.next, self.other].iter().all(|next| (next - self.start) % HALF < HALF - MARGIN)
    }

    /// Goes on writing in the other half.
    pub fn switch_halves(&mut self) {
        std::mem::swap(&mut self.next, &mut self.other);
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.overwrite(self.next, bytes);
        self.next += bytes.len() as u64;
    }

    /// For code that no thread can be running.
    pub fn overwrite(&mut self, at: u64, bytes: &[u8]) {
        // SAFETY: `pointer` has checked the bounds, and only we write here.
        unsafe {
            self.pointer(at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    /// Changes four bytes that other threads may be running, all at once.
    pub fn patch(&mut self, at: u64, word: u32) {
        assert!(at.is_multiple_of(4));
        // SAFETY: the word is aligned and in bounds, and the worker only reads it.
        unsafe { AtomicU32::from_ptr(self.pointer(at, 4).cast()) }.store(word, Release);
    }

    /// Sends the indirect jumps of one bucket to this address.
    pub fn set_bucket(&mut self, bucket: u16, address: u64) {
        const _: () = assert!(TABLE.end - TABLE.start == 8 << u16::BITS);
        // SAFETY: the table has an aligned word for every bucket, and the worker only reads it.
        unsafe { AtomicU64::from_ptr(self.table.add(bucket.into())) }.store(address, Release);
    }

    fn pointer(&self, at: u64, bytes: usize) -> *mut u8 {
        let offset = at.wrapping_sub(self.start);
        assert!(offset <= 2 * HALF - bytes as u64, "the cache has room for one more translation");
        self.code.wrapping_add(offset as usize)
    }
}
