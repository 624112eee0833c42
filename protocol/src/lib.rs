//! How the recorder talks to a worker, which is the user's test executable.
//!
//! The worker sends a [`Catalogue`] and then answers [`Request`]s. It writes its events into
//! [`SharedMemory`], and when that is full or the request is done, sends a [`Notice`] and waits
//! while the recorder reads and clears it. So the events of a run that crashes or hangs are not lost.
//!
//! Users compile this crate, so it depends on nothing: any crate that it named would have to agree
//! with the versions in their lock files. Their ordinary builds get it too, empty, so that it is
//! locked and vendored before recording needs it.

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg(feature = "std")]

pub mod counting;
mod graph;
mod id;
mod input;
mod memory;
mod messages;
mod startup;
mod value;
mod wire;

pub use graph::{Block, BlockId, BlockKind, CodeHash, Function};
pub use id::ProbeId;
pub use input::{Input, InputList};
pub use memory::{Fault, MAX_REQUEST_RUNS, SharedMemory, Text};
pub use messages::{Catalogue, Notice, Request, Site};
pub use startup::{
    DESCRIBE_VARIABLE, Description, Descriptors, ONE_RUN_VARIABLE, SALT_VARIABLE, VERSION,
    WORKER_VARIABLE,
};
pub use value::{MAX_LABEL_BYTES, Value};
pub use wire::{Wire, receive, send};
