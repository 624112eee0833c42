//! `net query` and `net watch`: posteriors, for one query or for a line at a time.

use super::answer::{Answer, Figures};
use super::files::read_network;
use super::lines::{Line, Lines};
use crate::input::cannot_read;
use crate::{Status, console, session::Session};
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use p2vlmc_forecast::{Definitions, Measure};
use p2vlmc_monitor::{Evidence, NEVER, Network, Variable, VariableId, Watcher};
use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

/// Of the fields that mean nothing, so many get a warning.
const MAX_WARNINGS: usize = 10;

#[derive(Args)]
pub struct Query {
    /// The variable to forecast. With --batch, for the lines that name none
    #[arg(long, value_name = "X", required_unless_present = "batch")]
    target: Option<String>,
    /// A file with a query on each line, as {"target": "X", "evidence": {"A": "a"}}; - is stdin
    #[arg(long, value_name = "FILE")]
    batch: Option<PathBuf>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
#[command(
    after_help = r#"Each line is like {"observe": {"A": 7.3}, "now": 7.3}. {"reset": true} starts a new run."#
)]
pub struct Watch {
    /// The variable to forecast
    #[arg(long, value_name = "X")]
    target: String,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
struct Asking {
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

pub fn query(session: &Session, Query { target, batch, asking }: &Query) -> Result<Status> {
    let mut monitor = Monitor::new(asking, target.as_deref())?;
    let Some(path) = batch else {
        monitor.start(&Line::default())?;
        session.print(&Answer::new(monitor.watcher.forecast()?, &asking.figures))?;
        return Ok(Status::Done);
    };
    let lines = match path.as_os_str() == "-" {
        true => Lines::new(io::stdin()),
        false => Lines::new(std::fs::File::open(path).with_context(|| cannot_read(path))?),
    };
    monitor.answer_each(session, lines, Monitor::start)
}

pub fn watch(session: &Session, Watch { target, asking }: &Watch) -> Result<Status> {
    let mut monitor = Monitor::new(asking, Some(target))?;
    monitor.start(&Line::default())?;
    monitor.answer_each(session, Lines::new(io::stdin()), Monitor::go_on)?;
    Ok(Status::Done)
}

/// A watcher, and what the command line says for every run.
struct Monitor<'a> {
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
    fn new(asking: &'a Asking, target: Option<&str>) -> Result<Self> {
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
            let (id, evidence) = network.evidence(text)?;
            if let (Evidence::Number(number), Some(bins)) = (evidence, network[id].bins())
                && !bins.span().contains(number)
            {
                let nearest = &network[id].states()[network[id].state_of(number)?];
                console::note(format!(
                    "`{text}` is beyond the training runs, and counts as `{nearest}`"
                ));
            }
            given.push((id, evidence));
        }
        if let Some(target) = target {
            asking.figures.check(&network[target])?;
        }
        let is_unbinned = |v: &Variable| v.is_time() && v.bins().is_none() && v.states() != [NEVER];
        let unbinned_time = network.ids().find(|&id| is_unbinned(&network[id]));
        Ok(Self { asking, network, watcher, target, given, unbinned_time, replaced: Vec::new() })
    }

    /// Takes a line as a query of its own. All its evidence must hold together.
    fn start(&mut self, line: &Line) -> Result<()> {
        let target =
            line.target.or(self.target).context("it has no `target`, and there is no --target")?;
        self.watcher.retarget(target);
        let observed = line.evidence.iter().filter_map(|&(id, evidence)| Some((id, evidence?)));
        for (id, mut evidence) in self.given.iter().copied().chain(observed) {
            if let Some(earlier) = self.watcher.evidence(id) {
                evidence = self.network[id].both(earlier, evidence)?;
            }
            self.watcher.observe(id, evidence)?;
        }
        self.set_now(line.now.or(self.asking.now))
    }

    /// Takes a line as news of the run. If it is wrong or impossible, nothing changes.
    fn go_on(&mut self, line: &Line) -> Result<()> {
        ensure!(
            line.target.is_none() || line.target == self.target,
            "only --target sets the target"
        );
        if line.reset {
            self.start(&Line::default())?;
        }
        let before = self.watcher.now();
        self.replaced.clear();
        let outcome = (line.evidence.iter())
            .try_for_each(|&(id, evidence)| {
                self.replaced.push((id, self.watcher.evidence(id)));
                self.set(id, evidence)
            })
            .and_then(|()| self.set_now(line.now.or(before)));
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

    /// Answers each line that is not blank, with a forecast or with an error.
    fn answer_each(
        &mut self,
        session: &Session,
        mut lines: Lines,
        take: fn(&mut Self, &Line) -> Result<()>,
    ) -> Result<Status> {
        let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let (mut line, mut warned, mut status) = (Line::default(), HashSet::new(), Status::Done);
        let mut json = Vec::new();
        while let Some(text) = lines.next().context("cannot read the lines")? {
            let is_blank = text.as_ref().is_ok_and(|text| text.is_empty());
            json.clear();
            match text
                .and_then(|text| line.read(text, &self.network))
                .and_then(|()| take(self, &line))
            {
                _ if is_blank => {}
                Ok(()) => {
                    let answer = Answer::new(self.watcher.forecast()?, &self.asking.figures);
                    match session.prints_json() {
                        true => serde_json::to_writer(&mut json, &answer)?,
                        false => writeln!(output, "{}", answer.in_brief())?,
                    }
                    for name in line.unknown.drain(..) {
                        if warned.len() < MAX_WARNINGS && warned.insert(name.clone()) {
                            console::warn(format!(
                                "line {}: the field {name:?} is ignored",
                                lines.number
                            ));
                        }
                    }
                }
                Err(error) => {
                    output.flush()?;
                    status = console::error(&anyhow!("line {}: {error:#}", lines.number));
                    if session.prints_json() {
                        let failure =
                            serde_json::json!({"line": lines.number, "error": error.to_string()});
                        serde_json::to_writer(&mut json, &failure)?;
                    }
                }
            }
            json.extend((!json.is_empty()).then_some(b'\n'));
            output.write_all(&json)?;
            if lines.would_wait() {
                output.flush()?;
            }
        }
        output.flush()?;
        Ok(status)
    }
}
