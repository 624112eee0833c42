//! Each command and each library's entry points, on a small input, a usual one, and ten times that.
//!
//! It needs no peer. The other benchmarks set the main ones beside theirs.

mod support;

use p2vlmc_automata::{Model, Query, Settings};
use p2vlmc_learner::{Cost, Options, Runs};
use p2vlmc_monitor::{Network, Watcher, csv};
use p2vlmc_tests::{Fixture, paper, repository};
use p2vlmc_traces::Sample;
use serde_json::json;
use std::fs;
use std::hint::black_box;
use std::sync::Arc;
use support::{Usage, seconds, table, usage};

/// A workload, and how many runs, lines or queries each command is given.
const SIZES: [(&str, u64); 3] =
    [("miller_rabin", 1_000), ("hash_table", 20_000), ("hash_table", 200_000)];

/// In an order in which each has what it needs. `NAME` and `RUNS` stand for those of a size.
const COMMANDS: &str = "\
list
sample NAME --runs RUNS
fit NAME
compare NAME
run NAME --runs RUNS
dist NAME
hotspots NAME --tail 0.99
replay NAME --run 7
export NAME --format drn -o chain.drn
report NAME
diff NAME --runs RUNS --save baseline.json
diff NAME --against baseline.json
build NAME -o built
sample NAME --built built --runs RUNS --shard 1/2 --dir shards
sample NAME --built built --runs RUNS --shard 2/2 --dir shards
merge shards --dir merged
properties NAME -o runs.csv
import traces traces.txt --dir imported
fit traces --dir imported
automata check job-shop.xml --query Pr[<=60](<>Reader(2).Done) --runs RUNS
automata sample job-shop.xml --runs RUNS --until 200 -o times.csv
net learn times.csv -o times.json
net query times.json --batch lines --json
net export times.json -o times.bif";

fn main() {
    let fixtures = SIZES.map(|_| Fixture::bench_programs());
    for (fixture, (_, runs)) in fixtures.iter().zip(SIZES) {
        fixture.write(
            "traces.txt",
            &paper::traces(runs, |rng, trace| paper::nested_loop(12, rng, trace)),
        );
        fs::copy(repository().join("automata/models/job-shop.xml"), fixture.path("job-shop.xml"))
            .unwrap();
    }
    fixtures[0].run("list -F realistic").success();

    let columns = "Small | Usual | Ten times | Time ratio";
    table(
        "Commands: CPU on one thread",
        &format!("Command | {columns} | Its memory | Memory ratio"),
    );
    let time = |shown: &str, measure: &dyn Fn(&Fixture, &str) -> Usage| {
        let [small, usual, large] = [0, 1, 2].map(|size| {
            let (name, runs) = SIZES[size];
            let words = shown.replace("NAME", name).replace("RUNS", &runs.to_string());
            let tries = (0..[5, 3, 1][size]).map(|_| measure(&fixtures[size], &words));
            tries.min_by(|a, b| a.cpu.total_cmp(&b.cpu)).unwrap()
        });
        let (times, memory) = (cells([small.cpu, usual.cpu, large.cpu]), large.megabytes);
        println!("| `{shown}` | {times} | {memory:.0} MB | {:.1} |", memory / usual.megabytes);
    };
    for command in COMMANDS.lines() {
        if command.starts_with("net query") {
            fixtures.iter().for_each(write_lines);
        }
        time(command, &|fixture, words| {
            usage(&mut fixture.p2vlmc(&format!("{words} -j1 -F realistic")))
        });
    }
    time("net watch times.json", &|fixture, words| {
        let mut shell = fixture.command("sh", "-c");
        let script = format!("exec \"$0\" {words} --target \"$1\" --json -j1 < lines");
        usage(shell.arg(script).arg(p2vlmc_tests::executable()).arg(last_column(fixture)))
    });

    table("Libraries: CPU on one thread", &format!("Entry point | {columns}"));
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let times = [0, 1, 2].map(|size| libraries(&fixtures[size], SIZES[size].1));
    for (index, (name, _)) in times[0].iter().enumerate() {
        println!("| `{name}` | {} |", cells(times.each_ref().map(|times| times[index].1)));
    }
}

