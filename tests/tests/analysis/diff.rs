//! The gate for CI.

use p2vlmc_tests::{Fixture, Output};
use serde_json::Value;

const SOURCE: &str = r#"use p2vlmc::prelude::*;
use std::hint::black_box;

#[trace_locations]
fn serve(size: u32, key: u32) -> Result<(), ()> {
    for i in 0..size {
        black_box(i);
    }
    // EXTRA
    if key == 5 { Err(()) } else { Ok(()) }
}

/// Sizes are exponential, so that a rare slowdown hides in a wide tail.
#[workload]
fn requests(rng: &mut RunRng) -> Result<(), ()> {
    let size = (-40.0 * rng.random::<f64>().ln()) as u32;
    serve(size, rng.random_range(0..200))
}
"#;

fn save(fixture: &Fixture) {
    fixture.json("diff --save baseline.json");
}

fn judged(fixture: &Fixture, status: i32) -> Value {
    fixture.run("diff --against baseline.json --json").exits(status).json()
}

#[test]
fn only_real_regressions_fail() {
    let fixture = Fixture::library("gated", SOURCE);
    save(&fixture);
    assert!(std::fs::metadata(fixture.path("baseline.json")).unwrap().len() < 20_000);
    assert!(!fixture.path("results").exists());
    let with = |old: &str, new: &str, status: i32| {
        fixture.write("src/lib.rs", &format!("\n\n// Moved.\n{}", SOURCE.replace(old, new)));
        judged(&fixture, status)
    };
    let unchanged = with("// EXTRA", "", 0);
    assert_eq!((&unchanged["regressed"], &unchanged["runs"]), (&false.into(), &10_000.into()));
    assert_eq!(unchanged["costs"][0]["tail"]["before"], unchanged["costs"][0]["tail"]["after"]);
    with("0..size", "0..size / 2", 0);

    let has_changed = |judged: &Value| judged["notes"].to_string().contains("workload's own code");
    let reshuffled = with("let size =", "let _: u64 = untraced(|| rng.random());\nlet size =", 0);
    assert!(has_changed(&reshuffled) && !has_changed(&unchanged));
    assert!(
        reshuffled["same_inputs"] == false && reshuffled["verdict"] == "passed",
        "{reshuffled}"
    );

    // The runs that grow most stay below the slowest, which grow a little.
    let hit = with("0..size", "0..if size < 10 { 150 } else { size + 3 }", 3)["worst_hit"].take();
    let replayed = fixture.json(&format!("replay requests --run {}", hit["run"]));
    assert!(
        replayed["costs"]["steps"] == 305 && replayed["costs"]["instructions"] == hit["after"],
        "{hit}"
    );

    let slower =
        with("// EXTRA", "for rare in 0..u32::from(key == 9) * 3 * size { black_box(rare); }", 3);
    assert_eq!(
        (&slower["costs"][0]["tail"]["regressed"], &slower["costs"][0]["mean"]["regressed"]),
        (&true.into(), &false.into())
    );
    assert_eq!(slower["lines"][0]["line"], 12);
    let markdown = fixture.run("diff --against baseline.json --markdown").exits(3).stdout;
    assert!(
        markdown.starts_with("### requests: regressed\n") && markdown.contains(r"\* 3 \* size"),
        "{markdown}"
    );
    fixture.run("diff --against baseline.json --tolerance 50").success();

    // Nearly every run is a little faster, and one in 200 much slower.
    with("0..size", "0..if key == 9 { 4 * size } else { size.saturating_sub(1) }", 3);
    assert_eq!(with("key == 5", "key == 5 || key == 6", 3)["failures"]["erred"]["regressed"], true);
    let untraced = with("// EXTRA", "black_box(vec![1u8; 1 << 20]);", 3);
    assert!(untraced["findings"].to_string().contains("mean of instructions grew"), "{untraced}");
    assert_eq!(untraced["costs"][0]["mean"]["regressed"], false);
    let helper = with("// EXTRA", "fn helper() {} if key == 1 { helper() }", 0);
    assert_eq!(helper["newly_traced"][0], "gated::serve::helper");
    assert_eq!(with("#[workload]", "#[allow(unused)]", 3)["gone"], true);
}

#[test]
fn a_corpus_is_judged_on_the_files_that_stay() {
    let source = "#[p2vlmc::trace_locations] fn count(text: &str) { for c in text.chars() { std::hint::black_box(c); } }
        #[p2vlmc::workload(files = \"corpus/*\")] fn files(text: &str) { count(text) }";
    let fixture = Fixture::library("gated_corpus", source);
    [("a", "aaaa"), ("b", &"é".repeat(99)), ("c", "cccccccc")]
        .iter()
        .for_each(|(name, text)| fixture.write(&format!("corpus/{name}"), text));
    save(&fixture);
    fixture.write("corpus/0", &"large".repeat(100));
    assert_eq!(judged(&fixture, 0)["runs"], 3);
    fixture.edit("src/lib.rs", "chars()", "bytes().flat_map(|byte| byte.escape_ascii())");
    assert_eq!(judged(&fixture, 3)["worst_hit"]["file"], "corpus/b");

    fixture.edit("baseline.json", "\"version\": 2", "\"version\": 9");
    fixture.run("diff --against baseline.json").fails_saying(&["version 9"]);
    fixture.write("baseline.json", "{\"format\": \"p2vlmc bas");
    fixture
        .run("diff --against baseline.json")
        .fails_saying(&["not a whole baseline", "--save baseline.json"]);
}

