//! The library, against slow and obvious versions of what it does.

mod allocation;
mod formats;
mod inference;
mod learning;
mod numbers;
mod regression;
mod tables;

use p2vlmc_monitor::{Definition, Network, Options, Table, Watcher, learn};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::Arc;

fn config(cases: u32) -> ProptestConfig {
    let seeded = ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    ProptestConfig { cases, failure_persistence: None, ..seeded }
}

/// Random choices from a seed (PCG's multiplier).
struct Dice(u64);

impl Dice {
    fn share(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.share() * bound as f64) as usize
    }
}

fn definition(name: &str, states: usize, parents: &[&str], table: &[f64]) -> Definition {
    Definition {
        name: name.to_owned(),
        states: (0..states).map(|state| format!("s{state}")).collect(),
        parents: parents.iter().map(|&parent| parent.to_owned()).collect(),
        table: table.to_vec(),
        numbers: None,
    }
}

/// Up to `most` variables. A fifth of the probabilities are zero.
fn random_network(dice: &mut Dice, most: usize) -> Network {
    let mut definitions: Vec<Definition> = Vec::new();
    for index in 0..1 + dice.below(most) {
        let states = [1, 2, 2, 2, 3, 3, 4, 7][dice.below(8)];
        let parents: Vec<_> = definitions.iter().filter(|_| dice.share() < 0.45).take(4).collect();
        let mut table = Vec::new();
        for _ in 0..parents.iter().map(|parent| parent.states.len()).product() {
            let sure = dice.below(states);
            table.extend((0..states).map(|s| (dice.share() - 0.2).max(0.0) + f64::from(s == sure)));
        }
        let parents: Vec<&str> = parents.iter().map(|parent| &*parent.name).collect();
        let new = definition(&format!("v{index}"), states, &parents, &table);
        definitions.insert(dice.below(index + 1), new);
    }
    Network::new(definitions).unwrap()
}

fn learnt(columns: &[(&str, &[f64])], options: &Options) -> Arc<Network> {
    let mut table = Table::new();
    for &(name, numbers) in columns {
        table.push_numbers(name, numbers.iter().copied()).unwrap();
    }
    Arc::new(learn(&table, options).unwrap().network)
}

fn watcher(network: &Arc<Network>, target: &str) -> Watcher {
    Watcher::new(network.clone(), network.id(target).unwrap()).unwrap()
}

/// Three events in turn. The last never happens in a fifth of the runs.
fn timed_network() -> Arc<Network> {
    let dice = &mut Dice(3);
    let first: Vec<f64> = (0..8000).map(|_| 10.0 * dice.share()).collect();
    let second: Vec<f64> = first.iter().map(|time| time + dice.share()).collect();
    let last = |time: &f64| if dice.share() < 0.2 { f64::INFINITY } else { time + dice.share() };
    let last: Vec<f64> = second.iter().map(last).collect();
    learnt(&[("time(a)", &first), ("time(b)", &second), ("time(c)", &last)], &Options::default())
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
