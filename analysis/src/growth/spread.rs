//! How far the 99th percentile lies above the mean, and how that changes with the size.

use crate::bounds::{Interval, of_quantile};
use p2vlmc_learner::Histogram;
use p2vlmc_traces::Outcome;

const LEVEL: f64 = 0.99;
/// Each half of the runs needs this many, to have a 99th percentile at all.
const LEAST_RUNS: usize = 100;
/// Ratios are counted as whole numbers of this unit.
const UNIT: f64 = 1e-5;
/// The spread of a sum of n independent parts falls as n to this power, and a quadratic mode in linear code rises as n to that.
const SLOPES: (f64, f64) = (-0.5, 1.0);

/// By what part of the mean the percentile exceeds it, in the smaller half of the runs and in the larger.
pub struct Spread([Half; 2]);

struct Half {
    size: f64,
    excess: f64,
    interval: Interval,
}

impl Spread {
    /// `runs` has each one's size, ascending, and its total over the mean at that size.
    pub fn new(runs: &[(f64, f64)]) -> Option<Self> {
        let half = |runs: &[(f64, f64)]| {
            let ratios: Histogram =
                runs.iter().map(|run| ((run.1 / UNIT) as u64, Outcome::Returned, 1)).collect();
            let (excess, (low, high)) =
                (|ratio: f64| ratio * UNIT - 1.0, of_quantile(&ratios, LEVEL));
            Half {
                size: runs[runs.len() / 2].0,
                excess: excess(ratios.distribution().quantile(LEVEL) as f64),
                interval: (excess(low), high.map(excess)),
            }
        };
        let (smaller, larger) = runs.split_at(runs.len() / 2);
        (smaller.len() >= LEAST_RUNS).then(|| Self([smaller, larger].map(half)))
    }

    /// The percentile over the mean at a size, with its interval.
    pub fn ratio(&self, size: f64) -> (f64, Interval) {
        let [smaller, larger] = &self.0;
        let slope = |from: f64, to: f64| {
            let slope = (to.max(UNIT) / from.max(UNIT)).ln() / (larger.size / smaller.size).ln();
            if slope.is_nan() { 0.0 } else { slope.clamp(SLOPES.0, SLOPES.1) }
        };
        let [most_before, most_after] =
            [smaller, larger].map(|half| half.interval.1.unwrap_or(f64::INFINITY));
        let (least, most) =
            (slope(most_before, larger.interval.0), slope(smaller.interval.0, most_after));
        // Unless the runs show that the spread changes, it is taken to stay.
        let likeliest =
            if least > 0.0 || most < 0.0 { slope(smaller.excess, larger.excess) } else { 0.0 };
        let slopes = [least.min(0.0), if least > 0.0 { most } else { 0.0 }];
        let at = |excess: f64, slope: f64| {
            let scale = if excess > 0.0 { (size / larger.size).powf(slope) } else { 1.0 };
            // By Markov's inequality, no percentile is higher than this.
            (1.0 + excess * scale).min(1.0 / (1.0 - LEVEL))
        };
        let low = slopes.map(|slope| at(larger.interval.0, slope));
        let high = larger.interval.1.map(|excess| slopes.map(|slope| at(excess, slope)));
        (at(larger.excess, likeliest), (low[0].min(low[1]), high.map(|high| high[0].max(high[1]))))
    }
}
