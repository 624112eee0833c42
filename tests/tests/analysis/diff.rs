//! The gate for CI.

use p2vlmc_tests::Fixture;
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

fn judged(fixture: &Fixture, status: i32) -> Value {
    fixture.run("diff --against baseline.json --json").exits(status).json()
}

#[test]
fn only_real_regressions_fail() {
    let fixture = Fixture::library("gated", SOURCE);
    fixture.json("diff --save baseline.json");
    assert!(std::fs::metadata(fixture.path("baseline.json")).unwrap().len() < 10_000);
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
    let reshuffled = with("let size =", "let _: u64 = rng.random();\nlet size =", 0);
    assert!(has_changed(&reshuffled) && !has_changed(&unchanged));

    // The runs that grow most stay below the slowest, which grow a little.
    let hit = with("0..size", "0..if size < 10 { 150 } else { size + 3 }", 3)["worst_hit"].take();
    assert!(hit["after"] == 305 && hit["before"].as_u64().unwrap() < 150, "{hit}");

    let slower =
        with("// EXTRA", "for rare in 0..u32::from(key == 9) * 3 * size { black_box(rare); }", 3);
    assert_eq!(
        (&slower["costs"][0]["tail"]["regressed"], &slower["costs"][0]["mean"]["regressed"]),
        (&true.into(), &false.into())
    );
    assert_eq!(slower["lines"][0]["line"], 12);
    let replayed = fixture.json(&format!("replay requests --run {}", slower["worst_hit"]["run"]));
    assert_eq!(replayed["costs"]["steps"], slower["worst_hit"]["after"]);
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
    let source = "#[p2vlmc::trace_locations] fn count(text: &str) { for _ in text.chars() {} }
        #[p2vlmc::workload(files = \"corpus/*\")] fn files(text: &str) { count(text) }";
    let fixture = Fixture::library("gated_corpus", source);
    [("a", "aaaa"), ("b", "éé"), ("c", "cccccccc")]
        .iter()
        .for_each(|(name, text)| fixture.write(&format!("corpus/{name}"), text));
    fixture.json("diff --save baseline.json");
    fixture.write("corpus/0", &"large".repeat(100));
    assert_eq!(judged(&fixture, 0)["runs"], 3);
    fixture.edit("src/lib.rs", "chars()", "bytes()");
    assert_eq!(judged(&fixture, 3)["worst_hit"]["file"], "corpus/b");

    fixture.edit("baseline.json", "\"version\": 1", "\"version\": 9");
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
    fixture.json("diff --save baseline.json");
    let is_noted =
        || judged(&fixture, 0)["notes"].to_string().contains("observations have changed");
    fixture.edit("src/lib.rs", "0..n", "0..n / 2");
    assert!(!is_noted());
    fixture.edit("src/lib.rs", "0..90", "0..50");
    assert!(is_noted());
}

#[test]
fn each_file_of_a_corpus_is_judged() {
    let source = "#[p2vlmc::trace_locations] fn count(n: u32) { for _ in 0..n {} }
        #[p2vlmc::workload(files = \"corpus/*\")]
        fn files(text: &str) -> Result<(), ()> {
            count(if text == \"0\" { 9000 } else { 100 });
            if text == \"1\" { Err(()) } else { Ok(()) }
        }";
    let fixture = Fixture::library("gated_files", source);
    (0..60).for_each(|file| fixture.write(&format!("corpus/f{file}"), &file.to_string()));
    fixture.json("diff --save baseline.json");
    let says = |status, field: &str, phrase: &str| {
        let judged = judged(&fixture, status);
        assert!(judged[field].to_string().contains(phrase), "{judged}");
    };
    fixture.edit("src/lib.rs", "{ 100 }", "{ if text == \"7\" { 600 } else { 100 } }");
    says(0, "notes", "(corpus/f7) alone went from 202 to 1,202 steps");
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
    fixture.json("diff --save baseline.json");
    fixture.edit("src/lib.rs", "99", "4");
    let retries = &judged(&fixture, 3)["costs"][1];
    assert_eq!(
        (&retries["cost"], &retries["mean"]["regressed"]),
        (&"retries".into(), &true.into())
    );
}
