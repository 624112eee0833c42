//! A stored sample as the commands use it, and whether it is still of today's code.

use crate::session::Session;
use crate::status::Status;
use crate::store::{Fitted, Store};
use crate::words::growth::ShownGrowth;
use crate::{advice, console};
use anyhow::{Context, Result, bail};
use p2vlmc_analysis::Costs;
use p2vlmc_analysis::blame::Hotspots;
use p2vlmc_analysis::far_tail::{FarRuns, FarTail};
use p2vlmc_analysis::growth::{Growth, Scaling};
use p2vlmc_analysis::stacks::Blame;
use p2vlmc_analysis::timing::Times;
use p2vlmc_learner::{Cost, Model, Runs};
use p2vlmc_recorder::names::{self, quoted};
use p2vlmc_recorder::{FullName, Recorder, Shown, Workload, corpus};
use p2vlmc_traces::{BuiltIn, Inputs, ObservationId, Origin, Program, Sample};
use std::borrow::Cow;
use std::path::Path;

pub struct Stored {
    pub full_name: FullName,
    pub sample: Sample,
    times: Option<Times>,
}

impl Stored {
    pub fn open(store: &Store, full_name: &FullName) -> Result<Self> {
        let sample = store.sample(full_name)?;
        Ok(Self { full_name: full_name.clone(), times: store.times(full_name, &sample), sample })
    }

    /// The sample with this name, or the only one.
    pub fn one(session: &Session, store: &Store, name: Option<&str>) -> Result<Self> {
        match session.stored(store, name)?.as_slice() {
            [only] => Self::open(store, only),
            all => bail!("name one of the samples: {}", names::listed(all, |name| name)),
        }
    }

    pub fn name(&self) -> &str {
        &self.sample.summary.name
    }

    pub fn program(&self) -> &Program {
        &self.sample.summary.program
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.sample.summary.origin.as_ref()
    }

    pub fn inputs(&self) -> Option<&Inputs> {
        self.origin().map(|origin| &origin.inputs)
    }

