//! The gate, against a git revision.

use p2vlmc_tests::{Fixture, Output};

const SOURCE: &str = r#"use p2vlmc::prelude::*;

fn index(text: &str) -> usize {
    let mut words: Vec<&str> = text.split(' ').collect();
    words.sort();
    helper::weight() * words.len()
}

#[workload(files = "corpus/*")]
fn documents(text: &str) -> usize {
    index(text)
}
"#;

fn git(fixture: &Fixture, words: &str) -> String {
    let words = format!("-C repository -c user.name=a -c user.email=a@example.com {words}");
    Output::of(&mut fixture.command("git", &words)).success().stdout
}

/// The crate has a dependency outside its repository, and a corpus and a lock file that git ignores.
#[test]
fn a_revision_is_built_apart_and_judged_on_todays_files() {
    let package = |name: &str, rest: &str| {
        format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}\n[workspace]")
    };
    let dependencies = "[dependencies]\np2vlmc.path = 'RUNTIME'\nhelper.path = '../helper'";
    let fixture = Fixture::with_files(&[
        ("helper/Cargo.toml", &package("helper", "")),
        ("helper/src/lib.rs", "pub fn weight() -> usize { 2 }"),
        ("repository/Cargo.toml", &package("revised", dependencies)),
        ("repository/.gitignore", "corpus\nCargo.lock"),
        ("repository/src/lib.rs", SOURCE),
    ]);
    std::fs::rename(fixture.path("Cargo.lock"), fixture.path("repository/Cargo.lock")).unwrap();
    for size in 1..9 {
        fixture.write(&format!("repository/corpus/{size}"), &"so many words ".repeat(99 * size));
    }
    let diff =
        |words: &str| fixture.run(&format!("diff --manifest-path repository/Cargo.toml {words}"));
    diff("--base HEAD").fails_saying(&["needs a git repository"]);
    for words in ["init", "add --all", "commit --message first"] {
        git(&fixture, words);
    }
    diff("--base nowhere").fails_saying(&["no commit `nowhere`", "shallow"]);

    let slower = "words.sort();\n    std::hint::black_box(text.to_uppercase().replace('O', \"0\").repeat(9));";
    fixture.edit("repository/src/lib.rs", "words.sort();", slower);
    git(&fixture, "add --all");
    let judged = diff("--base HEAD --json --flamegraph grown.svg").exits(3).json();
    let (line, hit) = (&judged["lines"][0], &judged["worst_hit"]);
    assert!(
        line["line"] == 6 && line["before"] == 0.0 && line["calls"][0].to_string().contains("str"),
        "{judged}"
    );
    assert!(hit["cost"] == "allocations" && hit["before_is_exact"] == true, "{judged}");
    assert!(std::fs::read_to_string(fixture.path("grown.svg")).unwrap().contains("to_uppercase"));
    assert_eq!(git(&fixture, "status --short"), "M  src/lib.rs\n");

    git(&fixture, "commit --message second");
    assert_eq!(diff("--base HEAD --json").success().json()["verdict"], "passed");
}

#[test]
#[ignore = "needs actionlint"]
fn the_recipe_for_github_is_a_valid_workflow() {
    let page = std::fs::read_to_string(p2vlmc_tests::repository().join("docs/ci.md")).unwrap();
    let fixture = Fixture::empty();
    fixture.write("cost.yml", page.split("```yaml").nth(1).unwrap().split("```").next().unwrap());
    Output::of(&mut fixture.command("actionlint", "cost.yml")).success();
}
