//! The costs that need no mark in the code.

use serde::{Deserialize, Serialize};

/// A cost that is measured from outside a run, in the build with no probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BuiltIn {
    /// Machine instructions, on every thread.
    Instructions,
    /// Calls that ask the allocator for memory.
    Allocations,
    /// The bytes that they ask for.
    AllocatedBytes,
    /// The most bytes that are held at once, above the start.
    PeakBytes,
    /// Native time. Unlike the others it is not counted, and differs each time.
    Nanoseconds,
}

impl BuiltIn {
    /// Every one, in order.
    pub const ALL: [Self; 5] = [
        Self::Instructions,
        Self::Allocations,
        Self::AllocatedBytes,
        Self::PeakBytes,
        Self::Nanoseconds,
    ];

    /// What users call it.
    pub fn name(self) -> &'static str {
        ["instructions", "allocations", "allocated_bytes", "peak_bytes", "nanoseconds"]
            [self as usize]
    }

    /// The one that users call so.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cost| cost.name() == name)
    }
}
