//! Reads the properties off a run as its events go by.
//!
//! Stored runs and live ones go through this same code, so a table and a live call cannot disagree.
//! An event only adds one to its counter and compares that with an alarm, which wakes the properties
//! that wait for it. Most blocks of events set off no alarm, and are added up by `counters` at once.
//!
//! Taking events neither allocates nor frees. A probe's cold path does it, and the program's
//! allocator may itself be traced.

use crate::cells::{LabelBuffer, as_number};
use crate::counters::{BLOCK, Counters, OTHERS, STEPS};
use crate::plan::{Counter, NEW, Plan, UNREACHED};
use crate::{Definitions, Error, Measure, Span};
use p2vlmc_traces::{Outcome, ProbeId, Program, Symbol, Value};
use std::sync::Arc;

/// What is known of a property so far. `L` is how it holds a label.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reading<L = Arc<String>> {
    /// Nothing.
    #[default]
    Unknown,
    /// It will be no less than this.
    AtLeast(u64),
    /// Its final value. Infinity stands for `never`.
    Number(f64),
    /// Its final value.
    Label(L),
}

impl<L> Reading<L> {
    /// The same reading, with its label held in another way.
    #[inline]
    pub(crate) fn map_label<'a, M>(&'a self, to: impl FnOnce(&'a L) -> M) -> Reading<M> {
        match *self {
            Self::Unknown => Reading::Unknown,
            Self::AtLeast(least) => Reading::AtLeast(least),
            Self::Number(number) => Reading::Number(number),
            Self::Label(ref label) => Reading::Label(to(label)),
        }
    }
}

/// The properties of one run.
#[derive(Clone, Debug)]
pub struct Meter {
    plan: Arc<Plan>,
    slots: Vec<Slot>,
    /// The slots before any event.
    fresh: Arc<[Slot]>,
    /// How far each property has got.
    progress: Vec<Progress>,
    /// For each property that is an observation of labels, its latest one.
    labels: Vec<Option<LabelBuffer>>,
    steps: u64,
    /// The position in [`Plan::stops`] of the next step at which some property stops counting.
    next_stop: usize,
    news: u64,
    outcome: Option<Outcome>,
    /// The path of a function that shows the run to be of other code.
    unfamiliar_function: Option<Arc<String>>,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    count: u64,
    alarm: u64,
}

#[derive(Clone, Debug, Default)]
struct Progress {
    /// The final value, or the latest of an observation. A branch's label is the position of its way,
    /// and an observation's is in [`Meter::labels`].
    value: Reading<usize>,
    /// The step at which its span started, or how often it was observed.
    started: u64,
    /// How many calls of the span's function were running then.
    depth: u64,
    /// How often it has been woken.
    wakings: u64,
}

impl Meter {
    /// Fails if the program is not the code that the definitions were made for.
    pub fn new(definitions: &Definitions, program: &Program) -> Result<Self, Error> {
        let plan = Arc::new(Plan::new(definitions, program)?);
        let mut slots = vec![Slot { count: 0, alarm: 0 }; plan.waiting.len()];
        let starts = plan.measures.iter().filter_map(Measure::span).map(|span| span.start);
        for counter in starts.chain([NEW, UNREACHED]) {
            slots[counter as usize].alarm = 1;
        }
        let buffer = |measure: &Measure<Counter>| {
            matches!(measure, Measure::Observation { has_labels: true, .. }).then(LabelBuffer::new)
        };
        Ok(Self {
            labels: plan.measures.iter().map(buffer).collect(),
            fresh: slots.as_slice().into(),
            slots,
            progress: vec![Progress::default(); plan.measures.len()],
            steps: 0,
            next_stop: 0,
            news: 0,
            outcome: None,
            unfamiliar_function: None,
            plan,
        })
    }

    /// For events that are known by these ids, of which `lowest` is the least.
    pub fn counters(&self, lowest: ProbeId, ids: &[(ProbeId, Symbol)]) -> Counters {
        Counters::new(&self.plan, lowest.get(), ids.iter().map(|&(id, symbol)| (id.get(), symbol)))
    }

    /// For events that are symbols.
    pub fn counters_by_symbol(&self) -> Counters {
        Counters::new(
            &self.plan,
            0,
            Symbol::first(self.plan.counters.len()).map(|symbol| (symbol.get(), symbol)),
        )
    }

