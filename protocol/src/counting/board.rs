//! The counts, in memory that the recorder can still read after a run has crashed or been killed.

use crate::MAX_REQUEST_RUNS;
use crate::memory::Text;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

/// Each addition to one counter has to wait for the last, so blocks take turns on this many.
pub const STRIPES: usize = 32;
/// The most threads that may be running at once.
const SLOTS: usize = 4096;
const SAMPLE_WORDS: usize = 1 << 18;
/// The table of frame rules has this many places, and is kept at most half full.
const RULE_PLACES: usize = 1 << 21;

/// All that a child writes for the recorder. Zeros are a valid board.
#[repr(C)]
pub struct Board {
    /// The child's process id.
    pub child: AtomicU64,
    /// How many of the errand's inputs have been run, or passed over.
    pub ended: AtomicU64,
    /// Not zero once the warm-up is over.
    pub is_warm: AtomicU64,
    /// Not zero if the child has stopped because a doubtful run passed its limit.
    pub has_passed_limit: AtomicU64,
    /// Not zero if a run has called `measure`.
    pub has_seen_measure: AtomicU64,
    /// Not zero if a trial has shown that the program's allocator goes through replaced functions.
    pub sees_allocations: AtomicU64,
    /// The message of the child's first panic.
    pub first_panic: Text,
    /// The run in progress.
    pub window: Window,
    /// How many slots have ever been used.
    pub slots_used: AtomicU64,
    /// A slot for each thread.
    pub slots: [Slot; SLOTS],
    /// The results of the runs that have ended, each as a [`RunCounts`].
    results: [[AtomicU64; 10]; MAX_REQUEST_RUNS],
    pub(super) sample_words_used: AtomicU64,
    pub(super) samples: [AtomicU64; SAMPLE_WORDS],
    /// Each return address that has been translated, with its rule. The recorder fills it in.
    rules: [[AtomicU64; 2]; RULE_PLACES],
}

/// What has been counted of the run in progress.
#[repr(C)]
pub struct Window {
    /// Not zero while work is counted.
    pub is_open: AtomicU64,
    /// Up to the last time that the window opened or closed.
    pub instructions: AtomicU64,
    /// The part of those that is the price of replaced functions.
    pub priced: AtomicU64,
    /// Calls that asked for memory.
    pub allocations: AtomicU64,
    /// The bytes that they asked for.
    pub allocated_bytes: AtomicU64,
    /// The bytes that are held now, less those that were at the start.
    pub level: AtomicI64,
    /// The highest level.
    pub peak_bytes: AtomicI64,
}

/// One thread's counters. Translated code reaches them through a segment register.
#[repr(C, align(64))]
pub struct Slot {
    /// Each block adds its length to one of these, and takes a stack sample if that makes it zero or more.
    pub stripes: [AtomicI64; STRIPES],
    /// How often the thread has entered a function that does one-time set-up.
    pub set_ups: AtomicU64,
    /// How many system calls it has made.
    pub system_calls: AtomicU64,
    /// The flags of its last `clone` system call.
    pub clone_flags: AtomicU64,
    /// All that has been taken off the stripes, to make them negative again.
    pub carried: AtomicI64,
    /// The prices of the replaced functions that it has called.
    pub priced: AtomicU64,
    /// Its instructions, and their priced part, when the window last took them in.
    pub marks: [AtomicU64; 2],
    /// How many calls of `untraced` it is inside.
    pub pauses: AtomicU64,
    /// Not zero while a thread has it.
    pub is_taken: AtomicU64,
}

/// What one run came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunCounts {
    /// 0 if it returned, 1 if it returned an error, and 2 if it panicked.
    pub ending: u64,
    /// Its instructions in the window.
    pub instructions: u64,
    /// The part of those that is the price of replaced functions.
    pub priced: u64,
    /// As [`Window::allocations`].
    pub allocations: u64,
    /// As [`Window::allocated_bytes`].
    pub allocated_bytes: u64,
    /// As [`Window::peak_bytes`].
    pub peak_bytes: u64,
    /// The instructions of the whole call, in or out of the window.
    pub work: u64,
    /// The system calls of the whole call, on its own thread.
    pub system_calls: u64,
    /// The length of its tape.
    pub words_drawn: u64,
    /// Its least time, if it was timed.
    pub nanoseconds: u64,
}

/// How to get from one instruction to its function's caller, as the unwinding tables say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct FrameRule {
    /// The caller's stack pointer is this far above the base. Zero if there is no rule.
    pub size: u32,
    /// The caller's frame pointer is saved this far below its stack pointer. Zero if it is still in its register.
    pub saved_frame_pointer: u16,
    /// Not zero if the base is the frame pointer, and otherwise it is the stack pointer.
    pub is_from_frame_pointer: u16,
}

impl Slot {
    /// All the instructions that the thread has run or been charged.
    #[inline]
    pub fn instructions(&self) -> u64 {
        let in_stripes =
            self.stripes.iter().fold(0, |sum: i64, stripe| sum.wrapping_add(stripe.load(Relaxed)));
        (in_stripes.wrapping_add(self.carried.load(Relaxed)) as u64)
            .wrapping_add(self.priced.load(Relaxed))
    }
}

