//! Events on other threads cannot be counted, so they are an error unless they are `untraced`.

use crate::{assert_totals, draws, unruly};

#[test]
fn an_event_on_another_thread_is_named() {
    let fixture = unruly();
    for (name, event) in [
        ("scoped", "`step` at src/lib.rs:"),
        ("pooled_cost", "the cost `work` at src/threads.rs:"),
        ("traces_in_a_fork", "`step` at src/lib.rs:"),
    ] {
        fixture.run(&format!("sample {name}")).fails_saying(&[
            event,
            "another thread",
            "`untraced`",
        ]);
    }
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
