//! Whether sampling noise explains the difference between a model and the truth.
//!
//! The statistic is the largest standardised gap between the two cumulative distributions, over
//! cuts that reach as far into both tails as the runs allow. Its distribution under noise alone is
//! simulated, with the noise of the true runs and that of the model's own training.

use crate::{Distribution, Model};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution as _, StandardNormal};

/// A right model is rejected this often.
const LEVEL: f64 = 0.01;
const SIMULATIONS: usize = 4000;
const REPLICATES: u64 = 100;
/// A cut has at least this many runs on each side.
const TAIL_RUNS: f64 = 10.0;

/// The judgement of a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// The chance that noise alone makes a difference at least this large.
    pub p_value: f64,
    /// The cost at which the two differ most, for their noise.
    pub worst_at: u64,
}

impl Verdict {
    /// Whether noise explains the difference, at the 1% level.
    pub fn is_consistent(&self) -> bool {
        self.p_value > LEVEL
    }

    /// Also judges the shares of the outcomes, each side with its number of runs.
    pub fn with_outcomes(self, model: ([f64; 6], u64), truth: ([f64; 6], u64)) -> Self {
        let (model_runs, true_runs) = (model.1 as f64, truth.1 as f64);
        // As a smaller sample would show them, so that an outcome which neither has makes no gap.
        let runs = model_runs.min(true_runs);
        let gaps = model
            .0
            .iter()
            .zip(truth.0)
            .map(|(&a, b)| (stabilised(a, runs) - stabilised(b, runs)).abs());
        let largest = gaps.fold(0.0, f64::max) / (1.0 / model_runs + 1.0 / true_runs).sqrt();
        // Weighted so that it adds only a little to the rate at which right models are rejected.
        let p_value = 50.0 * statrs::function::erf::erfc(largest / std::f64::consts::SQRT_2);
        Self { p_value: self.p_value.min(p_value), ..self }
    }
}

/// Judges `modelled`, the distribution of `model`, by `truth`. Each comes with its number of runs.
pub fn judge(
    model: &Model,
    (modelled, model_runs): (&Distribution, u64),
    (truth, true_runs): (&Distribution, u64),
) -> Verdict {
    let (model_runs, true_runs) = (model_runs as f64, true_runs as f64);
    let cuts = cuts(modelled, truth, model_runs.min(true_runs));
    let replicates = model.replicates(REPLICATES, |solution| cumulative(&solution.totals, &cuts));
    let noise = replicates.map(|replicates| centred(replicates, model_runs));
    // A histogram's noise has the same shape as the truth's, so it just adds to it.
    let bridge_variance = 1.0 / true_runs + if noise.is_none() { 1.0 / model_runs } else { 0.0 };
    let noise = noise.unwrap_or_default();
    let sd = |cut: usize| {
        (bridge_variance + noise.iter().map(|row| row[cut].powi(2)).sum::<f64>()).sqrt()
    };
    let sds: Vec<f64> = (0..cuts.len()).map(sd).collect();

    let gaps = cuts.iter().zip(&sds).map(|(cut, sd)| {
        let gap = stabilised(cut.model, model_runs) - stabilised(cut.truth, true_runs);
        (gap.abs() / sd, cut.value)
    });
    let Some((largest, worst_at)) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Verdict { p_value: 1.0, worst_at: truth.quantile(0.5) };
    };

    let mut normals = StandardNormal.sample_iter(Xoshiro256PlusPlus::seed_from_u64(0));
    let mut gaps = vec![0.0; cuts.len()];
    let mut is_as_large = || {
        // A Brownian bridge over its own sd is a Markov process.
        let (mut bridge, mut previous_odds) = (0.0, 0.0);
        for ((gap, cut), normal) in gaps.iter_mut().zip(&cuts).zip(&mut normals) {
            let (odds, normal): (f64, f64) = (cut.pooled() / (1.0 - cut.pooled()), normal);
            let kept = previous_odds / odds;
            (bridge, previous_odds) =
                (f64::sqrt(kept) * bridge + (1.0 - kept).sqrt() * normal, odds);
            *gap = bridge * bridge_variance.sqrt();
        }
        for (row, normal) in noise.iter().zip(&mut normals) {
            gaps.iter_mut().zip(row).for_each(|(gap, noise)| *gap += normal * noise);
        }
        gaps.iter().zip(&sds).any(|(gap, sd)| gap.abs() / sd >= largest)
    };
    let as_large = (0..SIMULATIONS).filter(|_| is_as_large()).count();
    Verdict { p_value: (as_large + 1) as f64 / (SIMULATIONS + 1) as f64, worst_at }
}

/// The probability of at most `value`, on each side.
#[derive(Clone, Copy)]
struct Cut {
    value: u64,
    model: f64,
    truth: f64,
}

impl Cut {
    fn pooled(&self) -> f64 {
        (self.model + self.truth) / 2.0
    }
}

/// Cuts that are evenly spaced in log-odds.
fn cuts(model: &Distribution, truth: &Distribution, runs: f64) -> Vec<Cut> {
    let least = (TAIL_RUNS / runs).min(0.25);
    let mut cut = Cut { value: 0, model: 0.0, truth: 0.0 };
    let (mut cuts, mut last_odds) = (Vec::new(), 0.0);
    for (value, model, truth) in model.beside(truth) {
        cut = Cut { value, model: cut.model + model, truth: cut.truth + truth };
        let odds = cut.pooled() / (1.0 - cut.pooled());
        if (least..=1.0 - least).contains(&cut.pooled()) && odds > 1.1 * last_odds {
            cuts.push(cut);
            last_odds = odds;
        }
    }
    cuts
}

fn cumulative(distribution: &Distribution, cuts: &[Cut]) -> Vec<f64> {
    let (mut points, mut sum) = (distribution.points().iter().peekable(), 0.0);
    let up_to = |cut: &Cut| {
        sum += std::iter::from_fn(|| points.next_if(|point| point.0 <= cut.value))
            .map(|p| p.1)
            .sum::<f64>();
        sum
    };
    cuts.iter().map(up_to).collect()
}

/// Rows whose sum, each times a standard normal, varies as the replicates do.
fn centred(mut replicates: Vec<Vec<f64>>, runs: f64) -> Vec<Vec<f64>> {
    let count = replicates.len() as f64;
    replicates.iter_mut().flatten().for_each(|share| *share = stabilised(*share, runs));
    for cut in 0..replicates[0].len() {
        let mean = replicates.iter().map(|row| row[cut]).sum::<f64>() / count;
        replicates.iter_mut().for_each(|row| row[cut] = (row[cut] - mean) / (count - 1.0).sqrt());
    }
    replicates
}

/// Anscombe's transform, after which a share of `runs` has a variance near `1 / runs` even in a tail.
fn stabilised(share: f64, runs: f64) -> f64 {
    2.0 * ((share.clamp(0.0, 1.0) * runs + 0.375) / (runs + 0.75)).sqrt().asin()
}
