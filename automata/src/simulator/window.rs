//! A process's window, and its draw within it.

use super::Simulator;
use super::agenda::Queue;
use crate::code::Expr;
use crate::error::{Fallible, Site};
use crate::machine::{EACH_STEP, Machine, Span, is_by, nudge};
use crate::network::{Edge, Haste, Location};
use rand::RngExt;
use rand_distr::Exp1;

const NEVER: f64 = f64::INFINITY;
/// The end of a curved invariant is looked for with this many times the effort at each try, up to the most.
/// Where there is a rate to draw by, it gives up sooner once it has seen past the end of the run.
const EFFORT_GROWTH: u32 = 4;
const MOST_EFFORT: u32 = 4096;
const EFFORT_PAST_RUN: u32 = 64;
/// A guard such as `sin(x) > 0` holds in endless stretches. With the least effort, so many are found for each edge.
const SPANS_PER_EFFORT: usize = 8;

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

        let mut window = Window::find(machine, location, options);
        if window.unseen < NEVER {
            window = self.look_further(process, window);
        }
        let Window { earliest, urgent, latest, unseen, .. } = window;
        let (machine, options) = (&mut self.machine, &mut self.options[process]);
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
        let mut time = drawn.map(|time| if urgent < time { urgent } else { time });
        if time.is_some_and(|time| time > unseen) {
            // Nothing fires there, and the process draws again on what is left of its window.
            let unseen = unseen.max(now + 2.0 * nudge(now));
            options.retain(|option| option.1.from < unseen - nudge(unseen));
            options
                .iter_mut()
                .for_each(|option| option.1.to = option.1.to.min(unseen - nudge(unseen)));
            time = Some(unseen);
        }
        match time {
            None => self.agenda.enqueue(process, Queue::Stuck),
            Some(time) if !is_by(time, now) => self.agenda.schedule(process, time),
            Some(_) if location.haste == Haste::Committed => {
                self.agenda.enqueue(process, Queue::Committed)
            }
            Some(_) => self.agenda.enqueue(process, Queue::Ready),
        }
        self.check(process)
    }

    /// Follows curves further and further, until the law of the next draw is known.
    #[cold]
    fn look_further(&mut self, process: usize, mut window: Window) -> Window {
        let location = self.locations[process];
        let has_urgent_edge = location.outputs.iter().any(|edge| edge.guard.is_urgent);
        let has_rate = location.exponential.is_some();
        loop {
            let Window { earliest, urgent, latest, unseen, is_open } = window;
            let lacks_end =
                is_open || (latest == NEVER && urgent == NEVER && has_urgent_edge && !has_rate);
            if earliest > unseen || is_by(urgent, earliest) || !lacks_end || unseen == NEVER {
                break;
            }
            let (machine, is_past_run) = (&mut self.machine, unseen > self.experiment.bound.time());
            if machine.effort >= if has_rate && is_past_run { EFFORT_PAST_RUN } else { MOST_EFFORT }
            {
                self.stop_following();
                break;
            }
            machine.effort *= EFFORT_GROWTH;
            let _ = (0..machine.effort).all(|_| machine.integrate());
            self.options[process].clear();
            window = Window::find(machine, location, &mut self.options[process]);
        }
        self.machine.effort = 1;
        // What may come after a stretch that is unseen is found when the process looks again.
        if window.earliest > window.unseen {
            (window.earliest, window.urgent) = (NEVER, NEVER);
        }
        window
    }
}

#[derive(Clone, Copy)]
struct Window {
    /// When an edge is first enabled, and when an urgent one is.
    earliest: f64,
    urgent: f64,
    /// When the invariant runs out.
    latest: f64,
    /// Curves have been followed only up to this time.
    unseen: f64,
    /// Whether the invariant still held where it was last seen.
    is_open: bool,
}

impl Window {
    /// Adds each edge to the options, with when it is enabled.
    #[inline(always)]
    fn find<'a>(
        machine: &mut Machine,
        location: &'a Location,
        options: &mut Vec<(&'a Edge, Span)>,
    ) -> Self {
        machine.unseen = NEVER;
        let latest = latest(machine, location);
        let (mut earliest, mut urgent, is_open) = (NEVER, NEVER, machine.unseen < NEVER);
        for edge in &location.outputs {
            let mut within = Span { from: machine.now, to: latest };
            while let Some(span) = machine.first_span(&edge.guard, within) {
                options.push((edge, span));
                earliest = if span.from < earliest { span.from } else { earliest };
                if edge.guard.is_urgent {
                    urgent = urgent.min(span.from);
                    break;
                }
                within.from = span.after();
                if !edge.guard.is_intricate || within.from > machine.unseen {
                    break;
                } else if options.len()
                    > SPANS_PER_EFFORT * machine.effort as usize * location.outputs.len()
                {
                    machine.unseen = within.from;
                    break;
                }
            }
        }
        Self { earliest, urgent, latest, unseen: machine.unseen, is_open }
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
    machine.begin_line();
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
