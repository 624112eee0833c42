//! Fits a sum of given shapes to the mean amounts in some bins.
//!
//! An amount is off by a part of itself, since runs differ and real laws have steps in them. One that
//! comes from sampled stacks is also off by the root of their number. That is the variance of a negative
//! binomial, so this is its regression, by reweighted least squares.

use super::Term;
use super::bins::Bin;

/// The part by which the largest bin is taken to be off, however many runs it has. Only its ratio to the other noise matters.
const WIGGLE: f64 = 0.01;
/// A smaller bin is further off, by the terms that a law leaves out. One that is a whole power lower
/// would make this 2, and steps in the law alone would make it 0. This predicts std's collections best.
const SMALLNESS_POWER: f64 = 1.5;
/// So often the weights are worked out again, from the last fit.
const ROUNDS: usize = 4;

/// A mean amount for each bin.
#[derive(Clone)]
pub struct Series<'a> {
    pub bins: &'a [Bin],
    pub means: Vec<f64>,
    /// The amount that one sampled stack, or one step, stands for. It is above zero.
    pub grain: f64,
    /// As [`Bins::scatter`](super::bins::Bins::scatter).
    pub scatter: f64,
}

pub struct Fit {
    /// One for each shape.
    pub coefficients: Vec<f64>,
    /// Their covariance, if the noise is as was assumed.
    pub covariance: Vec<Vec<f64>>,
    /// For each bin.
    pub fitted: Vec<f64>,
    /// Twice the log-likelihood that it lacks. For a right law it is about the number of bins.
    pub deviance: f64,
}

impl Series<'_> {
    pub fn shape(&self, term: Term) -> Vec<f64> {
        self.bins.iter().map(|bin| bin.mean_of(term)).collect()
    }

    /// How many grains the bin's runs have together, if this is their mean.
    pub fn grains(&self, bin: usize, mean: f64) -> f64 {
        mean * self.bins[bin].count() / self.grain
    }

    /// The part of the bin's relative variance that more grains would not lessen.
    fn looseness(&self, bin: usize) -> f64 {
        let smallness = self.bins[self.bins.len() - 1].size() / self.bins[bin].size();
        WIGGLE * WIGGLE * smallness.powf(SMALLNESS_POWER) + self.scatter / self.bins[bin].count()
    }

    /// The slope on log scales, from the smaller half of the bins to the larger.
    pub fn slope(&self) -> f64 {
        let half = self.bins.len() / 2;
        let rise = |values: &[f64]| {
            let [smaller, larger] = [&values[..half], &values[half..]]
                .map(|part| part.iter().sum::<f64>() / part.len() as f64);
            (larger / smaller).ln()
        };
        rise(&self.means) / rise(&self.shape(Term::Linear))
    }

    /// `known` is a part of each mean that needs no fitting. `None` if the bins cannot tell the shapes apart.
    pub fn fit(&self, shapes: &[Vec<f64>], known: Option<&[f64]>) -> Option<Fit> {
        let known = |bin: usize| known.map_or(0.0, |known| known[bin]);
        let bins = || 0..self.bins.len();
        // Nothing is taken to be impossible: a bin is expected to have at least this part of a grain.
        let at_least =
            |bin: usize, mean: f64, grains: f64| mean.max(grains / self.grains(bin, 1.0));
        let mut fitted = Vec::from_iter(bins().map(|bin| at_least(bin, self.means[bin], 1.0)));
        let (mut coefficients, mut covariance) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let weight = |bin: usize| {
                let mean = at_least(bin, fitted[bin], 0.3);
                1.0 / (mean * mean * (self.looseness(bin) + 1.0 / self.grains(bin, mean)))
            };
            let weights = Vec::from_iter(bins().map(weight));
            let product = |shape: &[f64], other: &dyn Fn(usize) -> f64| {
                bins().map(|bin| weights[bin] * shape[bin] * other(bin)).sum::<f64>()
            };
            let row = |a: &Vec<f64>| shapes.iter().map(|b| product(a, &|bin| b[bin])).collect();
            covariance = inverse(shapes.iter().map(row).collect())?;
            let sums = Vec::from_iter(
                shapes.iter().map(|own| product(own, &|bin| self.means[bin] - known(bin))),
            );
            coefficients = covariance.iter().map(|row| dot(row, sums.iter().copied())).collect();
            fitted = bins()
                .map(|bin| known(bin) + dot(&coefficients, shapes.iter().map(|own| own[bin])))
                .collect();
        }
        let deviance = |bin: usize| {
            let (seen, size) = (self.grains(bin, self.means[bin]), 1.0 / self.looseness(bin));
            let expected = self.grains(bin, at_least(bin, fitted[bin], 0.01));
            let own = if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
            2.0 * (own - (seen + size) * ((seen + size) / (expected + size)).ln()).max(0.0)
        };
        let deviance = bins().map(deviance).sum::<f64>();
        deviance.is_finite().then_some(Fit { coefficients, covariance, fitted, deviance })
    }
}

pub fn dot(first: &[f64], second: impl Iterator<Item = f64>) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

/// Of a matrix of sums of products, by Gauss-Jordan elimination. Such a matrix needs no pivoting.
fn inverse(mut rows: Vec<Vec<f64>>) -> Option<Vec<Vec<f64>>> {
    let diagonal = Vec::from_iter(rows.iter().enumerate().map(|(at, row)| row[at]));
    for (at, before) in diagonal.into_iter().enumerate() {
        let pivot = std::mem::replace(&mut rows[at][at], 1.0);
        if pivot.is_nan() || pivot <= 1e-10 * before {
            return None;
        }
        let own = Vec::from_iter(rows[at].iter().map(|cell| cell / pivot));
        for row in &mut rows {
            let factor = std::mem::take(&mut row[at]);
            row.iter_mut().zip(&own).for_each(|(cell, own)| *cell -= factor * own);
        }
        rows[at] = own;
    }
    Some(rows)
}
