//! The memory of a run, and the evaluation of compiled code in it.
//!
//! Evaluation never returns an error. The first fault is kept, takes away the fuel that loops and
//! calls need, and is looked at once in a step.

mod chebyshev;
mod clocks;
mod conditions;
mod curves;
mod evaluate;
mod flow;
mod readers;
mod time;

pub use clocks::FRESH_CLOCK;
pub use curves::{Followed, STRIDES};
pub use flow::Equation;
pub use readers::Readers;
pub use time::{Line, Span, is_by, nudge, tidy, tolerance};

use crate::code::Address;
use crate::error::{Fallible, Fault, Site};
use crate::limits;
use p2vlmc::RunRng;
use std::fmt;
use std::sync::Arc;

/// A cell that each step writes, for readers that must look again whatever it did.
pub const EACH_STEP: usize = 0;
/// The same for each delay.
pub const EACH_DELAY: usize = 1;

/// Who can see a cell change.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Visibility {
    Constant,
    /// A function's variable.
    Local,
    /// A process's variable or location. Only the process's own moves change it.
    Process,
    Global,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub low: f64,
    pub high: f64,
    pub visibility: Visibility,
}

impl Slot {
    /// Zero, or the nearest value in range.
    pub fn default_value(self) -> f64 {
        0f64.clamp(self.low, self.high)
    }
}

#[derive(Clone)]
pub struct Machine {
    pub values: Vec<f64>,
    slots: Vec<Slot>,
    /// The first address of each variable, ascending.
    names: Vec<(Address, Arc<str>)>,
    pub readers: Readers,
    /// Whether a reader is to be woken by what it reads.
    is_noting: bool,
    may_write: bool,
    pub now: f64,
    /// Lowered by evaluation to the next time at which a comparison of clocks may change.
    pub horizon: f64,
    /// Set by evaluation when a running clock is used other than linearly.
    pub is_curved: bool,
    /// Set by evaluation when it draws a random number.
    pub has_drawn: bool,
    /// Lowered by a search to the time past which it has not looked.
    pub unseen: f64,
    /// How many looks ahead a search may take.
    pub effort: u32,
    pub strides_left: u64,
    pub flow: flow::Flow,
    /// Whether evaluation leaves [probes](curves).
    is_probing: bool,
    /// Whether a comparison of curves is looking at the two ends of its instant.
    is_blurring: bool,
    probes: Vec<curves::Probe>,
    /// While probing, the last sum or difference, with how much rounding it may have.
    last_sum: (f64, f64),
    samples: curves::Samples,
    /// While it is set, this fixes each random number.
    held_seed: Option<u64>,
    pub rng: RunRng,
    arguments: Vec<f64>,
    fuel: u64,
    fault: Option<Fault>,
}

impl Machine {
    pub fn new() -> Self {
        Self {
            values: vec![0.0; 2],
            slots: vec![Slot { low: 0.0, high: 0.0, visibility: Visibility::Global }; 2],
            names: vec![(0, "".into())],
            readers: Readers::default(),
            is_noting: false,
            may_write: true,
            now: 0.0,
            horizon: f64::INFINITY,
            is_curved: false,
            has_drawn: false,
            unseen: f64::INFINITY,
            effort: 1,
            strides_left: u64::MAX,
            flow: flow::Flow::default(),
            is_probing: false,
            is_blurring: false,
            probes: Vec::new(),
            last_sum: (0.0, 0.0),
            samples: Default::default(),
            held_seed: None,
            rng: RunRng::new(0, 0),
            arguments: Vec::new(),
            fuel: limits::WORK_PER_STEP,
            fault: None,
        }
    }

    /// Starts a variable, whose cells follow.
    pub fn name_next(&mut self, name: &str) -> Address {
        self.names.push((self.values.len() as Address, name.into()));
        self.values.len() as Address
    }

    pub fn push(&mut self, slot: Slot, value: f64) {
        self.slots.push(slot);
        self.values.push(value);
    }

    pub fn visibility(&self, address: Address) -> Visibility {
        self.slots[address as usize].visibility
    }

