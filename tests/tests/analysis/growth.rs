//! Laws of growth in every command that has them, and the search for worst inputs.

use p2vlmc_tests::{Fixture, Output, repository};
use serde_json::Value;

fn source(path: &str) -> String {
    std::fs::read_to_string(repository().join("tests/fixtures/growth/src").join(path)).unwrap()
}

/// The number of the line that has this text.
fn line_of(path: &str, text: &str) -> usize {
    1 + source(path).lines().position(|line| line.contains(text)).unwrap()
}

#[test]
fn a_hidden_quadratic_is_predicted_and_blamed() {
    let fixture = Fixture::using("growth");
    let mut at_size = fixture.p2vlmc("sample hidden_quadratic --runs 1 --only instructions --json");
    let truth = Output::of(at_size.env("SIZES", "1e6 1e6 1")).success().json()["instructions"]
        .as_f64()
        .unwrap();
    fixture.json("sample hidden_quadratic --runs 1000");
    let answer = fixture.json("dist --by n --at 1000000");
    let figure = |value: &Value| value.as_f64().unwrap() / truth;
    let (mean, interval) =
        (figure(&answer["prediction"]["mean"]), &answer["prediction"]["interval"]);
    assert!(
        (0.9..1.1).contains(&mean) && figure(&interval[0]) < 1.0 && 1.0 < figure(&interval[1]),
        "{mean} {interval}"
    );
    assert!(fixture.run("dist --by n --at 1e6").success().stdout.contains("the mean grows as n^2"));
    assert!(fixture.json("dist --by n --at 1")["prediction"]["unknown"].is_string());

    let first = fixture.json("hotspots --by n")["lines"][0].take();
    assert_eq!(
        (&first["line"], &first["law"]),
        (&line_of("lib.rs", "flagged.iter()").into(), &"n^2".into())
    );
    assert!((5e5..3e6).contains(&first["takes_over"].as_f64().unwrap()), "{first}");
    fixture.run("hotspots --by n --cost peak_bytes").fails_saying(&["works with steps"]);
    fixture.json("fit");
    fixture.run("report -o page.html").success();
    assert!(
        std::fs::read_to_string(fixture.path("page.html"))
            .unwrap()
            .contains("class=\"whiskers\" d=\"M")
    );
}

#[test]
fn the_gate_fails_a_worse_law_that_is_within_the_tolerance_today() {
    let source = "use p2vlmc::prelude::*;
        #[workload]
        fn sized(rng: &mut RunRng) {
            let n = 10f64.powf(rng.random_range(1.0..3.0)) as u64;
            observe!(\"n\", n);
            (0..20 * n).for_each(|at| _ = std::hint::black_box(at));
            (0..n / 3).for_each(|at| _ = std::hint::black_box(at));
        }";
    let fixture = Fixture::library("lawful", source);
    fixture.json("diff --save baseline.json --runs 2000");
    fixture.edit("src/lib.rs", "n / 3", "n / 2");
    assert_eq!(fixture.json("diff --against baseline.json")["verdict"], "passed");
    fixture.edit("src/lib.rs", "n / 2", "n * n / 1000");
    let findings =
        fixture.run("diff --against baseline.json --json").exits(3).json()["findings"].take();
    let [only] = &findings.as_array().unwrap()[..] else { panic!("{findings}") };
    let words = ["grew as n, and now grow as n^2", "through src/lib.rs:7"];
    assert!(words.iter().all(|own| only.as_str().unwrap().contains(own)), "{only}");
    fixture.edit("src/lib.rs", "20 * n", "18 * n");
    let traded = fixture.json("diff --against baseline.json");
    assert!(traded["notes"].to_string().contains("cheaper at these sizes, but"), "{traded}");
}

/// A search ends by the clock, so a slow machine gets more time.
fn search_until(fixture: &Fixture, name: &str, is_done: impl Fn(&Value) -> bool) -> Output {
    let searches = [1, 4, 16, 64]
        .into_iter()
        .map(|seconds| fixture.run(&format!("worst {name} --seconds {seconds} --json")));
    searches.inspect(|own| eprintln!("{own:?}")).find(|own| is_done(&own.json())).unwrap()
}

fn replayed(fixture: &Fixture, name: &str, found: &Value) -> Value {
    fixture.json(&format!("replay {name} --input {}", found["input"].as_str().unwrap()))
}

#[test]
fn the_worst_case_of_a_sort_is_found_and_replayed() {
    let fixture = Fixture::using("growth");
    let found = search_until(&fixture, "insertion_sort --cost swaps", |own| own["largest"] == 496)
        .success()
        .json();
    assert_eq!(replayed(&fixture, "insertion_sort", &found)["costs"]["swaps"], 496);
}

#[test]
fn each_fault_of_a_parser_is_found_shrunk_and_blamed() {
    let fixture = Fixture::using("growth");
    let has = |count: usize| move |own: &Value| own["findings"].as_array().unwrap().len() >= count;
    let found = search_until(&fixture, "settings", has(3)).exits(3).json();
    let hung = search_until(&fixture, "stuck --max-steps 5000000", has(1)).exits(3).json();
    let mut findings = Vec::from_iter(
        [&found, &hung].into_iter().flat_map(|own| own["findings"].as_array().unwrap()),
    );
    findings.sort_by_key(|own| own["kind"].as_str());
    let places = [
        ("crash", "depth(rest)"),
        ("growth", "for start in"),
        ("hang", "while at <"),
        ("panic", "'#' if"),
    ];
    assert_eq!(
        Vec::from_iter(
            findings
                .iter()
                .map(|own| (own["kind"].as_str().unwrap(), own["line"].as_u64().unwrap() as usize))
        ),
        places.map(|(kind, text)| (kind, line_of("worst.rs", text)))
    );
    // Which of several equally short patterns is found depends on how far the search gets.
    for (at, needed) in [(0, "("), (2, "[]"), (3, "#")] {
        let pattern = findings[at]["pattern"].as_str().unwrap();
        assert!(pattern.contains(needed) && pattern.chars().count() < 40, "{pattern}");
    }
    assert!([2, 3].iter().all(|&at| findings[at]["bytes"].as_u64().unwrap() <= 8), "{findings:?}");
    assert!((1.8..2.1).contains(&findings[1]["exponent"].as_f64().unwrap()));
    assert_eq!(
        replayed(&fixture, "settings", findings[1])["costs"]["instructions"],
        findings[1]["total"]
    );
    assert_eq!(replayed(&fixture, "settings", findings[0])["outcome"], "crashed");
}
