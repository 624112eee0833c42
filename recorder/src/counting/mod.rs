//! Counts and times the runs of the build with no probes.
//!
//! A run's count can depend on the runs before it, through a cache or a pool. So runs are counted
//! in groups that their numbers fix, each in a new process that has had the same warm-up. Which job
//! or which shard counts a group then makes no difference.

mod gathered;
mod pilot;
mod stacks;
mod worker;

use crate::{RunFault, Workload};
use anyhow::{Context, Result, bail, ensure};
use gathered::{Gathered, Group};
use p2vlmc_protocol::MAX_REQUEST_RUNS;
use p2vlmc_protocol::counting::Errand;
use p2vlmc_traces::{BuiltIn, Chunk, Counted, InputList, Inputs, Limits, Outcome, Row, Tally};
use pilot::Pilot;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;
use worker::{Faulted, Samples, Worker};

/// A limit or a budget in steps allows this many instructions for each.
pub const INSTRUCTIONS_IN_STEP: u64 = 20;
/// A doubtful run gets this long, beside the time for its limit of instructions.
const DOUBTFUL_TIME: Duration = Duration::from_millis(200);
/// These instructions take about as long as starting a process does.
const SEARCH_WARM_UP: u64 = 2_000_000;
/// Each run is timed this often, and its least time counts.
const TIMINGS: usize = 3;
/// A tenth of the runs are timed, but no fewer than these, or than take this many instructions...
const TIMED_RUNS: u64 = 2000;
const TIMED_WORK: u64 = 100_000_000;
/// ...and only while the first round has taken less than this.
const TIMING_ROUND: Duration = Duration::from_millis(250);

/// A workload that is built with no probes, ready to be counted.
pub struct Counter<'a> {
    workload: &'a Workload,
    inputs: &'a Inputs,
    limits: Limits,
    pilot: Pilot,
    /// Why nothing can be counted here, if that is so. Runs can still be timed.
    pub obstacle: Option<String>,
    /// What it was built for, in words.
    pub target: String,
    /// The system's libraries that it runs with, in words.
    pub libraries: String,
    /// Those that no job is using. Each has translated much of the code already.
    workers: Mutex<Vec<Worker>>,
    /// The folder of the library's own source.
    library: PathBuf,
}

/// Which runs to count.
pub struct Order<'a> {
    /// Their numbers.
    pub runs: Range<u64>,
    /// Those, ascending, that were cut off or crashed with probes. They are counted only up to a limit.
    pub doubtful: &'a [u64],
    /// For a shard, those of the whole sample.
    pub stacks: WantedStacks,
}

/// How far to count runs of any inputs, and whether to take their stacks.
#[derive(Clone, Copy)]
pub struct Listing {
    /// The instructions at which a run is stopped.
    pub limit: u64,
    /// The stacks that are wanted.
    pub stacks: WantedStacks,
}

impl Listing {
    /// For runs that may take as long as these limits allow traced ones.
    pub fn within(limits: Limits, stacks: WantedStacks) -> Self {
        Self { limit: limits.max_steps.saturating_mul(INSTRUCTIONS_IN_STEP), stacks }
    }
}

/// How densely call stacks are sampled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WantedStacks {
    /// Not at all.
    None,
    /// As suits a sample of so many usual runs.
    Among(u64),
    /// One for each so many instructions.
    Every(u64),
}

/// Some runs, counted.
#[derive(Default)]
pub struct Counts {
    /// Their costs and their stacks.
    pub counted: Counted,
    /// Their outcomes.
    pub tally: Tally,
    /// The runs with no event but their ends, for a sample that has no steps.
    pub chunks: Vec<Chunk>,
    /// Those, ascending, that were cut off or crashed.
    pub doubtful: Vec<u64>,
    /// The user's files that are on their stacks.
    pub files: Vec<String>,
    /// The instructions of their whole calls, set-up included.
    pub work: u64,
    /// The system calls of those.
    pub system_calls: u64,
    /// The length of each one's tape, if their inputs were listed.
    pub words_drawn: Vec<u64>,
}

impl<'a> Counter<'a> {
    /// Starts a workload from [`Project::build_plain`](crate::Project::build_plain), and tries a few runs.
    pub fn start(workload: &'a Workload, inputs: &'a Inputs, limits: Limits) -> Result<Self> {
        let mut worker = Worker::start(workload)?;
        let obstacle = worker.translator.as_ref().err().cloned();
        let mut pilot = Pilot::unknown();
        if obstacle.is_none() {
            // Only an input of the sample itself can be named and replayed, so a fault is left for one to meet.
            match Pilot::run(&mut worker, inputs, limits.timeout) {
                Ok(found) => pilot = found,
                Err(error) if error.is::<Faulted>() => worker = Worker::start(workload)?,
                Err(error) => return Err(error),
            }
        }
        let library = worker.hello.library_folder.clone().into();
        Ok(Self {
            workload,
            inputs,
            limits,
            pilot,
            obstacle,
            target: worker.hello.target.clone(),
            libraries: worker.hello.libraries.clone(),
            workers: Mutex::new(vec![worker]),
            library,
        })
    }

