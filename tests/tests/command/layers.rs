//! The invariants of ARCHITECTURE.md that say what may depend on what.

use p2vlmc_tests::{Fixture, Output, repository};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The code of each Rust file below a folder, without its tests and comments.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let of_entry = |path: PathBuf| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => {
            let text = std::fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            vec![(path, lines.filter(|line| !line.trim_start().starts_with("//")).collect())]
        }
        Some(_) => Vec::new(),
    };
    folder.read_dir().unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

/// The first words of the paths that follow `prefix`, as in `crate::a::b` or `crate::{a, c::d}`.
fn named_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let first_word = |path: &'a str| {
        path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    code.split(prefix).skip(1).flat_map(move |rest| match rest.strip_prefix('{') {
        Some(list) => Vec::from_iter(list.split(';').next().unwrap().split(',').map(first_word)),
        None => vec![first_word(rest)],
    })
}

#[test]
fn no_command_is_imported_and_no_modules_form_a_circle() {
    let root = repository().join("cargo-p2vlmc/src");
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (path, code) in sources(&root) {
        let path = path.strip_prefix(&root).unwrap().with_extension("");
        let module = Vec::from_iter(
            path.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod"),
        );
        if let ["commands", _, below @ ..] = &module[..] {
            assert!(
                !code.contains(&"super::".repeat(below.len() + 1)),
                "{path:?} uses another command"
            );
        }
        let used = BTreeSet::from_iter(named_after(&code, "crate::").map(str::to_owned));
        assert!(!used.contains("commands"), "{path:?} uses a command");
        imports
            .entry(module[0].to_owned())
            .or_default()
            .extend(used.into_iter().filter(|used| used != module[0]));
    }
    assert!(imports["commands"].contains("stages"));
    let is_lowest = |used: &BTreeSet<String>, left: &BTreeMap<_, _>| {
        used.iter().all(|name| !left.contains_key(name))
    };
    while let Some(lowest) =
        imports.keys().find(|&name| is_lowest(&imports[name], &imports)).cloned()
    {
        imports.remove(&lowest);
    }
    assert!(imports.is_empty(), "these are in a circle, or above one: {imports:?}");
}

#[test]
fn the_libraries_leave_files_and_the_terminal_alone() {
    let terminal = ["println!", "print!", "indicatif", "anstream"];
    let world = [&terminal[..], &["std::fs", "std::process", "std::env"]].concat();
    for (folder, forbidden) in [("recorder", &terminal[..])].into_iter().chain(
        ["analysis", "automata", "forecast", "learner", "monitor", "search", "sheet", "traces"]
            .map(|folder| (folder, &world[..])),
    ) {
        for (path, code) in sources(&repository().join(folder).join("src")) {
            let found = forbidden.iter().find(|&word| code.contains(word));
            assert!(found.is_none() || path.ends_with("tests.rs"), "{path:?} has {found:?}");
        }
    }
}

#[test]
fn recording_adds_no_crate_and_no_feature_to_one_of_another_s() {
    let fixture = Fixture::library("plain", "");
    let tree = |flags: &str| {
        let mut command =
            fixture.command(env!("CARGO"), &format!("tree --prefix none {flags} --format"));
        let lines = Output::of(command.arg("{p} {f}")).success().stdout;
        let without_our_features = |line: &str| match line.starts_with("p2vlmc") {
            true => line.split(' ').next().unwrap().to_owned(),
            false => line.replace(" (*)", ""),
        };
        BTreeSet::from_iter(lines.lines().map(without_our_features))
    };
    assert_eq!(tree("--features p2vlmc/trace"), tree(""));
}
