//! Joins traced runs to Bayesian networks.
//!
//! [`Definitions`] say what to measure of a run: how often a loop went round, which way a branch
//! went, how long a call took. A [`Meter`] reads those off the run's events, and a [`Tracker`] gives
//! them to a network as they become known. With the feature `store`, `choose` finds the properties
//! that tell most about how stored runs end.
//!
//! Programs reach all this through `p2vlmc::forecast`.
//!
//! ```
//! # #[cfg(feature = "store")] {
//! use p2vlmc_forecast::{Effort, Tracker, choose, learn};
//! use p2vlmc_traces::import;
//!
//! // A run that starts with `long` takes 41 steps, and one that starts with `short` takes 21.
//! let lines = ["long".to_owned() + &" x".repeat(40), "short".to_owned() + &" x".repeat(20)];
//! let text: Vec<&str> = (0..999).map(|run| lines[run % 3 / 2].as_str()).collect();
//! let (summary, chunks) = import("toy", &text.join("\n"))?;
//!
//! let definitions = choose(&summary, &chunks, Effort::QUICK)?.definitions;
//! let network = learn(&definitions, &summary.program, &chunks, |_| true)?;
//! let mut tracker = Tracker::with(network.into(), definitions, &summary.program)?;
//!
//! let (counters, first) = (tracker.meter.counters_by_symbol(), summary.program.alphabet().first_step);
//! let (x, short) = (first + 1, first + 2);
//! tracker.meter.count(&[short, x, x], &counters);
//! assert_eq!(tracker.outlook()?.quantile(0.95), 21);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cells;
#[cfg(feature = "store")]
mod choose;
mod counters;
mod definitions;
mod error;
mod meter;
mod plan;
#[cfg(feature = "store")]
mod stored;
#[cfg(all(test, feature = "store"))]
mod tests;
mod tracker;

#[cfg(feature = "store")]
pub use choose::{Chosen, Effort, choose};
pub use counters::Counters;
pub use definitions::{Code, Definitions, Mark, Measure, Property, Span};
pub use error::Error;
pub use meter::{Meter, Reading};
pub use p2vlmc_monitor::Network;
#[cfg(feature = "store")]
pub use stored::{Stage, learn, replay};
pub use tracker::{Outlook, Tracker};
