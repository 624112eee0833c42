//! What a search of the far tail has found, and what that says of a sample and its model.

use crate::bounds;
use p2vlmc_learner::{Distribution, Histogram};
use p2vlmc_search::{Curve, End, Point};
use p2vlmc_traces::{Sample, Summary};
use serde::{Deserialize, Serialize};

/// A sample with this many runs above a quantile can say by itself what they do.
const ENOUGH_RUNS: f64 = 10.0;
/// A model is wrong where it is outside the search's interval by this factor. Many points are looked at.
const WRONG_FACTOR: f64 = 1.5;

/// One cost's far tail.
pub struct FarTail {
    /// The figures.
    pub found: Found,
    /// Runs from all its levels, with their events or their stacks.
    pub examples: Sample,
}

/// The figures of a search.
#[derive(Serialize, Deserialize)]
pub struct Found {
    /// The chance of exceeding each total.
    pub curve: Curve,
    /// Why it went no further.
    pub end: End,
    /// Its runs, and the plain ones among them.
    pub runs: (u64, u64),
    /// The costliest one's total.
    pub largest: u64,
    /// The least total of a run that was cut off, if any was.
    pub cut_off_from: Option<u64>,
    /// Each example's total, and the chance that it stands for.
    pub examples: Vec<(u64, f64)>,
}

/// A weighted sample of the runs above a quantile.
pub struct FarRuns<'a> {
    /// The runs, with others that weigh nothing.
    pub sample: &'a Sample,
    /// By their numbers. They add up to one.
    pub weights: Vec<f64>,
    /// Their mean total.
    pub mean: f64,
}

impl FarRuns<'_> {
    /// How many runs weigh anything.
    pub fn count(&self) -> u64 {
        self.weights.iter().filter(|&&weight| weight > 0.0).count() as u64
    }
}

/// Whether a sample of so many runs is too small to say what those above a quantile do.
pub fn is_beyond(runs: u64, quantile: f64) -> bool {
    (1.0 - quantile) * (runs as f64) < ENOUGH_RUNS * (1.0 - 1e-6)
}

impl FarTail {
    /// Whether it is of the same code as a sample, whose totals of the same cost are given.
    pub fn belongs_to(&self, summary: &Summary, totals: &Histogram) -> bool {
        let own = &self.examples.summary;
        let Some((ours, theirs)) = own.origin.as_ref().zip(summary.origin.as_ref()) else {
            return false;
        };
        let is_edited = |(path, text): &(String, String)| {
            theirs.sources.iter().any(|other| other.0 == *path && other.1 != *text)
        };
        // Features and dependencies leave no trace in the source, but they do in the totals.
        let agrees = |level: f64| {
            let total = totals.distribution().quantile(level);
            let (low, high) =
                bounds::of_chance(totals.runs_where(|own, _| own > total), totals.runs());
            self.found
                .curve
                .above(total)
                .is_none_or(|point| (low / 2.0..=high * 2.0).contains(&point.chance))
        };
        own.program == summary.program
            && ours.workload_hash == theirs.workload_hash
            && !ours.sources.iter().any(is_edited)
            && [0.5, 0.9].into_iter().all(agrees)
    }

    /// The runs above a quantile, if the search got that far.
    pub fn above(&self, quantile: f64) -> Option<FarRuns<'_>> {
        let (least, _) = self.found.curve.quantile(1.0 - quantile)?;
        let weight = |&(total, weight): &(u64, f64)| if total >= least { weight } else { 0.0 };
        let all: f64 = self.found.examples.iter().map(weight).sum();
        let weights =
            Vec::from_iter(self.found.examples.iter().map(|example| weight(example) / all));
        let mean = self
            .found
            .examples
            .iter()
            .zip(&weights)
            .map(|(example, weight)| example.0 as f64 * weight)
            .sum();
        (all > 0.0).then_some(FarRuns { sample: &self.examples, weights, mean })
    }

    /// The first and the last point at which a model's tail is wrong, each with the model's chance.
    pub fn contradicts(&self, model: &Distribution) -> Option<[(Point, f64); 2]> {
        let beside =
            self.found.curve.points().iter().map(|&point| (point, model.above(point.cost)));
        let mut wrong = beside.filter(|(Point { interval: (low, high), .. }, chance)| {
            !(low / WRONG_FACTOR..=high * WRONG_FACTOR).contains(chance)
        });
        let first = wrong.next()?;
        Some([first, wrong.next_back().unwrap_or(first)])
    }
}