    /// Says that the workload is known to call `measure`. If only a few runs do, the first ones may not show it.
    pub fn with_measure(mut self, has_measure: bool) -> Self {
        self.pilot.has_measure |= has_measure;
        self
    }

    /// For a search, which starts a process for each few short runs. A large file's warm-up would take longer than they do.
    pub fn without_long_warm_up(mut self) -> Self {
        if self.pilot.work > SEARCH_WARM_UP {
            self.pilot.warm_up = InputList::Each(Vec::new());
        }
        self
    }

    /// About how many instructions a whole call takes.
    pub fn work(&self) -> u64 {
        self.pilot.work
    }

    /// Counts runs on so many jobs. `tell` gets how many are done, from time to time.
    pub fn count(&mut self, order: &Order<'_>, jobs: usize, tell: impl Fn(u64)) -> Result<Counts> {
        self.check_for_obstacle()?;
        let counts = self.count_once(order, jobs, &tell)?;
        // Only some runs call `measure`. The others must then count nothing, wherever they come.
        if counts.counted.has_measure && !std::mem::replace(&mut self.pilot.has_measure, true) {
            return self.count_once(order, jobs, &tell);
        }
        Ok(counts)
    }

    /// Counts runs of any inputs, in one job, and numbers them from zero. Several threads may call this at once.
    ///
    /// No run with probes has shown which of them end, so each is counted only up to a limit.
    pub fn count_listed(
        &self,
        inputs: InputList,
        Listing { limit, stacks }: Listing,
    ) -> Result<Counts> {
        self.check_for_obstacle()?;
        let (runs, mut gathered) = (inputs.len() as u64, Gathered::new(0));
        let doubtful = &Vec::from_iter(0..runs);
        let order = Order { runs: 0..runs, doubtful, stacks };
        for start in (0..inputs.len()).step_by(MAX_REQUEST_RUNS) {
            let part = start..inputs.len().min(start + MAX_REQUEST_RUNS);
            let numbers = part.start as u64..part.end as u64;
            gathered.add(self.count_group(
                inputs.part(part),
                numbers,
                (&order, limit),
                &AtomicBool::new(false),
            )?);
        }
        Ok(self.finish(gathered))
    }

    fn check_for_obstacle(&self) -> Result<()> {
        match &self.obstacle {
            Some(obstacle) => bail!("`{}` cannot be counted: {obstacle}", self.workload.name),
            None => Ok(()),
        }
    }

