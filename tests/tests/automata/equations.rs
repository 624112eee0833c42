//! Differential equations, against their closed forms.

use crate::{error, estimate, expect, expect_closely, model, xml};
use p2vlmc_automata::{Cell, Model, Property, Query, Settings};
use std::f64::consts::{LN_2, PI};

fn flowing(clocks: &str, invariant: &str) -> String {
    format!("clock t, {clocks}; ;; P()\nA @invariant {invariant} ;; system P;")
}

#[track_caller]
fn expect_row(model: &Model, until: f64, cases: &[(Property, f64)]) {
    let properties = Vec::from_iter(cases.iter().map(|case| case.0.clone()));
    let sampler = model.sampler(&properties, until, &Settings::default()).unwrap();
    for event in sampler.timeline(0).unwrap_or_else(|error| panic!("{error}")) {
        let (property, truth) = &cases[event.column];
        let is_close =
            matches!(event.cell, Cell::Number(value) if (value / truth - 1.0).abs() < 1e-6);
        assert!(is_close, "{property}: {:?}, not {truth}", event.cell);
    }
}

fn value(text: &str) -> Property {
    Property::Value(text.into())
}

fn time(text: &str) -> Property {
    Property::Time(text.into())
}

#[test]
fn closed_forms_are_met() {
    let decay = model(&flowing("x = 1", "x' == -x"));
    expect_row(&decay, 15.0, &[(value("x"), (-15f64).exp()), (time("x == 0.5"), LN_2)]);
    let logistic = model(&flowing("x = 0.01", "x' == x * (1 - x)"));
    expect_row(&logistic, 9.0, &[(time("x > 0.5"), 99f64.ln())]);
    let spring = model(&flowing("x = 1, v", "x' == v && v' == -x"));
    expect_row(&spring, 2000.0 * PI, &[(value("x"), 1.0)]);
    expect_row(
        &spring,
        20.0 * PI,
        &[(Property::Duration("x > 0.99".into()), 20.0 * 0.99f64.acos())],
    );
    expect_closely(
        &spring,
        &[("E[<=50](max: v)", 1.0), ("Pr[<=50]([] fabs(x * x + v * v - 1) < 1e-7)", 1.0)],
    );
    expect_closely(&decay, &[("E[-x <= -0.25](max: t)", 2.0 * LN_2), ("Pr[<=200]([] x > 0)", 1.0)]);
}

#[test]
fn a_rate_may_depend_on_time_and_on_conditions() {
    for (rate, truth) in [
        ("x' == cos(t)", 100f64.sin()),
        ("x' == (t > 50 && t < 50.001 ? 1000 : 0)", 1.0),
        ("x' == exp(-100 * (t - 70) * (t - 70))", PI.sqrt() / 10.0),
        ("(x < 5 imply x' == 2) && (x >= 5 imply x' == 0.5)", 53.75),
        ("t < 30 || x' == 0", 30.0),
        ("x' == (t < 40 ? -1 : x < 0 ? 1 : 3)", 60.0),
    ] {
        expect_row(&model(&flowing("x", rate)), 100.0, &[(value("x"), truth)]);
    }
}

#[test]
fn a_bouncing_ball_keeps_its_energy_law() {
    for (invariant, floor) in [("h >= 0 &&", "h <= 0"), ("", "h == 0")] {
        let ball = model(&format!(
            "clock t, h = 10, v; int bounces; urgent broadcast chan go;
             ;; Ball()\nA @invariant {invariant} h' == v && v' == -9.81
             A -> A @guard {floor} && v < 0 @sync go! @update v = -0.8 * v, bounces++
             ;; Noise()\nA @rate 3\nA -> A ;; system Ball, Noise;"
        ));
        let fall = (20f64 / 9.81).sqrt();
        let tenth = fall * (1.0 + 8.0 * (1.0 - 0.8f64.powi(9)));
        expect_row(&ball, 12.5, &[(time("bounces == 1"), fall), (time("bounces == 10"), tenth)]);
        let message = ball
            .check(&Query::new("Pr[<=20; 1](<> h > 11)"), &Settings::default())
            .map_err(|error| error.message);
        assert!(
            floor == "h == 0"
                || message.is_err_and(|own| own.contains("Zeno") || own.contains("timelock"))
        );
        let law = "fabs((v * v / 2 + 9.81 * h) / (98.1 * pow(0.64, bounces)) - 1) < 1e-8";
        expect_closely(
            &ball,
            &[(&format!("Pr[<=12]([] {law})"), 1.0), ("E[<=12](max: bounces == 2 ? h : 0)", 4.096)],
        );
    }
}

#[test]
fn a_window_that_an_equation_bounds_is_uniform() {
    // The guard holds from ln 2, and the invariant until ln 8, which is past the end of the first query.
    let cooling = model(
        "clock x = 8; ;; P()\nA @invariant x' == -x && x >= 1\nB\nA -> B @guard x <= 4 ;; system P;",
    );
    for (query, truth) in [("Pr[<=ln(4)](<> P.B)", 0.5), ("E[#<=1](min: x)", 3.0 / 4f64.ln())] {
        let [low, high] = estimate(&cooling, query, 20_000).interval;
        assert!(low < truth && truth < high, "{query}: {low} to {high}");
    }
    expect(&cooling, &[("Pr[<=3](<> P.B)", 1.0)]);
}

#[test]
fn a_thermostat_keeps_its_period() {
    let room = model(
        "clock heat = 20; int rounds; ;; P()\nOn @invariant heat' == 30 - heat && heat <= 22
         Off @invariant heat' == 10 - heat && heat >= 20
         On -> Off @guard heat >= 22\nOff -> On @guard heat <= 20 @update rounds++ ;; system P;",
    );
    expect_row(&room, 50.0, &[(time("rounds == 100"), 100.0 * 1.5f64.ln())]);
}

#[test]
fn a_stiff_system_is_solved_and_an_exploding_one_is_named() {
    let stiff = model(&flowing("x = 1, y = 1", "x' == -1e7 * (x - y) && y' == -y / 100"));
    expect_row(&stiff, 300.0, &[(value("x"), (-3f64).exp())]);
    // Robertson's reaction, with the value at 40 that Hairer and Wanner give.
    let reaction = "a' == -0.04 * a + 1e4 * b * c && b' == 0.04 * a - 1e4 * b * c - 3e7 * b * b && c' == 3e7 * b * b";
    expect_row(&model(&flowing("a = 1, b, c", reaction)), 40.0, &[(value("a"), 0.715_827_068_7)]);

    let exploding = flowing("x = 1", "x' == x * x");
    expect_row(&model(&exploding), 0.99, &[(value("x"), 100.0)]);
    for (sketch, cause) in [
        (exploding, "is not a number (at time 1)"),
        (flowing("x = 1", "x' == sqrt(-x)"), "is not a number (at time 0)"),
        (flowing("x = 1", "x' == x && x' == 2 * x"), "two different rates"),
        (flowing("x = 1", "x' == x && x' == 2"), "two different rates"),
        (flowing("x", "x' == x + random(1)"), "cannot be random"),
    ] {
        let message = error(&xml(&sketch), "Pr[<=2](<> x < -1)");
        assert!(message.contains(cause), "{message}");
    }
}
