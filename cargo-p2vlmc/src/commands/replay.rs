//! `replay`: one run again, with its output and its path.

use crate::arguments::{DEFAULT_SEED, seconds};
use crate::console::{self, count, counted};
use crate::input;
use crate::session::Session;
use crate::status::Status;
use crate::stored::Stored;
use crate::words::outcomes::outcome_in_words;
use anyhow::{Context, Result, bail, ensure};
use p2vlmc::SavedTape;
use p2vlmc_analysis::{Parting, steps_of};
use p2vlmc_learner::{Cost, Observation, Runs};
use p2vlmc_recorder::{Counter, Listing, Order, Recorder, Shown, WantedStacks, run_name};
use p2vlmc_traces::{
    BuiltIn, CorpusFile, Counted, Event, Input, InputList, Inputs, Limits, ObservationId, Program,
    Run,
};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Without `--full`, a longer path shows this many steps at its start and at its end.
const SHOWN_STEPS: usize = 300;
/// That is a tape of 15 million words.
const MAX_TAPE_BYTES: u64 = 256 * input::MIB;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path
    name: String,
    /// The run's number, from 0, or its file in a corpus
    #[arg(long, value_name = "I", required_unless_present = "input")]
    run: Option<String>,
    /// Run an input that `tail` or `worst` saved, or for a workload over files, any file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["run", "seed", "debugger"])]
    input: Option<PathBuf>,
    /// Take the input from this seed, as for a run that `diff` names [default: the sample's]
    #[arg(long)]
    seed: Option<u64>,
    /// Cut the run off after this many steps [default: the sample's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_steps: Option<u64>,
    /// Cut the run off after this long [default: the sample's]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<f64>,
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
    let seed =
        arguments.seed.or(origin.and_then(|origin| origin.inputs.seed())).unwrap_or(DEFAULT_SEED);
    let limits = origin.map_or(Limits::DEFAULT, |origin| origin.limits);
    let limits = Limits {
        max_steps: arguments.max_steps.unwrap_or(limits.max_steps),
        timeout: arguments.timeout.map_or(limits.timeout, Duration::from_secs_f64),
    };
    let shown = if session.prints_json() { Shown::OnStderr } else { Shown::AsItIs };
    let recorder = Recorder::start(workload, limits, shown)?;
    let (program, inputs) = (&recorder.program, recorder.inputs(seed)?);
    let sampled_inputs = origin.map(|origin| &origin.inputs);
    let sampled = sampled_inputs.filter(|_| arguments.seed.is_none());
    let number =
        arguments.run.as_ref().map_or(Ok(0), |asked| current_number(&inputs, sampled, asked))?;
    let given = arguments.input.as_deref().map(|path| read_input(&recorder, path)).transpose()?;
    if let Some(debugger) = &arguments.debugger {
        drop(recorder);
        console::note("set breakpoints, then type `run`");
        let error = workload.under_debugger(debugger, seed, number, inputs.file_of(number)).exec();
        return Err(error).with_context(|| {
            format!("cannot start `{debugger}`; name gdb or lldb with `--debugger PROGRAM`")
        });
    }

    let input = given.clone().unwrap_or_else(|| inputs.of_run(number));
    let batch = recorder.job().record(&InputList::Each(vec![input.clone()]), number)?;
    let now = batch.unpack(program, |_| input.clone())?.remove(0);
    let (mut costs, observations) =
        totals(&Runs::new(program, std::slice::from_ref(&batch.chunk)))?;
    let sampled_counts = stored.as_ref().and_then(|own| own.sample.summary.counted.as_ref());
    let is_steps_only = stored.is_some() && sampled_counts.is_none();
    if !is_steps_only {
        let order = Order {
            runs: number..number + 1,
            doubtful: &batch.doubtful,
            stacks: WantedStacks::None,
        };
        match built_in_totals(session, &recorder, &inputs, &order, given, sampled_counts) {
            Ok(totals) => totals
                .into_iter()
                .for_each(|(cost, total)| _ = costs.entry(cost.name()).or_insert(total)),
            Err(error) => console::warn(format!("{error:#}")),
        }
    }
    let (path, steps_left_out) = shown_path(&now, program, arguments.full);
    let mut replayed = Replayed {
        workload: &workload.name,
        run: arguments.run.is_some().then_some(number),
        outcome: now.outcome.name(),
        cause: batch.tally.ending(now.outcome).first_cause.clone(),
        costs,
        observations,
        matches_sample: None,
        difference: None,
        path,
        steps_left_out,
        heading: format!(
            "{}, {}: {}",
            workload.name,
            arguments
                .input
                .as_ref()
                .map_or(run_name(Some(&inputs), number), |path| path.display().to_string()),
            outcome_in_words(now.outcome)
        ),
    };
    if let Some((stored, sampled_inputs)) =
        stored.as_ref().zip(sampled_inputs).filter(|_| arguments.run.is_some())
        && let Some(stored_number) = stored_number(sampled_inputs, &inputs, number)
        && let Some(before) =
            stored.sample.run(stored_number).map_err(p2vlmc_learner::Error::from)?
    {
        let has_paths = stored.sample.summary.tally.steps > 0 || is_steps_only;
        let parting = Parting::between((stored.program(), &before), (program, &now));
        let in_words = |Parting { step, before, now }| {
            format!(
                "step {} is {}, and was {}",
                count(step),
                program.describe(now),
                stored.program().describe(before)
            )
        };
        replayed.run = Some(stored_number);
        replayed.difference = parting.filter(|_| has_paths).map(in_words);
        if let (false, Some(counted), Some(&now)) =
            (has_paths, &stored.sample.summary.counted, replayed.costs.get("instructions"))
        {
            let before = counted.rows()?[stored_number as usize].total(BuiltIn::Instructions);
            replayed.difference =
                (before != now).then(|| format!("it took {} instructions", count(before)));
        }
        replayed.matches_sample = Some(replayed.difference.is_none());
    }
    session.print(&replayed)?;
    Ok(Status::Done)
}

