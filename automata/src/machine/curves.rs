//! Finds when an expression that is not linear in time will next change.
//!
//! While such an expression is evaluated, each comparison leaves the gap between its sides as a *probe*,
//! and so does each divisor and each argument of a built-in function. As long as no probe changes its sign,
//! the code takes the same path and every value on it is smooth.
//!
//! Time is covered in strides. A stride is accepted if the polynomial through nine samples of each probe
//! stays well away from zero, or only rises or falls. Otherwise it is shortened. So `(x - 5) * (x - 5) < 1e-9`
//! is never stepped over: its gap comes near zero and turns there, and the strides close in on it.

use super::Machine;
use super::chebyshev::{NODES, Series, share_of};
use super::time::{FAR, PRECISION, nudge, tolerance};
use crate::code::{Expr, Operator, Relation, Shape};
use crate::error::Site;
use crate::limits;
use rand::Rng;

/// One look ahead takes at most this many strides, which is enough to take a polynomial to [`FAR`].
pub const STRIDES: u32 = 48;
/// A gap is well away from zero if its level is this many times its swing, with this many times the error on top.
const SWING_MARGIN: f64 = 1.5;
const ERROR_MARGIN: f64 = 10.0;
/// An angle may swing by this many radians either way, so that no wave fits between two samples.
const WIDEST_SWING: f64 = 1.5;
/// The polynomial must follow a watched number to within these parts of its swing and its level, and this amount.
const SWING_ERROR: f64 = 1e-6;
const LEVEL_ERROR: f64 = 1e-9;
const LEAST_ERROR: f64 = 1e-12;
/// A peak within this part of a stride from its start is the one that the last stride ended on.
const SAME_PEAK: f64 = 1e-5;

/// The rounding in a sum, as a part of its greater term. It allows for a few operations before the sum.
const NOISE: f64 = 16.0 * f64::EPSILON;

/// What must be true of a probe throughout a stride.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    AvoidsZero,
    IsNarrow,
    IsResolved,
}

#[derive(Clone, Copy)]
pub struct Probe {
    value: f64,
    /// It stays the same for as long as the code takes the same path: a sign, or what a number is rounded to.
    class: i64,
    demand: Demand,
    /// Rounding alone may move it by this much.
    noise: f64,
}

/// The probes at each node of a stride.
pub type Samples = [Vec<Probe>; NODES];

/// Code that is followed through time.
pub struct Followed<'a> {
    pub evaluate: &'a dyn Fn(&mut Machine) -> f64,
    /// For a number, peaks and troughs count as changes.
    pub is_number: bool,
    pub site: Site,
}

/// How a look ahead ended.
#[derive(Clone, Copy)]
pub enum Ahead {
    /// Nothing changes before this time, which may be infinite.
    Change(f64),
    /// Nothing changes before this time, and it has looked no further.
    Unseen(f64),
}

impl Ahead {
    pub fn time(self) -> f64 {
        let (Self::Change(time) | Self::Unseen(time)) = self;
        time
    }
}

/// The first probe that is of another class.
fn difference(a: &[Probe], b: &[Probe]) -> Option<usize> {
    let differing = a.iter().zip(b).position(|(a, b)| a.class != b.class);
    differing.or((a.len() != b.len()).then_some(a.len().min(b.len())))
}

/// Whether the code has taken another path, other than by a gap that flickers around zero through rounding.
fn has_turned_off(a: &[Probe], b: &[Probe]) -> bool {
    let mut differing = a.iter().zip(b).filter(|(a, b)| a.class != b.class);
    a.len() != b.len() || !differing.all(|(a, b)| (a.value - b.value).abs() < a.noise)
}

fn series_of(samples: &Samples, probe: usize) -> Series {
    Series::through(samples.each_ref().map(|own| own[probe].value))
}

