//! Clocks, and what expressions over them do while time passes.
//!
//! A clock is a [`Line`] in three cells: the value that it was last given, its rate, and the time of
//! that. So a delay writes nothing, and the time at which `x >= 5` starts to hold is one sum.

use super::Machine;
use super::time::{Line, is_by, nudge};
use crate::code::{Expr, Operator, Relation};
use crate::error::Site;
use std::mem::take;

/// The cells of a clock that has not been touched.
pub const FRESH_CLOCK: [f64; 3] = [0.0, 1.0, 0.0];

impl Machine {
    /// A clock, for a reader that need not be woken when it changes.
    #[inline(always)]
    pub fn clock_at(&self, address: usize) -> Line {
        let cells = &self.values[address..address + FRESH_CLOCK.len()];
        Line { value: cells[0], slope: cells[1], since: cells[2] }
    }

    #[inline]
    pub(super) fn clock(&mut self, address: &Expr) -> Line {
        let address = self.address(address);
        self.read(address);
        let line = self.clock_at(address);
        if line.slope.is_nan() { Line::level(self.driven_clock(line.since)) } else { line }
    }

    pub(super) fn clock_value(&mut self, address: &Expr) -> f64 {
        let line = self.clock(address);
        self.is_curved |= line.slope != 0.0;
        line.at(self.now)
    }

    #[inline]
    pub(super) fn set_clock(&mut self, address: usize, value: f64, site: Site) {
        if !self.may_write {
            self.forbid(address, site);
        } else if !value.is_finite() {
            self.fail(site, format_args!("a clock cannot be set to {value}"));
        } else {
            self.restart_clock(address, value);
        }
    }

    /// Sets a clock, unchecked.
    #[inline]
    pub fn restart_clock(&mut self, address: usize, value: f64) {
        self.values[address + 2] = self.now;
        self.set(address, value);
    }

    pub fn set_rate(&mut self, address: usize, rate: f64) {
        let line = self.clock_at(address);
        if line.slope != rate {
            self.values[address + 1] = rate;
            self.restart_clock(address, line.at(self.now));
        }
    }

    /// An expression from now to the horizon, unless it turns out to be curved.
    #[inline]
    pub fn line(&mut self, expr: &Expr) -> Line {
        use Expr::{Arithmetic, Choose, Clock, Sum};
        match expr {
            Clock(_) | Sum(_) | Choose(_) | Arithmetic(..) => self.sloping_line(expr),
            _ => Line::level(self.value(expr)),
        }
    }

    fn sloping_line(&mut self, expr: &Expr) -> Line {
        match expr {
            Expr::Clock(address) => self.clock(address),
            Expr::Sum(parts) => {
                parts.iter().fold(Line::default(), |sum, part| sum.plus(self.line(part), 1.0))
            }
            Expr::Choose(parts) => {
                let chosen = if self.holds(&parts[0]) { &parts[1] } else { &parts[2] };
                self.line(chosen)
            }
            Expr::Arithmetic(operator, site, operands) => {
                let (a, b) = (self.line(&operands[0]), self.line(&operands[1]));
                if self.is_probing {
                    self.probe_operator(*operator, a.at(self.now), b.at(self.now));
                }
                match operator {
                    Operator::Add => a.plus(b, 1.0),
                    Operator::Subtract => a.plus(b, -1.0),
                    Operator::Multiply if b.slope == 0.0 => a.map(|part| part * b.value),
                    Operator::Multiply if a.slope == 0.0 => b.map(|part| part * a.value),
                    Operator::Divide if b.slope == 0.0 => a.map(|part| part / b.value),
                    Operator::Min | Operator::Max if a.slope != 0.0 || b.slope != 0.0 => {
                        let is_less = self.compare(Relation::LESS, a, b);
                        if is_less == (*operator == Operator::Min) { a } else { b }
                    }
                    Operator::Distance if a.slope != b.slope => {
                        match self.compare(Relation::LESS, a, b) {
                            true => b.plus(a, -1.0),
                            false => a.plus(b, -1.0),
                        }
                    }
                    _ => {
                        self.is_curved |= a.slope != 0.0 || b.slope != 0.0;
                        Line::level(self.apply(*operator, a.at(self.now), b.at(self.now), *site))
                    }
                }
            }
            _ => Line::level(self.value(expr)),
        }
    }

    #[inline(never)]
    pub(super) fn race(&mut self, relation: Relation, operands: &[Expr; 2]) -> bool {
        let outside = (take(&mut self.is_curved), take(&mut self.has_drawn));
        let (a, b) = (self.line(&operands[0]), self.line(&operands[1]));
        let (is_curved, is_random) = (self.is_curved, self.has_drawn);
        (self.is_curved, self.has_drawn) = (is_curved | outside.0, is_random | outside.1);
        if is_curved {
            let values = [a, b].map(|line| line.at(self.now));
            return self.compare_curves(relation, operands, values, !is_random);
        }
        self.compare(relation, a, b)
    }

    /// Compares two lines now, and lowers the horizon to where they meet, or to just after.
    pub fn compare(&mut self, relation: Relation, a: Line, b: Line) -> bool {
        // A line may come from a function's variable, which a curve has gone into.
        if self.is_probing {
            self.probe_gap(a.at(self.now), b.at(self.now), 0.0);
        }
        let gap = a.gap(b, self.now);
        let meeting = gap.root();
        if !meeting.is_finite() {
            return relation.holds(gap.value, 0.0);
        }
        if !is_by(meeting, self.now) {
            self.horizon = self.horizon.min(meeting);
            relation.holds(0.0, gap.slope)
        } else if is_by(self.now, meeting) {
            self.horizon = self.horizon.min(meeting + nudge(meeting));
            relation.allows(Relation::EQUAL)
        } else {
            relation.holds(gap.slope, 0.0)
        }
    }
}
