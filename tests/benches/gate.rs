//! How often `diff` gives each verdict, on changes whose right verdict is known.
//!
//! The parts are `cases`, `lookalikes`, `handler` and `upgrades`. `P2VLMC_SEEDS` sets how many seeds the first three have.

mod support;

use p2vlmc_tests::{Fixture, Output, repository};
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeSet;
use support::{run_parts, table};

const CASES: &str = "moved_worst_case reshuffled_blowup reshuffled_panic heavy_doubled fourfold_rare hash_order flat_reshuffled";
const LOOKALIKES: &str = "hash_rekeyed heavy_reshuffled rare_mode_reshuffled swapped_draws";
const HANDLER_CHANGES: [&str; 5] = ["clone_all", "twice", "clone_one", "harmless", "contains"];
/// Each crate, with a version before a change that made it faster, and one after.
const UPGRADES: [(&str, [&str; 2]); 11] = [
    ("adler", ["0.2.2", "0.2.3"]),
    ("base64", ["0.8.0", "0.9.0"]),
    ("num-bigint", ["0.4.4", "0.4.5"]),
    ("pulldown-cmark", ["0.8.0", "0.10.3"]),
    ("roxmltree", ["0.10.1", "0.11.0"]),
    ("semver", ["0.11.0", "1.0.0"]),
    ("strsim", ["0.10.0", "0.11.0"]),
    ("textwrap", ["0.6.0", "0.7.0"]),
    ("toml", ["0.8.23", "0.9.0"]),
    ("unicode-segmentation", ["1.6.0", "1.7.1"]),
    ("uuid", ["0.8.2", "1.0.0"]),
];

fn main() {
    run_parts(&[
        ("cases", || cases("Changes that are hard to judge", CASES)),
        ("lookalikes", || cases("Unchanged costs that can look like regressions", LOOKALIKES)),
        ("handler", handler),
        ("upgrades", upgrades),
    ]);
}

/// Judges `changes` for each seed. Each core has a command of its own with several jobs, so all are always busy.
fn over_seeds(title: &str, changes: impl Fn(u64) -> Vec<(&'static str, Value)> + Sync) {
    let seeds: u64 = std::env::var("P2VLMC_SEEDS").map_or(100, |count| count.parse().unwrap());
    let logged = |seed| {
        changes(seed).into_iter().inspect(|(change, judged)| {
            eprintln!(
                "{change}, seed {}: {} {}",
                judged["seed"], judged["verdict"], judged["findings"]
            )
        })
    };
    let all: Vec<_> = (1..=seeds).par_bridge().flat_map_iter(logged).collect();
    table(title, "Change | Regressed | Unclear | No regression");
    for change in BTreeSet::from_iter(all.iter().map(|own| own.0)) {
        let count = |verdict: &str| {
            all.iter().filter(|own| own.0 == change && own.1["verdict"] == verdict).count()
        };
        println!(
            "| `{change}` | {} | {} | {} |",
            count("regressed"),
            count("unclear"),
            count("passed")
        );
    }
}

fn cases(title: &str, names: &'static str) {
    let fixture = Fixture::using("gate");
    fixture.run("build -o built").success();
    over_seeds(title, |seed| {
        let judge = |name| {
            let diff = |words: &str| {
                fixture
                    .p2vlmc(&format!("diff {name} --built built --json {words} {name}-{seed}.json"))
            };
            Output::of(&mut diff(&format!("--seed {seed} --jobs 2 --save"))).success();
            (name, Output::of(diff("--jobs 3 --against").env("AFTER", "1")).json())
        };
        names.split(' ').map(judge).collect()
    });
}

fn handler() {
    let fixture = Fixture::using("handler");
    fixture.run("build -o old").success();
    for change in HANDLER_CHANGES {
        fixture.run(&format!("build -o {change} --features {change}")).success();
    }
    over_seeds("A request's handler", |seed| {
        let diff = |words: String| {
            fixture.run(&format!("diff orders --json --jobs 1 {words} {seed}.json")).json()
        };
        diff(format!("--built old --seed {seed} --save"));
        HANDLER_CHANGES.map(|change| (change, diff(format!("--built {change} --against")))).to_vec()
    });
}

/// Through `--base`, in a repository whose two commits differ only in their versions.
fn upgrades() {
    let source = std::fs::read_to_string(repository().join("tests/fixtures/upgrades.rs")).unwrap();
    let fixture = Fixture::library("upgrades", &source);
    let git = |words: &str| {
        Output::of(
            &mut fixture
                .command("git", &format!("-c user.name=a -c user.email=a@example.com {words}")),
        )
        .success()
    };
    git("init");
    let manifest = std::fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    for (side, tag) in ["slow", "fast"].into_iter().enumerate() {
        let versions = UPGRADES.map(|(name, versions)| format!("{name} = '={}'\n", versions[side]));
        fixture.write(
            "Cargo.toml",
            &manifest.replace("[workspace]", &(versions.concat() + "[workspace]")),
        );
        fixture.cargo("generate-lockfile").success();
        for words in ["add --all", "commit --message versions", &format!("tag {tag}")] {
            git(words);
        }
    }
    let judge = |today: &str, base: &str| {
        git(&format!("checkout {today}"));
        let output = fixture.run(&format!("diff --base {base} --json"));
        assert!(output.status != Some(1), "{}", output.stderr);
        eprintln!("{}", output.stdout);
        output.json_lines()
    };
    let in_words = |judged: &Value| {
        let growth = |cost: &Value| {
            let of = |at: &str| {
                100.0
                    * (cost[at]["after"].as_f64().unwrap() / cost[at]["before"].as_f64().unwrap()
                        - 1.0)
            };
            format!(
                "{} {:+.0}%, tail {:+.0}%",
                cost["cost"].as_str().unwrap(),
                of("mean"),
                of("tail")
            )
        };
        let is_shown = |cost: &&Value| {
            cost["cost"] == "instructions"
                || cost["mean"]["regressed"] == true
                || cost["tail"]["regressed"] == true
        };
        let costs =
            Vec::from_iter(judged["costs"].as_array().unwrap().iter().filter(is_shown).map(growth));
        format!("{}: {}", judged["verdict"].as_str().unwrap(), costs.join("; "))
    };
    table("Published crates", "Workload | Versions | The upgrade | Its reverse");
    for ((upgrade, reverse), (_, [slow, fast])) in
        judge("fast", "slow").iter().zip(judge("slow", "fast")).zip(UPGRADES)
    {
        println!(
            "| `{}` | {slow}, {fast} | {} | {} |",
            upgrade["workload"].as_str().unwrap(),
            in_words(upgrade),
            in_words(&reverse)
        );
    }
}
