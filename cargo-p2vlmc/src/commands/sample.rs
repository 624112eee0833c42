//! `sample`: records runs and stores them.

use super::{ByOutcome, outcome_in_words};
use crate::Status;
use crate::arguments::{self, Sampling};
use crate::cargo::Workload;
use crate::console::{self, counted};
use crate::record::{self, Goal, Recorder, Stop, run_name};
use crate::session::Session;
use crate::shard::{self, Label, Shard};
use crate::store::{Output, Store, TIMES, Writer};
use crate::timing::{StoredTimes, Times};
use anyhow::{Context, Result, bail};
use p2vlmc_learner::Runs;
use p2vlmc_traces::{Inputs, Origin, Outcome, SampleWriter, Summary, Tally};
use serde::Serialize;
use std::fmt;

pub fn sample(session: &Session, arguments: &arguments::Sample) -> Result<Status> {
    let workloads = session.workloads(arguments.name.as_deref())?;
    let store = session.store()?;
    let sampling = &arguments.sampling;
    let print = |sampled: Sampled| session.print(&sampled).map(|()| Status::Done);
    if let Some(shard) = arguments.shard {
        return Ok(session
            .each(workloads, |own| print(record_shard(session, &store, own, sampling, shard)?)));
    }
    let writer = store.lock()?;
    Ok(session.each(workloads, |own| print(record_and_store(session, &writer, own, sampling)?)))
}

pub fn record_and_store(
    session: &Session,
    writer: &Writer<'_>,
    workload: &Workload,
    sampling: &Sampling,
) -> Result<Sampled> {
    let recorder = Recorder::new(workload, sampling.seed, sampling.limits.get())?;
    let settle = Goal::Settle { budget: sampling.budget };
    let goal = wanted_runs(&recorder, sampling).map_or(settle, |runs| Goal::Runs(0..runs));
    let (sampled, checksum, times) = writer.write_sample(&workload.full_name, |output| {
        let mut file = SampleWriter::new(output)?;
        let (summary, stop, times) = record(session, recorder, &goal, &mut file)?;
        Ok((Sampled::new(&summary, stop), file.finish(&summary)?, times))
    })?;
    writer.store.write_beside(&workload.full_name, checksum, TIMES, &times)?;
    Ok(sampled)
}

fn record_shard(
    session: &Session,
    store: &Store,
    workload: &Workload,
    sampling: &Sampling,
    shard: Shard,
) -> Result<Sampled> {
    let (build, recorder) =
        (workload.build()?, Recorder::new(workload, sampling.seed, sampling.limits.get())?);
    let runs = wanted_runs(&recorder, sampling)
        .context("`--shard` needs `--runs`: the number of runs of all the shards together")?;
    store.write_shard(&workload.full_name, shard, |output| {
        let mut file = SampleWriter::of_kind(shard::FORMAT, output)?;
        let (summary, stop, times) =
            record(session, recorder, &Goal::Runs(shard.of(runs)), &mut file)?;
        let sampled = Sampled {
            shard: Some(shard.to_string()),
            unseen_below: None,
            ..Sampled::new(&summary, stop)
        };
        file.finish(&Label { shard, runs, build, summary, times })?;
        Ok(sampled)
    })
}

fn wanted_runs(recorder: &Recorder<'_>, sampling: &Sampling) -> Option<u64> {
    let files = recorder.corpus().map(|corpus| corpus.files.len() as u64);
    if files.zip(sampling.runs).is_some_and(|(files, runs)| runs != files) {
        let name = &recorder.workload.name;
        console::note(format!("`{name}` runs each of its files once, whatever `--runs` says"));
    }
    files.or(sampling.runs)
}

fn record(
    session: &Session,
    recorder: Recorder<'_>,
    goal: &Goal,
    file: &mut SampleWriter<&mut Output>,
) -> Result<(Summary, Stop, StoredTimes)> {
    let first = if let Goal::Runs(runs) = goal { runs.start } else { 0 };
    let (mut times, mut first_chunks, mut kept_events) = (Times::default(), Vec::new(), 0);
    let (tally, stop) = recorder.record_all(goal, session.jobs, |batch| {
        if first == 0 {
            times.add(&batch);
        }
        let chunk = batch.chunk;
        file.write(&chunk)?;
        if record::repeats_more(chunk.runs.start - first, kept_events) {
            kept_events += chunk.len();
            first_chunks.push(chunk);
        }
        Ok(())
    })?;
    // A later shard's few runs may all miss the traced code.
    if first == 0 && tally.runs > 0 {
        check_something_is_traced(&recorder, &tally)?;
    }
    let nondeterminism =
        record::first_difference(&recorder, &Runs::new(&recorder.program, &first_chunks))?;
    if let Some(difference) = &nondeterminism {
        console::warn(format!(
            "the input of `{}` does not fix its path: repeated in a new process, {difference}. \
             A `HashMap`'s order, a clock or state kept between runs can do that. \
             The sample is valid, but its seed will not give the same runs again",
            recorder.workload.name
        ));
    }
    times.retime_suspects(&recorder)?;
    Ok((summarise(recorder, tally, nondeterminism), stop, times.to_stored()))
}