#[test]
fn other_inputs_from_a_helper_are_noted() {
    let source = "use p2vlmc::prelude::*;
        #[trace_locations] fn count(n: u32) { for _ in 0..n {} }
        fn size(rng: &mut RunRng) -> u32 { rng.random_range(0..90) }
        #[workload] fn sized(rng: &mut RunRng) { let n = size(rng); observe!(\"n\", n); count(n) }";
    let fixture = Fixture::library("gated_inputs", source);
    save(&fixture);
    let is_noted =
        || judged(&fixture, 0)["notes"].to_string().contains("observations have changed");
    fixture.edit("src/lib.rs", "0..n", "0..n / 2");
    assert!(!is_noted());
    fixture.edit("src/lib.rs", "0..90", "0..50");
    assert!(is_noted());
}

#[test]
fn each_file_of_a_corpus_is_judged() {
    let source =
        "#[p2vlmc::trace_locations] fn count(n: u32) { for i in 0..n { std::hint::black_box(i); } }
        #[p2vlmc::workload(files = \"corpus/*\")]
        fn files(text: &str) -> Result<(), ()> {
            count(if text == \"0\" { 9000 } else { 100 });
            if text == \"1\" { Err(()) } else { Ok(()) }
        }";
    let fixture = Fixture::library("gated_files", source);
    (0..60).for_each(|file| fixture.write(&format!("corpus/f{file}"), &file.to_string()));
    save(&fixture);
    let says = |status, field: &str, phrase: &str| {
        let judged = judged(&fixture, status);
        assert!(judged[field].to_string().contains(phrase), "{judged}");
    };
    fixture.edit("src/lib.rs", "{ 100 }", "{ if text == \"7\" { 600 } else { 100 } }");
    says(3, "findings", "of 1 run in 60 have more than doubled");
    fixture.edit("src/lib.rs", "600", "100");
    fixture.edit("src/lib.rs", "== \"1\"", "== \"2\"");
    says(3, "findings", "1 file returned before and now failed, such as run 12 (corpus/f2)");
    fixture.write("src/lib.rs", source);
    (20..60).for_each(|file| fixture.write(&format!("corpus/f{file}"), "other"));
    says(3, "findings", "most of the baseline's files");
}

#[test]
fn a_cost_that_no_run_met_is_judged_from_zero() {
    let source = "#[p2vlmc::trace_locations(n = 0..10)]
        fn f(n: u8) -> u8 { if n > 99 { p2vlmc::cost!(\"retries\", 5); 1 } else { 2 } }";
    let fixture = Fixture::library("gated_unmet", source);
    save(&fixture);
    fixture.edit("src/lib.rs", "99", "4");
    let retries = &judged(&fixture, 3)["costs"][1];
    assert_eq!(
        (&retries["cost"], &retries["mean"]["regressed"]),
        (&"retries".into(), &true.into())
    );
}

#[test]
fn the_hard_cases_get_their_verdicts() {
    let fixture = Fixture::using("gate");
    for (name, status, phrase) in [
        ("moved_worst_case", 3, "worst hit: run"),
        ("reshuffled_blowup", 3, "mean of instructions grew"),
        ("reshuffled_panic", 3, "panicked, such as run"),
        ("heavy_doubled", 3, "tail of instructions grew"),
        ("fourfold_rare", 3, "std::hint::black_box"),
        ("hash_rekeyed", 0, "in 10,000 runs"),
        ("flat_reshuffled", 0, "no regression"),
    ] {
        fixture.json(&format!("diff {name} --save {name}.json"));
        let mut command = fixture.p2vlmc(&format!("diff {name} --against {name}.json"));
        let said = Output::of(command.env("AFTER", "1")).exits(status).stdout;
        assert!(said.contains(phrase), "{said}");
    }
}

#[test]
fn a_baseline_says_what_it_cannot_judge_and_a_hang_ends_the_gate_early() {
    let source = "use p2vlmc::prelude::*;
        #[workload] fn unmarked(rng: &mut RunRng) -> usize {
            while std::env::var_os(\"HANG\").is_some() { std::thread::park() }
            let shift = std::env::var_os(\"SHIFT\").map_or(0, |_| rng.random::<u8>());
            std::hint::black_box(shift);
            let size = rng.random::<f64>().powf(-0.9).min(1e6) as usize;
            measure(|| (0..size).map(std::hint::black_box).sum())
        }";
    let fixture = Fixture::library("gated_unmarked", source);
    fixture.json("diff --save baseline.json --runs 1000 --timeout 0.2 --seed 2");
    let with = |variable: &str, flags: &str| {
        Output::of(
            fixture.p2vlmc(&format!("diff --against baseline.json {flags}")).env(variable, "1"),
        )
    };
    let hung = with("HANG", "").exits(3).stdout;
    assert!(
        hung.contains("1 run in 1 timed out") && hung.contains("--run 0 --seed 2 --timeout 0.2"),
        "{hung}"
    );
    let said = with("SHIFT", "--tolerance 0").success().stdout;
    assert!(said.starts_with("unmarked: unclear"), "{said}");
    with("SHIFT", "--tolerance 0 --fail-unclear").exits(3);

    fixture.edit("baseline.json", "\"compiler\": \"", "\"compiler\": \"0.");
    let said = fixture.run("diff --against baseline.json").exits(3).stdout;
    assert!(said.contains("nothing can be judged") && said.contains("compiler is 0.1."), "{said}");
}
