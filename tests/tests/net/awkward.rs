//! Small tables and networks of the kinds that break other tools.

use crate::assert_posterior;
use crate::sampling::{arcs_in, fixing};
use p2vlmc_tests::{Fixture, Output, repository};
use serde_json::{Value, json};

fn file(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/tests/net/awkward").join(name)).unwrap()
}

fn with(name: &str) -> Fixture {
    let fixture = Fixture::empty();
    fixture.write(name, &file(name));
    fixture
}

fn cases() -> Vec<Value> {
    serde_json::from_str(&file("cases.json")).unwrap()
}

fn ask(id: &str) -> Output {
    let case = cases().into_iter().find(|case| case["id"] == id).unwrap();
    let mut name = case["file"].as_str().unwrap();
    let fixture = with(name);
    if name.ends_with(".csv") {
        fixture.json(&format!("net learn {name} -o net.json --prior 0 {}", fixing(arcs_in(&case))));
        name = "net.json";
    }
    let mut query = fixture
        .p2vlmc(&format!("net query {name} --json --target {}", case["target"].as_str().unwrap()));
    for (name, state) in case["evidence"].as_object().unwrap() {
        query.arg(format!("--given={name}={}", state.as_str().unwrap()));
    }
    Output::of(&mut query)
}

#[test]
fn posteriors_are_right() {
    let cases: Vec<Value> = cases().into_iter().filter(|case| case["right"].is_object()).collect();
    assert_eq!(cases.len(), 4);
    for case in cases {
        assert_posterior(
            &ask(case["id"].as_str().unwrap()).success().json(),
            &case["right"],
            1e-12,
        );
    }
}

#[test]
fn impossible_evidence_and_unknown_states_are_errors() {
    ask("impossible").fails_saying(&["impossible evidence"]);
    ask("unseen_state").fails_saying(&["`A`", "`mid`", "`hi`, `lo`"]);
}

#[test]
fn ties_share_a_bin() {
    let fixture = with("tied_bins.csv");
    fixture.json("net learn tied_bins.csv -o net.json --bins 4 --prior 0");
    let expected = json!({"0": 0.75, "1": 0.125, "2": 0.125});
    assert_posterior(&fixture.json("net query net.json --target X"), &expected, 1e-12);
}

#[test]
fn tied_scores_always_give_the_same_arc() {
    let fixture = with("tie.csv");
    for _ in 0..5 {
        let learnt = fixture.json("net learn tie.csv -o net.bif");
        assert_eq!(learnt["arcs"], json!([["A", "B"]]));
        assert!((learnt["bic"].as_f64().unwrap() + 8.664340).abs() < 1e-6);
    }
}