    pub fn runs(&self) -> Runs<'_> {
        Runs::new(self.program(), &self.sample.chunks)
    }

    pub fn costs(&self) -> Costs<'_> {
        Costs { sample: &self.sample, times: self.times.as_ref() }
    }

    /// With no name: steps if the runs have any, and otherwise instructions.
    pub fn cost(&self, name: Option<&str>) -> Result<Cost> {
        let costs = self.costs().all();
        let Some(name) = name else { return Ok(costs[0]) };
        costs.iter().copied().find(|cost| cost.name(self.program()) == name).with_context(|| {
            let known = quoted(costs.iter().map(|cost| cost.name(self.program())));
            format!("no run of `{}` has a cost `{name}`; choose from {known}", self.name())
        })
    }

    /// A built-in cost's model is its histogram, which takes no time to learn and so is not stored.
    pub fn model<'a>(&self, fitted: &'a Fitted, cost: Cost) -> Result<Cow<'a, Model>> {
        if let Cost::BuiltIn(_) = cost {
            return Ok(Cow::Owned(Model::of_totals(cost, self.costs().histogram(cost)?)));
        }
        let model = fitted.models.iter().find(|model| model.cost == cost);
        model.map(Cow::Borrowed).context("the stored model lacks that cost; fit again")
    }

    /// The model of each cost. Time is left out unless it is all, so that the seed fixes them.
    pub fn models<'a>(&self, fitted: &'a Fitted) -> Result<Vec<Cow<'a, Model>>> {
        let costs = self.costs().all();
        let is_kept =
            |&cost: &Cost| cost != Cost::BuiltIn(BuiltIn::Nanoseconds) || cost == costs[0];
        costs.iter().copied().filter(is_kept).map(|cost| self.model(fitted, cost)).collect()
    }

    /// The built-in cost to lead with when blaming: the first that was counted.
    pub fn counted_cost(&self) -> Option<BuiltIn> {
        self.costs().all().into_iter().find_map(|cost| match cost {
            Cost::BuiltIn(cost) if self.sample.summary.counted.is_some() => Some(cost),
            _ => None,
        })
    }

    pub fn blame(&self, cost: Cost, tail: Option<f64>) -> Result<(BuiltIn, Blame)> {
        self.blame_with(cost, tail, None)
    }

    /// With `far`, those runs are the tail.
    pub fn blame_with(
        &self,
        cost: Cost,
        tail: Option<f64>,
        far: Option<&FarRuns<'_>>,
    ) -> Result<(BuiltIn, Blame)> {
        let name = cost.name(self.program());
        let Cost::BuiltIn(cost) = cost else {
            bail!(
                "`{name}` has no stacks; they are sampled for the built-in costs, such as `instructions`"
            );
        };
        let blame = Blame::new(self.costs(), cost, tail, far)?;
        Ok((
            cost,
            blame.with_context(|| {
                format!("`{name}` has no stacks, since no instructions were counted")
            })?,
        ))
    }

    /// What `tail` has found for a cost, unless that was in other code than the sample's.
    pub fn far_tail(&self, store: &Store, cost: Cost) -> Result<Option<FarTail>> {
        let (name, cost_name) = (self.name(), cost.name(self.program()));
        let Some(far) = store.far_tail(&self.full_name, cost_name)? else { return Ok(None) };
        if far.belongs_to(&self.sample.summary, &self.costs().histogram(cost)?) {
            return Ok(Some(far));
        }
        let again = advice::command(&["tail", name, "--cost", cost_name]);
        console::warn(format!(
            "the far tail of `{name}` is of other code than its sample, and is left out; sample again, or run `{again}`"
        ));
        Ok(None)
    }

    pub fn observation(&self, name: &str) -> Result<ObservationId> {
        let observed: Vec<ObservationId> =
            self.program().observations_in(&self.sample.summary.tally).collect();
        let name_of = |&id: &ObservationId| self.program()[id].as_str();
        observed.iter().copied().find(|index| name_of(index) == name).with_context(|| {
            let advice = match observed.is_empty() {
                true => format!("add `observe!({name:?}, value)` and sample again"),
                false => format!("choose from {}", quoted(observed.iter().map(name_of))),
            };
            format!("no run of `{}` observed `{name}`; {advice}", self.name())
        })
    }

    pub fn growth<'a>(&'a self, cost: Cost, observed: &'a str) -> Result<ShownGrowth<'a>> {
        let (costs, name) = (self.costs(), self.observation(observed)?);
        Ok(ShownGrowth::new(
            observed,
            Growth::new(costs, cost, name)?,
            Scaling::new(costs, cost, name)?,
            self.inputs(),
        ))
    }

    pub fn hotspots(&self, tail: Option<f64>, per: Option<&str>) -> Result<Hotspots<'_>> {
        let unit = per.map(|name| self.observation(name)).transpose()?;
        Hotspots::new(&self.sample, self.times.as_ref(), tail, unit)?.with_context(|| {
            format!(
                "`--per` needs a number above zero, and no run of `{}` observed one",
                self.name()
            )
        })
    }

    pub fn cannot_solve(&self) -> String {
        format!("cannot solve the model of `{}`", self.name())
    }

    pub fn fitted(&self, store: &Store) -> Result<Fitted> {
        store.fitted(&self.full_name, &self.sample)
    }

    /// For a command that builds nothing, and so cannot tell whether an edit matters.
    pub fn warn_if_edited(&self) {
        let Some(origin) = self.origin() else { return };
        let is_edited = |(path, text): &&(String, String)| {
            std::fs::read_to_string(Path::new(&origin.root).join(path))
                .is_ok_and(|now| now != *text)
        };
        let change = match (origin.sources.iter().find(is_edited), &origin.inputs) {
            (Some((path, _)), _) => Some(format!("{path} has changed")),
            (None, Inputs::Corpus(before)) => {
                corpus::read(Path::new(&before.directory), &before.pattern).map_or(None, |now| {
                    corpus::difference(before, &now)
                        .map(|change| format!("in the corpus, {change}"))
                })
            }
            (None, _) => None,
        };
        if let Some(change) = change {
            let (name, sample) = (self.name(), advice::command(&["sample", self.name()]));
            console::warn(format!(
                "the sample of `{name}` may be stale: {change}. These results are of the code as it was; \
                 run `{sample}` for new ones"
            ));
        }
    }

    /// The workload as it is built now, if it still exists.
    pub fn workload<'a>(&self, session: &'a Session) -> Result<Option<&'a Workload>> {
        Ok(session.all_workloads()?.iter().find(|workload| workload.full_name == self.full_name))
    }

    /// Starts the workload, and fails unless it still does what the sample recorded.
    pub fn recorder<'a>(&self, session: &'a Session, origin: &Origin) -> Result<Recorder<'a>> {
        let name = self.name();
        let workload = self.workload(session)?.with_context(|| {
            let list = advice::command(&["list"]);
            format!(
                "the sample of `{name}` is stale: that workload is gone; `{list}` names the others"
            )
        })?;
        let recorder = Recorder::start(workload, origin.limits, Shown::Nothing)?;
        let inputs = recorder.inputs(origin.inputs.seed().unwrap_or_default())?;
        self.refuse_if(recorder.change_since(&self.sample, &inputs)?)?;
        Ok(recorder)
    }

    /// Fails if something has changed since the sample.
    pub fn refuse_if(&self, change: Option<String>) -> Result<()> {
        let (name, sample) = (self.name(), advice::command(&["sample", self.name()]));
        match change {
            Some(change) => {
                bail!("the sample of `{name}` is stale: {change}; run `{sample}` and `fit` again")
            }
            None => Ok(()),
        }
    }
}

/// Does `work` for the stored sample with this name, or for all, and their models.
pub fn each_with_cost(
    session: &Session,
    name: Option<&str>,
    cost: Option<&str>,
    mut work: impl FnMut(&Stored, &Fitted, Cost) -> Result<Status>,
) -> Result<Status> {
    let store = session.store()?;
    let open = |name| Ok((Stored::open(&store, &name)?, ()));
    each_that_has(session, cost, session.stored(&store, name)?, open, |stored, (), cost| {
        work(stored, &stored.fitted(&store)?, cost)
    })
}

/// Where several samples are asked for a cost, those without it are passed over.
pub fn each_that_has<T, U>(
    session: &Session,
    cost: Option<&str>,
    items: Vec<T>,
    mut open: impl FnMut(T) -> Result<(Stored, U)>,
    mut work: impl FnMut(&Stored, &U, Cost) -> Result<Status>,
) -> Result<Status> {
    let (count, mut lacking) = (items.len(), Vec::new());
    let status = session.each(items, |item| {
        let (stored, more) = open(item)?;
        match stored.cost(cost) {
            Ok(cost) => work(&stored, &more, cost),
            Err(error) => {
                lacking.push(error);
                Ok(Status::Done)
            }
        }
    });
    if lacking.len() == count { Err(lacking.remove(0)) } else { Ok(status) }
}
