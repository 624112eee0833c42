//! What the parts of p2vlmc share: control-flow graphs, recorded runs and their formats.
//!
//! A run is a sequence of [`Symbol`]s that ends with its [`Outcome`]. A [`Program`] says which
//! [`Event`] each symbol stands for. With the feature `store`, runs are compressed into chunks,
//! and a sample is a file of chunks with a summary.
//!
//! ```
//! # #[cfg(feature = "store")] {
//! use p2vlmc_traces::{Sample, SampleWriter, import};
//!
//! let (summary, chunks) = import("visits", "home search buy\nhome leave\n")?;
//! let mut bytes = Vec::new();
//! let mut file = SampleWriter::new(&mut bytes)?;
//! chunks.iter().try_for_each(|chunk| file.write(chunk))?;
//! file.finish(&summary)?;
//!
//! let sample = Sample::from_bytes(bytes)?;
//! assert_eq!((sample.summary.tally.runs, sample.summary.tally.steps), (2, 5));
//! assert_eq!(sample.summary.program.labels, ["home", "search", "buy", "leave"]);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod graph;
mod program;
pub mod protocol;
mod run;
mod symbols;

pub use graph::{Block, BlockKind, Function};
pub use program::{Alphabet, Event, Program, Symbol};
pub use run::{Outcome, Value, Values};
pub use symbols::Symbols;

#[cfg(feature = "store")]
mod store;
#[cfg(feature = "store")]
pub use store::*;