fn is_smooth(samples: &Samples) -> bool {
    samples[0].iter().enumerate().all(|(index, first)| {
        if samples.iter().all(|own| own[index].value == first.value) {
            return true;
        }
        let series = series_of(samples, index);
        let (level, swing, error) = (series.level(), series.swing(), series.error());
        !(level + swing).is_finite()
            || swing < 2.0 * first.noise
            || match first.demand {
                Demand::AvoidsZero => {
                    level > SWING_MARGIN * swing + ERROR_MARGIN * error || series.is_monotone()
                }
                Demand::IsNarrow => swing <= WIDEST_SWING,
                Demand::IsResolved => {
                    error <= SWING_ERROR * swing + LEVEL_ERROR * level + LEAST_ERROR
                }
            }
    })
}

/// Within this distance of each other, two curved values are equal.
fn band(a: f64, b: f64) -> f64 {
    (PRECISION * a.abs().min(b.abs())).min(f64::MAX)
}

/// Their difference, or zero if rounding could explain it.
fn rounded_gap([a, b]: [f64; 2]) -> f64 {
    if a == b || (a - b).abs() <= band(a, b) { 0.0 } else { a - b }
}

impl Machine {
    fn leave(&mut self, value: f64, class: i64, demand: Demand, noise: f64) {
        // Until a running clock has been read, nothing can depend on the time.
        if self.is_curved && self.probes.len() < limits::PROBES {
            self.probes.push(Probe { value, class, demand, noise });
        }
    }

    /// A small difference of large numbers has their rounding.
    fn noise_in(&self, value: f64) -> f64 {
        let (sum, noise) = self.last_sum;
        (NOISE * value.abs()).max(if value == sum { noise } else { 0.0 })
    }

    fn probe_sign(&mut self, value: f64) {
        self.probe_gap(value, 0.0, 0.0);
    }

    #[cold]
    pub(super) fn probe_gap(&mut self, a: f64, b: f64, offset: f64) {
        let (gap, noise) = (a - b + offset, self.noise_in(a).max(self.noise_in(b)));
        let sign = gap.partial_cmp(&0.0).map_or(2, |sign| sign as i64);
        self.leave(gap, sign, Demand::AvoidsZero, noise);
    }

    /// Every way of rounding jumps at multiples of a half.
    fn probe_rounding(&mut self, value: f64) {
        let halves = (2.0 * value).floor();
        for distance in [2.0 * value - halves, halves + 1.0 - 2.0 * value] {
            self.leave(distance, halves as i64, Demand::AvoidsZero, 0.0);
        }
    }

    #[cold]
    pub(super) fn probe_operator(&mut self, operator: Operator, a: f64, b: f64) {
        match operator {
            Operator::Divide => self.probe_sign(b),
            Operator::Power => [a, b].into_iter().for_each(|operand| self.probe_sign(operand)),
            Operator::Min | Operator::Max | Operator::Distance => self.probe_gap(a, b, 0.0),
            Operator::Add | Operator::Subtract => {
                let sum = if operator == Operator::Add { a + b } else { a - b };
                self.last_sum = (sum, self.noise_in(a).max(self.noise_in(b)));
            }
            _ => {}
        }
    }

    #[cold]
    pub(super) fn probe_builtin(&mut self, shape: Shape, arguments: &[f64]) {
        match shape {
            Shape::Smooth => arguments.iter().for_each(|&argument| self.probe_sign(argument)),
            Shape::Periodic => self.leave(arguments[0], 0, Demand::IsNarrow, 0.0),
            Shape::Rounding => self.probe_rounding(arguments[0]),
            Shape::Remainder => self.probe_rounding(arguments[0] / arguments[1]),
        }
    }

