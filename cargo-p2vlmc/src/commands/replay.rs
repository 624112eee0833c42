//! `replay`: one run again, with its output and its path.

use super::outcomes::outcome_in_words;
use super::stored::Stored;
use crate::Status;
use crate::arguments::{DEFAULT_LIMITS, DEFAULT_SEED};
use crate::cargo::Workload;
use crate::console::{self, count, counted};
use crate::record::{Job, Recorder, Shown, run_name};
use crate::session::Session;
use anyhow::{Context, Result, bail, ensure};
use p2vlmc_learner::{Cost, Observation, Runs};
use p2vlmc_traces::protocol::ONE_RUN_VARIABLE;
use p2vlmc_traces::{Chunk, CorpusFile, Event, Inputs, Outcome, Program, Symbol};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;

/// Without `--full`, a longer path shows this many steps at its start and at its end.
const SHOWN_STEPS: usize = 300;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path
    name: String,
    /// The run's number, from 0, or its file in a corpus
    #[arg(long, value_name = "I")]
    run: String,
    /// Take the input from this seed, as for a run that `diff` names [default: the sample's]
    #[arg(long)]
    seed: Option<u64>,
    /// Print the whole path, however long
    #[arg(long)]
    full: bool,
    /// Start the run under gdb or lldb instead; `--profile dev` gives it debug information
    #[arg(long, value_name = "PROGRAM", num_args = 0..=1, default_missing_value = "rust-gdb")]
    debugger: Option<String>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let workload = session.workloads(Some(&arguments.name))?[0];
    let store = session.store()?;
    let is_stored = store.names()?.contains(&workload.full_name);
    let stored = is_stored.then(|| Stored::open(&store, &workload.full_name)).transpose()?;
    let origin = stored.as_ref().and_then(Stored::origin);
    let stored_seed =
        origin.and_then(
            |origin| if let Inputs::Seeded(seed) = origin.inputs { Some(seed) } else { None },
        );
    let seed = arguments.seed.or(stored_seed).unwrap_or(DEFAULT_SEED);
    let limits = origin.map_or(DEFAULT_LIMITS, |origin| origin.limits);
    let shown = if session.prints_json() { Shown::OnStderr } else { Shown::AsItIs };
    let recorder = Recorder::showing(workload, seed, limits, shown)?;
    let run = current_number(
        &recorder,
        stored.as_ref().filter(|_| arguments.seed.is_none()),
        &arguments.run,
    )?;
    if let Some(debugger) = &arguments.debugger {
        let file = recorder
            .corpus()
            .map_or(String::new(), |corpus| format!(":{}", corpus.files[run as usize].path));
        drop(recorder);
        return debug(debugger, workload, &format!("{seed}:{run}{file}"));
    }

    let batch =
        recorder.record(&mut Job::default(), run..run + 1, limits, &AtomicBool::new(false))?;
    let now = Runs::new(&recorder.program, std::slice::from_ref(&batch.chunk));
    let path = steps_of(&now)?;
    let in_sample =
        stored.as_ref().and_then(|stored| Some((stored, stored_number(stored, &recorder, run)?)));
    let difference = in_sample
        .map(|(stored, run)| compare(stored, run, &recorder.program, &path))
        .transpose()?;
    let name = run_name(Some(&recorder.inputs), run);
    let replayed = Replayed::new(
        &workload.name,
        (in_sample.map_or(run, |stored| stored.1), name),
        &now,
        (&path, arguments.full),
        difference,
    )?;
    let ending = batch.tally.endings.iter().find(|ending| ending.count > 0);
    session.print(&Replayed {
        cause: ending.and_then(|ending| ending.first_cause.clone()),
        ..replayed
    })?;
    Ok(Status::Done)
}

