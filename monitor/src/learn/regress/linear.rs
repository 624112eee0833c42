//! The smooth part of a regression: its scale, the labels' effects, and terms that the BIC chooses one by one.
//!
//! It is fitted by least squares. After the first round, a residual counts only up to a few times the usual
//! size (Huber's method), so that a heavy tail does not bend it.

use super::rows::{Problem, Values};
use super::{effects, log_scale};
use crate::regression::{Effect, FIRST_INPUT, Factor, Scale, Term};

/// The scale and the terms are chosen on this many rows.
const CHOOSING_ROWS: usize = 3000;
/// Products are tried among this many of the first numbers, and slopes for as many labels.
const MULTIPLIED: usize = 6;
const ROUNDS: usize = 4;
/// A residual counts up to this many times the mean size.
const CLIP: f64 = 3.0;
/// A term must lower the squares by the BIC's ln(rows) variances, and by this many more, since dozens are tried.
const PRICE: f64 = 6.0;
/// Under a logarithm, an input that is taken plainly stops at this quantile and its mirror, or an outlier would explode.
const OUTLYING: f64 = 0.005;
/// Less than this part of a sum of squares is rounding.
const ROUNDING: f64 = 1e-11;

pub struct Linear {
    pub scale: Scale,
    pub intercept: f64,
    pub factors: Vec<Factor>,
    pub terms: Vec<Term>,
    /// One that does not matter has no amounts.
    pub effects: Vec<Effect>,
    /// How many free parameters those come to.
    label_freedom: f64,
}

/// Several sums at a time do not wait for each other.
pub fn dot(first: &[f64], second: &[f64]) -> f64 {
    let ((a, rest_a), (b, rest_b)) = (first.as_chunks::<8>(), second.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for at in 0..8 {
            sums[at] += a[at] * b[at];
        }
    }
    sums.iter().sum::<f64>() + rest_a.iter().zip(rest_b).map(|(a, b)| a * b).sum::<f64>()
}

/// Those that some terms and effects read, with repeats.
pub fn factors_of(terms: &[Term], effects: &[Effect]) -> impl Iterator<Item = usize> {
    terms
        .iter()
        .flat_map(|own| [Some(own.1), own.2])
        .chain(effects.iter().map(|own| own.factor))
        .flatten()
}

fn mean(numbers: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = numbers.len() as f64;
    numbers.sum::<f64>() / count
}

impl Linear {
    /// On the scale that makes the first rows likelier.
    pub fn choose(problem: &Problem) -> Self {
        let targets = &problem.targets[..problem.training.min(CHOOSING_ROWS)];
        let fit = |scale: Scale| {
            let (mut linear, scaled) = (
                Self::with_every_term(problem, scale, targets.len()),
                Vec::from_iter(targets.iter().map(|&own| scale.apply(own))),
            );
            let error = linear
                .fit(problem, &scaled, true)
                .max(ROUNDING * mean(scaled.iter().map(|own| own.abs())));
            // A logarithm shrinks errors by the size of the number, which is no merit.
            (
                error.ln() + if scale == Scale::Plain { 0.0 } else { mean(scaled.iter().copied()) },
                linear,
            )
        };
        let (plain, log) = (fit(Scale::Plain), log_scale(&problem.targets).map(fit));
        log.filter(|log| log.0 < plain.0).unwrap_or(plain).1
    }

