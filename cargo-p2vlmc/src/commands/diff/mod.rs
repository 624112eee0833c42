//! `diff`: a gate for CI. It runs the current code, and leaves the stored results alone.

mod baseline;
mod code;
mod markdown;
mod show;

use crate::arguments::{DEFAULT_SEED, RunLimits, not_negative, runs};
use crate::console::{self, counted};
use crate::output::write_output;
use crate::pictures::flames;
use crate::session::Session;
use crate::status::Status;
use anyhow::{Context, Result, bail, ensure};
use baseline::Baseline;
use code::Runnable;
use p2vlmc_analysis::gate::{Entry, Judgement, Setup, Verdict};
use p2vlmc_recorder::{FullName, Workload, names};
use serde::Serialize;
use show::Judged;
use std::fmt;
use std::path::{Path, PathBuf};

/// With so many runs, what 1 run in 2,000 does is missed by under 1% of the seeds.
const DEFAULT_RUNS: u64 = 10_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("old_side").required(true))]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// Build this git revision too, and judge the code against it, run against run
    #[arg(long, value_name = "REVISION", group = "old_side", conflicts_with = "built")]
    base: Option<String>,
    /// Write a baseline
    #[arg(long, value_name = "FILE", group = "old_side")]
    #[arg(conflicts_with_all = ["tolerance", "markdown", "flamegraph", "fail_unclear"])]
    save: Option<PathBuf>,
    /// Judge the code against a baseline, with its seed, runs and limits
    #[arg(long, value_name = "FILE", group = "old_side")]
    #[arg(conflicts_with_all = ["runs", "seed", "max_steps", "timeout"])]
    against: Option<PathBuf>,
    /// How much a cost's mean or tail may grow
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = not_negative)]
    tolerance: f64,
    /// Exit with status 3 if the answer is unclear, too
    #[arg(long)]
    fail_unclear: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Write a flame graph that is red where the cost grew; with several workloads, each adds its name
    #[arg(long, value_name = "FILE.svg")]
    flamegraph: Option<PathBuf>,
    /// How many runs are set side by side; more are drawn if the inputs differ
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RUNS, value_parser = runs())]
    runs: u64,
    /// The seed of their inputs
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    #[command(flatten)]
    limits: RunLimits,
}

/// A workload as the old side has it.
enum Old<'a> {
    Saved(&'a Entry),
    Built(&'a Session, &'a Workload),
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    if arguments.runs < DEFAULT_RUNS {
        console::warn("with fewer than 10,000 runs, a slowdown of rare inputs can pass");
    }
    match (&arguments.save, &arguments.against, &arguments.base) {
        (Some(path), _, _) => save(session, arguments, path),
        (_, Some(path), _) => {
            let baseline = Baseline::read(path)?;
            let old = baseline
                .workloads
                .iter()
                .map(|(key, entry)| (FullName::from_folder(key), Old::Saved(entry)));
            judge_all(session, arguments, &path.display().to_string(), old.collect())
        }
        (_, _, Some(revision)) => {
            let base = session.at_revision(revision)?;
            // Today's code first, since its errors are the ones that the user can mend.
            session.workloads_if_any()?;
            let built = base
                .workloads_if_any()
                .with_context(|| format!("cannot build the revision `{revision}`"))?;
            let old = built
                .iter()
                .map(|workload| (workload.full_name.clone(), Old::Built(&base, workload)));
            judge_all(session, arguments, &format!("the revision `{revision}`"), old.collect())
        }
        _ => bail!("give `--base REVISION`, `--save FILE` or `--against FILE`"),
    }
}

impl Arguments {
    fn setup(&self) -> Setup {
        Setup::new(self.seed, self.runs, self.limits.get())
    }
}

fn save(session: &Session, arguments: &Arguments, path: &Path) -> Result<Status> {
    // Saving one workload must not lose the others.
    let is_update = arguments.name.is_some() && path.exists();
    let mut baseline = if is_update { Baseline::read(path)? } else { Baseline::default() };
    let mut saved = Vec::new();
    for workload in session.workloads(arguments.name.as_deref())? {
        let entry = Entry::record(Runnable::new(session, workload)?, arguments.setup())?;
        saved.push(Saved::new(&workload.name, &entry));
        baseline.workloads.insert(workload.full_name.to_folder(), entry);
    }
    baseline.write(path)?;
    saved.iter().try_for_each(|saved| session.print(saved))?;
    console::status("Saved", path.display());
    Ok(Status::Done)
}

