//! A process's window, and its draw within it.

use super::Simulator;
use super::agenda::Queue;
use crate::code::Expr;
use crate::error::{Fallible, Site};
use crate::machine::{EACH_STEP, Machine, Span, is_by, nudge};
use crate::network::{Haste, Location};
use rand::RngExt;
use rand_distr::Exp1;

const NEVER: f64 = f64::INFINITY;

impl Simulator<'_> {
    /// Finds when each edge will be enabled, and when the process will act.
    #[inline]
    pub(super) fn plan(&mut self, process: usize) -> Fallible<()> {
        let (location, machine) = (self.locations[process], &mut self.machine);
        let (options, now) = (&mut self.options[process], machine.now);
        machine.begin_watch(process);
        options.clear();
        if location.is_passive {
            self.agenda.schedule(process, NEVER);
            return Ok(());
        }

        let latest = latest(machine, location);
        let (mut earliest, mut urgent) = (NEVER, NEVER);
        for edge in &location.outputs {
            let mut within = Span { from: now, to: latest };
            while let Some(span) = machine.first_span(&edge.guard, within) {
                options.push((edge, span));
                earliest = if span.from < earliest { span.from } else { earliest };
                if edge.is_urgent {
                    urgent = urgent.min(span.from);
                }
                if !edge.guard.is_intricate {
                    break;
                }
                within.from = span.after();
            }
        }

        let drawn = match &location.exponential {
            // With nothing to do, it is looked at again when its invariant runs out.
            _ if earliest == NEVER => (!is_by(latest, now)).then_some(latest),
            _ if is_by(urgent, earliest) || is_by(latest, earliest) => Some(earliest),
            // However high the rate, it must not tie with what cannot wait.
            Some(rate) if latest == NEVER => {
                Some(earliest + exponential(machine, rate).max(nudge(earliest)))
            }
            _ => {
                let latest = if latest == NEVER { urgent } else { latest };
                (latest < NEVER)
                    .then(|| earliest + machine.rng.random::<f64>() * (latest - earliest))
            }
        };
        match drawn.map(|time| if urgent < time { urgent } else { time }) {
            None => self.agenda.enqueue(process, Queue::Stuck),
            Some(time) if !is_by(time, now) => self.agenda.schedule(process, time),
            Some(_) if location.haste == Haste::Committed => {
                self.agenda.enqueue(process, Queue::Committed)
            }
            Some(_) => self.agenda.enqueue(process, Queue::Ready),
        }
        self.check(process)
    }
}

/// How long a process may stay.
#[inline(always)]
fn latest(machine: &mut Machine, Location { name, haste, invariant, .. }: &Location) -> f64 {
    let now = machine.now;
    let within = Span { from: now, to: if *haste == Haste::None { NEVER } else { now } };
    match machine.first_span(invariant, within) {
        Some(span) if is_by(span.from, now) => span.to,
        _ => machine.fail(invariant.site, format_args!("the invariant of `{name}` does not hold")),
    }
}

#[inline]
fn exponential(machine: &mut Machine, (rate, site): &(Expr, Site)) -> f64 {
    (machine.horizon, machine.is_curved) = (NEVER, false);
    let rate = machine.value(rate);
    // A rate that reads a running clock has changed by the next step.
    if machine.is_curved || machine.horizon < NEVER {
        machine.read(EACH_STEP);
    }
    match rate {
        0.0 => NEVER,
        0.0.. => machine.rng.sample::<f64, _>(Exp1) / rate,
        _ => machine.fail(*site, format_args!("the exponential rate is {rate}")),
    }
}
