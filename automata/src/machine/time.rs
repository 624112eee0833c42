//! Instants, stretches of time, and values that change with it.
//!
//! Sums of delays round: `(r + 1) + 2` need not be `r + 3`. Times that differ by under 2⁻⁴⁴ of their
//! size are therefore one instant, and a strict bound lies four times as far from its limit.

use crate::code::Relation;

pub(super) const PRECISION: f64 = 1.0 / (1u64 << 44) as f64;

/// A curve that has not changed by this time is taken never to. Much later, its powers would overflow.
pub const FAR: f64 = 1e20;

/// How much rounding a time or a value of this size may have.
#[inline]
pub fn tolerance(size: f64) -> f64 {
    size.abs() * PRECISION + 1e-30
}

/// How far a strict bound is from its limit.
#[inline]
pub fn nudge(time: f64) -> f64 {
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

    /// A time that is past its end, but at the same instant.
    pub(super) fn brink(self) -> f64 {
        self.to * (1.0 + PRECISION / 2.0)
    }

    /// The part in which a clock that rises, and meets a limit at some time, is so related to it.
    #[inline(always)]
    pub(super) fn narrow(mut self, relation: Relation, meeting: f64) -> Option<Self> {
        // In this order, a limit that is not a number is never met.
        let later = |time: f64| if time < self.from { self.from } else { time };
        let earlier = |time: f64| if self.to < time { self.to } else { time };
        // The usual two come first, since a jump through a table of all five is slower.
        if relation == Relation::AT_MOST {
            self.to = earlier(meeting);
        } else if relation == Relation::AT_LEAST {
            self.from = later(meeting);
        } else {
            let margin = if relation.allows(Relation::EQUAL) { 0.0 } else { nudge(meeting) };
            let (from, to) = (later(meeting + margin), earlier(meeting - margin));
            self.from = if relation.allows(Relation::LESS) { self.from } else { from };
            self.to = if relation.allows(Relation::GREATER) { self.to } else { to };
        }
        is_by(self.from, self.to).then_some(self)
    }

    #[inline]
    pub fn contains(self, time: f64) -> bool {
        is_by(self.from, time) && is_by(time, self.to)
    }
}

/// A value as a function of time.
///
/// It is kept as of its last change and not as of time 0, where a large value would round away the
/// digits of a small time.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Line {
    pub value: f64,
    pub slope: f64,
    /// When it had that value.
    pub since: f64,
}

impl Line {
    #[inline]
    pub const fn level(value: f64) -> Self {
        Self { value, slope: 0.0, since: 0.0 }
    }

    /// For a line that stands for a truth, and so is level.
    #[inline]
    pub fn holds(self) -> bool {
        self.value != 0.0
    }

    /// A clock that should show 5 does, and not 4.999999999999999.
    #[inline]
    pub fn at(self, time: f64) -> f64 {
        if self.slope == 0.0 {
            return self.value;
        }
        let value = self.unrounded_at(time);
        let whole = value as i64 as f64;
        let mut near = [whole, whole + 1f64.copysign(value)].into_iter();
        near.find(|near| (value - near).abs() <= tolerance(self.slope * time)).unwrap_or(value)
    }

    #[inline]
    fn unrounded_at(self, time: f64) -> f64 {
        self.value + self.slope * (time - self.since)
    }

    #[inline]
    pub(super) fn plus(self, other: Self, factor: f64) -> Self {
        let since = self.since.max(other.since);
        let value = self.unrounded_at(since) + factor * other.unrounded_at(since);
        Self { value, slope: self.slope + factor * other.slope, since }
    }

    /// The difference, which starts at zero if rounding by the time `now` could explain it.
    #[inline]
    pub(super) fn gap(self, other: Self, now: f64) -> Self {
        let gap = self.plus(other, -1.0);
        let (a, b) = (self.unrounded_at(gap.since), other.unrounded_at(gap.since));
        // The time at which two lines cross must not depend on when one asks.
        let time = if gap.slope == 0.0 { now } else { gap.since };
        let is_none = a == b || gap.value.abs() <= tolerance(time + a.abs().min(b.abs()));
        Self { value: if is_none { 0.0 } else { gap.value }, ..gap }
    }

    /// When it is zero. That is not finite for a level line.
    #[inline]
    pub(super) fn root(self) -> f64 {
        self.since - self.value / self.slope
    }

    pub(super) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let slope = if self.slope == 0.0 { 0.0 } else { change(self.slope) };
        Self { value: change(self.value), slope, ..self }
    }
}
