//! How `cargo p2vlmc` talks to a worker, which is the user's test executable.
//!
//! The worker sends a [`Catalogue`] and then answers [`Request`]s. It writes its events into
//! [`SharedMemory`], and when that is full or the request is done, sends a [`Notice`] and waits
//! while the command reads and clears it. So the events of a run that crashes or hangs are not lost.

use crate::Function;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The command and the worker must be of one release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Holds the [`Descriptors`], and makes a workload's test function a worker.
pub const WORKER_VARIABLE: &str = "P2VLMC_WORKER";
/// Holds `SEED:RUN` or `SEED:RUN:FILE`, and makes the test function do that run unrecorded.
pub const ONE_RUN_VARIABLE: &str = "P2VLMC_ONE_RUN";
/// The longest label that `observe!` takes.
pub const MAX_LABEL_BYTES: usize = 1 << 16;

/// An event as a probe writes it: the low half of the address of a static byte.
#[inline(always)]
pub fn event_id(id: &'static u8) -> u32 {
    std::ptr::from_ref(id).addr() as u32
}

/// Reads the value of [`ONE_RUN_VARIABLE`].
pub fn parse_one_run(setting: &str) -> Option<(u64, u64, Option<&Path>)> {
    let mut fields = setting.splitn(3, ':');
    let (seed, run) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((seed, run, fields.next().map(Path::new)))
}

/// The file descriptors that a worker inherits.
#[derive(Clone, Copy, Debug)]
pub struct Descriptors {
    /// A socket for the messages.
    pub control: i32,
    /// A pipe that closes when the command ends.
    pub lifeline: i32,
    /// The file behind the [`SharedMemory`].
    pub memory: i32,
    /// Where the workload's standard output goes.
    pub stdout: i32,
    /// Where the workload's standard error goes.
    pub stderr: i32,
}

impl Descriptors {
    /// All of them, in the order of the setting.
    pub fn to_array(self) -> [i32; 5] {
        [self.control, self.lifeline, self.memory, self.stdout, self.stderr]
    }

    /// The value for [`WORKER_VARIABLE`]. In every release, it starts with the version.
    pub fn to_setting(self) -> String {
        format!("{VERSION} {}", self.to_array().map(|fd| fd.to_string()).join(" "))
    }

    /// Reads the value of [`WORKER_VARIABLE`].
    pub fn parse(setting: &str) -> Result<Self, String> {
        let (version, numbers) = setting.split_once(' ').unwrap_or((setting, ""));
        let numbers: Vec<i32> = numbers.split(' ').flat_map(str::parse).collect();
        match numbers[..] {
            [control, lifeline, memory, stdout, stderr] if version == VERSION => {
                Ok(Self { control, lifeline, memory, stdout, stderr })
            }
            _ => Err(format!(
                "the library p2vlmc is version {VERSION}, but cargo-p2vlmc is version {version}; \
                 install the command, or depend on the library, at the other's version"
            )),
        }
    }
}

/// What a worker can record. Its ids hold for that process only.
#[derive(Debug, Serialize, Deserialize)]
pub struct Catalogue {
    /// The source file that defines the workload.
    pub file: String,
    /// The pattern of a workload over files.
    pub files: Option<String>,
    /// A hash of the workload's tokens.
    pub hash: u64,
    /// Each traced function, with the first of its ids: exit, resume, and then its blocks.
    pub functions: Vec<(Function, u32)>,
    /// Each use of `cost!` and `observe!`.
    pub sites: Vec<Site>,
    /// The first of three ids: returned, erred, and panicked, whose value is the message.
    pub endings: u32,
}

/// A use of `cost!` or `observe!`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Site {
    /// The name of the cost or observation.
    pub name: String,
    /// Its `file:line`.
    pub position: String,
    /// The id for an amount of one, if this is a cost.
    pub unit: Option<u32>,
    /// The id that comes with a value.
    pub valued: u32,
}

/// Asks a worker for some runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The sample's seed.
    pub seed: u64,
    /// The runs' numbers.
    pub runs: Range<u64>,
    /// Each run's file, for a workload over files.
    pub files: Vec<PathBuf>,
    /// Whether to print inputs and panics.
    pub is_replay: bool,
}

