//! A stored sample as the commands use it, and whether it is still of today's code.

use crate::cargo::Workload;
use crate::console::{self, quoted};
use crate::names::{self, FullName};
use crate::record::{self, Recorder};
use crate::session::Session;
use crate::store::{Fitted, Store};
use crate::{Status, corpus};
use anyhow::{Context, Result, bail};
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_traces::{Inputs, Origin, Program, Sample};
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

    /// Steps, and the named costs that some run has.
    pub fn costs(&self) -> Vec<Cost> {
        let named = self.program().costs_in(&self.sample.summary.tally).map(Cost::Named);
        std::iter::once(Cost::Steps).chain(named).collect()
    }

    pub fn cost(&self, name: &str) -> Result<Cost> {
        let costs = self.costs();
        costs.iter().copied().find(|cost| cost.name(self.program()) == name).with_context(|| {
            let known = quoted(costs.iter().map(|cost| cost.name(self.program())));
            format!("no run of `{}` has a cost `{name}`; choose from {known}", self.name())
        })
    }

    pub fn observation(&self, name: &str) -> Result<u32> {
        let observed: Vec<u32> =
            self.program().observations_in(&self.sample.summary.tally).collect();
        let name_of = |&index: &u32| self.program().observations[index as usize].as_str();
        observed.iter().copied().find(|index| name_of(index) == name).with_context(|| {
            let advice = match observed.is_empty() {
                true => format!("add `observe!({name:?}, value)` and sample again"),
                false => format!("choose from {}", quoted(observed.iter().map(name_of))),
            };
            format!("no run of `{}` observed `{name}`; {advice}", self.name())
        })
    }

    /// The file of a run, if the workload is over files.
    pub fn file_of(&self, run: u64) -> Option<String> {
        let Inputs::Corpus(corpus) = self.inputs()? else { return None };
        corpus.files.get(run as usize).map(|file| file.path.clone())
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
            let name = self.name();
            console::warn(format!(
                "the sample of `{name}` may be stale: {change}. These results are of the code as it was; \
                 run `cargo p2vlmc sample {name}` for new ones"
            ));
        }
    }

    /// The workload as it is built now, if it still exists.
    pub fn workload<'a>(&self, session: &'a Session) -> Result<Option<&'a Workload>> {
        Ok(session.all_workloads()?.iter().find(|workload| workload.full_name == self.full_name))
    }

    /// Starts the workload, and fails unless it still does what the sample recorded.
    pub fn recorder<'a>(&self, session: &'a Session) -> Result<Recorder<'a>> {
        let name = self.name();
        let origin =
            self.origin().with_context(|| format!("`{name}` was imported, so it cannot be run"))?;
        let workload = self.workload(session)?.with_context(|| {
            format!("the sample of `{name}` is stale: that workload is gone; `cargo p2vlmc list` names the others")
        })?;
        let seed = if let Inputs::Seeded(seed) = origin.inputs { seed } else { 0 };
        let recorder = Recorder::new(workload, seed, origin.limits)?;
        match self.change(origin, &recorder)? {
            None => Ok(recorder),
            Some(change) => bail!(
                "the sample of `{name}` is stale: {change}; run `cargo p2vlmc sample {name}` and `fit` again"
            ),
        }
    }

    fn change(&self, origin: &Origin, recorder: &Recorder<'_>) -> Result<Option<String>> {
        let mut reached = self.program().functions_in(&self.sample.summary.tally);
        let is_kept = |old: &p2vlmc_traces::Function| {
            recorder
                .program
                .functions
                .iter()
                .any(|new| new.hash == old.hash && new.path == old.path)
        };
        if let Some(old) = reached.find(|old| !is_kept(old)) {
            return Ok(Some(format!(
                "the code of `{}` in {} has changed",
                old.short_name(),
                old.file
            )));
        }
        Ok(match (&origin.inputs, &recorder.inputs) {
            _ if origin.workload_hash != recorder.hash => {
                Some("the workload's code has changed".to_owned())
            }
            (Inputs::Corpus(before), Inputs::Corpus(now)) if before.files != now.files => {
                corpus::difference(before, now)
                    .map(|change| format!("its corpus has changed ({change})"))
            }
            // Hashes cannot see constants, macros or untraced code, but the runs can.
            _ if origin.nondeterminism.is_none() => {
                record::first_difference(recorder, &self.runs())?
                    .map(|difference| format!("the code has changed, for {difference}"))
            }
            _ => None,
        })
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