pub fn check_something_is_traced(recorder: &Recorder<'_>, tally: &Tally) -> Result<()> {
    if tally.steps > 0 || recorder.program.costs_in(tally).next().is_some() {
        return Ok(());
    }
    let name = &recorder.workload.name;
    if tally.ending(Outcome::Returned).count == 0
        && let Some(outcome) =
            Outcome::ALL.into_iter().find(|&outcome| tally.ending(outcome).count > 0)
    {
        let failure = Failure::new(outcome, tally, Some(&recorder.inputs));
        bail!(
            "every run of `{name}` failed before it reached traced code, so fix that first: {failure}"
        );
    }
    bail!(
        "`{name}` reaches no traced code; mark the functions that it calls with `#[trace_locations]` \
         (a `const fn`, or a call inside `untraced`, is not traced)"
    )
}

pub fn summarise(recorder: Recorder<'_>, tally: Tally, nondeterminism: Option<String>) -> Summary {
    let Recorder { workload, program, file, hash, inputs, limits, .. } = recorder;
    let files = program.functions_in(&tally).map(|function| &function.file);
    let origin = Origin {
        root: workload.workspace_root.to_string_lossy().into_owned(),
        workload_hash: hash,
        sources: workload.read_sources(files.chain([&file])),
        inputs,
        limits,
        nondeterminism,
    };
    Summary { name: workload.name.clone(), program, tally, origin: Some(origin) }
}

#[derive(Serialize)]
pub struct Sampled {
    workload: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<String>,
    runs: u64,
    steps: u64,
    outcomes: ByOutcome<u64>,
    failures: Vec<Failure>,
    stopped: Stop,
    /// With 95% confidence, every path that is at least this likely is in the sample.
    unseen_below: Option<f64>,
    nondeterminism: Option<String>,
    #[serde(skip)]
    is_corpus: bool,
}

impl Sampled {
    pub fn new(summary: &Summary, stopped: Stop) -> Self {
        let Summary { name, tally, origin, .. } = summary;
        let inputs = origin.as_ref().map(|origin| &origin.inputs);
        let is_corpus = matches!(inputs, Some(Inputs::Corpus(_)));
        Self {
            workload: name.clone(),
            shard: None,
            runs: tally.runs,
            steps: tally.steps,
            outcomes: ByOutcome(Outcome::ALL.map(|outcome| tally.ending(outcome).count)),
            failures: Failure::all(tally, inputs),
            stopped,
            unseen_below: matches!(inputs, Some(Inputs::Seeded(_)))
                .then(|| 1.0 - 0.05f64.powf(1.0 / tally.runs as f64)),
            nondeterminism: origin.as_ref().and_then(|origin| origin.nondeterminism.clone()),
            is_corpus,
        }
    }
}

impl fmt::Display for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.stopped {
            Stop::Requested if self.is_corpus => "; one run for each file",
            Stop::Requested => "",
            Stop::Settled => "; stopped when the distribution of steps had settled",
            Stop::Budget => {
                "; stopped at the --budget of locations, before the distribution had settled"
            }
            Stop::Timeouts => {
                "; stopped after two minutes of timeouts, before the distribution had settled"
            }
        };
        write!(
            f,
            "{}{}: {}, {}{why}",
            self.workload,
            self.shard.as_ref().map(|shard| format!(", shard {shard}")).unwrap_or_default(),
            counted(self.runs, "run"),
            counted(self.steps, "step")
        )?;
        if let Some(chance) = self.unseen_below {
            let rarity = counted((1.0 / chance).round() as u64, "run");
            write!(
                f,
                "\n  a path taken less than once in {rarity} may have been missed (95% confidence)"
            )?;
        }
        self.failures.iter().try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}

/// The runs with one outcome other than returning.
#[derive(Serialize)]
pub struct Failure {
    #[serde(skip)]
    kind: Outcome,
    outcome: &'static str,
    count: u64,
    /// The first few.
    runs: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    /// Of the first.
    cause: Option<String>,
    #[serde(skip)]
    names: Vec<String>,
}

impl Failure {
    pub fn all(tally: &Tally, inputs: Option<&Inputs>) -> Vec<Self> {
        let outcomes = Outcome::ALL[1..].iter().filter(|&&outcome| tally.ending(outcome).count > 0);
        outcomes.map(|&outcome| Self::new(outcome, tally, inputs)).collect()
    }

    fn new(kind: Outcome, tally: &Tally, inputs: Option<&Inputs>) -> Self {
        let ending = tally.ending(kind);
        let runs = ending.first_runs.clone();
        let files = match inputs {
            Some(Inputs::Corpus(corpus)) => {
                runs.iter().map(|&run| corpus.files[run as usize].path.clone()).collect()
            }
            _ => Vec::new(),
        };
        let names = runs.iter().take(4).map(|&run| run_name(inputs, run)).collect();
        Self {
            kind,
            outcome: kind.name(),
            count: ending.count,
            runs,
            files,
            cause: ending.first_cause.clone(),
            names,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}: {}",
            counted(self.count, "run"),
            outcome_in_words(self.kind),
            self.names.join(", ")
        )?;
        if self.count > self.names.len() as u64 {
            write!(f, ", ...")?;
        }
        self.cause.iter().try_for_each(|cause| write!(f, "\n    the first: {cause}"))
    }
}
