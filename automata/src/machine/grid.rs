//! The times at which an expression that is not linear in clocks is sampled.

use super::time::Span;

/// The samples within a bound on time, unless a resolution is given.
const SAMPLES: f64 = 1000.0;
/// The stride of a guard or an invariant when nothing else suggests one. It is UPPAAL's.
const STRIDE: f64 = 0.01;
/// Where the grid is coarse, each stride is this share of the way so far.
const GROWTH: f64 = 0.1;
/// A condition that has not changed within this many strides is taken never to.
const REACH: f64 = 1e12;

#[derive(Clone, Copy, Default)]
pub struct Grid {
    stride: Option<f64>,
    /// The bound on time, or 0.
    end: f64,
}

impl Grid {
    pub fn new(resolution: Option<f64>, end: Option<f64>) -> Self {
        let share = end.map(|end| end / SAMPLES).filter(|stride| stride.is_normal());
        Self { stride: resolution.or(share), end: end.unwrap_or(0.0) }
    }

    /// The next time to sample a watch. With no stride, that is left to the steps.
    pub fn next(self, now: f64) -> f64 {
        self.stride.map_or(f64::INFINITY, |stride| (now / stride + 1.001).floor() * stride)
    }

    /// The sample of a condition that follows `time`, while looking ahead from `now`.
    ///
    /// The end of an invariant shapes a draw even if it lies past the end of the run, so the grid
    /// goes on from there, ever coarser.
    pub(super) fn after(self, time: f64, now: f64, within: Span) -> f64 {
        let stride = self.stride.unwrap_or(STRIDE);
        let beyond = time - self.end.max(now + SAMPLES * stride);
        // A guard may start to hold just as the invariant ends, and rounding must not hide that.
        match within.brink() {
            last if time >= last => f64::INFINITY,
            last if beyond > REACH * stride => last,
            last => last.min(time + stride.max(GROWTH * beyond)),
        }
    }
}
