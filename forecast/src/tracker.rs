//! Turns what is known of a run's properties into a forecast.

use crate::{Definitions, Error, Measure, Meter, Reading};
use p2vlmc_monitor::{Evidence, Forecast, NEVER, Network, Range, Variable, VariableId, Watcher};
use p2vlmc_traces::{Outcome, Program};
use std::cell::RefCell;
use std::sync::Arc;

/// The position of the outcome in any definitions.
pub const OUTCOME: usize = 1;

/// Below this share of the runs, dividing by it would magnify the network's allowance for the unseen.
const LEAST_LEFT: f64 = 1e-3;

/// Follows one run at a time, and forecasts one of its costs and its outcome.
#[derive(Debug)]
pub struct Tracker {
    /// Feed the run's events to this.
    pub meter: Meter,
    /// This follower is not told the cost so far, which changes at each look. So most looks need no inference,
    /// but only a division by the share of the runs that get that far.
    cost: Follower,
    /// This follower is told the cost so far, for the mean and the far tail.
    bounded: RefCell<Follower>,
    /// Missing if the network was learnt without that column.
    outcome: Option<RefCell<Follower>>,
    definitions: Arc<Definitions>,
}

/// How a run in progress is likely to end.
#[derive(Debug)]
pub struct Outlook<'a> {
    /// Regardless of the cost so far, with the probability of that much or more, unless that is tiny.
    unbounded: Option<(Forecast<'a>, f64)>,
    bounded: &'a RefCell<Follower>,
    spent: u64,
    meter: &'a Meter,
    outcome: Option<&'a RefCell<Follower>>,
}

impl Tracker {
    /// Forecasts the steps. Fails unless the network was learnt from the properties of this code.
    pub fn new(network: Arc<Network>, program: &Program) -> Result<Self, Error> {
        Self::with(network.clone(), Definitions::of(&network)?, program)
    }

    /// As [`Self::new`], for a network that does not carry its definitions.
    pub fn with(
        network: Arc<Network>,
        definitions: Definitions,
        program: &Program,
    ) -> Result<Self, Error> {
        Self::aimed(Meter::new(&definitions, program)?, &network, Arc::new(definitions), "steps")
    }

    /// Another tracker, which shares this one's network and forecasts the cost with this name.
    pub fn for_cost(&self, cost: &str) -> Result<Self, Error> {
        Self::aimed(self.meter.clone(), self.cost.watcher.network(), self.definitions.clone(), cost)
    }

    fn aimed(
        meter: Meter,
        network: &Arc<Network>,
        definitions: Arc<Definitions>,
        cost: &str,
    ) -> Result<Self, Error> {
        let properties = &definitions.properties;
        let is_cost =
            |&at: &usize| matches!(properties[at].measure, Measure::Steps | Measure::Total(_));
        let costs = (0..properties.len()).filter(is_cost);
        let target = costs.clone().find(|&at| properties[at].name == cost).ok_or_else(|| {
            let known: Vec<_> = costs.map(|at| format!("`{}`", properties[at].name)).collect();
            Error::UnknownCost(cost.to_owned(), known.join(", "))
        })?;
        let follower = |target| Follower::new(network, &definitions, target);
        let (bounded, outcome) =
            (RefCell::new(follower(target)?), follower(OUTCOME).ok().map(RefCell::new));
        Ok(Self { meter, cost: follower(target)?, bounded, outcome, definitions })
    }

    /// What the network's variables measure.
    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    /// The name of the cost that it forecasts.
    pub fn cost(&self) -> &str {
        &self.definitions.properties[self.cost.target].name
    }

    /// That cost so far.
    pub fn spent(&self) -> u64 {
        self.meter.so_far(self.cost.target)
    }

    /// Whether the forecast changes, with no news, for another reason than the cost so far: a loop or
    /// a call that goes on, or an event that stays away.
    pub fn drifts(&self) -> bool {
        let mut others = self.cost.evidence.iter().filter(|other| other.0 != self.cost.target);
        others.any(|other| matches!(self.meter.peek(other.0), Reading::AtLeast(_)))
    }

    /// The forecast from the events so far.
    ///
    /// Neither this nor the outlook's methods allocate, except for the error that is returned unless
    /// [`Meter::is_of_known_code`].
    pub fn outlook(&mut self) -> Result<Outlook<'_>, Error> {
        let spent = self.spent();
        let Self { meter, cost, bounded, outcome, .. } = self;
        meter.check()?;
        let target = cost.target;
        let total =
            cost.forecast(|at| if at == target { Reading::Unknown } else { meter.peek(at) })?;
        let left = total.above(spent as f64 - 1.0).filter(|&left| left >= LEAST_LEFT);
        if left.is_none() {
            bounded.get_mut().forecast(|at| meter.peek(at))?;
        }
        let unbounded = left.map(|left| (total, left));
        Ok(Outlook { unbounded, bounded, spent, meter, outcome: outcome.as_ref() })
    }
}

