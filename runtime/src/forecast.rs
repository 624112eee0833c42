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
use p2vlmc_traces::{Symbols, Value};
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
pub struct Call<'a, F = fn(&Outlook<'_>)> {
    forecaster: &'a mut Forecaster,
    when: When,
    callback: F,
    /// The next look is at this step, at this cost, or when the meter's news is no longer this.
    look_at: (u64, u64, u64),
    error: Option<Error>,
    panic: Option<Box<dyn Any + Send>>,
}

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
        let look_at = (step, u64::MAX, forecaster.tracker.meter.news());
        Self { forecaster, when, callback, look_at, error: None, panic: None }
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

    fn is_due(&self) -> bool {
        let (tracker, (step, cost, news)) = (&self.forecaster.tracker, self.look_at);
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

    fn look(&mut self) -> Result<(), Error> {
        let tracker = &mut self.forecaster.tracker;
        let (steps, news, drifts) = (tracker.meter.steps(), tracker.meter.news(), tracker.drifts());
        let outlook = tracker.outlook()?;
        match self.when {
            When::Every(period) => self.look_at.0 = (steps / period + 1).saturating_mul(period),
            When::Over { budget, threshold } => match outlook.above(budget) / threshold {
                share @ ..1.0 => {
                    // Until there is news, the chance grows as the totals below the cost so far drop out.
                    let (spent, enough) = (outlook.spent(), outlook.quantile(1.0 - share));
                    let cost = enough.max(spent + spent / 32).min(budget).saturating_add(1);
                    let step = if drifts { steps.saturating_mul(2).max(2048) } else { u64::MAX };
                    self.look_at = (step, cost, news);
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
    fn take(&mut self, events: &[u32], goes_on: bool) {
        let Forecaster { tracker, events: known } = &mut *self.forecaster;
        tracker.meter.count(events, &known.1);
        // The work may have been the call's last, so a look that is due then waits for the next.
        if goes_on && self.is_due() {
            // A probe cannot unwind, so a panic waits until the work is done.
            match panic::catch_unwind(AssertUnwindSafe(|| self.look())) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => (self.error, self.when) = (Some(error), When::Never),
                Err(panic) => (self.panic, self.when) = (Some(panic), When::Never),
            }
        }
    }

    fn note(&mut self, event: u32, value: Value<'_>) {
        let symbol = self.forecaster.events.0.translator()(event);
        self.forecaster.tracker.meter.note(symbol, value);
    }

    fn patience(&self) -> u64 {
        let tracker = &self.forecaster.tracker;
        match (self.when, self.look_at) {
            (When::Never, _) => u64::MAX,
            _ if self.is_due() => 1,
            (_, (step, cost, _)) => (step.saturating_sub(tracker.meter.steps()))
                .min(cost.saturating_sub(tracker.spent()).max(16)),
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
