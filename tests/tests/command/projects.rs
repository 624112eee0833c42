//! Cargo's flags, what runs get from cargo, and projects that are old, vendored or partly broken.

use crate::{manifest, names, workload};
use p2vlmc_tests::{Fixture, Output, executable, repository, shared_target};
use std::fs;

const DEPENDENCY: &str = "[dependencies]\np2vlmc.path = 'RUNTIME'\n";

/// A workload in the library, in a binary and in a test, beside a test that does not compile.
fn many_targets(name: &str) -> Fixture {
    let rest = format!(
        "{DEPENDENCY}[features]\nrare = []\n[[test]]\nname = 'gated'\nrequired-features = ['rare']\n[workspace]"
    );
    Fixture::with_files(&[
        ("Cargo.toml", &manifest(name, &rest)),
        ("src/lib.rs", &workload("p2vlmc", "in_lib")),
        ("src/bin/my-tool.rs", &(workload("p2vlmc", "in_bin") + "fn main() {}")),
        ("tests/costs.rs", "mod more;"),
        ("tests/more/mod.rs", &workload("p2vlmc", "in_test")),
        ("tests/gated.rs", &workload("p2vlmc", "in_gated")),
        (
            "tests/hidden.rs",
            "use p2vlmc::trace_locations as t; #[t(_n = 0..2)] fn renamed(_n: u8) {}",
        ),
        ("tests/rotten.rs", "// It has no workload.\n#[test] fn old() { removed_long_ago() }"),
    ])
}

#[test]
fn targets_are_selected_as_in_cargo() {
    let fixture = many_targets("selected");
    let list = |flags: &str| fixture.run(&format!("list --json {flags}"));
    assert_eq!(names(list("--lib")), ["in_lib"]);
    assert_eq!(names(list("--bin my-tool --test c*")), ["in_bin", "in_test"]);
    assert_eq!(names(list("--test gated -F rare")), ["in_gated"]);
    list("--test nonesuch").fails_saying(&["no test target `nonesuch`", "`costs`"]);
    assert!(list("--test gated").exits(1).stderr.contains("requires the features: `rare`"));
    assert!(list("--test rotten").exits(1).stderr.contains("removed_long_ago"));
}

#[test]
fn a_broken_target_stops_nothing_unless_it_has_a_workload() {
    let fixture = many_targets("partly_broken");
    let output = fixture.run("sample --runs 5 --json");
    assert!(
        output.stderr.contains("warning: `--test=rotten`") && !output.stderr.contains("error"),
        "{}",
        output.stderr
    );
    assert_eq!(names(output), ["in_bin", "in_lib", "in_test", "renamed"]);
    assert_eq!(names(fixture.run("list --json -F rare")).len(), 5);

    fixture.write("src/lib.rs", "#[cfg(test)] mod tests { fn old() { removed_long_ago() } }");
    assert_eq!(names(fixture.run("list --json")), ["in_bin", "in_test", "renamed"]);
    fixture.edit("tests/gated.rs", "{}", "{ typo }");
    assert!(fixture.run("list -F rare").exits(1).stderr.contains("typo"));
    fixture.edit("tests/more/mod.rs", "{}", "{ typo }");
    assert!(fixture.run("list").exits(1).stderr.contains("typo"));
}

#[test]
fn flags_reach_cargo() {
    let fixture = Fixture::library("flagged", &workload("p2vlmc", "only"));
    assert!(fixture.run("list --locked").exits(1).stderr.contains("--locked"));
    fixture.cargo("tree --offline").success();
    for flags in ["--locked", "--offline --release", "--frozen -r"] {
        assert_eq!(names(fixture.run(&format!("list --json {flags}"))), ["only"]);
    }
    assert_eq!(fixture.run("sample --runs 5 -q").success().stderr, "");
    assert!(fixture.run("list -v").success().stderr.contains("Fresh flagged"));
    for wrong in ["--release --profile dev", "--exclude flagged", "-q -v"] {
        fixture.run(&format!("list {wrong}")).exits(2);
    }

    let mut command = fixture.command(executable(), "sample --runs 5 --target-dir");
    Output::of(command.arg(shared_target()).env("CARGO_TARGET_DIR", "unused")).success();
    assert!(shared_target().join("p2vlmc/flagged.lib.flagged.only/sample").exists());
    assert!(!fixture.path("unused").exists());

    let host = fixture
        .cargo("-vV")
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("host: "))
        .unwrap()
        .to_owned();
    let output = fixture.run(&format!("sample --runs 5 -v --target {host}")).success();
    assert!(output.stderr.contains(&format!("p2vlmc-build/{host}/release")), "{}", output.stderr);
}

