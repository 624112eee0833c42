//! `build`, `sample --shard` and `merge`.

use p2vlmc_tests::{Fixture, Output};

const SOURCE: &str = r#"
use p2vlmc::prelude::*;

const LONGEST: u32 = 3000;

#[trace_locations]
fn walk(rng: &mut RunRng, length: u32) -> Result<(), ()> {
    for _ in 0..length {
        if rng.random_bool(0.3) {
            cost!("bytes", rng.random_range(1..4));
        }
    }
    assert!(length % 97 != 0, "length {length}");
    if length % 13 == 0 { Err(()) } else { Ok(()) }
}

#[workload]
fn walks(rng: &mut RunRng) -> Result<(), ()> {
    let length = rng.random_range(0..LONGEST);
    observe!("odd", length % 2 == 1);
    walk(rng, length)
}
"#;

/// With enough steps that `fit` looks for contexts in only a part of them.
#[test]
fn shards_from_one_build_give_what_one_machine_does() {
    let fixture = Fixture::library("sharded", SOURCE);
    let alone = fixture.json("sample --runs 2000 --seed 9 --dir alone");
    fixture.run("build -o built").success();
    std::fs::rename(fixture.path("src"), fixture.path("elsewhere")).unwrap();
    for (shard, folder) in [(3, "a"), (1, "b"), (2, "a")] {
        let words =
            format!("sample --built built --runs 2000 --seed 9 --shard {shard}/3 --dir {folder}");
        let mut command = fixture.command(fixture.path("built/cargo-p2vlmc"), &words);
        Output::of(command.env_clear()).success();
    }
    assert_eq!(fixture.json("merge a b --dir merged"), alone);

    let answers = ["fit", "dist --cost bytes", "hotspots --tail 0.9", "properties -o table.csv"];
    let [alone, merged] = ["alone", "merged"].map(|folder| {
        let mut answers = answers.map(|command| fixture.json(&format!("{command} --dir {folder}")));
        answers[2]["time"].take();
        (answers, std::fs::read(fixture.path("table.csv")).unwrap())
    });
    assert_eq!(alone.0, merged.0);
    assert!(alone.1 == merged.1);
}

#[test]
fn shards_that_do_not_belong_together_are_refused() {
    let fixture = Fixture::library("missharded", SOURCE);
    let sample = |flags: &str| fixture.run(&format!("sample {flags}")).success();
    let merge = |folders: &str| fixture.run(&format!("merge {folders} --dir merged"));
    sample("--runs 3 --shard 2/4 --dir two");
    merge("two").fails_saying(&["3 shards are missing: 1/4, 3/4, 4/4"]);
    merge("two two").fails_saying(&["shard 2/4 is there twice"]);
    merge("two nowhere").fails_saying(&["nowhere is not a folder"]);
    fixture.run("fit --dir two").fails_saying(&["only shards", "merge"]);
    fixture.run("sample --shard 1/2").fails_saying(&["needs `--runs`"]);
    fixture.run("sample --runs 9 --shard 0/2").exits(2);
    for (folder, flags, difference) in [
        ("seed", "--runs 3 --shard 1/4 --seed 2", "seeds, 2 and 1"),
        ("runs", "--runs 8 --shard 1/4", "numbers of runs, 8 and 3"),
        ("count", "--runs 3 --shard 1/3", "numbers of shards, 3 and 4"),
        ("limit", "--runs 3 --shard 1/4 --max-steps 9", "limits"),
    ] {
        sample(&format!("{flags} --dir {folder}"));
        merge(&format!("two {folder}")).fails_saying(&[difference]);
    }

    // The first shard has no run.
    ["1/4", "3/4", "4/4"]
        .into_iter()
        .for_each(|shard| drop(sample(&format!("--runs 3 --shard {shard} --dir rest"))));
    assert_eq!(fixture.json("merge two rest --dir whole"), fixture.json("sample --runs 3"));

    fixture.edit("src/lib.rs", "3000", "3001");
    sample("--runs 3 --shard 4/4 --dir rest");
    merge("two rest").fails_saying(&["different builds"]);
    assert!(!fixture.path("merged/missharded.lib.missharded.walks").exists());
}
