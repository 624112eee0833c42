//! The expressions that a query or a table follows through a run.

use super::Simulator;
use super::tournament::Tournament;
use crate::code::{Address, Expr, Relation};
use crate::compile::Compiler;
use crate::error::{Fallible, Site, fail};
use crate::machine::{EACH_DELAY, Grid, Line};
use crate::syntax::Node;
use std::collections::BTreeMap;

/// The fewest cases that are worth a switch.
const CASES: usize = 4;

pub struct Watch {
    pub expr: Expr,
    pub site: Site,
    pub is_condition: bool,
}

impl Watch {
    pub fn truth(compiler: &mut Compiler, node: &Node) -> Fallible<Self> {
        Ok(Self { expr: compiler.integer(node)?, site: node.site, is_condition: true })
    }

    pub fn number(compiler: &mut Compiler, node: &Node) -> Fallible<Self> {
        Ok(Self { expr: compiler.number(node)?, site: node.site, is_condition: false })
    }
}

pub trait Observer {
    /// A watch follows this line from now on. Gives whether it is still of interest.
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool;

    /// A curved watch has this value now.
    fn sample(&mut self, watch: usize, now: f64, value: f64) -> bool {
        self.see(watch, now, Line::level(value))
    }

    /// All the watches that changed at a step or an alarm have been seen. Gives whether to stop.
    fn is_done(&mut self, now: f64) -> bool;
}

pub struct Watches {
    /// When each must be looked at again, even if no step comes.
    pub alarms: Tournament,
    /// Whether one is being sampled.
    pub has_curves: bool,
    /// Whether one of those is a number, which could be sampled for ever.
    pub has_curved_number: bool,
    /// For a watch that is a case of a switch, the cell and its value.
    keys: Vec<Option<(usize, f64)>>,
    switches: Vec<Switch>,
}

/// Many watches such as `owner == 1`, `owner == 2`, … would all wake whenever `owner` changes.
/// Instead one reader follows the cell, and wakes only the cases of its new value.
struct Switch {
    cell: usize,
    /// Values, ascending, with their watches.
    cases: Vec<(f64, usize)>,
}

/// A cell, and the value that it must have for the expression to hold.
fn key(expr: &Expr) -> Option<(Address, f64)> {
    match expr {
        Expr::All(parts) => parts.iter().rev().find_map(key),
        Expr::Compare(Relation::EQUAL, sides) => match **sides {
            [Expr::Cell(cell), Expr::Const(value)] | [Expr::Const(value), Expr::Cell(cell)] => {
                Some((cell, value + 0.0)).filter(|_| !value.is_nan())
            }
            _ => None,
        },
        _ => None,
    }
}

impl Watches {
    pub fn new(watches: &[Watch]) -> Self {
        let mut by_cell = BTreeMap::<_, Vec<_>>::new();
        for (index, watch) in watches.iter().enumerate() {
            if let Some((cell, value)) = key(&watch.expr) {
                by_cell.entry(cell as usize).or_default().push((value, index));
            }
        }
        let (mut keys, mut switches) = (vec![None; watches.len()], Vec::new());
        for (cell, mut cases) in by_cell.into_iter().filter(|(_, cases)| cases.len() >= CASES) {
            cases.sort_by(|a, b| a.0.total_cmp(&b.0));
            cases.iter().for_each(|&(value, watch)| keys[watch] = Some((cell, value)));
            switches.push(Switch { cell, cases });
        }
        let alarms = Tournament::new(watches.len());
        Self { alarms, has_curves: false, has_curved_number: false, keys, switches }
    }

    /// The watches, then the switches.
    pub fn readers(&self) -> usize {
        self.keys.len() + self.switches.len()
    }
}

impl Simulator<'_> {
    #[inline]
    pub(super) fn watch(&mut self, reader: usize, observer: &mut impl Observer) -> Fallible<()> {
        let index = reader - self.first_watch();
        self.machine.begin_watch(reader);
        let Some(watch) = self.experiment.watches.get(index) else {
            self.switch(index - self.watches.keys.len());
            return Ok(());
        };
        let machine = &mut self.machine;
        (machine.horizon, machine.is_curved) = (f64::INFINITY, false);
        let line = match self.watches.keys[index] {
            Some((cell, value)) if machine.values[cell] != value => Line::level(0.0),
            _ => machine.line(&watch.expr),
        };
        let is_wanted = if machine.is_curved {
            self.prepare_to_sample(watch)?;
            observer.sample(index, self.machine.now, line.at(self.machine.now))
        } else {
            machine.fault()?;
            observer.see(index, machine.now, line)
        };
        let machine = &mut self.machine;
        if !is_wanted {
            machine.readers.retire(reader);
            machine.horizon = f64::INFINITY;
        }
        self.watches.alarms.set(index, machine.horizon);
        Ok(())
    }

    /// Has a curved watch looked at after each delay, and along the grid.
    #[cold]
    fn prepare_to_sample(&mut self, watch: &Watch) -> Fallible<()> {
        let machine = &mut self.machine;
        let next = if watch.is_condition { Grid::next_for_condition } else { Grid::next };
        machine.horizon = machine.horizon.min(next(machine.grid, machine.now));
        (self.watches.has_curves, machine.has_sampled) = (true, true);
        self.watches.has_curved_number |= !watch.is_condition;
        machine.read(EACH_DELAY);
        machine.fault()
    }

    fn switch(&mut self, index: usize) {
        let (first, Switch { cell, cases }) = (self.first_watch(), &self.watches.switches[index]);
        let value = self.machine.read(*cell);
        let from = &cases[cases.partition_point(|case| case.0 < value)..];
        for case in from.iter().take_while(|case| case.0 == value) {
            self.machine.readers.wake(first + case.1);
        }
    }

    /// When a cost will reach its limit at the present rates. Nothing if it is past it.
    pub(super) fn time_of(&mut self, cost: &Watch, limit: f64) -> Fallible<Option<f64>> {
        let machine = &mut self.machine;
        machine.begin_look();
        (machine.horizon, machine.is_curved) = (f64::INFINITY, false);
        let line = machine.line(&cost.expr);
        machine.fault()?;
        if machine.is_curved || machine.horizon.is_finite() {
            fail!(cost.site, "in a bound, running clocks may only be added and scaled");
        }
        let time = match line.slope > 0.0 {
            true => line.since + (limit - line.value) / line.slope,
            false => f64::INFINITY,
        };
        let is_within = machine.compare(Relation::AT_MOST, line, Line::level(limit));
        Ok(is_within.then_some(time.max(machine.now)))
    }
}
