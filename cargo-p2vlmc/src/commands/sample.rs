//! `sample`: records runs and stores them.

use super::sampled::{Failure, Sampled};
use crate::arguments::{DEFAULT_SEED, RunLimits, runs};
use crate::cargo::Workload;
use crate::output::Output;
use crate::record::{self, Goal, Recorder, Stop};
use crate::session::Session;
use crate::shard::{self, Label, Shard};
use crate::store::{Store, TIMES, Writer};
use crate::timing::{StoredTimes, Times};
use crate::{Status, console};
use anyhow::{Context, Result, bail};
use clap::value_parser;
use p2vlmc_learner::Runs;
use p2vlmc_traces::{Origin, Outcome, SampleWriter, Summary, Tally};

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    #[command(flatten)]
    sampling: Sampling,
    /// Record only the Ith of N equal shares of the runs, for `merge`. Shards count from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(clap::Args)]
pub struct Sampling {
    /// How many runs [default: until the distribution of steps settles]
    #[arg(long, value_name = "N", value_parser = runs())]
    runs: Option<u64>,
    /// Without --runs, stop once this many locations are recorded
    #[arg(
        long,
        value_name = "LOCATIONS",
        default_value_t = 1_000_000_000,
        conflicts_with = "runs"
    )]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    budget: u64,
    /// With a run's number, fixes its input
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    #[command(flatten)]
    limits: RunLimits,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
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
        let (summary, _, times) =
            record(session, recorder, &Goal::Runs(shard.of(runs)), &mut file)?;
        let sampled = Sampled::of_shard(&summary, shard);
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
