use crate::{rows, unmarked};
use p2vlmc_tests::{Fixture, repository};
use serde_json::Value;
use std::fs;

#[test]
fn allocations_are_exact_and_what_was_counted_is_said() {
    let fixture = unmarked();
    let said = fixture.run("sample known_bytes --runs 10").success().stdout;
    assert!(said.contains("the whole call was counted"), "{said}");
    assert!(rows(&fixture, "known_bytes").iter().all(|row| row.totals[1..] == [3, 1700, 1500]));
}

#[test]
fn a_run_that_does_not_call_measure_counts_nothing_if_others_do() {
    let fixture = unmarked();
    assert_eq!(fixture.json("run seldom_measured --runs 3000")["consistent"], true);
    let counted = rows(&fixture, "seldom_measured").iter().filter(|row| row.totals[0] > 0).count();
    assert!((1..20).contains(&counted), "{counted}");
    assert_eq!(fixture.json("replay seldom_measured --run 0")["costs"]["instructions"], 0);
}

#[test]
fn the_seed_fixes_the_counts_for_any_jobs_in_shards_and_from_a_built_folder() {
    let [one, two, sharded] = [unmarked(), unmarked(), unmarked()];
    one.json("sample hashing --runs 1500 --jobs 1");
    two.json("sample hashing --runs 1500 --jobs 3");
    sharded.run("build hashing --output built").success();
    for shard in 1..=3 {
        sharded.json(&format!("sample --runs 1500 --shard {shard}/3 --built built --dir parts"));
    }
    sharded.json("merge parts");
    let expected = rows(&one, "hashing");
    assert!(rows(&two, "hashing") == expected && rows(&sharded, "hashing") == expected);
    assert_eq!(one.json("hotspots"), two.json("hotspots"));

    let replayed = one.json("replay hashing --run 1400");
    assert_eq!(replayed["costs"]["instructions"], expected[1400].totals[0]);
    assert_eq!(replayed["matches_sample"], true);
}

/// The figures of the fixture's line that ends with this comment.
fn line<'a>(hotspots: &'a Value, comment: &str) -> &'a Value {
    let source =
        fs::read_to_string(repository().join("tests/fixtures/counting/src/plain.rs")).unwrap();
    let number = 1 + source.lines().position(|line| line.ends_with(comment)).unwrap();
    let mut lines = hotspots["lines"].as_array().unwrap().iter();
    lines.find(|line| line["file"] == "src/plain.rs" && line["line"] == number).unwrap()
}

#[test]
fn lines_are_blamed_with_all_that_they_call_and_every_command_takes_the_costs() {
    let fixture = unmarked();
    let compared = fixture.json("run rarely_slow --runs 5000");
    assert_eq!(
        (&compared["cost"], &compared["consistent"]),
        (&"instructions".into(), &true.into())
    );

    let slow =
        rows(&fixture, "rarely_slow").iter().filter(|row| row.totals[0] > 50_000).count() as f64;
    let hotspots = fixture.json("hotspots --tail 0.995");
    let is_near = |found: &Value, expected: f64| (found.as_f64().unwrap() - expected).abs() < 0.03;
    let rare = line(&hotspots, "// rare");
    assert!(
        is_near(&rare["share"], 9.0 * slow / (5000.0 + 9.0 * slow))
            && is_near(&rare["tail_share"], 0.9),
        "{rare}"
    );
    assert!(is_near(&line(&hotspots, "// usual")["tail_share"], 0.1));
    assert_eq!(line(&fixture.json("hotspots --cost allocations"), "// allocates")["share"], 1.0);

    let folded = fixture.run("export --format folded").success().stdout;
    assert!(
        folded
            .lines()
            .any(|stack| stack.starts_with("unmarked::plain::rarely_slow;")
                && stack.contains("::spin")),
        "{folded}"
    );
    assert!(
        fixture
            .run("export --format flamegraph --tail 0.99")
            .success()
            .stdout
            .contains("plain::spin")
    );
    fixture.run("report").success();
    assert!(
        fs::read_to_string(fixture.path("results/report.html"))
            .unwrap()
            .contains("Flame graph of the costliest")
    );

    assert_eq!(fixture.json("dist --cost allocations")["mean"], 4.0);
    assert!(fixture.json("dist --cost nanoseconds")["mean"].as_f64().unwrap() > 0.0);
    assert_eq!(fixture.json("compare --cost nanoseconds")["cost"], "nanoseconds");
    assert!(
        fixture.json("properties -o table.csv")["columns"]
            .as_array()
            .unwrap()
            .contains(&"peak_bytes".into())
    );
    fixture
        .run("sample rarely_slow --only cycles")
        .fails_saying(&["no cost `cycles`", "`instructions`"]);
}

#[test]
fn a_change_in_unmarked_code_fails_the_gate_and_makes_a_sample_stale() {
    let source = "
        use p2vlmc::prelude::*;
        const COPIES: usize = 1;
        fn copy(text: &str) { (0..COPIES).for_each(|_| drop(std::hint::black_box(text.to_owned()))) }
        #[workload]
        fn copying(rng: &mut RunRng) { cost!(\"peak_bytes\", 7); copy(&\"a\".repeat(rng.random_range(1..99))) }";
    let fixture = Fixture::library("copying", source);
    assert_eq!(
        fixture.json("run --runs 500 --cost peak_bytes")["truth"],
        serde_json::json!([[7, 1.0]])
    );
    fixture.run("diff --save baseline.json").success();
    fixture.run("diff --against baseline.json").success();

    fixture.edit("src/lib.rs", "usize = 1", "usize = 2");
    let verdict = fixture.run("diff --against baseline.json").exits(3).stdout;
    assert!(
        verdict.contains("mean of instructions grew")
            && verdict.contains("mean of allocations grew: +50.0%"),
        "{verdict}"
    );
    fixture.run("compare").fails_saying(&["stale", "instructions, not"]);
}
