//! The law of a cost's mean, checked on the largest sizes, and what it predicts.

use super::Term;
use super::bins::{Bin, Bins};
use super::fit::Series;
use super::laws::Laws;
use super::pieces::Pieces;
use super::spread::Spread;
use super::steep::Steep;
use crate::bounds::Interval;
use crate::{Costs, Error};
use p2vlmc_learner::Cost;
use p2vlmc_traces::{BuiltIn, ObservationId};
use serde::Serialize;

/// A law needs this many bins, and the largest size must be this many times the least.
const LEAST_BINS: usize = 4;
const LEAST_SPAN: f64 = 8.0;
/// The check hides the sizes within this factor of the largest, and must predict their last doubling within that one.
const HIDDEN_SPAN: f64 = 4.0;
const MOST_CHECK_ERROR: f64 = 1.5;
/// Totals are exact, so their grain is only this part of the largest. It keeps a total of zero within reach.
const EXACT_GRAIN: f64 = 1e-7;
/// Steps in the law, as when a table doubles, reach this many times as far as they show in the means of bins.
const STEP_REACH: f64 = 1.5;
/// An interval widens by this part for each doubling beyond the runs, for what no smaller size shows.
const DRIFT: f64 = 0.005;

/// How the mean of a cost follows a size.
#[derive(Serialize)]
pub struct Scaling {
    /// The term that grows fastest.
    pub law: Term,
    /// Those of the other laws that fit about as well.
    pub other_laws: Vec<Term>,
    /// The least and the greatest size that it was fitted to.
    pub fitted_sizes: (f64, f64),
    /// How the smaller sizes alone predicted the largest.
    pub check: Check,
    /// The parts that grow faster than the rest.
    pub steep_parts: Vec<SteepPart>,
    #[serde(skip)]
    laws: Laws,
    /// The least and the greatest logarithm of a large bin's mean over the law's.
    #[serde(skip)]
    steps: (f64, f64),
    #[serde(skip)]
    spread: Option<Spread>,
    /// In the larger runs.
    #[serde(skip)]
    nanoseconds_per_unit: Option<f64>,
}

/// Why there is no law.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoLaw {
    /// There are under four sizes, or the largest is under eight times the least.
    TooFewSizes,
    /// Every law misses the runs' means by far.
    NoneFits,
    /// The law of the smaller sizes does not predict the largest.
    FailsCheck,
}

/// A prediction of the largest sizes that were run, from a law that had not seen them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Check {
    /// The greatest size that the law had seen.
    pub up_to: f64,
    /// The prediction over the truth.
    pub ratio: f64,
}

/// A function or a line that grows faster than the rest.
#[derive(Clone, Debug, Serialize)]
pub struct SteepPart {
    /// The function, which may be a dependency's.
    pub function: String,
    /// The user's file and line that has most of it, or calls it.
    pub place: Option<(String, u32)>,
    /// How it grows.
    pub law: Term,
    /// Its part of the cost at the greatest size.
    pub share: f64,
    /// If not, it may be chance, or code that only large inputs reach. It then only widens the intervals.
    pub is_certain: bool,
}

/// The cost at a size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Prediction {
    /// Its mean.
    pub mean: f64,
    /// What the laws that fit allow for that.
    pub interval: (f64, f64),
    /// Its 99th percentile. That takes 200 runs.
    pub p99: Option<f64>,
    /// Likewise, what they allow for that.
    pub p99_interval: Option<Interval>,
    /// The mean time, if a unit of the cost takes as long as in the largest runs.
    pub nanoseconds: Option<f64>,
}

impl Scaling {
    /// Of a cost by what the runs observed under `name`.
    pub fn new(
        costs: Costs<'_>,
        cost: Cost,
        name: ObservationId,
    ) -> Result<Result<Self, NoLaw>, Error> {
        let bins = Bins::new(costs, cost, name)?;
        let Some(span) = wide_span(&bins) else { return Ok(Err(NoLaw::TooFewSizes)) };
        let mut scaling = Self::of(&bins, span, &Pieces::new(costs, cost, &bins)?);
        let time = Cost::BuiltIn(BuiltIn::Nanoseconds);
        if let (Ok(scaling), true) = (&mut scaling, costs.all().contains(&time)) {
            let times = costs.by_run(time)?;
            let larger = bins.bins[bins.bins.len() / 2..].iter().flat_map(|bin| &bin.runs);
            let timed = larger
                .filter_map(|run| Some((times.get(run.number).copied()??.0 as f64, run.total)));
            let (time, total) = timed.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
            scaling.nanoseconds_per_unit = (total > 0.0).then_some(time / total);
        }
        Ok(scaling)
    }

