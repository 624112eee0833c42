//! Weighs a statistic of the same inputs, from its repeats on each side.
//!
//! If the repeats agree, the bounds close on the change itself. If hashing, threads or a clock make
//! them differ, it is Student's test with a pooled variance.

use super::weigh::{Weighed, ratio};

/// Student's quantiles for `FALSE_ALARM` and `FALSE_PASS`, from one degree of freedom on. The last stands for any more.
const QUANTILES: [(f64, f64); 12] = [
    (318.3, 6.314),
    (22.33, 2.920),
    (10.21, 2.353),
    (7.173, 2.132),
    (5.893, 2.015),
    (5.208, 1.943),
    (4.785, 1.895),
    (4.501, 1.860),
    (4.297, 1.833),
    (4.144, 1.812),
    (4.025, 1.796),
    (3.930, 1.782),
];
/// A statistic with few possible values can repeat by chance. With fewer degrees than this, a
/// change must also be more than any single run has varied.
const LEAST_DEGREES: usize = 3;

/// `noise` is the largest part by which a run's total differed between repeats.
pub fn weigh(before: &[f64], after: &[f64], noise: f64, tolerance: f64) -> Weighed {
    // Going from the first value keeps equal values exact.
    let mean = |side: &[f64]| {
        side[0] + side.iter().map(|own| own - side[0]).sum::<f64>() / side.len() as f64
    };
    let squares = |side: &[f64]| side.iter().map(|own| (own - mean(side)).powi(2)).sum::<f64>();
    let ([old, new], degrees) = ([before, after].map(mean), before.len() + after.len() - 2);
    if after.len() < 2 {
        return Weighed::new([old, new], (0.0, f64::INFINITY), tolerance);
    }
    let variance = (squares(before) + squares(after)) / degrees as f64;
    let error = (variance / before.len() as f64 + variance / after.len() as f64).sqrt();
    let (below, above) = QUANTILES[degrees.min(QUANTILES.len()) - 1];
    let unexplained = if degrees < LEAST_DEGREES { 1.0 - noise } else { 1.0 };
    let least = unexplained * (new - below * error).max(0.0);
    Weighed::new([old, new], (ratio(old, least), ratio(old, new + above * error)), tolerance)
}
