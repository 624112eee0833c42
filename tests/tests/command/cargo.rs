//! The shapes and settings of cargo projects.

use crate::{manifest, names, workload};
use p2vlmc_tests::{Fixture, Output, executable, shared_target};
use std::fs;

/// A virtual workspace, whose members each depend on the library in their own way.
fn workspace(resolver: u8) -> Fixture {
    let root = format!(
        "[workspace]\nresolver = '{resolver}'\nmembers = ['crates/*']\n\
         [workspace.dependencies]\np2vlmc.path = 'RUNTIME'\n"
    );
    let app = "fn main() {}
        #[p2vlmc::workload]
        fn across() { (0..3).for_each(|_| renamed::step()) }";
    Fixture::with_files(&[
        ("Cargo.toml", &root),
        (
            "crates/an app/Cargo.toml",
            &manifest(
                "app",
                "[dependencies]\np2vlmc.workspace = true\nrenamed.path = '../renamed'",
            ),
        ),
        ("crates/an app/src/main.rs", app),
        (
            "crates/renamed/Cargo.toml",
            &manifest(
                "renamed",
                "[dependencies]\nmy-costs = { package = 'p2vlmc', path = 'RUNTIME' }",
            ),
        ),
        (
            "crates/renamed/src/lib.rs",
            &format!(
                "#[my_costs::trace_locations] pub fn step() {{}}\n{}",
                workload("my_costs", "twin")
            ),
        ),
        ("crates/dev/Cargo.toml", &manifest("dev", "[dev-dependencies]\np2vlmc.workspace = true")),
        (
            "crates/dev/src/lib.rs",
            &format!("#[cfg(test)] mod tests {{ {} }}", workload("p2vlmc", "twin")),
        ),
        (
            "crates/optional/Cargo.toml",
            &manifest(
                "optional",
                "[dependencies]\np2vlmc = { workspace = true, optional = true }\n\
                 [features]\nmeasure = ['dep:p2vlmc']",
            ),
        ),
        (
            "crates/optional/src/lib.rs",
            &format!("#[cfg(feature = \"measure\")] {}", workload("p2vlmc", "gated")),
        ),
        ("crates/plain/Cargo.toml", &manifest("plain", "")),
        ("crates/plain/src/lib.rs", "compile_error!(\"it has no reason to be built\");"),
    ])
}

#[test]
fn every_member_of_a_workspace_is_sampled_under_each_resolver() {
    for resolver in [1, 2] {
        let sampled = workspace(resolver).run("sample --runs 10 --features measure --json");
        let steps: Vec<_> = sampled.json_lines().iter().map(|line| line["steps"].clone()).collect();
        assert_eq!(names(sampled), ["across", "tests::twin", "gated", "renamed::twin"]);
        assert_eq!(steps, [30, 10, 10, 10]);
    }
}

#[test]
fn packages_are_selected_as_in_cargo() {
    let fixture = workspace(2);
    let list = |flags: &str| fixture.run(&format!("list --json {flags}"));
    assert_eq!(names(list("-p app -p dev")), ["across", "twin"]);
    assert_eq!(names(list("--manifest-path crates/dev/Cargo.toml")), ["twin"]);
    assert_eq!(names(list("-p optional -F optional/measure")), ["gated"]);
    assert_eq!(names(list("-p optional --all-features")), ["gated"]);
    assert_eq!(
        names(list("--workspace --exclude app --exclude re* -F measure")),
        ["twin", "gated"]
    );
    let mut below = fixture.p2vlmc("list --json");
    assert_eq!(names(Output::of(below.current_dir(fixture.path("crates/an app/src")))), ["across"]);

    list("-p optional").fails_saying(&["no workload", "#[workload]", "--features"]);
    list("-p plain").fails_saying(&["(`plain`) depends on `p2vlmc`"]);
    list("-p nonesuch").fails_saying(&["no package `nonesuch`", "`app`"]);
    list("-F nonesuch").fails_saying(&["feature `nonesuch`"]);
    fixture.run("sample twin").fails_saying(&["`tests::twin`, `renamed::twin`"]);
    assert_eq!(fixture.json("sample renamed::twin --runs 5")["steps"], 5);
    Fixture::empty().run("list").fails_saying(&["Cargo.toml", "--manifest-path"]);
}

