//! Forecasts of numbers, against the distributions that made the tables.

use crate::{Dice, assert_near, learnt, watcher};
use p2vlmc_monitor::{Network, Options, Range, Skill, Table, Watcher, learn};
use std::sync::Arc;

/// Learns the last column from the others, in rows that `row` makes of a uniform noise.
fn trained<const N: usize>(row: &impl Fn(&mut Dice, f64) -> [f64; N]) -> Watcher {
    let dice = &mut Dice(3);
    let rows = Vec::from_iter(
        (0..3000)
            .map(|_| (dice.share(), Dice(dice.below(1 << 30) as u64)))
            .map(|(noise, mut own)| row(&mut own, noise)),
    );
    let columns: [Vec<f64>; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at]).collect());
    let named = Vec::from_iter(
        ["a", "b", "c", "d", "e"].into_iter().zip(columns.iter().map(Vec::as_slice)),
    );
    let network = Network::from_json(&learnt(&named, &Options::default()).to_json()).unwrap();
    watcher(&Arc::new(network), named[N - 1].0)
}

/// The loss of the forecast quantiles over that of the true ones must be near 1, and 90% intervals must hold.
#[track_caller]
fn assert_forecasts<const N: usize>(most_loss: f64, row: impl Fn(&mut Dice, f64) -> [f64; N]) {
    let (mut watcher, dice) = (trained(&row), &mut Dice(4));
    let (ids, mut losses, mut held) = (Vec::from_iter(watcher.network().ids()), [0.0; 2], 0.0);
    for seed in 0..3000 {
        let at = |noise: f64| row(&mut Dice(seed << 32), noise);
        let truth = at(dice.share());
        ids.iter()
            .zip(&truth[..N - 1])
            .for_each(|(&id, &known)| watcher.observe(id, known).unwrap());
        let forecast = watcher.forecast().unwrap();
        for level in [0.1, 0.5, 0.9] {
            let misses =
                [forecast.quantile(level).unwrap(), at(level)[N - 1]].map(|own| truth[N - 1] - own);
            losses
                .iter_mut()
                .zip(misses)
                .for_each(|(sum, miss)| *sum += (level * miss).max((level - 1.0) * miss));
        }
        held += f64::from(
            (forecast.quantile(0.05).unwrap()..=forecast.quantile(0.95).unwrap())
                .contains(&truth[N - 1]),
        );
    }
    assert!(losses[0] < most_loss * losses[1], "{}", losses[0] / losses[1]);
    assert_near(held / 3000.0, 0.9, 0.03);
}

fn logistic(share: f64) -> f64 {
    (share / (1.0 - share)).ln()
}

#[test]
fn sums_products_thresholds_and_heavy_tails_are_forecast_nearly_as_well_as_can_be() {
    assert_forecasts(1.03, |dice, noise| {
        let [a, b, c, d] = [(); 4].map(|()| 9.0 * dice.share());
        [a, b, c, d, a + b + c + d + logistic(noise) / 2.0]
    });
    assert_forecasts(1.03, |dice, noise| {
        let [a, b] = [(); 2].map(|()| 2.0 * dice.share() - 1.0);
        [a, b, 20.0 * a * b + logistic(noise)]
    });
    assert_forecasts(1.05, |dice, noise| {
        let size = (9.0 * dice.share()).exp();
        [size, size.powf(1.5) * (0.95 + noise / 10.0)]
    });
    assert_forecasts(1.25, |dice, noise| {
        let [a, b] = [(); 2].map(|()| dice.share());
        [a, b, if a > 0.71 && b < 0.4 { 30.0 } else { 5.0 } + logistic(noise)]
    });
    assert_forecasts(1.2, |dice, noise| {
        let a = 48.0 * dice.share();
        [a, 10.0 * a.sin() + logistic(noise)]
    });
    assert_forecasts(1.05, |dice, noise| {
        let start = 1.7e9 + 1e6 * dice.share();
        [start, start + noise / 10.0]
    });
    assert_forecasts(1.03, |dice, noise| {
        let a = 50.0 * dice.share();
        [a, a + (std::f64::consts::PI * (noise - 0.5)).tan()]
    });
}

#[test]
fn a_rare_label_is_forecast_and_diagnosed() {
    let (dice, mut table) = (&mut Dice(1), Table::new());
    let is_miss = |row: usize| row.is_multiple_of(400);
    table
        .push_labels("cache", (0..4000).map(|row| Some(if is_miss(row) { "miss" } else { "hit" })))
        .unwrap();
    table
        .push_numbers(
            "ms",
            (0..4000).map(|row| {
                (logistic(dice.share()) / 6.0).exp() * if is_miss(row) { 2000.0 } else { 20.0 }
            }),
        )
        .unwrap();
    let learnt = learn(&table, &Options::default()).unwrap();
    assert!(
        matches!(learnt.skills[..], [Skill::LogLoss(0.5..), Skill::Error(0.1..)]),
        "{:?}",
        learnt.skills
    );
    let network = Arc::new(learnt.network);
    let (mut time, mut cache) = (watcher(&network, "ms"), watcher(&network, "cache"));
    time.observe_text("cache", "miss").unwrap();
    assert!(time.forecast().unwrap().above(500.0).unwrap() > 0.99);
    cache.observe_text("ms", "1900").unwrap();
    assert!(cache.forecast().unwrap().of_state("miss").unwrap() > 0.95);
}

