//! A built workload that is ready to run, and the jobs that run it.

use crate::collector::Collector;
use crate::process::Shown;
use crate::worker::{End, Worker};
use crate::{Counts, RunFault, Workload, corpus};
use anyhow::{Result, bail, ensure};
use p2vlmc_protocol::{MAX_REQUEST_RUNS, Request};
use p2vlmc_traces::{Chunk, CodeHash, Input, InputList, Inputs, Limits};
use p2vlmc_traces::{Origin, Outcome, Program, Run, Summary, Tally};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A built workload, ready to run.
pub struct Recorder<'a> {
    /// What it runs.
    pub workload: &'a Workload,
    /// Everything that can happen in a run.
    pub program: Program,
    /// The source file that defines the workload.
    pub file: String,
    /// What the workload's own code is recognised by.
    pub hash: CodeHash,
    /// When a run is cut off.
    pub limits: Limits,
    /// The pattern of a workload over files.
    pattern: Option<String>,
    shown: Shown,
    /// The process that told us all this, until a job takes it.
    unused: Mutex<Option<Worker>>,
}

/// Consecutive runs, packed for storing.
pub struct Batch {
    /// Their events.
    pub chunk: Chunk,
    /// Their steps and outcomes, counted.
    pub tally: Tally,
    /// The steps of each.
    pub steps: Vec<u64>,
    /// How each ended.
    pub outcomes: Vec<Outcome>,
    /// The numbers of those that were cut off or crashed.
    pub doubtful: Vec<u64>,
    /// The length of each one's tape. It means nothing for a doubtful one.
    pub words_drawn: Vec<u64>,
    /// The number and the cause of the first run to panic at each place, and to crash in each way.
    pub causes: Vec<(u64, String)>,
}

/// Does runs one after another, in a worker process that it keeps from call to call.
pub struct Job<'a> {
    /// When its runs are cut off. They start as the recorder's.
    pub limits: Limits,
    recorder: &'a Recorder<'a>,
    worker: Option<Worker>,
    collector: Collector,
    /// Once this is set, a call fails soon.
    pub(crate) is_cancelled: &'a AtomicBool,
}

impl<'a> Recorder<'a> {
    /// Starts the workload's executable, and asks it what it can record.
    pub fn start(workload: &'a Workload, limits: Limits, shown: Shown) -> Result<Self> {
        let (worker, catalogue) = Worker::start(workload, shown)?;
        Ok(Self {
            workload,
            program: worker.symbols.program.clone(),
            file: catalogue.file,
            hash: catalogue.hash,
            limits,
            pattern: catalogue.files,
            shown,
            unused: Mutex::new(Some(worker)),
        })
    }

    /// The inputs of a sample: the workload's files if it has some, and otherwise those of the seed.
    pub fn inputs(&self, seed: u64) -> Result<Inputs> {
        Ok(match &self.pattern {
            Some(pattern) => {
                Inputs::Corpus(corpus::read(&self.workload.package_directory, pattern)?)
            }
            None => Inputs::Seeded(seed),
        })
    }

    /// Whether it is a workload over files.
    pub fn takes_files(&self) -> bool {
        self.pattern.is_some()
    }

