//! Clocks, and what expressions over them do while time passes.
//!
//! A clock is two cells, `offset` and `rate`, and shows `offset + rate × now`. So a delay writes
//! nothing, and the time at which `x >= 5` starts to hold is one subtraction.
//!
//! Sums of delays round: `(r + 1) + 2` need not be `r + 3`. Times that differ by under 2⁻⁴⁴ of their
//! size are therefore one instant, and a strict bound lies four times as far from its limit.

use super::Machine;
use crate::code::{Expr, Operator, Relation};
use crate::error::Site;
use crate::network::{Clause, Condition};

pub const NOT_LINEAR: &str = "this cannot be followed while time passes: running clocks may only be added, scaled and compared";
const PRECISION: f64 = 1.0 / (1u64 << 44) as f64;

#[inline]
fn tolerance(time: f64) -> f64 {
    time.abs() * PRECISION + 1e-30
}

/// How far a strict bound is from its limit.
#[inline]
fn nudge(time: f64) -> f64 {
    (4.0 * tolerance(time)).min(f64::MAX)
}

/// Whether `time` comes no later than the instant of `limit`. One of them is not negative.
#[inline]
pub fn is_by(time: f64, limit: f64) -> bool {
    time <= limit * (1.0 + PRECISION)
}

/// A time or a duration that ends at `end`, without the rounding that makes 0.3 into
/// 0.30000000000000004. A table of fixed durations would otherwise seem to vary.
#[inline]
pub fn tidy(time: f64, end: f64) -> f64 {
    let round = (time * 1e6 + 0.5) as i64 as f64 / 1e6;
    if (round - time).abs() <= 2.0 * nudge(end) { round } else { time }
}

/// A closed interval of time.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: f64,
    pub to: f64,
}

impl Span {
    /// The first time outside it.
    pub fn after(self) -> f64 {
        self.to + nudge(self.to)
    }

    /// The part in which a clock that rises, and meets a limit at some time, is so related to it.
    #[inline(always)]
    fn narrow(mut self, relation: Relation, meeting: f64) -> Option<Self> {
        // In this order, a limit that is not a number is never met.
        let later = |time: f64| if time < self.from { self.from } else { time };
        let earlier = |time: f64| if self.to < time { self.to } else { time };
        match relation {
            Relation::AT_LEAST => self.from = later(meeting),
            Relation::AT_MOST => self.to = earlier(meeting),
            Relation::GREATER => self.from = later(meeting + nudge(meeting)),
            Relation::LESS => self.to = earlier(meeting - nudge(meeting)),
            _ => (self.from, self.to) = (later(meeting), earlier(meeting)),
        }
        is_by(self.from, self.to).then_some(self)
    }

    #[inline]
    pub fn contains(self, time: f64) -> bool {
        is_by(self.from, time) && is_by(time, self.to)
    }
}

/// A value as a function of time.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Line {
    pub offset: f64,
    pub slope: f64,
}

impl Line {
    #[inline]
    pub fn level(offset: f64) -> Self {
        Self { offset, slope: 0.0 }
    }

    /// A clock that should show 5 does, and not 4.999999999999999.
    #[inline]
    pub fn at(self, time: f64) -> f64 {
        if self.slope == 0.0 {
            return self.offset;
        }
        let value = self.offset + self.slope * time;
        let whole = value as i64 as f64;
        let mut near = [whole, whole + 1f64.copysign(value)].into_iter();
        near.find(|near| (value - near).abs() <= tolerance(self.slope * time)).unwrap_or(value)
    }

    fn plus(self, other: Self, factor: f64) -> Self {
        Self {
            offset: self.offset + factor * other.offset,
            slope: self.slope + factor * other.slope,
        }
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let slope = if self.slope == 0.0 { 0.0 } else { change(self.slope) };
        Self { offset: change(self.offset), slope }
    }
}

