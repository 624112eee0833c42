//! Intervals and sequential tests.
//!
//! The ends of a Clopper-Pearson interval are found by bisection, because the Beta quantile of
//! statrs 0.19 does not return for a few successes in ten million trials.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::beta_reg;

/// An estimate and its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The share of successes, or the mean.
    pub value: f64,
    /// Its lower and upper end.
    pub interval: [f64; 2],
}

/// Successes among trials.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// The runs that satisfied the formula.
    pub successes: u64,
    /// The runs that counted.
    pub trials: u64,
}

impl Tally {
    #[inline]
    pub(crate) fn add(&mut self, is_success: bool) {
        self.successes += u64::from(is_success);
        self.trials += 1;
    }

    /// The share of successes, with its Clopper-Pearson interval at confidence 1 − `alpha`.
    pub fn estimate(self, alpha: f64) -> Estimate {
        let failures = Self { successes: self.trials - self.successes, ..self };
        let value = self.successes as f64 / self.trials as f64;
        Estimate { value, interval: [self.lower_end(alpha), 1.0 - failures.lower_end(alpha)] }
    }

    /// The chance of at least these successes, of which there is one.
    fn tail(self, probability: f64) -> f64 {
        beta_reg(self.successes as f64, (self.trials - self.successes) as f64 + 1.0, probability)
    }

