//! Learns variable length Markov chains from a program's runs, and solves them exactly.
//!
//! ```
//! use p2vlmc_learner::{Cost, Options, Runs, fit};
//!
//! let (summary, chunks) = p2vlmc_traces::import("coin", "flip heads\nflip tails again\n")?;
//! let runs = Runs::new(&summary.program, &chunks);
//! let model = fit(&runs, &[Cost::Steps], &Options::default())?.remove(0);
//! assert_eq!(model.solve()?.totals.points(), [(2, 0.5), (3, 0.5)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The stages are [`Runs`], [`Locations`], a [`ContextTree`], its [`Chain`] and the chain's
//! [`Distribution`]. The work uses rayon's threads, and no result depends on how many there are.

mod agreement;
mod chain;
mod choose;
mod distribution;
mod edge_map;
mod error;
mod history;
mod locations;
mod model;
mod paths;
mod profile;
mod recount;
mod runs;
mod stepwise;
#[cfg(test)]
mod testing;
mod tree;
mod verdict;
pub mod version1;
mod walk;

pub use chain::{Chain, Solution, StateId};
pub use distribution::{Distances, Distribution, Histogram};
pub use error::Error;
pub use history::{Dependence, dependences};
pub use locations::{LocationId, Locations, Scheme};
pub use model::{ChainModel, Model, ModelKind, Options, Pruning, fit};
pub use profile::{EXIT, Profile};
pub use runs::{Cost, Observation, Run, Runs};
pub use tree::{Branch, Context, ContextTree};
pub use verdict::{Verdict, judge};
