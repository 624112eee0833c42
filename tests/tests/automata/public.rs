//! Public models, against the results that are known for them.

use crate::{answer, estimate, expect};
use p2vlmc_automata::{Answer, Cell, Error, Model, Property, Settings};
use p2vlmc_tests::{Fixture, Output};
use std::path::PathBuf;

fn folder() -> PathBuf {
    PathBuf::from(std::env::var_os("P2VLMC_REFERENCE_DIR").expect("P2VLMC_REFERENCE_DIR is set"))
        .join("uppaal")
}

fn public(name: &str, constants: &[(&str, &str)]) -> Model {
    Model::with_constants(
        &std::fs::read_to_string(folder().join(format!("{name}.xml"))).unwrap(),
        constants,
    )
    .unwrap()
}

/// Asserts that our interval meets a published one.
#[track_caller]
fn meets(model: &Model, query: &str, runs: u64, [low, high]: [f64; 2]) {
    let ours = estimate(model, query, runs);
    assert!(
        ours.interval[0] <= high && low <= ours.interval[1],
        "{query}: {ours:?}, not {low}..{high}"
    );
}

#[test]
#[ignore = "needs the public models"]
fn every_model_runs_or_is_refused_by_name() {
    let files = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let models: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "xml")).collect();
    assert_eq!(models.len(), 16);
    let fixture = Fixture::empty();
    for path in models {
        let run = |words| Output::of(fixture.p2vlmc(words).arg(&path));
        match path.file_stem().unwrap().to_str().unwrap() {
            "ClientServer" => {
                run("automata check").fails_saying(&["spawning", "line 38 of the file"])
            }
            "bridge" => assert_eq!(
                run("automata sample --runs 99 --until 99 -o t.csv --json").success().json()["steps"],
                792
            ),
            _ => assert!(
                run("automata check --json --runs 200")
                    .success()
                    .json_lines()
                    .iter()
                    .any(|line| line["runs"].is_u64())
            ),
        }
    }
}

#[test]
#[ignore = "needs the public models"]
fn uppaals_answers_to_mitl_are_met() {
    let model = public("../uppaal-ode-mitl/ptp-mitl", &[]);
    let (always, never) = ([0.990015, 1.0], [0.0, 0.00998451]);
    let [sixth, seventh, eighth] =
        [0.0968625, 0.905545, 0.968855].map(|own| [own - 0.009, own + 0.009]);
    let stored = [
        always, always, always, always, never, sixth, seventh, eighth, always, always, never, never,
    ];
    assert_eq!(model.queries().len(), stored.len());
    for (query, stored) in model.queries().iter().zip(stored) {
        meets(&model, &query.to_string(), 4000, stored);
    }
}

#[test]
#[ignore = "needs the public models"]
fn exact_results_are_met() {
    let dice = [
        ("fairvalue", 3.5),
        ("badvalue", 4.216666666666667),
        ("simvalue", 3.5),
        ("normalized", 0.0),
    ];
    dice.iter().for_each(|(name, mean)| {
        expect(&public("dice", &[]), &[(&format!("E[<=2](max: {name})"), *mean)])
    });
    expect(
        &public("ex-proba1", &[]),
        &[
            ("Pr[<=10](<> Foo.D22)", 0.2499546),
            ("Pr[#<=3](<> Foo.D22)", 0.25),
            ("Pr[#<=2](<> Foo.D22)", 0.0),
        ],
    );
    for (name, chance) in [("A", 0.36), ("B", 0.24), ("C", 0.24), ("D", 0.16)] {
        expect(&public("ex-proba2", &[]), &[(&format!("Pr[#<=4](<> Foo.{name})"), chance)]);
    }
}

