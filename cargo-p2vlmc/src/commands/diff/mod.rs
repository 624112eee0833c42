//! `diff`: a gate for CI. It samples the current code, and leaves the stored results alone.

mod baseline;
mod show;

use crate::arguments::{DEFAULT_SEED, RunLimits, not_negative, runs};
use crate::console::{self, counted};
use crate::session::Session;
use crate::stages::recording::{self, Recorded, Wanted};
use crate::status::Status;
use anyhow::{Result, bail};
use baseline::Baseline;
use p2vlmc_analysis::gate::{Entry, Judgement, Measured, Setup};
use p2vlmc_recorder::{FullName, Recorder, Shown, Workload, names};
use serde::Serialize;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("baseline").required(true))]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// Write a baseline
    #[arg(long, value_name = "FILE", group = "baseline")]
    save: Option<PathBuf>,
    /// Judge the code against a baseline, with its seed, runs and limits
    #[arg(long, value_name = "FILE", group = "baseline")]
    #[arg(conflicts_with_all = ["runs", "seed", "max_steps", "timeout"])]
    against: Option<PathBuf>,
    /// How much a cost's mean or tail may grow
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = not_negative, conflicts_with = "save")]
    tolerance: f64,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with_all = ["save", "json"])]
    markdown: bool,
    /// How many runs a new baseline has
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = runs())]
    runs: u64,
    /// The seed of a new baseline
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    #[command(flatten)]
    limits: RunLimits,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    match (&arguments.save, &arguments.against) {
        (Some(path), _) => save(session, arguments, path),
        (None, Some(path)) => judge(session, arguments, path),
        (None, None) => bail!("give `--save FILE` or `--against FILE`"),
    }
}

fn save(session: &Session, arguments: &Arguments, path: &Path) -> Result<Status> {
    // Saving one workload must not lose the others.
    let is_update = arguments.name.is_some() && path.exists();
    let mut baseline = if is_update { Baseline::read(path)? } else { Baseline::new() };
    let setup = Setup::new(arguments.seed, arguments.runs, arguments.limits.get());
    if arguments.runs < 10_000 {
        console::warn("with fewer than 10,000 runs, a slowdown of rare inputs can pass");
    }
    let mut saved = Vec::new();
    for workload in session.workloads(arguments.name.as_deref())? {
        let entry = measure(session, workload, setup)?.entry()?;
        saved.push(Saved::new(&workload.name, &entry));
        baseline.workloads.insert(workload.full_name.to_folder(), entry);
    }
    baseline.write(path)?;
    saved.iter().try_for_each(|saved| session.print(saved))?;
    console::status("Saved", path.display());
    Ok(Status::Done)
}

fn judge(session: &Session, arguments: &Arguments, path: &Path) -> Result<Status> {
    let baseline = Baseline::read(path)?;
    let built = session.workloads_if_any()?;
    let mut saved: Vec<(FullName, &Entry)> =
        baseline.workloads.iter().map(|(key, entry)| (FullName::from_folder(key), entry)).collect();
    let all_saved: Vec<FullName> = saved.iter().map(|saved| saved.0.clone()).collect();
    if let Some(name) = &arguments.name {
        let Some(found) = names::find(name, &saved, |saved| &saved.0)? else {
            bail!(
                "{} has no workload `{name}`; it has {}",
                path.display(),
                names::listed(&saved, |saved| &saved.0)
            );
        };
        saved = vec![found.clone()];
    }
    // A workload that has moved to another module is still the same one, if its name is its own.
    let current = |name: &FullName| {
        let moved = || {
            names::find(&name.shortest_among(all_saved.iter()), built, |w| &w.full_name)
                .ok()
                .flatten()
        };
        built.iter().find(|workload| workload.full_name == *name).or_else(moved)
    };
    saved.retain(|(name, _)| {
        current(name).is_some() || name.package().is_none_or(|package| !session.leaves_out(package))
    });
    if saved.is_empty() {
        bail!("{} has no workload of the selected packages", path.display());
    }
    for workload in built.iter().filter(|_| arguments.name.is_none()) {
        if !saved
            .iter()
            .filter_map(|(name, _)| current(name))
            .any(|known| known.full_name == workload.full_name)
        {
            console::note(format!("`{}` is not in the baseline; `--save` adds it", workload.name));
        }
    }

    Ok(session.each(&saved, |(name, before)| {
        let measured =
            current(name).map(|workload| measure(session, workload, before.setup)).transpose()?;
        let (name, judgement) = match &measured {
            Some(now) => {
                (now.summary.name.clone(), Judgement::new(before, now, arguments.tolerance)?)
            }
            None => (name.shortest_among(all_saved.iter()), Judgement::gone()),
        };
        let origin = measured.as_ref().and_then(|now| now.summary.origin.as_ref());
        let verdict = show::Verdict::new(&name, &judgement, origin.map(|origin| &origin.inputs));
        match arguments.markdown {
            true => console::print(show::Markdown(&verdict))?,
            false => session.print(&verdict)?,
        }
        Ok(if judgement.has_regressed() { Status::Finding } else { Status::Done })
    }))
}

/// Samples the current code, in memory.
fn measure(session: &Session, workload: &Workload, setup: Setup) -> Result<Measured> {
    let recorder = Recorder::start(workload, setup.limits(), Shown::Nothing)?;
    let inputs = recorder.inputs(setup.seed)?;
    let runs = inputs.corpus().map_or(setup.runs, |corpus| corpus.files.len() as u64);
    let mut chunks = Vec::new();
    let wanted =
        Wanted { runs: Some(0..runs), budget: 0, all_runs: None, only: &[], has_stacks: false };
    let Recorded { tally, counts, times, .. } =
        recording::measure(session, &recorder, &inputs, &wanted, |chunk| {
            chunks.push(chunk);
            Ok(())
        })?;
    let summary = recorder.summary(inputs, tally, None, counts);
    let mut measured =
        Measured::new(summary, chunks, setup.seed, session.profile(), times.mean_nanoseconds())?;
    measured.compiler = workload.compiler()?;
    Ok(measured)
}

#[derive(Serialize)]
struct Saved<'a> {
    workload: &'a str,
    runs: u64,
    /// The cost that the figures are of.
    cost: &'static str,
    mean: f64,
    tail: f64,
}

impl<'a> Saved<'a> {
    fn new(workload: &'a str, entry: &Entry) -> Self {
        let figures = |cost| {
            entry.costs.get(cost).filter(|own| own.mean > 0.0).map(|own| (cost, own.mean, own.tail))
        };
        let (cost, mean, tail) =
            figures("steps").or(figures("instructions")).unwrap_or(("steps", 0.0, 0.0));
        Self { workload, runs: entry.setup.runs, cost, mean, tail }
    }
}

impl fmt::Display for Saved<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mean, tail) = (console::real(self.mean), console::real(self.tail));
        write!(
            f,
            "{}: {}; {mean} {} on average, {tail} in the slowest 1%",
            self.workload,
            counted(self.runs, "run"),
            self.cost
        )
    }
}