    /// The least and the greatest value of a cell.
    pub fn range(&self, address: Address) -> [f64; 2] {
        let Slot { low, high, .. } = self.slots[address as usize];
        [low, high]
    }

    /// Whether a value is in a cell's range.
    pub fn admits(&self, address: Address, value: f64) -> bool {
        let [low, high] = self.range(address);
        (low..=high).contains(&value)
    }

    /// The variable that holds a cell, and its cells.
    pub fn variable(&self, address: Address) -> (&str, std::ops::Range<Address>) {
        let next = self.names.partition_point(|name| name.0 <= address);
        let end = self.names.get(next).map_or(self.values.len() as Address, |name| name.0);
        let (start, name) = &self.names[next - 1];
        (name, *start..end)
    }

    /// What follows is an update.
    #[inline]
    pub fn begin_update(&mut self) {
        (self.is_noting, self.may_write) = (false, true);
    }

    /// What follows is evaluated once, and must change nothing.
    #[inline]
    pub fn begin_look(&mut self) {
        (self.is_noting, self.may_write) = (false, false);
    }

    /// What follows must change nothing, and its reader is woken when its value may have changed.
    #[inline]
    pub fn begin_watch(&mut self, reader: usize) {
        self.readers.begin(reader);
        (self.is_noting, self.may_write) = (true, false);
    }

    /// Forgets what the last evaluation found out about time and chance.
    #[inline]
    pub fn begin_line(&mut self) {
        (self.horizon, self.is_curved, self.has_drawn) = (f64::INFINITY, false, false);
    }

    /// Gives what has been spent.
    #[inline]
    pub fn refuel(&mut self) -> u64 {
        limits::WORK_PER_STEP - std::mem::replace(&mut self.fuel, limits::WORK_PER_STEP)
    }

    /// Takes the first fault since the last call.
    #[inline]
    pub fn fault(&mut self) -> Fallible<()> {
        if self.fault.is_none() { Ok(()) } else { self.fault.take().map_or(Ok(()), Err) }
    }

    #[cold]
    pub fn fail(&mut self, site: Site, message: fmt::Arguments) -> f64 {
        self.fault.get_or_insert_with(|| site.fault(message));
        self.fuel = 0;
        0.0
    }

    /// Whether there is fuel for this much work.
    #[inline]
    pub fn spend(&mut self, work: u64, site: Site) -> bool {
        if self.fuel <= work {
            let limit = limits::WORK_PER_STEP;
            self.fail(site, format_args!("an endless loop? One step took over {limit} operations"));
            return false;
        }
        self.fuel -= work;
        true
    }

    #[inline(always)]
    pub fn read(&mut self, address: usize) -> f64 {
        if self.is_noting && self.slots[address].visibility > Visibility::Local {
            self.readers.note_read(address);
        }
        self.values[address]
    }

    #[inline(always)]
    fn write(&mut self, address: usize, value: f64, site: Site) {
        let slot = self.slots[address];
        // A double may be NaN.
        if !(slot.low <= value && value <= slot.high) && slot.low.is_finite() {
            return self.reject(address, value, site);
        }
        if slot.visibility <= Visibility::Local {
            self.values[address] = value;
        } else if !self.may_write {
            self.forbid(address, site);
        } else {
            self.change(address, value);
        }
    }

    /// Writes a cell, unchecked, and wakes nobody if it had that value.
    #[inline(always)]
    pub fn change(&mut self, address: usize, value: f64) {
        if self.values[address] != value {
            self.set(address, value);
        }
    }

    /// Writes a cell, unchecked.
    #[inline]
    pub fn set(&mut self, address: usize, value: f64) {
        self.values[address] = value;
        self.readers.note_write(address);
    }

    #[cold]
    fn reject(&mut self, address: usize, value: f64, site: Site) {
        let Slot { low, high, .. } = self.slots[address];
        let name = self.variable(address as Address).0.to_owned();
        self.fail(
            site,
            format_args!("{value} is out of range for `{name}`, which is {low} to {high}"),
        );
    }

    #[cold]
    fn forbid(&mut self, address: usize, site: Site) {
        let name = self.variable(address as Address).0.to_owned();
        self.fail(site, format_args!("only an update may change `{name}`, not a guard or a query"));
    }
}
