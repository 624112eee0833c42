//! The speed of `net` and of its library: beside pyAgrum and bnlearn, and as the input grows.
//!
//! `P2VLMC_PYTHON` names a Python that has pyAgrum 3.3, `P2VLMC_RSCRIPT` an Rscript that has bnlearn,
//! and `P2VLMC_REFERENCE_DIR` the folder with the public networks.

#[path = "../tests/net/sampling.rs"]
mod sampling;
mod support;

use p2vlmc::prelude::*;
use p2vlmc_monitor::{Evidence, Network, Range, VariableId, Watcher};
use p2vlmc_tests::{Fixture, Output, python, repository};
use sampling::{arcs, arcs_in, draw, fixing, public_network, random_network};
use serde_json::{Map, Value, json};
use std::hint::black_box;
use std::process::Command;
use std::sync::Arc;
use support::{Usage, table, usage};

fn main() {
    support::run_parts(&[
        ("learn", learning),
        ("query", queries),
        ("numbers", numbers),
        ("growth", growth),
    ]);
}

fn network(name: &str) -> Network {
    match name {
        "420 local" => random_network(420, 8),
        "420 tangled" => random_network(420, 420),
        _ => public_network(name),
    }
}

fn least_cpu(tries: usize, mut command: impl FnMut() -> Command) -> Usage {
    (0..tries).map(|_| usage(&mut command())).min_by(|a, b| a.cpu.total_cmp(&b.cpu)).unwrap()
}

fn peer(fixture: &Fixture, script: &str, words: &str) -> Command {
    let rscript = || std::env::var_os("P2VLMC_RSCRIPT").unwrap_or("Rscript".into());
    let mut command =
        fixture.command(if script.ends_with(".R") { rscript() } else { python() }, "");
    command.arg(repository().join("tests/peers").join(script)).args(words.split_whitespace());
    command.env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1");
    command
}

fn learning() {
    table(
        "`net learn`, one thread: CPU, and BIC less the true graph's",
        "Table | Ours | BIC | pyAgrum | BIC | bnlearn | BIC | Times faster | Peers' start-up aside | `--effort 10` | BIC",
    );
    let sizes = [("alarm", 20_000), ("hepar2", 20_000), ("andes", 5_000), ("420 local", 5_000)];
    for (name, rows) in sizes.into_iter().chain([("child", 20_000), ("420 tangled", 5_000)]) {
        // After `learn`, the start of a table's name picks it.
        let picked = support::arguments().into_iter().skip(1).collect::<Vec<_>>();
        if !picked.is_empty() && !picked.iter().any(|start| name.starts_with(start)) {
            continue;
        }
        let (network, fixture) = (network(name), Fixture::empty());
        let text = sampling::table(&network, rows);
        fixture.write("runs.csv", &text);
        let learn = |flags: &str| format!("net learn runs.csv -o net.json -j1 {flags}");
        let truth = bic(&text, arcs(&network));
        let [ours, longer] = ["", "--effort 10"].map(|flags| {
            let found = bic(&text, arcs_in(&fixture.json(&learn(flags))));
            (least_cpu(7, || fixture.p2vlmc(&learn(flags))).cpu, found - truth)
        });
        let peers = [("network_pyagrum.py", "learn runs.csv"), ("network_bnlearn.R", "runs.csv")];
        let [first, second] = peers.map(|(script, words)| {
            let found = Output::of(&mut peer(&fixture, script, words)).success().json();
            let cpu =
                least_cpu(if rows > 5_000 { 3 } else { 1 }, || peer(&fixture, script, words)).cpu;
            (cpu, bic(&text, arcs_in(&found)) - truth, found["seconds"].as_f64().unwrap())
        });
        let cells = |cpu: f64, bic: f64| format!("{cpu:.3} s | {bic:+.0}");
        println!(
            "| {name}, {rows} rows | {} | {} | {} | {:.0} | {:.0} | {} |",
            cells(ours.0, ours.1),
            cells(first.0, first.1),
            cells(second.0, second.1),
            first.0.min(second.0) / ours.0,
            first.2.min(second.2) / ours.0,
            cells(longer.0, longer.1)
        );
    }
}

