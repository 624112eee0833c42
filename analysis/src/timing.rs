//! How long runs took, which shows work that steps do not see.
//!
//! Times differ from one sampling to the next, so they are kept apart from all that the seed fixes.

use crate::LogLogFit;
use p2vlmc_traces::{Inputs, Measurements};
use serde::{Deserialize, Serialize};

/// A run is suspect if it took this many times as long as its steps suggest...
const SUSPECT_RATIO: f64 = 5.0;
/// ...and this many nanoseconds more.
const SUSPECT_EXCESS: f64 = 5_000.0;
/// At most this many of the worst suspects are timed again.
const RETIMED_RUNS: usize = 24;

/// The first runs of a sample, by number.
#[derive(Default)]
pub struct Times(Vec<Timed>);

#[derive(Clone, Copy, Default)]
struct Timed {
    steps: u64,
    /// Zero if the run did not reach its end.
    nanoseconds: f64,
    is_retimed: bool,
}

/// A byte for each run, since a short run's path takes hardly more.
#[derive(Serialize, Deserialize)]
pub struct StoredTimes {
    /// One more than the logarithm of the nanoseconds, to the base [`LEVEL`].
    levels: Vec<u8>,
    retimed: Vec<u64>,
    mean_nanoseconds: f64,
}

/// Times are stored to within about 5%, and a byte then reaches five minutes.
const LEVEL: f64 = 1.11;

impl Times {
    /// Takes the sample's next runs. Only the first runs are timed, and later ones take no room.
    pub fn add(&mut self, first_run: u64, runs: &[Measurements]) {
        let Some(last_timed) = runs.iter().rposition(|run| run.nanoseconds.is_some()) else {
            return;
        };
        self.0.resize(first_run as usize, Timed::default());
        let timed = |run: &Measurements| Timed {
            steps: run.steps,
            nanoseconds: run.nanoseconds.unwrap_or(0) as f64,
            is_retimed: false,
        };
        self.0.extend(runs[..=last_timed].iter().map(timed));
    }

    /// Their form for a file.
    pub fn to_stored(&self) -> StoredTimes {
        StoredTimes {
            levels: self
                .0
                .iter()
                .map(|timed| (1.0 + timed.nanoseconds.log(LEVEL).round()) as u8)
                .collect(),
            retimed: (0..).zip(&self.0).filter(|run| run.1.is_retimed).map(|run| run.0).collect(),
            mean_nanoseconds: self.mean_nanoseconds().unwrap_or(0.0),
        }
    }

    fn from_stored(stored: &StoredTimes, steps: impl Iterator<Item = u64>) -> Self {
        let timed = |((run, &level), steps): ((u64, &u8), u64)| Timed {
            steps,
            nanoseconds: level.checked_sub(1).map_or(0.0, |power| LEVEL.powi(power.into())),
            is_retimed: stored.retimed.contains(&run),
        };
        Self((0..).zip(&stored.levels).zip(steps).map(timed).collect())
    }

    /// The runs that took longest for their steps. They may just have been interrupted.
    pub fn worth_retiming(&self) -> Vec<u64> {
        self.suspects().into_iter().take(RETIMED_RUNS).map(|suspect| suspect.0).collect()
    }

    /// Keeps the lesser of a run's times, if it has taken the same steps again.
    pub fn retime(&mut self, run: u64, again: Measurements) {
        let timed = &mut self.0[run as usize];
        if let Some(time) = again.nanoseconds.filter(|_| again.steps == timed.steps) {
            (timed.nanoseconds, timed.is_retimed) = (timed.nanoseconds.min(time as f64), true);
        }
    }

    /// `None` if no run was timed to its end.
    pub fn mean_nanoseconds(&self) -> Option<f64> {
        let count = self.ended().count() as f64;
        (count > 0.0).then(|| self.ended().map(|(_, _, time)| time).sum::<f64>() / count)
    }

    /// The number, steps and nanoseconds of each run that has a time.
    fn ended(&self) -> impl Iterator<Item = (u64, f64, f64)> {
        let ended = (0..).zip(&self.0).filter(|(_, timed)| timed.nanoseconds > 0.0);
        ended.map(|(run, timed)| (run, timed.steps.max(1) as f64, timed.nanoseconds))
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

/// How well steps explain the time, with recording on.
#[derive(Clone, Debug, Serialize)]
pub struct TimeReport {
    /// The median over the runs.
    pub nanoseconds_per_step: f64,
    /// The mean.
    pub nanoseconds_per_run: f64,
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
        kept: &StoredTimes,
        inputs: Option<&Inputs>,
        steps: impl Iterator<Item = u64>,
    ) -> Option<Self> {
        let times = Times::from_stored(kept, steps);
        let confirmed =
            times.suspects().into_iter().filter(|&(run, _)| times.0[run as usize].is_retimed);
        let describe = |(run, expected_nanoseconds): (u64, f64)| Unexplained {
            run,
            file: inputs.and_then(|inputs| inputs.file_of(run)).map(str::to_owned),
            nanoseconds: times.0[run as usize].nanoseconds,
            expected_nanoseconds,
        };
        (kept.mean_nanoseconds > 0.0).then(|| Self {
            nanoseconds_per_step: times.rate(),
            nanoseconds_per_run: kept.mean_nanoseconds,
            explained: times.explained(),
            unexplained_runs: confirmed.map(describe).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_is_slow_again_is_unexplained() {
        let run = |steps, time| Measurements { steps, nanoseconds: Some(time), words_drawn: None };
        let mut runs = Vec::from_iter((1..=100).map(|size| run(100 * size, 200 * size)));
        (runs[3], runs[9]) = (run(400, 900_000), run(1000, 500_000));
        let mut times = Times::default();
        times.add(0, &runs[..50]);
        times.add(50, &runs[50..]);
        assert_eq!(times.worth_retiming(), [3, 9]);

        times.retime(3, run(400, 800));
        times.retime(9, run(1000, 600_000));
        let report =
            TimeReport::new(&times.to_stored(), None, runs.iter().map(|run| run.steps)).unwrap();
        assert_eq!(Vec::from_iter(report.unexplained_runs.iter().map(|slow| slow.run)), [9]);
        assert!((report.nanoseconds_per_step - 2.0).abs() < 0.1);
    }
}
