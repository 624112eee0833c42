//! Code whose path is not fixed by its input is still sampled, with a warning.

use crate::unruly;
use p2vlmc_tests::Output;

#[test]
fn the_line_where_paths_part_is_named() {
    let source = include_str!("../../fixtures/command/src/repeats.rs");
    let line = 1 + source.lines().position(|line| line.contains("if number % 2")).unwrap();
    let fixture = unruly();
    for name in ["clock", "counter", "lazy_table"] {
        let output = fixture.run(&format!("sample {name} --runs 100 --jobs 1 --json")).success();
        assert!(output.stderr.contains("does not fix its path"), "{name}: {}", output.stderr);
        let sampled = output.json();
        assert_eq!(sampled["runs"], 100);
        let difference = sampled["nondeterminism"].as_str().unwrap();
        assert!(difference.contains(&format!("src/repeats.rs:{line}")), "{name}: {difference}");
    }
}

#[test]
fn such_a_sample_is_not_stale() {
    // The verdict is left to chance here, and with it the exit status.
    assert_eq!(unruly().run("run clock --runs 100 --json").json()["runs"], 100);
}

#[test]
fn code_that_keeps_to_its_path_is_not_accused() {
    for name in ["innocent", "hash_order"] {
        assert!(unruly().json(&format!("sample {name} --runs 2000"))["nondeterminism"].is_null());
    }
}

#[test]
fn a_repeat_that_only_takes_longer_is_no_difference() {
    let fixture = unruly();
    let mut command = fixture.p2vlmc("sample slower_when_repeated --runs 1 --timeout 3 --json");
    let sampled = Output::of(command.env("MARK", fixture.path("mark"))).success().json();
    assert_eq!(sampled["outcomes"]["returned"], 1);
    assert!(sampled["nondeterminism"].is_null());
}
