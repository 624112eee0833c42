//! The command on tiny crates: cargo's ways, faults, corpora and bad files.

mod bad_input;
mod cargo;
mod corpus;
mod faults;
mod formats;
mod layers;
mod limits;
mod odd;
mod output;
mod processes;
mod projects;
mod recorder;
mod repeats;
mod shards;
mod stale;
mod stopping;
mod store;
mod threads;

use p2vlmc::prelude::*;
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_tests::{Fixture, Output};
use p2vlmc_traces::Sample;
use std::fs;
use std::path::PathBuf;

/// Code for a workload with this name that takes one step, through the library under this name.
fn workload(library: &str, name: &str) -> String {
    format!("#[{library}::trace_locations(_n = 0..2)] #[allow(dead_code)] fn {name}(_n: u8) {{}}\n")
}

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{rest}")
}

/// Runs the workloads of `tests/fixtures/command`.
fn unruly() -> Fixture {
    Fixture::using("command")
}

/// The number below 20 that those workloads draw first, in each run of the default seed.
fn draws(runs: u64) -> impl Iterator<Item = u64> {
    (0..runs).map(|run| RunRng::new(1, run).random_range(0..20))
}

/// The folder of the only workload that has results.
fn results(fixture: &Fixture) -> PathBuf {
    let entries = fs::read_dir(fixture.path("results")).unwrap().map(|entry| entry.unwrap().path());
    let [only] = entries.filter(|path| path.is_dir()).collect::<Vec<_>>().try_into().unwrap();
    only
}

fn sample_file(fixture: &Fixture) -> Vec<u8> {
    fs::read(results(fixture).join("sample")).unwrap()
}

/// Asserts that the stored runs have exactly these totals of a cost, in any order.
#[track_caller]
fn assert_totals(fixture: &Fixture, cost: &str, totals: impl Iterator<Item = u64>) {
    let sample = Sample::from_bytes(sample_file(fixture)).unwrap();
    let program = &sample.summary.program;
    let cost = Cost::all(program).find(|known| known.name(program) == cost).unwrap();
    let histogram = Runs::new(program, &sample.chunks).histograms(&[cost]).unwrap().remove(0);
    let found = histogram.counts().iter().flat_map(|&(total, _, runs)| vec![total; runs as usize]);
    let mut expected: Vec<u64> = totals.collect();
    expected.sort_unstable();
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

/// The `workload` of each line of a command's JSON.
#[track_caller]
fn names(output: Output) -> Vec<String> {
    let lines = output.success().json_lines();
    lines.iter().map(|line| line["workload"].as_str().unwrap().to_owned()).collect()
}