    /// A new job. Jobs may work at the same time, each on a thread of its own.
    pub fn job(&self) -> Job<'_> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let (limits, collector) = (self.limits, Collector::default());
        Job { limits, recorder: self, worker: None, collector, is_cancelled: &NEVER }
    }

    /// What a sample of the counted runs is of, with the text of the source files that they reached.
    pub fn summary(
        &self,
        inputs: Inputs,
        tally: Tally,
        nondeterminism: Option<String>,
        counts: Option<Counts>,
    ) -> Summary {
        let (counted, on_stacks) = counts.map(|counts| (counts.counted, counts.files)).unzip();
        let Self { workload, program, .. } = self;
        let files = program.functions_in(&tally).map(|function| &function.file);
        let origin = Origin {
            root: workload.workspace_root.to_string_lossy().into_owned(),
            workload_hash: self.hash,
            sources: workload
                .read_sources(files.chain([&self.file]).chain(on_stacks.iter().flatten())),
            inputs,
            limits: self.limits,
            nondeterminism,
        };
        Summary {
            name: workload.name.clone(),
            program: program.clone(),
            tally,
            origin: Some(origin),
            counted,
        }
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

    fn check_kind(&self, inputs: &InputList) -> Result<()> {
        let (name, takes_files) = (&self.workload.name, self.takes_files());
        let fits = match inputs {
            InputList::Seeded { .. } => !takes_files,
            InputList::Each(each) => each
                .iter()
                .all(|input| matches!(input, Input::File(_) | Input::Bytes(_)) == takes_files),
        };
        ensure!(fits || takes_files, "`{name}` draws random words, so its input cannot be a file");
        ensure!(fits, "`{name}` is a workload over files, so its input must be a file");
        Ok(())
    }
}

impl Job<'_> {
    /// Does a run for each input, whatever it does, and returns the runs whole.
    pub fn evaluate(&mut self, inputs: &[Input]) -> Result<Vec<Run>> {
        let batch = self.record(&InputList::Each(inputs.to_vec()), 0)?;
        Ok(batch.unpack(&self.recorder.program, |position| inputs[position as usize].clone())?)
    }

    /// As [`Self::evaluate`], but leaves the runs packed, and numbers them from `first_run`.
    ///
    /// The error is a [`RunFault`] if one of the runs cannot be counted.
    pub fn record(&mut self, inputs: &InputList, first_run: u64) -> Result<Batch> {
        let Self { limits, recorder, collector, is_cancelled, .. } = self;
        recorder.check_kind(inputs)?;
        collector.begin(first_run, limits.max_steps);
        let mut words_drawn = Vec::with_capacity(inputs.len());
        while let done = collector.runs_ended()
            && done < inputs.len()
        {
            let mut worker = match self.worker.take() {
                Some(worker) => worker,
                None => recorder.new_worker()?,
            };
            let request = Request {
                inputs: inputs.part(done..inputs.len().min(done + MAX_REQUEST_RUNS)),
                max_steps: limits.max_steps,
                is_replay: recorder.shown != Shown::Nothing,
            };
            let end = worker.serve(&request, *limits, collector, is_cancelled)?;
            let is_finished = matches!(end, End::Finished);
            match end {
                End::Finished | End::Abandoned => {}
                End::CutOff(outcome) => collector.cut_off(outcome, None),
                End::Died(cause) => collector.cut_off(Outcome::Crashed, Some(cause)),
                End::Faulted { fault, detail, position } => {
                    let input = request.inputs.get(position).into_owned();
                    let number = first_run + (done + position) as u64;
                    bail!(RunFault::new(recorder.workload, input, number, fault, detail));
                }
                End::Cancelled => bail!("cancelled"),
            }
            let ended = &worker.words_drawn()[..collector.runs_ended() - done];
            words_drawn.extend(ended.iter().map(|words| words.load(Relaxed)));
            self.worker = is_finished.then_some(worker);
        }
        Ok(Batch { words_drawn, ..collector.finish() })
    }
}

impl Batch {
    /// Its runs, whole. `input` gives the input of a run's number.
    pub fn unpack(
        &self,
        program: &Program,
        input: impl Fn(u64) -> Input,
    ) -> Result<Vec<Run>, p2vlmc_traces::FormatError> {
        let (alphabet, first) = (program.alphabet(), self.chunk.runs.start);
        let mut runs = self.chunk.unpack(&alphabet, first, usize::MAX, input, |_| true)?;
        for (run, &words) in runs.iter_mut().zip(&self.words_drawn) {
            run.measurements.words_drawn = (run.outcome <= Outcome::Panicked).then_some(words);
        }
        Ok(runs)
    }
}
