//! What goes over a worker's socket.

use crate::{CodeHash, Function, InputList, ProbeId};
use std::io::{self, Read, Write};

/// What a worker can record. Its ids hold for that process only.
#[derive(Debug)]
pub struct Catalogue {
    /// The source file that defines the workload.
    pub file: String,
    /// The pattern of a workload over files.
    pub files: Option<String>,
    /// What the workload's code is recognised by.
    pub hash: CodeHash,
    /// Each traced function, with the first of its ids: exit, resume, and then its blocks.
    pub functions: Vec<(Function, ProbeId)>,
    /// Each use of `cost!` and `observe!`.
    pub sites: Vec<Site>,
    /// The first of four ids. Three end a run: returned, erred, and panicked, whose value is the
    /// message. The last comes before the events of each other thread.
    pub endings: ProbeId,
}

/// A use of `cost!` or `observe!`.
#[derive(Debug)]
pub struct Site {
    /// The name of the cost or observation.
    pub name: String,
    /// Its `file:line`.
    pub position: String,
    /// The id for an amount of one, if this is a cost.
    pub unit: Option<ProbeId>,
    /// The id that comes with a value.
    pub valued: ProbeId,
}

/// Asks a worker for some runs.
#[derive(Debug, PartialEq)]
pub struct Request {
    /// At most [`MAX_REQUEST_RUNS`](crate::MAX_REQUEST_RUNS) inputs.
    pub inputs: InputList,
    /// The most steps that a run may take. The worker needs it only to bound what other threads keep.
    pub max_steps: u64,
    /// Whether to print inputs and panics.
    pub is_replay: bool,
}

/// Tells the recorder to read the shared memory.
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

    /// The recorder's side.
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
