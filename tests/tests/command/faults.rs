//! A run that fails is counted under its outcome, and sampling goes on.

use crate::{assert_totals, draws, sample_file, unruly};
use serde_json::{Value, json};

const LIMIT: u64 = 50;

/// Of a run of `mixed`, or of `mixed_with_hangs`.
fn outcome(way: u64, has_hangs: bool) -> &'static str {
    match way {
        0 => "erred",
        1..=4 => "panicked",
        5 => "over_limit",
        6..=10 => "crashed",
        12 if has_hangs => "timed_out",
        _ => "returned",
    }
}

fn assert_every_run_is_counted(name: &str, runs: u64, flags: &str) {
    let fixture = unruly();
    let sampled = fixture.json(&format!("sample {name} --runs {runs} --max-steps {LIMIT} {flags}"));
    let steps = draws(runs).map(|way| if way == 5 { LIMIT } else { way + 1 });
    assert_totals(&fixture, "steps", steps);
    fixture.run("fit").success();
    let comparison = fixture.json(&format!("compare --truth {name}"));
    let outcomes: Vec<_> = draws(runs).map(|way| outcome(way, name != "mixed")).collect();
    for (kind, count) in sampled["outcomes"].as_object().unwrap() {
        let numbers: Vec<_> = (0..outcomes.len()).filter(|&run| outcomes[run] == kind).collect();
        assert_eq!(count, numbers.len(), "{kind}");
        let modelled = comparison["model_outcomes"][kind].as_f64().unwrap();
        assert!((modelled - numbers.len() as f64 / runs as f64).abs() < 1e-9, "{kind}: {modelled}");
        if let Some(failure) = failure(&sampled, kind) {
            assert_eq!(failure["runs"], json!(numbers[..numbers.len().min(20)]), "{kind}");
        }
    }
    let failures = if name == "mixed" { 4 } else { 5 };
    assert_eq!(sampled["failures"].as_array().unwrap().len(), failures);
}

fn failure<'a>(sampled: &'a Value, outcome: &str) -> Option<&'a Value> {
    sampled["failures"].as_array().unwrap().iter().find(|failure| failure["outcome"] == outcome)
}

#[test]
fn every_way_to_fail_is_counted_and_modelled() {
    assert_every_run_is_counted("mixed", 400, "");
}

#[test]
fn hangs_among_other_failures_lose_no_run() {
    assert_every_run_is_counted("mixed_with_hangs", 60, "--timeout 3 --jobs 4");
}

#[test]
fn the_sample_is_the_same_for_any_jobs_and_differs_by_seed() {
    let fixture = unruly();
    let file = |flags| {
        fixture.run(&format!("sample mixed --runs 200 --max-steps {LIMIT} {flags}")).success();
        sample_file(&fixture)
    };
    let alone = file("--jobs 1");
    assert!(file("--jobs 2") == alone && file("--jobs 7") == alone);
    assert!(file("--seed 2") != alone);
}

#[test]
fn traced_recursion_overflows_at_the_same_step_for_any_jobs() {
    let fixture = unruly();
    let sampled = fixture.json("sample recurses --runs 6 --jobs 1");
    assert_eq!(sampled["outcomes"]["crashed"], draws(6).filter(|depth| depth % 2 == 0).count());
    assert!(sampled["steps"].as_u64() > Some(100_000) && sampled["nondeterminism"].is_null());
    assert_eq!(fixture.json("sample recurses --runs 6 --jobs 3"), sampled);
}

#[test]
fn failing_code_is_neither_accused_nor_stale() {
    let fixture = unruly();
    let output = fixture.run(&format!("run mixed --runs 200 --max-steps {LIMIT}")).success();
    assert!(!output.stderr.contains("does not fix its path"), "{}", output.stderr);
    assert!(output.stdout.contains("of runs crashed (model: "), "{}", output.stdout);
}

#[test]
fn a_panic_is_not_given_the_message_of_an_earlier_run() {
    let sampled = unruly().json("sample rethrows --runs 100 --jobs 1");
    assert_eq!(failure(&sampled, "panicked").unwrap()["cause"], "thrown again");
}

#[test]
fn a_workload_that_records_nothing_is_told_why() {
    let fixture = unruly();
    fixture
        .run("sample reaches_nothing --only steps")
        .fails_saying(&["no traced code", "#[trace_locations]"]);
    fixture
        .run("sample fails_at_once --only steps")
        .fails_saying(&["every run", "bad set-up at src/faults.rs:"]);
}

#[test]
fn a_value_that_cannot_be_recorded_stops_the_sampling() {
    let fixture = unruly();
    let run = format!("in run {} of", draws(100).position(|way| way == 0).unwrap());
    fixture.run("sample negative_cost").fails_saying(&[
        &run,
        "`credit` at src/faults.rs:",
        "negative",
    ]);
    fixture.run("sample long_label").fails_saying(&["`essay`", "short label"]);
}

#[test]
fn the_allocator_may_be_traced() {
    let fixture = unruly();
    let sampled = fixture.json("sample allocates --runs 500");
    assert_eq!(sampled["steps"], 2 * draws(500).sum::<u64>());
    assert_totals(&fixture, "bytes", draws(500).map(|boxes| 8 * boxes));
}
