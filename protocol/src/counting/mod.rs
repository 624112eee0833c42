//! How the recorder talks to a worker of the build with no probes, which counts and times runs.
//!
//! The recorder translates that worker's machine code, and writes the result into memory that the
//! worker executes. So the worker needs no decoder, and users' builds need no further crate.
//!
//! The worker's first process says [`Hello`], and then forks a child for each [`Errand`]. Children
//! start with the same heap, whatever ran before, and share the code that has been translated. A
//! child writes its results on the [`Board`], and sends a [`Call`] when it needs the recorder.

mod board;
mod samples;

pub use board::{Board, FrameRule, RunCounts, STRIPES, Slot, Window};
pub use samples::{Leaf, Sampled, StackSample};

use crate::{CodeHash, InputList, SharedMemory};
use std::io::{self, Read, Write};
use std::ops::Range;

/// Holds the [`Descriptors`](crate::Descriptors), and makes the process a worker that counts.
pub const COUNTER_VARIABLE: &str = "P2VLMC_COUNTER";

/// The shared file starts with a [`SharedMemory`], for faults. These parts follow it.
pub const BOARD: Range<usize> = after(SharedMemory::BYTES, size_of::<Board>());
/// Where indirect jumps look for their translation: an address for each value of the target's low 16 bits.
pub const TABLE: Range<usize> = after(BOARD.end, 8 << 16);
/// The translated code. It is several times what the largest programs run, and untouched pages are free.
pub const CODE: Range<usize> = after(TABLE.end, 256 << 20);

/// For some leaves of `cpuid`, the bits of `eax`, `ebx`, `ecx` and `edx` that counted code is shown.
///
/// They are x86-64-v3 with AES, as nearly every processor since 2015 has. Code that chooses its
/// instructions at run time therefore makes the same choice on all of those.
pub const SHOWN_FEATURES: [(u32, [u32; 4]); 3] = [
    // SSE3 to SSE4.2, PCLMUL, FMA, CMPXCHG16B, MOVBE, POPCNT, AES, XSAVE, AVX, F16C and RDRAND.
    (1, [!0, !0, 0x7ed8_3203, !0]),
    // BMI1, AVX2 and BMI2.
    (7, [0, 0x128, 0, 0]),
    // LAHF and LZCNT.
    (0x8000_0001, [!0, !0, 0x21, !0]),
];

const fn after(end: usize, bytes: usize) -> Range<usize> {
    const LARGEST_PAGE: usize = 1 << 16;
    let start = end.next_multiple_of(LARGEST_PAGE);
    start..start + bytes
}

/// What a worker says first.
#[derive(Debug)]
pub struct Hello {
    /// The source file that defines the workload.
    pub file: String,
    /// The pattern of a workload over files.
    pub files: Option<String>,
    /// What the workload's code is recognised by.
    pub hash: CodeHash,
    /// The folder of the library's own source, whose frames are no part of any stack.
    pub library_folder: String,
    /// What it was built for, in words. Counts for another target cannot be set beside its own.
    pub target: String,
    /// The system's libraries that it runs with, in words.
    pub libraries: String,
    /// Where things are in its memory, if it can count.
    pub places: Option<Places>,
    /// If it cannot, why not.
    pub obstacle: String,
}

/// Addresses in a worker.
#[derive(Clone, Debug)]
pub struct Places {
    /// Of the [`TABLE`], which is below 2 GiB.
    pub table: u64,
    /// Of the [`CODE`].
    pub code: u64,
    /// From a thread's own pointer to three words in which translated code may park registers.
    pub scratch: u64,
    /// Of the [`SlowPath`].
    pub slow_path: u64,
    /// Of the [`Handler`] for each kind of [`StandIn`], in the order of [`StandIn::ALL`].
    pub handlers: Vec<u64>,
    /// Of the functions that have a stand-in.
    pub replaced: Vec<Replaced>,
}

/// A function that is not translated. A handler calls it as it is, and charges a price for it.
#[derive(Clone, Debug)]
pub struct Replaced {
    /// What stacks call it.
    pub name: String,
    /// Its first instruction.
    pub address: u64,
    /// Its signature.
    pub stand_in: StandIn,
}

/// The kinds of function that are not translated, each named with the arguments that matter.
///
/// What an allocator does depends on the heap's history, and what a copy does on the processor. A
/// price by size depends on neither. The last four are for the counter's own sake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    /// `malloc(size)`.
    Allocate,
    /// `mi_zalloc(size)`.
    AllocateZeroed,
    /// `calloc(count, size)`.
    AllocateArray,
    /// `aligned_alloc(_, size)`.
    AllocateAligned,
    /// `posix_memalign(&mut block, _, size)`.
    AllocateInto,
    /// `realloc(block, size)`.
    Reallocate,
    /// `free(block)`.
    Free,
    /// `memmove(_, _, size)`.
    Copy,
    /// `memset(_, _, size)`.
    Fill,
    /// `memcmp(a, b, size)`.
    Compare,
    /// `strlen(_)`.
    Measure,
    /// `memchr(start, _, size)`.
    Search,
    /// `pthread_create`, since the new thread must run translated too.
    StartThread,
    /// `sigaction`, since so must the signal's handler.
    SetHandler,
    /// `dlclose`, since other code may come to the same addresses.
    Unload,
    /// The library's own function that starts and stops the counting.
    Control,
}