    /// Starts another run.
    pub fn reset(&mut self) {
        self.slots.copy_from_slice(&self.fresh);
        self.progress.fill(Progress::default());
        (self.steps, self.next_stop, self.outcome, self.unfamiliar_function) = (0, 0, None, None);
    }

    /// Takes events that have no value and do not end the run.
    ///
    /// They are [`Symbol`]s or [`ProbeId`]s, whichever the counters were made for.
    pub fn count<E: Copy + Into<u32>>(&mut self, mut events: &[E], counters: &Counters) {
        while !events.is_empty() {
            // An event is at most one step, so this many cannot pass the next stop.
            let stop = self.plan.stops.get(self.next_stop).copied().unwrap_or(u64::MAX);
            let block;
            (block, events) =
                events.split_at((stop - self.steps).min(events.len().min(BLOCK) as u64) as usize);
            if !self.count_at_once(block, counters) {
                self.count_each(block, counters);
            }
            if self.steps == stop {
                self.stop();
            }
        }
    }

    /// Does nothing, and says so, if some event in the block needs a closer look.
    #[inline(always)]
    fn count_at_once<E: Copy + Into<u32>>(&mut self, block: &[E], counters: &Counters) -> bool {
        let Some(sums) = counters.sums(block).filter(|sums| sums[OTHERS] == 0) else {
            return false;
        };
        let lanes =
            || counters.lanes.iter().map(|&counter| counter as usize).zip(sums.map(u64::from));
        let rings = |slot: Slot, sum| slot.alarm.wrapping_sub(slot.count).wrapping_sub(1) < sum;
        if lanes().any(|(counter, sum)| rings(self.slots[counter], sum)) {
            return false;
        }
        for (counter, sum) in lanes() {
            self.slots[counter].count = self.slots[counter].count.saturating_add(sum);
        }
        self.steps += u64::from(sums[STEPS]);
        true
    }

    fn count_each<E: Copy + Into<u32>>(&mut self, block: &[E], counters: &Counters) {
        for &event in block {
            let event: u32 = event.into();
            let counter = counters.of(event);
            let slot = &mut self.slots[counter as usize];
            self.steps += u64::from(counter & 1);
            slot.count = slot.count.saturating_add(1);
            if slot.count != slot.alarm {
                continue;
            }
            // A path that training missed is rare, but a run that starts on one is something else.
            if counter == NEW || (counter == UNREACHED && self.steps == 1) {
                self.unfamiliar_function = counters.unfamiliar_entries.get(&event).cloned();
            }
            self.wake(counter);
        }
    }

    /// Takes a cost with its amount, or an observation.
    pub fn note(&mut self, symbol: Symbol, value: Value<'_>) {
        if let Value::Amount(amount) = value {
            let count = &mut self.slots[self.plan.counters[symbol.index()] as usize].count;
            *count = count.saturating_add(amount);
        } else if let Some(&Some(property)) = self.plan.observed.get(symbol.index()) {
            let reading = match &mut self.labels[property] {
                Some(buffer) => buffer.set(value).map(|_| Reading::Label(0)),
                None => as_number(value).map(Reading::Number),
            };
            let own = &mut self.progress[property];
            (own.value, own.started) = (reading.unwrap_or_default(), own.started + 1);
            self.news += u64::from(own.started == 1);
        }
    }

    /// Ends the run, so that every reading is final.
    pub fn finish(&mut self, outcome: Outcome) {
        self.outcome = Some(outcome);
    }

    /// The steps so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// A named cost so far, by its property, or else the steps.
    pub(crate) fn so_far(&self, property: usize) -> u64 {
        match self.plan.measures[property] {
            Measure::Total(counter) => self.slots[counter as usize].count,
            _ => self.steps,
        }
    }

    /// A number that changes whenever a property becomes known.
    pub fn news(&self) -> u64 {
        self.news
    }

    /// Whether [`Self::check`] passes. Unlike its error, this allocates nothing.
    pub fn is_of_known_code(&self) -> bool {
        self.unfamiliar_function.is_none()
    }

