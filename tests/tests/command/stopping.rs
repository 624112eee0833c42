//! When sampling stops without `--runs`.

use crate::{draws, sample_file, unruly};

#[test]
fn a_cheap_workload_gets_many_runs_and_the_same_for_any_jobs() {
    let fixture = unruly();
    let sampled = fixture.json("sample uniform --jobs 1 --only steps");
    assert!(sampled["stopped"] == "settled" && sampled["runs"].as_u64() > Some(300_000));
    let alone = sample_file(&fixture);
    assert_eq!(fixture.json("sample uniform --jobs 5 --only steps"), sampled);
    assert!(sample_file(&fixture) == alone);
}

#[test]
fn it_says_what_it_may_have_missed() {
    let text = unruly().run("sample constant --only steps --runs 10000").success().stdout;
    assert!(text.contains("less than once in 3,339 runs"), "{text}");

    let source = "#[p2vlmc::trace_locations(n = 0..10)]\nfn f(n: u8) -> u8 {\nif n > 99 {\nn / 2\n} else { n } }";
    let sampled =
        p2vlmc_tests::Fixture::library("unreached", source).json("sample --only steps --runs 100");
    assert_eq!(sampled["unreached"], serde_json::json!(["src/lib.rs:4"]));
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
