//! `properties`, and forecasts of live calls.

use p2vlmc_tests::{Fixture, Output, repository};
use serde_json::json;
use std::fs::read_to_string;

/// A crate with this `main.rs`, sampled, with its network in `net.json`.
fn learnt(name: &str, source: &str, runs: u64) -> Fixture {
    let dependency =
        "p2vlmc = { path = 'RUNTIME', features = ['forecast'] }\nallocation-counter = '0.8'";
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n{dependency}\n[workspace]\n"
    );
    let fixture = Fixture::with_files(&[("Cargo.toml", &manifest), ("src/main.rs", source)]);
    // One network has a built-in cost too, which a live call must do without.
    let costs = if name == "edited" { "steps,allocations" } else { "steps" };
    fixture.json(&format!("sample --runs {runs} --only {costs}"));
    fixture.json("properties -o table.csv");
    fixture.json("net learn table.csv -o net.json");
    fixture
}

fn service(name: &str) -> Fixture {
    learnt(name, include_str!("../../fixtures/service.rs"), 4000)
}

fn check(fixture: &Fixture, name: &str) -> Output {
    fixture.cargo(&format!("run --quiet -- {name}"))
}

#[test]
fn a_live_call_is_forecast() {
    let fixture = service("live");
    let table = read_to_string(fixture.path("table.csv")).unwrap();
    assert!(
        table.starts_with("steps,outcome,bytes,kind,") && table.contains(",'=odd one,"),
        "{table:.400}"
    );
    assert_eq!(table.lines().count(), 4001);

    // What a live call counts is what the sample did.
    let totals = |row: &str| Vec::from_iter(row.split(',').step_by(2).take(2)).join(" ") + "\n";
    let expected: String = table.lines().skip(1).take(20).map(totals).collect();
    assert_eq!(check(&fixture, "totals").success().stdout, expected);
    for name in ["ask", "alert", "awkward", "memory"] {
        check(&fixture, name).success();
    }

    // Without the outcome, the costs can still be forecast.
    fixture.json("net learn table.csv --ignore outcome -o net.json");
    check(&fixture, "alert").success();

    // A forecaster inside the workload takes nothing from the sample.
    let alone = fixture.json("sample --runs 30 --only steps");
    std::fs::copy(fixture.path("net.json"), fixture.path("nested.json")).unwrap();
    assert_eq!(fixture.json("sample --runs 30 --only steps"), alone);
}

#[test]
fn other_code_is_refused_and_moved_code_is_not() {
    let fixture = service("edited");
    let says = |phrase: &str| {
        let stderr = check(&fixture, "totals").exits(101).stderr;
        assert!(stderr.contains("learnt from other code") && stderr.contains(phrase), "{stderr}");
    };
    fixture.edit("src/main.rs", "    midway();\n", "\n    // Moved.\n    midway(\n);\n");
    fixture.edit("src/main.rs", "fn unrelated() {}", "fn unrelated() { helper() }");
    check(&fixture, "ask").success();
    fixture.edit("src/main.rs", "fn helper() {}", "#[trace_locations] fn helper() {}");
    says("`edited::helper`");
    fixture.edit("src/main.rs", "20 * length", "21 * length");
    says("`edited::serve` has changed");
}

