//! Builds a crate's workloads, and records their runs on the inputs that it is given.
//!
//! ```no_run
//! use p2vlmc_recorder::{BuildOptions, Project, Recorder, Shown};
//! use p2vlmc_traces::{Input, Limits};
//!
//! let workloads = Project::find(BuildOptions::default())?.build(|_| ())?;
//! let recorder = Recorder::start(&workloads[0], Limits::DEFAULT, Shown::Nothing)?;
//! let inputs = [Input::Seed { seed: 1, run: 7 }, Input::Tape(vec![0; 32])];
//! for run in recorder.job().evaluate(&inputs)? {
//!     println!("{:?} after {} steps", run.outcome, run.measurements.steps);
//! }
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! Each [`Job`] has a worker process of its own. So a run cannot disturb another job's, and one that
//! crashes or hangs costs only a restart. A [`Counter`] measures the built-in costs of the same runs,
//! in a second build that has no probes. Nothing here prints: progress goes to callbacks.

#[cfg(not(unix))]
compile_error!("p2vlmc records on Unix systems only; on Windows, use WSL");

mod cargo;
mod collector;
pub mod corpus;
mod counting;
mod fault;
mod grams;
pub mod names;
mod patience;
mod process;
mod recorder;
mod repeat;
mod schedule;
mod stale;
mod stopping;
mod worker;
mod workload;

pub use cargo::{BuildNews, BuildOptions, Project, Targets};
pub use counting::{Counter, Counts, INSTRUCTIONS_IN_STEP, Listing, Order, WantedStacks};
pub use fault::{RunFault, run_name};
pub use names::FullName;
pub use process::Shown;
pub use recorder::{Batch, Job, Recorder};
pub use repeat::FirstRuns;
pub use stopping::{Goal, Stop};
pub use workload::Workload;
