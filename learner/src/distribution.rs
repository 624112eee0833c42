//! Distributions of a whole cost, counted or computed, and the distances between them.

use p2vlmc_traces::Outcome;
use serde::{Deserialize, Serialize};

/// How many runs had each total and outcome.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram(Vec<(u64, Outcome, u64)>);

impl FromIterator<(u64, Outcome, u64)> for Histogram {
    /// Adds up counts of runs, each with its total and outcome.
    fn from_iter<I: IntoIterator<Item = (u64, Outcome, u64)>>(counts: I) -> Self {
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable();
        let same = counts.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        Self(same.map(|same| (same[0].0, same[0].1, same.iter().map(|c| c.2).sum())).collect())
    }
}

impl Histogram {
    /// Each total and outcome with its count, ascending.
    pub fn counts(&self) -> &[(u64, Outcome, u64)] {
        &self.0
    }

    /// The number of runs.
    pub fn runs(&self) -> u64 {
        self.runs_where(|_, _| true)
    }

    /// The number of runs whose total and outcome pass a test.
    pub fn runs_where(&self, test: impl Fn(u64, Outcome) -> bool) -> u64 {
        self.0.iter().filter(|count| test(count.0, count.1)).map(|count| count.2).sum()
    }

    /// The largest total.
    pub fn max(&self) -> u64 {
        self.0.last().map_or(0, |count| count.0)
    }

    /// The counts of each distinct total, ascending.
    pub(crate) fn by_total(&self) -> impl Iterator<Item = &[(u64, Outcome, u64)]> + Clone {
        self.0.chunk_by(|a, b| a.0 == b.0)
    }

    /// The mean over its runs of the logarithm of the probability of their total and outcome.
    pub(crate) fn log_likelihood(&self) -> f64 {
        // The total and then the outcome, as its chain would choose them, so that both round alike.
        let counts = self.by_total().map(|same| same.iter().map(|count| count.2));
        let of_outcomes: f64 = counts.clone().map(log_likelihood).sum();
        (log_likelihood(counts.map(Iterator::sum)) + of_outcomes) / self.runs() as f64
    }

    /// The share of the runs that had each total.
    pub fn distribution(&self) -> Distribution {
        Distribution::from_weights(self.0.iter().map(|count| (count.0, count.2 as f64)))
    }
}

/// The logarithm of the probability of some counted choices, when each is as likely as its share.
pub(crate) fn log_likelihood(counts: impl Iterator<Item = u64> + Clone) -> f64 {
    let seen = counts.filter(|&count| count > 0).map(|count| count as f64);
    let total: f64 = seen.clone().sum();
    seen.map(|count| count * (count / total).ln()).sum()
}

/// The probability of each value of a cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Distribution(Vec<(u64, f64)>);

/// How far a model's distribution is from the true one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distances {
    /// KL(truth ‖ model) in nats, with the truth renormalised over the values that the model allows.
    pub kl: f64,
    /// The truth's mass on the values that the model rules out.
    pub unexplained: f64,
    /// Total variation: the largest difference in the probability of any set of values.
    pub tv: f64,
    /// Kolmogorov-Smirnov: the largest difference between the cumulative distributions.
    pub ks: f64,
}

impl Distribution {
    /// Adds up the weights of equal values, and scales them to sum to one.
    pub fn from_weights(weights: impl IntoIterator<Item = (u64, f64)>) -> Self {
        let mut weights: Vec<_> = weights.into_iter().filter(|weight| weight.1 > 0.0).collect();
        weights.sort_by_key(|weight| weight.0);
        let total: f64 = weights.iter().map(|weight| weight.1).sum();
        let point =
            |same: &[(u64, f64)]| (same[0].0, same.iter().map(|w| w.1).sum::<f64>() / total);
        Self(weights.chunk_by(|a, b| a.0 == b.0).map(point).collect())
    }

    /// Each possible value with its probability, ascending.
    pub fn points(&self) -> &[(u64, f64)] {
        &self.0
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.0.iter().map(|&(value, p)| value as f64 * p).sum()
    }

    /// The standard deviation.
    pub fn sd(&self) -> f64 {
        self.central_moment(2).sqrt()
    }

    pub(crate) fn central_moment(&self, power: i32) -> f64 {
        let mean = self.mean();
        self.0.iter().map(|&(value, p)| (value as f64 - mean).powi(power) * p).sum()
    }

    /// The least value that is not exceeded with probability `level`.
    pub fn quantile(&self, level: f64) -> u64 {
        // Summed from above, where the small probabilities are. The margin absorbs rounding.
        let allowed = (1.0 - level) * (1.0 + 1e-9);
        let mut above = 0.0;
        let point = self.0.iter().rev().find(|point| {
            above += point.1;
            above > allowed
        });
        point.or(self.0.first()).map_or(0, |point| point.0)
    }

    /// The probability of exceeding `value`.
    pub fn above(&self, value: u64) -> f64 {
        let tail = &self.0[self.0.partition_point(|point| point.0 <= value)..];
        tail.iter().rev().fold(0.0, |sum, point| sum + point.1).min(1.0)
    }

    /// Each value that either allows, with its probability under this one and under `other`.
    pub fn beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (u64, f64, f64)> + 'a {
        let (mut ours, mut theirs) = (self.0.iter().peekable(), other.0.iter().peekable());
        std::iter::from_fn(move || {
            let value = ours.peek().into_iter().chain(theirs.peek()).map(|point| point.0).min()?;
            let [p, q] = [&mut ours, &mut theirs]
                .map(|side| side.next_if(|point| point.0 == value).map_or(0.0, |point| point.1));
            Some((value, p, q))
        })
    }

    /// The distances from this, the truth, to a model.
    pub fn distances_to(&self, model: &Self) -> Distances {
        let (mut unexplained, mut explained, mut log_ratio) = (0.0, 0.0, 0.0);
        let (mut tv, mut ks, mut gap) = (0.0, 0.0f64, 0.0f64);
        for (_, truth, model) in self.beside(model) {
            tv += (truth - model).abs() / 2.0;
            gap += truth - model;
            ks = ks.max(gap.abs());
            if model == 0.0 {
                unexplained += truth;
            } else if truth > 0.0 {
                explained += truth;
                log_ratio += truth * (truth / model).ln();
            }
        }
        let kl = match explained > 0.0 {
            true => (log_ratio / explained - f64::ln(explained)).max(0.0),
            false => 0.0,
        };
        Distances { kl, unexplained, tv, ks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_of_a_uniform_distribution() {
        let uniform = Distribution::from_weights((1..=100).map(|value| (value, 1.0)));
        assert!((uniform.mean() - 50.5).abs() < 1e-12);
        assert!((uniform.sd() - (9999.0f64 / 12.0).sqrt()).abs() < 1e-12);
        let levels = [0.0, 0.01, 0.5, 0.99, 0.991, 1.0];
        assert_eq!(levels.map(|level| uniform.quantile(level)), [1, 1, 50, 99, 100, 100]);
        assert!((uniform.above(97) - 0.03).abs() < 1e-15);
    }

    #[test]
    fn kl_leaves_out_what_the_model_rules_out() {
        let truth = Distribution::from_weights([(1, 1.0), (2, 1.0), (9, 2.0)]);
        let model = Distribution::from_weights([(0, 2.0), (1, 1.0), (2, 1.0)]);
        let Distances { kl, unexplained, tv, ks } = truth.distances_to(&model);
        assert_eq!((unexplained, tv, ks), (0.5, 0.5, 0.5));
        assert!((kl - 2f64.ln()).abs() < 1e-15);
    }
}
