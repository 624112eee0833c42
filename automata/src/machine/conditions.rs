//! When guards and invariants hold.

use super::Machine;
use super::curves::{Ahead, Followed, STRIDES};
use super::time::{Line, Span, is_by, nudge};
use crate::network::{Clause, Condition};

/// With the least effort, a search follows a curved condition through this many changes.
const LOOKS_PER_EFFORT: u32 = 16;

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

    /// Walks from each time at which the condition may change to the next. Where it gives up before the
    /// end of the span, it lowers `unseen`.
    #[cold]
    fn search(&mut self, condition: &Condition, within: Span) -> Option<Span> {
        let evaluate = |machine: &mut Self| f64::from(machine.meets(condition));
        let followed = Followed { evaluate: &evaluate, is_number: false, site: condition.site };
        let now = std::mem::replace(&mut self.now, within.from);
        // A guard may start to hold just as the invariant ends, and rounding must not hide that.
        let (known, brink) = (self.flow.known_until(), within.brink());
        let (mut found, mut looks) = (None::<Span>, LOOKS_PER_EFFORT * self.effort);
        while self.now.is_finite() && is_by(self.now, within.to) && self.spend(100, condition.site)
        {
            let time = self.now;
            if time > known || looks == 0 {
                self.unseen = self.unseen.min(time).min(known);
                break;
            }
            self.begin_line();
            let (mut holds, mut next) = (self.meets(condition), self.horizon);
            if self.is_curved {
                self.hold_draws();
                let (value, ahead) = self.follow(&followed, known.min(brink), STRIDES);
                (holds, looks) = (value != 0.0, looks - 1);
                next = match ahead {
                    Ahead::Unseen(time) if time >= brink => f64::INFINITY,
                    Ahead::Unseen(time) if time >= known => known.next_up(),
                    ahead => ahead.time(),
                };
            }
            match &mut found {
                Some(span) if !holds => {
                    span.to = (time - nudge(time)).max(span.from);
                    break;
                }
                None if holds && condition.is_urgent => {
                    found = Some(Span { from: time, to: time });
                    break;
                }
                None if holds => found = Some(Span { from: time, to: within.to }),
                _ => {}
            }
            self.now = next;
        }
        (self.now, self.held_seed) = (now, None);
        found
    }
}
