//! Code that is easy to count or to blame wrongly.

use p2vlmc_tests::Fixture;
use serde_json::Value;

/// Each line's text that `hotspots` lists, with its visits.
fn visits(hotspots: &Value) -> Vec<(&str, f64)> {
    let mut lines = Vec::from_iter(hotspots["lines"].as_array().unwrap());
    lines.sort_by_key(|line| line["line"].as_u64());
    lines
        .iter()
        .map(|line| (line["text"].as_str().unwrap(), line["mean_visits"].as_f64().unwrap()))
        .collect()
}

#[test]
fn lines_that_cfg_removed_have_no_visits() {
    let fixture = Fixture::using("odd");
    fixture.json("sample compiled_out --runs 10");
    let hotspots = fixture.json("hotspots compiled_out");
    let expected = [
        ("pub fn compiled_out(n: u32) {", 1.0),
        ("for _ in 0..n {", 8.0),
        ("keep(1);", 7.0),
        ("keep(2);", 7.0),
        ("if n > 0 {", 1.0),
    ];
    assert_eq!(visits(&hotspots), expected);
    let steps = hotspots["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line["mean_steps"].as_f64().unwrap());
    assert_eq!(steps.sum::<f64>(), hotspots["mean_steps"]);
}

#[test]
fn a_source_that_cannot_be_drawn_stops_the_sampling() {
    let fixture = Fixture::using("odd");
    fixture
        .run("sample empty_range")
        .fails_saying(&["parameter `at` cannot be drawn", "empty range"]);
    fixture.run("sample bad_distribution").fails_saying(&["run 0", "parameter `x`", "unwrap"]);
    assert_eq!(fixture.json("sample own_panic --runs 9")["outcomes"]["panicked"], 9);
}

#[test]
fn what_another_attribute_wraps_around_a_body_is_no_step() {
    let fixture = Fixture::using("odd");
    for name in ["plain_future", "boxed_future", "boxed_then_marked", "boxed_unit", "instrumented"]
    {
        assert_eq!(fixture.json(&format!("sample {name} --runs 1"))["steps"], 3, "{name}");
        let hotspots = fixture.json(&format!("hotspots {name}"));
        assert!(visits(&hotspots).iter().all(|line| line.1 == 1.0), "{name}: {hotspots}");
        assert_eq!(hotspots["functions"].as_array().unwrap().len(), 1, "{name}");
    }
    assert_eq!(fixture.json("sample boxed_empty --runs 1")["steps"], 1);
}

#[test]
fn moving_a_comma_makes_a_sample_stale() {
    let source =
        "#[p2vlmc::trace_locations(n = 0..9)] pub fn f(n: u8) -> u8 { u8::max(1, 23) + n }";
    let fixture = Fixture::library("commas", source);
    fixture.json("run --runs 50");
    fixture.edit("src/lib.rs", "(1, 23)", "(\n1,\n23,\n)");
    fixture.json("compare");
    fixture.edit("src/lib.rs", "1,\n23", "12,\n3");
    fixture.run("compare").fails_saying(&["the code of `f`", "has changed"]);
}
