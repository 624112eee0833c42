//! Whether a candidate model agrees with the histogram of its training runs.

use crate::{Distribution, Histogram, Solution};
use p2vlmc_traces::Outcome;
use statrs::distribution::{Binomial, DiscreteCDF};

/// How near a candidate must be to the training histogram.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// In units of one over the root of the number of runs.
    ks: f64,
    /// For the mean and the variance.
    standard_errors: f64,
    /// The least chance, on either side, of the number of runs in a tail or with an outcome.
    chance: f64,
}

/// For a candidate that the test of memory vouches for: only what a right model would fail rarely.
pub const LOOSE: Tolerance = Tolerance { ks: 1.3, standard_errors: 3.5, chance: 1e-4 };
/// For any other: so near that it cannot be much worse than the histogram.
pub const TIGHT: Tolerance = Tolerance { ks: 0.4, standard_errors: 0.7, chance: 0.25 };

/// Compares a candidate with the training runs, and says how it differs if it does.
pub fn check(
    solution: &Solution,
    histogram: &Histogram,
    tolerance: Tolerance,
) -> Result<(), String> {
    let (model, seen) = (&solution.totals, histogram.distribution());
    let runs = histogram.runs();
    let root = (runs as f64).sqrt();

    let variance = model.central_moment(2);
    let spread_of_squares =
        |of: &Distribution| (of.central_moment(4) - of.central_moment(2).powi(2)).max(0.0).sqrt();
    let is_near = |a: f64, b: f64, sd: f64| {
        (a - b).abs() <= tolerance.standard_errors * sd / root + 1e-9 * (1.0 + a.abs())
    };
    if !is_near(model.mean(), seen.mean(), seen.sd()) {
        return Err(format!(
            "its mean is {:.1}, and the runs' is {:.1}",
            model.mean(),
            seen.mean()
        ));
    }
    if !is_near(
        variance,
        seen.central_moment(2),
        spread_of_squares(model).max(spread_of_squares(&seen)),
    ) {
        return Err(format!("its sd is {:.2}, and the runs' is {:.2}", model.sd(), seen.sd()));
    }
    let ks = seen.distances_to(model).ks;
    if ks > tolerance.ks / root {
        return Err(format!("it is too far from the runs (KS {ks:.4})"));
    }

    let is_plausible = |count: u64, probability: f64| {
        Binomial::new(probability.clamp(0.0, 1.0), runs).is_ok_and(|binomial| {
            let at_least = count.checked_sub(1).map_or(1.0, |fewer| binomial.sf(fewer));
            binomial.cdf(count).min(at_least) >= tolerance.chance
        })
    };
    let quantiles = [0.9, 0.99, 0.999, 1.0].map(|level| seen.quantile(level));
    // Just below a quantile too, or a heavy last value would be hidden. Nothing exceeds the maximum.
    let thresholds = quantiles.into_iter().flat_map(|q| [q.saturating_sub(1), q]);
    for threshold in thresholds {
        let (count, probability) =
            (histogram.runs_where(|total, _| total > threshold), model.above(threshold));
        if !is_plausible(count, probability) {
            let expected = probability * runs as f64;
            return Err(format!(
                "it expects {expected:.1} runs above {threshold}, and there are {count}"
            ));
        }
    }
    for (outcome, probability) in Outcome::ALL.into_iter().zip(solution.outcomes) {
        if !is_plausible(histogram.runs_where(|_, ended| ended == outcome), probability) {
            return Err(format!("it is wrong about the share of runs that {}", outcome.name()));
        }
    }
    Ok(())
}
