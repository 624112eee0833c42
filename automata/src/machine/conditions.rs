//! When guards and invariants hold.

use super::Machine;
use super::time::{Line, Span, is_by, nudge};
use crate::network::{Clause, Condition};

impl Machine {
    /// Whether a condition holds now.
    pub fn meets(&mut self, condition: &Condition) -> bool {
        condition.clauses.iter().all(|clause| match *clause {
            Clause::Holds(ref expr) => self.holds(expr),
            Clause::Shared { cell, relation, limit } => relation.holds(self.read(cell), limit),
            Clause::Bound { ref clock, relation, ref limit } => {
                let (clock, limit) = (self.clock(clock), self.value(limit));
                self.compare(relation, clock, Line::level(limit))
            }
            Clause::Own { clock, relation, limit } => {
                self.compare(relation, self.clock_at(clock), Line::level(limit))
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
            // A jump through a table of all four kinds is mispredicted more often than these tests.
            if let Clause::Own { clock, relation, limit } = *clause
                && let Line { value, slope: 1.0, since } = self.clock_at(clock)
            {
                span = span.narrow(relation, since + (limit - value))?;
            } else if let Clause::Shared { cell, relation, limit } = *clause {
                relation.holds(self.read(cell), limit).then_some(())?;
            } else if let Clause::Holds(expr) = clause {
                self.holds(expr).then_some(())?;
            } else {
                span = self.restrict(clause, span)?;
            }
        }
        Some(span)
    }

    /// The part of a span in which a clause holds.
    #[inline(never)]
    fn restrict(&mut self, clause: &Clause, span: Span) -> Option<Span> {
        let (clock, relation, limit) = match *clause {
            Clause::Holds(ref expr) => return self.holds(expr).then_some(span),
            Clause::Shared { cell, relation, limit } => {
                return relation.holds(self.read(cell), limit).then_some(span);
            }
            Clause::Bound { ref clock, relation, ref limit } => {
                (self.clock(clock), relation, self.value(limit))
            }
            Clause::Own { clock, relation, limit } => (self.clock_at(clock), relation, limit),
        };
        let gap = clock.gap(Line::level(limit), self.now);
        match gap.slope {
            0.0 => relation.holds(gap.value, 0.0).then_some(span),
            0.0.. => span.narrow(relation, gap.root()),
            _ => span.narrow(relation.flipped(), gap.root()),
        }
    }

    /// Walks from horizon to horizon, and along a grid where the condition is curved.
    #[cold]
    fn search(&mut self, condition: &Condition, within: Span) -> Option<Span> {
        let now = std::mem::replace(&mut self.now, within.from);
        let (mut found, mut last_sample) = (None::<Span>, None);
        while self.now.is_finite() && is_by(self.now, within.to) && self.spend(100, condition.site)
        {
            (self.horizon, self.is_curved) = (f64::INFINITY, false);
            let (time, holds) = (self.now, self.meets(condition));
            let (mut next, is_sample) = (self.horizon, self.is_curved && !is_by(within.to, now));
            if is_sample {
                self.has_sampled = true;
                next = next.min(self.grid.after(time, now, within));
            }
            if holds != found.is_some() {
                let change = match last_sample {
                    Some(from) => self.bisect(condition, Span { from, to: time }, holds),
                    None => Span { from: time - nudge(time), to: time },
                };
                if let Some(span) = &mut found {
                    span.to = change.from.max(span.from);
                    break;
                }
                found = Some(Span { from: change.to, to: within.to });
            }
            (self.now, last_sample) = (next, is_sample.then_some(time));
        }
        self.now = now;
        found
    }

    /// Narrows a span, at whose ends a condition differs, to two neighbouring times.
    fn bisect(&mut self, condition: &Condition, mut span: Span, holds_at_end: bool) -> Span {
        loop {
            self.now = span.from.midpoint(span.to);
            if !(span.from < self.now && self.now < span.to && self.spend(100, condition.site)) {
                return span;
            }
            match self.meets(condition) == holds_at_end {
                true => span.to = self.now,
                false => span.from = self.now,
            }
        }
    }
}
