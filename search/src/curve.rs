//! The chance of exceeding each cost, as the replicates of a search agree on it.

use serde::{Deserialize, Serialize};

/// A search has this many independent replicates.
pub const REPLICATES: usize = 10;
/// Student's quantile for a 97.5% interval from so many. Their estimates are skewed, so it holds about 95%.
const STUDENT: f64 = 2.685;
/// A chance is vouched for while its standard error is at most this part of it.
const LARGEST_ERROR: f64 = 0.6;

/// The chance that a run costs more than something.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// That cost.
    pub cost: u64,
    /// The chance.
    pub chance: f64,
    /// Its 95% interval.
    pub interval: (f64, f64),
}

/// The points that a search vouches for, by ascending cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    points: Vec<Point>,
    /// The last point holds for every cost below this one.
    end: u64,
}

impl Point {
    /// From each replicate's estimate. `None` if they disagree too much.
    pub(crate) fn new(cost: u64, estimates: &[f64]) -> Option<Self> {
        let count = estimates.len() as f64;
        let chance = estimates.iter().sum::<f64>() / count;
        let squares = estimates.iter().map(|own| (own / chance - 1.0).powi(2)).sum::<f64>();
        let error = (squares / (count - 1.0) / count).sqrt();
        let factor = (STUDENT * error).exp();
        (error <= LARGEST_ERROR).then(|| Self {
            cost,
            chance,
            interval: (chance / factor, (chance * factor).min(1.0)),
        })
    }
}

impl Curve {
    /// Adds a point, which holds up to the cost `next`.
    pub(crate) fn push(&mut self, point: Point, next: u64) {
        self.points.push(point);
        self.end = next;
    }

    /// All its points. Each holds up to the next one's cost.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The least chance that it vouches for, or 1 if there is none.
    pub fn reached(&self) -> f64 {
        self.points.last().map_or(1.0, |point| point.chance)
    }

    /// The chance of costing more than this, if the curve covers it.
    pub fn above(&self, cost: u64) -> Option<Point> {
        let after = self.points.partition_point(|point| point.cost <= cost);
        self.points[..after]
            .last()
            .filter(|_| cost < self.end)
            .map(|&point| Point { cost, ..point })
    }

    /// The least cost that is exceeded with at most this chance, with its interval. The upper end may be past the curve's.
    pub fn quantile(&self, chance: f64) -> Option<(u64, (u64, Option<u64>))> {
        let first_below = |of: fn(&Point) -> f64| {
            self.points.iter().find(|point| of(point) <= chance).map(|point| point.cost)
        };
        let (value, low) = (first_below(|own| own.chance)?, first_below(|own| own.interval.0)?);
        Some((value, (low, first_below(|own| own.interval.1))))
    }
}