#[test]
fn workloads_are_found_in_every_target_and_nothing_else_is_run() {
    let mark = "std::fs::write(\"ran\", \"\").unwrap()";
    let own_test = format!("#[test] fn own() {{ {mark} }}\n");
    let main = format!("fn main() {{ {mark} }}\n");
    let targets = "[dependencies]\np2vlmc.path = 'RUNTIME'\n[lib]\ntest = false\n\
        [[bin]]\nname = 'tool'\ntest = false\n[[test]]\nname = 'bare'\nharness = false\n[workspace]";
    let fixture = Fixture::with_files(&[
        ("Cargo.toml", &manifest("targets", targets)),
        ("src/lib.rs", &(workload("p2vlmc", "own_private") + &own_test)),
        ("src/bin/tool.rs", &(workload("p2vlmc", "in_binary") + &own_test + &main)),
        ("tests/p2vlmc.rs", &(workload("p2vlmc", "r#match") + &own_test)),
        ("tests/bare.rs", &(workload("p2vlmc", "unreachable") + &main)),
    ]);
    assert_eq!(names(fixture.run("sample --runs 5 --json")), ["in_binary", "own_private", "match"]);
    assert!(!fixture.path("ran").exists());
}

/// All in one, since each of these settings means building the library again.
#[test]
fn the_users_settings_hold_and_their_files_are_left_alone() {
    let profile = "[dependencies]\np2vlmc.path = 'RUNTIME'\n[workspace]\n[profile.tuned]\n\
        inherits = 'release'\nopt-level = 1\npanic = 'abort'\nlto = true\nstrip = true\ndebug-assertions = true";
    let main = "fn main() {}
        #[cfg(from_config)]
        #[p2vlmc::workload]
        fn tuned() { settings::step(); debug_assert!(false) }";
    let fixture = Fixture::with_files(&[
        ("Cargo.toml", &manifest("settings", profile)),
        (".cargo/config.toml", "build.rustflags = ['--cfg=from_config']"),
        ("src/lib.rs", "#[p2vlmc::trace_locations] pub fn step() {}"),
        ("src/main.rs", main),
    ]);
    fixture.cargo("tree").success();
    let lock = fs::read(fixture.path("Cargo.lock")).unwrap();
    let target = shared_target().join("another target");
    let run = |words| {
        let mut command = fixture.command(executable(), words);
        // Flags in the environment would hide the config file's.
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        Output::of(command.env("CARGO_TARGET_DIR", &target)).success()
    };

    let sampled = run("sample --runs 10 --profile tuned --json").json();
    assert_eq!([&sampled["steps"], &sampled["outcomes"]["panicked"]], [10, 10]);
    assert_eq!(run("fit --json").json()["workload"], "tuned");
    assert!(target.join("p2vlmc").exists() && !target.join("tuned").exists());
    assert!(fs::read(fixture.path("Cargo.lock")).unwrap() == lock);
    let again = run("list --profile tuned").stderr;
    assert!(!again.contains("Updating") && !again.contains("Compiling"), "{again}");
}

#[test]
fn what_a_build_script_makes_is_there_at_run_time() {
    let script = r#"fn main() {
        let (rustc, out) = (std::env::var("RUSTC").unwrap(), std::env::var("OUT_DIR").unwrap());
        let flags = ["native.rs", "--crate-type=cdylib", "--out-dir", &out];
        assert!(std::process::Command::new(rustc).args(flags).status().unwrap().success());
        println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=native");
        println!("cargo::rustc-env=SCRIPTED=yes");
    }"#;
    let fixture = Fixture::library(
        "scripted",
        r#"unsafe extern "C" { safe fn seven() -> u8; }
        #[p2vlmc::trace_locations(n = 0..7)]
        pub fn linked(n: u8) {
            assert!(n < seven());
            assert_eq!(std::env::var("SCRIPTED").unwrap(), "yes");
            assert_eq!(std::env::var("OUT_DIR").unwrap(), env!("OUT_DIR"));
        }"#,
    );
    fixture.write("build.rs", script);
    fixture.write("native.rs", r#"#[no_mangle] extern "C" fn seven() -> u8 { 7 }"#);
    assert_eq!(fixture.json("sample --runs 5")["outcomes"]["returned"], 5);
}

#[test]
fn compiler_errors_are_shown_as_cargo_shows_them() {
    let fixture = Fixture::library(
        "broken",
        "#[p2vlmc::trace_locations]\npub fn f() -> u8 {\n    \"text\"\n}",
    );
    let output = fixture.run("sample --json").exits(1);
    assert_eq!(output.stdout, "");
    assert!(
        output.stderr.contains("error[E0308]: mismatched types\n --> src/lib.rs:3:5"),
        "{}",
        output.stderr
    );
}

#[test]
fn a_library_of_another_version_is_named() {
    let fixture = Fixture::with_files(&[
        ("Cargo.toml", &manifest("ahead", "[dependencies]\np2vlmc.path = 'later'\n[workspace]")),
        ("src/lib.rs", ""),
        (
            "later/Cargo.toml",
            &manifest("p2vlmc", "[features]\ntrace = []").replace("0.1.0", "99.0.0"),
        ),
        ("later/src/lib.rs", ""),
    ]);
    let ours = concat!("cargo-p2vlmc is version ", env!("CARGO_PKG_VERSION"));
    fixture.run("list").fails_saying(&["version 99.0.0 of the library", ours]);
}
