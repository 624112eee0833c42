//! One run of a network, by UPPAAL-SMC's stochastic semantics.
//!
//! The sources are UPPAAL's manual, and Jaeger, Larsen and Tibo (2020). Each process has a *window*:
//! from the first time at which one of its guards holds, to the last that its invariant allows. It
//! draws a time, uniformly in a bounded window and otherwise at its location's exponential rate. The
//! earliest draw wins, the winner takes one of the edges enabled then, and **everybody draws again**.
//!
//! That costs a step as much as the system is large. But a uniform or an exponential draw, given
//! that it has not come up yet, is distributed like a fresh one on what is left of the window. So a
//! process keeps its draw until something that it read has changed, and the law of a run is the
//! same. (If the window has a gap, a kept draw may land in it. Nothing fires, and the process draws
//! again on the part after the gap, where a fresh draw would have been.)
//!
//! # A worked example
//!
//! `Car` has the invariant `x <= 10` and the guard `x >= 5`. `Ship` has the guard `!busy` and the
//! rate 7, and `Bus` has the invariant `y <= 20` and no guard. `busy` is true.
//!
//! | Time | What happens | `Car` | `Ship` | `Bus` |
//! |---|---|---|---|---|
//! | 0 | all plan; `Ship` leaves a ticket at `busy` | 7.3 in 5..10 | never | 12.1 in 0..20 |
//! | 7.3 | `Car` runs `busy = false, x = 0` | plans again | woken: 7.3 + 0.2 | keeps 12.1 |
//!
//! `x` is stored as 0 since 7.3, so a delay writes nothing. `Bus` was never looked at: given
//! that it is past 7.3, its draw is uniform in 7.3..20.
//!
//! # The parts
//!
//! - [`window`] finds a process's window and draws in it, and [`agenda`] says whose turn it is.
//! - [`step`] takes an edge, with its receivers and branches.
//! - [`rates`] gives clocks the rates or the differential equations that the current locations ask for.
//! - [`watches`] follows expressions for an [`Observer`]. One that compares clocks also
//!   sets an alarm for the time at which the comparison will change.
//!
//! Readers are numbered: the windows of the processes, then their rates, then the watches. Every
//! buffer is kept from run to run, so steps stop allocating.

mod agenda;
mod failures;
mod rates;
mod step;
mod tournament;
mod watches;
mod window;

pub use watches::{Interest, Observer, Watch};

use crate::code::Expr;
use crate::compile::Compiler;
use crate::error::{Fallible, Result, Sources};
use crate::machine::{EACH_DELAY, Machine, Readers, Span, is_by, nudge};
use crate::network::{Edge, Haste, Location, Network, Process};
use crate::{Settings, limits};
use agenda::{Agenda, Queue};
use p2vlmc::RunRng;
use rates::Rates;
use std::sync::atomic::Ordering::Relaxed;
use watches::Watches;

/// A curve is drawn with this many points within a bound on time, unless a resolution is given.
const DRAWN_POINTS: f64 = 1000.0;
/// With no bound on time and no edge in sight, a run ends after following its curves for this many strides.
const IDLE_STRIDES: u64 = 500_000;

/// Under differential equations, a delay of fewer instants than this is taken for none, as when a ball's bounces
/// die out. Such a turn is slow, so it counts as this many towards the limit of a Zeno run.
const CROWDED_INSTANTS: f64 = 64.0;
const CROWDED_TURN: u64 = 100;

/// What every run of a query shares.
#[derive(Clone, Copy)]
pub struct Experiment<'a> {
    network: &'a Network,
    initial: &'a Machine,
    sources: &'a Sources,
    watches: &'a [Watch],
    bound: &'a Bound,
    seed: u64,
    max_steps: u64,
    /// The time between two points of a curve that is drawn.
    resolution: Option<f64>,
}

impl<'a> Experiment<'a> {
    /// The compiler is the one that compiled the watches.
    pub fn new(
        network: &'a Network,
        compiler: &'a Compiler,
        watches: &'a [Watch],
        bound: &'a Bound,
        settings: &Settings,
    ) -> Self {
        let (
            Compiler { machine: initial, sources, .. },
            Settings { seed, max_steps, resolution, .. },
        ) = (compiler, *settings);
        let resolution =
            resolution.or(Some(bound.time() / DRAWN_POINTS).filter(|own| own.is_normal()));
        Self { network, initial, sources, watches, bound, seed, max_steps, resolution }
    }
}

pub enum Bound {
    Time(f64),
    Steps(u64),
    /// On a clock, or any other number.
    Cost(Watch, f64),
}

impl Bound {
    /// The time by which every run ends.
    fn time(&self) -> f64 {
        if let Self::Time(end) = *self { end } else { f64::INFINITY }
    }
}

