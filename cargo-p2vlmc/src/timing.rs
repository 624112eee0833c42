//! How long runs took, which shows work that steps do not see.
//!
//! Times differ from one sampling to the next, so they are kept apart from all that the seed fixes.

use crate::commands::Stored;
use crate::console::{duration, real};
use crate::record::{Batch, Job, Recorder, run_name};
use crate::store::{Store, TIMES};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// A run is suspect if it took this many times as long as its steps suggest...
const SUSPECT_RATIO: f64 = 5.0;
/// ...and this many nanoseconds more.
const SUSPECT_EXCESS: f64 = 5_000.0;
/// It may just have been interrupted, so the worst suspects are timed again, within limits.
const RETIMED_RUNS: usize = 24;
const RETIMING: Duration = Duration::from_secs(1);

/// The first runs of a sample, by number.
#[derive(Default)]
pub struct Times(Vec<Timed>);

#[derive(Clone, Copy)]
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

const LEVEL: f64 = 1.11;

impl Times {
    pub fn add(&mut self, batch: &Batch) {
        let timed = |(&steps, &time): (&u64, &u64)| Timed {
            steps,
            nanoseconds: time as f64,
            is_retimed: false,
        };
        self.0.extend(batch.steps.iter().zip(&batch.nanoseconds).map(timed));
    }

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

    /// Keeps the least of three times for each of the worst suspects.
    pub fn retime_suspects(&mut self, recorder: &Recorder<'_>) -> Result<()> {
        let (mut job, since) = (Job::default(), Instant::now());
        for (run, _) in self.suspects().into_iter().take(RETIMED_RUNS) {
            for _ in 0..2 {
                if since.elapsed() > RETIMING {
                    return Ok(());
                }
                let again = recorder.record(
                    &mut job,
                    run..run + 1,
                    recorder.limits,
                    &AtomicBool::new(false),
                )?;
                let timed = &mut self.0[run as usize];
                if again.steps[0] == timed.steps && again.nanoseconds[0] > 0 {
                    (timed.nanoseconds, timed.is_retimed) =
                        (timed.nanoseconds.min(again.nanoseconds[0] as f64), true);
                }
            }
        }
        Ok(())
    }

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
        let logs: Vec<[f64; 2]> =
            self.ended().map(|(_, steps, time)| [steps.ln(), time.ln()]).collect();
        let means =
            [0, 1].map(|axis| logs.iter().map(|log| log[axis]).sum::<f64>() / logs.len() as f64);
        let moment = |a: usize, b: usize| {
            logs.iter().map(|log| (log[a] - means[a]) * (log[b] - means[b])).sum::<f64>()
        };
        let steps_vary = logs.iter().any(|log| log[0] != logs[0][0]);
        (steps_vary && moment(1, 1) > 0.0)
            .then(|| moment(0, 1).max(0.0).powi(2) / (moment(0, 0) * moment(1, 1)))
    }
}

/// How well steps explain the time.
#[derive(Serialize)]
pub struct TimeReport {
    nanoseconds_per_step: f64,
    nanoseconds_per_run: f64,
    /// Of the variance of the logarithm of time. Missing if every run has the same steps.
    explained: Option<f64>,
    unexplained_runs: Vec<Unexplained>,
}

#[derive(Serialize)]
struct Unexplained {
    run: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    nanoseconds: f64,
    expected_nanoseconds: f64,
    #[serde(skip)]
    name: String,
}

impl TimeReport {
    /// `steps` has those of each run in the sample.
    pub fn new(store: &Store, stored: &Stored, steps: impl Iterator<Item = u64>) -> Option<Self> {
        let kept: StoredTimes = store.read_beside(&stored.full_name, &stored.sample, TIMES)?;
        let times = Times::from_stored(&kept, steps);
        let confirmed =
            times.suspects().into_iter().filter(|&(run, _)| times.0[run as usize].is_retimed);
        let describe = |(run, expected_nanoseconds): (u64, f64)| Unexplained {
            run,
            file: stored.file_of(run),
            nanoseconds: times.0[run as usize].nanoseconds,
            expected_nanoseconds,
            name: run_name(stored.inputs(), run),
        };
        (kept.mean_nanoseconds > 0.0).then(|| Self {
            nanoseconds_per_step: times.rate(),
            nanoseconds_per_run: kept.mean_nanoseconds,
            explained: times.explained(),
            unexplained_runs: confirmed.map(describe).collect(),
        })
    }
}

impl fmt::Display for TimeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (run, step) = (duration(self.nanoseconds_per_run), duration(self.nanoseconds_per_step));
        write!(f, "With recording on, a run took {run} on average, and a typical step {step}.")?;
        match self.explained {
            Some(share) => {
                write!(f, "\nSteps explain {:.0}% of the variation in time.", 100.0 * share)?
            }
            None => write!(
                f,
                "\nEvery run has the same steps, so they explain none of the variation in time."
            )?,
        }
        if self.nanoseconds_per_run < 1000.0 {
            write!(f, " For runs this short, most of it is noise.")?;
        }
        if !self.unexplained_runs.is_empty() {
            write!(f, "\nThese runs spent their time in code that is not traced:")?;
        }
        self.unexplained_runs.iter().take(5).try_for_each(|run| {
            let (time, ratio) =
                (duration(run.nanoseconds), real(run.nanoseconds / run.expected_nanoseconds));
            write!(f, "\n  {}: {time}, which is {ratio} times what its steps suggest", run.name)
        })
    }
}
