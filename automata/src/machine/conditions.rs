//! When guards and invariants hold.

use super::Machine;
use super::time::{Line, Span, is_by, nudge};
use crate::code::Relation;
use crate::network::{Clause, Condition};

impl Machine {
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
                Clause::Own { clock, relation, limit } => match self.clock_at(clock) {
                    Line { value, slope: 1.0, since } => {
                        span = span.narrow(relation, since + (limit - value))?;
                    }
                    _ => span = self.bound(clause, span)?,
                },
                Clause::Holds(ref expr) => self.holds(expr).then_some(())?,
                Clause::Bound { .. } => span = self.bound(clause, span)?,
            }
        }
        Some(span)
    }

    fn bound(&mut self, clause: &Clause, span: Span) -> Option<Span> {
        let (clock, relation, limit) = self.sides(clause);
        let gap = clock.gap(Line::level(limit), self.now);
        match gap.slope {
            0.0 => relation.holds(gap.value, 0.0).then_some(span),
            0.0.. => span.narrow(relation, gap.root()),
            _ => span.narrow(relation.flipped(), gap.root()),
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
            Clause::Own { clock, relation, limit } => (self.clock_at(clock), relation, limit),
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
}
