//! How a model is run, and what its file says about that.

use crate::error::{Error, Result};
use crate::limits;
use std::ops::RangeInclusive;

/// How many runs to make, and how sure to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Run *i* depends only on this and *i*.
    pub seed: u64,
    /// A fixed number of runs, instead of the query's own or a stopping rule. A `simulate` query
    /// keeps its own number.
    pub runs: Option<u64>,
    /// The chance that an interval misses the truth, or that a test errs. 0.05 by default.
    pub alpha: f64,
    /// A probability is sampled until both ends of its interval are this near. 0.05 by default.
    pub epsilon: f64,
    /// A test may err when the truth is this near to its threshold. 0.002 by default.
    pub delta: f64,
    /// A run with more steps than this is an error.
    pub max_steps: u64,
    /// How often, in the model's time, to sample an expression that is not linear in running clocks.
    /// By default that is a thousandth of the bound on time, and for a condition at most 0.01,
    /// or a hundred-thousandth of the time so far if that is more.
    pub resolution: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            runs: None,
            alpha: 0.05,
            epsilon: 0.05,
            delta: 0.002,
            max_steps: limits::STEPS_PER_RUN,
            resolution: None,
        }
    }
}

impl Settings {
    /// What `alpha`, `epsilon` and `delta` may be.
    pub const CHANCES: RangeInclusive<f64> = 1e-12..=0.5;

    pub(crate) fn validate(&self) -> Result<()> {
        for (name, value) in
            [("alpha", self.alpha), ("epsilon", self.epsilon), ("delta", self.delta)]
        {
            if !Self::CHANCES.contains(&value) {
                return Err(Error::new(format!(
                    "{name} must be in {:?}, not {value}",
                    Self::CHANCES
                )));
            }
        }
        if self.resolution.is_some_and(|step| !(step > 0.0 && step.is_finite())) {
            return Err(Error::new("the resolution must be above zero"));
        }
        if self.runs == Some(0) {
            Err(Error::new("there must be at least one run"))
        } else {
            Ok(())
        }
    }
}

/// The options that UPPAAL stored for a file or for one query, as far as they have a meaning here.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub alpha: Option<f64>,
    pub epsilon: Option<f64>,
    pub discretization: Option<f64>,
}

impl Options {
    pub fn over(self, settings: Settings) -> Settings {
        Settings {
            alpha: self.alpha.unwrap_or(settings.alpha),
            epsilon: self.epsilon.unwrap_or(settings.epsilon),
            resolution: self.discretization.or(settings.resolution),
            ..settings
        }
    }
}