/// Of any graph, even one that is too dense to query: each family is scored apart.
fn bic<'a>(text: &str, arcs: impl Iterator<Item = [&'a str; 2]>) -> f64 {
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let arcs: Vec<_> = arcs.collect();
    let score = |columns: &[&str], child: Option<&str>| {
        let mut table = p2vlmc_monitor::Table::new();
        for &name in columns.iter().chain(&child) {
            let at = rows[0].iter().position(|&other| other == name).unwrap();
            table.push_labels(name, rows[1..].iter().map(|row| Some(row[at]))).unwrap();
        }
        let required = child
            .iter()
            .flat_map(|&c| columns.iter().map(move |&p| (p.into(), c.into())))
            .collect();
        let options = p2vlmc_monitor::Options { required, search: false, ..Default::default() };
        p2vlmc_monitor::learn(&table, &options).map_or(0.0, |learnt| learnt.bic)
    };
    let family = |&child: &&str| {
        let parents: Vec<&str> =
            arcs.iter().filter(|arc| arc[1] == child).map(|arc| arc[0]).collect();
        score(&parents, Some(child)) - score(&parents, None)
    };
    rows[0].iter().map(family).sum()
}

/// A target, and the states of some other variables in one run, in a random order.
struct Query {
    target: VariableId,
    evidence: Vec<(VariableId, usize)>,
}

