//! The clocks that differential equations drive, from one step of a run to the next.
//!
//! The crate `ivp` integrates them a few steps at a time, as far as anybody looks ahead. Each of its steps
//! leaves a polynomial, from which a clock can be read at any time. A driven clock has a slope that is not
//! a number, and its index among the driven ones in place of the time of its last change.

use super::Machine;
use super::curves::Followed;
use super::time::{FAR, nudge};
use crate::code::Expr;
use crate::error::Site;
use ivp::dense::{DenseSegment, StepInterpolant};
use ivp::ivp::FirstOrderSystem;
use ivp::matrix::MatrixStorage;
use ivp::methods::{DOPRI5, RADAU};
use ivp::solout::{ControlFlag, SolOut};
use ivp::status::Status;
use std::cell::RefCell;
use std::collections::VecDeque;

/// The error allowed in each of the integrator's steps. It keeps a thousand swings of a pendulum within 1e-6.
const RELATIVE_ERROR: f64 = 1e-10;
/// The same for a clock near zero. It shrinks with the greatest clock, so that a decay never overshoots zero.
const ABSOLUTE_ERROR: f64 = 1e-14;
/// A rate that jumps just as its clock passes zero cannot be crossed that exactly. A batch that fails is tried again with this.
const LOOSE_ERROR: f64 = 1e-9;
/// The next step of the run may come soon, so batches start small. Stiffness shows after 15 steps in one batch.
const FIRST_BATCH: usize = 4;
const LARGEST_BATCH: usize = 32;
/// The integrator shortens this if it must. Its own guess is far too short for a clock that is near zero.
const FIRST_STEP: f64 = 0.02;
/// A batch ends within this many strides along the rates' dependence on time, so that no brief pulse is stepped over.
const FORCING_STRIDES: u32 = 8;

/// `unless || x' == rate`, where either reads a clock.
#[derive(Clone)]
pub struct Equation {
    pub rate: Expr,
    pub unless: Option<Expr>,
    pub site: Site,
}

#[derive(Clone, Default)]
pub struct Flow {
    /// All that the model has.
    pub equations: Vec<Equation>,
    /// The addresses of the driven clocks.
    clocks: Vec<usize>,
    /// Each equation in force, with the index of its clock, by that index.
    in_force: Vec<(usize, usize)>,
    /// The integrator's time counts from here.
    start: f64,
    pieces: VecDeque<DenseSegment>,
    /// How far it has been integrated, and the clocks' values there.
    end: f64,
    last: Vec<f64>,
    /// The clocks' values at `time`, or those that the integrator is trying.
    values: Vec<f64>,
    time: f64,
    is_trying: bool,
    next_step: Option<f64>,
    batch: usize,
    is_stiff: bool,
    /// Whether the last batch failed.
    is_loose: bool,
    /// Why it cannot go past its end. That is an error only if the run gets there.
    obstacle: Option<(Site, &'static str)>,
}

impl Flow {
    #[inline]
    pub fn is_on(&self) -> bool {
        !self.clocks.is_empty()
    }

    /// The time up to which every clock can be read.
    pub fn known_until(&self) -> f64 {
        if self.is_on() && self.end < FAR { self.end } else { f64::INFINITY }
    }

    pub fn clear(&mut self) {
        self.clocks.clear();
        self.in_force.clear();
        self.last.clear();
        self.pieces.clear();
    }

    #[inline]
    fn value(&mut self, index: usize, time: f64) -> f64 {
        if !self.is_trying && self.time != time {
            self.move_to(time);
        }
        self.values[index]
    }

    fn move_to(&mut self, time: f64) {
        let own = time - self.start;
        let index = self.pieces.partition_point(|piece| piece.xold <= own).saturating_sub(1);
        match self.pieces.get(index) {
            Some(piece) => piece.interpolate(own, &mut self.values),
            None => self.values.copy_from_slice(&self.last),
        }
        self.time = time;
    }
}

/// The equations in force, as the integrator sees them.
struct System<'a> {
    machine: RefCell<&'a mut Machine>,
    equations: &'a [Equation],
    /// Comparisons of other clocks keep their results between these times.
    between: [f64; 2],
}

