//! Learns a Bayesian network from a table of runs, and forecasts a live run as it is observed.
//!
//! ```
//! # #[cfg(feature = "learn")] {
//! use p2vlmc_monitor::{Options, Range, Table, Watcher, learn};
//! use std::sync::Arc;
//!
//! // A row for each run. Large inputs take about 100 steps more.
//! let mut table = Table::new();
//! table.push_labels("input", (0..1000).map(|run| Some(["small", "large"][run % 2])))?;
//! table.push_numbers("steps", (0..1000).map(|run| f64::from(run % 2 * 100 + run % 51)))?;
//! let network = Arc::new(learn(&table, &Options::default())?.network);
//!
//! let steps = network.id("steps")?;
//! let mut watcher = Watcher::new(network, steps)?;
//! watcher.observe_text("input", "large")?;
//! assert!(watcher.forecast()?.above(99.0).unwrap() > 0.99);
//!
//! // The run has taken 140 steps, and is still going.
//! watcher.observe(steps, Range::above(140.0))?;
//! let median = watcher.forecast()?.quantile(0.5).unwrap();
//! assert!((145.0..=146.0).contains(&median));
//! watcher.reset();
//! # }
//! # Ok::<(), p2vlmc_monitor::Error>(())
//! ```
//!
//! A service that only loads a [`Network`] from JSON and asks a [`Watcher`] needs none of the default
//! features: `learn`, `csv`, `bif` and `suggestions`.

#[cfg(feature = "bif")]
mod bif;
mod bins;
#[cfg(feature = "csv")]
pub mod csv;
mod error;
mod evidence;
mod forecast;
mod infer;
mod json;
#[cfg(feature = "learn")]
mod learn;
mod network;
mod regression;
mod watcher;

pub use bins::{Bin, Bins};
pub use error::{Error, Result};
pub use evidence::{Evidence, Range};
pub use forecast::Forecast;
#[cfg(feature = "learn")]
pub use learn::{Learnt, MAX_COLUMNS, MAX_STATES, Options, Skill, Table, learn};
pub use network::{
    Definition, MAX_PROBABILITIES, MAX_VARIABLES, NEVER, Network, Variable, VariableId,
};
pub use watcher::Watcher;

/// The most bytes that the tables of exact inference may need: 2 GiB. A denser network is refused.
pub const MEMORY_LIMIT: u64 = 2 << 30;
