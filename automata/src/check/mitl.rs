//! Formulas of MITL, judged on the stretches of a run in which each of their state formulas holds.
//!
//! Time is continuous, and one instant may have several states, one after each step. `<>`, `[]` and `R`
//! are written with `U` and negation.

use crate::compile::Compiler;
use crate::error::{Fallible, fail};
use crate::machine::{Line, tolerance};
use crate::simulator::{Observer, Watch};
use crate::syntax::{Joint, Kind, Node, Temporal};

pub enum Timed {
    /// The index of a watch.
    State(usize),
    Not(Box<Timed>),
    /// With no parts, it is true.
    All(Vec<Timed>),
    Next(Box<Timed>),
    Until([f64; 2], Box<[Timed; 2]>),
}

fn has_temporal(node: &Node) -> bool {
    match &node.kind {
        Kind::Temporal(_) => true,
        Kind::Not(operand) | Kind::Quantified(_, _, operand) => has_temporal(operand),
        Kind::Join(_, parts) => parts.iter().any(has_temporal),
        _ => false,
    }
}

impl Timed {
    pub fn new(compiler: &mut Compiler, node: &Node, watches: &mut Vec<Watch>) -> Fallible<Self> {
        let mut parts = Vec::new();
        let joint = match &node.kind {
            Kind::Temporal(temporal) => return Self::of_operator(compiler, temporal, watches),
            Kind::Not(operand) if has_temporal(node) => {
                return Ok(Self::new(compiler, operand, watches)?.not());
            }
            Kind::Join(joint, nodes) if has_temporal(node) => {
                nodes.iter().try_for_each(|own| {
                    Self::new(compiler, own, watches).map(|own| parts.push(own))
                })?;
                *joint
            }
            Kind::Quantified(joint @ (Joint::All | Joint::Any), binding, body)
                if has_temporal(node) =>
            {
                compiler.for_each_value(binding, &mut |this| {
                    Self::new(this, body, watches).map(|own| parts.push(own))
                })?;
                *joint
            }
            _ => {
                watches.push(Watch::truth(compiler, node)?);
                return Ok(Self::State(watches.len() - 1));
            }
        };
        Ok(if joint == Joint::All {
            Self::All(parts)
        } else {
            Self::All(parts.into_iter().map(Self::not).collect()).not()
        })
    }

    fn of_operator(
        compiler: &mut Compiler,
        temporal: &Temporal,
        watches: &mut Vec<Watch>,
    ) -> Fallible<Self> {
        let (left, bounds, right, is_dual) = match temporal {
            Temporal::Next(operand) => {
                return Ok(Self::Next(Box::new(Self::new(compiler, operand, watches)?)));
            }
            Temporal::Eventually(bounds, right) => (None, bounds, right, false),
            Temporal::Always(bounds, right) => (None, bounds, right, true),
            Temporal::Until(left, bounds, right) => (Some(left), bounds, right, false),
            Temporal::Release(left, bounds, right) => (Some(left), bounds, right, true),
        };
        let (low, high) = (compiler.constant(&bounds[0])?, compiler.constant(&bounds[1])?);
        if !(0.0 <= low && low <= high && high.is_finite()) {
            fail!(bounds[0].site, "the bounds on time cannot be {low} and {high}");
        }
        let dual = |formula: Self| if is_dual { formula.not() } else { formula };
        let left = left.map_or(Ok(Self::All(Vec::new())), |left| {
            Self::new(compiler, left, watches).map(dual)
        })?;
        let right = dual(Self::new(compiler, right, watches)?);
        Ok(dual(Self::Until([low, high], Box::new([left, right]))))
    }

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// How much of a run can decide it. With `X` there is no limit, since the next step may come at any time.
    pub fn reach(&self) -> f64 {
        match self {
            Self::State(_) => 0.0,
            Self::Not(operand) => operand.reach(),
            Self::All(parts) => parts.iter().map(Self::reach).fold(0.0, f64::max),
            Self::Next(_) => f64::INFINITY,
            Self::Until([_, high], sides) => high + sides[0].reach().max(sides[1].reach()),
        }
    }
}

/// A time, and how many steps have been taken at that time.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Moment(f64, u64);

const START: Moment = Moment(0.0, 0);
const END: Moment = Moment(f64::INFINITY, 0);

impl Moment {
    fn later(self, other: Self) -> Self {
        if self < other { other } else { self }
    }

    fn earlier(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    /// The start of the instant that comes so long before its own.
    fn start_before(self, span: f64) -> Self {
        if self == END { END } else { Self(self.0 - span - tolerance(self.0) / 8.0, 0) }
    }

    /// Where a stretch ends that comes so long before the one that ends here. A stretch that ends with
    /// a step has had a state at the time of that step, so the whole of that instant is kept.
    fn end_before(self, span: f64) -> Self {
        if self.1 == 0 {
            self.start_before(span)
        } else {
            Self(self.0 - span + 2.0 * tolerance(self.0), 0)
        }
    }
}

/// The stretches in which a formula holds, in order and apart. Each has its first moment, and not its last.
#[derive(Default)]
struct Signal(Vec<[Moment; 2]>);

impl Signal {
    /// From any stretches, which may be empty or overlap.
    fn union(stretches: impl IntoIterator<Item = [Moment; 2]>) -> Self {
        let within_run = stretches.into_iter().map(|[from, to]| [from.later(START), to]);
        let mut all = Vec::from_iter(within_run.filter(|[from, to]| from < to));
        all.sort_by(|a, b| a[0].partial_cmp(&b[0]).expect("times are numbers"));
        all.dedup_by(|next, kept| {
            let touches = next[0] <= kept[1];
            kept[1] = if touches { kept[1].later(next[1]) } else { kept[1] };
            touches
        });
        Self(all)
    }

