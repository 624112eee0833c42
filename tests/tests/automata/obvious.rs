//! The simulator against a slow, obvious one, on generated networks.
//!
//! The slow one follows the semantics to the letter: it keeps each clock's value, and after every
//! step each process works out its window and draws again. It shares no code with the product.

use crate::{estimate, model};
use p2vlmc::prelude::*;

const END: f64 = 12.0;
const RUNS: u32 = 3000;
const PROCESSES: usize = 3;
const LOCATIONS: usize = 3;

struct Location {
    /// The invariant is `x <= bound`. Without one, delays are exponential at the rate `1 + v[0]`.
    bound: Option<f64>,
    haste: &'static str,
    clock_rate: f64,
    edges: Vec<Edge>,
    /// Where a broadcast leads, with the clock reset.
    on_broadcast: Option<usize>,
}

struct Edge {
    /// The guard is `from <= x <= to`, and perhaps `v[v[0]] != value` or `v[1] != value`.
    from: f64,
    to: f64,
    unless: Option<usize>,
    is_indirect: bool,
    sends: bool,
    /// The update is `x = 0, v[index] = value`.
    sets: (usize, usize),
    target: usize,
}

fn generate(rng: &mut RunRng) -> Vec<Vec<Location>> {
    let mut location = |index: usize| {
        // Only one location of a process lets no time pass, and it leads to another.
        let haste =
            ["", "", "urgent", "committed"][if index == 2 { rng.random_range(0..4) } else { 0 }];
        let bound = rng.random_bool(0.6).then(|| f64::from(rng.random_range(2..6)));
        let count = rng.random_range(1..4);
        let edge = |number| {
            // The first edge is always enabled in the end, so there is no timelock.
            let from = f64::from(rng.random_range(u8::from(haste.is_empty() && number == 0)..3));
            Edge {
                from: if haste.is_empty() { from } else { 0.0 },
                to: if number == 0 { 1e6 } else { from + 0.5 },
                unless: (number > 0).then(|| rng.random_range(0..3)),
                is_indirect: rng.random_bool(0.5),
                sends: rng.random_bool(0.3),
                sets: (rng.random_range(0..3), rng.random_range(0..3)),
                target: rng.random_range(0..if haste.is_empty() { LOCATIONS } else { 2 }),
            }
        };
        let edges = (0..count).map(edge).collect();
        let (clock_rate, on_broadcast) =
            ([1.0, 1.0, 2.0][rng.random_range(0..3)], rng.random_bool(0.3));
        Location {
            bound,
            haste,
            clock_rate,
            edges,
            on_broadcast: on_broadcast.then(|| rng.random_range(0..2)),
        }
    };
    (0..PROCESSES).map(|_| (0..LOCATIONS).map(&mut location).collect()).collect()
}

fn sketch(network: &[Vec<Location>]) -> String {
    let mut text = "int v[3], moves[3]; broadcast chan c;".to_owned();
    for (p, locations) in network.iter().enumerate() {
        text += &format!(" ;; P{p}() clock x;");
        for (l, Location { bound, haste, clock_rate, edges, on_broadcast }) in
            locations.iter().enumerate()
        {
            let bound = bound.map_or(String::new(), |bound| format!("&& x <= {bound}"));
            text += &format!("\nL{l} {haste} @rate 1 + v[0] @invariant x' == {clock_rate} {bound}");
            for Edge { from, to, unless, is_indirect, sends, sets: (index, value), target } in edges
            {
                let read = if *is_indirect { "v[v[0]]" } else { "v[1]" };
                let unless = unless.map_or(String::new(), |value| format!("&& {read} != {value}"));
                let sync = if *sends { "@sync c!" } else { "" };
                text +=
                    &format!("\nL{l} -> L{target} @guard x >= {from} && x <= {to} {unless} {sync}");
                text += &format!(" @update x = 0, v[{index}] = {value}, moves[{p}]++");
            }
            if let Some(target) = on_broadcast {
                text += &format!("\nL{l} -> L{target} @sync c? @update x = 0");
            }
        }
    }
    text + " ;; system P0, P1, P2;"
}

