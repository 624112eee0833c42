//! Records a workload's runs, in worker processes.
//!
//! Each job is a thread here with a process of its own. So a run cannot disturb another, and one
//! that crashes or hangs costs only a restart.

mod collector;
mod grams;
mod repeat;
mod schedule;
mod stopping;
mod worker;

pub use repeat::{first_difference, repeats_more};
pub use stopping::{Goal, Stop};

use crate::cargo::Workload;
use crate::corpus;
use anyhow::{Result, anyhow, bail, ensure};
use collector::Collector;
use p2vlmc_traces::protocol::{Fault, MAX_LABEL_BYTES, Request};
use p2vlmc_traces::{Chunk, Corpus, Inputs, Limits, Outcome, Program, Tally};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use worker::{End, Worker};

/// A built workload, ready to run.
pub struct Recorder<'a> {
    pub workload: &'a Workload,
    pub program: Program,
    /// The source file that defines the workload.
    pub file: String,
    pub hash: u64,
    pub inputs: Inputs,
    pub limits: Limits,
    shown: Shown,
    /// The process that told us all this, until a job takes it.
    unused: Mutex<Option<Worker>>,
}

/// What becomes of the runs' output. If it is shown, so are their inputs and panics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Nothing,
    OnStderr,
    AsItIs,
}

/// Consecutive runs, as recorded.
pub struct Batch {
    pub chunk: Chunk,
    pub tally: Tally,
    /// Each run's steps.
    pub steps: Vec<u64>,
    /// The time of each run that is timed, or zero if it was cut off.
    pub nanoseconds: Vec<u64>,
}

/// What one job keeps from batch to batch.
#[derive(Default)]
pub struct Job {
    worker: Option<Worker>,
    collector: Collector,
}

impl<'a> Recorder<'a> {
    pub fn new(workload: &'a Workload, seed: u64, limits: Limits) -> Result<Self> {
        Self::showing(workload, seed, limits, Shown::Nothing)
    }

    pub fn showing(
        workload: &'a Workload,
        seed: u64,
        limits: Limits,
        shown: Shown,
    ) -> Result<Self> {
        let (worker, catalogue) = Worker::start(workload, shown)?;
        let inputs = match &catalogue.files {
            Some(pattern) => Inputs::Corpus(corpus::read(&workload.package_directory, pattern)?),
            None => Inputs::Seeded(seed),
        };
        let (program, file, hash) =
            (worker.symbols.program.clone(), catalogue.file, catalogue.hash);
        Ok(Self {
            workload,
            program,
            file,
            hash,
            inputs,
            limits,
            shown,
            unused: Mutex::new(Some(worker)),
        })
    }

    pub fn corpus(&self) -> Option<&Corpus> {
        match &self.inputs {
            Inputs::Corpus(corpus) => Some(corpus),
            Inputs::Seeded(_) => None,
        }
    }

    /// Records these runs, whatever they do. Fails soon after `is_cancelled` is set.
    pub fn record(
        &self,
        job: &mut Job,
        runs: Range<u64>,
        limits: Limits,
        is_cancelled: &AtomicBool,
    ) -> Result<Batch> {
        let collector = &mut job.collector;
        collector.begin(runs.start, limits.max_steps);
        let mut nanoseconds = Vec::new();
        while collector.next_run() < runs.end {
            let mut worker = match job.worker.take() {
                Some(worker) => worker,
                None => self.new_worker()?,
            };
            let first = collector.next_run();
            let end =
                worker.serve(&self.request(first..runs.end), limits, collector, is_cancelled)?;
            let is_finished = matches!(end, End::Finished);
            match end {
                End::Finished | End::Abandoned => {}
                End::TimedOut => collector.cut_off(Outcome::TimedOut, None),
                End::Died(cause) => collector.cut_off(Outcome::Crashed, Some(cause)),
                End::Faulted { fault, event, run } => return Err(self.explain(fault, &event, run)),
                End::Cancelled => bail!("cancelled"),
            }
            nanoseconds
                .extend((first..collector.next_run()).map_while(|run| worker.nanoseconds(run)));
            job.worker = is_finished.then_some(worker);
        }
        let batch = collector.finish();
        // A run may go on to its end before it is seen to have passed the limit.
        let at_limit =
            nanoseconds.iter_mut().zip(&batch.steps).filter(|run| *run.1 == limits.max_steps);
        at_limit.for_each(|(time, _)| *time = 0);
        Ok(Batch { nanoseconds, ..batch })
    }

    fn new_worker(&self) -> Result<Worker> {
        if let Some(worker) = self.unused.lock().ok().and_then(|mut unused| unused.take()) {
            return Ok(worker);
        }
        let (worker, catalogue) = Worker::start(self.workload, self.shown)?;
        ensure!(
            worker.symbols.program == self.program && catalogue.hash == self.hash,
            "`{}` was rebuilt while it was being recorded; try again",
            self.workload.name
        );
        Ok(worker)
    }

    fn request(&self, runs: Range<u64>) -> Request {
        let (seed, files) = match &self.inputs {
            Inputs::Seeded(seed) => (*seed, Vec::new()),
            Inputs::Corpus(corpus) => {
                let files = &corpus.files[runs.start as usize..runs.end as usize];
                (
                    0,
                    files
                        .iter()
                        .map(|file| self.workload.package_directory.join(&file.path))
                        .collect(),
                )
            }
        };
        Request { seed, runs, files, is_replay: self.shown != Shown::Nothing }
    }

    fn explain(&self, fault: Fault, event: &str, run: u64) -> anyhow::Error {
        let (name, run) = (&self.workload.name, run_name(Some(&self.inputs), run));
        match fault {
            Fault::OtherThread => anyhow!(
                "`{name}` reaches {event} on another thread or in a forked process, where it cannot be \
                 counted; keep traced code on the workload's own thread, or wrap that part in `untraced`"
            ),
            Fault::AmountOutOfRange => {
                anyhow!(
                    "in {run} of `{name}`, {event} is negative or over 2^64; a cost can only add up"
                )
            }
            Fault::LabelTooLong => {
                anyhow!(
                    "in {run} of `{name}`, {event} is over {MAX_LABEL_BYTES} bytes; observe a short label"
                )
            }
            Fault::UnreadableFile => anyhow!("cannot read the file for {run} of `{name}`"),
            Fault::FileIsNotText => {
                anyhow!(
                    "`{name}` takes `&str`, but the file for {run} is not UTF-8; take `&[u8]` instead"
                )
            }
        }
    }
}

/// `run 7`, with its file if it has one.
pub fn run_name(inputs: Option<&Inputs>, number: u64) -> String {
    match inputs {
        Some(Inputs::Corpus(corpus)) if (number as usize) < corpus.files.len() => {
            format!("run {number} ({})", corpus.files[number as usize].path)
        }
        _ => format!("run {number}"),
    }
}
