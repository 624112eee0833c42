//! The laws that fit a series: its steep parts, and for the rest, sums of a few terms.
//!
//! Every further term fits better and predicts worse, so each has a price in deviance.

use super::Term;
use super::fit::{Fit, Series, dot};
use super::pieces::Piece;
use super::steep::{LEAST_GRAINS, Shape, Steep, largest_unseen, power_of, steep_parts};

/// The price of a term.
pub const RARITY: f64 = 4.0;
/// A law whose score is within this of the best may be the true one. That is a likelihood ratio of 20.
pub const PLAUSIBLE: f64 = 6.0;
/// The price of a power above 1 that is this far above the series' own slope. It is a small part
/// today and would soon be all, so it must fit far better.
const MINOR_POWER: f64 = 60.0;
const MINOR_MARGIN: f64 = 0.3;
/// A law's misses run on for about a doubling, so it takes this many bins to make an independent one.
const BINS_THAT_AGREE: f64 = 3.0;
/// No exact series is taken to follow its law more closely than this part of the assumed noise.
const LEAST_DISPERSION: f64 = 1e-4;
/// The terms that may stand beside the leading one.
const LESSER: [Term; 5] = [Term::One, Term::Root, Term::Linear, Term::LinearLog, Term::Square];
/// An interval reaches this many standard errors each way.
const ERRORS: f64 = 2.0;
/// A law does not fit if it misses the bins by more than this part, on average.
const MOST_MISFIT: f64 = 0.25;

struct Sum {
    /// The leading one first.
    terms: Vec<Term>,
    fit: Fit,
}

pub struct Laws {
    /// Those that may be the true one, the best first.
    sums: Vec<Sum>,
    /// How many times the assumed variance the bins have.
    dispersion: f64,
    pub steep: Vec<Steep>,
    /// The term and the coefficient of a steep part that may have been missed.
    unseen: Option<(Term, f64)>,
}

impl Laws {
    /// `pieces` add up to the series, or are none, and have this grain if they were sampled. The series is an exact
    /// total, or else it is a part of `whole`. `None` if no law fits.
    pub fn new(
        series: &Series<'_>,
        whole: Option<&Series<'_>>,
        pieces: &[&Piece],
        grain: Option<f64>,
    ) -> Option<Self> {
        let power = power_of(whole.unwrap_or(series));
        let steep = steep_parts(series, power, grain.unwrap_or(1.0), pieces);
        let certain = || steep.iter().filter(|part| part.is_certain).map(|part| part.shapes[0]);
        let known = Vec::from_iter(
            series
                .bins
                .iter()
                .map(|bin| certain().map(|(term, times, _)| times * bin.mean_of(term)).sum()),
        );
        let is_minor = |term: Term| term.powers().0 > (series.slope() + MINOR_MARGIN).max(1.0);
        let fit = |terms: Vec<Term>| {
            let fit = series
                .fit(&Vec::from_iter(terms.iter().map(|&term| series.shape(term))), Some(&known))?;
            // Terms that cancel each other can follow any bend, and predict nothing.
            let cancels = (is_minor(terms[0]) || terms[0] == Term::LinearLogSquared)
                && terms
                    .iter()
                    .zip(&fit.coefficients)
                    .any(|own| *own.0 > Term::One && *own.1 < 0.0);
            // The steep parts may leave nothing, or a little less.
            ((fit.coefficients[0] >= 0.0 && !cancels) || terms == [Term::One])
                .then_some(Sum { terms, fit })
        };
        let spare_bins = |terms: &[Term]| series.bins.len() as f64 - terms.len() as f64;
        let steepest = certain().map(|shape| shape.0).max().unwrap_or(Term::Cube);
        let is_tried = |terms: &Vec<Term>| {
            // A part that outgrows the whole must pass the stricter test for that.
            let is_in_reach = whole.is_none() || terms[0].powers().0 <= power;
            spare_bins(terms) >= terms.len().max(2) as f64 - 1.0
                && terms[0] <= steepest
                && is_in_reach
        };
        let sums = Vec::from_iter(term_sets().filter(is_tried).filter_map(fit));

        let least = sums
            .iter()
            .map(|own| own.fit.deviance / spare_bins(&own.terms))
            .fold(f64::INFINITY, f64::min);
        let dispersion = match whole.is_none() || grain.is_none() {
            true => BINS_THAT_AGREE * least.max(LEAST_DISPERSION),
            false => 1.0 + BINS_THAT_AGREE * (least - 1.0).max(0.0),
        };
        let price = |terms: &[Term]| {
            RARITY * (terms.len() as f64 + terms[0].rarity())
                + MINOR_POWER * f64::from(is_minor(terms[0]))
        };
        let mut scored = Vec::from_iter(
            sums.into_iter().map(|own| (own.fit.deviance / dispersion + price(&own.terms), own)),
        );
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = scored.first()?.0;
        let sums = Vec::from_iter(
            scored.into_iter().filter(|own| own.0 <= best + PLAUSIBLE).map(|own| own.1),
        );
        let unseen = grain.and_then(|grain| largest_unseen(series, power, grain));
        (misfit(series, &sums[0].fit.fitted)? <= MOST_MISFIT).then_some(Self {
            sums,
            dispersion,
            steep,
            unseen,
        })
    }