fn read_input(recorder: &Recorder<'_>, path: &Path) -> Result<Input> {
    if recorder.takes_files() {
        // The run starts in its package's folder.
        let file = path.canonicalize().ok().filter(|file| file.is_file());
        return Ok(Input::File(file.with_context(|| input::cannot_read(path))?));
    }
    let parse = |text: &str| {
        text.parse::<SavedTape>().context("it is not an input that `tail` or `worst` saved")
    };
    Ok(Input::Tape(input::parse(path, MAX_TAPE_BYTES, parse)?.0))
}

/// The only run's, from the build with no probes, which shows no output.
fn built_in_totals(
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    order: &Order<'_>,
    given: Option<Input>,
    sampled: Option<&Counted>,
) -> Result<Vec<(BuiltIn, u64)>> {
    let plain = session.plain(recorder.workload)?;
    let mut counter = Counter::start(&plain, inputs, recorder.limits)?
        .with_measure(sampled.is_some_and(|own| own.has_measure));
    let is_given = given.is_some();
    let counts = match given {
        Some(input) => counter.count_listed(
            InputList::Each(vec![input]),
            Listing::within(recorder.limits, WantedStacks::None),
        )?,
        None => counter.count(order, 1, |_| ())?,
    };
    let row = counts.counted.rows()?.remove(0);
    let times =
        if is_given { Vec::new() } else { counter.time(order.runs.clone(), &counts.doubtful)? };
    let time = times.into_iter().filter(|&time| time > 0).map(|time| (BuiltIn::Nanoseconds, time));
    Ok(counts.counted.costs.iter().map(|&cost| (cost, row.total(cost))).chain(time).collect())
}

/// The number that the input of today's run had in the sample.
fn stored_number(sampled: &Inputs, today: &Inputs, run: u64) -> Option<u64> {
    match (sampled.corpus(), today.file_of(run)) {
        (Some(before), Some(path)) => {
            before.files.iter().position(|file| file.path == path).map(|run| run as u64)
        }
        _ => (sampled == today).then_some(run),
    }
}

/// A corpus's runs are numbered by its files, which may have changed since they were sampled.
fn current_number(today: &Inputs, sampled: Option<&Inputs>, asked: &str) -> Result<u64> {
    let number = asked.parse().ok().filter(|&run| run < u64::MAX);
    let Some(corpus) = today.corpus() else {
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
    if let Some(file) = sampled.and_then(|sampled| sampled.file_of(run)) {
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

type Totals<'a> = (BTreeMap<&'a str, u64>, BTreeMap<&'a str, Observation>);

/// The costs that the only run has, and what it observed, by name.
fn totals<'a>(only: &Runs<'a>) -> Result<Totals<'a>> {
    let program = only.program;
    let mut all = only.map(|run| {
        let costs = Cost::all(program).filter(|&cost| {
            (cost == Cost::Steps && !program.functions.is_empty()) || run.total(cost) > 0
        });
        let observed = ObservationId::first(program.observations.len())
            .filter_map(|id| Some((program[id].as_str(), run.observation(id)?.clone())));
        (costs.map(|cost| (cost.name(program), run.total(cost))).collect(), observed.collect())
    })?;
    Ok(all.remove(0))
}

/// The function and line of each step that is shown, and how many in the middle are not.
fn shown_path<'a>(run: &Run, program: &'a Program, is_full: bool) -> (Vec<(&'a str, u32)>, u64) {
    let left_out =
        if is_full { 0 } else { (run.measurements.steps as usize).saturating_sub(2 * SHOWN_STEPS) };
    let step = |(at, event)| match event {
        Event::Block { function, block }
            if !(SHOWN_STEPS..SHOWN_STEPS + left_out).contains(&at) =>
        {
            Some((program[function].short_name(), program[function][block].line))
        }
        _ => None,
    };
    (steps_of(run, program).enumerate().filter_map(step).collect(), left_out as u64)
}

#[derive(Serialize)]
struct Replayed<'a> {
    workload: &'a str,
    run: Option<u64>,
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

impl fmt::Display for Replayed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            writeln!(f, "\nThe lines of its path:")?;
        }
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
