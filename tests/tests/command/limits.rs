//! `--max-steps`, `--timeout`, and runs that are longer than the buffer.

use crate::{assert_totals, draws, sample_file, unruly};

#[test]
fn a_run_may_take_exactly_the_limit() {
    let fixture = unruly();
    let sampled = fixture.json("sample uniform --runs 2000 --max-steps 10");
    assert_eq!(sampled["outcomes"]["over_limit"], draws(2000).filter(|&steps| steps > 10).count());
    assert_totals(&fixture, "steps", draws(2000).map(|steps| steps.min(10)));
}

#[test]
fn values_past_the_limit_reach_no_other_run() {
    let fixture = unruly();
    let sampled = fixture.json("sample with_values --runs 150 --max-steps 10");
    assert_eq!(sampled["outcomes"]["over_limit"], draws(150).filter(|&way| way > 10).count());
    assert_eq!(
        sampled["outcomes"]["panicked"],
        draws(150).filter(|way| way % 2 == 1 && *way < 10).count()
    );
    let work = draws(150).map(|way| (1..=way.min(10)).map(|done| done + 1).sum());
    assert_totals(&fixture, "work", work);
}

#[test]
fn a_slow_run_past_the_limit_does_not_wait_for_the_timeout() {
    let sampled =
        unruly().json("sample hangs_past_the_limit --runs 5 --max-steps 19 --timeout 9999");
    assert_eq!(sampled["outcomes"]["over_limit"], 5);
    assert_eq!(sampled["steps"], 5 * 19);
}

#[test]
fn a_busy_run_that_takes_no_steps_times_out() {
    let output = unruly().run("sample costs_for_ever --runs 1 --timeout 1 --json").success();
    assert_eq!(output.json()["outcomes"]["timed_out"], 1);
    assert!(output.stderr.contains("run 0 was cut off after 1s"), "{}", output.stderr);
}

#[test]
fn long_runs_are_whole_even_if_they_crash() {
    let fixture = unruly();
    let sampled = fixture.json("sample long --runs 6 --jobs 1");
    assert_eq!(sampled["outcomes"]["crashed"], draws(6).filter(|way| way % 2 == 0).count());
    assert!(sampled["nondeterminism"].is_null());
    let alone = sample_file(&fixture);
    fixture.run("sample long --runs 6 --jobs 3").success();
    assert!(sample_file(&fixture) == alone);
    assert_totals(&fixture, "steps", draws(6).map(|way| 600_000 + way));
    assert_totals(&fixture, "work", draws(6).map(|_| 200_000 << 36));
}
