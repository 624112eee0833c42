//! MITL: exact chances, and the monitor against its definition on random runs.

use crate::{estimate, expect, model};
use p2vlmc::prelude::*;

#[test]
fn chances_are_exact() {
    let job = model(
        "clock t; typedef int[1, 2] id; ;; P(const id me) clock x;\nA @invariant x <= 10\nB @invariant x <= 1\nC
         A -> B @update x = 0\nB -> C @guard x >= 1 ;; system P;",
    );
    expect(
        &job,
        &[
            ("Pr (<>[2, 4] P(1).B)", 0.3),
            ("Pr ([][0, 3] P(1).A)", 0.7),
            ("Pr (P(1).A U[2, 5] P(1).B)", 0.3),
            ("Pr (P(1).B R[0, 4] !P(1).C)", 1.0),
            ("Pr (<>[0, 5] ([][0, 2] P(1).C))", 0.4),
            ("Pr (X P(1).B)", 0.5),
            ("Pr (forall (i : id) <>[0, 5] P(i).B)", 0.25),
            ("Pr ([][0, 20] (P(1).B imply <>[0, 1] P(1).C))", 1.0),
            ("Pr ([][0, 20] (P(1).B imply <>[0, 0.999] P(1).C))", 0.0),
            (
                "Pr (<>[3, 3] t >= 3) && !(<>[0, 3] t > 3) && ([][0, 3] t <= 3) && !([][0, 3] t < 3)",
                1.0,
            ),
        ],
    );
}

#[test]
fn a_run_ends_once_it_is_decided() {
    let endless = model("int n; ;; P()\nA @rate 1\nA -> A @update n++ ;; system P;");
    expect(&endless, &[("Pr (<>[0, 1e9] n == 5)", 1.0), ("Pr (X X n == 1)", 0.0)]);
}

/// Steps and bounds fall on even times, so the state at an odd time stands for all between its neighbours.
struct State {
    time: u32,
    truths: [bool; 2],
    follows_step: bool,
}

/// A random formula, with whether it holds in each state, straight from the definitions.
fn formula(rng: &mut RunRng, run: &[State], depth: u32) -> (String, Vec<bool>) {
    let each = |holds: &dyn Fn(usize) -> bool| Vec::from_iter((0..run.len()).map(holds));
    if depth == 0 {
        let which = rng.random_range(0..2);
        return (["p", "q"][which].to_owned(), each(&|at| run[at].truths[which]));
    }
    let [(a, left), (b, right)] =
        [rng.random_range(0..depth), depth - 1].map(|depth| formula(rng, run, depth));
    let low = 2 * rng.random_range(0..3);
    let high = low + 2 * rng.random_range(0..3);
    let within = |at: usize| {
        (at..run.len())
            .filter(move |&later| (low..=high).contains(&(run[later].time - run[at].time)))
    };
    // A state at an odd time is a stretch, and some of it comes before any later point in it.
    let before =
        |at: usize, later: usize| at..later + usize::from(later > at && run[later].time % 2 == 1);
    match rng.random_range(0..7) {
        0 => (format!("!{b}"), each(&|at| !right[at])),
        1 => (format!("({a} || {b})"), each(&|at| left[at] || right[at])),
        2 => (
            format!("(X {b})"),
            each(&|at| {
                (at + 1..run.len())
                    .find(|&next| run[next].follows_step)
                    .is_some_and(|next| right[next])
            }),
        ),
        3 => (format!("(<>[{low}, {high}] {b})"), each(&|at| within(at).any(|later| right[later]))),
        4 => (format!("([][{low}, {high}] {b})"), each(&|at| within(at).all(|later| right[later]))),
        5 => (
            format!("({a} U[{low}, {high}] {b})"),
            each(&|at| {
                within(at).any(|later| right[later] && before(at, later).all(|own| left[own]))
            }),
        ),
        _ => (
            format!("({a} R[{low}, {high}] {b})"),
            each(&|at| {
                within(at).all(|later| right[later] || before(at, later).any(|own| left[own]))
            }),
        ),
    }
}

#[test]
fn the_monitor_agrees_with_the_definitions() {
    let mut held = 0;
    for seed in 0..300 {
        let rng = &mut RunRng::new(3, seed);
        let (mut run, mut sketch, mut truths, mut last) =
            (Vec::new(), String::new(), [false; 2], 0);
        for time in 0..60 {
            run.push(State { time, truths, follows_step: false });
            while time % 2 == 0 && time < 24 && rng.random_bool(0.45) {
                truths = rng.random();
                run.push(State { time, truths, follows_step: true });
                let [p, q] = truths;
                sketch += &format!(
                    "\nL{last} @invariant t <= {time}\nL{last} -> L{} @guard t >= {time} @update p = {p}, q = {q}",
                    last + 1
                );
                last += 1;
            }
        }
        let scripted = model(&format!("clock t; bool p, q; ;; P(){sketch}\nL{last} ;; system P;"));
        for depth in [1, 2, 2, 3, 3, 3] {
            let (text, holds) = formula(rng, &run, depth);
            assert_eq!(
                estimate(&scripted, &format!("Pr ({text})"), 1).value == 1.0,
                holds[0],
                "{text} on {sketch}"
            );
            held += u32::from(holds[0]);
        }
    }
    assert!((400..1400).contains(&held), "{held}");
}
