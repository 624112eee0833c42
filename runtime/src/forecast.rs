//! Tells a running call how it is likely to end. It needs the feature `forecast`.
//!
//! Learn a network from the traced code with `cargo p2vlmc sample`, `properties` and `net learn`. Then:
//!
//! ```no_run
//! use p2vlmc::forecast::{self, Forecaster};
//! use p2vlmc::prelude::*;
//! use std::cell::Cell;
//!
//! #[trace_locations]
//! fn collatz(mut n: u64, gives_up: &Cell<bool>) -> bool {
//!     while n > 1 && !gives_up.get() {
//!         n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
//!     }
//!     n == 1
//! }
//!
//! let mut forecaster = Forecaster::load("collatz.json")?;
//!
//! // Be told when more than 500 steps have become 90% likely.
//! let gives_up = Cell::new(false);
//! let mut call = forecaster.start().alert(500, 0.9, |_| gives_up.set(true));
//! let has_finished = call.run(|| collatz(27, &gives_up))?;
//!
//! // Or ask, from any code that the call reaches.
//! forecaster.start().run(|| {
//!     collatz(27, &Cell::new(false));
//!     let left = forecast::ask(|outlook| outlook.mean() - outlook.spent() as f64);
//!     println!("{left:?} steps to go");
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::record::listener::{self, Listener};
use p2vlmc_forecast::{Counters, Network, Tracker};
pub use p2vlmc_forecast::{Error, Outlook};
use p2vlmc_traces::{ProbeId, Symbols, Value};
use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

/// Forecasts one call at a time. For another thread or task, clone it: clones share the network.
pub struct Forecaster {
    tracker: Tracker,
    events: Arc<(Symbols, Counters)>,
}

impl Forecaster {
    /// Loads a network that `net learn` wrote as JSON.
    ///
    /// It is refused if a traced function that its runs reached has changed. Moving one is no change.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::from_json(&std::fs::read_to_string(path).map_err(|e| Error::File(path.into(), e))?)
    }

    /// As [`Self::load`], from the file's text, such as `include_str!` gives.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let symbols = Symbols::new(&crate::record::own_catalogue());
        let tracker = Tracker::new(Arc::new(Network::from_json(text)?), &symbols.program)?;
        let counters = tracker.meter.counters(symbols.lowest_id, &symbols.ids);
        Ok(Self { tracker, events: Arc::new((symbols, counters)) })
    }

    /// A forecaster of a cost that `cost!` names, in place of the steps.
    pub fn for_cost(&self, name: &str) -> Result<Self, Error> {
        Ok(Self { tracker: self.tracker.for_cost(name)?, events: self.events.clone() })
    }

    /// Begins a call. It must do what one run of the workload did, `observe!` included.
    pub fn start(&mut self) -> Call<'_> {
        self.tracker.meter.reset();
        Call::new(self, When::Never, |_| ())
    }
}

impl Clone for Forecaster {
    fn clone(&self) -> Self {
        self.for_cost(self.tracker.cost()).expect("it has been made for this cost before")
    }
}

/// Gives `work` the forecast for the call that is running on this thread.
///
/// It is `None` outside [`Call::run`], and so while the workload is sampled, and when `run` is going
/// to return an error. What `work` does is not counted.
pub fn ask<T>(work: impl FnOnce(&Outlook<'_>) -> T) -> Option<T> {
    listener::with_tracker(|tracker| tracker.outlook().ok().map(|outlook| work(&outlook))).flatten()
}

/// One call that is being forecast.
///
/// Its callback runs on the call's thread between two steps, wherever the traced code has got to,
/// and is not counted. So it should take no lock that the code may hold; setting a flag is safest.
/// It never runs inside marked code that is `unsafe`, such as an allocator, and waits until that is over.
pub struct Call<'a, F = fn(&Outlook<'_>)> {
    forecaster: &'a mut Forecaster,
    when: When,
    callback: F,
    next_look: NextLook,
    error: Option<Error>,
    panic: Option<Box<dyn Any + Send>>,
}

/// The forecast is looked at again as soon as any of these is reached.
#[derive(Clone, Copy)]
struct NextLook {
    step: u64,
    cost: u64,
    /// The meter's count of news at the last look. Any other count means that there is more to know.
    news: u64,
}

/// An alert looks again only once the cost has grown by this fraction of itself, or there is news.
const LEAST_GROWTH_DIVISOR: u64 = 32;
/// While a running count is evidence, the chance drifts. An alert then looks each time that the steps
/// double, from this many on.
const FIRST_DRIFT_LOOK: u64 = 2048;
/// A cost near its next look is checked after this many events, since a check costs about as much.
const LEAST_PATIENCE: u64 = 16;

#[derive(Clone, Copy)]
enum When {
    Never,
    Every(u64),
    Over { budget: u64, threshold: f64 },
}

