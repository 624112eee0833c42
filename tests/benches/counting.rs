//! The counter beside native runs and callgrind.

mod support;

use p2vlmc_recorder::{Counter, Order, WantedStacks};
use p2vlmc_tests::{Fixture, callgrind};
use p2vlmc_traces::{Inputs, Limits};
use support::{best_of, children_cpu, own_cpu, table, usage};

/// Each with the runs that take about a second.
const WORKLOADS: [(&str, u64); 8] = [
    ("tiny", 4_000_000),
    ("sorting", 400_000),
    ("hashing", 80_000),
    ("tree", 100_000),
    ("formatting", 50_000),
    ("parsing", 20_000),
    ("dispatch", 30_000),
    ("long_sort", 60),
];
/// Callgrind does this part of the runs, and its time for them is scaled up.
const CALLGRIND_PART: u64 = 10;
const TRIES: usize = 3;

fn main() {
    table(
        "CPU on one job, with the making of the inputs",
        "Workload | Instructions in a run | Of callgrind's | Counting, times native | Times faster than callgrind | All of `sample`, likewise | Its memory",
    );
    let fixture = Fixture::using("counting");
    for (name, runs) in WORKLOADS {
        let (_, plain) = fixture.workload(name);
        let workload = (&*plain.executable, &*plain.test);
        let native = best_of(TRIES, || {
            let mut command = fixture.command(&plain.executable, "--exact");
            usage(command.arg(&plain.test).env("P2VLMC_ONE_RUN", format!("1:0..{runs}")))
        });
        let [start_up, some] = [0, runs / CALLGRIND_PART]
            .map(|runs| usage(&mut callgrind::command(&fixture, workload, runs, "")).cpu);
        let theirs = start_up + (some - start_up) * CALLGRIND_PART as f64;

        let count = |runs| {
            let mut counter = Counter::start(&plain, &Inputs::Seeded(1), Limits::DEFAULT).unwrap();
            let order = Order { runs: 0..runs, doubtful: &[], stacks: WantedStacks::None };
            counter.count(&order, 1, |_| ()).unwrap().counted.instructions
        };
        let timed = |_| {
            let before = children_cpu() + own_cpu();
            count(runs);
            children_cpu() + own_cpu() - before
        };
        let counting = (0..TRIES).map(timed).fold(f64::INFINITY, f64::min);

        fixture.run(&format!("build {name} -o built")).success();
        let words = format!("sample --built built --runs {runs} -j1");
        let sample = best_of(TRIES, || usage(&mut fixture.p2vlmc(&words)));
        let judged = (runs / CALLGRIND_PART).min(200);
        let truth: u64 =
            callgrind::count(&fixture, workload, judged).iter().map(|run| run.all).sum();
        let ours = count(judged);
        println!(
            "| `{name}` | {} | {:.3} | {:.2} | {:.0} | {:.0} | {:.0} MB |",
            ours / judged,
            ours as f64 / truth as f64,
            counting / native.cpu,
            theirs / counting,
            theirs / sample.cpu,
            sample.megabytes
        );
    }
}
