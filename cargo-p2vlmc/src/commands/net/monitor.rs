//! Gives a watcher the evidence of the command line, and of each request.

use super::answer::{Answer, Figures};
use super::request::Request;
use crate::console;
use crate::networks::read_network;
use anyhow::{Context, Result, ensure};
use clap::Args;
use p2vlmc_forecast::{Definitions, Measure};
use p2vlmc_monitor::{Evidence, NEVER, Network, Variable, VariableId, Watcher};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Args)]
pub struct Asking {
    /// A network, as our JSON or as BIF
    #[arg(value_name = "NET")]
    network: PathBuf,
    /// Evidence: A=STATE or, for a binned variable, A=7.3, 'A>9.5' or A=3..9.5
    #[arg(long, value_name = "EVIDENCE", allow_hyphen_values = true)]
    given: Vec<String>,
    /// Each time(...) variable that is not given is later than this
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    now: Option<f64>,
    /// A time(...) variable that cannot be observed, so that `now` says nothing of it
    #[arg(long, value_name = "VARIABLE")]
    hidden: Vec<String>,
    #[command(flatten)]
    figures: Figures,
}

/// A watcher, and what the command line says for every run.
pub struct Monitor<'a> {
    asking: &'a Asking,
    network: Arc<Network>,
    watcher: Watcher,
    target: Option<VariableId>,
    given: Vec<(VariableId, Evidence)>,
    /// A time that `now` cannot bound, until the user has been told.
    unbinned_time: Option<VariableId>,
    /// What the current line has replaced.
    replaced: Vec<(VariableId, Option<Evidence>)>,
}

impl<'a> Monitor<'a> {
    pub fn new(asking: &'a Asking, target: Option<&str>) -> Result<Self> {
        let network = Arc::new(read_network(&asking.network)?);
        let target = target.map(|name| network.id(name)).transpose()?;
        let mut watcher =
            Watcher::new(network.clone(), target.unwrap_or(network.parents_first()[0]))?;
        // In a table of `properties`, time is counted in steps, and the run ends at its last.
        for property in Definitions::of(&network).map(|own| own.properties).unwrap_or_default() {
            match (network.find(&property.name), property.measure) {
                (Some(id), Measure::Steps | Measure::Time(_)) => watcher.take_as_time(id),
                (Some(id), _) => watcher.hide(id),
                (None, _) => {}
            }
        }
        for name in &asking.hidden {
            watcher.hide(network.id(name)?);
        }
        let mut given = Vec::new();
        for text in &asking.given {
            given.push(network.evidence(text)?);
        }
        if let Some(target) = target {
            asking.figures.check(&network[target])?;
        }
        let is_unbinned = |v: &Variable| v.is_time() && v.bins().is_none() && v.states() != [NEVER];
        let unbinned_time = network.ids().find(|&id| is_unbinned(&network[id]));
        Ok(Self { asking, network, watcher, target, given, unbinned_time, replaced: Vec::new() })
    }

    /// Takes a line as a query of its own.
    pub fn ask(&mut self, text: &str, request: &mut Request) -> Result<()> {
        request.read(text, &self.network)?;
        self.start(request)
    }

    /// All the evidence of the request and of the command line must hold together.
    pub fn start(&mut self, request: &Request) -> Result<()> {
        let target = request
            .target
            .or(self.target)
            .context("it has no `target`, and there is no --target")?;
        self.watcher.retarget(target);
        let observed = request.evidence.iter().filter_map(|&(id, evidence)| Some((id, evidence?)));
        for (id, mut evidence) in self.given.iter().copied().chain(observed) {
            if let Some(earlier) = self.watcher.evidence(id) {
                evidence = self.network[id].both(earlier, evidence)?;
            }
            self.watcher.observe(id, evidence)?;
        }
        self.set_now(request.now.or(self.asking.now))
    }

    /// Takes a line as news of the run. If it is wrong or impossible, only its `reset` counts, so
    /// that one run's evidence is never taken for the next one's.
    pub fn go_on(&mut self, text: &str, request: &mut Request) -> Result<()> {
        let read = request.read(text, &self.network);
        if request.reset {
            self.start(&Request::default())?;
        }
        read?;
        ensure!(
            request.target.is_none() || request.target == self.target,
            "only --target sets the target"
        );
        let before = self.watcher.now();
        self.replaced.clear();
        let outcome = (request.evidence.iter())
            .try_for_each(|&(id, evidence)| {
                self.replaced.push((id, self.watcher.evidence(id)));
                self.set(id, evidence)
            })
            .and_then(|()| self.set_now(request.now.or(before)));
        if outcome.is_err() {
            while let Some((id, evidence)) = self.replaced.pop() {
                self.set(id, evidence)?;
            }
            self.watcher.set_now(before)?;
        }
        outcome
    }

    fn set(&mut self, id: VariableId, evidence: Option<Evidence>) -> Result<()> {
        match evidence {
            Some(evidence) => self.watcher.observe(id, evidence)?,
            None => self.watcher.forget(id),
        }
        Ok(())
    }

    /// The last step of a line, which also finds whether the evidence is possible.
    fn set_now(&mut self, now: Option<f64>) -> Result<()> {
        if let Some(time) = self.unbinned_time.take_if(|_| now.is_some()) {
            let name = self.network[time].name();
            console::warn(format!(
                "`now` says nothing of `{name}`, which has no bins; BIF keeps none"
            ));
        }
        self.watcher.set_now(now)?;
        self.watcher.forecast()?;
        Ok(())
    }

    pub fn answer(&mut self) -> Result<Answer<'_>> {
        let beyond = self.watcher.beyond().map(|id| self.network[id].name()).collect();
        Ok(Answer::new(self.watcher.forecast()?, &self.asking.figures, beyond))
    }
}
