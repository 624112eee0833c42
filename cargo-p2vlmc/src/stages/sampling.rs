//! Records runs with progress on the terminal, and stores them.

use super::recording::{self, Recorded, Wanted};
use crate::arguments::{DEFAULT_SEED, RunLimits, runs};
use crate::console;
use crate::output::Output;
use crate::session::Session;
use crate::shard::{self, Label, Shard};
use crate::store::{Store, TIMES, Writer};
use crate::words::sampled::Sampled;
use anyhow::{Context, Result};
use clap::value_parser;
use p2vlmc_analysis::timing::Times;
use p2vlmc_recorder::{FirstRuns, Recorder, Shown, Stop, Workload};
use p2vlmc_traces::{Inputs, SampleWriter, Summary};
use std::ops::Range;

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
    /// Record only these costs, split by commas [default: all]
    #[arg(long, value_name = "COST", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    limits: RunLimits,
}

impl Sampling {
    fn wanted(&self, runs: Option<Range<u64>>, all_runs: Option<u64>) -> Wanted<'_> {
        Wanted { runs, budget: self.budget, all_runs, only: &self.only, has_stacks: true }
    }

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
    let wanted = sampling.wanted(runs.map(|runs| 0..runs), runs);
    let (sampled, checksum, times) = writer.write_sample(&workload.full_name, |output| {
        let mut file = SampleWriter::new(output)?;
        let (summary, stop, times) = record_into(&mut file, session, &recorder, inputs, &wanted)?;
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
        let (summary, _, times) = record_into(
            &mut file,
            session,
            &recorder,
            inputs,
            &sampling.wanted(Some(shard.of(runs)), Some(runs)),
        )?;
        let sampled = Sampled::of_shard(&summary, shard);
        let mut only = sampling.only.clone();
        only.sort();
        file.finish(&Label { shard, runs, build, summary, times, only })?;
        Ok(sampled)
    })
}

/// Also repeats the first runs, to see whether their inputs fix their paths.
fn record_into(
    file: &mut SampleWriter<&mut Output>,
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: Inputs,
    wanted: &Wanted<'_>,
) -> Result<(Summary, Stop, Times)> {
    let mut first_runs = FirstRuns::new(&recorder.program, &inputs);
    let Recorded { tally, stop, has_events, counts, times } =
        recording::measure(session, recorder, &inputs, wanted, |chunk| {
            file.write(&chunk)?;
            first_runs.add(&chunk)
        })?;
    let nondeterminism =
        has_events.then(|| first_runs.first_difference(recorder, &inputs)).transpose()?.flatten();
    let name = &recorder.workload.name;
    if let Some(difference) = &nondeterminism {
        console::warn(format!(
            "the input of `{name}` does not fix its path: repeated in a new process, {difference}. \
             A clock, threads or state kept between runs can do that. \
             The sample is valid, but its seed will not give the same runs again"
        ));
    } else if let Some((first, second)) = counts.as_ref().and_then(|own| own.counted.variation) {
        console::warn(format!(
            "the counts of `{name}` vary: one input took {} instructions, and then {}. \
             Threads that wait for each other, a clock or random numbers from elsewhere can do that. \
             The sample is valid, but its seed will not give the same counts again",
            console::count(first),
            console::count(second)
        ));
    }
    Ok((recorder.summary(inputs, tally, nondeterminism, counts), stop, times))
}
