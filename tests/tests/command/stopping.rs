//! When sampling stops without `--runs`.

use crate::{draws, sample_file, unruly};

/// The paper's rule, straight from its definition.
fn runs_until_settled() -> u64 {
    let shares = |runs: u64| {
        let mut shares = [0.0; 20];
        draws(runs).for_each(|steps| shares[steps as usize] += 1.0 / runs as f64);
        shares
    };
    let divergence = |runs| -> f64 {
        shares(runs - 1000).iter().zip(shares(runs)).map(|(p, q)| p * (p / q).ln()).sum()
    };
    (10_000..).step_by(1000).find(|&runs| divergence(runs) < 1e-5).unwrap()
}

#[test]
fn sampling_stops_by_the_papers_rule_for_any_jobs() {
    let fixture = unruly();
    let sampled = fixture.json("sample uniform --jobs 1");
    assert_eq!(sampled["stopped"], "settled");
    assert_eq!(sampled["runs"], runs_until_settled());
    let alone = sample_file(&fixture);
    assert_eq!(fixture.json("sample uniform --jobs 5"), sampled);
    assert!(sample_file(&fixture) == alone);
}

#[test]
fn it_takes_ten_thousand_runs_at_least_and_says_what_it_may_have_missed() {
    let text = unruly().run("sample constant --only steps").success().stdout;
    assert!(text.contains("10,000 runs, 30,000 steps; stopped when"), "{text}");
    assert!(text.contains("less than once in 3,339 runs"), "{text}");
}

#[test]
fn the_budget_stops_it_sooner_for_any_jobs() {
    let fixture = unruly();
    let sampled = fixture.json("sample uniform --budget 20000 --jobs 1");
    assert_eq!(sampled["stopped"], "budget");
    let runs = sampled["runs"].as_u64().unwrap();
    assert_eq!(sampled["steps"], draws(runs).sum::<u64>());
    assert!(draws(runs - 1000).sum::<u64>() < 20_000 && draws(runs).sum::<u64>() >= 20_000);
    assert_eq!(fixture.json("sample uniform --budget 20000 --jobs 5"), sampled);
}
