//! Answers questions about recorded runs and their models.
//!
//! Every answer is data. Nothing here reads a file, starts a process or writes a sentence, so a test
//! needs only runs in memory:
//!
//! ```
//! use p2vlmc_analysis::{Estimates, Question};
//! use p2vlmc_learner::{Cost, Options, Runs, fit};
//!
//! let (summary, chunks) = p2vlmc_traces::import("coin", &"heads\ntails again\n".repeat(500))?;
//! let runs = Runs::new(&summary.program, &chunks);
//! let model = fit(&runs, &[Cost::Steps], &Options::default())?.remove(0);
//!
//! let estimates = Estimates::new(&model, &runs.histograms(&[Cost::Steps])?[0], None, None)?;
//! let mean = &estimates.figures[0];
//! assert_eq!((mean.question, mean.value), (Question::Mean, 1.5));
//! assert!((1.45..1.5).contains(&mean.interval.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod blame;
mod bounds;
mod comparison;
mod culprit;
pub mod far_tail;
pub mod gate;
pub mod growth;
mod intervals;
mod log_log;
mod paths;
mod preview;
pub mod source;
pub mod stacks;
#[cfg(test)]
mod testing;
pub mod timing;
mod totals;

pub use bounds::unseen_below;
pub use comparison::{Comparison, HeldOut};
pub use culprit::Culprit;
pub use intervals::{Basis, Estimates, Figure, Question};
pub use log_log::LogLogFit;
pub use p2vlmc_learner::Error;
pub use paths::{Parting, steps_of};
pub use preview::{ForecastPreview, PREVIEW_LEVELS};
pub use totals::{Costs, RunningTotals, costs_of};
