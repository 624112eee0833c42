//! Runs the peers for Bayesian networks.

use p2vlmc_monitor::{Network, VariableId};
use p2vlmc_tests::{Fixture, Output, python, repository};
use serde_json::json;
use std::process::Command;

pub fn peer(fixture: &Fixture, script: &str, words: &str) -> Command {
    let rscript = || std::env::var_os("P2VLMC_RSCRIPT").unwrap_or("Rscript".into());
    let mut command =
        fixture.command(if script.ends_with(".R") { rscript() } else { python() }, "");
    command.arg(repository().join("tests/peers").join(script)).args(words.split_whitespace());
    command.env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1");
    command
}

/// A target, and the states of some other variables in one run.
pub struct Query {
    pub target: VariableId,
    pub evidence: Vec<(VariableId, usize)>,
}

impl Query {
    /// With this network's names, which need not be those of the one that it was drawn from.
    fn line(&self, network: &Network) -> String {
        // A map would sort them.
        let pair = |&(id, state): &(VariableId, usize)| {
            format!("{}: {}", json!(network[id].name()), json!(network[id].states()[state]))
        };
        let pairs = self.evidence.iter().map(pair).collect::<Vec<_>>().join(", ");
        format!(
            "{{\"target\": {}, \"evidence\": {{{pairs}}}}}\n",
            json!(network[self.target].name())
        )
    }
}

/// Writes the network as pyAgrum can read it, and returns its seconds for all the queries.
pub fn pyagrum(fixture: &Fixture, task: &str, network: &Network, queries: &[Query]) -> f64 {
    let bif: String =
        network.to_bif().lines().filter(|l| !l.starts_with("//")).flat_map(|l| [l, "\n"]).collect();
    let respelt = Network::from_bif(&bif).unwrap().0;
    fixture.write("net.bif", &bif);
    fixture.write("queries", &queries.iter().map(|query| query.line(&respelt)).collect::<String>());
    let mut command = peer(fixture, "network_pyagrum.py", &format!("{task} net.bif queries"));
    Output::of(&mut command).success().json()["seconds"].as_f64().unwrap()
}
