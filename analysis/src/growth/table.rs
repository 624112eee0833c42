//! A cost, for each value or range of an observation.

use crate::{Costs, Error, LogLogFit};
use p2vlmc_learner::{Cost, Distribution, Observation};
use p2vlmc_traces::ObservationId;
use serde::Serialize;
use std::cmp::Ordering;

/// Numbers with more values than this are gathered into [`RANGES`] ranges.
const MAX_ROWS: usize = 20;
const RANGES: usize = 12;

/// A cost, by the value that its runs observed.
#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    /// In the order of the values, or for labels, the costliest first.
    pub rows: Vec<Row>,
    /// `b` in mean ≈ a·nᵇ, over the larger values.
    pub exponent: Option<f64>,
    /// The same for the 99th percentile.
    pub p99_exponent: Option<f64>,
    /// How many runs observed no value.
    pub missing: u64,
}

/// The runs that observed one value, or a range of numbers.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The least value.
    pub from: Observation,
    /// The greatest.
    pub to: Observation,
    /// The mean of the observed numbers.
    pub size: Option<f64>,
    /// How many runs there are.
    pub runs: u64,
    /// Their mean cost.
    pub mean: f64,
    /// The 99th percentile of their cost.
    pub p99: u64,
    /// The number of the costliest.
    pub costliest_run: u64,
    /// Its cost.
    pub largest: u64,
    /// Whether a limit cut off any of them.
    pub lower_bound: bool,
}

/// A run's observation, its total, whether it was cut off, and its number.
type Point = (Observation, u64, bool, u64);

impl Growth {
    /// Groups the runs by what they observed under `name`.
    pub fn new(costs: Costs<'_>, cost: Cost, name: ObservationId) -> Result<Self, Error> {
        let observed = costs.runs().map(|run| run.observation(name).cloned())?;
        let all_runs = observed.into_iter().zip(costs.by_run(cost)?).zip(0..);
        let runs = Vec::from_iter(all_runs.filter_map(|((observed, measured), run)| {
            measured.map(|(total, outcome)| Some((observed?, total, outcome.is_cut_off(), run)))
        }));
        let all = runs.len();
        let is_ordered =
            |point: &Point| !matches!(point.0, Observation::Number(number) if number.is_nan());
        let mut points: Vec<Point> = runs.into_iter().flatten().filter(is_ordered).collect();
        points.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let mut rows: Vec<Row> = groups(&points).into_iter().map(Row::new).collect();
        if rows.iter().all(|row| matches!(row.from, Observation::Label(_))) {
            rows.sort_by(|a, b| b.mean.total_cmp(&a.mean));
        }
        let [exponent, p99_exponent] =
            [|row: &Row| row.mean, |row: &Row| row.p99 as f64].map(|of| exponent(&rows, of));
        Ok(Self { rows, exponent, p99_exponent, missing: (all - points.len()) as u64 })
    }
}

/// One for each value, or for many numbers, ranges of about equal runs that keep ties together.
fn groups(points: &[Point]) -> Vec<&[Point]> {
    let values: Vec<&[Point]> = points.chunk_by(|a, b| a.0 == b.0).collect();
    if values.len() <= MAX_ROWS
        || !points.iter().all(|point| matches!(point.0, Observation::Number(_)))
    {
        return values;
    }
    let (mut ranges, mut start, mut end) = (Vec::new(), 0, 0);
    for value in values {
        end += value.len();
        if end * RANGES / points.len() > start * RANGES / points.len() {
            ranges.push(&points[std::mem::replace(&mut start, end)..end]);
        }
    }
    ranges
}

impl Row {
    fn new(points: &[Point]) -> Self {
        let totals = Distribution::from_weights(points.iter().map(|point| (point.1, 1.0)));
        let costliest =
            points.iter().fold(&points[0], |best, own| if own.1 > best.1 { own } else { best });
        let number = |point: &Point| {
            if let Observation::Number(number) = point.0 { Some(number) } else { None }
        };
        Self {
            from: points[0].0.clone(),
            to: points[points.len() - 1].0.clone(),
            size: points
                .iter()
                .map(number)
                .sum::<Option<f64>>()
                .map(|sum| sum / points.len() as f64),
            runs: points.len() as u64,
            mean: totals.mean(),
            p99: totals.quantile(0.99),
            costliest_run: costliest.3,
            largest: costliest.1,
            lower_bound: points.iter().any(|point| point.2),
        }
    }
}

/// The slope on log scales. Constant terms flatten it at small sizes, so it takes the larger half.
fn exponent(rows: &[Row], of: fn(&Row) -> f64) -> Option<f64> {
    let points =
        rows.iter().filter(|row| !row.lower_bound).filter_map(|row| Some((row.size?, of(row))));
    let points = Vec::from_iter(points.filter(LogLogFit::takes));
    let larger = &points[(points.len() / 2).min(points.len().saturating_sub(3))..];
    LogLogFit::of(larger.iter().copied()).map(|fit| fit.exponent)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, sample, uniform};

    #[test]
    fn quadratic_work_is_found_in_ranges_of_about_equal_runs() {
        let sized = |n: u64| Toy { size: Some(n as f64), ..Toy::looping(n * n) };
        let sample = sample(uniform(1, 1200, 60).map(sized).chain([Toy::looping(5)]));
        let growth =
            Growth::new(Costs { sample: &sample, times: None }, Cost::Steps, ObservationId::new(0))
                .unwrap();
        assert_eq!((growth.rows.len(), growth.missing), (RANGES, 1));
        assert!(growth.rows.iter().all(|row| (70..130).contains(&row.runs)), "{growth:?}");
        assert!((growth.exponent.unwrap() - 2.0).abs() < 0.02, "{growth:?}");
    }
}