impl FirstOrderSystem for System<'_> {
    fn derivative(&self, time: f64, values: &[f64], rates: &mut [f64]) {
        let machine = &mut **self.machine.borrow_mut();
        machine.now = (machine.flow.start + time).max(self.between[0]).min(self.between[1]);
        machine.flow.values.copy_from_slice(values);
        rates.fill(1.0);
        machine.each_rate(self.equations, |index, rate| rates[index] = rate);
    }
}

/// Takes the integrator's steps.
struct Batch {
    pieces: VecDeque<DenseSegment>,
    left: usize,
    end: f64,
    last: Vec<f64>,
}

impl SolOut for Batch {
    fn solout(
        &mut self,
        before: f64,
        time: &mut f64,
        values: &mut [f64],
        piece: Option<&StepInterpolant>,
    ) -> ControlFlag {
        let Some(piece) = piece.filter(|_| *time > before) else { return ControlFlag::Continue };
        if !values.iter().all(|value| value.is_finite()) {
            return ControlFlag::Interrupt;
        }
        self.pieces.push_back(piece.to_segment());
        self.last.copy_from_slice(values);
        (self.end, self.left) = (*time, self.left - 1);
        if self.left == 0 { ControlFlag::Interrupt } else { ControlFlag::Continue }
    }
}

impl Machine {
    #[inline]
    pub(super) fn driven_clock(&mut self, index: f64) -> f64 {
        self.is_curved |= !self.flow.is_trying;
        self.flow.value(index as u32 as usize, self.now)
    }

    /// Puts a clock under an equation, until [`Self::end_flow`].
    pub fn drive(&mut self, clock: usize, equation: usize) {
        let (line, flow) = (self.clock_at(clock), &mut self.flow);
        if line.slope.is_nan() {
            let place = flow.in_force.partition_point(|own| own.1 <= line.since as usize);
            return flow.in_force.insert(place, (equation, line.since as usize));
        }
        let (index, value) = (flow.clocks.len(), line.at(self.now));
        flow.in_force.push((equation, index));
        flow.clocks.push(clock);
        flow.last.push(value);
        flow.values.clone_from(&flow.last);
        (flow.start, flow.end, flow.time) = (self.now, self.now, f64::NAN);
        (flow.next_step, flow.batch, flow.is_stiff, flow.obstacle) =
            (None, FIRST_BATCH, false, None);
        flow.is_loose = false;
        (self.values[clock + 1], self.values[clock + 2]) = (f64::NAN, index as f64);
        self.set(clock, value);
    }

    /// Makes the driven clocks plain ones that stand still, so that an update can read and set them.
    #[cold]
    pub fn end_flow(&mut self) {
        for index in 0..self.flow.clocks.len() {
            let (clock, value) = (self.flow.clocks[index], self.flow.value(index, self.now));
            self.values[clock + 1] = 0.0;
            self.restart_clock(clock, value);
        }
        self.flow.clear();
    }

    /// Integrates past a time that the run itself has come to, and forgets what lies before it.
    #[cold]
    pub fn flow_to(&mut self, time: f64) {
        while self.flow.known_until() <= time + 2.0 * nudge(time) && self.integrate() {
            let Flow { pieces, start, .. } = &mut self.flow;
            while pieces.get(1).is_some_and(|next| *start + next.xold < time - nudge(time)) {
                pieces.pop_front();
            }
        }
        if let Some((site, why)) = self.flow.obstacle.filter(|_| self.flow.end < time) {
            self.now = self.flow.end;
            self.fail(site, format_args!("{why}"));
        }
    }

    /// Integrates one more batch. Returns false if there is no way on.
    pub fn integrate(&mut self) -> bool {
        if self.flow.obstacle.is_some()
            || self.flow.known_until() == f64::INFINITY
            || self.fault.is_some()
        {
            return false;
        }
        let outside = (self.now, self.horizon, self.is_curved, self.is_noting, self.may_write);
        let equations = std::mem::take(&mut self.flow.equations);
        self.begin_look();
        self.flow.is_trying = true;
        self.integrate_batch(&equations);
        (self.flow.equations, self.flow.is_trying, self.flow.time) = (equations, false, f64::NAN);
        (self.now, self.horizon, self.is_curved, self.is_noting, self.may_write) = outside;
        true
    }

