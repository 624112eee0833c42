//! The laws that fit a series: its steep parts, and for the rest, sums of a few terms.
//!
//! Every further term fits better and predicts worse, so each has a price in deviance.

use super::Term;
use super::fit::{Fit, Series, dot};
use super::pieces::Piece;
use super::steep::{LEAST_GRAINS, Shape, Steep, power_of, steep_parts};

/// The price of a term, and once more of a rare one.
pub const RARITY: f64 = 4.0;
/// A law whose score is within this of the best may be the true one. That is a likelihood ratio of 20.
pub const PLAUSIBLE: f64 = 6.0;
/// The price of a higher power that is not yet half of the cost. It would soon be all, so it must fit far better.
const MINOR_POWER: f64 = 60.0;
/// A law's misses run on for about a doubling, so it takes this many bins to make an independent one.
const BINS_THAT_AGREE: f64 = 3.0;
/// No exact series is taken to follow its law more closely than this part of the assumed noise.
const LEAST_DISPERSION: f64 = 1e-4;
/// The terms that may stand beside the leading one.
const LESSER: [Term; 4] = [Term::One, Term::Linear, Term::LinearLog, Term::Square];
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
    /// The coefficient of the largest quadratic part that could have too few sampled stacks to be seen.
    unseen_square: f64,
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
        let fit = |terms: Vec<Term>| {
            let fit = series
                .fit(&Vec::from_iter(terms.iter().map(|&term| series.shape(term))), Some(&known))?;
            // The steep parts may leave nothing, or a little less.
            (fit.coefficients[0] >= 0.0 || terms == [Term::One]).then_some(Sum { terms, fit })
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
        let mut scored = Vec::from_iter(
            sums.into_iter().map(|own| (own.fit.deviance / dispersion + own.price(series), own)),
        );
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = scored.first()?.0;
        let sums = Vec::from_iter(
            scored.into_iter().filter(|own| own.0 <= best + PLAUSIBLE).map(|own| own.1),
        );
        let squares: f64 =
            series.bins.iter().map(|bin| bin.count() * bin.mean_of(Term::Square)).sum();
        let unseen_square = 2.0 * LEAST_GRAINS * grain.unwrap_or(0.0) / squares;
        (misfit(series, &sums[0].fit.fitted)? <= MOST_MISFIT).then_some(Self {
            sums,
            dispersion,
            steep,
            unseen_square,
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
        (low.max(0.0), high + self.unseen_square * Term::Square.at(size))
    }
}

impl Sum {
    fn mean(&self, value: impl Fn(Term) -> f64) -> f64 {
        dot(&self.fit.coefficients, self.terms.iter().map(|&term| value(term)))
    }

    fn price(&self, series: &Series<'_>) -> f64 {
        let (leading, last) = (self.terms[0], series.bins.len() - 1);
        let is_higher_power =
            self.terms.get(1).is_none_or(|next| next.powers().0 < leading.powers().0);
        let is_minor = self.fit.coefficients[0] * series.bins[last].mean_of(leading)
            < self.mean(|term| series.bins[last].mean_of(term)) / 2.0;
        RARITY * (self.terms.len() + usize::from(leading.is_rare())) as f64
            + MINOR_POWER * f64::from(is_higher_power && is_minor)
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

/// The root mean square of the logarithms of the misses, less what so few grains explain. `None` if too few bins show it.
fn misfit(series: &Series<'_>, fitted: &[f64]) -> Option<f64> {
    let grains = (0..fitted.len())
        .map(|bin| [series.means[bin], fitted[bin]].map(|mean| series.grains(bin, mean).max(1.0)));
    let telling = grains.filter(|[seen, expected]| seen.max(*expected) >= LEAST_GRAINS);
    let squares = Vec::from_iter(
        telling.map(|[seen, expected]| (seen / expected).ln().powi(2) - 1.0 / seen.max(expected)),
    );
    (squares.len() >= 2)
        .then(|| (squares.iter().sum::<f64>() / squares.len() as f64).max(0.0).sqrt())
}