/// Sends a message.
pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

/// Receives a message.
pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut message = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut message)?;
    postcard::from_bytes(&message).map_err(io::Error::other)
}

/// Tells the command to read the shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Notice {
    /// How many events are there.
    pub events: usize,
    /// Whether they complete the request. The next request is then the answer.
    pub is_last: bool,
}

impl Notice {
    /// The worker's side. It does not allocate.
    pub fn send_and_wait(self, mut stream: impl Read + Write) -> io::Result<()> {
        let word = (self.events as u32) << 1 | u32::from(self.is_last);
        stream.write_all(&word.to_le_bytes())?;
        match self.is_last {
            true => Ok(()),
            false => stream.read_exact(&mut [0]),
        }
    }

    /// The command's side.
    pub fn receive(mut stream: impl Read) -> io::Result<Self> {
        let mut word = [0; 4];
        stream.read_exact(&mut word)?;
        let word = u32::from_le_bytes(word);
        Ok(Self { events: (word >> 1) as usize, is_last: word & 1 == 1 })
    }

    /// Lets the worker go on, after a notice that was not the last.
    pub fn acknowledge(mut stream: impl Write) -> io::Result<()> {
        stream.write_all(&[0])
    }
}

/// A reason to stop sampling, because going on would give wrong results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Traced code ran on another thread during a run.
    OtherThread = 1,
    /// The amount of a cost is negative or too large.
    AmountOutOfRange,
    /// An observed label is over [`MAX_LABEL_BYTES`].
    LabelTooLong,
    /// The run's file cannot be read.
    UnreadableFile,
    /// The workload takes `&str`, and the run's file is not UTF-8.
    FileIsNotText,
}

/// The memory that a worker and the command both map.
#[derive(Debug)]
pub struct SharedMemory(*mut Layout);

#[repr(C)]
struct Counters {
    runs_started: AtomicU64,
    fault: AtomicU64,
    fault_run: AtomicU64,
    nanoseconds: [AtomicU64; TIMED_RUNS],
}

#[repr(C)]
struct Layout {
    counters: Counters,
    /// Zero past the last event, so that the command can find the end after a crash.
    events: [u32; EVENTS],
    values: [u8; VALUE_BYTES],
}

const EVENTS: usize = 1 << 20;
const VALUE_BYTES: usize = 1 << 20;
/// Reading the clock would be a large part of a short run, so later runs are not timed.
const TIMED_RUNS: usize = 1 << 16;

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
    pub fn events(&self) -> Range<*mut u32> {
        // SAFETY: the field is inside the mapping.
        let start = unsafe { &raw mut (*self.0).events }.cast::<u32>();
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

    /// Where the nanoseconds of a run go, if it is one of those that are timed. Zero until it ends.
    #[inline]
    pub fn time_of(&self, run: u64) -> Option<&AtomicU64> {
        self.counters().nanoseconds.get(usize::try_from(run).ok()?)
    }

    /// Notes a fault at an event, unless there has been one already.
    pub fn report(&self, fault: Fault, event: u32) {
        let word = (fault as u64) << 32 | u64::from(event);
        if self.counters().fault.compare_exchange(0, word, Relaxed, Relaxed).is_ok() {
            self.counters().fault_run.store(self.runs_started(), Relaxed);
        }
    }

    /// How many runs had been started at the first fault.
    pub fn fault_run(&self) -> u64 {
        self.counters().fault_run.load(Relaxed)
    }

    /// The first fault, with its event.
    pub fn fault(&self) -> Option<(Fault, u32)> {
        use Fault::*;
        let word = self.counters().fault.load(Relaxed);
        let faults = [OtherThread, AmountOutOfRange, LabelTooLong, UnreadableFile, FileIsNotText];
        let fault = faults.into_iter().find(|&fault| fault as u64 == word >> 32)?;
        Some((fault, word as u32))
    }

    #[inline]
    fn counters(&self) -> &Counters {
        // SAFETY: the field is inside the mapping, and holds only atomics.
        unsafe { &(*self.0).counters }
    }
}