impl Machine {
    #[inline]
    fn clock(&mut self, address: &Expr) -> Line {
        let address = self.address(address);
        Line { offset: self.read(address), slope: self.values[address + 1] }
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
            self.set(address, value - self.values[address + 1] * self.now);
        }
    }

    pub fn set_rate(&mut self, address: usize, rate: f64) {
        let line = Line { offset: self.values[address], slope: self.values[address + 1] };
        if line.slope != rate {
            self.values[address + 1] = rate;
            self.set(address, line.at(self.now) - rate * self.now);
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
                match operator {
                    Operator::Add => a.plus(b, 1.0),
                    Operator::Subtract => a.plus(b, -1.0),
                    Operator::Multiply if b.slope == 0.0 => a.map(|part| part * b.offset),
                    Operator::Multiply if a.slope == 0.0 => b.map(|part| part * a.offset),
                    Operator::Divide if b.slope == 0.0 => a.map(|part| part / b.offset),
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
        let (a, b) = (self.line(&operands[0]), self.line(&operands[1]));
        self.compare(relation, a, b)
    }

    /// Compares two lines now, and lowers the horizon to where they meet, or to just after.
    pub fn compare(&mut self, relation: Relation, a: Line, b: Line) -> bool {
        let gap = a.plus(b, -1.0);
        let meeting = -gap.offset / gap.slope;
        if !meeting.is_finite() {
            let slack = tolerance(self.now + a.offset.abs().min(b.offset.abs()));
            let is_equal = gap.offset.abs() <= slack;
            return relation.holds(if is_equal { b.offset } else { a.offset }, b.offset);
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

    /// Whether a condition holds now.
    pub fn meets(&mut self, condition: &Condition) -> bool {
        condition.clauses.iter().all(|clause| match clause {
            Clause::Holds(expr) => self.holds(expr),
            _ => {
                let (clock, relation, limit) = self.sides(clause);
                self.compare(relation, clock, Line::level(limit))
            }
        })
    }

    /// The first stretch of a span in which a condition will hold, if no step comes first.
    #[inline(always)]
    pub fn first_span(&mut self, condition: &Condition, mut span: Span) -> Option<Span> {
        if condition.is_intricate {
            return self.search(condition, span);
        }
        for clause in &condition.clauses {
            match *clause {
                Clause::Own { clock, relation, limit } if self.values[clock + 1] == 1.0 => {
                    span = span.narrow(relation, limit - self.values[clock])?;
                }
                Clause::Holds(ref expr) => self.holds(expr).then_some(())?,
                _ => span = self.bound(clause, span)?,
            }
        }
        Some(span)
    }

    fn bound(&mut self, clause: &Clause, span: Span) -> Option<Span> {
        let (clock, relation, limit) = self.sides(clause);
        let meeting = (limit - clock.offset) / clock.slope;
        match clock.slope {
            0.0 => self.compare(relation, clock, Line::level(limit)).then_some(span),
            0.0.. => span.narrow(relation, meeting),
            _ => span.narrow(relation.flipped(), meeting),
        }
    }

    /// Any clause, as a comparison of a line with a number.
    #[inline(always)]
    fn sides(&mut self, clause: &Clause) -> (Line, Relation, f64) {
        match *clause {
            Clause::Holds(ref expr) => (Line::level(self.holds(expr).into()), Relation::EQUAL, 1.0),
            Clause::Bound { ref clock, relation, ref limit } => {
                (self.clock(clock), relation, self.value(limit))
            }
            Clause::Own { clock, relation, limit } => (
                Line { offset: self.values[clock], slope: self.values[clock + 1] },
                relation,
                limit,
            ),
        }
    }

    /// Walks from horizon to horizon.
    #[cold]
    fn search(&mut self, condition: &Condition, within: Span) -> Option<Span> {
        let (now, mut found) = (std::mem::replace(&mut self.now, within.from), None);
        while self.now.is_finite() && is_by(self.now, within.to) && self.spend(100, condition.site)
        {
            (self.horizon, self.is_curved) = (f64::INFINITY, false);
            let holds = self.meets(condition);
            if !is_by(within.to, now) {
                self.require_linear(condition.site);
            }
            if holds {
                found.get_or_insert(Span { from: self.now, to: within.to });
            } else if let Some(span) = &mut found {
                span.to = (self.now - nudge(self.now)).max(span.from);
                break;
            }
            self.now = self.horizon;
        }
        self.now = now;
        found
    }

    #[inline]
    pub fn require_linear(&mut self, site: Site) {
        if self.is_curved {
            self.fail(site, format_args!("{NOT_LINEAR}"));
        }
    }
}