    /// Compares two curved values. They are equal if they cross within this instant, since hardly any
    /// crossing falls exactly on a time that a float can hold. `may_repeat` is false if they are random.
    #[cold]
    pub(super) fn compare_curves(
        &mut self,
        relation: Relation,
        operands: &[Expr; 2],
        [a, b]: [f64; 2],
        may_repeat: bool,
    ) -> bool {
        let mut gap = rounded_gap([a, b]);
        if self.is_probing {
            [band(a, b), -band(a, b)].into_iter().for_each(|edge| self.probe_gap(a, b, edge));
        } else if may_repeat && gap != 0.0 && !std::mem::replace(&mut self.is_blurring, true) {
            let (now, horizon) = (self.now, self.horizon);
            let [before, after] = [-tolerance(now), tolerance(now)].map(|shift| {
                self.now = now + shift;
                (self.value(&operands[0]) - self.value(&operands[1]) - gap).abs()
            });
            // A jump, as in `fmod`, moves the gap on one side only, and is no crossing.
            if gap.abs() <= band(a, b) + before.min(after) {
                gap = 0.0;
            }
            (self.now, self.horizon, self.is_blurring) = (now, horizon, false);
        }
        relation.holds(gap, 0.0)
    }

    /// The value of curved code now, and how long it lasts. It looks no further than `limit` or so many strides.
    #[cold]
    pub fn follow(&mut self, followed: &Followed, limit: f64, strides: u32) -> (f64, Ahead) {
        let (now, was_noting, mut samples) =
            (self.now, self.is_noting, std::mem::take(&mut self.samples));
        let held_outside = self.held_seed;
        self.hold_draws();
        self.horizon = f64::INFINITY;
        let value = (followed.evaluate)(self);
        let (start, at_once) = (now + nudge(now), self.horizon);
        let ahead = if at_once <= start || limit < start {
            Ahead::Change(at_once.min(start))
        } else {
            if followed.is_number {
                self.probe_at(followed, now, &mut samples[1]);
            }
            let next = self.probe_at(followed, start, &mut samples[0]);
            let has_changed = match followed.is_number {
                true => difference(&samples[0], &samples[1]).is_some(),
                false => next != value,
            };
            // On the same path, the code reads no other cell.
            self.is_noting = false;
            match has_changed {
                true => Ahead::Change(start),
                false => self.stride_on(followed, &mut samples, limit, strides),
            }
        };
        (self.now, self.is_noting, self.samples) = (now, was_noting, samples);
        (self.held_seed, self.is_curved) = (held_outside, true);
        (value, ahead)
    }

    /// Makes each random number in the code that was just evaluated keep its value while that is followed.
    pub(super) fn hold_draws(&mut self) {
        if self.has_drawn && self.held_seed.is_none() {
            self.held_seed = Some(self.rng.next_u64());
        }
    }

    fn probe_at(&mut self, followed: &Followed, time: f64, probes: &mut Vec<Probe>) -> f64 {
        (self.now, self.horizon, self.is_curved, self.is_probing) =
            (time, f64::INFINITY, false, true);
        self.probes.clear();
        self.last_sum = Default::default();
        let value = (followed.evaluate)(self);
        if followed.is_number {
            self.leave(
                value,
                i64::from(value.is_finite()),
                Demand::IsResolved,
                self.noise_in(value),
            );
        }
        if self.probes.len() == limits::PROBES {
            let limit = limits::PROBES;
            self.fail(
                followed.site,
                format_args!("this passes the limit of {limit} comparisons of curved values"),
            );
        }
        self.is_probing = false;
        std::mem::swap(&mut self.probes, probes);
        value
    }

