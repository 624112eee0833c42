//! One version of the code, with the runs that have been drawn from it so far.

use super::baseline::{Build, Setup};
use super::table::Table;
use crate::Error;
use p2vlmc_traces::{CorpusFile, Limits, Outcome, Sample};
use std::ops::Range;

/// Beyond its first runs, a workload gets about this many instructions' worth at a time: a second or two.
const BUDGET: u64 = 5_000_000_000;
/// What the harness takes for a run, for each of its steps, and to start a worker again, in instructions.
const RUN_WORK: u64 = 2000;
const STEP_WORK: u64 = 10;
const RESTART_WORK: u64 = 50_000_000;
/// A system call may wait for a disk or sleep, which no count shows, so it is taken to last milliseconds.
const SYSTEM_CALL_WORK: u64 = 10_000_000;
/// Whoever asks for few runs wants a quick answer, so the budget buys at most this many for each.
const MOST_RUNS_FOR_EACH: u64 = 200;
/// All of a side's runs are in memory. So many take about 200 MB.
const MOST_RUNS: u64 = 4_000_000;
/// One run that times out takes as long as this many that crash or meet the limit on steps.
const TIMEOUT_WEIGHT: u64 = 10;

/// A workload in one version of the code.
pub trait Code {
    /// Why runs could not be had.
    type Error: From<Error>;

    /// Does some runs. A corpus has a run for each file, whichever are asked for.
    fn draw(&mut self, order: &Order) -> Result<Drawn, Self::Error>;
}

/// Which runs the gate wants.
#[derive(Clone, Debug)]
pub struct Order {
    /// The seed of their inputs.
    pub seed: u64,
    /// Their numbers.
    pub runs: Range<u64>,
    /// When each is cut off.
    pub limits: Limits,
    /// For each salt, std's `HashMap` must get other keys.
    pub salt: u64,
    has_stacks: bool,
    patience: u64,
}

impl Order {
    /// Whether their call stacks are wanted. The first runs need them for a law of growth, if they observe anything.
    pub fn wants_stacks(&self, has_observations: bool) -> bool {
        self.has_stacks || (has_observations && self.salt == 0 && self.runs.start == 0)
    }

    /// Whether to stop early, after so many runs with each outcome. Code that hangs would take hours.
    pub fn gives_up(&self, count: impl Fn(Outcome) -> u64) -> bool {
        trouble(count) > self.patience
    }
}

fn trouble(count: impl Fn(Outcome) -> u64) -> u64 {
    TIMEOUT_WEIGHT * count(Outcome::TimedOut) + count(Outcome::OverLimit) + count(Outcome::Crashed)
}

/// How much trouble chance could bring to as many runs as had these outcomes.
pub fn patience(count: impl Fn(Outcome) -> u64) -> u64 {
    match trouble(count) {
        0 => TIMEOUT_WEIGHT - 1,
        usual => 4 * usual + 10 * TIMEOUT_WEIGHT,
    }
}

/// The runs of an [`Order`], or the first of them if it gave up.
pub struct Drawn {
    /// Their events, and their counts if they could be counted.
    pub sample: Sample,
    /// What those counts depend on.
    pub build: Build,
    /// How many random words each one drew.
    pub words_drawn: Vec<u64>,
    /// Why they panicked or crashed. Each cause is there at least once.
    pub causes: Vec<Cause>,
    /// The instructions of their whole calls, and their system calls, if they were counted.
    pub work: Option<(u64, u64)>,
}

/// Why a run panicked or crashed.
#[derive(Clone, Debug)]
pub struct Cause {
    /// Its number.
    pub run: u64,
    /// As [`p2vlmc_traces::split_cause`] takes it.
    pub words: String,
    /// The text of the line that panicked, if it could be read.
    pub source: Option<String>,
}

pub struct Side<C> {
    code: C,
    pub setup: Setup,
    limits: Limits,
    /// The runs that both sides draw first.
    pub first: Drawn,
    /// Those, and any that came after them.
    pub table: Table,
    /// The first runs again, in new processes and with other keys for `HashMap`.
    pub repeats: Vec<Table>,
    /// The first repeat, which has the call stacks.
    pub stacks: Option<Sample>,
    has_given_up: bool,
}