fn cells(seconds: [f64; 3]) -> String {
    let [small, usual, large] = seconds.map(|seconds| match 1e3 * seconds {
        milliseconds @ ..10.0 => format!("{milliseconds:.2} ms"),
        milliseconds => format!("{milliseconds:.0} ms"),
    });
    format!("{small} | {usual} | {large} | {:.1}", seconds[2] / seconds[1])
}

fn read(fixture: &Fixture, file: &str) -> String {
    fs::read_to_string(fixture.path(file)).unwrap()
}

fn last_column(fixture: &Fixture) -> String {
    read(fixture, "times.csv").lines().next().unwrap().rsplit(',').next().unwrap().to_owned()
}

/// For each run, a query of its last column given its first three.
fn write_lines(fixture: &Fixture) {
    let (table, target) = (read(fixture, "times.csv"), last_column(fixture));
    let names = table.lines().next().unwrap().split(',').take(3);
    let line = |row: &str| {
        let cells =
            names.clone().zip(row.split(',')).map(|(name, cell)| (name.to_owned(), json!(cell)));
        json!({ "target": target, "evidence": serde_json::Map::from_iter(cells) }).to_string()
            + "\n"
    };
    fixture.write("lines", &table.lines().skip(1).map(line).collect::<String>());
}

fn libraries(fixture: &Fixture, runs: u64) -> Vec<(&'static str, f64)> {
    let mut times = Vec::new();
    macro_rules! timed {
        ($name:literal, $work:expr) => {{
            let mut result = None;
            times.push((
                $name,
                seconds(if runs > 100_000 { 1 } else { 3 }, || result = Some($work)),
            ));
            black_box(result.unwrap())
        }};
    }
    let (traces, table) = (read(fixture, "traces.txt"), read(fixture, "times.csv"));
    timed!("traces::import", p2vlmc_traces::import("", &traces).unwrap());
    let folder = fs::read_dir(fixture.path("merged")).unwrap().map(|entry| entry.unwrap().path());
    let bytes = folder.filter_map(|folder| fs::read(folder.join("sample")).ok()).next().unwrap();
    let bytes = bytes::Bytes::from(bytes);
    let Sample { summary, chunks, .. } =
        timed!("traces::Sample::from_bytes", Sample::from_bytes(bytes.clone()).unwrap());
    let stored = Runs::new(&summary.program, &chunks);
    let models = timed!(
        "learner::fit",
        p2vlmc_learner::fit(&stored, &[Cost::Steps], &Options::default()).unwrap()
    );
    timed!("learner::Model::chain", models[0].chain().unwrap());
    timed!(
        "forecast::choose",
        p2vlmc_forecast::choose(&summary, &chunks, p2vlmc_forecast::Effort::FULL).unwrap()
    );

    let columns =
        timed!("monitor::csv::read", csv::read(&table, &csv::Format::default()).unwrap().0);
    let network = timed!(
        "monitor::learn",
        p2vlmc_monitor::learn(&columns, &Default::default()).unwrap().network
    );
    let text = network.to_json();
    let network =
        Arc::new(timed!("monitor::Network::from_json", Network::from_json(&text).unwrap()));
    let ids: Vec<_> = network.ids().collect();
    let mut watcher = Watcher::new(network, ids[ids.len() - 1]).unwrap();
    let mut update = |run: u64| {
        watcher.observe(ids[run as usize % 3], (run * 7 % 40) as f64).unwrap();
        watcher.forecast().unwrap().mean().unwrap_or(0.0)
    };
    timed!("monitor::Watcher::forecast", (0..runs).map(&mut update).sum::<f64>());

    let xml = read(fixture, "job-shop.xml");
    let model = timed!("automata::Model::parse", Model::parse(&xml).unwrap());
    let query = Query::new(&format!("Pr[<=60; {runs}](<> Reader(2).Done)"));
    timed!("automata::Model::check", model.check(&query, &Settings::default()).unwrap());
    times
}
