//! The speed of the simulator, through the command. `care` needs `P2VLMC_REFERENCE_DIR`.

mod support;

mod automata {
    pub mod epidemic;
}

use p2vlmc::prelude::*;
use p2vlmc_tests::{Fixture, Output, repository};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Usage, best_of, table, usage};

fn main() {
    support::run_parts(&[
        ("bridge", bridge),
        ("care", care),
        ("systems", systems),
        ("scale", scale),
        ("equations", equations),
        ("rare", rare),
    ]);
}

fn own(name: &str) -> PathBuf {
    repository().join(format!("automata/models/{name}.xml"))
}

fn automata(fixture: &Fixture, words: &str, model: &Path, more: &[String]) -> Command {
    let mut command = fixture.p2vlmc(&format!("automata {words}"));
    command.arg(model).args(more);
    command
}

fn measure(words: &str, model: &Path, more: &[String]) -> Usage {
    let fixture = Fixture::empty();
    best_of(3, || usage(&mut automata(&fixture, words, model, more)))
}

/// For the car and the ship, when each reached W, B, C and END.
type Times = [[f64; 4]; 2];

/// How long a vehicle takes to its next stage, once it may go.
fn delay(rng: &mut RunRng, vehicle: usize, stage: usize) -> f64 {
    let (least, most) = match stage {
        0 => [(5.0, 10.0), (2.0, 18.0)][vehicle],
        1 => return rng.sample::<f64, _>(rand_distr::Exp1) * [1.0 / 3.0, 1.0 / 7.0][vehicle],
        2 => [(5.0, 10.0), (3.0, 18.0)][vehicle],
        _ => [(10.0, 15.0), (5.0, 10.0)][vehicle],
    };
    least + (most - least) * rng.random::<f64>()
}

/// The bridge as one would simulate it by hand: the earlier of two events, eight times.
fn by_events(rng: &mut RunRng) -> Times {
    let (mut times, mut stages) = (Times::default(), [0; 2]);
    let mut due = [0, 1].map(|vehicle| delay(rng, vehicle, 0));
    for _ in 0..8 {
        let me = usize::from(due[1] < due[0]);
        let (other, now) = (1 - me, due[me]);
        times[me][stages[me]] = now;
        stages[me] += 1;
        due[me] = match (stages[me], stages[other]) {
            (4, _) | (1, 2) => f64::INFINITY,
            (stage, _) => now + delay(rng, me, stage),
        };
        match (stages[me], stages[other]) {
            (2, 1) => due[other] = f64::INFINITY,
            (3, 1) => due[other] = now + delay(rng, other, 1),
            _ => {}
        }
    }
    times
}

/// The same law with no events at all, from knowing that one vehicle goes first and the other second.
fn by_formula(rng: &mut RunRng) -> Times {
    let mut times = Times::default();
    for (vehicle, times) in times.iter_mut().enumerate() {
        times[0] = delay(rng, vehicle, 0);
        times[1] = times[0] + delay(rng, vehicle, 1);
    }
    let first = usize::from(times[1][1] < times[0][1]);
    let (second, clear) = (1 - first, times[first][1] + delay(rng, first, 2));
    if times[second][0] < clear {
        times[second][1] = clear + delay(rng, second, 1);
    }
    (times[first][2], times[second][2]) = (clear, times[second][1] + delay(rng, second, 2));
    for (vehicle, times) in times.iter_mut().enumerate() {
        times[3] = times[2] + delay(rng, vehicle, 3);
    }
    times
}

/// The CPU seconds that this thread has used.
fn own_cpu() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn bridge() {
    const RUNS: u64 = 2_000_000;
    let by_hand = |run: fn(&mut RunRng) -> Times| {
        let (mut wins, mut best) = (0, f64::INFINITY);
        for _ in 0..3 {
            let before = own_cpu();
            let runs = (0..RUNS).map(|index| black_box(run(&mut RunRng::new(1, index))));
            wins = runs.filter(|times| times[0][3] < times[1][3]).count();
            best = best.min((own_cpu() - before) * 1e9 / RUNS as f64);
        }
        assert!((wins as f64 / RUNS as f64 - 0.56866).abs() < 0.002, "it is another bridge");
        best
    };
    let (events, formula) = (by_hand(by_events), by_hand(by_formula));
    table("The bridge, one thread", "What | CPU per run | Of the event loop | Of the formula");
    let row = |what, time: f64| {
        println!("| {what} | {time:.0} ns | {:.1} | {:.1} |", time / events, time / formula)
    };
    row("by hand, an event loop", events);
    row("by hand, a formula", formula);
    let per_run = |words, more: &[String]| {
        measure(&format!("{words} -j1 --runs {RUNS}"), &own("bridge"), more).cpu * 1e9 / RUNS as f64
    };
    row(
        "`check`, all eight steps",
        per_run("check", &["--query=Pr[<=100](<> Car.END && Ship.END)".into()]),
    );
    row("`sample`, with 12 columns as text", per_run("sample --until 100 -o /dev/null", &[]));
}