#[test]
fn the_table_serves_the_net_commands_and_the_report() {
    let fixture = service("watched");
    let found = fixture.json("properties -o again.csv -j1");
    assert!(
        read_to_string(fixture.path("again.csv")).unwrap()
            == read_to_string(fixture.path("table.csv")).unwrap()
    );
    let piped = fixture.run("properties -o -").success();
    assert!(piped.stdout == read_to_string(fixture.path("table.csv")).unwrap());
    assert!(piped.stderr.contains("4,000 runs") && !fixture.path("-.properties.json").exists());
    let trips = "trips(src/main.rs:10:5)";
    assert!(found["columns"].as_array().unwrap().contains(&json!(trips)), "{found}");

    fixture.write(
        "lines",
        &format!("{}\n{}\n", json!({ "observe": { trips: 100 } }), json!({ "now": 4250 })),
    );
    let mut watch = fixture.p2vlmc("net watch net.json --target steps --json");
    let answers =
        Output::of(watch.stdin(std::fs::File::open(fixture.path("lines")).unwrap())).success();
    let means: Vec<f64> =
        answers.json_lines().iter().map(|line| line["mean"].as_f64().unwrap()).collect();
    assert!((4000.0..4400.0).contains(&means[0]) && means[1] > 4250.0, "{means:?}");

    fixture.json("fit");
    fixture.run("report requests --network net.json -o report.html").success();
    let page = read_to_string(fixture.path("report.html")).unwrap();
    assert!(page.contains(trips) && page.contains("class=\"band\""));
}

#[test]
fn the_example_wastes_less_by_giving_up_early() {
    let source = read_to_string(repository().join("examples/give-up-early/src/main.rs")).unwrap();
    let source = source.replace("routes.json", "net.json").replace("= 2_000;", "= 200;");
    let output = learnt("example", &source, 3000).cargo("run --quiet").success().stdout;
    let numbers = |line: &str| line.split(' ').filter_map(|word| word.parse().ok()).collect();
    let [late, early]: [Vec<f64>; 2] =
        Vec::from_iter(output.lines().map(numbers)).try_into().unwrap();
    assert!(early[0] > 0.9 * late[0] && early[3] < 0.6 * late[3], "{output}");
}

#[test]
fn awkward_observations_make_a_table_that_can_be_learnt() {
    let source = r#"
        use p2vlmc::prelude::*;

        #[trace_locations]
        fn count(to: u32) {
            for _ in 0..to {}
        }

        #[workload]
        fn awkward(rng: &mut RunRng) {
            let size = rng.random_range(0..5);
            observe!("time(ms)", size);
            observe!("steps ", f64::MAX / f64::from(size + 1) * f64::from(size % 2));
            observe!(" ", ["1,200", "1.1", "1.10", "01", "NA"][size as usize]);
            observe!("outcome", format!("id {}", rng.random::<u64>()));
            if rng.random_bool(0.01) { observe!("ratio", "unknown") } else { observe!("ratio", f64::from(rng.random_range(1000..9999)) / 1e3) }
            count(10 * size + rng.random_range(0..5));
        }
    "#;
    let fixture = Fixture::library("awkward_observations", source);
    fixture.json("run --runs 3000");
    let written = fixture.run("properties -o table.csv --json").success();
    for note in ["`outcome` is left out", "`ratio` has empty cells", "`steps ` has empty cells"] {
        assert!(written.stderr.contains(note), "{}", written.stderr);
    }
    assert_eq!(written.stderr.matches("note:").count(), 3, "{}", written.stderr);
    let columns = &written.json()["columns"].as_array().unwrap()[..6].to_vec();
    assert_eq!(json!(columns), json!(["steps", "outcome", "'", "ratio", "steps'", "time(ms)"]));
    fixture.json("net learn table.csv -o net.json");
    let labels = &fixture.json("net query net.json --target '")["posterior"];
    assert_eq!(labels.as_object().unwrap().len(), 5, "{labels}");

    // `now` bounds the steps, and not an observation that is only named like a time.
    let mean =
        |flags| fixture.json(&format!("net query net.json --target steps {flags}"))["mean"].take();
    assert_eq!(mean("--now 30"), mean("--given steps>30"));
    fixture.run("report -o report.html").success();
    assert!(read_to_string(fixture.path("report.html")).unwrap().contains("class=\"band\""));
}

#[test]
fn no_callback_runs_inside_unsafe_code_or_the_allocator() {
    let fixture = learnt("fragile", include_str!("../../fixtures/unsafe_service.rs"), 2000);
    fixture.cargo("run --quiet").success();
}
