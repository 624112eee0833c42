//! Finds the functions and lines that grow faster than the total.
//!
//! A quadratic part that is 1% of the cost leaves no mark on the total, and is half of it at a hundred
//! times the size. By itself it is plain to see. The trap is code that only large inputs reach, which
//! rises from nothing and so looks steep too. So a steep law must also beat every such late start.

use super::Term;
use super::fit::{Fit, Series};
use super::laws::{PLAUSIBLE, RARITY};
use super::pieces::{Piece, sum_of};
use std::collections::BTreeMap;

/// The deviance by which a steep law must beat the others. Chance gives that to one place in a million, and a program has thousands.
const EVIDENCE: f64 = 25.0;
/// With only this much, a part is in doubt.
const DOUBT: f64 = 8.0;
/// To be certain, it must also beat a late start by this much. Few places get as far as that test.
const EVIDENCE_OVER_LATE_START: f64 = 10.0;
/// A late start on top of steady growth is a bent line, which can follow any gentle curve. So it has this further price.
const BENT_LINE: f64 = 14.0;
/// With fewer grains than this, a place cannot give such evidence.
pub const LEAST_GRAINS: f64 = 12.0;
/// The total is taken to grow as nᵏ if its slope is from k less this, up to the next k less this.
const SLOPE_MARGIN: f64 = 0.2;
const MOST_PARTS: usize = 12;

/// A term, its coefficient, and that coefficient's standard error.
pub type Shape = (Term, f64, f64);

pub struct Steep {
    /// The function or line.
    pub place: usize,
    /// The user's line that has most of it.
    pub own_line: Option<usize>,
    /// The terms that fit it, the best first.
    pub shapes: Vec<Shape>,
    /// If not, it may as well be chance, or code that only large inputs reach.
    pub is_certain: bool,
    evidence: f64,
}

/// The whole power of the size that a total grows as today.
pub fn power_of(total: &Series<'_>) -> f64 {
    (total.slope() + SLOPE_MARGIN).floor().max(0.0)
}

fn next_term(power: f64) -> Option<Term> {
    Term::ALL.into_iter().find(|term| term.powers() == (power + 1.0, 0))
}

/// The largest part of the next power that could have too few sampled stacks even to be in doubt: its term and coefficient.
pub fn largest_unseen(total: &Series<'_>, power: f64, grain: f64) -> Option<(Term, f64)> {
    let term = next_term(power)?;
    let sum = |of: fn(f64) -> f64| {
        total
            .bins
            .iter()
            .map(|bin| bin.count() * bin.mean_of(term) * of(bin.size().ln()))
            .sum::<f64>()
    };
    let [amount, logs, squares] = [sum(|_| 1.0), sum(|log| log), sum(|log| log * log)];
    // Each stack adds about this variance to the evidence, less what a logarithm explains and what chance takes away.
    let variance = squares / amount - (logs / amount).powi(2);
    Some((term, 4.0 * DOUBT / variance * grain / amount))
}

/// The parts of a total that grow faster than this power. Each of its pieces is in at most one.
pub fn steep_parts(total: &Series<'_>, power: f64, grain: f64, pieces: &[&Piece]) -> Vec<Steep> {
    let (mut pieces, mut found) = (pieces.to_vec(), Vec::new());
    while found.len() < MOST_PARTS {
        let mut by_place = BTreeMap::<usize, Vec<&Piece>>::new();
        for &piece in &pieces {
            piece.places.iter().for_each(|&place| by_place.entry(place).or_default().push(piece));
        }
        let test = |(&place, pieces): (&usize, &Vec<&Piece>)| {
            let means = sum_of(pieces.iter().copied(), total.bins.len());
            Steep::test(&Series { means, grain, ..total.clone() }, power, place)
        };
        let rank = |own: &Steep| (own.is_certain, own.evidence);
        let tested = by_place.iter().filter_map(test);
        let Some(best) = tested.reduce(|a, b| if rank(&b) > rank(&a) { b } else { a }) else {
            break;
        };
        let mut by_line = BTreeMap::<usize, f64>::new();
        for piece in &by_place[&best.place] {
            if let Some(line) = piece.own_line {
                *by_line.entry(line).or_default() += piece.means[total.bins.len() - 1];
            }
        }
        let own_line = by_line.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|own| own.0);
        pieces.retain(|piece| !piece.places.contains(&best.place));
        found.push(Steep { own_line, ..best });
    }
    found
}

