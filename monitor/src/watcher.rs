//! Follows one run, and forecasts one of its properties.

use crate::bins::Weighed;
use crate::error::ensure;
use crate::forecast::{Forecast, Known};
use crate::infer::{Buckets, Probability, sum};
use crate::{Evidence, Network, Range, Result, VariableId};
use std::sync::Arc;

/// The posterior of one target, as evidence about a run comes in.
///
/// Evidence is only noted until [`Self::forecast`] is called, which does again just what it
/// touched. Neither allocates, except for an error that lists names. A watcher is [`Send`], and any
/// number of them can share a network.
#[derive(Debug)]
pub struct Watcher {
    network: Arc<Network>,
    target: VariableId,
    buckets: Buckets,
    evidence: Vec<Option<Evidence>>,
    /// The binned `time(...)` variables that are not hidden.
    times: Vec<VariableId>,
    now: Option<f64>,
    /// The range that each variable's weights in the buckets stand for.
    ranges: Vec<Range>,
    /// Whether the target's range holds no training run.
    is_beyond: bool,
    posterior: Vec<f64>,
    /// That of the evidence, while the posterior is up to date.
    probability: Option<Probability>,
}

impl Watcher {
    /// Plans the inference, unless the network is [too dense](crate::Error::TooDense).
    pub fn new(network: Arc<Network>, target: VariableId) -> Result<Self> {
        let is_time = |&id: &VariableId| network[id].is_time() && network[id].bins().is_some();
        let mut watcher = Self {
            target,
            buckets: Buckets::new(&network, target)?,
            evidence: vec![None; network.variables().len()],
            times: network.ids().filter(is_time).collect(),
            now: None,
            ranges: vec![Range::ALL; network.variables().len()],
            is_beyond: false,
            posterior: Vec::new(),
            probability: None,
            network,
        };
        watcher.start();
        Ok(watcher)
    }

    /// The network.
    pub fn network(&self) -> &Arc<Network> {
        &self.network
    }

    /// The variable that is forecast.
    pub fn target(&self) -> VariableId {
        self.target
    }

    /// Forgets the evidence and the time, for a new run.
    pub fn reset(&mut self) {
        self.buckets.reset(&self.network);
        self.start();
    }

    /// As [`Self::reset`], with another target. Updates may then allocate, until they have room.
    pub fn retarget(&mut self, target: VariableId) {
        self.target = target;
        self.buckets.aim(&self.network, target);
        self.start();
    }

    fn start(&mut self) {
        self.evidence.fill(None);
        (self.now, self.probability) = (None, None);
        self.posterior.resize(self.network[self.target].states().len(), 0.0);
    }

    /// Notes what is known of a variable, in place of what was. After an error, nothing has changed.
    pub fn observe(&mut self, variable: VariableId, evidence: impl Into<Evidence>) -> Result<()> {
        let evidence = evidence.into();
        let state = self.network[variable].state_in(evidence)?;
        self.set(variable, Some(evidence), state);
        Ok(())
    }

    /// As [`Self::observe`], by name, with [a state, a number or a range](crate::Variable::evidence).
    pub fn observe_text(&mut self, name: &str, value: &str) -> Result<()> {
        let variable = self.network.id(name)?;
        self.observe(variable, self.network[variable].evidence(value)?)
    }

    /// Takes back what was observed of a variable.
    pub fn forget(&mut self, variable: VariableId) {
        self.set(variable, None, None);
    }

    /// What was observed of a variable.
    pub fn evidence(&self, variable: VariableId) -> Option<Evidence> {
        self.evidence[variable.index()]
    }

    /// Says that each `time(...)` variable that is not yet observed is later than this, or `never`.
    /// `None` takes that back.
    pub fn set_now(&mut self, now: impl Into<Option<f64>>) -> Result<()> {
        let now = now.into();
        ensure!(now.is_none_or(f64::is_finite), "`now` is not a finite number");
        if std::mem::replace(&mut self.now, now) != now {
            (0..self.times.len()).for_each(|at| self.bound(self.times[at]));
        }
        Ok(())
    }

    /// The time, as last set.
    pub fn now(&self) -> Option<f64> {
        self.now
    }

    /// Says that a binned variable is a time, whatever its name, so `now` bounds it.
    pub fn take_as_time(&mut self, variable: VariableId) {
        if let Err(at) = self.times.binary_search(&variable) {
            self.times.insert(at, variable);
            self.bound(variable);
        }
    }

    /// Says that a `time(...)` variable would not be seen if it happened, so `now` tells nothing of
    /// it. That holds for every later run too.
    pub fn hide(&mut self, variable: VariableId) {
        self.times.retain(|&time| time != variable);
        self.bound(variable);
    }

    /// The target's distribution, unless the evidence is [impossible](crate::Error::Impossible).
    pub fn forecast(&mut self) -> Result<Forecast<'_>> {
        let probability = match self.probability {
            Some(probability) => probability,
            None => self.update()?,
        };
        let (target, weights) = (&self.network[self.target], self.buckets.weights(self.target));
        let range = self.ranges[self.target.index()];
        let known = match (self.evidence(self.target), target.bins(), weights) {
            (Some(Evidence::Number(number)), ..) if number.is_finite() => Known::Number(number),
            (_, Some(bins), Some(_)) if self.is_beyond => Known::Beyond(bins.beyond(range)),
            (_, _, Some(weights)) => Known::Within(range, weights),
            _ => Known::Nothing,
        };
        let joint = self.buckets.joint();
        Ok(Forecast { target, posterior: &self.posterior, joint, known, probability })
    }

    fn update(&mut self) -> Result<Probability> {
        let probability = self.buckets.update(&self.network)?;
        let joint = self.buckets.joint();
        for (state, p) in self.posterior.iter_mut().enumerate() {
            *p = (sum(joint.row(state)) / joint.total).min(1.0);
        }
        Ok(*self.probability.insert(probability))
    }

    fn set(&mut self, variable: VariableId, evidence: Option<Evidence>, state: Option<usize>) {
        if std::mem::replace(&mut self.evidence[variable.index()], evidence) != evidence {
            self.probability = None;
            self.buckets.observe(&self.network, variable, state);
            self.bound(variable);
        }
    }

    /// Brings a variable's weights into line with its evidence and the time.
    fn bound(&mut self, id: VariableId) {
        let Some(bins) = self.network[id].bins() else { return };
        let now = self.now.filter(|_| self.times.binary_search(&id).is_ok());
        let later = now.map_or(Range::ALL, Range::above);
        let range = bins.aligned(match self.evidence(id) {
            None => later,
            // A range with no end does not say that the event has happened.
            Some(Evidence::Range(range)) if range.has_never() => range.and(later),
            Some(Evidence::Range(range)) => range,
            Some(_) => Range::ALL,
        });
        let is_weighted = self.buckets.weights(id).is_some();
        if range.has_never() && range.low <= bins.span().low {
            self.buckets.set_weighted(&self.network, id, false);
            self.probability = self.probability.filter(|_| !is_weighted);
        } else if !is_weighted || self.ranges[id.index()] != range {
            self.ranges[id.index()] = range;
            self.buckets.weigh(&self.network, id, |weights| {
                let Weighed { least, is_seen } = bins.weigh(range, weights);
                self.is_beyond = if id == self.target { !is_seen } else { self.is_beyond };
                least
            });
            self.probability = None;
        }
    }
}