fn care() {
    const RUNS: u64 = 100_000;
    let Some(folder) = std::env::var_os("P2VLMC_REFERENCE_DIR") else { return };
    let model = PathBuf::from(folder).join("uppaal/care-allbuffers.xml");
    let listed = Output::of(&mut automata(&Fixture::empty(), "check --runs 1 --json", &model, &[]))
        .success()
        .json_lines();
    let query = [format!("--query={}", listed[2]["query"].as_str().unwrap())];
    let [one, two] =
        [1, 2].map(|jobs| measure(&format!("check -j{jobs} --runs {RUNS}"), &model, &query));
    table(
        "`care-allbuffers`, query 3",
        "Runs a second, one thread | Two jobs, times as fast | Memory",
    );
    println!(
        "| {:.0} | {:.2} | {:.0} MB |",
        RUNS as f64 / one.cpu,
        one.wall / two.wall,
        one.megabytes
    );
}

/// The paper's properties: each process's end, and each use's duration.
fn properties(n: u64, using: fn(u64, u64) -> String) -> Vec<String> {
    let ends = (0..n).map(|process| format!("--time=Process({process}).Done"));
    let uses = (0..n * n).map(|index| format!("--duration={}", using(index / n, index % n)));
    ends.chain(uses).chain([format!("--const=N={n}")]).collect()
}

fn systems() {
    const STEPS: u64 = 5_000_000;
    table(
        "Processes and resources: `sample`, one thread",
        "N | Properties | CPU per step | Of N = 5 | With properties of shared variables | Of N = 5 | Memory",
    );
    let forms: [fn(u64, u64) -> String; 2] = [
        |process, resource| format!("uses[{process}][{resource}]"),
        |process, turn| format!("Process({process}).Using && Process({process}).turn == {turn}"),
    ];
    let mut smallest = None;
    for n in [5, 10, 20, 64] {
        let runs = STEPS / (2 * n * n);
        let words = format!("sample -j1 --until 1e6 --runs {runs} -o /dev/null");
        let used = forms.map(|form| measure(&words, &own("resources"), &properties(n, form)));
        let [own, shared] = used.map(|used| used.cpu * 1e9 / (runs * 2 * n * n) as f64);
        let base = *smallest.get_or_insert([own, shared]);
        let (count, memory) = (n + n * n, used[0].megabytes);
        println!(
            "| {n} | {count} | {own:.0} ns | {:.2} | {shared:.0} ns | {:.2} | {memory:.0} MB |",
            own / base[0],
            shared / base[1]
        );
    }
}

fn scale() {
    table("`sample` of the job shop, by size", "Runs | CPU | Two jobs, times as fast | Memory");
    for runs in [100_000, 1_000_000] {
        let [one, two] = [1, 2].map(|jobs| {
            measure(
                &format!("sample -j{jobs} --until 200 --runs {runs} -o table.csv"),
                &own("job-shop"),
                &[],
            )
        });
        println!(
            "| {runs} | {:.2} s | {:.2} | {:.0} MB |",
            one.cpu,
            one.wall / two.wall,
            two.megabytes
        );
    }
}

fn equations() {
    const RUNS: u64 = 20_000;
    let before = own_cpu();
    let still_well = (0..RUNS).map(|run| automata::epidemic::still_well(&mut RunRng::new(1, run)));
    let (mean, by_hand) = (still_well.sum::<f64>() / RUNS as f64, own_cpu() - before);
    let (fixture, checking) =
        (Fixture::empty(), format!("check --json -j1 --runs {RUNS} --query E[<=150](min:well)"));
    let found = Output::of(&mut automata(&fixture, &checking, &own("epidemic"), &[]))
        .success()
        .json()["estimate"]
        .as_f64()
        .unwrap();
    assert!((found - mean).abs() < 0.005, "it is another epidemic: {found}, not {mean}");

    table(
        "An epidemic with a lockdown, one thread",
        "What | CPU per run | Of the integration by hand",
    );
    let sampling =
        format!("sample -j1 --runs {RUNS} --until 150 --time City.Closed --value well -o runs.csv");
    let [sampled, checked] =
        [sampling, checking].map(|words| measure(&words, &own("epidemic"), &[]).cpu);
    for (what, cpu) in
        [("by hand", by_hand), ("`sample`", sampled), ("`check`, following `min: well`", checked)]
    {
        println!("| {what} | {:.1} µs | {:.1} |", 1e6 * cpu / RUNS as f64, cpu / by_hand);
    }
}

fn rare() {
    const SEEDS: u64 = 20;
    let (fixture, exact, start) =
        (Fixture::empty(), 1.0 / (2f64.powi(30) - 1.0), std::time::Instant::now());
    let ratios = Vec::from_iter((1..=SEEDS).map(|seed| {
        let words = format!("check --rare --json --seed {seed}");
        let found =
            Output::of(&mut automata(&fixture, &words, &own("queue"), &[])).success().json();
        [&found["estimate"], &found["interval"][0], &found["interval"][1]]
            .map(|own| own.as_f64().unwrap() / exact)
    }));
    table(
        "An overflow with a chance of 9.3e-10",
        "Seeds | Within a factor of 1.5 | Interval held | Time for each",
    );
    println!(
        "| {SEEDS} | {} | {} | {:.1} s |",
        ratios.iter().filter(|own| (1.0 / 1.5..1.5).contains(&own[0])).count(),
        ratios.iter().filter(|own| own[1] <= 1.0 && 1.0 <= own[2]).count(),
        start.elapsed().as_secs_f64() / SEEDS as f64
    );
}