    fn of(all: &Bins, (least, largest): (f64, f64), pieces: &Pieces) -> Result<Self, NoLaw> {
        let laws_of = |bins: &[Bin]| {
            let means = Vec::from_iter(bins.iter().map(Bin::mean_total));
            let grain = EXACT_GRAIN * means.iter().copied().fold(1.0, f64::max);
            let series = Series { bins, means, grain, scatter: all.scatter };
            Laws::new(&series, None, &Vec::from_iter(&pieces.pieces), pieces.grain)
        };
        let (bins, laws) = (&all.bins[..], laws_of(&all.bins).ok_or(NoLaw::NoneFits)?);
        let mean_in = |laws: &Laws, bin: &Bin| laws.mean(|term| bin.mean_of(term));
        let from_size = |size: f64| bins.partition_point(|bin| bin.size() <= size);

        let seen = from_size(largest / HIDDEN_SPAN).clamp(LEAST_BINS - 1, bins.len() - 1);
        let smaller = laws_of(&bins[..seen]).ok_or(NoLaw::FailsCheck)?;
        let hidden = &bins[from_size(largest / 2.0).clamp(seen, bins.len() - 1)..];
        let ratio = hidden.iter().map(|bin| mean_in(&smaller, bin)).sum::<f64>()
            / hidden.iter().map(Bin::mean_total).sum::<f64>();
        if !(1.0 / MOST_CHECK_ERROR..=MOST_CHECK_ERROR).contains(&ratio) {
            return Err(NoLaw::FailsCheck);
        }

        let miss = |bin: &Bin| bin.mean_total() / mean_in(&laws, bin);
        let misses = bins[seen..].iter().map(|bin| miss(bin).ln());
        let ratios = bins.iter().flat_map(|bin| {
            let (laws, miss) = (&laws, miss(bin));
            bin.runs.iter().map(move |run| {
                (run.size, run.total / (miss * laws.mean(|term| term.at(run.size))))
            })
        });
        let part = |steep: &Steep| {
            let (law, times, _) = steep.shapes[0];
            SteepPart {
                function: pieces.places[steep.place].function.clone(),
                place: steep.own_line.and_then(|line| pieces.places[line].line.clone()),
                law,
                share: (times * law.at(largest) / laws.mean(|term| term.at(largest))).min(1.0),
                is_certain: steep.is_certain,
            }
        };
        let mut other_laws = laws.leading_terms();
        Ok(Self {
            law: other_laws.remove(0),
            other_laws,
            fitted_sizes: (least, largest),
            check: Check { up_to: bins[seen - 1].runs.last().map_or(least, |run| run.size), ratio },
            steep_parts: laws.steep.iter().map(part).collect(),
            steps: misses
                .fold((0.0, 0.0), |(low, high): (f64, f64), miss| (low.min(miss), high.max(miss))),
            spread: Spread::new(&Vec::from_iter(ratios)),
            nanoseconds_per_unit: None,
            laws,
        })
    }

    /// The law's mean at a size.
    pub fn mean(&self, size: f64) -> f64 {
        self.laws.mean(|term| term.at(size))
    }

    /// `None` below the sizes that it was fitted to, and where the law leaves the numbers.
    pub fn predict(&self, size: f64) -> Option<Prediction> {
        let (least, largest) = self.fitted_sizes;
        let (mean, (low, high)) = (self.mean(size), self.laws.range(size));
        let doublings = (size / largest).log2().max(0.0);
        // The law is taken to go on straying as fast as it did in the check, unless its steps explain that.
        let straying = self.check.ratio.ln().abs() * doublings / HIDDEN_SPAN.log2();
        let widening =
            |step: f64| ((STEP_REACH * step.abs()).max(straying) + DRIFT * doublings).exp();
        let interval = (low / widening(self.steps.0), high * widening(self.steps.1));
        let ratio = self.spread.as_ref().map(|spread| spread.ratio(size));
        (size >= least && mean > 0.0 && interval.1.is_finite()).then(|| Prediction {
            mean,
            interval,
            p99: ratio.map(|ratio| mean * ratio.0),
            p99_interval: ratio
                .map(|(_, (low, high))| (interval.0 * low, high.map(|high| interval.1 * high))),
            nanoseconds: self.nanoseconds_per_unit.map(|time| time * mean),
        })
    }
}

/// The least and the greatest size, if they are enough for a law.
pub fn wide_span(bins: &Bins) -> Option<(f64, f64)> {
    bins.span()
        .filter(|(least, largest)| bins.bins.len() >= LEAST_BINS && *largest >= LEAST_SPAN * least)
}
