//! How often the intervals of `dist` hold, and how near `tail` comes to exact chances.
//!
//! The parts are `intervals`, `1e-9`, `1e-12` and `realistic`. `P2VLMC_SEEDS` sets how many seeds the first three have.

mod support;

use p2vlmc_learner::Distribution;
use p2vlmc_tests::{Fixture, exact};
use rayon::prelude::*;
use serde_json::Value;
use support::{run_parts, table, usage};

/// Each with a total to ask for the chance of exceeding.
const TAILS: [(&str, u64); 7] = [
    ("very_flaky", 43),
    ("flaky", 25),
    ("burst", 95),
    ("varied", 25),
    ("capped", 60),
    ("pareto", 10_000),
    ("rebuild", 12),
];
const PAPER: &str = "double_loop nested_loop bubble_sort insertion_sort quick_sort binary_search newton_sqrt euclid miller_rabin";
const SEARCHED: &str = "quick_sort shuffled_quick_sort insertion_sort linear_probing random_tree flaky very_flaky varied";
const REALISTIC: &str = "insertion_sort_40 quick_sort_64 regex_matcher lossy_transfer hash_table json_parser shortest_path quick_sort_1000 merge_sort_1000";
/// Where no exact distribution is known, the truth is so many plain runs, or as many as take these steps.
const TRUE_RUNS: u64 = 10_000_000;
const TRUE_STEPS: f64 = 2e10;

fn main() {
    run_parts(&[
        ("intervals", intervals),
        ("1e-9", || searched(1e-9, 1.5)),
        ("1e-12", || searched(1e-12, 2.0)),
        ("realistic", realistic),
    ]);
}

fn over_seeds<T: Send>(work: impl Fn(u64) -> T + Sync + Send) -> Vec<T> {
    (1..=std::env::var("P2VLMC_SEEDS").map_or(100, |count| count.parse().unwrap()))
        .into_par_iter()
        .map(work)
        .collect()
}

fn holds(interval: &Value, truth: f64) -> bool {
    let slack = 1e-9 * truth;
    interval[0].as_f64().unwrap() <= truth + slack
        && interval[1].as_f64().is_none_or(|high| truth <= high + slack)
}

/// The intervals come from the runs' counts whatever the model, so the quickest model will do.
fn dist(fixture: &Fixture, name: &str, sampling: &str, above: u64, folder: u64) -> Value {
    fixture
        .json(&format!("sample {name} --built built --only steps -j1 {sampling} --dir {folder}"));
    fixture.json(&format!("fit {name} --locations folded --max-order 1 -j1 --dir {folder}"));
    fixture.json(&format!("dist {name} --above {above} -j1 --dir {folder}"))
}

/// The distribution of many plain runs' steps, which are not kept.
fn plain_truth(fixture: &Fixture, name: &str) -> (Distribution, u64) {
    let mean = dist(fixture, name, "--runs 1000", 0, 0)["mean"].as_f64().unwrap();
    let runs = TRUE_RUNS.min((TRUE_STEPS / mean) as u64);
    let compared = fixture
        .run(&format!("compare {name} --built built --runs {runs} --seed 0 --dir 0 --json"))
        .json();
    (
        Distribution::from_weights(
            serde_json::from_value::<Vec<(u64, f64)>>(compared["truth"].clone()).unwrap(),
        ),
        runs,
    )
}

