//! Workloads over files.

use p2vlmc_tests::Fixture;
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;

/// Each workload takes a step for each byte, and fails on a `!`.
const SOURCE: &str = "use p2vlmc::prelude::*;
#[trace_locations]
fn step() {}

fn read(input: &[u8]) -> Result<(), ()> {
    input.iter().for_each(|_| step());
    if input.contains(&b'!') { Err(()) } else { Ok(()) }
}

#[workload(files = \"corpus/**/*.txt\")]
fn texts(input: &str) -> Result<(), ()> { read(input.as_bytes()) }

#[workload(files = \"./corpus/**\")]
fn everything(input: &[u8]) -> Result<(), ()> { read(input) }
";

#[test]
fn each_matching_file_is_one_run() {
    let fixture = Fixture::library("odd_corpus", SOURCE);
    fixture.run("sample texts").fails_saying(&["no file matches `corpus/**/*.txt`"]);
    for (path, text) in [
        ("corpus/empty.txt", ""),
        ("corpus/a/b/deep.txt", "12"),
        ("corpus/folder.txt/[é] *?\n.txt", "123!"),
        ("corpus/other.bin", "12345678"),
        ("corpus/.hidden.txt", "left out"),
        ("corpus/.git/inside.txt", "left out"),
    ] {
        fixture.write(path, text);
    }
    symlink("..", fixture.path("corpus/a/loop")).unwrap();

    let output = fixture.run("sample texts --runs 1000 --json").success();
    assert!(output.stderr.contains("each of its files once"), "{}", output.stderr);
    let sampled = output.json();
    assert_eq!([&sampled["runs"], &sampled["steps"]], [3, 6]);
    assert_eq!(sampled["failures"][0]["files"], json!(["corpus/folder.txt/[é] *?\n.txt"]));
    assert!(sampled["unseen_below"].is_null());

    fs::write(fixture.path("corpus/binary.txt"), b"\xff").unwrap();
    fixture.run("sample texts").fails_saying(&["run 1 (corpus/binary.txt)", "take `&[u8]`"]);
    let sampled = fixture.json("sample everything");
    assert_eq!([&sampled["runs"], &sampled["steps"]], [5, 15]);

    symlink("nowhere", fixture.path("corpus/broken")).unwrap();
    fixture.run("sample everything").fails_saying(&["cannot read", "corpus/broken"]);
    fs::remove_file(fixture.path("corpus/broken")).unwrap();

    // Some file systems allow no such name.
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9");
    if fs::write(fixture.path("corpus").join(name), "").is_ok() {
        fixture.run("sample everything").fails_saying(&["corpus/caf", "rename it"]);
    }
}

#[test]
fn compare_holds_files_out_and_notices_a_change() {
    let fixture = Fixture::library("changing_corpus", SOURCE);
    for file in 0..60 {
        fixture.write(&format!("corpus/{file}.txt"), &format!("{file:0$}", 2 + file % 3));
    }
    let comparison = fixture.json("run texts");
    assert_eq!([&comparison["runs"], &comparison["model_runs"]], [30, 30]);

    let assert_stale = |change: &str| {
        assert!(fixture.run("fit").success().stderr.contains(change));
        fixture.run("compare").fails_saying(&["stale", change, "`cargo p2vlmc sample texts --"]);
    };
    fixture.write("corpus/new.txt", "");
    assert_stale("corpus/new.txt is new");
    fs::remove_file(fixture.path("corpus/7.txt")).unwrap();
    assert_stale("corpus/7.txt is gone, with 1 other file");
    fixture.write("corpus/0.txt", "01");
    assert_stale("corpus/0.txt has changed, with 2 other files");
}

#[test]
fn a_file_is_replayed_by_its_name_though_its_number_changes() {
    let fixture = Fixture::library("replayed_corpus", SOURCE);
    [("b/x.txt", "1"), ("c/x.txt", "12"), ("c/y.txt", "123")]
        .iter()
        .for_each(|(path, text)| fixture.write(&format!("corpus/{path}"), text));
    fixture.json("sample texts");
    fixture.write("corpus/a.txt", "12345");
    for run in ["y.txt", "./corpus/c/y.txt", "2", "3 --seed 1"] {
        let replayed = fixture.json(&format!("replay texts --run {run}"));
        assert_eq!(
            (&replayed["costs"]["steps"], &replayed["matches_sample"]),
            (&json!(3), &json!(true))
        );
    }
    assert!(fixture.json("replay texts --run a.txt")["matches_sample"].is_null());
    fixture.run("replay texts --run x.txt").fails_saying(&["corpus/b/x.txt or corpus/c/x.txt"]);
    fixture.run("replay texts --run z.txt").fails_saying(&["not a file of `corpus/**/*.txt`"]);
}