impl Outlook<'_> {
    /// The steps so far.
    pub fn steps(&self) -> u64 {
        self.meter.steps()
    }

    /// The cost so far.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// The mean of the total cost, which includes what is spent.
    pub fn mean(&self) -> f64 {
        self.bounded(|total| total.mean()).unwrap_or(self.spent as f64)
    }

    /// The total cost that is not exceeded with probability `level`.
    pub fn quantile(&self, level: f64) -> u64 {
        let total = match self.unbounded {
            Some((total, left)) => total.quantile(1.0 - (1.0 - level.clamp(0.0, 1.0)) * left),
            None => self.bounded(|total| total.quantile(level)),
        };
        total.map_or(0, |total| total as u64).max(self.spent)
    }

    /// The probability that the total cost will be greater than `budget`.
    pub fn above(&self, budget: u64) -> f64 {
        let chance = match self.unbounded {
            _ if self.spent > budget => return 1.0,
            Some((total, left)) => total.above(budget as f64).map(|above| above / left),
            None => self.bounded(|total| total.above(budget as f64)),
        };
        chance.unwrap_or(0.0).min(1.0)
    }

    pub(crate) fn bounded(&self, read: impl FnOnce(Forecast<'_>) -> Option<f64>) -> Option<f64> {
        read(self.bounded.borrow_mut().forecast(|at| self.meter.peek(at)).ok()?)
    }

    /// The probability that the run will not return: an `Err`, a panic, a crash or a limit.
    ///
    /// It is NaN if the network was learnt with `--ignore outcome`.
    pub fn failure(&self) -> f64 {
        let Some(mut outcome) = self.outcome.map(RefCell::borrow_mut) else { return f64::NAN };
        let forecast = outcome.forecast(|at| self.meter.peek(at));
        // Evidence that is possible for the cost is so for the outcome, which takes no more of it.
        forecast.map_or(f64::NAN, |of| 1.0 - of.of_state(Outcome::Returned.name()).unwrap_or(0.0))
    }
}

/// A watcher that takes readings.
#[derive(Debug)]
pub struct Follower {
    watcher: Watcher,
    target: usize,
    /// The properties that are evidence, with their variables.
    evidence: Vec<(usize, VariableId)>,
}

impl Follower {
    pub fn new(
        network: &Arc<Network>,
        definitions: &Definitions,
        target: usize,
    ) -> Result<Self, Error> {
        let properties = &definitions.properties;
        let wanted = properties.get(target).ok_or(Error::Damaged("a column is missing".into()))?;
        let watcher = Watcher::new(network.clone(), network.id(&wanted.name)?)?;
        // Another cost so far says little that the steps do not, and would make each update slower.
        let tells =
            |&at: &usize| at == target || !matches!(properties[at].measure, Measure::Total(_));
        let variable = |at: usize| Some((at, network.find(&properties[at].name)?));
        let evidence = (0..properties.len()).filter(tells).filter_map(variable).collect();
        Ok(Self { watcher, target, evidence })
    }

    pub fn forecast<'a>(
        &mut self,
        reading: impl Fn(usize) -> Reading<&'a str>,
    ) -> Result<Forecast<'_>, Error> {
        for &(property, id) in &self.evidence {
            let evidence = as_evidence(reading(property), &self.watcher.network()[id]);
            // A value that training never saw tells nothing.
            if evidence.is_none_or(|evidence| self.watcher.observe(id, evidence).is_err()) {
                self.watcher.forget(id);
            }
        }
        Ok(self.watcher.forecast()?)
    }
}

/// `None` if nothing is known, or the variable has no state for it.
///
/// The network would say the same with an error, but that lists the states and so allocates.
fn as_evidence(reading: Reading<&str>, variable: &Variable) -> Option<Evidence> {
    let (states, has_bins) = (variable.states(), variable.bins().is_some());
    let of_number = |number: f64| {
        let has_state = match number {
            f64::INFINITY => states.iter().any(|state| state == NEVER),
            _ if !number.is_finite() => false,
            _ => has_bins || states.iter().any(|state| state.trim().parse() == Ok(number)),
        };
        has_state.then_some(Evidence::Number(number))
    };
    match reading {
        Reading::Unknown | Reading::AtLeast(0) => None,
        Reading::AtLeast(least) => has_bins.then(|| Range::at_least(least as f64).into()),
        Reading::Number(number) => of_number(number),
        Reading::Label(label) => match states.iter().position(|state| state == label) {
            Some(state) => Some(Evidence::State(state)),
            None => of_number(label.parse().ok()?),
        },
    }
}