impl Query {
    fn draw(network: &Network, run: u64, share: f64, target: Option<VariableId>) -> Self {
        let (rng, states) = (&mut RunRng::new(13, run), draw(network, run));
        let mut ids: Vec<VariableId> = network.ids().collect();
        ids.sort_by_cached_key(|_| rng.random::<u32>());
        let (target, count) = (target.unwrap_or(ids[0]), (share * ids.len() as f64) as usize);
        let others = ids.into_iter().filter(|&id| id != target).take(count);
        Self { target, evidence: others.map(|id| (id, states[id.index()])).collect() }
    }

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
fn pyagrum(fixture: &Fixture, task: &str, network: &Network, queries: &[Query]) -> f64 {
    let bif: String =
        network.to_bif().lines().filter(|l| !l.starts_with("//")).flat_map(|l| [l, "\n"]).collect();
    let respelt = Network::from_bif(&bif).unwrap().0;
    fixture.write("net.bif", &bif);
    fixture.write("queries", &queries.iter().map(|query| query.line(&respelt)).collect::<String>());
    let mut command = peer(fixture, "network_pyagrum.py", &format!("{task} net.bif queries"));
    Output::of(&mut command).success().json()["seconds"].as_f64().unwrap()
}

/// The least CPU time of some tries.
fn seconds(mut work: impl FnMut()) -> f64 {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only fills in `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let timed = |_| {
        let start = now();
        work();
        now() - start
    };
    (0..5).map(timed).fold(f64::INFINITY, f64::min)
}

fn compared(ours: f64, theirs: f64, count: usize) -> String {
    let each = 1e6 / count as f64;
    format!("{:.2} µs | {:.0} µs | {:.0}", ours * each, theirs * each, theirs / ours)
}

fn queries() {
    table(
        "A query through `--batch`, and an update through the library",
        "Network | Query | pyAgrum | Times faster | Update | pyAgrum | Times faster",
    );
    for name in [
        "asia",
        "child",
        "alarm",
        "insurance",
        "hailfinder",
        "hepar2",
        "win95pts",
        "andes",
        "420 local",
    ] {
        let (network, fixture) = (Arc::new(network(name)), Fixture::empty());
        let size = network.variables().len();
        let shares = [0.0, 0.1, 0.3, 0.6].into_iter().cycle();
        let queries: Vec<_> = (0..200)
            .zip(shares)
            .map(|(run, share)| Query::draw(&network, run, share, None))
            .collect();
        let theirs = pyagrum(&fixture, "ask", &network, &queries);
        // Our whole process is timed, so the file is long enough for starting to count little.
        let repeats = 4000 / size;
        fixture.write(
            "queries",
            &std::fs::read_to_string(fixture.path("queries")).unwrap().repeat(repeats),
        );
        let ours = least_cpu(3, || fixture.p2vlmc("net query net.bif --batch queries --json -j1"));
        let batch = compared(ours.cpu / repeats as f64, theirs, queries.len());

        let runs: Vec<_> = (0..(2000 / size as u64).max(6))
            .map(|run| Query::draw(&network, run, 0.6, None))
            .collect();
        let mut watchers: Vec<_> =
            runs.iter().map(|run| Watcher::new(network.clone(), run.target).unwrap()).collect();
        let ours = seconds(|| {
            for (watcher, run) in watchers.iter_mut().zip(&runs) {
                watcher.reset();
                for &(id, state) in &run.evidence {
                    watcher.observe(id, Evidence::State(state)).unwrap();
                    black_box(watcher.forecast().unwrap());
                }
            }
        });
        let updates = runs.iter().map(|run| run.evidence.len()).sum();
        println!(
            "| {name} | {batch} | {} |",
            compared(ours, pyagrum(&fixture, "watch", &network, &runs), updates)
        );
    }
}

/// The times at which each of some stages ends.
fn stages(columns: usize, run: u64) -> Vec<f64> {
    let (rng, mut time) = (&mut RunRng::new(14, run), 0.0);
    let stage = |_| {
        time += 1.0 - rng.random::<f64>().ln();
        time
    };
    (0..columns).map(stage).collect()
}

fn stages_table(columns: usize, rows: u64) -> String {
    let row = |run| {
        stages(columns, run).iter().map(|time| format!("{time:.4}")).collect::<Vec<_>>().join(",")
    };
    let header =
        (0..columns).map(|stage| format!("time(stage {stage})")).collect::<Vec<_>>().join(",");
    [header].into_iter().chain((0..rows).map(row)).collect::<Vec<_>>().join("\n")
}

fn numbers() {
    table(
        "Ten times of 20 bins each, learnt from 10,000 runs. pyAgrum only observes a bin",
        "An update | Ours | pyAgrum | Times faster",
    );
    let fixture = Fixture::empty();
    fixture.write("runs.csv", &stages_table(10, 10_000));
    fixture.json("net learn runs.csv -o net.json");
    let network = Arc::new(
        Network::from_json(&std::fs::read_to_string(fixture.path("net.json")).unwrap()).unwrap(),
    );
    let ids: Vec<_> = network.ids().collect();
    let runs: Vec<_> = (20_000..20_500).map(|run| stages(9, run)).collect();
    let query = |run: &Vec<f64>| Query {
        target: ids[9],
        evidence: ids
            .iter()
            .zip(run)
            .map(|(&id, &time)| (id, network[id].state_of(time).unwrap()))
            .collect(),
    };
    let theirs = pyagrum(&fixture, "watch", &network, &runs.iter().map(query).collect::<Vec<_>>());
    let row =
        |what: &str, ours| println!("| {what} | {} |", compared(ours, theirs, 9 * runs.len()));

    let mut watcher = Watcher::new(network.clone(), ids[9]).unwrap();
    for (level, what) in
        ["A number", "and a bound on the target, with P(> x)", "A number and `now`"]
            .iter()
            .enumerate()
    {
        let ours = seconds(|| {
            for run in &runs {
                watcher.reset();
                for (&id, &time) in ids.iter().zip(run) {
                    watcher.observe(id, time).unwrap();
                    match level {
                        1 => watcher.observe(ids[9], Range::above(time)).unwrap(),
                        2 => watcher.set_now(time).unwrap(),
                        _ => {}
                    }
                    let forecast = black_box(watcher.forecast().unwrap());
                    black_box((level == 1).then(|| forecast.above(22.0)));
                }
            }
        });
        row(what, ours);
    }
    let line = |(at, (&id, &time)): (usize, (&VariableId, &f64))| {
        let observed = Map::from_iter([(network[id].name().to_owned(), Value::from(time))]);
        json!({"observe": observed, "now": time, "reset": at == 0}).to_string() + "\n"
    };
    fixture.write(
        "lines",
        &runs
            .iter()
            .flat_map(|run| ids.iter().zip(run).enumerate().map(line))
            .collect::<String>()
            .repeat(10),
    );
    let watch = || {
        let mut command = fixture.command("sh", "-c");
        command.arg("exec \"$0\" net watch net.json --target 'time(stage 9)' --json -j1 < lines");
        command.arg(p2vlmc_tests::executable());
        command
    };
    row("The same through `net watch`, with 7 quantiles", least_cpu(3, watch).cpu / 10.0);
}

fn growth() {
    table("`net learn` as the table grows, one thread", "Table | File | CPU | Memory");
    let report = |name: &str, text: String, flags: &str| {
        let fixture = Fixture::empty();
        fixture.write("runs.csv", &text);
        let Usage { cpu, megabytes, .. } =
            usage(&mut fixture.p2vlmc(&format!("net learn runs.csv -o net.json -j1 {flags}")));
        println!("| {name} | {:.0} MB | {cpu:.2} s | {megabytes:.0} MB |", text.len() as f64 / 1e6);
    };
    let alarm = public_network("alarm");
    report("alarm, 200,000 rows", sampling::table(&alarm, 200_000), "");
    report(
        "the same, with its arcs given",
        sampling::table(&alarm, 200_000),
        &fixing(arcs(&alarm)),
    );
    report("420 columns, 50,000 rows", sampling::table(&random_network(420, 8), 50_000), "");
    report("4,200 columns, 5,000 rows", sampling::table(&random_network(4200, 8), 5_000), "");
    report("40 times, 10,000 rows", stages_table(40, 10_000), "");
    report("40 times, 100,000 rows", stages_table(40, 100_000), "");
}
