//! What the parts of p2vlmc share: control-flow graphs, recorded runs and their formats.
//!
//! A run has an [`Input`], a strand of events for each thread, an [`Outcome`] and measurements. A
//! strand is a sequence of [`Symbol`]s, and a [`Program`] says which [`Event`] each stands for.
//! With the feature `store`, runs are compressed into chunks, and a sample is a file of chunks with
//! a summary.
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

mod built_in;
mod ids;
mod outcome;
mod program;
mod symbols;

pub use built_in::BuiltIn;
pub use ids::{CostId, FunctionId, LabelId, ObservationId, Symbol};
pub use outcome::{Outcome, split_cause};
pub use p2vlmc_protocol::{Block, BlockId, BlockKind, CodeHash, Function};
pub use p2vlmc_protocol::{Input, InputList, ProbeId, Value, id_type};
pub use program::{Alphabet, Event, Program};
pub use symbols::Symbols;

#[cfg(feature = "store")]
mod store;
#[cfg(feature = "store")]
pub use store::*;
