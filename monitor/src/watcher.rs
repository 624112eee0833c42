//! Follows one run, and forecasts one of its properties.

use crate::bins::Weighed;
use crate::error::ensure;
use crate::forecast::{Forecast, Known};
use crate::infer::{Buckets, Probability, sum};
use crate::regression::{Curve, Sharpened};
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
    /// The target's first regression whose inputs are known, and where they put it. `None` until that is looked up.
    located: Option<Option<(usize, (f64, usize))>>,
    /// If the posterior is that regression's, the range that it heeds.
    sharpened: Option<Range>,
    /// For [`Curve::sharpen`].
    levels: [Vec<f64>; 2],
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
            located: None,
            sharpened: None,
            levels: Default::default(),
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
        (self.now, self.probability, self.located) = (None, None, None);
        self.posterior.resize(self.network[self.target].states().len(), 0.0);
        self.levels.iter_mut().for_each(|own| own.resize(self.posterior.len() + 1, 0.0));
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

    /// The variables whose evidence lies [beyond the training runs](crate::Variable::is_beyond).
    pub fn beyond(&self) -> impl Iterator<Item = VariableId> {
        self.network
            .ids()
            .filter(|&id| self.evidence(id).is_some_and(|own| self.network[id].is_beyond(own)))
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
        let known =
            self.sharpened.zip(self.located.flatten()).map_or(known, |(range, (at, place))| {
                let (regression, levels) = (&target.regressions[at], &self.levels[0]);
                let posterior = &self.posterior[..=regression.edges.len()];
                Known::Sharpened(Sharpened {
                    curve: Curve::new(regression, place),
                    range,
                    posterior,
                    levels,
                })
            });
        let joint = self.buckets.joint();
        Ok(Forecast { target, posterior: &self.posterior, joint, known, probability })
    }

    fn update(&mut self) -> Result<Probability> {
        let probability = self.buckets.update(&self.network)?;
        let joint = self.buckets.joint();
        for (state, p) in self.posterior.iter_mut().enumerate() {
            *p = (sum(joint.row(state)) / joint.total).min(1.0);
        }
        self.place_numbers();
        self.sharpened = self.sharpen();
        Ok(*self.probability.insert(probability))
    }

    /// Tells a label by where in their bins the known numbers lie that it is the guide of.
    fn place_numbers(&mut self) {
        for &id in &self.network[self.target].guided {
            if let Some(Evidence::Number(number)) = self.evidence(id)
                && let Some(likelihoods) =
                    self.network[id].bins().and_then(|bins| bins.likelihoods(number))
            {
                self.posterior
                    .iter_mut()
                    .zip(likelihoods)
                    .for_each(|(p, own)| *p *= own.max(1e-12));
                let total = sum(&self.posterior);
                self.posterior.iter_mut().for_each(|p| *p /= total);
            }
        }
    }

    /// Lets a regression give the posterior of the target's bins, if one can. Returns the range that it heeds.
    fn sharpen(&mut self) -> Option<Range> {
        let (network, target) = (&*self.network, &self.network[self.target]);
        if target.regressions.is_empty()
            || matches!(self.evidence(self.target), Some(Evidence::State(_) | Evidence::Number(_)))
        {
            return None;
        }
        let locate =
            |at: usize| Some((at, target.regressions[at].locate(network, &self.evidence)?));
        let (at, place) =
            (*self.located.get_or_insert_with(|| (0..target.regressions.len()).find_map(locate)))?;
        let (regression, bins, states) =
            (&target.regressions[at], target.bins()?, target.states().len());
        let next = |row: usize, &parent: &VariableId| {
            Some(
                row * network[parent].states().len()
                    + network[parent].state_in(self.evidence(parent)?).ok()??,
            )
        };
        let row = match regression.is_of_parents {
            true => Some(
                &target.table()[target.parents().iter().try_fold(0, next)? * states..][..states],
            ),
            false => None,
        };
        let (range, posterior) =
            (bins.aligned(self.range_of(self.target)), &mut self.posterior[..bins.bins.len()]);
        Curve::new(regression, place)
            .sharpen(bins, range, row, posterior, self.levels.each_mut().map(|own| &mut own[..]))
            .then_some(range)
    }

    fn set(&mut self, variable: VariableId, evidence: Option<Evidence>, state: Option<usize>) {
        if std::mem::replace(&mut self.evidence[variable.index()], evidence) != evidence {
            self.probability = None;
            self.located = self.located.filter(|_| variable == self.target);
            self.buckets.observe(&self.network, variable, state);
            self.bound(variable);
        }
    }

    /// What a variable's evidence and the time say of it, unless its state is known.
    fn range_of(&self, id: VariableId) -> Range {
        let now = self.now.filter(|_| self.times.binary_search(&id).is_ok());
        let later = now.map_or(Range::ALL, Range::above);
        match self.evidence(id) {
            None => later,
            // A range with no end does not say that the event has happened.
            Some(Evidence::Range(range)) if range.has_never() => range.and(later),
            Some(Evidence::Range(range)) => range,
            Some(_) => Range::ALL,
        }
    }

    /// Brings a variable's weights into line with that.
    fn bound(&mut self, id: VariableId) {
        let Some(bins) = self.network[id].bins() else { return };
        let range = bins.aligned(self.range_of(id));
        // A regression may reach below the bins, and so heeds a bound that they do not.
        self.probability = self
            .probability
            .filter(|_| id != self.target || self.sharpened.is_none_or(|own| own == range));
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