#[test]
fn runs_get_what_cargo_test_would_give_them() {
    let test = r#"fn write_environment(file: &str) {
            let is_ours = |name: &str| name == "RUST_MIN_STACK" || name.ends_with("_RUNNER");
            let mut all = Vec::from_iter(std::env::vars().filter(|own| !is_ours(&own.0)));
            all.sort();
            std::fs::write(file, format!("{all:#?}")).unwrap();
        }
        #[test] fn own() { write_environment("of-test") }
        #[p2vlmc::trace_locations(_n = 0..2)] fn run(_n: u8) { write_environment("of-run") }"#;
    let config = "[env]\nPLAIN = 'a b'\nDATA = { value = 'data', relative = true }\nHOME_MADE = { value = 'forced', force = true }";
    let fixture = Fixture::with_files(&[
        (
            "Cargo.toml",
            &manifest("surroundings", &format!("authors = ['A', 'B']\n{DEPENDENCY}[workspace]")),
        ),
        (".cargo/config.toml", config),
        ("src/bin/my-tool.rs", "fn main() {}"),
        ("tests/it.rs", test),
    ]);
    let with_setting =
        |mut command: std::process::Command| Output::of(command.env("HOME_MADE", "own")).success();
    let mut test = fixture.command(
        env!("CARGO"),
        "test --release --test it --features p2vlmc/trace --config env.GIVEN='1' --target-dir",
    );
    test.arg(shared_target().join("p2vlmc-build"));
    with_setting(test);

    let host = fixture
        .cargo("-vV")
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("host: "))
        .unwrap()
        .to_owned();
    fixture.write(
        ".cargo/config.toml",
        &format!("{config}\n[target.{host}]\nrunner = ['false', 'no run goes through this']"),
    );
    let mut sample = fixture.p2vlmc("sample --runs 1 --config env.GIVEN='1'");
    sample.env("CARGO", env!("CARGO"));
    with_setting(sample);

    let [of_test, of_run] =
        ["of-test", "of-run"].map(|file| fs::read_to_string(fixture.path(file)).unwrap());
    assert!(
        ["\"a b\"", "\"forced\"", "\"GIVEN\"", "\"A:B\""].iter().all(|text| of_run.contains(text))
    );
    let differing = Vec::from_iter(of_test.lines().zip(of_run.lines()).filter(|(a, b)| a != b));
    assert!(of_test == of_run, "{:?}", differing.first());
}

#[test]
fn a_command_that_is_printed_carries_the_flags_and_can_be_run() {
    let rest = format!("{DEPENDENCY}[features]\na = []\nb = []\n[workspace]");
    let source =
        format!("#[cfg(all(feature = \"a\", feature = \"b\"))] {}", workload("p2vlmc", "gated"));
    let fixture = Fixture::with_files(&[
        ("a crate/Cargo.toml", &manifest("advised", &rest)),
        ("a crate/src/lib.rs", &source),
    ]);
    let fit = || {
        let flags = [
            "--manifest-path",
            "a crate/Cargo.toml",
            "-F",
            "a b",
            "--dir",
            "it's here",
            "--offline",
        ];
        Output::of(fixture.command(executable(), "fit gated").args(flags))
    };
    fs::rename(fixture.path("Cargo.lock"), fixture.path("a crate/Cargo.lock")).unwrap();
    let said = fit().exits(1).stderr;
    let advised = said.split('`').find_map(|quoted| quoted.strip_prefix("cargo p2vlmc ")).unwrap();
    Output::of(fixture.command("sh", "-c").arg(format!("\"$0\" {advised}")).arg(executable()))
        .success();
    fit().success();
}

#[test]
#[ignore = "downloads old crates"]
fn an_old_lock_file_records_and_stays_as_it_is() {
    let old = "libc = '=0.2.76'\nserde = { version = '=1.0.102', default-features = false }\nindexmap = '=2.0.0'\nmemmap2 = { version = '0.1', optional = true }\n[workspace]\nresolver = '3'";
    let fixture = Fixture::with_files(&[
        ("Cargo.toml", &manifest("old", &format!("{DEPENDENCY}{old}"))),
        ("src/lib.rs", &workload("p2vlmc", "only")),
    ]);
    fixture.cargo("generate-lockfile").success();
    let lock = fs::read(fixture.path("Cargo.lock")).unwrap();
    assert_eq!(fixture.json("sample --runs 5 --locked")["steps"], 5);
    assert!(fs::read(fixture.path("Cargo.lock")).unwrap() == lock);
}

#[test]
#[ignore = "downloads old crates"]
fn the_library_builds_with_the_oldest_versions_that_it_allows() {
    for features in ["", "'forecast'"] {
        let dependency = format!(
            "[dependencies]\np2vlmc = {{ path = 'RUNTIME', features = [{features}] }}\n[workspace]"
        );
        let fixture = Fixture::with_files(&[
            ("Cargo.toml", &manifest("oldest", &dependency)),
            ("src/lib.rs", &workload("p2vlmc", "only")),
        ]);
        let mut resolve = fixture.command(env!("CARGO"), "generate-lockfile -Z minimal-versions");
        Output::of(resolve.env("RUSTC_BOOTSTRAP", "1")).success();
        fixture.cargo("check --locked --tests --features p2vlmc/trace").success();
    }
}

/// The layout of docs/ci.md, with every other crate vendored too, and no registry to fall back on.
#[test]
#[ignore = "downloads crates for every platform"]
fn a_copy_inside_a_workspace_records_from_vendored_sources() {
    let fixture = Fixture::with_files(&[
        ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['app']\n"),
        (
            "app/Cargo.toml",
            &manifest("vendoring", "[dependencies]\np2vlmc.path = '../vendor/p2vlmc/runtime'"),
        ),
        ("app/src/lib.rs", &workload("p2vlmc", "only")),
    ]);
    fs::create_dir_all(fixture.path("vendor/p2vlmc")).unwrap();
    let parts = repository().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let parts = parts.filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    Output::of(fixture.command("cp", "-R").args(parts).arg("vendor/p2vlmc")).success();
    fixture.run("list").fails_saying(&["`exclude`"]);

    fixture.edit("Cargo.toml", "members", "exclude = ['vendor/p2vlmc']\nmembers");
    let sources = fixture.cargo("vendor --respect-source-config crates").success().stdout;
    fixture.write(".cargo/config.toml", &sources);
    let mut sample = fixture.p2vlmc("sample --runs 5 --frozen --json");
    assert_eq!(
        Output::of(sample.env("CARGO_HOME", fixture.path("no cache"))).success().json()["steps"],
        5
    );
    fixture
        .cargo("metadata --no-deps --manifest-path vendor/p2vlmc/cargo-p2vlmc/Cargo.toml")
        .success();
}
