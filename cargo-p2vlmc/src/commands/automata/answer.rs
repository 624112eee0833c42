//! A query's answer, as text and as JSON.

use super::trajectories::Summary;
use crate::console::{self, count, counted, short};
use p2vlmc_automata::Estimate;
use serde::Serialize;
use std::fmt;

/// Figures below this are written with an exponent.
const SMALL: f64 = 1e-4;

#[derive(Serialize)]
pub struct Checked {
    pub query: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(skip)]
    pub alpha: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Probability {
        runs: u64,
        #[serde(flatten)]
        estimate: Estimated,
        successes: u64,
        trials: u64,
        mean_time: Option<Estimated>,
    },
    Test {
        runs: u64,
        holds: Option<bool>,
        #[serde(flatten)]
        estimate: Estimated,
        #[serde(skip_serializing_if = "Option::is_none")]
        against: Option<Estimated>,
    },
    Expectation {
        runs: u64,
        #[serde(flatten)]
        estimate: Estimated,
        sd: f64,
    },
    Rare {
        runs: u64,
        #[serde(flatten)]
        estimate: Estimated,
    },
    Simulation {
        #[serde(flatten)]
        summary: Summary,
        #[serde(flatten)]
        chance: Option<Estimated>,
    },
    Skipped {
        skipped: &'static str,
    },
}

#[derive(Serialize)]
pub struct Estimated {
    estimate: f64,
    interval: [f64; 2],
}

impl From<Estimate> for Estimated {
    fn from(Estimate { value, interval }: Estimate) -> Self {
        Self { estimate: value, interval }
    }
}

/// With as many digits as the interval's width deserves.
impl fmt::Display for Estimated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { estimate, interval: [low, high] } = *self;
        if !(high - low).is_normal() {
            return write!(f, "{estimate} [{low}, {high}]");
        }
        if (0.0..SMALL).contains(&high) && low > 0.0 && high - low > high / 100.0 {
            return write!(f, "{estimate:.2e} [{low:.2e}, {high:.2e}]");
        }
        let digits = (2.0 - (high - low).log10().ceil()).clamp(0.0, 14.0) as usize + 1;
        write!(f, "{estimate:.digits$} [{low:.digits$}, {high:.digits$}]")
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let confidence = format!("at {}%", (100.0 - 100.0 * self.alpha) as f32);
        write!(f, "{}\n  ", short(&self.query))?;
        match &self.outcome {
            Outcome::Probability { runs, estimate, successes, trials, mean_time } => {
                write!(
                    f,
                    "{estimate} {confidence}: {} of {}",
                    count(*successes),
                    counted(*trials, "run")
                )?;
                if trials < runs {
                    write!(f, " that met the condition, among {}", count(*runs))?;
                }
                mean_time
                    .iter()
                    .try_for_each(|time| write!(f, "\n  when it is met, the mean time is {time}"))
            }
            Outcome::Test { runs, holds, estimate, against } => {
                let verdict = holds
                    .map_or("undecided", |holds| if holds { "holds" } else { "does not hold" });
                write!(f, "{verdict} after {}: {estimate}", counted(*runs, "run"))?;
                against.iter().try_for_each(|against| write!(f, " against {against}"))
            }
            Outcome::Expectation { runs: 1, estimate, .. } => {
                write!(f, "{}, from 1 run", estimate.estimate)
            }
            Outcome::Expectation { runs, estimate: Estimated { estimate, interval }, .. }
                if interval[1].is_infinite() =>
            {
                write!(
                    f,
                    "{estimate} in all {}, which cannot bound the mean: a rarer run could have any value",
                    counted(*runs, "run")
                )
            }
            Outcome::Expectation { runs, estimate, sd } => {
                write!(
                    f,
                    "{estimate} {confidence}, from {} with sd {}",
                    counted(*runs, "run"),
                    console::real(*sd)
                )
            }
            Outcome::Rare { runs, estimate } => {
                write!(f, "{estimate} {confidence}, by splitting {}", counted(*runs, "run"))
            }
            Outcome::Simulation { summary, chance } => {
                summary.fmt(f)?;
                chance.iter().try_for_each(|chance| {
                    write!(f, "\n  the chance of meeting the filter is {chance} {confidence}")
                })
            }
            Outcome::Skipped { skipped } => write!(f, "skipped: {skipped}"),
        }
    }
}
