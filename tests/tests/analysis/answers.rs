//! `dist`, `hotspots` and `replay`.

use crate::{assert_near, fitted};
use p2vlmc::prelude::*;
use p2vlmc_tests::Fixture;
use serde_json::Value;

fn find<'a>(list: &'a Value, field: &str, part: &str) -> &'a Value {
    let has_part = |item: &&Value| item[field].as_str().unwrap().contains(part);
    list.as_array()
        .unwrap()
        .iter()
        .find(has_part)
        .unwrap_or_else(|| panic!("no `{part}` in {list}"))
}

/// The input of a workload whose attribute says `n = 0..100`.
fn input(run: u64) -> u32 {
    RunRng::new(1, run).random_range(0..100)
}

#[test]
fn dist_reaches_beyond_the_sample_and_says_so() {
    let answer = fitted("coin", "--runs 20000").json("dist coin --cost tails --above 90");
    assert_eq!(answer["quantiles"]["0.99"], 18);
    for (name, truth, is_beyond) in [
        ("mean", 3.0, false),
        ("sd", 18f64.sqrt(), false),
        ("erred", 0.1, false),
        ("P(> 90)", 0.5f64.powi(31), true),
    ] {
        let figure = find(&answer["figures"], "name", name);
        let [low, high] = [0, 1].map(|end| figure["interval"][end].as_f64().unwrap());
        assert!(low < truth && truth < high, "{figure}");
        assert_near(&figure["value"], truth, truth * if is_beyond { 0.4 } else { 0.04 });
        assert_eq!(
            (&figure["beyond_sample"], &figure["lower_bound"]),
            (&is_beyond.into(), &false.into())
        );
    }
}

#[test]
fn runs_that_were_cut_off_make_lower_bounds() {
    let fixture = fitted("square", "--runs 3000 --max-steps 5000");
    let figures = &fixture.json("dist square")["figures"];
    let bounds =
        ["mean", "p50", "p99"].map(|name| find(figures, "name", name)["lower_bound"] == true);
    assert_eq!(bounds, [true, false, true]);
    assert!(fixture.run("dist square").success().stdout.contains("≥ 5,000"));
}

#[test]
fn dist_by_finds_the_exponent() {
    let fixture = fitted("square", "--runs 3000");
    assert_near(&fixture.json("dist square --by n")["by"]["exponent"], 2.0, 0.1);
    let by_label = &fixture.json("dist square --by parity")["by"];
    assert_eq!(
        (&by_label["rows"][1]["from"], &by_label["exponent"]),
        (&"odd".into(), &Value::Null)
    );
    fixture.run("dist square --by m").fails_saying(&["`m`", "`n`, `parity`"]);
}

#[test]
fn hotspots_count_lines_branches_and_callees() {
    let fixture = fitted("recursive", "--runs 2000");
    let calls =
        (0..2000).map(|run| f64::from(RunRng::new(1, run).random_range(0..6u32) + 1)).sum::<f64>()
            / 2000.0;
    let hotspots = fixture.json("hotspots recursive");
    assert_near(&find(&hotspots["lines"], "text", "// spin")["mean_visits"], calls, 1e-9);
    assert_near(&find(&hotspots["lines"], "text", "for i in")["mean_visits"], 2.0 * calls, 1e-9);
    assert_near(
        &find(&hotspots["lines"], "text", "if depth")["branches"][0][1]["probability"],
        1.0 / calls,
        1e-9,
    );
    assert_near(
        &find(&hotspots["functions"], "function", "spin")["inclusive_steps"],
        4.0 * calls,
        1e-9,
    );
    // The slowest runs have six calls.
    let functions = &fixture.json("hotspots recursive --tail 0.99")["functions"];
    assert_near(&find(functions, "function", "spin")["extra_steps"], 4.0 * (6.0 - calls), 1e-9);
    // Recursion counts once.
    assert_near(
        &find(&hotspots["functions"], "function", "recursive")["inclusive_steps"],
        6.0 * calls - 1.0,
        1e-9,
    );
    assert!(
        fixture.run("hotspots recursive").success().stdout.contains("│     if depth > 0 {   → ")
    );
}