    /// The native time of each of the first of these runs. A doubtful one's is zero.
    pub fn time(&self, runs: Range<u64>, doubtful: &[u64]) -> Result<Vec<u64>> {
        let wanted =
            ((runs.end - runs.start) / 10).max(TIMED_RUNS).max(TIMED_WORK / self.pilot.work);
        let runs = runs.start
            ..runs.end.min(runs.start.saturating_add(wanted.min(MAX_REQUEST_RUNS as u64)));
        let errand = Errand {
            doubtful: positions(doubtful, runs.clone()),
            timings: TIMINGS,
            budget: TIMING_ROUND.as_nanos() as u64,
            ..self.pilot.errand(self.inputs.of_runs(runs))
        };
        let mut worker = self.take_worker()?;
        let done = worker.serve(
            &errand,
            |_| self.limits.timeout,
            &mut Samples::default(),
            &AtomicBool::new(false),
        )?;
        self.idle().push(worker);
        let whole = done.runs.iter().take_while(|run| run.0 <= Outcome::Panicked);
        Ok(whole.map(|run| run.1.nanoseconds).collect())
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Worker>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_worker(&self) -> Result<Worker> {
        let idle = self.idle().pop();
        idle.map_or_else(|| Worker::start(self.workload), Ok)
    }

    fn count_once(&self, order: &Order<'_>, jobs: usize, tell: &impl Fn(u64)) -> Result<Counts> {
        let (Range { start, end }, size) = (order.runs.clone(), self.pilot.group_runs());
        let groups = if start < end { start / size..end.div_ceil(size) } else { 0..0 };

        let (next, is_cancelled) = (&AtomicU64::new(groups.start), &AtomicBool::new(false));
        let (to_taker, counted) = mpsc::sync_channel(jobs);
        let mut gathered = Gathered::new(start);
        std::thread::scope(|scope| {
            for to_taker in vec![to_taker; jobs] {
                scope.spawn(move || {
                    while let number = next.fetch_add(1, Relaxed)
                        && number < groups.end
                    {
                        let runs = number * size..end.min((number + 1).saturating_mul(size));
                        let group = self.count_group(
                            self.inputs.of_runs(runs.clone()),
                            runs,
                            (order, self.limits.max_steps),
                            is_cancelled,
                        );
                        let has_failed = group.is_err();
                        if to_taker.send((number, group)).is_err() || has_failed {
                            break;
                        }
                    }
                });
            }
            let mut early = BTreeMap::new();
            let result = groups.clone().try_for_each(|number| {
                while !early.contains_key(&number) {
                    early.extend([counted.recv().context("every job has stopped")?]);
                }
                gathered.add(early.remove(&number).context("a group is lost")??);
                tell(gathered.counts.tally.runs);
                anyhow::Ok(())
            });
            is_cancelled.store(result.is_err(), Relaxed);
            drop(counted);
            result
        })?;
        Ok(self.finish(gathered))
    }

    fn finish(&self, gathered: Gathered) -> Counts {
        let sees_allocations = self.pilot.sees_allocations
            || self.idle().iter().any(|own| own.board().sees_allocations.load(Relaxed) != 0);
        let mut counts = gathered.finish(&self.workload.workspace_root, &self.library);
        counts.counted.costs = BuiltIn::ALL[..if sees_allocations { 4 } else { 1 }].to_vec();
        counts.counted.variation = self.pilot.variation;
        counts.counted.has_measure |= self.pilot.has_measure;
        counts
    }

    /// A child that a run has ended is followed by a new one, which starts at the next run.
    fn count_group(
        &self,
        inputs: InputList,
        runs: Range<u64>,
        (order, limit): (&Order<'_>, u64),
        is_cancelled: &AtomicBool,
    ) -> Result<Group> {
        let mut worker = self.take_worker()?;
        let is_listed = matches!(inputs, InputList::Each(_));
        let mut errand = self.pilot.errand(inputs);
        (errand.doubtful, errand.limit) = (positions(order.doubtful, runs.clone()), limit);
        match order.stacks {
            // The limit is looked at only when one of the counters is due for a stack.
            WantedStacks::None => errand.periods[0] = errand.periods[0].min(limit / 4 + 1),
            WantedStacks::Among(runs) => errand.periods = self.pilot.periods(runs),
            WantedStacks::Every(instructions) => errand.periods[0] = instructions.max(1),
        }
        // A run that has just ended in time must not be cut off here, nor one that hung be waited for again.
        let doubtful = errand.doubtful.clone();
        let timeout = self.limits.timeout;
        let brief =
            (timeout / 4).min(DOUBTFUL_TIME + Duration::from_nanos(limit.saturating_mul(5)));
        let timeout =
            |position| if doubtful.binary_search(&position).is_ok() { brief } else { 2 * timeout };

        let (mut group, mut samples) = (Group::default(), Samples::default());
        while errand.first < errand.inputs.len() {
            let done = match worker.serve(&errand, timeout, &mut samples, is_cancelled) {
                Ok(done) => done,
                Err(error) => return Err(self.explain(error, &errand.inputs, runs.start)),
            };
            if !done.is_warm {
                ensure!(
                    !errand.warm_up.is_empty(),
                    "the counter's worker ended before its first run"
                );
                errand.warm_up = InputList::Each(Vec::new());
            }
            let mut causes = done.causes;
            for &(outcome, run) in &done.runs {
                let number = runs.start + errand.first as u64;
                errand.first += 1;
                let cause = match outcome {
                    Outcome::Panicked => causes[0].take(),
                    Outcome::Crashed => causes[1].take(),
                    _ => None,
                };
                if number >= order.runs.start {
                    group.tally.add_run(number, 0, outcome, || cause);
                    let totals =
                        [run.instructions, run.allocations, run.allocated_bytes, run.peak_bytes];
                    group.rows.push(Row { outcome, totals });
                    group.priced += run.priced;
                    group.work += run.work;
                    group.words_drawn.extend(is_listed.then_some(run.words_drawn));
                    group.system_calls += run.system_calls;
                }
            }
            samples.void_from(errand.first as u64);
        }
        // Naming even one stack would take far longer than a search's batch of runs.
        if order.stacks == WantedStacks::None {
            samples = Samples::default();
        }
        samples.samples.iter_mut().for_each(|sample| sample.run += runs.start);
        samples.samples.retain(|sample| sample.run >= order.runs.start);
        let has_measure = worker.board().has_seen_measure.load(Relaxed) != 0;
        self.idle().push(worker);
        Ok(Group { samples: samples.samples, tree: samples.tree, has_measure, ..group })
    }

    /// Names the run that has met a fault.
    fn explain(&self, error: anyhow::Error, inputs: &InputList, first_run: u64) -> anyhow::Error {
        match error.downcast() {
            Ok(Faulted { fault, detail, position }) => {
                let position = position.unwrap_or(0).min(inputs.len() - 1);
                let input = inputs.get(position).into_owned();
                RunFault::new(self.workload, input, first_run + position as u64, fault, detail)
                    .into()
            }
            Err(other) => other,
        }
    }
}

/// Of those of some ascending runs that are in a range.
fn positions(runs: &[u64], range: Range<u64>) -> Vec<usize> {
    let from = &runs[runs.partition_point(|&run| run < range.start)..];
    from.iter()
        .take_while(|&&run| run < range.end)
        .map(|run| (run - range.start) as usize)
        .collect()
}
