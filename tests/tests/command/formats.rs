//! Files that earlier releases wrote must still open. Never write those in `fixtures/formats` again.

use p2vlmc_tests::{Fixture, Output, repository};
use serde_json::json;

/// A crate, with a file of each kind as that version of the formats has it.
pub fn version(number: u32) -> Fixture {
    let fixture = Fixture::library("gcd", "");
    let stored = repository().join(format!("tests/fixtures/formats/{number}/."));
    Output::of(fixture.command("cp", "-R").arg(stored).arg(".")).success();
    fixture
}

#[test]
fn version_1_still_opens() {
    let fixture = version(1);
    let merged = fixture.json("merge shards --dir merged");
    assert_eq!((&merged["runs"], &merged["steps"]), (&json!(200), &json!(2508)));
    let mean = 2508.0 / 200.0;
    assert!((fixture.json("dist")["mean"].as_f64().unwrap() - mean).abs() < 1e-9);
    assert!(fixture.json("hotspots")["time"]["nanoseconds_per_run"].as_f64().unwrap() > 0.0);
    assert!(
        (fixture.json("net query net.json --target steps")["mean"].as_f64().unwrap() - mean).abs()
            < 0.1
    );

    fixture.json("net learn runs.csv -o again.json");
    for network in ["net.json", "again.json"] {
        fixture.run(&format!("report gcd --network {network} -o report.html")).success();
        let page = std::fs::read_to_string(fixture.path("report.html")).unwrap();
        assert!(page.contains("200 fresh runs") && page.contains("trips(src/lib.rs:5:5)"));
    }
    // These also need the code to be recognised as the same.
    assert_eq!(fixture.json("compare")["consistent"], true);
    let verdict = fixture.run("diff --against baseline.json --json").json();
    assert_eq!(verdict["verdict"], "passed");
    fixture.edit("src/lib.rs", "while b != 0 {", "for _ in 0..1 {}\nwhile b != 0 {");
    let verdict = fixture.run("diff --against baseline.json").exits(3).stdout;
    assert!(verdict.contains("mean of steps grew"), "{verdict}");
}

#[test]
fn the_list_of_a_version_1_build_still_opens() {
    let fixture = version(1);
    fixture.run("build -o now").success();
    // An executable is no stored format, so today's stands in for the one that the list names.
    let mut files = std::fs::read_dir(fixture.path("now")).unwrap().map(|file| file.unwrap());
    let is_workload = |file: &std::fs::DirEntry| {
        file.file_name().to_string_lossy().starts_with("gcd-") && file.path().extension().is_none()
    };
    let executable = files.find(is_workload).unwrap().path();
    std::fs::rename(executable, fixture.path("built/gcd-0")).unwrap();
    assert_eq!(fixture.json("sample --built built --runs 200 --dir new")["steps"], 2508);
    assert_eq!(fixture.json("hotspots --dir new")["lines"][0]["text"], "while b != 0 {");
}
