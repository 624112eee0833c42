//! The times at which an expression that is not linear in clocks is sampled.

use super::time::Span;

/// The samples within a bound on time, unless a resolution is given.
const SAMPLES: f64 = 1000.0;
/// The stride of a condition, a guard or an invariant, unless a resolution is given. It is UPPAAL's.
const STRIDE: f64 = 0.01;
/// The strides for which a look ahead keeps to its first one, however far the bound is.
const MOST_SAMPLES: f64 = 100_000.0;
/// Where strides grow, each is this share of the way so far.
const GROWTH: f64 = 0.05;
/// A condition that has not changed within this many strides is taken never to.
const REACH: f64 = 1e12;

#[derive(Clone, Copy, Default)]
pub struct Grid {
    resolution: Option<f64>,
    stride: Option<f64>,
    /// The bound on time, or 0.
    end: f64,
}

impl Grid {
    pub fn new(resolution: Option<f64>, end: Option<f64>) -> Self {
        let share = end.map(|end| end / SAMPLES).filter(|stride| stride.is_normal());
        Self { resolution, stride: resolution.or(share), end: end.unwrap_or(0.0) }
    }

    /// The next time to sample a watched condition. To miss that it holds would make an answer wrong,
    /// not just coarse, so the stride does not grow with the bound.
    pub fn next_for_condition(self, now: f64) -> f64 {
        let stride = self.resolution.unwrap_or(STRIDE);
        let grown = stride.max(now / MOST_SAMPLES);
        match self.resolution {
            // With no bound on time, a run in which nothing more happens must still end.
            _ if now > self.end.max(REACH * stride) => f64::INFINITY,
            Some(_) if now <= self.end || grown == stride => self.next(now),
            Some(_) => now + grown,
            None => now + grown.min(self.stride.unwrap_or(f64::INFINITY)),
        }
    }

    /// The next time to sample a watched number. With no stride, that is left to the steps.
    pub fn next(self, now: f64) -> f64 {
        self.stride.map_or(f64::INFINITY, |stride| (now / stride + 1.001).floor() * stride)
    }

    /// The sample of a condition that follows `time`, while looking ahead from `now`.
    ///
    /// The end of an invariant shapes a draw even if it lies past the end of the run, so the grid
    /// goes on from there, ever coarser.
    pub(super) fn after(self, time: f64, now: f64, within: Span) -> f64 {
        let stride = self.stride.unwrap_or(STRIDE);
        let fine = self.resolution.unwrap_or(STRIDE.min(stride));
        let end = if self.end > 0.0 { self.end } else { f64::INFINITY };
        let past =
            |stride: f64| time - end.clamp(now + SAMPLES * stride, now + MOST_SAMPLES * stride);
        let (near, beyond) = ((GROWTH * past(fine)).clamp(fine, stride), past(stride));
        // A guard may start to hold just as the invariant ends, and rounding must not hide that.
        match within.brink() {
            last if time >= last => f64::INFINITY,
            last if beyond > REACH * stride => last,
            // Late in a run, rounding would swallow a short stride.
            last => last.min((time + near.max(GROWTH * beyond)).max(time.next_up())),
        }
    }
}
