//! The `net` commands.

mod awkward;
mod learn;
mod lines;
mod names;
mod public;
mod sampling;

use p2vlmc_tests::Fixture;
use serde_json::Value;

#[track_caller]
fn assert_posterior(answer: &Value, expected: &Value, tolerance: f64) {
    let (found, expected) =
        (answer["posterior"].as_object().unwrap(), expected.as_object().unwrap());
    assert!(found.keys().eq(expected.keys()), "{found:?} is not {expected:?}");
    for (state, probability) in expected {
        let error = found[state].as_f64().unwrap() - probability.as_f64().unwrap();
        assert!(error.abs() <= tolerance, "{found:?} is not {expected:?}");
    }
}

/// `runs.csv` and its `net.json`. A job starts, and a slow one ends later, or in half its runs never.
fn jobs(flags: &str) -> Fixture {
    let row = |run: u32| {
        let start = f64::from(run * 7919 % 4000) / 400.0;
        match run % 4 {
            0 => format!("slow,{start},never\n"),
            1 => format!("slow,{start},{}\n", start + 5.0),
            _ => format!("fast,{start},{}\n", start + 1.0),
        }
    };
    let fixture = Fixture::empty();
    fixture.write(
        "runs.csv",
        &("kind,time(start),time(end)\n".to_owned() + &(0..40_000).map(row).collect::<String>()),
    );
    fixture.json(&format!("net learn runs.csv -o net.json {flags}"));
    fixture
}