#[test]
fn each_label_may_have_its_own_slope_or_matter_only_with_another() {
    let (dice, mut table) = (&mut Dice(8), Table::new());
    let rows = Vec::from_iter(
        (0..2000).map(|_| (dice.below(4), dice.below(2), 100.0 * dice.share(), dice.share() - 0.5)),
    );
    table.push_labels("kind", rows.iter().map(|row| Some(["a", "b", "c", "d"][row.0]))).unwrap();
    table.push_labels("flag", rows.iter().map(|row| Some(["no", "yes"][row.1]))).unwrap();
    table
        .push_labels(
            "other",
            rows.iter().map(|row| Some(["no", "yes"][usize::from(row.2 % 2.0 < 1.0)])),
        )
        .unwrap();
    table.push_numbers("size", rows.iter().map(|row| row.2)).unwrap();
    table
        .push_numbers("sloped", rows.iter().map(|row| [3.0, -1.0, 0.5, 0.0][row.0] * row.2 + row.3))
        .unwrap();
    table
        .push_numbers(
            "either",
            rows.iter().map(|row| 9.0 * f64::from((row.1 == 1) != (row.2 % 2.0 < 1.0)) + row.3),
        )
        .unwrap();
    let skills = learn(&table, &Options::default()).unwrap().skills;
    assert!(matches!(skills[4..], [Skill::Error(0.99..), Skill::Error(0.85..)]), "{skills:?}");
}

#[test]
fn noise_gives_no_arcs_and_no_skill() {
    for seed in 0..12 {
        let (dice, mut table, rows) =
            (&mut Dice(seed), Table::new(), [200, 3000][seed as usize % 2]);
        for (name, power) in [("a", 1.0), ("b", -1.0), ("c", 3.0), ("d", -0.3)] {
            table.push_numbers(name, (0..rows).map(|_| dice.share().powf(power))).unwrap();
        }
        table.push_labels("label", (0..rows).map(|_| Some(dice.below(25).to_string()))).unwrap();
        let learnt = learn(&table, &Options::default()).unwrap();
        assert_eq!(learnt.network.arcs().count(), 0, "{seed}");
        assert!(
            learnt.skills.iter().all(|own| matches!(own, Skill::LogLoss(..1e-9))),
            "{seed}: {:?}",
            learnt.skills
        );
    }
}

#[test]
fn ranges_and_partial_evidence_are_heeded_and_strange_evidence_is_named() {
    let mut watcher = trained(&|dice, noise| {
        let [a, b] = [(); 2].map(|()| 10.0 * dice.share());
        [a, b, a + b + noise]
    });
    let median = |watcher: &mut Watcher| watcher.forecast().unwrap().quantile(0.5).unwrap();
    watcher.observe_text("a", "2").unwrap();
    assert_near(median(&mut watcher), 7.5, 0.5);
    watcher.observe_text("b", ">8").unwrap();
    assert_near(median(&mut watcher), 11.5, 0.5);
    watcher.observe_text("b", "3").unwrap();
    watcher.observe(watcher.target(), Range::above(5.6)).unwrap();
    assert_near(median(&mut watcher), 5.8, 0.03);
    assert_near(watcher.forecast().unwrap().mean().unwrap(), 5.8, 0.03);
    assert_eq!(watcher.beyond().count(), 0);
    watcher.observe_text("a", "50").unwrap();
    assert_near(median(&mut watcher), 53.5, 0.3);
    assert_eq!(Vec::from_iter(watcher.beyond()), [watcher.network().id("a").unwrap()]);
}

#[test]
fn a_damaged_regression_is_refused_or_harmless() {
    let text = trained(&|dice, noise| {
        [dice.share(); 2]
            .map(|own| if own > 0.5 { own + noise } else { own })
            .map(f64::exp)
            .map(|own| own * dice.share().max(0.9))
    })
    .network()
    .to_json();
    let (start, dice) = (text.find("\"regressions\"").unwrap(), &mut Dice(2));
    let digits =
        Vec::from_iter((start..text.len()).filter(|&at| {
            text.as_bytes()[at].is_ascii_digit() && "[,:".contains(&text[at - 1..at])
        }));
    let mut refused = 0;
    for _ in 0..300 {
        let (mut damaged, at) =
            (text.clone(), digits[dice.below(digits.len()).min(dice.below(digits.len()))]);
        damaged.insert_str(at, ["99", "-", "1,"][dice.below(3)]);
        let Ok(network) = Network::from_json(&damaged).inspect_err(|_| refused += 1) else {
            continue;
        };
        let mut watcher = watcher(&Arc::new(network), "a");
        watcher.observe_text("b", "1.5").unwrap();
        assert!(watcher.forecast().unwrap().quantile(0.5).unwrap().is_finite());
    }
    assert!(refused > 50);
}