    /// The fastest-growing term of each law that may be the true one, the best first.
    pub fn leading_terms(&self) -> Vec<Term> {
        let steepest = self.certain().max_by_key(|part| part.shapes[0].0);
        let mut terms = Vec::new();
        for term in match steepest {
            Some(part) => Vec::from_iter(part.shapes.iter().map(|shape| shape.0)),
            None => self.sums.iter().map(|sum| sum.terms[0]).collect(),
        } {
            terms.extend((!terms.contains(&term)).then_some(term));
        }
        terms
    }

    pub fn certain(&self) -> impl Iterator<Item = &Steep> {
        self.steep.iter().filter(|part| part.is_certain)
    }

    /// The best law's mean amount, where each term has this value.
    pub fn mean(&self, value: impl Fn(Term) -> f64) -> f64 {
        let steep = self.certain().map(|part| part.shapes[0].1 * value(part.shapes[0].0));
        self.sums[0].mean(&value) + steep.sum::<f64>()
    }

    /// The least and the most that any of them gives at a size.
    pub fn range(&self, size: f64) -> (f64, f64) {
        let widest = |(low, high): (f64, f64), (mean, error): (f64, f64)| {
            (low.min(mean - ERRORS * error), high.max(mean + ERRORS * error))
        };
        let of_sum = |sum: &Sum| {
            let values = Vec::from_iter(sum.terms.iter().map(|term| term.at(size)));
            let products = sum.fit.covariance.iter().map(|row| dot(row, values.iter().copied()));
            (
                sum.mean(|term| term.at(size)),
                (self.dispersion * dot(&values, products)).max(0.0).sqrt(),
            )
        };
        let nothing = (f64::INFINITY, f64::NEG_INFINITY);
        let (mut low, mut high) = self.sums.iter().map(of_sum).fold(nothing, widest);
        for part in &self.steep {
            let of_shape =
                |&(term, times, error): &Shape| (times * term.at(size), error * term.at(size));
            let (least, most) = part.shapes.iter().map(of_shape).fold(nothing, widest);
            (low, high) = (low + if part.is_certain { least } else { 0.0 }, high + most);
        }
        (low.max(0.0), high + self.unseen.map_or(0.0, |(term, times)| times * term.at(size)))
    }
}

impl Sum {
    fn mean(&self, value: impl Fn(Term) -> f64) -> f64 {
        dot(&self.fit.coefficients, self.terms.iter().map(|&term| value(term)))
    }
}

/// Each leading term with up to two lesser ones, descending.
///
/// A logarithm comes with the same power alone, since counting the size in another unit would add that.
fn term_sets() -> impl Iterator<Item = Vec<Term>> {
    let has_its_power = |terms: &Vec<Term>| {
        terms.iter().all(|term| terms.iter().any(|own| own.powers() == (term.powers().0, 0)))
    };
    let lesser = |than: Term| LESSER.into_iter().filter(move |&term| term < than);
    Term::ALL.into_iter().flat_map(move |first| {
        let longer = lesser(first).flat_map(move |second| {
            lesser(second).map(move |third| vec![first, second, third]).chain([vec![first, second]])
        });
        longer.chain([vec![first]]).filter(has_its_power)
    })
}

/// The root mean square of the logarithms of the misses, less what so few grains explain. Small sizes count less.
///
/// `None` if too few bins show it.
fn misfit(series: &Series<'_>, fitted: &[f64]) -> Option<f64> {
    let miss = |bin: usize| {
        let [seen, expected] =
            [series.means[bin], fitted[bin]].map(|mean| series.grains(bin, mean).max(1.0));
        let square = (seen / expected).ln().powi(2) - 1.0 / seen.max(expected);
        (seen.max(expected) >= LEAST_GRAINS).then_some((series.bins[bin].size().sqrt(), square))
    };
    let misses = Vec::from_iter((0..fitted.len()).filter_map(miss));
    let mean = misses.iter().map(|own| own.0 * own.1).sum::<f64>()
        / misses.iter().map(|own| own.0).sum::<f64>();
    (misses.len() >= 2).then(|| mean.max(0.0).sqrt())
}