    fn integrate_batch(&mut self, equations: &[Equation]) {
        let (from, start, site) =
            (self.flow.end, self.flow.start, equations[self.flow.in_force[0].0].site);
        self.flow.values.copy_from_slice(&self.flow.last);
        (self.now, self.horizon, self.is_curved) = (from + nudge(from), f64::INFINITY, false);
        if let Some(site) = self.each_rate(equations, |_, _| {}) {
            return self.flow.obstacle =
                Some((site, "the clock is given two different rates at once"));
        }
        let mut to = self.horizon;
        if self.is_curved {
            let evaluate =
                |machine: &mut Self| f64::from(machine.each_rate(equations, |_, _| {}).is_some());
            self.has_drawn = false;
            to = self
                .follow(
                    &Followed { evaluate: &evaluate, is_number: false, site },
                    FAR,
                    FORCING_STRIDES,
                )
                .1
                .time();
        }
        let (to, flow) = (to.min(2.0 * FAR), &mut self.flow);
        let (is_stiff, first_step, values, most) =
            (flow.is_stiff, flow.next_step, flow.last.clone(), flow.batch);
        let was_loose = std::mem::take(&mut flow.is_loose);
        let greatest = values.iter().map(|own| own.abs()).fold(0.0, f64::max);
        let absolute = match greatest {
            _ if was_loose => LOOSE_ERROR,
            0.0 | 1.0.. => ABSOLUTE_ERROR,
            _ => (ABSOLUTE_ERROR * greatest).max(f64::MIN_POSITIVE),
        };
        let (pieces, last) = (std::mem::take(&mut flow.pieces), std::mem::take(&mut flow.last));
        let mut batch = Batch { pieces, left: most, end: from - start, last };
        let system = System {
            machine: RefCell::new(self),
            equations,
            between: [from + nudge(from), to - nudge(to)],
        };
        let (relative, absolute, output) =
            (RELATIVE_ERROR.into(), absolute.into(), Some(&mut batch));
        let first_step =
            Some(first_step.unwrap_or(FIRST_STEP).max(2.0 * nudge(from)).min(to - from));
        let result = match is_stiff {
            false => DOPRI5 { first_step, stiff_test: 1, ..DOPRI5::default() }.solve(
                &system,
                from - start,
                &values,
                to - start,
                relative,
                absolute,
                output,
            ),
            true => RADAU::builder()
                .mass_storage(MatrixStorage::Identity)
                .maybe_first_step(first_step)
                .build()
                .solve(&system, from - start, &values, to - start, relative, absolute, output),
        };

        (batch.left..=most).for_each(|_| _ = self.count_stride(site));
        let flow = &mut self.flow;
        (flow.pieces, flow.last, flow.end) = (batch.pieces, batch.last, start + batch.end);
        (flow.batch, flow.next_step) =
            ((2 * most).min(LARGEST_BATCH), flow.pieces.back().map(|last| last.h));
        match result.map(|own| own.status) {
            Ok(Status::Success) => (flow.end, flow.next_step) = (to, None),
            Ok(Status::UserInterrupt) if batch.left == 0 && flow.end > from => {}
            Ok(Status::ProbablyStiff) => flow.is_stiff = true,
            _ if !was_loose => (flow.is_loose, flow.next_step) = (true, None),
            _ => {
                let why = "the differential equations have no solution from here on: a clock grows without bound, or a rate is not a number";
                flow.obstacle = Some((site, why));
            }
        }
    }

    /// Gives each driven clock's index and rate. Returns the site of an equation that contradicts another.
    #[inline]
    fn each_rate(
        &mut self,
        equations: &[Equation],
        mut give: impl FnMut(usize, f64),
    ) -> Option<Site> {
        let (mut before, mut conflict) = ((usize::MAX, 0.0), None);
        for position in 0..self.flow.in_force.len() {
            let (equation, index) = self.flow.in_force[position];
            let Equation { rate, unless, site } = &equations[equation];
            if !unless.as_ref().is_some_and(|unless| self.holds(unless)) {
                let rate = self.value(rate);
                if before.0 == index && before.1 != rate {
                    conflict = Some(*site);
                }
                before = (index, rate);
                give(index, rate);
            }
        }
        conflict
    }
}