    fn lower_end(self, alpha: f64) -> f64 {
        if self.successes == 0 {
            return 0.0;
        }
        let (mut low, mut high) = (0.0, self.successes as f64 / self.trials as f64);
        for _ in 0..60 {
            let middle = (low + high) / 2.0;
            *(if self.tail(middle) < alpha / 2.0 { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// Whether both ends of the interval are within `epsilon` of the estimate.
    fn is_precise(self, epsilon: f64, alpha: f64) -> bool {
        [self.successes, self.trials - self.successes].into_iter().all(|successes| {
            let end = successes as f64 / self.trials as f64 - epsilon;
            end <= 0.0 || Self { successes, ..self }.tail(end) <= alpha / 2.0
        })
    }
}

/// Says when an estimate is precise enough. It looks after each 1% more trials.
pub struct Precision {
    epsilon: f64,
    /// For the interval at which it stops.
    pub alpha: f64,
    next_look: u64,
}

impl Precision {
    pub fn new(epsilon: f64, alpha: f64) -> Self {
        // Stopping at a narrow interval favours extreme samples, which miss the truth up to 5% more often.
        Self { epsilon, alpha: 0.9 * alpha, next_look: 1 }
    }

    #[inline]
    pub fn is_reached(&mut self, tally: Tally) -> bool {
        if tally.trials < self.next_look {
            return false;
        }
        self.next_look += 1 + tally.trials / 100;
        tally.is_precise(self.epsilon, self.alpha)
    }
}

/// Wald's sequential test of a probability of at least `high` against one of at most `low`.
pub struct Wald {
    /// What a failure and a success add to the log of the likelihood ratio.
    evidence: [f64; 2],
    /// How far that must fall or rise for a verdict.
    needed: [f64; 2],
    total: f64,
}

impl Wald {
    /// `errors` are the chances that it may wrongly say low, and wrongly say high.
    pub fn new(low: f64, high: f64, errors: [f64; 2]) -> Self {
        let evidence = [(1.0 - high) / (1.0 - low), high / low].map(libm::log);
        Self { evidence, needed: errors.map(|error| -libm::log(error)), total: 0.0 }
    }

    /// Whether the probability is high, once that is decided.
    #[inline]
    pub fn add(&mut self, is_success: bool) -> Option<bool> {
        self.total += self.evidence[usize::from(is_success)];
        let is_high = self.total > 0.0;
        (self.total.abs() >= self.needed[usize::from(is_high)]).then_some(is_high)
    }
}

/// A running mean and variance, by Welford's method.
#[derive(Default)]
pub struct Moments {
    pub count: u64,
    mean: f64,
    squares: f64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let deviation = value - self.mean;
        self.mean += deviation * (1.0 / self.count as f64);
        self.squares += deviation * (value - self.mean);
    }

    /// Not a number, for one value.
    pub fn sd(&self) -> f64 {
        (self.squares / (self.count as f64 - 1.0)).sqrt()
    }

    /// The mean, with Student's interval.
    pub fn estimate(&self, alpha: f64) -> Estimate {
        let (freedom, level) = (self.count as f64 - 1.0, 1.0 - alpha / 2.0);
        let margin = match StudentsT::new(0.0, 1.0, freedom) {
            // Here the two agree to five digits, and Student's quantile gets slow.
            _ if freedom > 1e5 => Normal::standard().inverse_cdf(level) * self.sd(),
            Ok(student) => student.inverse_cdf(level) * self.sd(),
            Err(_) => f64::INFINITY,
        } / (self.count as f64).sqrt();
        Estimate { value: self.mean, interval: [self.mean - margin, self.mean + margin] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(successes: u64, trials: u64, alpha: f64) -> [f64; 2] {
        Tally { successes, trials }.estimate(alpha).interval
    }

    #[test]
    fn intervals_are_those_in_uppaals_logs() {
        let [low, high] = interval(3, 14670, 0.0005);
        assert!(
            (low - 8.0363e-6).abs() < 1e-10 && (high - 0.00100802).abs() < 1e-8,
            "{low} {high}"
        );
        assert!((interval(72, 72, 0.05)[0] - 0.950056).abs() < 1e-6);
        assert_eq!(interval(72, 72, 0.05)[1], 1.0);
    }

    /// The expected ends are from SciPy's `beta.ppf` and `beta.isf`.
    #[test]
    fn rare_events_have_exact_intervals() {
        for (successes, trials, alpha, expected) in [
            (0, 1_000_000_000, 0.05, [0.0, 3.688879e-9]),
            (1, 10_000_000, 0.05, [2.531781e-9, 5.571642e-7]),
            (3, 1_000_000_000, 1e-6, [1.447476e-11, 2.214842e-8]),
        ] {
            let found = interval(successes, trials, alpha);
            let is_close = |end: usize| (found[end] - expected[end]).abs() <= 1e-4 * expected[end];
            assert!(is_close(0) && is_close(1), "{successes} of {trials}: {found:?}");
        }
    }

    #[test]
    fn many_trials_give_the_normal_interval() {
        for trials in [1e6, 1e8, 4e9] {
            let [low, high] = interval((0.3 * trials) as u64, trials as u64, 0.05);
            let ratio = (high - low) / (2.0 * 1.959964 * (0.21f64 / trials).sqrt());
            assert!((ratio - 1.0).abs() < 2e-3, "{trials}: {ratio}");
        }
    }

    #[test]
    fn students_interval_is_the_tables() {
        for (count, quantile) in
            [(2, 12.7062), (11, 2.2281), (1001, 1.9623), (90_001, 1.96), (200_001, 1.96)]
        {
            let mut moments = Moments::default();
            (0..count).for_each(|value| moments.add(value.into()));
            let Estimate { value, interval } = moments.estimate(0.05);
            let found = (interval[1] - value) * f64::from(count).sqrt() / moments.sd();
            assert!((found - quantile).abs() < 1e-4, "{count}: {found}");
        }
    }

    /// Stopping when the interval is narrow could favour misleading samples. This sums over them all.
    #[test]
    fn the_stopping_rule_keeps_the_confidence() {
        let (epsilon, alpha) = (0.05, 0.05);
        let mut schedule = Precision::new(epsilon, alpha);
        let stops: Vec<Vec<Option<[f64; 2]>>> = (1..500)
            .map(|trials| {
                let looks = trials >= schedule.next_look;
                schedule.is_reached(Tally { successes: 0, trials });
                let tallies = (0..=trials).map(|successes| Tally { successes, trials });
                let stop = |tally: Tally| looks && tally.is_precise(epsilon, schedule.alpha);
                tallies
                    .map(|tally| stop(tally).then(|| tally.estimate(schedule.alpha).interval))
                    .collect()
            })
            .collect();
        for truth in (1..500).map(|thousandths| f64::from(thousandths) / 1000.0) {
            let (mut going, mut covered) = (vec![1.0], 0.0);
            for stops in &stops {
                let at = |successes: usize| going.get(successes).copied().unwrap_or(0.0);
                let next = |k: usize| at(k) * (1.0 - truth) + at(k.wrapping_sub(1)) * truth;
                going = (0..stops.len()).map(next).collect();
                for (mass, stop) in going.iter_mut().zip(stops) {
                    if let Some([low, high]) = stop {
                        covered += std::mem::take(mass) * f64::from((low..=high).contains(&&truth));
                    }
                }
            }
            assert!(covered >= 1.0 - alpha, "{truth}: {covered}");
        }
    }
}