impl StandIn {
    /// Every kind, in the order of their numbers.
    pub const ALL: [Self; 16] = {
        use StandIn::*;
        [
            Allocate,
            AllocateZeroed,
            AllocateArray,
            AllocateAligned,
            AllocateInto,
            Reallocate,
            Free,
            Copy,
            Fill,
            Compare,
            Measure,
            Search,
            StartThread,
            SetHandler,
            Unload,
            Control,
        ]
    };
}

/// A replaced function, or any that takes at most four integers or pointers.
pub type Original = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;
/// Takes the place of an [`Original`], whose arguments it gets first.
pub type Handler = unsafe extern "C" fn(usize, usize, usize, usize, &Caller, Original) -> usize;

/// What is on top of the stack when a [`Handler`] is called.
#[repr(C)]
pub struct Caller {
    /// The caller's frame pointer.
    pub frame_pointer: usize,
    /// Where the call returns to, in the original code.
    pub return_address: usize,
}

/// Calls a function in translation, with three arguments. It is at the start of the [`CODE`].
pub type Enter = unsafe extern "C" fn(function: usize, usize, usize, usize) -> Left;

/// What [`Enter`] returns.
#[repr(C)]
pub struct Left {
    /// What the function returned.
    pub value: usize,
    /// Not zero if control got back to the original code on the way, so that some was not counted.
    pub has_escaped: usize,
}

/// What translated code calls when it cannot go on by itself. Every register is kept for it.
///
/// It gets the stop, the stack pointer, the frame pointer, and the target of an indirect jump.
pub type SlowPath = unsafe extern "C" fn(&Stop, usize, usize, usize);

/// A place where translated code calls the [`SlowPath`].
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub struct Stop {
    /// What the translator knows it by.
    pub id: u32,
    /// The stripe that has run out, or [`Self::LACKS_CODE`].
    pub stripe: u32,
    /// How to find the caller from here.
    pub rule: FrameRule,
}

impl Stop {
    /// In place of a stripe: the code that comes next has not been translated.
    pub const LACKS_CODE: u32 = u32::MAX;
}

/// Some runs for one child. Their results go on the board, at the positions of their inputs.
#[derive(Clone, Debug)]
pub struct Errand {
    /// These run first and are not counted, so that caches and pools are as in a program that has been running.
    pub warm_up: InputList,
    /// At most [`MAX_REQUEST_RUNS`](crate::MAX_REQUEST_RUNS) inputs.
    pub inputs: InputList,
    /// The position of the first to run.
    pub first: usize,
    /// The positions, ascending, of runs that may never end. They are counted up to a limit, and not timed.
    pub doubtful: Vec<usize>,
    /// That limit, in instructions.
    pub limit: u64,
    /// Whether the workload is known to call `measure`, so that a run without it counts nothing.
    pub only_measure: bool,
    /// Stop after the run that reaches this much work: instructions, or nanoseconds when timing.
    pub budget: u64,
    /// How much of each kind of [`Sampled`] lies between two stack samples.
    pub periods: Vec<u64>,
    /// If not zero, the runs are not counted. They run as they are this many times, for their least time.
    pub timings: usize,
}

/// What a worker tells the recorder. It does not allocate, so a child may send it from anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// The child has come to a [`Stop`] that lacks code.
    Translate {
        /// The stop's id.
        stop: u32,
        /// The target, if the stop is that of indirect jumps.
        target: u64,
    },
    /// The board has no room for more samples.
    TakeSamples,
    /// The child has unloaded a library.
    Unloaded,
    /// The child has ended with this status, as `waitpid` gives it. It needs no answer.
    Ended(i32),
}

/// What the recorder sends on the socket, beside an [`Errand`] after each [`Self::Fork`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Answer {
    /// The call has been dealt with. If the child has died meanwhile, its parent passes over this.
    Done,
    /// Start a child.
    Fork,
}

impl Call {
    /// The worker's side.
    pub fn send(self, mut stream: impl Write) -> io::Result<()> {
        let (kind, small, large) = match self {
            Self::Translate { stop, target } => (0u128, stop, target),
            Self::TakeSamples => (1, 0, 0),
            Self::Unloaded => (2, 0, 0),
            Self::Ended(status) => (3, status as u32, 0),
        };
        stream.write_all(&(kind << 96 | u128::from(small) << 64 | u128::from(large)).to_le_bytes())
    }

    /// The recorder's side.
    pub fn receive(mut stream: impl Read) -> io::Result<Self> {
        let mut bytes = [0; 16];
        stream.read_exact(&mut bytes)?;
        let word = u128::from_le_bytes(bytes);
        Ok(match word >> 96 {
            0 => Self::Translate { stop: (word >> 64) as u32, target: word as u64 },
            1 => Self::TakeSamples,
            2 => Self::Unloaded,
            _ => Self::Ended((word >> 64) as i32),
        })
    }
}
