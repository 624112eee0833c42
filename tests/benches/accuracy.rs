//! How near the default model is to the truth, and how often `compare` rejects a model, over seeds.
//!
//! The arguments are a part, a number of seeds, a number of runs, and any workloads.

mod support;

use p2vlmc::prelude::*;
use p2vlmc_learner::Distribution;
use p2vlmc_tests::Fixture;
use serde_json::Value;
use std::collections::BTreeMap;
use support::table;

const MAX_LOCATIONS: f64 = 1e9;
/// The truth is this many times the runs, within a budget of locations.
const TRUTH_FACTOR: u64 = 100;
const MAX_TRUTH_LOCATIONS: f64 = 5e9;
const PAPER: &str = "double_loop nested_loop bubble_sort insertion_sort quick_sort binary_search newton_sqrt euclid miller_rabin";
const REALISTIC: &str = "insertion_sort_40 quick_sort_64 quick_sort_1000 merge_sort_1000 hash_table json_parser \
    shortest_path regex_matcher lossy_transfer";

fn main() {
    let arguments = support::arguments();
    let word =
        |index: usize, default: &'static str| arguments.get(index).map_or(default, String::as_str);
    let (seeds, runs): (u64, u64) =
        (word(1, "100").parse().unwrap(), word(2, "2000").parse().unwrap());
    let groups = arguments
        .iter()
        .skip(3)
        .map(String::as_str)
        .chain((arguments.len() <= 3).then_some("paper"));
    let expand = |name| {
        [("paper", PAPER), ("realistic", REALISTIC)]
            .iter()
            .find(|group| group.0 == name)
            .map_or(name, |group| group.1)
    };
    let workloads: Vec<&str> = groups.map(expand).flat_map(str::split_whitespace).collect();
    let fixture = Fixture::bench_programs();
    match word(0, "distance") {
        "distance" => {
            table(
                &format!("The default model, over {seeds} seeds"),
                "Workload | Cost | Runs | Models chosen | KS within 2/√runs | Largest KS·√runs | p99 within 3 SE | TV over the histogram's",
            );
            workloads.iter().for_each(|name| distance(&fixture, name, seeds, runs));
        }
        "verdict" => {
            table(
                &format!("Rejections of the default model, {runs} runs"),
                "Workload | Rejected at 1% | At 10%",
            );
            workloads.iter().for_each(|name| verdict(&fixture, name, seeds, runs));
        }
        other => panic!("`{other}` is not `distance` or `verdict`"),
    }
}

fn distribution(points: &Value) -> Distribution {
    Distribution::from_weights(serde_json::from_value::<Vec<(u64, f64)>>(points.clone()).unwrap())
}

/// A histogram's p99 is the truth's quantile at a level that is an order statistic of uniforms.
fn standard_error_of_p99(truth: &Distribution, runs: u64) -> f64 {
    let rank = (0.99 * runs as f64).ceil();
    let levels = rand_distr::Beta::new(rank, runs as f64 + 1.0 - rank)
        .unwrap()
        .sample_iter(RunRng::new(0, 0));
    Distribution::from_weights(levels.take(2000).map(|level| (truth.quantile(level), 1.0))).sd()
}

#[derive(Default)]
struct Score {
    models: BTreeMap<String, u64>,
    near: u64,
    largest_ks: f64,
    near_p99: u64,
    tv: f64,
    histogram_tv: f64,
}

fn distance(fixture: &Fixture, name: &str, seeds: u64, runs: u64) {
    let pilot = fixture.json(&format!("sample {name} --runs 1000 -F realistic"));
    let steps = pilot["steps"].as_f64().unwrap() / 1000.0;
    let runs = runs.min((MAX_LOCATIONS / steps) as u64);
    let true_runs = (TRUTH_FACTOR * runs).min((MAX_TRUTH_LOCATIONS / steps) as u64);
    let mut truths = BTreeMap::new();
    let mut scores: BTreeMap<String, Score> = BTreeMap::new();
    for seed in 1..=seeds {
        fixture.json(&format!("sample {name} --runs {runs} --seed {seed} -F realistic"));
        let fit = fixture.json(&format!("fit {name}"));
        for model in [&fit].into_iter().chain(fit["costs"].as_array().unwrap()) {
            let cost = model["cost"].as_str().unwrap();
            let compare = |flags: String| {
                let mut command =
                    fixture.p2vlmc(&format!("compare {name} --json -F realistic {flags}"));
                p2vlmc_tests::Output::of(command.args(["--cost", cost])).json()
            };
            let truth = truths.entry(cost.to_owned()).or_insert_with(|| {
                distribution(&compare(format!("--runs {true_runs} --seed 0"))["truth"])
            });
            let own = compare(format!("--truth {name}"));
            let (modelled, histogram) = (distribution(&own["model"]), distribution(&own["truth"]));

            let score = scores.entry(cost.to_owned()).or_default();
            let order = if model["order"] == 1 { "" } else { ", higher order" };
            *score
                .models
                .entry(format!("{}{order}", model["scheme"].as_str().unwrap()))
                .or_default() += 1;
            let distances = truth.distances_to(&modelled);
            let ks = distances.ks * (runs as f64).sqrt();
            score.near += u64::from(ks <= 2.0);
            score.largest_ks = score.largest_ks.max(ks);
            let p99_error = modelled.quantile(0.99).abs_diff(truth.quantile(0.99));
            score.near_p99 +=
                u64::from(p99_error as f64 <= 3.0 * standard_error_of_p99(truth, runs));
            score.tv += distances.tv;
            score.histogram_tv += truth.distances_to(&histogram).tv;
        }
    }
    for (cost, Score { models, near, largest_ks, near_p99, tv, histogram_tv }) in scores {
        let models: Vec<String> =
            models.iter().map(|(model, seeds)| format!("{seeds} {model}")).collect();
        let (models, ratio) = (models.join("; "), tv / histogram_tv);
        println!(
            "| `{name}` | {cost} | {runs} | {models} | {near} | {largest_ks:.2} | {near_p99} | {ratio:.2} |"
        );
    }
}

fn verdict(fixture: &Fixture, name: &str, seeds: u64, runs: u64) {
    let p_value = |seed| {
        let comparison = fixture
            .run(&format!("run {name} --runs {runs} --seed {seed} --json -F realistic"))
            .json();
        comparison["p_value"].as_f64().unwrap()
    };
    let p_values: Vec<f64> = (1..=seeds).map(p_value).collect();
    let [one, ten] = [0.01, 0.1].map(|level| p_values.iter().filter(|&&p| p <= level).count());
    println!("| `{name}` | {one} of {seeds} | {ten} |");
}
