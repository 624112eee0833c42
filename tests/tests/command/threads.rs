//! Events on other threads are counted. Those in a forked process cannot be, and are an error.

use crate::{assert_totals, draws, unruly};

#[test]
fn events_on_other_threads_are_counted() {
    let fixture = unruly();
    assert_eq!(fixture.json("sample scoped --runs 50")["nondeterminism"], serde_json::Value::Null);
    assert_totals(&fixture, "steps", [2; 50].into_iter());
    let fixture = unruly();
    fixture.json("sample pooled_cost --runs 50");
    assert_totals(&fixture, "work", [2; 50].into_iter());
}

#[test]
fn an_event_in_a_forked_process_is_named() {
    unruly().run("sample traces_in_a_fork").fails_saying(&[
        "`step` at src/lib.rs:",
        "a forked process",
        "`untraced`",
    ]);
}

#[test]
fn untraced_work_may_use_threads() {
    let sampled = unruly().json("sample threads_untraced --runs 200");
    assert_eq!(sampled["outcomes"]["returned"], 200);
    assert_eq!(sampled["steps"], 400);
}

#[test]
fn untraced_work_leaves_the_rest_as_it_is() {
    let fixture = unruly();
    fixture.json("sample interleaved --runs 500");
    assert_totals(&fixture, "steps", draws(500).map(|rounds| 1000 * rounds));
    assert_totals(&fixture, "work", draws(500).map(|rounds| 2 * rounds));
}

#[test]
fn a_child_that_is_forked_in_untraced_stays_untraced() {
    let fixture = unruly();
    let output = fixture.run("sample forks_untraced --runs 40 --json").success();
    assert_eq!(output.json()["outcomes"]["returned"], 40);
    assert_totals(&fixture, "steps", [3; 40].into_iter());
    assert_totals(&fixture, "work", [0; 40].into_iter());
}
