//! The attributes and macros, on every construct of the language.

mod cases;
mod dormant;
mod errors;
mod generated;
mod recording;

use p2vlmc_tests::{Fixture, repository};
use std::fs;
use std::path::Path;

/// A copy of a folder in `tests/fixtures`, with each Rust file passed through `edit`.
fn copy_of(name: &str, edit: fn(&str) -> String) -> Fixture {
    let root = repository().join("tests/fixtures").join(name);
    let fixture = Fixture::with_files(&[]);
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            let text = fs::read_to_string(&path).unwrap();
            let is_rust = path.extension().is_some_and(|extension| extension == "rs");
            let name = path.strip_prefix(&root).ok().and_then(Path::to_str).unwrap();
            fixture.write(name, &if is_rust { edit(&text) } else { text });
        }
    }
    fixture
}

/// The source with no `#[trace_locations]`, and everything else on the same line and column.
fn without_marks(source: &str) -> String {
    let mark = "#[trace_locations]";
    source.replace(mark, &" ".repeat(mark.len()))
}