fn intervals() {
    table(
        "Seeds in which each 95% interval of `dist` held",
        "Workload | Mean | Sd | p50 | p90 | p99 | p99.9 | p99.99 | P(> x)",
    );
    let row = |fixture: &Fixture, name: &str, truth: &Distribution, above: u64| {
        let quantiles = [0.5, 0.9, 0.99, 0.999, 0.9999].map(|level| truth.quantile(level) as f64);
        let mut truths =
            [&[truth.mean(), truth.sd()][..], &quantiles, &[truth.above(above)]].concat();
        if name == "pareto" {
            // The distribution is cut short here. The true mean is 2 + 2ζ(1.2), and there is no variance.
            (truths[0], truths[1]) = (13.183, f64::INFINITY);
        }
        let answers =
            over_seeds(|seed| dist(fixture, name, &format!("--seed {seed}"), above, seed));
        let held = |(at, &truth): (usize, &f64)| {
            let is_held = |interval: &Value| {
                if truth.is_finite() { holds(interval, truth) } else { interval[1].is_null() }
            };
            answers
                .iter()
                .filter(|answer| is_held(&answer["figures"][at]["interval"]))
                .count()
                .to_string()
        };
        println!(
            "| `{name}` | {} |",
            Vec::from_iter(truths.iter().enumerate().map(held)).join(" | ")
        );
    };
    let fixture = Fixture::using("tails");
    fixture.run("build -o built").success();
    for (name, above) in TAILS {
        row(&fixture, name, &Distribution::from_weights((0..).zip(exact::of(name).1)), above);
    }
    let fixture = Fixture::bench_programs();
    fixture.run("build -o built").success();
    for name in PAPER.split(' ') {
        let (truth, _) = plain_truth(&fixture, name);
        row(&fixture, name, &truth, truth.quantile(0.999));
    }
}

/// The search's point for a total, if it got that far.
fn point(searched: &Value, total: u64) -> Option<&Value> {
    let points = searched["points"].as_array().unwrap();
    let is_covered = points.last()?["cost"].as_u64() >= Some(total);
    points.iter().rfind(|point| point["cost"].as_u64() <= Some(total)).filter(|_| is_covered)
}

fn searched(to: f64, factor: f64) {
    table(
        &format!("A million runs, at {to:e}"),
        &format!("Workload | Within a factor of {factor} | Interval held | Estimate over exact"),
    );
    let fixture = Fixture::using("tails");
    fixture.run("build -o built").success();
    for name in SEARCHED.split(' ') {
        let (cost, chances) = exact::of(name);
        let (total, truth) = exact::quantile(&chances, to);
        let search = |seed| {
            fixture.json(&format!(
                "tail {name} --built built --cost {cost} --to {to} --seed {seed} -j1 --dir {seed}"
            ))
        };
        let answers = over_seeds(search);
        let points = Vec::from_iter(answers.iter().filter_map(|answer| point(answer, total)));
        let mut ratios =
            Vec::from_iter(points.iter().map(|point| point["chance"].as_f64().unwrap() / truth));
        ratios.sort_by(f64::total_cmp);
        let near = ratios.iter().filter(|ratio| (1.0 / factor..=factor).contains(*ratio)).count();
        let held = points.iter().filter(|point| holds(&point["interval"], truth)).count();
        println!(
            "| `{name}` | {near} of {} | {held} | {:.2} to {:.2} |",
            answers.len(),
            ratios[0],
            ratios[ratios.len() - 1]
        );
    }
}

fn realistic() {
    table(
        "The realistic programs, with the default budget",
        "Workload | Reached | Runs | Plain runs | Plain runs above their 1e-5 | Those that the search expects | CPU of a run, over a sampled one's",
    );
    let fixture = Fixture::bench_programs();
    fixture.run("build -o built -F realistic").success();
    for name in REALISTIC.split(' ') {
        let (truth, true_runs) = plain_truth(&fixture, name);
        let before = support::children_cpu();
        let searched = fixture.json(&format!("tail {name} --built built"));
        let searched_cpu = (support::children_cpu() - before) / searched["runs"].as_f64().unwrap();
        let runs = true_runs / 50;
        let sampled_cpu = usage(
            &mut fixture.p2vlmc(&format!("sample {name} --built built --only steps --runs {runs}")),
        )
        .cpu / runs as f64;
        let total = truth.quantile(1.0 - 1e-5);
        let expected = point(&searched, total).map(|point| {
            [0, 1].map(|end| point["interval"][end].as_f64().unwrap() * true_runs as f64)
        });
        println!(
            "| `{name}` | {:.0e} | {} | {true_runs} | {:.0} | {} | {:.1} |",
            searched["reached"].as_f64().unwrap(),
            searched["runs"],
            truth.above(total) * true_runs as f64,
            expected.map_or("unknown".to_owned(), |[low, high]| format!("{low:.0} to {high:.0}")),
            searched_cpu / sampled_cpu
        );
    }
}
