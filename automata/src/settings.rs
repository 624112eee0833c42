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
    /// The chance that a test confirms a false claim, if that is not `alpha`.
    pub beta: Option<f64>,
    /// A probability is sampled until both ends of its interval are this near. 0.05 by default.
    pub epsilon: f64,
    /// A test may err when the truth is this near to its threshold. 0.002 by default.
    pub delta: f64,
    /// The same below the threshold, if that is not `delta`.
    pub lower_delta: Option<f64>,
    /// The same above the threshold.
    pub upper_delta: Option<f64>,
    /// A run with more steps than this is an error.
    pub max_steps: u64,
    /// The time between two points at which `simulate` draws a curve, beside its peaks and troughs.
    /// By default that is a thousandth of the bound on time.
    pub resolution: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            runs: None,
            alpha: 0.05,
            epsilon: 0.05,
            beta: None,
            delta: 0.002,
            lower_delta: None,
            upper_delta: None,
            max_steps: limits::STEPS_PER_RUN,
            resolution: None,
        }
    }
}

impl Settings {
    /// What `alpha`, `epsilon` and `delta` may be.
    pub const CHANCES: RangeInclusive<f64> = 1e-12..=0.5;

    pub(crate) fn validate(&self) -> Result<()> {
        let optional = [
            ("beta", self.beta),
            ("the lower delta", self.lower_delta),
            ("the upper delta", self.upper_delta),
        ];
        let given = optional.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in
            given.chain([("alpha", self.alpha), ("epsilon", self.epsilon), ("delta", self.delta)])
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

/// The options that UPPAAL stored for a file or for one query.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub alpha: Option<f64>,
    pub epsilon: Option<f64>,
    pub beta: Option<f64>,
    pub lower_delta: Option<f64>,
    pub upper_delta: Option<f64>,
    pub discretization: Option<f64>,
    /// The keys of those that have no meaning here.
    pub unused: Vec<String>,
}

impl Options {
    pub fn over(&self, settings: Settings) -> Settings {
        Settings {
            alpha: self.alpha.unwrap_or(settings.alpha),
            epsilon: self.epsilon.unwrap_or(settings.epsilon),
            beta: self.beta.or(settings.beta),
            lower_delta: self.lower_delta.or(settings.lower_delta),
            upper_delta: self.upper_delta.or(settings.upper_delta),
            resolution: self.discretization.or(settings.resolution),
            ..settings
        }
    }
}
