//! Records runs with progress on the terminal, and stores them.

use crate::arguments::{DEFAULT_SEED, RunLimits, runs};
use crate::console::{self, counted};
use crate::output::Output;
use crate::session::Session;
use crate::shard::{self, Label, Shard};
use crate::store::{Store, TIMES, Writer};
use crate::words::sampled::{Failure, Sampled};
use anyhow::{Context, Result, bail};
use clap::value_parser;
use p2vlmc_analysis::timing::{StoredTimes, Times};
use p2vlmc_recorder::{Batch, FirstRuns, Goal, Recorder, Shown, Stop, Workload, run_name};
use p2vlmc_traces::{Chunk, Inputs, Outcome, SampleWriter, Summary, Tally};
use std::time::{Duration, Instant};

/// The most time to spend on timing suspect runs again.
const RETIMING: Duration = Duration::from_secs(1);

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

impl Sampling {
    /// The recorder, its inputs, and the number of runs if that is settled beforehand.
    fn start<'a>(&self, workload: &'a Workload) -> Result<(Recorder<'a>, Inputs, Option<u64>)> {
        let recorder = Recorder::start(workload, self.limits.get(), Shown::Nothing)?;
        let inputs = recorder.inputs(self.seed)?;
        let files = inputs.corpus().map(|corpus| corpus.files.len() as u64);
        if files.zip(self.runs).is_some_and(|(files, runs)| runs != files) {
            console::note(format!(
                "`{}` runs each of its files once, whatever `--runs` says",
                workload.name
            ));
        }
        Ok((recorder, inputs, files.or(self.runs)))
    }
}

pub fn record_and_store(
    session: &Session,
    writer: &Writer<'_>,
    workload: &Workload,
    sampling: &Sampling,
) -> Result<Sampled> {
    let (recorder, inputs, runs) = sampling.start(workload)?;
    let goal = runs.map_or(Goal::Settle { budget: sampling.budget }, |runs| Goal::Runs(0..runs));
    let (sampled, checksum, times) = writer.write_sample(&workload.full_name, |output| {
        let mut file = SampleWriter::new(output)?;
        let (summary, stop, times) = record_into(&mut file, session, &recorder, inputs, &goal)?;
        Ok((Sampled::new(&summary, stop), file.finish(&summary)?, times))
    })?;
    writer.store.write_beside(&workload.full_name, checksum, TIMES, &times)?;
    Ok(sampled)
}

pub fn record_shard(
    session: &Session,
    store: &Store,
    workload: &Workload,
    sampling: &Sampling,
    shard: Shard,
) -> Result<Sampled> {
    let (build, (recorder, inputs, runs)) =
        (workload.executable_hash()?, sampling.start(workload)?);
    let runs =
        runs.context("`--shard` needs `--runs`: the number of runs of all the shards together")?;
    store.write_shard(&workload.full_name, shard, |output| {
        let mut file = SampleWriter::of_kind(shard::FORMAT, output)?;
        let (summary, _, times) =
            record_into(&mut file, session, &recorder, inputs, &Goal::Runs(shard.of(runs)))?;
        let sampled = Sampled::of_shard(&summary, shard);
        file.finish(&Label { shard, runs, build, summary, times })?;
        Ok(sampled)
    })
}

/// Also repeats the first runs, to see whether their inputs fix their paths.
fn record_into(
    file: &mut SampleWriter<&mut Output>,
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: Inputs,
    goal: &Goal,
) -> Result<(Summary, Stop, StoredTimes)> {
    let mut first_runs = FirstRuns::new(&recorder.program, &inputs);
    let (tally, stop, times) = record_timed(session, recorder, &inputs, goal, |chunk| {
        file.write(&chunk)?;
        first_runs.add(&chunk)
    })?;
    let nondeterminism = first_runs.first_difference(recorder, &inputs)?;
    if let Some(difference) = &nondeterminism {
        console::warn(format!(
            "the input of `{}` does not fix its path: repeated in a new process, {difference}. \
             A `HashMap`'s order, a clock or state kept between runs can do that. \
             The sample is valid, but its seed will not give the same runs again",
            recorder.workload.name
        ));
    }
    Ok((recorder.summary(inputs, tally, nondeterminism), stop, times.to_stored()))
}

/// As [`record`], and keeps the runs' times. Fails if no run reached traced code.
pub fn record_timed(
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    goal: &Goal,
    mut take: impl FnMut(Chunk) -> Result<()>,
) -> Result<(Tally, Stop, Times)> {
    // Only the first shard's times are kept, and a later shard's few runs may all miss the traced code.
    let is_first = !matches!(goal, Goal::Runs(runs) if runs.start > 0);
    let mut times = Times::default();
    let (tally, stop) = record(session, recorder, inputs, goal, |batch| {
        if is_first {
            times.add(batch.chunk.runs.start, &batch.measurements);
        }
        take(batch.chunk)
    })?;
    if is_first && tally.runs > 0 {
        check_something_is_traced(recorder, inputs, &tally)?;
    }
    let (mut job, since) = (recorder.job(), Instant::now());
    let twice = times.worth_retiming().into_iter().flat_map(|run| [run, run]);
    for run in twice.take_while(|_| since.elapsed() < RETIMING) {
        times.retime(run, job.record(&inputs.of_runs(run..run + 1), run)?.measurements[0]);
    }
    Ok((tally, stop, times))
}

/// Passes the batches to `take` in order, and shows progress meanwhile.
pub fn record(
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    goal: &Goal,
    mut take: impl FnMut(Batch) -> Result<()>,
) -> Result<(Tally, Stop)> {
    let name = &recorder.workload.name;
    let wanted = if let Goal::Runs(runs) = goal { Some(runs.end - runs.start) } else { None };
    let progress = console::progress("Sampling", name, wanted);
    recorder.record_all(inputs, goal, session.jobs, |batch, so_far| {
        let [timed_out, all_timed_out] =
            [&batch.tally, so_far].map(|tally| tally.ending(Outcome::TimedOut));
        if let (Some(&run), true) =
            (timed_out.first_runs.first(), timed_out.count == all_timed_out.count)
        {
            let (run, limit) = (run_name(Some(inputs), run), recorder.limits.timeout);
            progress.suspend(|| {
                console::note(format!("{run} was cut off after {limit:?}; `--timeout` sets that"))
            });
        }
        progress.set_position(so_far.runs);
        if wanted.is_none() {
            progress.set_message(format!("{name}: {}", counted(so_far.runs, "run")));
        }
        take(batch)
    })
}

fn check_something_is_traced(
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    tally: &Tally,
) -> Result<()> {
    if tally.steps > 0 || recorder.program.costs_in(tally).next().is_some() {
        return Ok(());
    }
    let name = &recorder.workload.name;
    if tally.ending(Outcome::Returned).count == 0
        && let Some(outcome) =
            Outcome::ALL.into_iter().find(|&outcome| tally.ending(outcome).count > 0)
    {
        let failure = Failure::new(outcome, tally, Some(inputs));
        bail!(
            "every run of `{name}` failed before it reached traced code, so fix that first: {failure}"
        );
    }
    bail!(
        "`{name}` reaches no traced code; mark the functions that it calls with `#[trace_locations]` \
         (a `const fn`, or a call inside `untraced`, is not traced)"
    )
}
