//! Forecasts of live calls: their calibration on fresh runs, and their cost.
//!
//! `P2VLMC_PYTHON` names a Python that has pyAgrum 3.3.

mod support;

use p2vlmc_monitor::{Evidence, Network, Watcher};
use p2vlmc_tests::{Fixture, Output, repository};
use serde_json::Value;
use std::process::Command;
use support::peers::{Query, pyagrum};
use support::{seconds, table, usage};

const PROGRAMS: [&str; 6] =
    ["json_parser", "shortest_path", "regex_matcher", "n_queens", "quick_sort", "hash_table"];
const TRAINING_RUNS: u64 = 20_000;
const FRESH_RUNS: u64 = 5_000;
const TIMED_RUNS: u64 = 300;

fn main() {
    let fixture = Fixture::using("forecast");
    let mut build =
        fixture.command(env!("CARGO"), "build --release --message-format=json --manifest-path");
    let built =
        Output::of(build.arg(repository().join("tests/fixtures/forecast/Cargo.toml"))).success();
    let messages = built.json_lines();
    let executable = messages.iter().find_map(|message| message["executable"].as_str()).unwrap();
    let forecast = |words: String| fixture.command(executable, &words);

    table(
        "The 90% intervals' share of fresh runs, and the log-loss",
        "Program | Start | ¼ | ½ | 0.7 | 1.3 | Log-loss at ½ | From the steps alone | `properties`",
    );
    for name in PROGRAMS {
        fixture.json(&format!("sample {name} --runs {TRAINING_RUNS}"));
        let choosing = usage(&mut fixture.p2vlmc(&format!("properties {name} -o {name}.csv"))).cpu;
        fixture.json(&format!("net learn {name}.csv -o {name}.json"));
        let scores = json(forecast(format!("score {name} {FRESH_RUNS}")));
        let held = |score: &Value| {
            score["held"]
                .as_f64()
                .filter(|_| score["going"].as_f64() >= Some(200.0))
                .map_or("–".to_owned(), |x| format!("{:.1}%", 100.0 * x))
        };
        let held = Vec::from_iter(scores.as_array().unwrap().iter().map(held)).join(" | ");
        let [loss, plain] = ["loss", "plain_loss"].map(|field| scores[2][field].as_f64().unwrap());
        println!("| `{name}` | {held} | {loss:.3} | {plain:.3} | {choosing:.1} s |");
    }

    table(
        "The cost of a run, and of an update",
        "Program | Steps | Traced | Outside a call | Counted | With an alert | A look | A new property | pyAgrum | Times faster",
    );
    for name in PROGRAMS {
        let sampled = fixture.json(&format!("sample {name} --runs {TIMED_RUNS} --only steps"));
        let steps = sampled["steps"].as_f64().unwrap() / TIMED_RUNS as f64;
        let traced = support::traced_nanoseconds(&fixture.workload(name).0, TIMED_RUNS);
        let times = json(forecast(format!("time {name} {TIMED_RUNS}")));
        let [outside, counted, alert, update] =
            ["outside", "counted", "alert", "update"].map(|field| times[field].as_f64().unwrap());
        let [ours, theirs] = updates(&fixture, name).map(|seconds| 1e6 * seconds);
        println!(
            "| `{name}` | {steps:.0} | {:.0} µs | {:.2} | {:.2} | {:.2} | {:.2} µs | {ours:.2} µs | {theirs:.0} µs | {:.0} |",
            traced / 1e3,
            outside / traced,
            counted / traced,
            alert / traced,
            update / 1e3,
            theirs / ours
        );
    }
}

fn json(mut command: Command) -> Value {
    Output::of(&mut command).success().json()
}

/// Ours and pyAgrum's. Each is given the bins of a run's observations and properties, one at a time.
fn updates(fixture: &Fixture, name: &str) -> [f64; 2] {
    let read =
        |extension| std::fs::read_to_string(fixture.path(&format!("{name}.{extension}"))).unwrap();
    let network = Network::from_json(&read("json")).unwrap();
    let properties = p2vlmc_forecast::Definitions::of(&network).unwrap().properties;
    let query = |row: &str| {
        let cells = network.ids().zip(row.split(',')).skip(1);
        let early =
            cells.filter(|(id, _)| properties.get(id.index()).is_some_and(|own| !own.is_late()));
        let state = |(id, cell): (_, &str)| {
            let variable: &p2vlmc_monitor::Variable = &network[id];
            let named = variable.states().iter().position(|state| state == cell);
            (id, named.unwrap_or_else(|| variable.state_of(cell.parse().unwrap()).unwrap()))
        };
        Query { target: network.id("steps").unwrap(), evidence: early.map(state).collect() }
    };
    let runs: Vec<Query> = read("csv").lines().skip(1).take(1000).map(query).collect();
    let mut watcher = Watcher::new(network.clone().into(), runs[0].target).unwrap();
    let ours = seconds(5, || {
        for run in &runs {
            watcher.reset();
            for &(id, state) in &run.evidence {
                watcher.observe(id, Evidence::State(state)).unwrap();
                std::hint::black_box(watcher.forecast().unwrap());
            }
        }
    });
    let count: usize = runs.iter().map(|run| run.evidence.len()).sum();
    [ours, pyagrum(fixture, "watch", &network, &runs)].map(|seconds| seconds / count as f64)
}