    fn with_every_term(problem: &Problem, scale: Scale, rows: usize) -> Self {
        let (mut factors, mut mains) = (Vec::new(), Vec::new());
        for (slot, Values { numbers, cuts, .. }) in (FIRST_INPUT..)
            .zip(&problem.inputs)
            .filter(|own| own.1.cuts.len() > 1 && own.1.labels == 0)
        {
            let finite = || numbers.iter().copied().filter(|own| own.is_finite());
            let (least, most) =
                (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
            let top = if numbers.contains(&f64::INFINITY) { most } else { f64::MAX };
            let inner = (OUTLYING * cuts.len() as f64) as usize;
            let plain = match (scale, inner) {
                (Scale::Plain, _) => [f64::MIN, top],
                (_, 0) => [least, most],
                _ => [cuts[inner - 1], cuts[cuts.len() - 1 - inner]],
            };
            let mut ways = Vec::from_iter(
                [(Scale::Plain, plain)]
                    .into_iter()
                    .chain(log_scale(numbers).map(|log| (log, [least / 100.0, top]))),
            );
            if scale != Scale::Plain {
                ways.reverse();
            }
            mains.push(factors.len());
            for (scale, range) in ways {
                let factor = Factor { slot, range, scale, centre: 0.0 };
                factors.push(Factor {
                    centre: mean(numbers[..rows].iter().map(|&own| factor.of(own))),
                    ..factor
                });
            }
        }
        mains.truncate(MULTIPLIED);
        let products = mains.iter().flat_map(|&a| {
            mains.iter().filter(move |&&b| a <= b).map(move |&b| Term(0.0, a, Some(b)))
        });
        let terms = (0..factors.len()).map(|at| Term(0.0, at, None)).chain(products).collect();
        let labels =
            (FIRST_INPUT..).zip(&problem.inputs).filter(|own| own.1.labels > 1).map(|own| own.0);
        let slopes = labels
            .clone()
            .take(MULTIPLIED)
            .flat_map(|slot| mains.iter().map(move |&own| (slot, Some(own))));
        let effect = |(slot, factor)| Effect { slot, factor, amounts: Vec::new() };
        Self {
            scale,
            intercept: 0.0,
            factors,
            terms,
            effects: labels.map(|slot| (slot, None)).chain(slopes).map(effect).collect(),
            label_freedom: 0.0,
        }
    }

    /// Keeps its terms, and fits them and the labels to these targets, which are those of the first rows.
    pub fn refit(&mut self, problem: &Problem, targets: &[f64]) {
        self.fit(problem, targets, false);
    }

    /// Those in the first so many rows, of each factor that is in use.
    fn factor_values(&self, problem: &Problem, rows: usize) -> Vec<Vec<f64>> {
        let values = |(at, factor): (usize, &Factor)| {
            let count =
                if factors_of(&self.terms, &self.effects).any(|own| own == at) { rows } else { 0 };
            problem.inputs[factor.slot - FIRST_INPUT].numbers[..count]
                .iter()
                .map(|&own| factor.of(own))
                .collect()
        };
        self.factors.iter().enumerate().map(values).collect()
    }

    /// Each term's values, but for its coefficient.
    fn columns(&self, factors: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let column = |&Term(_, first, second): &Term| match second {
            Some(second) => {
                factors[first].iter().zip(&factors[second]).map(|(a, b)| a * b).collect()
            }
            None => factors[first].clone(),
        };
        self.terms.iter().map(column).collect()
    }

    /// Returns the mean size of the residuals.
    fn fit(&mut self, problem: &Problem, targets: &[f64], drops_terms: bool) -> f64 {
        let (rows, factors) = (targets.len(), self.factor_values(problem, targets.len()));
        let mut columns = self.columns(&factors);
        let centres = Vec::from_iter(columns.iter().map(|own| mean(own.iter().copied())));
        columns
            .iter_mut()
            .zip(&centres)
            .for_each(|(column, centre)| column.iter_mut().for_each(|own| *own -= centre));
        let mut products = vec![vec![0.0; columns.len() + 1]; columns.len() + 1];
        for (a, b) in (0..columns.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            products[a][b] = dot(&columns[a], &columns[b]);
            products[b][a] = products[a][b];
        }
        let (mut smooth, mut of_labels, mut error) =
            (vec![0.0; rows], vec![0.0; rows], f64::INFINITY);
        self.effects.iter_mut().for_each(|own| own.amounts.clear());
        for round in 0..ROUNDS {
            // Labels and terms can stand in for each other, and take a while to settle. Clipping would slow that.
            let limit = if round < 2 { f64::INFINITY } else { CLIP * error };
            let mut left = Vec::from_iter((0..rows).map(|row| {
                smooth[row] + (targets[row] - smooth[row] - of_labels[row]).clamp(-limit, limit)
            }));
            let level = mean(left.iter().copied());
            left.iter_mut().for_each(|own| *own -= level);
            for (at, column) in columns.iter().chain([&left]).enumerate() {
                products[at][columns.len()] = dot(column, &left);
                products[columns.len()][at] = products[at][columns.len()];
            }
            let coefficients = least_squares(products.clone(), drops_terms.then_some(rows as f64));
            smooth.fill(0.0);
            for (column, &times) in columns.iter().zip(&coefficients).filter(|own| *own.1 != 0.0) {
                smooth.iter_mut().zip(column).for_each(|(sum, own)| *sum += times * own);
            }
            left.iter_mut()
                .zip(&mut smooth)
                .for_each(|(own, smooth)| (*own, *smooth) = (*own - *smooth, *smooth + level));
            self.intercept = level - dot(&coefficients, &centres);
            self.terms.iter_mut().zip(coefficients).for_each(|(term, times)| term.0 = times);
            let refit = |effect: &mut Effect| {
                let (Values { numbers, labels, .. }, factor) = (
                    &problem.inputs[effect.slot - FIRST_INPUT],
                    effect.factor.map(|own| &factors[own][..]),
                );
                effects::refit(effect, (numbers, *labels), factor, &mut left, &mut of_labels)
            };
            self.label_freedom = self.effects.iter_mut().map(refit).sum();
            // A slope that has not shown by now is not tried again.
            self.effects
                .retain(|own| round == 0 || own.factor.is_none() || !own.amounts.is_empty());
            error = mean((0..rows).map(|row| (targets[row] - smooth[row] - of_labels[row]).abs()));
        }
        self.terms.retain(|term| term.0 != 0.0);
        error
    }

    /// For every row.
    pub fn predict(&self, problem: &Problem) -> Vec<f64> {
        let mut sums = vec![self.intercept; problem.targets.len()];
        let factors = self.factor_values(problem, sums.len());
        for (term, column) in self.terms.iter().zip(self.columns(&factors)) {
            sums.iter_mut().zip(column).for_each(|(sum, own)| *sum += term.0 * own);
        }
        for effect in &self.effects {
            for (row, (sum, &rank)) in
                sums.iter_mut().zip(&problem.inputs[effect.slot - FIRST_INPUT].numbers).enumerate()
            {
                *sum += effect.of(rank) * effect.factor.map_or(1.0, |own| factors[own][row]);
            }
        }
        sums
    }

    /// Those of the inputs that it reads.
    pub fn slots(&self) -> Vec<usize> {
        let of_labels =
            self.effects.iter().filter(|own| !own.amounts.is_empty()).map(|own| own.slot);
        factors_of(&self.terms, &self.effects)
            .map(|at| self.factors[at].slot)
            .chain(of_labels)
            .collect()
    }

    /// How many times as large the residuals of new rows are as those of the so many that it was fitted to.
    pub fn widening(&self, rows: usize) -> f64 {
        let used = ((self.terms.len() as f64 + self.label_freedom + 1.0) / rows as f64).min(0.5);
        1.0 / (1.0 - used)
    }
}

/// The coefficients, from the sums of products of the columns and then the target, by Goodnight's sweep.
///
/// Given the rows, it takes in the best column or drops the worst for as long as the BIC gains. Otherwise it takes them all.
fn least_squares(mut products: Vec<Vec<f64>>, rows: Option<f64>) -> Vec<f64> {
    let last = products.len() - 1;
    let (sizes, mut is_in) =
        (Vec::from_iter((0..=last).map(|at| products[at][at])), vec![false; last]);
    for _ in 0..4 * last {
        let price = rows.map_or(0.0, |rows| {
            (rows.ln() + PRICE) * products[last][last].max(ROUNDING * sizes[last]) / rows
        });
        let worth = |at: usize| products[at][last].powi(2) / products[at][at].abs();
        let useless = (0..last).find(|&at| is_in[at] && worth(at) < price / 2.0);
        let new = (0..last).filter(|&at| {
            !is_in[at] && products[at][at] > 1e3 * ROUNDING * sizes[at] && worth(at) > price
        });
        let Some(at) = useless.or_else(|| new.max_by(|&a, &b| worth(a).total_cmp(&worth(b))))
        else {
            break;
        };
        let (own, pivot, sign) =
            (products[at].clone(), products[at][at], if is_in[at] { -1.0 } else { 1.0 });
        for (row, &factor) in products.iter_mut().zip(&own) {
            row.iter_mut().zip(&own).for_each(|(cell, other)| *cell -= factor * other / pivot);
            row[at] = sign * factor / pivot;
        }
        products[at] = own.iter().map(|cell| sign * cell / pivot).collect();
        (products[at][at], is_in[at]) = (-1.0 / pivot, !is_in[at]);
    }
    (0..last)
        .map(
            |at| if is_in[at] && products[at][last].is_finite() { products[at][last] } else { 0.0 },
        )
        .collect()
}
