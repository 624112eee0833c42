//! How long runs took, which shows work that steps do not see.
//!
//! Times differ from one sampling to the next, so they are kept apart from all that the seed fixes.

use crate::LogLogFit;
use p2vlmc_traces::Inputs;
use serde::{Deserialize, Serialize};

/// A run is suspect if it took this many times as long as its steps suggest...
const SUSPECT_RATIO: f64 = 5.0;
/// ...and this many nanoseconds more.
const SUSPECT_EXCESS: f64 = 5_000.0;
/// At most this many of the worst suspects are named.
const NAMED_RUNS: usize = 24;

/// The times of a sample's first runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Times {
    /// By run number. Zero if the run did not reach its end.
    nanoseconds: Vec<u64>,
    /// Only times of format version 1 include probes. Those were taken once, but for the runs
    /// that are listed here, beside the exact mean.
    with_probes: Option<(Vec<u64>, f64)>,
}

/// The times of format version 1.
#[derive(Deserialize)]
pub struct Version1 {
    /// One more than the logarithm of the nanoseconds, to the base 1.11.
    levels: Vec<u8>,
    retimed: Vec<u64>,
    mean_nanoseconds: f64,
}

impl From<Version1> for Times {
    fn from(Version1 { levels, retimed, mean_nanoseconds }: Version1) -> Self {
        let time = |level: u8| level.checked_sub(1).map_or(0.0, |power| 1.11f64.powi(power.into()));
        let nanoseconds = levels.into_iter().map(|level| time(level).round() as u64).collect();
        Self { nanoseconds, with_probes: Some((retimed, mean_nanoseconds)) }
    }
}

impl Times {
    /// The least time of each run in the build with no probes, or zero.
    pub fn native(nanoseconds: Vec<u64>) -> Self {
        Self { nanoseconds, with_probes: None }
    }

    pub(crate) fn has_native(&self) -> bool {
        self.with_probes.is_none() && self.mean_nanoseconds().is_some()
    }

    pub(crate) fn by_run(&self) -> &[u64] {
        &self.nanoseconds
    }

    /// `None` if no run was timed to its end.
    pub fn mean_nanoseconds(&self) -> Option<f64> {
        let ended = self.nanoseconds.iter().filter(|&&time| time > 0);
        let mean = ended.clone().map(|&time| time as f64).sum::<f64>() / ended.count() as f64;
        Some(self.with_probes.as_ref().map_or(mean, |kept| kept.1)).filter(|&mean| mean > 0.0)
    }
}

/// The number, steps and nanoseconds of each run that has a time.
struct Timed(Vec<(u64, f64, f64)>);

impl Timed {
    fn ended(&self) -> impl Iterator<Item = (u64, f64, f64)> {
        self.0.iter().copied()
    }

    /// The median nanoseconds per step.
    fn rate(&self) -> f64 {
        let mut rates: Vec<f64> = self.ended().map(|(_, steps, time)| time / steps).collect();
        match rates.len() {
            0 => 0.0,
            count => *rates.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1,
        }
    }

    /// Each with the time that its steps suggest, the largest excess first.
    fn suspects(&self) -> Vec<(u64, f64)> {
        let rate = self.rate();
        let is_suspect = |&(_, steps, time): &(u64, f64, f64)| {
            time > SUSPECT_RATIO * rate * steps + SUSPECT_EXCESS
        };
        let mut suspects: Vec<_> = self.ended().filter(is_suspect).collect();
        suspects.sort_by(|a, b| (b.2 - rate * b.1).total_cmp(&(a.2 - rate * a.1)));
        suspects.into_iter().map(|(run, steps, _)| (run, rate * steps)).collect()
    }

    /// The squared correlation of the logarithms, so that a few interrupted runs count for little.
    fn explained(&self) -> Option<f64> {
        let fit = LogLogFit::of(self.ended().map(|(_, steps, time)| (steps, time)))?;
        Some(fit.correlation?.max(0.0).powi(2))
    }
}

/// How well steps explain the time.
#[derive(Clone, Debug, Serialize)]
pub struct TimeReport {
    /// The median over the runs.
    pub nanoseconds_per_step: f64,
    /// The mean.
    pub nanoseconds_per_run: f64,
    /// Whether the times are from an older sample, which took them with recording on.
    pub includes_probes: bool,
    /// The share of the variance of the logarithm of time. `None` if every run has the same steps.
    pub explained: Option<f64>,
    /// The largest excess first.
    pub unexplained_runs: Vec<Unexplained>,
}

/// A run that took far longer than its steps suggest, each time that it was timed.
#[derive(Clone, Debug, Serialize)]
pub struct Unexplained {
    /// Its number.
    pub run: u64,
    /// Its file, in a corpus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its least time.
    pub nanoseconds: f64,
    /// What its steps suggest.
    pub expected_nanoseconds: f64,
}

impl TimeReport {
    /// `steps` has those of each run in the sample. `None` if no run has a time.
    pub fn new(
        kept: &Times,
        inputs: Option<&Inputs>,
        steps: impl Iterator<Item = u64>,
    ) -> Option<Self> {
        let timed = (0..).zip(steps).zip(&kept.nanoseconds).filter(|run| *run.1 > 0);
        let times = Timed(
            timed.map(|((run, steps), &time)| (run, steps.max(1) as f64, time as f64)).collect(),
        );
        let is_confirmed =
            |(run, _): &(u64, f64)| kept.with_probes.as_ref().is_none_or(|own| own.0.contains(run));
        let describe = |(run, expected_nanoseconds): (u64, f64)| Unexplained {
            run,
            file: inputs.and_then(|inputs| inputs.file_of(run)).map(str::to_owned),
            nanoseconds: kept.nanoseconds[run as usize] as f64,
            expected_nanoseconds,
        };
        Some(Self {
            nanoseconds_per_run: kept.mean_nanoseconds()?,
            nanoseconds_per_step: times.rate(),
            includes_probes: kept.with_probes.is_some(),
            explained: times.explained(),
            unexplained_runs: times
                .suspects()
                .into_iter()
                .filter(is_confirmed)
                .take(NAMED_RUNS)
                .map(describe)
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_is_slow_for_its_steps_is_unexplained() {
        let mut times = Vec::from_iter((1..=100).map(|size| 200 * size));
        (times[3], times[9]) = (0, 500_000);
        let report =
            TimeReport::new(&Times::native(times), None, (1..).map(|size| 100 * size)).unwrap();
        assert_eq!(Vec::from_iter(report.unexplained_runs.iter().map(|slow| slow.run)), [9]);
        assert_eq!(report.nanoseconds_per_step, 2.0);
    }
}
