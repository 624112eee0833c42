//! What a query learns from one run.

use crate::machine::Line;
use crate::simulator::Observer;

#[derive(Clone, Copy)]
pub enum Temporal {
    Eventually,
    Always,
    Until,
}

/// A formula over one watch, or two for `U`, and what is known of it in this run.
#[derive(Clone, Copy)]
pub struct Formula {
    temporal: Temporal,
    first_watch: usize,
    truths: [bool; 2],
    /// Whether it holds, and since when that is known.
    decided: Option<(bool, f64)>,
}

impl Formula {
    pub fn new(temporal: Temporal, first_watch: usize) -> Self {
        Self { temporal, first_watch, truths: [false; 2], decided: None }
    }

    /// At the end of a run.
    pub fn holds(&self) -> bool {
        self.decided.map_or(matches!(self.temporal, Temporal::Always), |(holds, _)| holds)
    }

    /// When it was met, if that was before the end.
    pub fn time(&self) -> Option<f64> {
        self.decided.and_then(|(holds, time)| holds.then_some(time))
    }
}

impl Observer for Formula {
    #[inline]
    fn see(&mut self, watch: usize, _: f64, line: Line) -> bool {
        self.truths[watch - self.first_watch] = line.holds();
        self.decided.is_none()
    }

    #[inline]
    fn is_done(&mut self, now: f64) -> bool {
        let holds = match (self.temporal, self.truths) {
            _ if self.decided.is_some() => return true,
            (Temporal::Eventually, [true, _]) | (Temporal::Until, [_, true]) => true,
            (Temporal::Always | Temporal::Until, [false, _]) => false,
            _ => return false,
        };
        self.decided = Some((holds, now));
        true
    }
}

/// A formula and a condition, whose watches come second.
pub struct Conditional {
    pub formula: Formula,
    pub condition: Formula,
}

impl Observer for Conditional {
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool {
        match watch < self.condition.first_watch {
            true => self.formula.see(watch, now, line),
            false => self.condition.see(watch, now, line),
        }
    }

    fn is_done(&mut self, now: f64) -> bool {
        let is_decided = self.formula.is_done(now);
        self.condition.is_done(now) && (is_decided || !self.condition.holds())
    }
}

/// The greatest value of one watch. A line is greatest at one of its ends.
#[derive(Clone, Copy)]
pub struct Greatest {
    line: Line,
    value: f64,
}

impl Greatest {
    /// `max` passes over NaN, so that is also the value when there has been none.
    pub const NONE: Self = Self { line: Line::level(f64::NAN), value: f64::NAN };

    pub fn until(&self, now: f64) -> f64 {
        self.value.max(self.line.at(now))
    }
}

impl Observer for Greatest {
    #[inline]
    fn see(&mut self, _: usize, now: f64, line: Line) -> bool {
        *self = Self { value: self.until(now).max(line.at(now)), line };
        true
    }

    #[inline]
    fn is_done(&mut self, _: f64) -> bool {
        false
    }
}