    /// Goes on from now, for which the first sample has been taken.
    fn stride_on(
        &mut self,
        followed: &Followed,
        samples: &mut Samples,
        limit: f64,
        mut strides: u32,
    ) -> Ahead {
        let (mut from, linear) = (self.now, self.horizon);
        // What it ends with if it gets as far as `end`.
        let (mut end, mut ahead) = match linear {
            _ if samples[0].is_empty() => return Ahead::Change(linear),
            _ if linear - nudge(linear) / 2.0 <= limit.min(FAR) => {
                (linear - nudge(linear) / 2.0, Ahead::Change(linear))
            }
            _ if limit < FAR => (limit, Ahead::Unseen(limit)),
            _ => (FAR, Ahead::Change(linear)),
        };
        let (mut width, mut growth) = ((from / 1024.0).max(1.0), 4.0);
        while from < end && self.count_stride(followed.site) {
            if strides == 0 {
                return Ahead::Unseen(from);
            }
            let to = (from + width.max(nudge(from))).min(end);
            let time_of = move |node| {
                if node == NODES - 1 { to } else { from + (to - from) * share_of(node) }
            };
            let changed = (1..NODES).find(|&node| {
                self.probe_at(followed, time_of(node), &mut samples[node]);
                has_turned_off(&samples[0], &samples[node])
            });
            if let Some(node) = changed {
                let [same, other] = samples.get_disjoint_mut([node - 1, node]).expect("two nodes");
                let [last, first] =
                    self.close_in(followed, [time_of(node - 1), time_of(node)], same, other);
                // A number is sampled just before a jump, and then again after it.
                (end, ahead) = (last, Ahead::Change(if followed.is_number { last } else { first }));
                self.probe_at(followed, from, &mut samples[0]);
            } else if to - from > 2.0 * nudge(to) && !is_smooth(samples) {
                (width, growth) = ((to - from) / 4.0, 2.0);
            } else {
                let own = followed.is_number.then(|| series_of(samples, samples[0].len() - 1));
                let bending = own.filter(|own| {
                    own.swing() > LEVEL_ERROR * own.level() + LEAST_ERROR && !own.is_monotone()
                });
                if let Some(share) = bending.and_then(|own| own.first_turn(SAME_PEAK)) {
                    return Ahead::Change(from + share * (to - from));
                }
                if difference(&samples[0], &samples[NODES - 1]).is_some() {
                    return if to < end { Ahead::Change(to) } else { ahead };
                }
                samples.swap(0, NODES - 1);
                (from, width, strides) = (to, growth * (to - from), strides - 1);
            }
        }
        ahead
    }

    /// Narrows two times whose probes differ to neighbouring ones. It uses the secant method, with
    /// the Illinois rule of halving the weight of an end that stays.
    fn close_in(
        &mut self,
        followed: &Followed,
        [mut low, mut high]: [f64; 2],
        same: &mut Vec<Probe>,
        other: &mut Vec<Probe>,
    ) -> [f64; 2] {
        /// Every so many rounds it halves the interval, which ends the search even at a jump.
        const HALVING: u32 = 5;
        let (mut trial, mut weights, mut moved, mut round) = (Vec::new(), [1.0; 2], None, 0);
        // A gap that starts within its noise may flicker, so the search is then for where it leaves the noise.
        let first = difference(same, other).and_then(|index| same.get(index));
        let is_flickering = first.is_some_and(|own| own.value.abs() < own.noise);
        while low.next_up() < high && self.spend(1, followed.site) {
            let index = difference(same, other).unwrap_or(0);
            let [a, b] =
                [&*same, &*other].map(|probes| probes.get(index).map_or(f64::NAN, |own| own.value));
            let share = a * weights[0] / (a * weights[0] - b * weights[1]);
            round += 1;
            let share = if (0.0..=1.0).contains(&share) && round % HALVING != 0 && !is_flickering {
                share
            } else {
                0.5
            };
            let time = (low + share * (high - low)).clamp(low.next_up(), high.next_down());
            self.probe_at(followed, time, &mut trial);
            let side = usize::from(if is_flickering {
                has_turned_off(same, &trial)
            } else {
                difference(same, &trial).is_some()
            });
            *[&mut low, &mut high][side] = time;
            if !is_flickering {
                std::mem::swap(if side == 0 { &mut *same } else { &mut *other }, &mut trial);
            }
            weights[side] = 1.0;
            if moved.replace(side) == Some(side) {
                weights[1 - side] /= 2.0;
            }
        }
        [low, high]
    }

    /// Whether the run may take one more stride, or step of its integrator.
    pub(super) fn count_stride(&mut self, site: Site) -> bool {
        self.strides_left = self.strides_left.saturating_sub(1);
        if self.strides_left == 0 {
            self.fail(
                site,
                format_args!("this changes too often to follow within the limit on a run's steps"),
            );
        }
        self.spend(1, site)
    }
}
