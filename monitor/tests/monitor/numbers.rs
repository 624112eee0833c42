//! Bins, ranges and quantiles, against the numbers themselves.

use crate::{Dice, assert_near, config, learnt, timed_network, watcher};
use p2vlmc_monitor::{Error, Network, Options, Range};
use proptest::prelude::*;
use std::sync::Arc;

fn likeliest() -> Options {
    Options { prior: 0.0, ..Options::default() }
}

fn bin_counts(numbers: &[f64], bins: usize) -> Vec<u64> {
    let network = learnt(&[("x", numbers)], &Options { bins: Some(bins), ..likeliest() });
    network.variables()[0].bins().unwrap().bins().iter().map(|bin| bin.count()).collect()
}

#[test]
fn bins_are_equally_full_around_ties() {
    assert_eq!(bin_counts(&(0..100).map(f64::from).collect::<Vec<_>>(), 4), [25; 4]);
    assert_eq!(bin_counts(&[0., 0., 0., 0., 0., 0., 1., 2., 3., 4., 5., 6.], 4), [6, 2, 2, 2]);
    assert_eq!(bin_counts(&[1., 2., 3., 4., 5., 6., 9., 9., 9., 9., 9., 9.], 4), [2, 2, 2, 6]);
}

/// Of several awkward kinds.
fn random_number(dice: &mut Dice, kind: usize) -> f64 {
    let share = dice.share();
    match kind {
        0 => share,
        1 => (6.0 * share).floor(),
        2 => (1.0 - share).powf(-0.8).floor(),
        3 => (share - 0.5).max(0.0) * 1e-9,
        4 => (200.0 * share).round() / 10.0 - 7.0,
        5 => 1e17 * (share - 0.3),
        6 => 1.0 + (40.0 * share).floor() * f64::EPSILON,
        _ if share < 0.3 => f64::INFINITY,
        _ => 3.0 * (300.0 * share).floor(),
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn bins_keep_the_numbers(seed: u64, kind in 0..8usize, rows in 8..1500usize, bins in 1..30usize) {
        let dice = &mut Dice(seed);
        let all: Vec<f64> = (0..rows).map(|_| random_number(dice, kind)).chain([1.0]).collect();
        let network = learnt(&[("x", &all)], &Options { bins: Some(bins), ..likeliest() });
        let found = network.variables()[0].bins().unwrap();
        prop_assert!(found.bins().len() <= bins);
        let numbers = all.iter().copied().filter(|x| x.is_finite());
        let scale = numbers.clone().fold(0.0, |most: f64, x| most.max(x.abs()));
        for (index, bin) in found.bins().iter().enumerate() {
            let inside: Vec<f64> = numbers.clone().filter(|&x| found.range(index).unwrap().contains(x)).collect();
            prop_assert!(bin.count() > 0 && bin.count() == inside.len() as u64);
            assert_near(bin.mean(), inside.iter().sum::<f64>() / inside.len() as f64, 1e-12 * scale);
        }
        let mut watcher = watcher(&network, "x");
        for &x in all.iter().filter(|x| x.is_finite()).take(20) {
            let above = all.iter().filter(|&&other| other > x).count() as f64 / all.len() as f64;
            let error = 1.0 / 32.0 + 4.0 / rows as f64;
            assert_near(watcher.forecast().unwrap().above(x).unwrap(), above, error);
        }
    }

    /// Whatever is known, the answers are those of one distribution.
    #[test]
    fn quantiles_means_and_intervals_agree(seed: u64, kind in 0..8usize, prior in 0..2u8) {
        let dice = &mut Dice(seed);
        let x: Vec<f64> = (0..3000).map(|_| random_number(dice, kind)).collect();
        let cut = x.iter().copied().find(|x| x.is_finite()).unwrap();
        let sign: Vec<f64> = x.iter().map(|&x| f64::from((x > cut) != (dice.share() < 0.05))).collect();
        let options = Options { prior: prior.into(), bins: Some(6), ..likeliest() };
        let network = learnt(&[("x", &x), ("sign", &sign)], &options);
        let (mut watcher, mut asked) = (watcher(&network, "x"), 0);
        for step in 0..12 {
            let [a, b] = [0, 1].map(|_| random_number(dice, kind).min(1e18));
            let ranges = [Range::ALL, Range::above(a), Range::below(a), Range::between(a.min(b), a.max(b))];
            watcher.observe(watcher.target(), ranges[step % 4]).unwrap();
            if step == 4 {
                watcher.observe_text("sign", "1").unwrap();
            }
            let Some(forecast) = watcher.forecast().ok().filter(|f| f.mean().is_some()) else { continue };
            asked += 1;
            assert_near(forecast.probability(ranges[step % 4]).unwrap(), 1.0, 1e-9);
            let finite = forecast.probability(Range::at_most(f64::MAX)).unwrap();
            let levels = (0..500).map(|at| (f64::from(at) + 0.5) / 500.0);
            let quantiles: Vec<f64> = levels.clone().map(|l| forecast.quantile(l).unwrap()).collect();
            prop_assert!(quantiles.is_sorted());
            // Neighbouring floats have nothing between them to interpolate.
            for (level, &quantile) in levels.zip(&quantiles).filter(|_| kind != 6) {
                prop_assert!(ranges[step % 4].contains(quantile));
                prop_assert!(forecast.probability(Range::at_most(quantile)).unwrap() / finite > level - 1e-5);
                prop_assert!(forecast.probability(Range::below(quantile)).unwrap() / finite < level + 1e-5);
            }
            let spread = forecast.quantile(1.0).unwrap() - forecast.quantile(0.0).unwrap();
            let mean = quantiles.iter().sum::<f64>() / 500.0;
            assert_near(forecast.mean().unwrap(), mean, 0.04 * spread + 1e-12 * mean.abs());
        }
        prop_assert!(asked > 0);
    }
}

#[test]
fn few_values_are_exact() {
    let rolls: Vec<f64> = (0..600).map(|roll| [0.5, 1.0, 1.0, 2.5, 10.0, 10.0][roll % 6]).collect();
    let mut watcher = watcher(&learnt(&[("x", &rolls)], &likeliest()), "x");
    let forecast = watcher.forecast().unwrap();
    assert_eq!(forecast.target().states(), ["0.5", "1", "2.5", "10"]);
    assert_eq!([0.1, 0.5, 0.51, 1.0].map(|l| forecast.quantile(l).unwrap()), [0.5, 1.0, 2.5, 10.0]);
    assert_near(forecast.probability(Range::between(1.0, 2.5)).unwrap(), 0.5, 1e-12);
    for (text, mean) in [("2.50", 2.5), ("1", 1.0), (">1", 7.5), (">=1", 4.9), ("<1", 0.5)] {
        watcher.observe_text("x", text).unwrap();
        assert_near(watcher.forecast().unwrap().mean().unwrap(), mean, 1e-12);
    }
    watcher.observe_text("x", ">10").unwrap();
    assert_eq!(watcher.forecast().err(), Some(Error::Impossible));
}

/// The share of fresh runs that 90% intervals hold, among those that pass `so_far`.
fn coverage(run: impl Fn(&mut Dice) -> (f64, f64), so_far: f64) -> f64 {
    let dice = &mut Dice(5);
    let (sizes, steps): (Vec<f64>, Vec<f64>) = (0..10_000).map(|_| run(dice)).unzip();
    let network = learnt(&[("size", &sizes), ("steps", &steps)], &Options::default());
    let (mut watcher, size) = (watcher(&network, "steps"), network.id("size").unwrap());
    watcher.observe(watcher.target(), Range::above(so_far)).unwrap();
    let fresh = std::iter::repeat_with(|| run(dice)).filter(|run| run.1 > so_far).take(5000);
    let is_held = |&(seen, steps): &(f64, f64)| {
        watcher.observe(size, seen).unwrap();
        let forecast = watcher.forecast().unwrap();
        (forecast.quantile(0.05).unwrap()..=forecast.quantile(0.95).unwrap()).contains(&steps)
    };
    fresh.filter(is_held).count() as f64 / 5000.0
}

#[test]
fn intervals_are_calibrated() {
    let clusters = |dice: &mut Dice| {
        let size = (1 + dice.below(13)) as f64;
        (size, (1000.0 * size * size + 400.0 * size * dice.share()).round())
    };
    let sort = |dice: &mut Dice| {
        let size = dice.below(500) as f64;
        (size, (size * size * (1.0 + 0.1 * dice.share())).round())
    };
    let heavy = |dice: &mut Dice| {
        let size = dice.share();
        (size, (1.0 + 9.0 * size) / (1.0 - dice.share()))
    };
    for so_far in [0.0, 16_500.0] {
        assert_near(coverage(clusters, so_far), 0.9, 0.025);
        assert_near(coverage(sort, so_far), 0.9, 0.025);
    }
    assert_near(coverage(heavy, 0.0), 0.9, 0.025);
    assert_near(coverage(heavy, 200.0), 0.9, 0.03);
}

#[test]
fn a_range_counts_a_bin_by_what_is_left_of_it() {
    let x: Vec<f64> = (0..4000).map(|row| f64::from(row) / 400.0).collect();
    let other: Vec<f64> = (0..4000).map(|row| f64::from(row % 2)).collect();
    let mut watcher = watcher(&learnt(&[("x", &x), ("other", &other)], &likeliest()), "other");
    watcher.observe_text("x", ">9.6").unwrap();
    assert_near(watcher.forecast().unwrap().evidence_probability(), 0.04, 0.001);
}

#[test]
fn what_has_not_happened_by_now_is_later() {
    let network = timed_network();
    let mut watcher = watcher(&network, "time(c)");
    watcher.set_now(6.0).unwrap();
    let forecast = watcher.forecast().unwrap();
    assert_near(forecast.evidence_probability(), 0.4, 0.02);
    assert_near(forecast.mean().unwrap(), 9.0, 0.1);
    assert_near(forecast.of_state("never").unwrap(), 0.2, 0.02);

    watcher.observe_text("time(a)", "5").unwrap();
    watcher.observe_text("time(b)", "5.2").unwrap();
    assert!(watcher.forecast().unwrap().quantile(0.0).unwrap() >= 6.0);
    watcher.set_now(1e6).unwrap();
    let forecast = watcher.forecast().unwrap();
    assert!(forecast.of_state("never").unwrap() > 0.999 && forecast.mean().unwrap() > 1e6);

    watcher.reset();
    network.ids().for_each(|id| watcher.hide(id));
    watcher.set_now(6.0).unwrap();
    assert_near(watcher.forecast().unwrap().evidence_probability(), 1.0, 1e-12);
}

#[test]
fn a_watcher_with_a_past_agrees_with_a_new_one() {
    let (network, dice) = (timed_network(), &mut Dice(9));
    assert!(network.to_json().contains("guide"));
    let network = Arc::new(Network::from_json(&network.to_json()).unwrap());
    let ids: Vec<_> = network.ids().collect();
    for target in ["time(a)", "time(b)", "time(c)"] {
        let mut old = watcher(&network, target);
        for _ in 0..300 {
            let (id, x) = (ids[dice.below(3)], 14.0 * dice.share() - 1.0);
            match dice.below(5) {
                0 => old.observe(id, x).unwrap(),
                1 => old.observe(id, Range::at_most(x)).unwrap(),
                2 => old.set_now(x).unwrap(),
                _ => old.forget(id),
            }
            let mut new = watcher(&network, target);
            new.set_now(old.now()).unwrap();
            ids.iter().for_each(|&id| {
                old.evidence(id).into_iter().for_each(|e| new.observe(id, e).unwrap())
            });
            let (old, new) = (old.forecast().unwrap(), new.forecast().unwrap());
            assert_near(old.ln_evidence_probability(), new.ln_evidence_probability(), 1e-9);
            assert_near(old.mean().unwrap(), new.mean().unwrap(), 1e-9);
        }
    }
}

#[test]
fn numbers_beyond_the_runs_are_taken() {
    let steps: Vec<f64> = (100..3100).map(f64::from).collect();
    let mut watcher = watcher(&learnt(&[("steps", &steps)], &Options::default()), "steps");
    for range in [Range::above(3200.0), Range::above(1e12), Range::below(5.0), Range::below(-1e9)] {
        watcher.observe(watcher.target(), range).unwrap();
        let forecast = watcher.forecast().unwrap();
        let median = forecast.quantile(0.5).unwrap();
        assert!(
            range.contains(median)
                && median.fract() == 0.0
                && range.contains(forecast.mean().unwrap())
        );
    }
    watcher.reset();
    assert!(watcher.forecast().unwrap().probability(Range::between(9e3, 9e3)).unwrap() > 0.0);
    assert!(watcher.observe(watcher.target(), f64::NAN).is_err());
}

#[test]
fn the_order_of_the_rows_changes_no_byte() {
    let dice = &mut Dice(4);
    let mut x: Vec<f64> = (0..8000).map(|_| 10.0 * dice.share()).collect();
    let mut y: Vec<f64> = x.iter().map(|x| x + dice.share()).collect();
    let first = learnt(&[("x", &x), ("y", &y)], &Options::default()).to_json();
    x.reverse();
    y.reverse();
    assert!(first.contains("guide"));
    assert!(first == learnt(&[("x", &x), ("y", &y)], &Options::default()).to_json());
}

#[test]
fn evidence_is_spelt_as_in_a_table_or_the_error_says_how() {
    let mut watcher = watcher(&timed_network(), "time(c)");
    for never in ["inf", "Never"] {
        watcher.observe_text("time(c)", never).unwrap();
        assert_eq!(watcher.forecast().unwrap().of_state("never"), Some(1.0));
    }
    for (text, phrase) in [("9..3", "ends before it starts"), ("1,5", "a number such as 7.3")] {
        assert!(watcher.observe_text("time(c)", text).unwrap_err().to_string().contains(phrase));
    }
}