#[test]
fn the_tail_per_byte_is_not_just_the_large_inputs() {
    let fixture = fitted("sized", "--runs 5000");
    let top =
        |flags: &str| fixture.json(&format!("hotspots sized {flags}"))["lines"][0]["text"].clone();
    assert_eq!(top("--tail 0.99"), "for i in 0..bytes {");
    assert_eq!(top("--tail 0.998 --per bytes"), "for i in 0..2 * bytes {");
    let slowest = &fixture.json("hotspots sized --tail 0.99")["tail"]["slowest"][0];
    assert_eq!(
        fixture.json(&format!("replay sized --run {}", slowest["run"]))["costs"]["steps"],
        slowest["steps"]
    );
}

#[test]
fn history_is_told_in_source_terms() {
    let history = fitted("twice", "--runs 500").json("hotspots twice")["history"].clone();
    let sentence =
        "in src/lib.rs, line 59 always goes the opposite way to the one that line 56 went";
    let cases = [
        "if line 56 went to line 57, line 59 goes to line 63",
        "if line 56 went to line 59:5, line 59 goes to line 60",
    ];
    assert_eq!(history, serde_json::json!([{ "sentence": sentence, "cases": cases }]));
    assert_eq!(
        fitted("coin", "--runs 5000").json("hotspots coin")["history"],
        serde_json::json!([])
    );
}

#[test]
fn runs_whose_time_is_elsewhere_are_named() {
    let time = &fitted("sleeper", "--runs 500").json("hotspots sleeper")["time"];
    let named: Vec<u64> = time["unexplained_runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["run"].as_u64().unwrap())
        .collect();
    let sleepers: Vec<u64> = (0..500).filter(|&run| input(run) == 7).collect();
    assert!(
        !sleepers.is_empty() && sleepers.iter().all(|run| named.contains(run)),
        "{sleepers:?} in {named:?}"
    );
}

#[test]
fn replay_shows_the_input_the_output_and_the_panic() {
    let fixture = fitted("talker", "--runs 200");
    let run = (0..200).find(|&run| input(run) >= 90).unwrap();
    let (n, replay) = (input(run), fixture.run(&format!("replay talker --run {run}")).success());
    for part in [
        format!("input n = {n}\ntalking about {n}\n"),
        format!("{n} is too large"),
        "matches the stored one".to_owned(),
    ] {
        assert!(replay.stdout.contains(&part), "no `{part}` in {}", replay.stdout);
    }
    assert_eq!(fixture.json(&format!("replay talker --run {run}"))["outcome"], "panicked");
    assert_eq!(fixture.json("replay talker --run 200")["matches_sample"], Value::Null);
}

#[test]
fn replay_notices_another_path_and_can_start_a_debugger() {
    let source = "#[p2vlmc::trace_locations(n = 0..10)]\nfn f(n: u8) { for _ in 0..n + 1 { println!(\"round\") } }";
    let fixture = Fixture::library("replayed", source);
    fixture.json("sample --runs 10");
    fixture.edit("src/lib.rs", "n + 1", "n + 2");
    assert_eq!(fixture.json("replay f --run 3")["matches_sample"], false);

    // Like gdb, it takes `--args` and then the program.
    fixture.write("debugger", "#!/bin/sh\nshift\nexec \"$@\"\n");
    p2vlmc_tests::Output::of(&mut fixture.command("chmod", "+x debugger")).success();
    let output = fixture.run("replay f --run 3 --debugger ./debugger").success();
    assert_eq!(
        output.stdout.matches("round").count(),
        usize::from(RunRng::new(1, 3).random_range(0..10u8)) + 2
    );
}