/// `source` is what messages call the old side.
fn judge_all(
    session: &Session,
    arguments: &Arguments,
    source: &str,
    all_old: Vec<(FullName, Old<'_>)>,
) -> Result<Status> {
    let built = session.workloads_if_any()?;
    let short_name = |name: &FullName| name.shortest_among(all_old.iter().map(|old| &old.0));
    // A workload that has moved to another module is still the same one, if its name is its own.
    let current = |name: &FullName| {
        let moved = || names::find(&short_name(name), built, |own| &own.full_name).ok().flatten();
        built.iter().find(|workload| workload.full_name == *name).or_else(moved)
    };
    ensure!(!all_old.is_empty(), "{source} has no workload, so nothing can be judged");
    let mut chosen = Vec::from_iter(&all_old);
    if let Some(name) = &arguments.name {
        let listed = || names::listed(&all_old, |old| &old.0);
        let found = names::find(name, &all_old, |old| &old.0)?;
        chosen =
            vec![found.with_context(|| {
                format!("{source} has no workload `{name}`; it has {}", listed())
            })?];
    }
    chosen.retain(|(name, _)| {
        current(name).is_some() || name.package().is_none_or(|package| !session.leaves_out(package))
    });
    ensure!(!chosen.is_empty(), "{source} has no workload of the selected packages");
    for workload in built.iter().filter(|_| arguments.name.is_none()) {
        if !chosen
            .iter()
            .filter_map(|old| current(&old.0))
            .any(|known| known.full_name == workload.full_name)
        {
            console::note(format!("`{}` is not in {source}, and is not judged", workload.name));
        }
    }

    let mut for_markdown = Vec::new();
    let status = session.each(&chosen, |(name, old)| {
        let judged = match current(name) {
            Some(workload) => judge(session, arguments, old, workload)?,
            None => Judged::gone(short_name(name)),
        };
        let status = match judged.verdict {
            Verdict::Regressed => Status::Finding,
            Verdict::Unclear if arguments.fail_unclear => Status::Finding,
            _ => Status::Done,
        };
        if !arguments.markdown {
            session.print(&judged)?;
        }
        let drawn = arguments.flamegraph.as_ref().map(|path| draw(&judged, path, chosen.len() > 1));
        for_markdown.extend(arguments.markdown.then_some(judged));
        drawn.transpose().map(|_| status)
    });
    if arguments.markdown {
        console::print(markdown::page(for_markdown))?;
    }
    Ok(status)
}

fn judge(
    session: &Session,
    arguments: &Arguments,
    old: &Old<'_>,
    workload: &Workload,
) -> Result<Judged> {
    let (code, has_stacks) = (Runnable::new(session, workload)?, arguments.flamegraph.is_some());
    let setup = if let Old::Saved(entry) = old { entry.setup } else { arguments.setup() };
    let inputs = code.inputs(setup.seed);
    let judgement = match old {
        Old::Saved(entry) => Judgement::against(entry, code, arguments.tolerance, has_stacks)?,
        Old::Built(base, old) => Judgement::between(
            [code.older(base, old)?, code],
            setup,
            arguments.tolerance,
            has_stacks,
        )?,
    };
    Ok(Judged::new(&workload.name, judgement, &inputs, setup.limits(), arguments.tolerance))
}

fn draw(judged: &Judged, path: &Path, is_one_of_several: bool) -> Result<()> {
    let name = &judged.workload;
    let Some((cost, stacks)) = judged.judgement.stacks.as_ref().filter(|own| !own.1.is_empty())
    else {
        console::warn(format!(
            "`{name}` has no flame graph, which needs the instructions of both sides"
        ));
        return Ok(());
    };
    let path = match is_one_of_several {
        true => path.with_extension(format!("{}.svg", name.replace("::", "."))),
        false => path.to_owned(),
    };
    let svg = flames::difference(
        stacks,
        cost.name(),
        &format!("{name}: today's {}, red where they grew", cost.name()),
    )?;
    write_output(Some(&path), |output| Ok(output.write_all(svg.as_bytes())?))?;
    console::status("Saved", path.display());
    Ok(())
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