pub struct Simulator<'a> {
    experiment: Experiment<'a>,
    pub machine: Machine,
    /// Where each process is.
    pub locations: Vec<&'a Location>,
    /// For each process, its edges and when they are enabled.
    options: Vec<Vec<(&'a Edge, Span)>>,
    agenda: Agenda,
    /// How many processes are in committed locations.
    committed: usize,
    rates: Option<Rates>,
    watches: Watches,
    /// Of the step that is being taken.
    receivers: Vec<(usize, &'a Edge)>,
    weights: Vec<f64>,
    /// The process to blame for a fault.
    suspect: Option<usize>,
    pub steps: u64,
}

impl<'a> Simulator<'a> {
    pub fn new(experiment: Experiment<'a>) -> Self {
        let (network, mut machine) = (experiment.network, experiment.initial.clone());
        let (processes, cells) = (network.processes.len(), machine.values.len());
        let watches = Watches::new(experiment.watches);
        machine.readers = Readers::new(cells, 2 * processes + watches.readers());
        // Monitors tend to come last, and need no place in the agenda.
        let is_passive = |process: &Process| {
            network.locations[process.locations.clone()]
                .iter()
                .all(|own| own.is_passive && own.clock_rates.is_empty())
        };
        let active =
            processes - network.processes.iter().rev().take_while(|last| is_passive(last)).count();
        let has_rates = network.locations.iter().any(|location| !location.clock_rates.is_empty());
        Self {
            experiment,
            machine,
            locations: network
                .processes
                .iter()
                .map(|process| &network.locations[process.initial])
                .collect(),
            options: vec![Vec::new(); processes],
            agenda: Agenda::new(active),
            committed: 0,
            rates: has_rates.then(|| Rates::new(processes, cells)),
            watches,
            receivers: Vec::new(),
            weights: Vec::new(),
            suspect: None,
            steps: 0,
        }
    }

    /// Runs until the bound, or until the observer is done. The machine is left in the last state.
    pub fn run(&mut self, run: u64, observer: &mut impl Observer) -> Result<()> {
        self.run_on(RunRng::new(self.experiment.seed, run), observer)
            .map_err(|fault| self.explain(fault, run))
    }

    /// The same with any source of random numbers.
    #[inline]
    pub fn run_on(&mut self, rng: RunRng, observer: &mut impl Observer) -> Fallible<()> {
        self.start(rng).and_then(|()| self.proceed(observer))
    }

    /// Notes that a curve is taken never to change again, which might be wrong.
    #[cold]
    fn stop_following(&self) {
        self.experiment.network.has_sampled.store(true, Relaxed);
    }

    /// Whether some process would have acted, had the run gone on.
    pub fn is_going(&self) -> bool {
        self.agenda.next_time().is_finite()
    }

    /// The value of an expression in the last state of a run.
    pub fn look(&mut self, expr: &Expr, run: u64) -> Result<f64> {
        self.machine.begin_look();
        let value = self.machine.value(expr);
        self.machine.fault().map(|()| value).map_err(|fault| self.explain(fault, run))
    }

    /// Takes the machine's fault, which arose in a process.
    #[inline]
    fn check(&mut self, process: usize) -> Fallible<()> {
        self.machine.fault().inspect_err(|_| self.suspect = Some(process))
    }

    fn start(&mut self, rng: RunRng) -> Fallible<()> {
        let Experiment { network, initial, max_steps, .. } = self.experiment;
        self.machine.values.copy_from_slice(&initial.values);
        (self.machine.now, self.machine.rng) = (0.0, rng);
        self.machine.flow.clear();
        self.machine.strides_left = max_steps.div_ceil(limits::STEPS_LIKE_A_STRIDE);
        self.machine.readers.reset();
        self.machine.refuel();
        self.agenda.clear();
        self.watches.alarms.clear();
        (self.watches.has_curved_number, self.watches.cost_alarm) = (false, f64::INFINITY);
        (self.steps, self.committed) = (0, 0);
        for (index, process) in network.processes.iter().enumerate() {
            let location = &network.locations[process.initial];
            self.locations[index] = location;
            self.options[index].clear();
            self.committed += usize::from(location.haste == Haste::Committed);
            if !location.is_passive {
                self.machine.readers.wake(index);
            }
        }
        if let Some(rates) = &mut self.rates {
            rates.restart(&mut self.machine);
        }
        (0..self.watches.readers())
            .for_each(|watch| self.machine.readers.wake(self.first_watch() + watch));
        if !network.setup.is_empty() {
            self.machine.begin_update();
            self.machine.execute(&network.setup);
        }
        self.machine.fault()
    }

    #[inline]
    fn first_watch(&self) -> usize {
        2 * self.locations.len()
    }

    fn proceed(&mut self, observer: &mut impl Observer) -> Fallible<()> {
        let (mut end, last_step) = match *self.experiment.bound {
            Bound::Time(end) => (end, u64::MAX),
            Bound::Steps(steps) => (f64::INFINITY, steps),
            Bound::Cost(..) => (f64::INFINITY, u64::MAX),
        };
        // Turns, unlike steps, include those in which nothing fires.
        let (mut turns, mut timeless, mut mover) = (0, 0, 0);
        // The steps so far, and the strides that were left after the last of them.
        let mut idle = (0, self.machine.strides_left);
        loop {
            observer.count_steps(self.steps, self.machine.now);
            self.update_rates()?;
            self.keep_flowing()?;
            if let Bound::Cost(cost, limit) = self.experiment.bound {
                let Some(time) = self.time_of(cost, *limit)? else { return Ok(()) };
                end = time;
            }
            self.look_again(observer)?;
            if observer.is_done(self.machine.now) || self.steps == last_step {
                return Ok(());
            }
            // A bound on steps ends even a run in which no time passes.
            let is_zeno = timeless > limits::STEPS_PER_INSTANT && last_step == u64::MAX;
            if is_zeno || turns > self.experiment.max_steps {
                return self.give_up(mover, is_zeno);
            }
            timeless += 1 + self.machine.refuel() / limits::WORK_LIKE_A_STEP;
            turns += 1;

            let queue = if self.committed > 0 { Queue::Committed } else { Queue::Ready };
            if let Some(process) = self.agenda.pick(queue, &mut self.machine.rng) {
                mover = process;
            } else if self.agenda.queue(Queue::Stuck).is_empty() {
                let (before, crowded) = (self.machine.now, std::mem::take(&mut timeless));
                self.rates.as_ref().map_or(Ok(()), |rates| rates.agree(&self.machine))?;
                if end == f64::INFINITY {
                    if idle.0 != self.steps {
                        idle = (self.steps, self.machine.strides_left);
                    } else if idle.1 - self.machine.strides_left > IDLE_STRIDES
                        && self.is_only_following()
                    {
                        self.stop_following();
                        return Ok(());
                    }
                }
                let arrival = self.delay(end);
                self.keep_flowing()?;
                if self.machine.flow.is_on()
                    && self.machine.now - before < CROWDED_INSTANTS * nudge(before)
                {
                    timeless = crowded + CROWDED_TURN;
                }
                match arrival {
                    Arrival::End => return Ok(()),
                    Arrival::Alarm => continue,
                    Arrival::Turn(process) => mover = process,
                }
            } else if self.step_to_committed()? {
                continue;
            } else {
                return if is_by(end, self.machine.now) { Ok(()) } else { self.timelock() };
            }
            self.take_turn(mover)?;
        }
    }

    /// Integrates the differential equations, if there are any, to just past the present.
    #[inline]
    fn keep_flowing(&mut self) -> Fallible<()> {
        if !self.machine.flow.is_on() {
            return Ok(());
        }
        self.machine.flow_to(self.machine.now);
        self.machine.fault()
    }

    /// Whether no process has an edge in sight, and no bound on a cost is drawing near.
    #[cold]
    fn is_only_following(&self) -> bool {
        self.options.iter().all(Vec::is_empty) && self.watches.cost_alarm == f64::INFINITY
    }

    /// Lets time pass, up to the next thing that happens.
    #[inline]
    fn delay(&mut self, end: f64) -> Arrival {
        let Watches { ref alarms, cost_alarm, has_curved_number, .. } = self.watches;
        let (turn, before) = (self.agenda.next_time(), self.machine.now);
        let alarm = if cost_alarm < alarms.earliest() { cost_alarm } else { alarms.earliest() };
        let is_endless = has_curved_number && turn.min(end).min(cost_alarm) == f64::INFINITY;
        let next = if alarm < turn && !is_endless { alarm } else { turn };
        let is_over = !is_by(next, end) || next == f64::INFINITY;
        let arrival = if next < end { next } else { end };
        if arrival > before && arrival < f64::INFINITY {
            self.machine.now = arrival;
            if has_curved_number {
                self.machine.readers.note_write(EACH_DELAY);
                return Arrival::Alarm;
            }
        }
        let now = self.machine.now;
        if is_over {
            return Arrival::End;
        }
        // What holds at the end of a delay is seen before any step changes it.
        if is_by(alarm, now) {
            while let Some(watch) = self.watches.alarms.pop(now) {
                self.machine.readers.wake(self.first_watch() + watch);
            }
            return Arrival::Alarm;
        }
        let process = self
            .agenda
            .arrive(now)
            .or_else(|| self.agenda.pick(Queue::Ready, &mut self.machine.rng));
        process.map_or(Arrival::Alarm, Arrival::Turn)
    }

    /// Evaluates again whatever has been woken.
    #[inline]
    fn look_again(&mut self, observer: &mut impl Observer) -> Fallible<()> {
        let mut next = 0;
        while let Some(&reader) = self.machine.readers.woken.get(next) {
            let reader = reader as usize;
            if reader < self.locations.len() {
                self.plan(reader)?;
            } else if reader >= self.first_watch() {
                self.watch(reader, observer)?;
            }
            next += 1;
        }
        self.machine.readers.woken.clear();
        Ok(())
    }
}

enum Arrival {
    End,
    Alarm,
    Turn(usize),
}