impl<C: Code> Side<C> {
    pub fn start(
        mut code: C,
        setup: Setup,
        limits: Limits,
        patience: u64,
    ) -> Result<Self, C::Error> {
        let Setup { seed, runs, .. } = setup;
        let first = code.draw(&Order {
            seed,
            runs: 0..runs,
            limits,
            salt: 0,
            has_stacks: false,
            patience,
        })?;
        let table = Table::new(&first)?;
        let (repeats, stacks, has_given_up) = Default::default();
        let mut side = Self { code, setup, limits, first, table, repeats, stacks, has_given_up };
        if !side.files().is_empty() {
            side.setup.runs = side.files().len() as u64;
        }
        side.has_given_up = side.is_cut_short();
        Ok(side)
    }

    pub fn repeat(&mut self) -> Result<(), C::Error> {
        let (salt, has_stacks) = (self.repeats.len() as u64 + 1, self.stacks.is_none());
        let order = Order { salt, has_stacks, ..self.order(0..self.first_runs() as u64) };
        let drawn = self.code.draw(&order)?;
        self.repeats.push(Table::new(&drawn)?);
        self.stacks.get_or_insert(drawn.sample);
        Ok(())
    }

    /// The first runs with their call stacks.
    pub fn with_stacks(&mut self) -> Result<&Sample, C::Error> {
        if self.stacks.is_none() {
            self.repeat()?;
        }
        Ok(self.stacks.as_ref().unwrap_or(&self.first.sample))
    }

    /// Draws runs until it has so many. Returns whether it has more than before.
    pub fn draw_up_to(&mut self, runs: u64) -> Result<bool, C::Error> {
        let (before, wanted) = (self.table.len(), runs.min(MOST_RUNS));
        while let start = self.table.len() as u64
            && start < wanted
            && self.files().is_empty()
            && !self.has_given_up
        {
            // The events of a piece are in memory until they are added up.
            let end = wanted.min(start + self.affordable_runs());
            let later = Table::new(&self.code.draw(&self.order(start..end))?)?;
            // Runs that could not be counted would look as if they cost nothing.
            if later.built_in.len() < self.table.built_in.len() {
                break;
            }
            self.has_given_up = (later.len() as u64) < end - start;
            self.table.append(later);
        }
        Ok(self.table.len() > before)
    }

    fn order(&self, runs: Range<u64>) -> Order {
        let usual = |outcome| self.first.sample.summary.tally.ending(outcome).count;
        let scale = (runs.end - runs.start).div_ceil(self.setup.runs);
        let patience = patience(|outcome| scale * usual(outcome));
        Order {
            seed: self.setup.seed,
            runs,
            limits: self.limits,
            salt: 0,
            has_stacks: false,
            patience,
        }
    }
}

impl<C> Side<C> {
    pub fn first_runs(&self) -> usize {
        self.first.sample.summary.tally.runs as usize
    }

    /// Whether so many of the first runs hung or crashed that the others were not tried.
    pub fn is_cut_short(&self) -> bool {
        (self.first_runs() as u64) < self.setup.runs
    }

    /// The files of a corpus, by run number, or none.
    pub fn files(&self) -> &[CorpusFile] {
        let origin = self.first.sample.summary.origin.as_ref();
        origin.and_then(|origin| origin.inputs.corpus()).map_or(&[], |corpus| &corpus.files)
    }

    /// The first runs, and each repeat that has them all.
    pub fn tables(&self) -> impl Iterator<Item = &Table> + Clone {
        let is_complete = |repeat: &&Table| {
            repeat.len() == self.first_runs() && repeat.built_in == self.table.built_in
        };
        std::iter::once(&self.table).chain(self.repeats.iter().filter(is_complete))
    }

    /// How many runs the budget buys, and no fewer than the first.
    pub fn affordable_runs(&self) -> u64 {
        let (tally, runs) = (&self.first.sample.summary.tally, self.setup.runs);
        // With no counter, nothing says how long a run takes.
        let Some((instructions, system_calls)) = self.first.work else { return runs };
        let work = [
            (instructions, 1),
            (system_calls, SYSTEM_CALL_WORK),
            (tally.runs, RUN_WORK),
            (tally.steps, STEP_WORK),
            (trouble(|outcome| tally.ending(outcome).count), RESTART_WORK),
            (tally.ending(Outcome::TimedOut).count, BUDGET),
        ];
        let work: f64 = work.iter().map(|&(count, each)| count as f64 * each as f64).sum();
        ((BUDGET as f64 / work * tally.runs as f64) as u64).clamp(runs, MOST_RUNS_FOR_EACH * runs)
    }

    /// How often the first runs may be repeated while their noise leaves the answer unclear.
    pub fn most_repeats(&self) -> usize {
        (8 * self.affordable_runs() / self.setup.runs).min(24) as usize
    }
}
