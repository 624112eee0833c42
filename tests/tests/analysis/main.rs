//! Models and their answers, through the command.

mod answers;
mod base;
mod diff;
mod export;
mod growth;
mod import;
mod models;
mod report;
mod tail;

use p2vlmc_learner::Distribution;
use p2vlmc_tests::Fixture;
use serde_json::Value;

fn distribution(points: &Value) -> Distribution {
    Distribution::from_weights(serde_json::from_value::<Vec<(u64, f64)>>(points.clone()).unwrap())
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let found = found.as_f64().unwrap();
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// A workload of the fixture `analysis`, sampled and fitted.
fn fitted(name: &str, sampling: &str) -> Fixture {
    let fixture = Fixture::using("analysis");
    fixture.json(&format!("sample {name} {sampling}"));
    fixture.json(&format!("fit {name}"));
    fixture
}
