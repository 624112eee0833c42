//! The far tail, and the commands that use it.

use p2vlmc::prelude::*;
use p2vlmc_tests::{Fixture, exact};
use serde_json::Value;

fn find<'a>(list: &'a Value, field: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[field] == value)
        .unwrap_or_else(|| panic!("no {value} in {list}"))
}

#[test]
fn a_rare_slow_mode_is_measured_and_every_command_shows_it() {
    let fixture = Fixture::using("tails");
    fixture.json("sample very_flaky --runs 20000 --only steps");
    fixture.json("fit very_flaky");
    let (total, truth) = exact::quantile(&exact::of("very_flaky").1, 1e-7);
    let figure = || {
        let answer = fixture.json(&format!("dist very_flaky --above {total}"));
        find(&answer["figures"], "name", format!("P(> {total})")).clone()
    };
    let ends = |figure: &Value| [0, 1].map(|end| figure["interval"][end].as_f64().unwrap());
    assert!(matches!(ends(&figure()), [0.0, 1e-4..1e-3]));

    let searched = fixture.json("tail very_flaky --to 1e-8 --runs 400000 --jobs 1");
    assert_eq!(fixture.json("tail very_flaky --to 1e-8 --runs 400000 --jobs 13"), searched);
    assert!(
        searched["reached"].as_f64() <= Some(1e-8) && searched["runs"].as_u64() <= Some(400_000)
    );
    let [low, high] = ends(&figure());
    assert!(
        figure()["basis"] == "search" && low < truth && truth < high && high < 20.0 * low,
        "{}",
        figure()
    );

    let far = &fixture.json("hotspots very_flaky --tail 0.9999999")["tail"];
    assert!(
        far["is_searched"] == true && far["mean_steps"].as_f64() > Some(0.8 * total as f64),
        "{far}"
    );
    fixture.run("report -o report.html").success();
    assert!(
        std::fs::read_to_string(fixture.path("report.html"))
            .unwrap()
            .contains("The chain is wrong from")
    );

    let input = searched["input"].as_str().unwrap();
    assert_eq!(
        fixture.json(&format!("replay very_flaky --input {input}"))["costs"]["steps"],
        searched["largest"]
    );
    let mut rng: RunRng = std::fs::read_to_string(fixture.path(input)).unwrap().parse().unwrap();
    assert!(rng.random_bool(0.0002));
    assert_eq!(3 + 2 * (0..).take_while(|_| rng.random_bool(0.95)).count(), searched["largest"]);
    fixture.write("cut.tape", "p2vlmc tape 1\n0000000000000001\n00ff");
    fixture.run("replay very_flaky --input cut.tape").fails_saying(&["cut.tape", "line 3"]);
}

#[test]
fn a_built_in_cost_is_searched_and_a_rare_panic_is_kept() {
    let fixture = Fixture::using("tails");
    let searched = fixture.json("tail growing --cost allocations --runs 60000 --to 1e-6");
    // There is an allocation for each box, and one for the vector.
    let chance = find(&searched["points"], "cost", 18)["chance"].as_f64().unwrap();
    assert!((0.4..2.5).contains(&(chance / 0.5f64.powi(18))), "{searched}");
    let input = find(&searched["failures"], "outcome", "panicked")["input"].as_str().unwrap();
    assert_eq!(fixture.json(&format!("replay growing --input {input}"))["outcome"], "panicked");

    fixture.json("sample growing --runs 2000");
    let blamed = fixture.json("hotspots growing --cost allocations --tail 0.99999");
    assert!(
        blamed["tail"]["mean"].as_f64() > Some(16.0)
            && blamed["lines"][0]["tail_share"].as_f64() > Some(0.9),
        "{blamed}"
    );
}

#[test]
fn it_says_what_it_cannot_search() {
    let searched = Fixture::using("tails").json("tail reseeded --runs 100000");
    assert!(
        searched["stopped"] == "not_mixing" && searched["reached"].as_f64() > Some(1e-5),
        "{searched}"
    );

    let fixture = Fixture::library(
        "tail_corpus",
        "#[p2vlmc::workload(files = \"*.toml\")] fn files(text: &str) { assert!(text.len() > 3) }",
    );
    fixture.run("tail").fails_saying(&["corpus", "RunRng"]);
    fixture.write("short", "a");
    assert_eq!(fixture.json("replay files --input short")["outcome"], "panicked");
}