impl Steep {
    /// `None` unless the series grows faster than n to this power, whatever logarithms that has.
    fn test(series: &Series<'_>, power: f64, place: usize) -> Option<Self> {
        let grains: f64 =
            series.means.iter().enumerate().map(|(bin, &mean)| series.grains(bin, mean)).sum();
        if grains < LEAST_GRAINS || series.slope() < power + SLOPE_MARGIN {
            return None;
        }
        let (flat, steep): (Vec<_>, Vec<_>) =
            Term::ALL.into_iter().partition(|term| term.powers().0 <= power);
        let usual = series.shape(*flat.iter().rfind(|term| term.powers().1 == 0)?);
        // Each shape is tried alone, and on top of some of the total's own.
        let best_fit = |shape: Vec<f64>| {
            let fits = [
                series.fit(std::slice::from_ref(&shape), None),
                series.fit(&[shape, usual.clone()], None),
            ];
            let is_positive = |fit: &Fit| fit.coefficients.iter().all(|&own| own > 0.0);
            let score = |fit: &Fit| fit.deviance + RARITY * fit.coefficients.len() as f64;
            fits.into_iter()
                .flatten()
                .filter(is_positive)
                .map(|fit| (score(&fit), fit))
                .min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let least_score = |shapes: &mut dyn Iterator<Item = Vec<f64>>| {
            shapes.filter_map(best_fit).map(|own| own.0).fold(f64::INFINITY, f64::min)
        };

        let mut fits = Vec::from_iter(
            steep.into_iter().filter_map(|term| Some((term, best_fit(series.shape(term))?))),
        );
        let spare_bins = (series.bins.len() - 2).max(1) as f64;
        let dispersion = fits
            .iter()
            .map(|own| own.1.1.deviance / spare_bins)
            .fold(f64::INFINITY, f64::min)
            .max(1.0);
        let score =
            |(term, (score, _)): &(Term, (f64, Fit))| score / dispersion + RARITY * term.rarity();
        fits.sort_by(|a, b| score(a).total_cmp(&score(b)));
        let best = score(fits.first()?);
        let evidence =
            least_score(&mut flat.iter().map(|&term| series.shape(term))) / dispersion - best;
        if evidence < DOUBT {
            return None;
        }
        let over_late_start = {
            let alone = |shape| {
                series.fit(&[shape], None).map_or(f64::INFINITY, |fit| fit.deviance + RARITY)
            };
            let alone = late_starts(series, &usual).map(alone).fold(f64::INFINITY, f64::min);
            let on_top = least_score(&mut late_starts(series, &usual));
            (alone / dispersion).min(on_top / dispersion + BENT_LINE) - best
        };
        let shape = |(term, (_, fit)): &(Term, (f64, Fit))| {
            (*term, fit.coefficients[0], (dispersion * fit.covariance[0][0]).sqrt())
        };
        let is_certain = evidence > EVIDENCE && over_late_start > EVIDENCE_OVER_LATE_START;
        // A part in doubt is only taken to have the next power, or a few stacks could pass for a cube.
        fits.retain(|own| {
            if is_certain {
                score(own) <= best + PLAUSIBLE
            } else {
                Some(own.0) == next_term(power)
            }
        });
        (over_late_start > -PLAUSIBLE && !fits.is_empty()).then(|| Self {
            place,
            own_line: None,
            shapes: fits.iter().map(shape).collect(),
            is_certain,
            evidence,
        })
    }
}

/// For each size, the ways for code to start there and then grow as `usual`: at once, for what exceeds that size, or as the levels of a tree.
fn late_starts<'a>(series: &'a Series<'_>, usual: &'a [f64]) -> impl Iterator<Item = Vec<f64>> {
    let ways: [fn(f64) -> f64; 3] = [|_| 1.0, |ratio| 1.0 - 1.0 / ratio, f64::ln];
    series.bins.iter().flat_map(move |start| {
        ways.map(|way| {
            let ratios = series.bins.iter().map(|bin| bin.size() / start.size());
            ratios
                .zip(usual)
                .map(|(ratio, usual)| if ratio > 1.0 { usual * way(ratio) } else { 0.0 })
                .collect()
        })
    })
}