/// How often each process moved by itself.
fn run(network: &[Vec<Location>], rng: &mut RunRng) -> [f64; PROCESSES] {
    let (mut at, mut x, mut v, mut moves) =
        ([0; PROCESSES], [0.0; PROCESSES], [0; 3], [0.0; PROCESSES]);
    let mut now = 0.0;
    loop {
        let here: [&Location; PROCESSES] = std::array::from_fn(|p| &network[p][at[p]]);
        let is_open =
            |edge: &&Edge| edge.unless != Some(v[if edge.is_indirect { v[0] } else { 1 }]);
        let any_committed = here.iter().any(|location| location.haste == "committed");
        let draw = |p: usize| {
            let Location { bound, haste, clock_rate, edges, .. } = here[p];
            let ahead = edges.iter().filter(is_open).filter(|edge| edge.to >= x[p]);
            let earliest =
                ahead.map(|edge| (edge.from - x[p]).max(0.0)).fold(f64::MAX, f64::min) / clock_rate;
            let delay = match bound {
                _ if any_committed && *haste != "committed" => f64::MAX,
                _ if !haste.is_empty() => 0.0,
                Some(bound) => {
                    earliest + rng.random::<f64>() * ((bound - x[p]) / clock_rate - earliest)
                }
                None => earliest - (1.0 - rng.random::<f64>()).ln() / (1 + v[0]) as f64,
            };
            // The second number breaks ties. Whole delays are made to tie in spite of rounding.
            ((delay * 1e9).round(), rng.random::<u32>(), delay, p)
        };
        let (.., delay, p) =
            (0..PROCESSES).map(draw).min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap();
        now += delay;
        if now > END + 1e-9 {
            return moves;
        }
        (0..PROCESSES).for_each(|q| x[q] += delay * here[q].clock_rate);
        let enabled = here[p]
            .edges
            .iter()
            .filter(is_open)
            .filter(|edge| edge.from <= x[p] + 1e-9 && x[p] <= edge.to);
        let enabled: Vec<&Edge> = enabled.collect();
        if enabled.is_empty() {
            continue;
        }
        let edge = enabled[rng.random_range(0..enabled.len())];
        (at[p], x[p], v[edge.sets.0], moves[p]) = (edge.target, 0.0, edge.sets.1, moves[p] + 1.0);
        for q in (0..PROCESSES).filter(|&q| q != p && edge.sends) {
            if let Some(target) = here[q].on_broadcast {
                (at[q], x[q]) = (target, 0.0);
            }
        }
    }
}

#[test]
fn keeping_draws_gives_the_law_of_drawing_again() {
    let mut scores = Vec::new();
    for seed in 0..16 {
        let network = generate(&mut RunRng::new(seed, u64::MAX));
        let (model, runs) = (model(&sketch(&network)), f64::from(RUNS));
        let slow: Vec<_> = (0..RUNS)
            .map(|index| run(&network, &mut RunRng::new(seed + 100, index.into())))
            .collect();
        for p in 0..PROCESSES {
            let mean = slow.iter().map(|moves| moves[p]).sum::<f64>() / runs;
            let variance = slow.iter().map(|moves| (moves[p] - mean).powi(2)).sum::<f64>() / runs;
            let fast =
                estimate(&model, &format!("E[<={END}](max: moves[{p}])"), (4 * RUNS).into()).value;
            let score = (fast - mean) / (1.25 * variance / runs + 1e-7).sqrt();
            assert!(
                score.abs() < 4.5,
                "P{p} moves {fast} times, not {mean}, in\n{}",
                sketch(&network)
            );
            scores.push(score);
        }
    }
    // A small bias everywhere would show here.
    let spread = scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64;
    assert!(spread < 1.8, "{spread}");
}
