//! The expressions that a query or a table follows through a run.

use super::Simulator;
use super::tournament::Tournament;
use crate::code::{Address, Expr, Relation};
use crate::compile::Compiler;
use crate::error::{Fallible, Site};
use crate::machine::{EACH_DELAY, Followed, Line, Machine, STRIDES, nudge};
use crate::syntax::Node;
use std::collections::BTreeMap;

/// The fewest cases that are worth a switch.
const CASES: usize = 4;

pub struct Watch {
    pub expr: Expr,
    pub site: Site,
    pub interest: Interest,
}

/// What is wanted of an expression. It says when to look at one that is not linear in time.
#[derive(Clone, Copy, PartialEq)]
pub enum Interest {
    Truth,
    Extremes,
    /// Its extremes, and enough points between them to draw it.
    Drawing,
}

impl Watch {
    pub fn truth(compiler: &mut Compiler, node: &Node) -> Fallible<Self> {
        Ok(Self { expr: compiler.integer(node)?, site: node.site, interest: Interest::Truth })
    }

    pub fn number(compiler: &mut Compiler, node: &Node, interest: Interest) -> Fallible<Self> {
        Ok(Self { expr: compiler.number(node)?, site: node.site, interest })
    }
}

pub trait Observer {
    /// A watch follows this line from now on. Gives whether it is still of interest.
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool;

    /// The run has taken so many steps, and any change that they made is about to be seen.
    #[inline]
    fn count_steps(&mut self, _steps: u64, _now: f64) {}

    /// A curved number has this value now.
    fn sample(&mut self, watch: usize, now: f64, value: f64) -> bool {
        self.see(watch, now, Line::level(value))
    }

    /// All the watches that changed at a step or an alarm have been seen. Gives whether to stop.
    fn is_done(&mut self, now: f64) -> bool;
}

pub struct Watches {
    /// When each must be looked at again, even if no step comes.
    pub alarms: Tournament,
    /// The same for a bound on a cost that is not a straight line.
    pub cost_alarm: f64,
    /// Whether one is a curved number. That is looked at after each delay, and could be followed for ever.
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
        Self { alarms, cost_alarm: f64::INFINITY, has_curved_number: false, keys, switches }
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
        machine.begin_line();
        let line = match self.watches.keys[index] {
            Some((cell, value)) if machine.values[cell] != value => Line::level(0.0),
            _ => machine.line(&watch.expr),
        };
        let is_wanted = if machine.is_curved {
            let value = self.follow_curve(watch)?;
            observer.sample(index, self.machine.now, value)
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

    /// The value of a curved watch. It sets the horizon to when that must be looked at again.
    #[cold]
    fn follow_curve(&mut self, Watch { expr, site, interest }: &Watch) -> Fallible<f64> {
        let (machine, is_number) = (&mut self.machine, *interest != Interest::Truth);
        let next_point = match self.experiment.resolution {
            Some(step) if *interest == Interest::Drawing => {
                (machine.now / step + 1.001).floor() * step
            }
            _ => f64::INFINITY,
        };
        if is_number {
            self.watches.has_curved_number = true;
            machine.read(EACH_DELAY);
        }
        let evaluate = |machine: &mut Machine| machine.value(expr);
        let limit = next_point.min(self.experiment.bound.time() * (1.0 + 1e-9));
        let value =
            look_ahead(machine, &Followed { evaluate: &evaluate, is_number, site: *site }, limit);
        machine.fault().map(|()| value)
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
        machine.begin_line();
        let line = machine.line(&cost.expr);
        machine.fault()?;
        self.watches.cost_alarm = f64::INFINITY;
        if machine.is_curved || machine.horizon.is_finite() {
            return self.time_of_curve(cost, limit);
        }
        let time = match line.slope > 0.0 {
            true => line.since + (limit - line.value) / line.slope,
            false => f64::INFINITY,
        };
        let is_within = machine.compare(Relation::AT_MOST, line, Line::level(limit));
        Ok(is_within.then_some(time.max(machine.now)))
    }

    /// The same for a cost that is no straight line. The end is known only once it has come.
    #[cold]
    fn time_of_curve(&mut self, cost: &Watch, limit: f64) -> Fallible<Option<f64>> {
        let machine = &mut self.machine;
        let [is_within, is_below] = [Relation::AT_MOST, Relation::LESS].map(|relation| {
            Expr::Race(relation, Box::new([cost.expr.clone(), Expr::Const(limit)]))
        });
        let (is_within, evaluate) =
            (machine.holds(&is_within), |machine: &mut Machine| machine.value(&is_below));
        let followed = Followed { evaluate: &evaluate, is_number: false, site: cost.site };
        let has_come = look_ahead(machine, &followed, f64::INFINITY) == 0.0;
        if !has_come {
            self.watches.cost_alarm = machine.horizon;
        }
        machine.fault()?;
        Ok(is_within.then_some(if has_come { machine.now } else { f64::INFINITY }))
    }
}

/// The value of some code. It sets the horizon to a later time, before which that does not change.
fn look_ahead(machine: &mut Machine, followed: &Followed, limit: f64) -> f64 {
    let (value, ahead) = machine.follow(followed, limit.min(machine.flow.known_until()), STRIDES);
    machine.horizon = ahead.time().max(machine.now + nudge(machine.now));
    value
}