impl Board {
    /// The slots that threads have had.
    #[inline]
    pub fn used_slots(&self) -> &[Slot] {
        &self.slots[..SLOTS.min(self.slots_used.load(Relaxed) as usize)]
    }

    /// Has the window take in what the threads have done since it last did, if that counts.
    ///
    /// It must come before anything that changes what counts.
    #[inline]
    pub fn settle(&self) {
        let Window { is_open, instructions, priced, .. } = &self.window;
        for slot in self.used_slots() {
            let counts = is_open.load(Relaxed) != 0 && slot.pauses.load(Relaxed) == 0;
            let now = [slot.instructions(), slot.priced.load(Relaxed)];
            for ((now, mark), sum) in now.into_iter().zip(&slot.marks).zip([instructions, priced]) {
                if counts {
                    sum.store(
                        sum.load(Relaxed).wrapping_add(now.wrapping_sub(mark.load(Relaxed))),
                        Relaxed,
                    );
                }
                mark.store(now, Relaxed);
            }
        }
    }

    /// What the window has taken in, which it then forgets.
    #[inline]
    pub fn take_counts(&self) -> RunCounts {
        let Window {
            instructions, priced, allocations, allocated_bytes, level, peak_bytes, ..
        } = &self.window;
        let sums = [instructions, priced, allocations, allocated_bytes];
        let [instructions, priced, allocations, allocated_bytes] =
            sums.map(|sum| sum.load(Relaxed));
        let peak = peak_bytes.load(Relaxed) as u64;
        sums.iter().for_each(|sum| sum.store(0, Relaxed));
        [level, peak_bytes].iter().for_each(|bytes| bytes.store(0, Relaxed));
        RunCounts {
            instructions,
            priced,
            allocations,
            allocated_bytes,
            peak_bytes: peak,
            ..RunCounts::default()
        }
    }

    /// Notes the result of the run at a position.
    #[inline]
    pub fn set_result(&self, position: usize, run: RunCounts) {
        let RunCounts {
            ending,
            instructions,
            priced,
            allocations,
            allocated_bytes,
            peak_bytes,
            work,
            system_calls,
            words_drawn,
            nanoseconds,
        } = run;
        let words = [
            ending,
            instructions,
            priced,
            allocations,
            allocated_bytes,
            peak_bytes,
            work,
            system_calls,
            words_drawn,
            nanoseconds,
        ];
        self.results[position].iter().zip(words).for_each(|(cell, word)| cell.store(word, Relaxed));
    }

    /// The result of the run at a position.
    #[inline]
    pub fn result(&self, position: usize) -> RunCounts {
        let [
            ending,
            instructions,
            priced,
            allocations,
            allocated_bytes,
            peak_bytes,
            work,
            system_calls,
            words_drawn,
            nanoseconds,
        ] = self.results[position].each_ref().map(|cell| cell.load(Relaxed));
        RunCounts {
            ending,
            instructions,
            priced,
            allocations,
            allocated_bytes,
            peak_bytes,
            work,
            system_calls,
            words_drawn,
            nanoseconds,
        }
    }

    /// Makes it ready for a child whose first run is at this position.
    pub fn clear(&self, first: usize) {
        let Self {
            child, is_warm, has_passed_limit, slots_used, sample_words_used, window, ..
        } = self;
        let flags =
            [child, is_warm, has_passed_limit, slots_used, sample_words_used, &window.is_open];
        self.used_slots().iter().for_each(|slot| slot.is_taken.store(0, Relaxed));
        flags.iter().for_each(|flag| flag.store(0, Relaxed));
        self.ended.store(first as u64, Relaxed);
        self.first_panic.set("");
        self.take_counts();
    }

    /// The places where an address may be in the table of rules, in the order to look.
    #[inline]
    fn rule_places(&self, address: u64) -> impl Iterator<Item = &[AtomicU64; 2]> {
        // Neighbours in the code stay neighbours here, so that few pages are touched.
        let first = (address >> 4) as usize;
        (0..RULE_PLACES / 2).map(move |tried| {
            &self.rules[first.wrapping_add(tried * (tried + 1) / 2) % RULE_PLACES]
        })
    }

    /// Notes how to go on unwinding from a return address.
    pub fn set_rule(&self, return_address: u64, rule: FrameRule) {
        let is_free =
            |place: &&[AtomicU64; 2]| [0, return_address].contains(&place[0].load(Relaxed));
        if let Some([key, value]) = self.rule_places(return_address).find(is_free) {
            let FrameRule { size, saved_frame_pointer: saved, is_from_frame_pointer: is_from } =
                rule;
            value.store(
                u64::from(size) | u64::from(saved) << 32 | u64::from(is_from) << 48,
                Relaxed,
            );
            key.store(return_address, Release);
        }
    }

    /// `None` if no translated call returns to this address.
    #[inline]
    pub fn rule(&self, return_address: u64) -> Option<FrameRule> {
        let mut taken =
            self.rule_places(return_address).take_while(|place| place[0].load(Acquire) != 0);
        let word = taken.find(|place| place[0].load(Relaxed) == return_address)?[1].load(Relaxed);
        Some(FrameRule {
            size: word as u32,
            saved_frame_pointer: (word >> 32) as u16,
            is_from_frame_pointer: (word >> 48) as u16,
        })
    }
}
