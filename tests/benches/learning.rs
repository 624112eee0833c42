//! The speed of `import` and `fit`: beside PyPI's `vlmc`, and as the input grows.
//!
//! `P2VLMC_PYTHON` names a Python that has `vlmc` 0.3.0.

mod support;

use p2vlmc::prelude::*;
use p2vlmc_tests::{Fixture, paper, python, repository};
use support::{Usage, best_of, table, usage};

fn main() {
    support::run_parts(&[("peer", beside_the_peer), ("growth", growth), ("large", large)]);
}

/// Each letter depends on up to three before it.
fn sequence(letters: usize, length: usize, run: u64) -> String {
    let (rng, mut recent) = (&mut RunRng::new(7, run), [0; 3]);
    let mut next = || {
        let likeliest = if recent[0] == 0 { recent[1] + recent[2] } else { recent[0] + 1 };
        let letter =
            if rng.random_bool(0.5) { likeliest % letters } else { rng.random_range(0..letters) };
        recent = [letter, recent[0], recent[1]];
        [(b'a' + letter as u8) as char, ' ']
    };
    (0..length).flat_map(|_| next()).chain(['\n']).collect()
}

fn import_and_fit(fixture: &Fixture, flags: &str) -> Usage {
    best_of(5, || {
        usage(&mut fixture.p2vlmc("import t traces.txt -j1"))
            .then(usage(&mut fixture.p2vlmc(&format!("fit t -j1 {flags}"))))
    })
}

fn beside_the_peer() {
    table(
        "`import` and `fit --cutoff 12`, one thread",
        "Traces | CPU | Memory | `vlmc`  | Its memory | Times faster",
    );
    let programs = paper::TABLE_1
        .iter()
        .map(|&(name, program)| (format!("{name}, 100,000 runs"), paper::traces(100_000, program)));
    let sequences = [2, 4, 20].map(|letters| {
        (format!("5 million of {letters} letters"), sequence(letters, 5_000_000, 0))
    });
    for (name, text) in programs.chain(sequences) {
        let fixture = Fixture::empty();
        fixture.write("traces.txt", &text);
        let ours = import_and_fit(&fixture, "--cutoff 12");
        let mut command = fixture.command(python(), "");
        command.arg(repository().join("tests/peers/fit_vlmc.py")).arg("traces.txt");
        let once = usage(&mut command);
        let theirs = if once.cpu < 5.0 { best_of(3, || usage(&mut command)) } else { once };
        println!(
            "| {name} | {:.3} s | {:.0} MB | {:.2} s | {:.0} MB | {:.0} |",
            ours.cpu,
            ours.megabytes,
            theirs.cpu,
            theirs.megabytes,
            theirs.cpu / ours.cpu
        );
    }
}

fn growth() {
    table(
        "Ten times the input, one thread",
        "Traces | Flags | CPU | Ten times as much | Time ratio | Memory ratio",
    );
    let fibonacci = |length: usize| {
        let (mut shorter, mut word) = ("a ".to_owned(), "a b ".to_owned());
        while word.len() < 2 * length {
            (shorter, word) = (word.clone(), word + &shorter);
        }
        word[..2 * length].to_owned()
    };
    type Traces<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, &str, Traces); 7] = [
        ("Quick Sort, 100,000 runs", "--cutoff 12", &|times| {
            paper::traces(100_000 * times as u64, paper::TABLE_1[4].1)
        }),
        ("1,000 runs of 500 letters", "--cutoff 12", &|times| {
            (0..1000).map(|run| sequence(4, 500 * times, run)).collect()
        }),
        ("500,000 letters", "--cutoff 12", &|times| sequence(4, 500_000 * times, 0)),
        ("`a b` 250,000 times", "--cutoff 2", &|times| "a b ".repeat(250_000 * times)),
        ("500,000 of a Fibonacci word", "--cutoff 2", &|times| fibonacci(500_000 * times)),
        ("200 loops of up to 5,000", "--cutoff 2", &|times| {
            (0..200)
                .map(|run| "a b ".repeat(RunRng::new(3, run).random_range(1..2500) * times) + "\n")
                .collect()
        }),
        ("the same, then 20 letters", "--cutoff 2", &|times| {
            let run = |run| {
                "x y ".repeat(RunRng::new(3, run).random_range(1..2500) * times)
                    + &sequence(4, 20, run)
            };
            (0..200).map(run).collect()
        }),
    ];
    for (name, flags, text) in cases {
        let [small, large] = [1, 10].map(|times| {
            let fixture = Fixture::empty();
            fixture.write("traces.txt", &text(times));
            import_and_fit(&fixture, flags)
        });
        let (time, memory) = (large.cpu / small.cpu, large.megabytes / small.megabytes);
        println!(
            "| {name} | `{flags}` | {:.3} s | {:.3} s | {time:.1} | {memory:.1} |",
            small.cpu, large.cpu
        );
    }
}

fn large() {
    table("Large samples, every core", "Workload | Steps | Command | Wall | CPU | Memory");
    let fixture = Fixture::bench_programs();
    let answers =
        ["fit", "dist", "hotspots --tail 0.99", "export --format drn -o chain.drn", "report"];
    for (name, runs, commands) in [
        ("quick_sort", 1_000_000, &["fit --alpha 1"][..]),
        ("insertion_sort", 12_000_000, &answers[..1]),
        ("quick_sort_1000", 32_000, &answers),
        ("merge_sort_1000", 24_500, &answers[..1]),
        ("json_parser", 180_000, &answers),
        ("regex_matcher", 13_500, &answers),
    ] {
        let steps = fixture.json(&format!("sample {name} --runs {runs} -F realistic"))["steps"]
            .as_f64()
            .unwrap();
        for command in commands {
            let Usage { wall, cpu, megabytes } =
                usage(&mut fixture.p2vlmc(&format!("{command} {name}")));
            println!(
                "| `{name}` | {steps:.1e} | `{command}` | {wall:.1} s | {cpu:.1} s | {megabytes:.0} MB |"
            );
        }
    }
}