    /// Fails if the run has entered a new traced function, or started in one that training never did.
    pub fn check(&self) -> Result<(), Error> {
        self.unfamiliar_function.as_ref().map_or(Ok(()), |path| Err(Error::New(path.to_string())))
    }

    /// How many events so far have needed a closer look for this property's sake.
    #[cfg(feature = "store")]
    pub(crate) fn wakings(&self, property: usize) -> u64 {
        self.progress[property].wakings
    }

    /// What is known of each property.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        (0..self.progress.len()).map(|property| self.reading(property))
    }

    /// What is known of one property.
    pub fn reading(&self, property: usize) -> Reading {
        self.peek(property).map_label(|&label| Arc::new(label.to_owned()))
    }

    /// As [`Self::reading`], without allocating.
    pub(crate) fn peek(&self, property: usize) -> Reading<&str> {
        let has_ended = self.outcome.is_some();
        let Progress { value, started, .. } = &self.progress[property];
        let count = |&counter: &Counter| self.slots[counter as usize].count;
        let so_far =
            |count| if has_ended { Reading::Number(count as f64) } else { Reading::AtLeast(count) };
        match &self.plan.measures[property] {
            Measure::Observation { is_once: false, .. } if !has_ended => Reading::Unknown,
            measure if *value != Reading::Unknown => value.map_label(|&way| match measure {
                Measure::Branch(_, names) => names[way].as_str(),
                _ => self.labels[property].as_ref().map_or("", LabelBuffer::as_str),
            }),
            Measure::Steps => so_far(self.steps),
            Measure::Total(counter) | Measure::Trips(counter, _) => so_far(count(counter)),
            Measure::Length(_) if *started > 0 => so_far(self.steps + 1 - started),
            Measure::Time(_) if !has_ended => Reading::AtLeast(self.steps),
            // How far these have got says more than that they are at least so large.
            _ if !has_ended => Reading::Unknown,
            Measure::ByStep(counter, _) | Measure::Until(counter, _) => so_far(count(counter)),
            Measure::Time(_) | Measure::Length(_) => Reading::Number(f64::INFINITY),
            Measure::Branch(..) => Reading::Label(p2vlmc_monitor::NEVER),
            Measure::Outcome => {
                self.outcome.map_or(Reading::Unknown, |end| Reading::Label(end.name()))
            }
            Measure::Observation { .. } => Reading::Unknown,
        }
    }

    #[cold]
    fn wake(&mut self, counter: Counter) {
        let Self { plan, slots, progress, steps, .. } = self;
        for &property in &plan.waiting[counter as usize] {
            let (measure, own) = (&plan.measures[property], &mut progress[property]);
            let (Some(Span { start, ends, frame }), Reading::Unknown) =
                (measure.span(), &own.value)
            else {
                continue;
            };
            own.wakings += 1;
            let count = |&counter: &Counter| slots[counter as usize].count;
            // An exit still belongs to the call that it ends.
            let depth = frame.map_or(0, |[entry, exit]| {
                (count(&entry) + u64::from(exit == counter)).wrapping_sub(count(&exit))
            });
            let has_ended = match own.started {
                0 if counter == *start => {
                    (own.started, own.depth) = (*steps, depth);
                    ends.is_empty()
                }
                0 => continue,
                _ => depth == own.depth && ends.contains(&counter),
            };
            if !has_ended {
                for &end in ends {
                    let slot = &mut slots[end as usize];
                    slot.alarm = slot.count + 1;
                }
                continue;
            }
            self.news += 1;
            own.value = match measure {
                Measure::Until(of, _) | Measure::Trips(of, _) => Reading::Number(count(of) as f64),
                Measure::Length(_) => Reading::Number((*steps + 1 - own.started) as f64),
                Measure::Branch(_, names) => {
                    let way = ends.iter().take(names.len()).position(|&end| end == counter);
                    way.map_or(Reading::Unknown, Reading::Label)
                }
                _ => Reading::Number(*steps as f64),
            };
        }
    }

    fn stop(&mut self) {
        self.next_stop += 1;
        self.news += 1;
        for (measure, own) in self.plan.measures.iter().zip(&mut self.progress) {
            if let &Measure::ByStep(counter, step) = measure
                && step == self.steps
            {
                own.value = Reading::Number(self.slots[counter as usize].count as f64);
            }
        }
    }
}
