//! What the parts of p2vlmc share: control-flow graphs, recorded runs and their formats.
//!
//! A run is a sequence of [`Symbol`]s that ends with its [`Outcome`]. A [`Program`] says which
//! [`Event`] each symbol stands for. With the feature `store`, runs are compressed into chunks,
//! and a sample is a file of chunks with a summary.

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
