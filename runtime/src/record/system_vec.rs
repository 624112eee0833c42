//! A vector that takes its memory from the system, since a probe may be inside the program's allocator.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

/// It has no destructor, so that it can hold others of its kind. A copy is the same vector.
#[derive(Clone, Copy)]
pub struct SystemVec<T> {
    start: NonNull<T>,
    length: usize,
    capacity: usize,
}

// SAFETY: it owns its items, as a `Vec` does.
unsafe impl<T: Send> Send for SystemVec<T> {}

impl<T: Copy> SystemVec<T> {
    pub const EMPTY: Self = Self { start: NonNull::dangling(), length: 0, capacity: 0 };

    #[inline]
    pub fn push(&mut self, item: T) {
        self.resize(self.length + 1, item);
    }

    #[inline]
    pub fn resize(&mut self, length: usize, filler: T) {
        if length > self.capacity {
            self.grow(length.next_power_of_two().max(64));
        }
        // SAFETY: those places are within the capacity.
        (self.length..length).for_each(|at| unsafe { self.start.add(at).write(filler) });
        self.length = length;
    }

    #[cold]
    fn grow(&mut self, capacity: usize) {
        let (old, new) = (Self::layout(self.capacity), Self::layout(capacity));
        // SAFETY: the new size is not zero, and the old block, if there is one, came from here.
        let start = unsafe {
            if self.capacity == 0 {
                System.alloc(new)
            } else {
                System.realloc(self.start.as_ptr().cast(), old, new.size())
            }
        };
        (self.start, self.capacity) =
            (NonNull::new(start.cast()).unwrap_or_else(|| handle_alloc_error(new)), capacity);
    }

    /// # Safety
    ///
    /// No copy of it may be used again.
    pub unsafe fn free(self) {
        if self.capacity > 0 {
            // SAFETY: the block came from `grow`.
            unsafe { System.dealloc(self.start.as_ptr().cast(), Self::layout(self.capacity)) };
        }
    }

    /// Its items, with no reference to them, for another thread to write through.
    pub fn as_pointers(&self) -> Range<*mut T> {
        self.start.as_ptr()..self.start.as_ptr().wrapping_add(self.length)
    }

    fn layout(capacity: usize) -> Layout {
        Layout::array::<T>(capacity).expect("memory runs out long before")
    }
}

impl<T> Deref for SystemVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: that many items have been written.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }
}

impl<T> DerefMut for SystemVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}
