//! Which edits make a sample stale.

use crate::sample_file;
use p2vlmc_tests::Fixture;

const SOURCE: &str = "use p2vlmc::prelude::*;
const RARE: u32 = 995;
fn helper(n: u32) -> u32 { n % 7 }

#[trace_locations]
pub fn unrelated(n: u32) -> u32 { n + 1 }

#[trace_locations]
fn count(n: u32) -> u32 {
    let mut sum = 0;
    for i in 0..helper(n) { sum += i }
    if n > RARE { cost!(\"rare\", 1) }
    sum
}

#[workload]
fn counts(rng: &mut RunRng) -> u32 { count(rng.random_range(0..1000)) }
";

fn fitted(package: &str) -> Fixture {
    let fixture = Fixture::library(package, SOURCE);
    fixture.run("run --runs 2000").success();
    fixture
}

#[test]
fn an_edit_that_bears_on_the_runs_is_noticed() {
    let fixture = fitted("edited");
    let earlier = sample_file(&fixture);
    for (old, new, reason) in [
        ("sum += i", "sum += 2 * i", "`count` in src/lib.rs has changed"),
        ("0..1000", "0..1001", "the workload's code has changed"),
        ("n % 7", "n % 8", "goes from src/lib.rs:11"),
        ("995", "990", "goes from src/lib.rs:1"),
        ("fn counts", "fn renamed", "that workload is gone"),
    ] {
        fixture.edit("src/lib.rs", old, new);
        fixture.run("compare counts").fails_saying(&["`counts` is stale", reason]);
        fixture.write("src/lib.rs", SOURCE);
    }
    assert!(sample_file(&fixture) == earlier);
}

#[test]
fn other_edits_change_nothing() {
    let fixture = fitted("tidied");
    let before = fixture.json("compare");
    fixture.edit(
        "src/lib.rs",
        "fn helper",
        "\n\n#[trace_locations]\npub fn added() { cost!(\"new\", 1) }\nfn helper",
    );
    fixture.edit("src/lib.rs", "let mut sum = 0;", "// From nothing.\nlet mut sum =\n0;");
    fixture.edit("src/lib.rs", "fn count(", "/// Adds up.\nfn count(");
    fixture.edit("src/lib.rs", "n + 1", "if n > 0 { n } else { 1 }");
    assert_eq!(fixture.json("compare"), before);

    let messages = fixture.run("fit").success().stderr;
    assert!(messages.contains("may be stale: src/lib.rs has changed"), "{messages}");
}