    fn not(&self) -> Self {
        let ends = Vec::from_iter(
            [START].into_iter().chain(self.0.iter().flatten().copied()).chain([END]),
        );
        Self::union(ends.as_chunks().0.iter().copied())
    }

    /// Its stretches that end after a moment.
    fn after(&self, moment: Moment) -> &[[Moment; 2]] {
        &self.0[self.0.partition_point(|own| own[1] <= moment)..]
    }

    fn holds_at(&self, moment: Moment) -> bool {
        self.after(moment).first().is_some_and(|own| own[0] <= moment)
    }

    fn until(&self, [low, high]: [f64; 2], goal: &Self) -> Self {
        let mut found = if low == 0.0 { goal.0.clone() } else { Vec::new() };
        for &[from, to] in &self.0 {
            for &[first, last] in goal.after(from).iter().take_while(|own| own[0] <= to) {
                // The goal counts at the very moment at which the left side has ceased to hold.
                let last = last.earlier(Moment(to.0, to.1 + u64::from(to != END)));
                let end = if low == 0.0 { last } else { last.end_before(low) };
                found.push([from.later(first.later(from).start_before(high)), end.earlier(to)]);
            }
        }
        Self::union(found)
    }
}

/// What is taken to follow the part of a run that has been seen.
#[derive(Clone, Copy)]
enum Future {
    /// Nothing more happens.
    Still,
    /// Every state formula, and every `X`, has this truth.
    Assumed(bool),
}

/// Follows one run, and ends it once no future could change the verdict.
pub struct Monitor<'a> {
    formula: &'a Timed,
    /// For each watch, the moments at which it changed. It starts as false.
    changes: Vec<Vec<Moment>>,
    /// The moment after each step, if the formula has an `X`.
    steps: Option<Vec<Moment>>,
    now: Moment,
    step_count: u64,
    /// How often it has been asked whether it is done, and when it will next find out.
    asked: u64,
    next_look: u64,
    verdict: Option<bool>,
}

impl<'a> Monitor<'a> {
    pub fn new(formula: &'a Timed, watches: usize) -> Self {
        let (changes, steps) =
            (vec![Vec::new(); watches], formula.reach().is_infinite().then(Vec::new));
        Self {
            formula,
            changes,
            steps,
            now: START,
            step_count: 0,
            asked: 0,
            next_look: 2,
            verdict: None,
        }
    }

    /// At the end of a run.
    pub fn holds(&self) -> bool {
        self.verdict.unwrap_or_else(|| self.signal(self.formula, Future::Still).holds_at(START))
    }

    fn signal(&self, formula: &Timed, future: Future) -> Signal {
        // An alarm may still change the present moment.
        let (known, rest) = match future {
            Future::Still => (END, None),
            Future::Assumed(truth) => (self.now, truth.then_some([self.now, END])),
        };
        match formula {
            Timed::State(watch) => {
                let stretches = self.changes[*watch]
                    .chunks(2)
                    .map(|pair| [pair[0], pair.get(1).copied().unwrap_or(known)]);
                Signal::union(stretches.chain(rest))
            }
            Timed::Not(operand) => {
                let opposite = if let Future::Assumed(truth) = future {
                    Future::Assumed(!truth)
                } else {
                    future
                };
                self.signal(operand, opposite).not()
            }
            Timed::All(parts) => {
                Signal::union(parts.iter().flat_map(|own| self.signal(own, future).not().0)).not()
            }
            Timed::Next(operand) => {
                let (inner, steps) =
                    (self.signal(operand, future), self.steps.as_deref().unwrap_or_default());
                let stretches =
                    [START].iter().chain(steps).zip(steps).filter(|pair| inner.holds_at(*pair.1));
                let rest = rest.map(|_| [steps.last().copied().unwrap_or(START), END]);
                Signal::union(stretches.map(|(&from, &to)| [from, to]).chain(rest))
            }
            Timed::Until(bounds, sides) => {
                self.signal(&sides[0], future).until(*bounds, &self.signal(&sides[1], future))
            }
        }
    }
}

impl Observer for Monitor<'_> {
    fn count_steps(&mut self, steps: u64, now: f64) {
        if now > self.now.0 {
            self.now = Moment(now, 0);
        }
        if std::mem::replace(&mut self.step_count, steps) != steps {
            self.now.1 += 1;
            self.steps.iter_mut().for_each(|own| own.push(self.now));
        }
    }

    fn see(&mut self, watch: usize, _: f64, line: Line) -> bool {
        let changes = &mut self.changes[watch];
        if line.holds() != (changes.len() % 2 == 1) {
            changes.push(self.now);
        }
        true
    }

    fn is_done(&mut self, _: f64) -> bool {
        self.asked += 1;
        // A look costs as much as the run so far, so looks get rarer.
        if self.asked == self.next_look {
            self.next_look *= 2;
            let [least, most] = [false, true]
                .map(|truth| self.signal(self.formula, Future::Assumed(truth)).holds_at(START));
            self.verdict = (least == most).then_some(least);
        }
        self.verdict.is_some()
    }
}
