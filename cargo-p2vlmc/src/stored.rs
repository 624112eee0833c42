//! A stored sample as the commands use it, and whether it is still of today's code.

use crate::session::Session;
use crate::status::Status;
use crate::store::{Fitted, Store, TIMES};
use crate::{advice, console};
use anyhow::{Context, Result, bail};
use p2vlmc_analysis::blame::Hotspots;
use p2vlmc_analysis::growth::Growth;
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_recorder::names::{self, quoted};
use p2vlmc_recorder::{FullName, Recorder, Shown, Workload, corpus};
use p2vlmc_traces::{Inputs, ObservationId, Origin, Program, Sample};
use std::path::Path;

pub struct Stored {
    pub full_name: FullName,
    pub sample: Sample,
}

impl Stored {
    pub fn open(store: &Store, full_name: &FullName) -> Result<Self> {
        Ok(Self { full_name: full_name.clone(), sample: store.sample(full_name)? })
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

    pub fn cost(&self, name: &str) -> Result<Cost> {
        let costs = p2vlmc_analysis::costs_of(&self.sample.summary);
        costs.iter().copied().find(|cost| cost.name(self.program()) == name).with_context(|| {
            let known = quoted(costs.iter().map(|cost| cost.name(self.program())));
            format!("no run of `{}` has a cost `{name}`; choose from {known}", self.name())
        })
    }

    fn observation(&self, name: &str) -> Result<ObservationId> {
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

    pub fn growth(&self, cost: Cost, observed: &str) -> Result<Growth> {
        Ok(Growth::new(&self.runs(), cost, self.observation(observed)?)?)
    }

    pub fn hotspots(
        &self,
        store: &Store,
        tail: Option<f64>,
        per: Option<&str>,
    ) -> Result<Hotspots<'_>> {
        let unit = per.map(|name| self.observation(name)).transpose()?;
        let times = store.read_beside(&self.full_name, &self.sample, TIMES);
        Hotspots::new(&self.sample, times.as_ref(), tail, unit)?.with_context(|| {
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
        if let Some(change) = recorder.change_since(&self.sample, &inputs)? {
            let sample = advice::command(&["sample", name]);
            bail!("the sample of `{name}` is stale: {change}; run `{sample}` and `fit` again");
        }
        Ok(recorder)
    }
}

/// Does `work` for the stored sample with this name, or for all, and their models.
pub fn each_with_cost(
    session: &Session,
    name: Option<&str>,
    cost: &str,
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
    cost: &str,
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
