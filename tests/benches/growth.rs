//! How well `dist --at` predicts, and what `worst` finds.
//!
//! The parts are `prediction`, `tapes`, `files` and `fuzzer`, which needs cargo-fuzz.

mod support;

use p2vlmc_tests::{Fixture, Output, repository};
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Instant;
use support::{run_parts, table};

const SIZED: &str = "sort btree_set binary_heap bulk_load hash_set hidden_quadratic unstable_sort word_counts lookups queue";
const DEPENDENCIES: &str = "csv = '1'\nrstar = '0.12'\nserde_json = '1'\npulldown-cmark = { version = '=0.8.0', default-features = false }\n";
const SEEDS: u64 = 5;
/// libFuzzer gets this long in all.
const FUZZING_SECONDS: u64 = 60;

fn main() {
    run_parts(&[
        ("prediction", prediction),
        ("tapes", tapes),
        ("files", files),
        ("fuzzer", fuzzer),
    ]);
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join("tests/fixtures").join(path)).unwrap()
}

/// The crate `growth`, with the published crates too.
fn built() -> Fixture {
    let fixture = Fixture::library("published", &(read("growth/src/lib.rs") + "mod published;"));
    fixture.write("src/published.rs", &read("published.rs"));
    for path in ["src/worst.rs", "corpus/notes.md", "corpus/order.json"] {
        fixture.write(path, &read(&format!("growth/{path}")));
    }
    fixture.edit("Cargo.toml", "[workspace]", &format!("{DEPENDENCIES}[workspace]"));
    fixture.run("build -o built").success();
    fixture
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

fn range(values: impl Iterator<Item = f64> + Clone) -> String {
    format!(
        "{:.2} to {:.2}",
        values.clone().fold(f64::NAN, f64::min),
        values.fold(f64::NAN, f64::max)
    )
}

fn prediction() {
    let fixture = built();
    let sample = |name: &str, sizes: String, flags: String| {
        let words =
            format!("sample {name} --built built --only steps,instructions -j1 --json {flags}");
        Output::of(fixture.p2vlmc(&words).env("SIZES", sizes)).success().json()
    };
    for (least, largest, is_even, runs) in [(10, 10_000, 0, 1500), (10, 3000, 1, 500)] {
        let at = 100 * largest;
        table(
            &format!("{runs} runs of sizes {least} to {largest}, and the instructions at {at}"),
            "Workload | Law | Predicted over true | Interval held | Its top over its bottom",
        );
        for name in SIZED.split(' ') {
            let truth = number(
                &sample(name, format!("{at} {at} 1"), "--runs 2".to_owned())["instructions"],
            ) / 2.0;
            let predict = |seed| {
                sample(
                    name,
                    format!("{least} {largest} {is_even}"),
                    format!("--runs {runs} --seed {seed} --dir {seed}"),
                );
                fixture
                    .json(&format!("dist {name} --cost instructions --by n --at {at} --dir {seed}"))
            };
            let answers: Vec<_> = (1..=2 * SEEDS).into_par_iter().map(predict).collect();
            let laws = BTreeSet::from_iter(
                answers.iter().map(|own| own["by"]["law"].as_str().unwrap_or("none")),
            );
            let intervals = answers
                .iter()
                .map(|own| [0, 1].map(|end| number(&own["prediction"]["interval"][end])));
            println!(
                "| `{name}` | {} | {} | {} of {} | {} |",
                Vec::from_iter(laws).join("; "),
                range(answers.iter().map(|own| number(&own["prediction"]["mean"]) / truth)),
                intervals.clone().filter(|[low, high]| (low..=high).contains(&&truth)).count(),
                answers.len(),
                range(intervals.map(|[low, high]| high / low))
            );
        }
    }
}

fn tapes() {
    table(
        "Sorts of 32 elements",
        "Workload | Cost | The most | Seeds that found it in 1 s | In 10 s",
    );
    let fixture = built();
    for (name, worst, cost) in [
        ("quick_sort", "sorted_quick_sort", "steps"),
        ("quick_sort", "sorted_quick_sort", "comparisons"),
        ("shuffled_quick_sort", "sorted_quick_sort", "steps"),
        ("insertion_sort", "reversed_insertion_sort", "steps"),
    ] {
        let most =
            fixture.json(&format!("replay {worst} --built built --run 0"))["costs"][cost].take();
        let finds = |seconds: u64, seed: &u64| {
            fixture.json(&format!(
                "worst {name} --built built --cost {cost} --seconds {seconds} --seed {seed}"
            ))["largest"]
                == most
        };
        let (quick, slow): (Vec<_>, Vec<_>) = (1..=SEEDS).partition(|seed| finds(1, seed));
        let later = slow.iter().filter(|seed| finds(10, seed)).count();
        println!(
            "| `{name}` | {cost} | {most} | {} of {SEEDS} | {} |",
            quick.len(),
            quick.len() + later
        );
    }
}

fn files() {
    table(
        "30 s from one small file",
        "Workload | Seed | Patterns | First growth after | Functions whose cost grows | Failures",
    );
    let fixture = built();
    for (name, seed) in [
        ("markdown", 1),
        ("markdown", 2),
        ("markdown", 3),
        ("json", 1),
        ("csv_records", 1),
        ("csv_in_place", 1),
    ] {
        let found = fixture
            .run(&format!("worst {name} --built built --seconds 30 --seed {seed} --json"))
            .json();
        let (growth, failures): (Vec<_>, Vec<_>) =
            found["findings"].as_array().unwrap().iter().partition(|own| own["kind"] == "growth");
        let functions = BTreeSet::from_iter(
            growth.iter().filter_map(|own| own["function"].as_str()?.rsplit("::").next()),
        );
        println!(
            "| `{name}` | {seed} | {} | {} | {} | {} |",
            found["patterns"],
            growth
                .first()
                .map_or("none".to_owned(), |own| format!("{:.2} s", number(&own["seconds"]))),
            Vec::from_iter(functions).join(", "),
            failures.len()
        );
    }
}

/// The same code and file under libFuzzer, with no sanitizer and the least limit on time that it takes.
fn fuzzer() {
    let target = "#![no_main]
        use pulldown_cmark::{Options, Parser, html};
        libfuzzer_sys::fuzz_target!(|text: &str| {
            // It is looking for slow inputs, and would otherwise stop at each panic.
            std::panic::set_hook(Box::new(|_| ()));
            let _ = std::panic::catch_unwind(|| html::push_html(&mut String::new(), Parser::new_ext(text, Options::all())));
        });";
    let manifest = format!(
        "[package]\nname = 'fuzzed'\nedition = '2021'\nmetadata.cargo-fuzz = true\n[[bin]]\nname = 'markdown'\npath = 'markdown.rs'\n[dependencies]\nlibfuzzer-sys = '0.4'\n{DEPENDENCIES}[workspace]"
    );
    let fixture = Fixture::library("fuzzing", "");
    fixture.write("fuzz/Cargo.toml", &manifest);
    fixture.write("fuzz/markdown.rs", target);
    fixture.cargo("fuzz build -O --sanitizer none").success();
    table("libFuzzer, until an input takes a second", "Flags | Ended after | With a slow input");
    let fuzz = |(at, flags): (usize, &str)| {
        fixture.write(&format!("{at}/notes.md"), &read("growth/corpus/notes.md"));
        let since = Instant::now();
        let output = fixture.cargo(&format!("fuzz run -O --sanitizer none markdown {at} -- -timeout=1 -max_total_time={FUZZING_SECONDS} {flags}"));
        assert!(output.stderr.contains("INITED"), "{}", output.stderr);
        println!(
            "| `{flags}` | {:.0} s | {} |",
            since.elapsed().as_secs_f64(),
            output.stderr.contains("libFuzzer: timeout")
        );
    };
    ["-max_len=262144", "-max_len=262144 -len_control=0"]
        .into_par_iter()
        .enumerate()
        .for_each(fuzz);
}