/// The stored run with the same input.
fn stored_number(stored: &Stored, recorder: &Recorder<'_>, run: u64) -> Option<u64> {
    match (stored.inputs()?, &recorder.inputs) {
        (Inputs::Corpus(before), Inputs::Corpus(now)) => {
            let path = &now.files[run as usize].path;
            before.files.iter().position(|file| file.path == *path).map(|run| run as u64)
        }
        (before, now) => (before == now && run < stored.sample.summary.tally.runs).then_some(run),
    }
}

/// A corpus's runs are numbered by its files, which may have changed since they were sampled.
fn current_number(recorder: &Recorder<'_>, stored: Option<&Stored>, asked: &str) -> Result<u64> {
    let number = asked.parse().ok().filter(|&run| run < u64::MAX);
    let Some(corpus) = recorder.corpus() else {
        return number.with_context(|| format!("`{asked}` is not the number of a run"));
    };
    let Some(run) = number else {
        let names_it =
            |file: &CorpusFile| Path::new(&file.path).ends_with(asked.trim_start_matches("./"));
        let mut found = (0..).zip(&corpus.files).filter(|file| names_it(file.1));
        return match (found.next(), found.next()) {
            (Some((run, _)), None) => Ok(run),
            (Some((_, a)), Some((_, b))) => bail!("`{asked}` could be {} or {}", a.path, b.path),
            (None, _) => bail!("`{asked}` is not a file of `{}`", corpus.pattern),
        };
    };
    if let Some(file) = stored.and_then(|stored| stored.file_of(run)) {
        let now = corpus.files.iter().position(|now| now.path == file);
        return now
            .map(|now| now as u64)
            .with_context(|| format!("run {run} was of {file}, which is gone"));
    }
    let files = corpus.files.len() as u64;
    ensure!(
        run < files,
        "there is no run {run}: the corpus has {}, numbered from 0",
        counted(files, "file")
    );
    Ok(run)
}

fn debug(debugger: &str, workload: &Workload, setting: &str) -> Result<Status> {
    let mut command = workload.under(Command::new(debugger));
    command.arg(if debugger.contains("lldb") { "--" } else { "--args" });
    command.arg(&workload.executable).args(workload.arguments()).env(ONE_RUN_VARIABLE, setting);
    console::note("set breakpoints, then type `run`");
    Err(command.exec()).with_context(|| {
        format!("cannot start `{debugger}`; name gdb or lldb with `--debugger PROGRAM`")
    })
}