#[test]
#[ignore = "needs the public models"]
fn results_of_independent_simulators_are_met() {
    let around = |value: f64, error: f64| [value - 2.0 * error, value + 2.0 * error];
    let trains = public("train-gate-stat", &[]);
    let crossing = [0.58398, 0.84104, 0.93533, 0.97174, 0.98656, 0.99329];
    for (i, alone) in [0.38942, 0.45523, 0.46493, 0.4635, 0.46122, 0.46102].into_iter().enumerate()
    {
        meets(
            &trains,
            &format!("Pr[<=100](<> Train({i}).Cross)"),
            50_000,
            around(crossing[i], 0.00035),
        );
        let others = format!("forall (j : id_t) j != {i} imply Train(j).Stop");
        meets(
            &trains,
            &format!("Pr[<=100](<> Train({i}).Cross and {others})"),
            50_000,
            around(alone, 0.00035),
        );
    }
    meets(
        &trains,
        "E[<=100](max: sum (i : id_t) Train(i).Stop)",
        100_000,
        around(4.88359, 0.00023),
    );

    let newspaper = public("newspaper", &[]);
    meets(&newspaper, "Pr[<=60](<> Kim.Done)", 100_000, around(0.69213, 0.00023));
    for (reader, mean, error) in [
        ("Jakob", 18.914, 0.003),
        ("Kim", 16.625, 0.002),
        ("Marius", 0.8012, 0.0002),
        ("Peter", 34.358, 0.007),
    ] {
        meets(&newspaper, &format!("E[<=100](max: {reader}.WTime)"), 100_000, around(mean, error));
    }
    let all_done = "Pr[<=100; 100000](<> Jakob.Done && Kim.Done && Marius.Done && Peter.Done)";
    let settings = Settings { alpha: 1e-6, ..Settings::default() };
    let Answer::Probability { mean_time: Some(time), .. } = answer(&newspaper, all_done, settings)
    else {
        panic!()
    };
    assert!(time.interval[0] < 57.996 && 57.996 < time.interval[1], "{time:?}");

    let bridge = public("bridge", &[]);
    expect(
        &bridge,
        &[("Pr[<=100](<> MonitorC.Car)", 0.64435), ("Pr[<=100](<> MonitorEND.Car)", 0.56866)],
    );
    expect(
        &bridge,
        &[
            ("E[<=100](max: !Car.END * t)", 30.6249),
            ("E[<=100](max: (Car.Init || Car.W) * t)", 10.6244),
        ],
    );
}

#[test]
#[ignore = "needs the public models"]
fn uppaals_own_results_are_met() {
    for (f, published) in [
        ("50", [0.847, 0.858]),
        ("70", [0.604, 0.615]),
        ("79", [0.301, 0.312]),
        ("80", [0.0, 0.005]),
    ] {
        meets(&public("schedulability4", &[("f", f)]), "Pr[<=200](<> error)", 30_000, published);
    }
    // The paper does not say for which `f` these are. 80 is the least that meets every deadline.
    let tasks = public("schedulability4", &[("f", "80")]);
    for (task, mean) in [(1, 16.96), (2, 36.96), (3, 63.65)] {
        meets(&tasks, &format!("E[<=200](max: T({task}).r)"), 30_000, [mean - 0.02, mean + 0.02]);
    }

    let care = public("care-allbuffers", &[]);
    let occupation = "sum (i : id_t) sum (j : int[0, queueSize - 1]) orc2services[i][j] != nil";
    meets(&care, &format!("E[<=500](max: {occupation})"), 20_000, [3.7594 - 0.017, 3.7594 + 0.017]);
    let reached = [4, 5, 6, 7].map(|count| Property::Time(format!("({occupation}) >= {count}")));
    let mut counts = [0.0; 4];
    let tally = |cells: &[Cell]| {
        cells
            .iter()
            .enumerate()
            .for_each(|(index, cell)| counts[index % 4] += f64::from(*cell != Cell::Never));
        Ok::<_, Error>(())
    };
    care.sampler(&reached, 500.0, &Settings::default()).unwrap().rows(10_000, tally).unwrap();
    for (ours, theirs) in counts.into_iter().zip([5249.0, 1884.0, 400.0, 58.0]) {
        assert!((ours - theirs).abs() < 4.0 * (ours + theirs).sqrt(), "{counts:?}");
    }
}
