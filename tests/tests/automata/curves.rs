//! Guards and queries that are not linear in time.

use crate::{estimate, expect_closely, model};
use p2vlmc_automata::{Query, Settings};
use std::f64::consts::PI;

const IDLE: &str = "clock x; double square(double a) { return a * a; }
    bool is_near(double a) { if (a < 7) return false; return a < 7.0001; } ;; P()\nA ;; system P;";

/// Each holds for well under a hundredth of a unit of time.
const BRIEF: [&str; 10] = [
    "x * x >= 4.012 && x * x <= 4.024",
    "x * x == 2",
    "(x - 73.3) * (x - 73.3) < 1e-12",
    "exp(-1e8 * square(x - 5.1)) > 0.5",
    "1 / (1e-12 + square(x - 41.7)) > 1e9",
    "sin(x) > 0.99999999 && x > 90",
    "fmod(x, 13) > 12.99999",
    "fint(x * 1000) == 54321",
    "fabs(sqrt(x) - 3) < 1e-7",
    "is_near(x)",
];

#[test]
fn no_brief_condition_is_missed_by_a_query_or_a_guard() {
    for condition in BRIEF {
        let guarded = IDLE.replace(
            "P()\nA",
            &format!("P() urgent broadcast chan go;\nA\nB\nA -> B @guard {condition} @sync go!"),
        );
        for bound in ["<=100", "<=1e9", "#<=1"] {
            expect_closely(&model(IDLE), &[(&format!("Pr[{bound}](<> {condition})"), 1.0)]);
            expect_closely(&model(&guarded), &[(&format!("Pr[{bound}](<> P.B)"), 1.0)]);
        }
    }
}

#[test]
fn what_comes_near_and_never_holds_is_not_found() {
    for condition in [
        "fmod(x, 10) == 5 && x > 6 && x < 14",
        "fabs(square(sin(x)) + square(cos(x)) - 1) > 1e-9",
        "square(x - 3) < -1e-12",
        "sin(x) > 1.000001",
        "square(sin(x)) + square(cos(x)) != 1",
    ] {
        expect_closely(&model(IDLE), &[(&format!("Pr[<=200](<> {condition})"), 0.0)]);
    }
}

#[test]
fn extremes_are_found_between_steps() {
    expect_closely(
        &model(IDLE),
        &[
            ("E[<=1000](max: sin(6.283185307179586 * x))", 1.0),
            ("E[<=1000](min: 5 + cos(x) * x / (x + 1e-9))", 4.0),
            ("E[<=1000](max: x * exp(-x))", (-1f64).exp()),
            ("E[<=1e6](max: exp(-1e6 * square(x - 777.7)))", 1.0),
            ("E[<=95](max: fmod(x, 10))", 10.0),
            ("E[<=3](max: x * x)", 9.0),
            ("E[x * x <= 10](max: x)", 10f64.sqrt()),
        ],
    );
}

#[test]
fn a_guard_that_holds_again_and_again_keeps_its_law() {
    let waves = model("clock x; ;; P()\nA @rate 0.02\nB\nA -> B @guard sin(x) > 0 ;; system P;");
    let [low, high] = estimate(&waves, "Pr[<=20 * M_PI](<> P.B)", 5000).interval;
    assert!((low..high).contains(&(1.0 - (-0.2 * PI).exp())), "{low} to {high}");
}

#[test]
fn a_random_limit_is_drawn_once_for_each_window() {
    let sketch = "clock x; urgent broadcast chan go; ;; P()\nA\nB\nA -> B @guard x * x > random(4) @sync go! ;; system P;";
    let [low, high] = estimate(&model(sketch), "Pr[<=1](<> P.B)", 3000).interval;
    assert!((low..high).contains(&0.25), "{low} to {high}");
}

#[test]
fn a_curve_that_never_settles_meets_a_limit() {
    let settings = Settings { max_steps: 100_000, ..Settings::default() };
    let message =
        model(IDLE).check(&Query::new("Pr[<=1e12](<> sin(x) > 2)"), &settings).unwrap_err().message;
    assert!(message.contains("changes too often to follow"), "{message}");
}
