//! Networks to learn from, and runs drawn from them. The benchmarks use this too.

use p2vlmc::prelude::*;
use p2vlmc_monitor::{Definition, Network};
use std::path::PathBuf;

/// A file among the public networks, which are not ours to ship.
pub fn reference(name: &str) -> PathBuf {
    let folder = std::env::var_os("P2VLMC_REFERENCE_DIR").expect("P2VLMC_REFERENCE_DIR is set");
    PathBuf::from(folder).join("networks").join(name)
}

pub fn public_network(name: &str) -> Network {
    Network::from_bif(&std::fs::read_to_string(reference(&format!("{name}.bif"))).unwrap())
        .unwrap()
        .0
}

/// Five-state variables, each with one or two parents among the `reach` before it.
pub fn random_network(variables: usize, reach: usize) -> Network {
    let rng = &mut RunRng::new(11, 0);
    let variable = |index: usize| {
        let draws = index.min(rng.random_range(1..=2));
        let mut parents: Vec<_> = (0..draws)
            .map(|_| format!("X{}", rng.random_range(index.saturating_sub(reach)..index)))
            .collect();
        parents.dedup();
        let weights =
            (0..5usize.pow(parents.len() as u32 + 1)).map(|_| rng.random::<f64>().powi(3) + 0.01);
        let states = (0..5).map(|state| format!("s{state}")).collect();
        Definition {
            name: format!("X{index}"),
            states,
            parents,
            table: weights.collect(),
            numbers: None,
        }
    };
    Network::new((0..variables).map(variable).collect()).unwrap()
}

/// The state of each variable in one run.
pub fn draw(network: &Network, run: u64) -> Vec<usize> {
    let (rng, mut states) = (&mut RunRng::new(12, run), vec![0; network.variables().len()]);
    for &id in network.parents_first() {
        let (variable, size) = (&network[id], network[id].states().len());
        let parents = variable.parents().iter();
        let row = parents.fold(0, |row, &p| row * network[p].states().len() + states[p.index()]);
        let mut left: f64 = rng.random();
        let is_reached = |p: &f64| {
            left -= p;
            left < 0.0
        };
        states[id.index()] =
            variable.table()[row * size..][..size].iter().position(is_reached).unwrap_or(0);
    }
    states
}

/// A CSV table of runs.
pub fn table(network: &Network, rows: u64) -> String {
    let variables = network.variables();
    let row = |run| {
        let states = variables.iter().zip(draw(network, run));
        states.map(|(variable, state)| &*variable.states()[state]).collect::<Vec<_>>().join(",")
            + "\n"
    };
    let header = variables.iter().map(|variable| variable.name()).collect::<Vec<_>>().join(",");
    header + "\n" + &(0..rows).map(row).collect::<String>()
}

/// The words that fix a structure. The names must have no spaces.
pub fn fixing<'a>(arcs: impl Iterator<Item = [&'a str; 2]>) -> String {
    arcs.fold("--no-search".to_owned(), |words, [parent, child]| {
        format!("{words} --require {parent}->{child}")
    })
}

pub fn arcs(network: &Network) -> impl Iterator<Item = [&str; 2]> {
    network.arcs().map(|(parent, child)| [network[parent].name(), network[child].name()])
}

/// The arcs in a JSON object.
pub fn arcs_in(object: &serde_json::Value) -> impl Iterator<Item = [&str; 2]> {
    let arcs = object["arcs"].as_array().into_iter().flatten();
    arcs.map(|arc| [0, 1].map(|end| arc[end].as_str().unwrap()))
}
