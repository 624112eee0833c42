//! The workspace in `fixtures/language`, whose code checks its own meaning.

use crate::{copy_of, recording, without_marks};
use p2vlmc_tests::{Fixture, Output, shared_target};
use p2vlmc_traces::Outcome;
use std::collections::BTreeSet;

const WORKLOADS: usize = 37;
const TESTS: usize = 7;

#[test]
fn keep_their_meaning_with_recording_off() {
    let output = copy_of("language", str::to_owned).cargo("test --workspace").success();
    assert_eq!(passed_tests(&output), TESTS);
}

#[test]
fn keep_their_meaning_and_are_counted_with_recording_on() {
    let fixture = copy_of("language", str::to_owned);
    let output = fixture.run("sample --runs 3").success();
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    let samples = recording::samples(&fixture);
    assert_eq!(samples.len(), WORKLOADS);
    let mut wrong = BTreeSet::new();
    for sample in &samples {
        let (name, tally) = (&sample.summary.name, &sample.summary.tally);
        assert_eq!(tally.ending(Outcome::Returned).count, 3, "{name}: {:?}", tally.endings);
        for run in recording::runs(sample) {
            wrong.extend(wrong_totals(name, run));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    // Outside a run, probes discard their events. The command's build has most of what this needs.
    let mut test =
        fixture.command(env!("CARGO"), "test --release --workspace --features p2vlmc/trace");
    let output = Output::of(test.env("CARGO_TARGET_DIR", shared_target().join("p2vlmc-build")));
    assert_eq!(passed_tests(&output.success()), TESTS + WORKLOADS);
}

#[test]
fn draw_no_warning_that_they_would_not_draw_unmarked() {
    let unmarked = warnings(&copy_of("language", without_marks), "");
    assert!(unmarked.iter().any(|warning| warning.contains("clippy::")));
    let marked = copy_of("language", str::to_owned);
    for features in ["", "--features p2vlmc/trace"] {
        // Workloads are in both copies. The strict crate, where nothing may fire, vouches for them.
        let mut new = warnings(&marked, features);
        new.retain(|warning| warning.contains("strict/") || !unmarked.contains(warning));
        assert!(new.is_empty(), "with `{features}`: {new:#?}");
    }
}

/// How the run differs from what it said of itself.
fn wrong_totals(workload: &str, run: recording::Run) -> Vec<String> {
    let frames = run.frames();
    let mut totals = run.costs;
    totals.insert("steps".into(), frames.iter().map(|frame| frame.blocks.len() as u64).sum());
    totals.insert("resumptions".into(), frames.iter().filter(|f| f.is_resumed).count() as u64);
    let has_many_cases = workload.starts_with("cases_of") && totals["steps"] > 20;
    assert!(has_many_cases || !run.numbers.is_empty(), "{workload} notes no total");
    let check = |(name, &noted): (&String, &f64)| {
        let total = totals.get(name.strip_prefix("total ")?);
        (total != Some(&(noted as u64)))
            .then(|| format!("{workload}: {name} is {total:?}, not {noted}"))
    };
    run.numbers.iter().filter_map(check).collect()
}

fn passed_tests(output: &Output) -> usize {
    output.stdout.lines().filter(|line| line.ends_with("... ok")).count()
}

/// Each of rustc's and clippy's lints that fires, and where.
fn warnings(fixture: &Fixture, features: &str) -> BTreeSet<String> {
    // With no marks, some imports are unused, and clippy says no more about those.
    let lints = "--cap-lints warn -W unused_qualifications -W unused_results \
                 -W clippy::pedantic -A clippy::wildcard_imports";
    let words = format!("clippy --all-targets --message-format json {features} -- {lints}");
    let describe = |line: &serde_json::Value| {
        let (message, span) = (&line["message"], &line["message"]["spans"][0]);
        let lint = message["code"]["code"].as_str()?;
        Some(format!("{lint} at {}:{}", span["file_name"].as_str()?, span["line_start"]))
    };
    fixture.cargo(&words).success().json_lines().iter().filter_map(describe).collect()
}
