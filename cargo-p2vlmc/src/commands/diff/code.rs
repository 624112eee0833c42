//! Does the runs that the gate asks for, in both builds of a workload, with progress on the terminal.

use crate::console;
use crate::session::Session;
use crate::stages::recording;
use anyhow::Result;
use p2vlmc_analysis::gate::{Build, Cause, Code, Drawn, Order};
use p2vlmc_recorder::{Batch, Counter, Counts, Goal, Recorder, Shown, WantedStacks, Workload};
use p2vlmc_traces::{Corpus, Inputs, Limits, Sample, Tally, split_cause};
use std::ops::ControlFlow;

pub struct Runnable<'a> {
    session: &'a Session,
    workload: &'a Workload,
    /// The files of a workload over files.
    corpus: Option<Corpus>,
    /// Whether a run has called `measure`, which later runs may not show.
    has_measure: bool,
    is_countable: bool,
}

impl<'a> Runnable<'a> {
    pub fn new(session: &'a Session, workload: &'a Workload) -> Result<Self> {
        let inputs = Recorder::start(workload, Limits::DEFAULT, Shown::Nothing)?.inputs(0)?;
        Ok(Self {
            session,
            workload,
            corpus: inputs.corpus().cloned(),
            has_measure: false,
            is_countable: true,
        })
    }

    /// The same workload in older code. It gets today's files, so that each is judged, committed or not.
    pub fn older(&self, session: &'a Session, workload: &'a Workload) -> Result<Self> {
        let takes_files = Recorder::start(workload, Limits::DEFAULT, Shown::Nothing)?.takes_files();
        match self.corpus.clone().filter(|_| takes_files) {
            None => Self::new(session, workload),
            corpus => {
                Ok(Self { session, workload, corpus, has_measure: false, is_countable: true })
            }
        }
    }

    pub fn inputs(&self, seed: u64) -> Inputs {
        self.corpus.clone().map_or(Inputs::Seeded(seed), Inputs::Corpus)
    }

    fn count(
        &mut self,
        order: &Order,
        inputs: &Inputs,
        runs: &p2vlmc_recorder::Order<'_>,
        build: &mut Build,
    ) -> Result<Counts> {
        let plain = self.session.plain(self.workload)?.salted(order.salt);
        let mut counter =
            Counter::start(&plain, inputs, order.limits)?.with_measure(self.has_measure);
        (build.target, build.libraries) =
            (Some(counter.target.clone()), Some(counter.libraries.clone()));
        let counts = recording::count(self.session, &plain.name, &mut counter, runs)?;
        self.has_measure |= counts.counted.has_measure;
        Ok(counts)
    }

    fn cause(&self, run: u64, words: String) -> Cause {
        let source = split_cause(&words).1.and_then(|(file, line)| {
            let (_, text) = self.workload.read_sources([file.to_owned()].iter()).pop()?;
            Some(text.lines().nth((line as usize).wrapping_sub(1))?.to_owned())
        });
        Cause { run, words, source }
    }
}

impl Code for Runnable<'_> {
    type Error = anyhow::Error;

    fn draw(&mut self, order: &Order) -> Result<Drawn> {
        let (workload, inputs) = (self.workload.salted(order.salt), self.inputs(order.seed));
        let recorder = Recorder::start(&workload, order.limits, Shown::Nothing)?;
        let runs = self.corpus.as_ref().map_or(order.runs.clone(), |own| 0..own.files.len() as u64);
        let (mut chunks, mut doubtful, mut words_drawn) = (Vec::new(), Vec::new(), Vec::new());
        let mut causes = Vec::<Cause>::new();
        let take = |batch: Batch, so_far: &Tally| {
            chunks.push(batch.chunk);
            doubtful.extend(batch.doubtful);
            words_drawn.extend(batch.words_drawn);
            for (run, words) in batch.causes {
                let place = |words| split_cause(words).1.ok_or(words);
                if causes.iter().all(|known| place(&known.words) != place(&words)) {
                    causes.push(self.cause(run, words));
                }
            }
            Ok(match order.gives_up(|outcome| so_far.ending(outcome).count) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            })
        };
        let (tally, _) =
            recording::record(self.session, &recorder, &inputs, &Goal::Runs(runs.clone()), take)?;

        let profile = self.session.profile().to_owned();
        let mut build = Build { profile, compiler: workload.compiler()?, ..Build::default() };
        let runs = runs.start..runs.start + tally.runs;
        let has_stacks =
            order.wants_stacks(recorder.program.observations_in(&tally).next().is_some());
        let stacks = if has_stacks { WantedStacks::Among(runs.end) } else { WantedStacks::None };
        let runs = p2vlmc_recorder::Order { runs, doubtful: &doubtful, stacks };
        let counts = match self.is_countable.then(|| self.count(order, &inputs, &runs, &mut build))
        {
            Some(Err(error))
                if tally.steps > 0 || recorder.program.costs_in(&tally).next().is_some() =>
            {
                console::warn(format!("{error:#}. Its instructions and allocations are left out"));
                self.is_countable = false;
                None
            }
            counts => counts.transpose()?,
        };
        let work = counts.as_ref().map(|counts| (counts.work, counts.system_calls));
        let summary = recorder.summary(inputs, tally, None, counts);
        Ok(Drawn {
            sample: Sample { summary, chunks, checksum: 0 },
            build,
            words_drawn,
            causes,
            work,
        })
    }
}
