//! Posteriors against a sum over every state of the network.

use crate::{Dice, assert_near, config, definition, random_network, watcher};
use p2vlmc_monitor::{Error, Evidence, Network, VariableId, Watcher};
use proptest::prelude::*;
use std::sync::Arc;

/// The probability of the evidence together with each state of the target.
fn enumerate(network: &Network, target: VariableId, evidence: &[Option<usize>]) -> Vec<f64> {
    let sizes: Vec<usize> = network.variables().iter().map(|v| v.states().len()).collect();
    let (mut joint, mut states) = (vec![0.0; sizes[target.index()]], vec![0; sizes.len()]);
    for mut number in 0..sizes.iter().product() {
        for (state, size) in states.iter_mut().zip(&sizes) {
            (*state, number) = (number % size, number / size);
        }
        if evidence.iter().zip(&states).all(|(seen, state)| seen.is_none_or(|seen| seen == *state))
        {
            let probability = |id: VariableId| {
                let family = network[id].parents().iter().chain([&id]).map(|id| id.index());
                network[id].table()[family.fold(0, |at, v| at * sizes[v] + states[v])]
            };
            joint[states[target.index()]] += network.ids().map(probability).product::<f64>();
        }
    }
    joint
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_history_of_evidence_gives_the_enumerated_posterior(seed: u64) {
        let dice = &mut Dice(seed);
        let network = Arc::new(random_network(dice, 9));
        let ids: Vec<VariableId> = network.ids().collect();
        let mut watcher = Watcher::new(network.clone(), ids[dice.below(ids.len())]).unwrap();
        let mut evidence = vec![None; ids.len()];
        for _ in 0..24 {
            let id = ids[dice.below(ids.len())];
            match dice.below(12) {
                0 => (watcher.retarget(id), evidence.fill(None)),
                1 => (watcher.reset(), evidence.fill(None)),
                2..6 => (watcher.forget(id), evidence[id.index()] = None),
                _ => {
                    let state = dice.below(network[id].states().len());
                    (watcher.observe(id, Evidence::State(state)).unwrap(), evidence[id.index()] = Some(state))
                }
            };
            if dice.share() < 0.4 {
                continue;
            }
            let joint = enumerate(&network, watcher.target(), &evidence);
            let total: f64 = joint.iter().sum();
            if total == 0.0 {
                prop_assert_eq!(watcher.forecast().err(), Some(Error::Impossible));
                continue;
            }
            let forecast = watcher.forecast().unwrap();
            assert_near(forecast.evidence_probability() / total, 1.0, 1e-10);
            joint.iter().zip(forecast.posterior()).for_each(|(j, &p)| assert_near(p, j / total, 1e-11));
        }
    }
}

#[test]
fn evidence_far_below_the_least_float_keeps_its_precision() {
    // 1,500 signs speak for each state of `hub`, and one more for the first. Half are under a copy of it.
    let mut definitions = vec![
        definition("hub", 2, &[], &[0.5, 0.5]),
        definition("copy", 2, &["hub"], &[1.0, 0.0, 0.0, 1.0]),
    ];
    let parent = |sign| if sign < 1500 { "copy" } else { "hub" };
    definitions.extend(
        (0..3001).map(|i| definition(&format!("x{i}"), 2, &[parent(i)], &[0.9, 0.1, 0.1, 0.9])),
    );
    let network = Arc::new(Network::new(definitions).unwrap());
    for target in ["hub", "copy"] {
        let mut watcher = watcher(&network, target);
        for sign in 0..3001 {
            watcher
                .observe_text(&format!("x{sign}"), if sign < 1500 { "s1" } else { "s0" })
                .unwrap();
        }
        let forecast = watcher.forecast().unwrap();
        assert_near(forecast.posterior()[0], 0.9, 1e-9);
        assert_near(forecast.ln_evidence_probability(), 1500.0 * 0.09f64.ln() + 0.5f64.ln(), 1e-8);
        assert_eq!(forecast.evidence_probability(), 0.0);
    }
}

#[test]
fn a_long_hidden_chain_does_not_underflow() {
    let mut definitions = vec![definition("h0", 2, &[], &[0.5, 0.5])];
    for at in 1..=4000 {
        let (before, hidden) = (format!("h{}", at - 1), format!("h{at}"));
        definitions.push(definition(&hidden, 2, &[&before], &[0.8, 0.2, 0.3, 0.7]));
        definitions.push(definition(&format!("x{at}"), 2, &[&hidden], &[0.01, 0.99, 0.04, 0.96]));
    }
    let mut watcher = watcher(&Arc::new(Network::new(definitions).unwrap()), "h4000");
    let (mut first, mut ln_probability) = (0.5, 0.0);
    for at in 1..=4000 {
        watcher.observe_text(&format!("x{at}"), "s0").unwrap();
        let before: f64 = 0.8 * first + 0.3 * (1.0 - first);
        let probability = 0.01 * before + 0.04 * (1.0 - before);
        (first, ln_probability) = (0.01 * before / probability, ln_probability + probability.ln());
    }
    let forecast = watcher.forecast().unwrap();
    assert_near(forecast.posterior()[0], first, 1e-12);
    assert_near(forecast.ln_evidence_probability(), ln_probability, 1e-7);
}

#[test]
fn a_dense_network_is_refused() {
    let name = |row: usize, column: usize| format!("{row} {column}");
    let cell = |at: usize| {
        let (row, column) = (at / 40, at % 40);
        let parents = [
            row.checked_sub(1).map(|r| name(r, column)),
            column.checked_sub(1).map(|c| name(row, c)),
        ];
        let parents: Vec<&str> = parents.iter().flatten().map(String::as_str).collect();
        definition(&name(row, column), 2, &parents, &vec![0.5; 2 << parents.len()])
    };
    let grid = Network::new((0..1600).map(cell).collect()).unwrap();
    assert!(matches!(grid.inference_memory(), Err(Error::TooDense { .. })));
}

#[test]
fn threads_share_a_network() {
    let network = crate::timed_network();
    let ask = |mut watcher: Watcher| std::thread::spawn(move || watcher.forecast().unwrap().mean());
    let [first, second] = [0, 1].map(|_| ask(watcher(&network, "time(c)")));
    assert_eq!(first.join().unwrap(), second.join().unwrap());
}
