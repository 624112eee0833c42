//! What each label adds to a number: an amount, or a slope on another number.

use crate::regression::Effect;

/// A label that is this many standard errors out is not one of the crowd, and keeps its own amount.
const OUTSTANDING: f64 = 3.0;

/// Fits an effect again to what is `left`, and moves its change from there to `sums`. Returns its free parameters.
///
/// Each label's amount is shrunk as far as chance could explain the labels' differences, and all go if it could explain them all.
pub fn refit(
    effect: &mut Effect,
    (ranks, labels): (&[f64], usize),
    factor: Option<&[f64]>,
    left: &mut [f64],
    sums: &mut [f64],
) -> f64 {
    let (before, times) = (effect.clone(), |row: usize| factor.map_or(1.0, |own| own[row]));
    // For each label, the sums of the factor times the amount, and times itself.
    let (mut groups, mut squares) = (vec![[0.0f64; 2]; labels], 0.0);
    for (row, (&rank, own)) in ranks.iter().zip(&*left).enumerate() {
        let (amount, [sum, weight]) =
            (own + before.of(rank) * times(row), &mut groups[rank as usize]);
        (*sum, *weight, squares) =
            (*sum + amount * times(row), *weight + times(row).powi(2), squares + amount * amount);
    }
    let mean = |&[sum, weight]: &[f64; 2]| if weight > 0.0 { sum / weight } else { 0.0 };
    let (rows, met) = (left.len() as f64, groups.iter().filter(|own| own[1] > 0.0).count() as f64);
    let between: f64 = groups.iter().map(|own| own[0] * mean(own)).sum();
    let noise = ((squares - between) / (rows - met).max(1.0)).max(0.0);
    // Chance gives a variance for each label, give or take the root of twice their number.
    let is_real =
        between > noise * (met + 4.0 * (2.0 * met).sqrt() + rows.ln()) && rows > 2.0 * met;
    let variance = (between - met * noise) / groups.iter().map(|own| own[1]).sum::<f64>();
    let trust = |own: &[f64; 2]| {
        let signal = (variance * own[1]).max(own[0] * mean(own) - OUTSTANDING.powi(2) * noise);
        signal / (signal + noise).max(f64::MIN_POSITIVE)
    };
    effect.amounts = groups.iter().filter(|_| is_real).map(|own| trust(own) * mean(own)).collect();
    if is_real || !before.amounts.is_empty() {
        for (row, ((&rank, own), sum)) in ranks.iter().zip(left).zip(sums).enumerate() {
            let change = (effect.of(rank) - before.of(rank)) * times(row);
            (*own, *sum) = (*own - change, *sum + change);
        }
    }
    groups.iter().filter(|_| is_real).map(trust).sum()
}