/// The steps of a single run, and then its ending.
fn steps_of(run: &Runs<'_>) -> Result<Vec<Symbol>> {
    let mut path = Vec::new();
    let is_kept = |&&symbol: &&Symbol| {
        symbol >= run.alphabet.first_step || (symbol as usize) < Outcome::ALL.len()
    };
    run.read(run.chunks, |symbols, _| {
        path.extend(symbols.iter().filter(is_kept));
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(path)
}

/// Says where the path parts from the stored one. An added `println!` does not make it another.
fn compare(stored: &Stored, run: u64, new: &Program, path: &[Symbol]) -> Result<Option<String>> {
    let (old, chunks) = (stored.program(), &stored.sample.chunks);
    let chunk = &chunks[chunks.partition_point(|chunk| chunk.runs.end <= run)..][..1];
    let alone: Vec<Chunk> = Runs::new(old, chunk).select(|number| number == run)?;
    let before = steps_of(&Runs::new(old, &alone))?;
    let (old_events, new_events) = (old.alphabet().events, new.alphabet().events);
    let events =
        before.iter().zip(path).map(|(&a, &b)| (old_events[a as usize], new_events[b as usize]));
    let differs = |pair: &(Event, Event)| match *pair {
        (Event::Block { function: a, block }, Event::Block { function: b, block: other }) => {
            block != other || old.functions[a as usize].path != new.functions[b as usize].path
        }
        (before, now) => before != now,
    };
    let first = (1..).zip(events).find(|(_, pair)| differs(pair));
    Ok(first.map(|(step, (before, now))| {
        format!("step {} is {}, and was {}", count(step), new.describe(now), old.describe(before))
    }))
}

#[derive(Serialize)]
struct Replayed<'a> {
    workload: &'a str,
    run: u64,
    outcome: &'static str,
    cause: Option<String>,
    costs: BTreeMap<&'a str, u64>,
    observations: BTreeMap<&'a str, Observation>,
    /// Missing if this run is not in the sample.
    matches_sample: Option<bool>,
    difference: Option<String>,
    /// The function and line of each step. Unless it is full, a long one lacks its middle.
    path: Vec<(&'a str, u32)>,
    steps_left_out: u64,
    #[serde(skip)]
    heading: String,
}

impl<'a> Replayed<'a> {
    fn new(
        workload: &'a str,
        (run, name): (u64, String),
        runs: &Runs<'a>,
        (path, is_full): (&[Symbol], bool),
        difference: Option<Option<String>>,
    ) -> Result<Self> {
        let program = runs.program;
        let (outcome, costs, observations) = runs
            .map(|run| {
                let costs =
                    Cost::all(program).filter(|&cost| cost == Cost::Steps || run.total(cost) > 0);
                let observed = (0..).zip(&program.observations).filter_map(|(index, name)| {
                    Some((name.as_str(), run.observation(index)?.clone()))
                });
                (
                    run.outcome,
                    costs.map(|cost| (cost.name(program), run.total(cost))).collect(),
                    observed.collect(),
                )
            })?
            .remove(0);
        let steps = &path[..path.len() - 1];
        let left_out = if is_full { 0 } else { steps.len().saturating_sub(2 * SHOWN_STEPS) };
        let shown = steps.iter().take(SHOWN_STEPS).chain(steps.iter().skip(SHOWN_STEPS + left_out));
        let step = |&symbol: &Symbol| match runs.alphabet.events[symbol as usize] {
            Event::Block { function, block } => {
                let function = &program.functions[function as usize];
                Some((function.short_name(), function.blocks[block as usize].line))
            }
            _ => None,
        };
        Ok(Self {
            workload,
            run,
            outcome: outcome.name(),
            cause: None,
            costs,
            observations,
            matches_sample: difference.as_ref().map(Option::is_none),
            difference: difference.flatten(),
            path: shown.filter_map(step).collect(),
            steps_left_out: left_out as u64,
            heading: format!("{workload}, {name}: {}", outcome_in_words(outcome)),
        })
    }
}

impl fmt::Display for Replayed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\nThe lines of its path:")?;
        let (start, end) =
            self.path.split_at(if self.steps_left_out > 0 { SHOWN_STEPS } else { 0 });
        write_path(f, start)?;
        if self.steps_left_out > 0 {
            writeln!(
                f,
                "  ... {}, which `--full` shows",
                counted(self.steps_left_out, "more step")
            )?;
        }
        write_path(f, end)?;
        writeln!(f, "\n{}", self.heading)?;
        self.cause.iter().try_for_each(|cause| writeln!(f, "  {cause}"))?;
        self.costs
            .iter()
            .try_for_each(|(cost, total)| writeln!(f, "  {cost}: {}", count(*total)))?;
        for (name, value) in &self.observations {
            writeln!(
                f,
                "  observed {name}: {}",
                serde_json::to_string(value).map_err(|_| fmt::Error)?
            )?;
        }
        match (self.matches_sample, &self.difference) {
            (_, Some(difference)) => {
                write!(f, "  its path differs from the stored one: {difference}")
            }
            (Some(_), None) => write!(f, "  its path matches the stored one"),
            (None, None) => {
                write!(f, "  this run is not in the stored sample, so its path was not checked")
            }
        }
    }
}

fn write_path(f: &mut fmt::Formatter<'_>, steps: &[(&str, u32)]) -> fmt::Result {
    let width = steps.iter().map(|step| step.0.len()).max().unwrap_or(0);
    for row in steps.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.chunks(20)) {
        let lines: Vec<String> = row.iter().map(|step| step.1.to_string()).collect();
        writeln!(f, "  {:width$}  {}", row[0].0, lines.join(" "))?;
    }
    Ok(())
}