impl<'a> Call<'a> {
    /// Calls back once, as soon as the chance that the total cost will pass `budget` reaches `threshold`.
    pub fn alert<F>(self, budget: u64, threshold: f64, callback: F) -> Call<'a, F>
    where
        F: FnMut(&Outlook<'_>),
    {
        assert!((0.0..=1.0).contains(&threshold), "the threshold is a probability, from 0 to 1");
        Call::new(self.forecaster, When::Over { budget, threshold }, callback)
    }

    /// Calls back after every so many steps, as for a progress bar.
    pub fn every<F: FnMut(&Outlook<'_>)>(self, steps: u64, callback: F) -> Call<'a, F> {
        Call::new(self.forecaster, When::Every(steps.max(1)), callback)
    }
}

impl<'a, F: FnMut(&Outlook<'_>)> Call<'a, F> {
    fn new(forecaster: &'a mut Forecaster, when: When, callback: F) -> Self {
        let step = match when {
            When::Never => u64::MAX,
            When::Every(steps) => steps,
            When::Over { .. } => 1,
        };
        let next_look = NextLook { step, cost: u64::MAX, news: forecaster.tracker.meter.news() };
        Self { forecaster, when, callback, next_look, error: None, panic: None }
    }

    /// Does `work`, and counts its steps on this thread. For a future, run each poll.
    ///
    /// Fails, with the result still in the error, if the forecasts were stopped: the work entered a
    /// traced function that is new since the network was learnt.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, Refused<T>> {
        let value = listener::listen(self, work);
        if let Some(panic) = self.panic.take() {
            panic::resume_unwind(panic);
        }
        match self.error.take().or_else(|| self.forecaster.tracker.meter.check().err()) {
            Some(error) => Err(Refused { value, error }),
            None => Ok(value),
        }
    }

    /// The cost so far.
    pub fn spent(&self) -> u64 {
        self.forecaster.tracker.spent()
    }

    /// The forecast between two [`Self::run`]s.
    pub fn outlook(&mut self) -> Result<Outlook<'_>, Error> {
        self.forecaster.tracker.outlook()
    }

    fn call_back_if_time(&mut self) -> Result<(), Error> {
        let tracker = &mut self.forecaster.tracker;
        let (steps, news, drifts) = (tracker.meter.steps(), tracker.meter.news(), tracker.drifts());
        // `run` reports other code. Making that error here would allocate.
        if !tracker.meter.is_of_known_code() {
            self.when = When::Never;
            return Ok(());
        }
        let outlook = tracker.outlook()?;
        match self.when {
            When::Every(period) => {
                self.next_look.step = (steps / period + 1).saturating_mul(period)
            }
            When::Over { budget, threshold } => match outlook.above(budget) / threshold {
                share @ ..1.0 => {
                    // Until there is news, the chance grows as the totals below the cost so far drop out.
                    let (spent, enough) = (outlook.spent(), outlook.quantile(1.0 - share));
                    let cost = enough
                        .max(spent + spent / LEAST_GROWTH_DIVISOR)
                        .min(budget)
                        .saturating_add(1);
                    let step = if drifts {
                        steps.saturating_mul(2).max(FIRST_DRIFT_LOOK)
                    } else {
                        u64::MAX
                    };
                    self.next_look = NextLook { step, cost, news };
                    return Ok(());
                }
                _ => self.when = When::Never,
            },
            When::Never => return Ok(()),
        }
        (self.callback)(&outlook);
        Ok(())
    }
}

impl<F: FnMut(&Outlook<'_>)> Listener for Call<'_, F> {
    fn take(&mut self, events: &[ProbeId]) {
        let Forecaster { tracker, events: known } = &mut *self.forecaster;
        tracker.meter.count(events, &known.1);
    }

    fn is_due(&self) -> bool {
        let (tracker, NextLook { step, cost, news }) = (&self.forecaster.tracker, self.next_look);
        let steps = tracker.meter.steps();
        match self.when {
            When::Never => false,
            When::Every(_) => steps >= step,
            When::Over { .. } => {
                steps >= step
                    || (tracker.meter.news() != news && steps > 0)
                    || tracker.spent() >= cost
            }
        }
    }

    fn look(&mut self) {
        // A probe cannot unwind, so a panic waits until the work is done.
        match panic::catch_unwind(AssertUnwindSafe(|| self.call_back_if_time())) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => (self.error, self.when) = (Some(error), When::Never),
            Err(panic) => (self.panic, self.when) = (Some(panic), When::Never),
        }
    }

    fn note(&mut self, event: ProbeId, value: Value<'_>) {
        let symbol = self.forecaster.events.0.translator()(event);
        self.forecaster.tracker.meter.note(symbol, value);
    }

    fn patience(&self) -> u64 {
        let tracker = &self.forecaster.tracker;
        match (self.when, self.next_look) {
            (When::Never, _) => u64::MAX,
            _ if self.is_due() => 1,
            (_, NextLook { step, cost, .. }) => (step.saturating_sub(tracker.meter.steps()))
                .min(cost.saturating_sub(tracker.spent()).max(LEAST_PATIENCE)),
        }
    }

    fn tracker(&mut self) -> &mut Tracker {
        &mut self.forecaster.tracker
    }
}

/// The result of work that ran to its end, but could not be forecast.
pub struct Refused<T> {
    /// What the work returned.
    pub value: T,
    /// Why its forecasts stopped.
    pub error: Error,
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Refused<T> {}
