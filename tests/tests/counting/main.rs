//! The built-in costs, on code that has no mark.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod answers;
mod callgrind;
mod unruly;

use p2vlmc_tests::Fixture;
use p2vlmc_traces::{Row, Sample};

/// Runs the workloads of `tests/fixtures/counting`.
fn unmarked() -> Fixture {
    Fixture::using("counting")
}

/// The stored counts of each run of the workload with this name.
fn rows(fixture: &Fixture, name: &str) -> Vec<Row> {
    let mut folders =
        fixture.path("results").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folder = folders.find(|folder| folder.to_str().unwrap().ends_with(name)).unwrap();
    let sample = Sample::from_bytes(std::fs::read(folder.join("sample")).unwrap()).unwrap();
    sample.summary.counted.unwrap().rows().unwrap()
}
