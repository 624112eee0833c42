//! The memory that a worker and the recorder both map.

use crate::ProbeId;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// Shared memory has room for the measurements of this many runs.
pub const MAX_REQUEST_RUNS: usize = 1 << 16;
const EVENTS: usize = 1 << 20;
const VALUE_BYTES: usize = 1 << 20;
const TEXT_BYTES: usize = 1 << 10;

/// A reason to stop sampling, because going on would give wrong results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Traced code ran in a process that a run had forked.
    ForkedChild = 1,
    /// The amount of a cost is negative or too large.
    AmountOutOfRange,
    /// An observed label is over [`MAX_LABEL_BYTES`](crate::MAX_LABEL_BYTES).
    LabelTooLong,
    /// The run's file cannot be read.
    UnreadableFile,
    /// The workload takes `&str`, and the run's file is not UTF-8.
    FileIsNotText,
    /// The source of a parameter panicked, as an empty range does. The detail names the parameter.
    SourcePanicked,
    /// Some of the run's instructions could not be counted. The detail says why.
    Uncountable,
}

/// A view of the mapping.
#[derive(Debug)]
pub struct SharedMemory(*mut Layout);

/// A short message in shared memory. Writing it does not allocate.
#[repr(C)]
pub struct Text([AtomicU8; TEXT_BYTES]);

impl Text {
    /// Keeps as much of the message as fits.
    pub fn set(&self, message: &str) {
        self.0
            .iter()
            .zip(message.bytes().chain([0]))
            .for_each(|(cell, byte)| cell.store(byte, Relaxed));
    }

    /// The message.
    pub fn get(&self) -> String {
        let bytes = self.0.iter().map(|byte| byte.load(Relaxed));
        String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into_owned()
    }
}

#[repr(C)]
struct Counters {
    runs_started: AtomicU64,
    fault: AtomicU64,
    fault_run: AtomicU64,
    fault_detail: Text,
    has_passed_limit: AtomicBool,
    words_drawn: [AtomicU64; MAX_REQUEST_RUNS],
}

#[repr(C)]
struct Layout {
    counters: Counters,
    /// [`ProbeId::NONE`] past the last event, so that the recorder can find the end after a crash.
    events: [ProbeId; EVENTS],
    values: [u8; VALUE_BYTES],
}

// SAFETY: the methods use atomics or hand out raw pointers, whose users answer for their accesses.
unsafe impl Send for SharedMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// The size of the mapping.
    pub const BYTES: usize = size_of::<Layout>();

    /// # Safety
    ///
    /// `start` must begin a writable mapping of [`Self::BYTES`] that outlives the result.
    pub unsafe fn new(start: *mut u8) -> Self {
        Self(start.cast())
    }

    /// The room for events.
    #[inline]
    pub fn events(&self) -> Range<*mut ProbeId> {
        // SAFETY: the field is inside the mapping.
        let start = unsafe { &raw mut (*self.0).events }.cast::<ProbeId>();
        start..start.wrapping_add(EVENTS)
    }

    /// The room for values.
    #[inline]
    pub fn values(&self) -> *mut [u8] {
        // SAFETY: the field is inside the mapping.
        unsafe { &raw mut (*self.0).values }
    }

    /// Notes the start of a run. Only one thread does.
    #[inline]
    pub fn count_run(&self) {
        self.counters().runs_started.store(self.runs_started() + 1, Relaxed);
    }

    /// How many runs the worker has started. If it stands still, a run is taking long.
    #[inline]
    pub fn runs_started(&self) -> u64 {
        self.counters().runs_started.load(Relaxed)
    }

    /// The length of the tape of each run in a request, which the worker notes just before its end.
    #[inline]
    pub fn words_drawn(&self) -> &[AtomicU64; MAX_REQUEST_RUNS] {
        &self.counters().words_drawn
    }

    /// Whether the worker has ended itself, since a run's other threads took more steps than the limit.
    pub fn has_passed_limit(&self) -> &AtomicBool {
        &self.counters().has_passed_limit
    }

    /// Notes a fault at an event, unless there has been one already. It does not allocate.
    pub fn report(&self, fault: Fault, event: ProbeId, detail: &str) {
        let Counters { fault: first, fault_run, fault_detail, .. } = self.counters();
        if first.load(Relaxed) != 0 {
            return;
        }
        // The recorder may kill the worker as soon as it sees the fault, so that is written last.
        fault_run.store(self.runs_started(), Relaxed);
        fault_detail.set(detail);
        let word = (fault as u64) << 32 | u64::from(event.get());
        let _ = first.compare_exchange(0, word, Release, Relaxed);
    }

    /// The first fault, with its event.
    pub fn fault(&self) -> Option<(Fault, ProbeId)> {
        use Fault::*;
        let word = self.counters().fault.load(Acquire);
        let faults = [
            ForkedChild,
            AmountOutOfRange,
            LabelTooLong,
            UnreadableFile,
            FileIsNotText,
            SourcePanicked,
            Uncountable,
        ];
        let fault = faults.into_iter().find(|&fault| fault as u64 == word >> 32)?;
        Some((fault, ProbeId::new(word as u32)))
    }

    /// How many runs had been started at the first fault.
    pub fn fault_run(&self) -> u64 {
        self.counters().fault_run.load(Relaxed)
    }

    /// The text that came with the first fault.
    pub fn fault_detail(&self) -> String {
        self.counters().fault_detail.get()
    }

    #[inline]
    fn counters(&self) -> &Counters {
        // SAFETY: the field is inside the mapping, and holds only atomics.
        unsafe { &(*self.0).counters }
    }
}
