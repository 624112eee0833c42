//! The cost of a probe beside SanitizerCoverage's, and of `sample` beside a `tracing` event.

mod support;

use p2vlmc_tests::{Fixture, Output};
use support::{best_of, table, traced_nanoseconds, usage};

const PROGRAMS: [&str; 3] = ["sorts_of_9", "sort_of_100_000", "json_document"];
const TRIES: usize = 7;

fn main() {
    support::run_parts(&[("probes", probes), ("sample", sample)]);
}

/// Builds the fixture's program, and returns a function that runs it and reads the numbers it prints.
fn program(fixture: &Fixture, folder: &str, flags: &str) -> impl Fn(&str) -> Vec<f64> + use<> {
    let manifest = p2vlmc_tests::repository().join("tests/fixtures/recording/Cargo.toml");
    // With a target named, the flags leave build scripts and macros alone.
    let mut build = fixture.command(
        env!("CARGO"),
        "build --release --target=host-tuple --message-format=json --manifest-path",
    );
    build
        .arg(manifest)
        .env("RUSTFLAGS", flags)
        .env("CARGO_TARGET_DIR", p2vlmc_tests::shared_target().join(folder));
    let messages = Output::of(&mut build).success().json_lines();
    let executable =
        messages.iter().find_map(|message| message["executable"].as_str()).unwrap().to_owned();
    move |name| {
        let output = Output::of(std::process::Command::new(&executable).arg(name)).success();
        output.stdout.split_whitespace().map(|number| number.parse().unwrap()).collect()
    }
}

fn least(mut measure: impl FnMut() -> f64) -> f64 {
    (0..TRIES).map(|_| measure()).fold(f64::INFINITY, f64::min)
}

fn probes() {
    table("What one probe adds", "Program | Untraced, per step | Ours | trace-pc-guard | Ratio");
    let fixture = Fixture::using("recording");
    let plain = program(&fixture, "plain", "");
    let flags = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-trace-pc-guard";
    let guarded = program(&fixture, "guarded", flags);
    for name in PROGRAMS {
        let untraced = least(|| plain(name)[0]);
        let theirs = (least(|| guarded(name)[0]) - untraced) / guarded(name)[1];
        let traced = traced_nanoseconds(&fixture.workload(name).0, 40);
        // Exits and costs have probes too, but are charged to the steps.
        let steps = fixture.json(&format!("sample {name} --runs 40 --only steps"))["steps"]
            .as_f64()
            .unwrap()
            / 40.0;
        let ours = (traced - untraced) / steps;
        println!(
            "| `{name}` | {:.2} ns | {ours:.2} ns | {theirs:.2} ns | {:.2} |",
            untraced / steps,
            ours / theirs
        );
    }
}

fn sample() {
    let fixture = Fixture::using("recording");
    let plain = program(&fixture, "plain", "");
    let event = least(|| plain("tracing")[0]);
    table(
        &format!("All of `sample`, for a billion locations; a `tracing` event takes {event:.1} ns"),
        "Program | CPU per location | Of an event | Less the untraced program | Two jobs, times as fast | Bytes per location | Memory",
    );
    fixture.run("list").success();
    let building_nothing = best_of(TRIES, || usage(&mut fixture.p2vlmc("list")));
    for name in ["one_sort_of_9"].into_iter().chain(PROGRAMS) {
        let pilot = fixture.json(&format!("sample {name} --runs 100"))["steps"].as_f64().unwrap();
        let command = format!("sample {name} --only steps --runs {}", (100.0 * 1e9 / pilot) as u64);
        let steps = fixture.json(&command)["steps"].as_f64().unwrap();
        let [one, two] = [1, 2]
            .map(|jobs| best_of(3, || usage(&mut fixture.p2vlmc(&format!("{command} -j{jobs}")))));
        let cost = 1e9 * (one.cpu - building_nothing.cpu) / steps;
        // A run of `one_sort_of_9` is too short to time alone, but its steps are those of `sorts_of_9`.
        let timed = if PROGRAMS.contains(&name) { name } else { PROGRAMS[0] };
        let timed_steps = fixture.json(&format!("sample {timed} --runs 40 --dir timed"))["steps"]
            .as_f64()
            .unwrap();
        let untraced = least(|| plain(timed)[0]) / (timed_steps / 40.0);
        let speed_up = (one.wall - building_nothing.wall) / (two.wall - building_nothing.wall);
        let folder =
            std::fs::read_dir(fixture.path(&format!("results/recording.bin.recording.{name}")))
                .unwrap();
        let bytes: u64 = folder.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        println!(
            "| `{name}` | {cost:.2} ns | {:.2} | {:.2} | {speed_up:.2} | {:.3} | {:.0} MB |",
            cost / event,
            (cost - untraced) / event,
            bytes as f64 / steps,
            two.megabytes
        );
    }
}
