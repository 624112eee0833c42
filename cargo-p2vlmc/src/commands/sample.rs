//! `sample`: records runs and stores them.

use super::{ByOutcome, outcome_in_words};
use crate::Status;
use crate::arguments::{self, Sampling};
use crate::cargo::Workload;
use crate::console::{self, count, counted};
use crate::record::{self, Goal, Recorder, Stop, run_name};
use crate::session::Session;
use crate::store::{TIMES, Writer};
use crate::timing::Times;
use anyhow::{Result, bail};
use p2vlmc_learner::Runs;
use p2vlmc_traces::{Inputs, Origin, Outcome, SampleWriter, Summary, Tally};
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

pub fn sample(session: &Session, arguments: &arguments::Sample) -> Result<Status> {
    let workloads = session.workloads(arguments.name.as_deref())?;
    let store = session.store()?;
    let writer = store.lock()?;
    Ok(session.each(workloads, |workload| {
        session.print(&record_and_store(session, &writer, workload, &arguments.sampling)?)?;
        Ok(Status::Done)
    }))
}

pub fn record_and_store(
    session: &Session,
    writer: &Writer<'_>,
    workload: &Workload,
    sampling: &Sampling,
) -> Result<Sampled> {
    let recorder = Recorder::new(workload, sampling.seed, sampling.limits.get())?;
    let goal = match (recorder.corpus(), sampling.runs) {
        (Some(corpus), asked) => {
            let files = corpus.files.len() as u64;
            if asked.is_some_and(|runs| runs != files) {
                console::note(format!(
                    "`{}` runs each of its files once, whatever `--runs` says",
                    workload.name
                ));
            }
            Goal::Runs(0..files)
        }
        (None, Some(runs)) => Goal::Runs(0..runs),
        (None, None) => Goal::Settle { budget: sampling.budget },
    };
    let mut times = Times::default();
    let (sampled, checksum) = writer.write_sample(&workload.full_name, |output| {
        let mut file = SampleWriter::new(output)?;
        let (mut first_chunks, mut kept_events) = (Vec::new(), 0);
        let (tally, stop) = recorder.record_all(&goal, session.jobs, |batch| {
            times.add(&batch);
            let chunk = batch.chunk;
            file.write(&chunk)?;
            if record::repeats_more(chunk.runs.start, kept_events) {
                kept_events += chunk.len();
                first_chunks.push(chunk);
            }
            Ok(())
        })?;
        check_something_is_traced(&recorder, &tally)?;
        let nondeterminism =
            record::first_difference(&recorder, &Runs::new(&recorder.program, &first_chunks))?;
        if let Some(difference) = &nondeterminism {
            console::warn(format!(
                "the input of `{}` does not fix its path: repeated in a new process, {difference}. \
                 A `HashMap`'s order, a clock or state kept between runs can do that. \
                 The sample is valid, but its seed will not give the same runs again",
                workload.name
            ));
        }
        times.retime_suspects(&recorder)?;
        let summary = summarise(recorder, tally, nondeterminism);
        Ok((Sampled::new(&summary, stop), file.finish(&summary)?))
    })?;
    writer.store.write_beside(&workload.full_name, checksum, TIMES, &times.to_stored())?;
    Ok(sampled)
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
    let files: BTreeSet<&String> =
        program.functions_in(&tally).map(|f| &f.file).chain([&file]).collect();
    let read = |path: &String| {
        Some((path.clone(), std::fs::read_to_string(workload.workspace_root.join(path)).ok()?))
    };
    let origin = Origin {
        root: workload.workspace_root.to_string_lossy().into_owned(),
        workload_hash: hash,
        sources: files.into_iter().filter_map(read).collect(),
        inputs,
        limits,
        nondeterminism,
    };
    Summary { name: workload.name.clone(), program, tally, origin: Some(origin) }
}

#[derive(Serialize)]
pub struct Sampled {
    workload: String,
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
            "{}: {}, {}{why}",
            self.workload,
            counted(self.runs, "run"),
            counted(self.steps, "step")
        )?;
        if let Some(chance) = self.unseen_below {
            let rarity = count((1.0 / chance).round() as u64);
            write!(
                f,
                "\n  a path taken less than once in {rarity} runs may have been missed (95% confidence)"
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
