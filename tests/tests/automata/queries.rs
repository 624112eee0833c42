//! What each kind of query answers.

use crate::{answer, error, expect, model, xml};
use p2vlmc_automata::{Answer, Model, Query, Settings};

/// `P` leaves `A` at a uniform time up to 10, and `B` one unit later. Each step costs 3.
const WALK: &str = "clock t, energy; int cost; ;; P() clock x;
    A @invariant x <= 10 && energy' == 2\nB @invariant x <= 1 && energy' == 0\nC
    A -> B @update x = 0, cost += 3\nB -> C @guard x == 1 @update cost += 3 ;; system P;";

#[test]
fn paths_are_judged_under_each_kind_of_bound() {
    expect(
        &model(WALK),
        &[
            ("Pr[<=4](<> P.B)", 0.4),
            ("Pr[<=4]([] !P.C)", 0.7),
            ("Pr[<=99](t <= 2 U P.B)", 0.2),
            ("Pr[<=99](P.A U P.C)", 0.0),
            ("Pr[<=5](P.A U P.B)", 0.5),
            ("Pr[#<=1](<> P.B)", 1.0),
            ("Pr[#<=1](<> P.C)", 0.0),
            ("Pr[energy<=6](<> P.C)", 0.3),
            ("Pr[P.x<=5](<> P.C)", 0.5),
            ("Pr[cost<=5](<> P.C)", 0.0),
            ("Pr[cost<=6](<> P.C)", 1.0),
            ("Pr[<=4](<> P.C given <> P.B)", 0.75),
            ("Pr[<=4](P.A U t >= 3.5 given [] !P.C)", 6.5 / 7.0),
        ],
    );
}

#[test]
fn clocks_are_watched_during_delays_up_to_the_bound() {
    expect(
        &model(WALK),
        &[
            ("Pr[<=99](<> P.A && t > 3 && t < 3.001)", 0.7),
            ("Pr[<=99](<> P.A && energy == 8)", 0.6),
            ("Pr[<=50](<> t >= 50)", 1.0),
            ("Pr[<=50](<> t > 50)", 0.0),
            ("Pr[<=99]([] P.A imply energy - t < 4)", 0.4),
            ("Pr[#<=9](<> t > 1000)", 1.0),
            ("E[<=20](max: t)", 20.0),
            ("Pr[<=20](<> P.A && fabs(fmin(energy, 30) - 9) < 1)", 0.6),
            ("E[<=20](max: P.A * energy)", 10.0),
            ("E[<=20](min: (t <? 3) - (t >? 18))", -18.0),
            ("E[<=20](max: t * (10 - t))", 25.0),
            ("E[<=0.5](max: energy / t)", 2.0),
        ],
    );
}

#[test]
fn curved_expressions_are_drawn_at_a_resolution() {
    let (model, settings) =
        (model(WALK), Settings { resolution: Some(0.01), runs: Some(2000), ..Settings::default() });
    let Answer::Probability { estimate, .. } =
        answer(&model, "Pr[<=9](<> P.A && t * t > 9)", settings)
    else {
        panic!()
    };
    assert!((estimate.value - 0.7).abs() < 0.04, "{estimate:?}");
    let Answer::Simulation { trajectories, .. } =
        answer(&model, "simulate [<=3; 1] {sin(t)}", settings)
    else {
        panic!()
    };
    let curve = &trajectories[0].curves[0];
    assert!(
        curve.len() > 300 && curve.iter().all(|(time, value)| (time.sin() - value).abs() < 1e-12)
    );
    // It is level for the one unit of time in which the clock stands still.
    let Answer::Simulation { trajectories, .. } =
        answer(&model, "simulate [<=20; 1] {sqrt(energy)}", settings)
    else {
        panic!()
    };
    let is_level = |pair: &[(f64, f64)]| pair[0].1 == pair[1].1 && pair[1].0 - pair[0].0 > 0.999;
    assert!(trajectories[0].curves[0].windows(2).any(is_level));
}

#[test]
fn a_brief_curved_condition_is_found_under_any_bound() {
    let (model, settings) = (model(WALK), Settings { runs: Some(3), ..Settings::default() });
    // The first holds for 0.03 units of time, long after the last step. The second never does.
    for (condition, chance) in [("(t - 73.3) * (t - 73.3) < 0.0003", 1.0), ("t * t < -1", 0.0)] {
        for bound in ["<=100", "<=1000000", "#<=5", "t<=500"] {
            let query = format!("Pr[{bound}](<> {condition})");
            let Answer::Probability { estimate, .. } = answer(&model, &query, settings) else {
                panic!()
            };
            assert_eq!(estimate.value, chance, "{query}");
        }
    }
}

#[test]
fn following_a_curve_ends_with_a_run_that_has_no_bound_on_time() {
    let settings = Settings { runs: Some(2), ..Settings::default() };
    let Answer::Probability { estimate, .. } =
        answer(&model(WALK), "Pr[#<=9](<> sin(t) > 2)", settings)
    else {
        panic!()
    };
    assert_eq!(estimate.value, 0.0);
    let Answer::Expectation { estimate, .. } =
        answer(&model(WALK), "E[#<=9](max: t * t)", settings)
    else {
        panic!()
    };
    assert!((1.0..=121.0).contains(&estimate.value), "{estimate:?}");
}

#[test]
fn a_brief_curved_guard_is_found_under_any_bound() {
    let brief = model(
        ";; P() clock x;\nA @rate 1e6\nB\nA -> B @guard (x - 71.5) * (x - 71.5) < 0.01 ;; system P;",
    );
    for bound in ["<=100", "<=10000", "<=1e9", "#<=1"] {
        let (query, settings) =
            (format!("Pr[{bound}](<> P.B)"), Settings { runs: Some(2), ..Settings::default() });
        let Answer::Probability { estimate, .. } = answer(&brief, &query, settings) else {
            panic!()
        };
        assert_eq!(estimate.value, 1.0, "{query}");
    }
}

#[test]
fn a_curved_guard_is_met_late_in_a_run() {
    let late = ";; P() clock x;\nA @invariant x <= 1e15\nB @rate 1\nC
        A -> B @guard x >= 1e15 @update x = 0\nB -> C @guard x * x >= 1e6 ;; system P;";
    let settings = Settings { runs: Some(2), ..Settings::default() };
    let Answer::Probability { estimate, .. } = answer(&model(late), "Pr[#<=2](<> P.C)", settings)
    else {
        panic!()
    };
    assert_eq!(estimate.value, 1.0);
}

#[test]
fn sampling_stops_when_the_interval_is_narrow_enough() {
    let model = model(WALK);
    let sample =
        |query, epsilon| match answer(&model, query, Settings { epsilon, ..Settings::default() }) {
            Answer::Probability { runs, estimate, mean_time, .. } => (runs, estimate, mean_time),
            other => panic!("{other:?}"),
        };
    assert_eq!(sample("Pr[<=99](<> P.C)", 0.05).0, 74);
    assert_eq!(sample("Pr[<=99; 500](<> P.C)", 0.05).0, 500);
    // The interval of a conditional probability is as narrow as any other.
    for query in ["Pr[<=5](<> P.B)", "Pr[<=2](<> P.C given <> P.B)"] {
        let [low, high] = sample(query, 0.01).1.interval;
        assert!(
            (0.019..=0.02).contains(&(high - low)) && low < 0.51 && high > 0.49,
            "{low} {high}"
        );
    }
    assert!((sample("Pr[<=5](<> P.B)", 0.01).2.unwrap().value - 2.5).abs() < 0.1);
}

#[test]
fn tests_decide_rightly() {
    let model = model(WALK);
    let holds = |query: &str, seed, runs| match answer(
        &model,
        query,
        Settings { seed, runs, ..Settings::default() },
    ) {
        Answer::Test { holds, .. } => holds,
        other => panic!("{other:?}"),
    };
    for (query, truth) in [
        ("Pr[<=4](<> P.B) >= 0.39", Some(true)),
        ("Pr[<=4](<> P.B) >= 0.41", Some(false)),
        ("Pr[<=4](<> P.B) <= 0.41", Some(true)),
        ("Pr[<=0.01](<> P.B) <= 0.0002", Some(false)),
        ("Pr[<=0.01](<> P.B) >= 0.003", Some(false)),
        ("Pr[<=0.5](<> P.C) >= 0", Some(true)),
        ("Pr[<=0.5](<> P.C) > 0", None),
        ("Pr[<=2](<> P.C) > 0", Some(true)),
        ("Pr[<=0.5](<> P.C) < 0", Some(false)),
        ("Pr[<=99](<> P.C) < 1", None),
        ("Pr[<=99](<> P.C) > 1", Some(false)),
        ("Pr[<=99](<> P.C) >= 1.0", None),
        ("Pr[<=9](<> P.B) >= 1", Some(false)),
        ("Pr[<=5](<> P.B) >= Pr[<=5](<> P.C)", Some(true)),
        ("Pr[<=5](<> P.B) <= Pr[<=5](<> P.C)", Some(false)),
        ("Pr[<=99](<> P.B) >= Pr[<=99](<> P.C)", None),
    ] {
        (0..5).for_each(|seed| assert_eq!(holds(query, seed, None), truth, "{query}"));
    }
    assert_eq!(holds("Pr[<=4](<> P.B) >= 0.39", 1, Some(100)), None);
    assert_eq!(holds("Pr[<=4](<> P.B) >= 0.1", 1, Some(100)), Some(true));
}

#[test]
fn a_test_errs_no_more_often_than_alpha_at_the_edge_of_its_zone() {
    let model = model(WALK);
    let errs = |&seed: &u64| {
        let settings = Settings { seed, delta: 0.05, alpha: 0.1, ..Settings::default() };
        matches!(
            answer(&model, "Pr[<=4](<> P.B) >= 0.45", settings),
            Answer::Test { holds: Some(true), .. }
        )
    };
    let errors = (0..1000).filter(errs).count();
    assert!((50..=115).contains(&errors), "{errors}");
}

#[test]
fn trajectories_have_their_corners_and_jumps() {
    let model = model(WALK);
    let simulate = |query| match answer(&model, query, Settings::default()) {
        Answer::Simulation { runs, expressions, trajectories, .. } => {
            (runs, expressions, trajectories)
        }
        other => panic!("{other:?}"),
    };
    let (runs, expressions, trajectories) =
        simulate("simulate 2 [<=20] { cost /* so far */, energy, }");
    assert_eq!((runs, expressions), (2, vec!["cost".to_owned(), "energy".to_owned()]));
    let [cost, energy] = &trajectories[1].curves[..] else { panic!("two curves") };
    let t = cost[1].0;
    assert_eq!(
        cost,
        &[(0.0, 0.0), (t, 0.0), (t, 3.0), (t + 1.0, 3.0), (t + 1.0, 6.0), (20.0, 6.0)]
    );
    assert_eq!(energy[..3], [(0.0, 0.0), (t, 2.0 * t), (t + 1.0, 2.0 * t)]);
    assert!(energy.len() == 4 && (energy[3].1 - (t + 19.0)).abs() < 1e-9, "{energy:?}");

    let (runs, _, kept) = simulate("simulate [<=1; 1000] {cost} : 3 : P.B");
    assert!(kept.len() == 3 && runs == kept[2].run + 1);
    assert!(kept.iter().all(|run| run.curves[0].last().unwrap().1 == 3.0));
    assert!((70..130).contains(&simulate("simulate [<=1; 1000] {cost} : P.B").2.len()));
}

#[test]
fn a_long_curve_is_thinned_but_keeps_its_spikes() {
    let model = model("int32_t n; ;; P()\nA @rate 1000\nA -> A @update n++ ;; system P;");
    let query = "simulate [<=200] {n == 12345 ? 9 : n % 2}";
    let Answer::Simulation { trajectories, .. } = answer(&model, query, Settings::default()) else {
        panic!()
    };
    let curve = &trajectories[0].curves[0];
    assert!(trajectories[0].is_thinned && (4000..=20_000).contains(&curve.len()));
    assert!(curve.is_sorted_by_key(|point| point.0) && curve.iter().any(|point| point.1 == 9.0));
}

#[test]
fn symbolic_and_strategy_queries_are_skipped() {
    let model = model(WALK);
    for query in [
        "A[] not deadlock",
        "E<> P.C",
        "E[] P.A",
        "A<> P.C",
        "P.A --> P.C",
        "sup: t",
        "inf{P.B}: t",
    ] {
        assert_eq!(answer(&model, query, Settings::default()), Answer::Skipped("a symbolic query"));
    }
    for query in [
        "strategy S = control: A<> P.C",
        "Pr[<=1](<> P.C) under S",
        "saveStrategy(\"s\", S)",
        "control: A[] P.A",
    ] {
        assert_eq!(answer(&model, query, Settings::default()), Answer::Skipped("a strategy query"));
    }
}

#[test]
fn bad_queries_are_refused_with_their_cause() {
    for (query, cause) in [
        ("Pr (<> P.B)", "needs bounds on time"),
        ("Pr (<>[5, 1] P.B)", "cannot be 5 and 1"),
        ("Pr ((X P.A) + 1)", "can only be joined"),
        ("simulate [<=9] {t} : P.B : 3", "comes before the filter"),
        ("Pr[<=9](P.A U[0, 5] P.B)", "MITL"),
        ("Pr[<=9](<> P.Z)", "`P` has no location, variable or function `Z`"),
        ("Pr[<=9](<> P)", "`P` is a process"),
        ("Pr[<=cost](<> P.B)", "must be a constant"),
        ("Pr[<=-1](<> P.B)", "the bound cannot be -1"),
        ("Pr[<=9; 0](<> P.B)", "the number of runs cannot be 0"),
        ("Pr[<=9](<> P.B) >= 2", "between 0 and 1"),
        ("Pr[<=9](<> cost /\\ 1)", "found `\\`"),
        ("Pr[<=9](P.B)", "expected `<> p`"),
        ("Pr[<=9](<> cost++ > 5)", "only an update may change `cost`"),
        ("Pr[<=9](<> P.B given <> cost == 1)", "the condition held in none of 50 runs"),
        ("E[<=9](max: 1.0 / cost)", "the value is inf"),
        ("", "expected `Pr`, `E` or `simulate`"),
    ] {
        let message = error(&xml(WALK), query);
        assert!(message.contains(cause), "{query}: {message}");
    }
}

#[test]
fn queries_come_from_the_file_or_from_lines() {
    let queries = "<queries><query><formula>// A heading</formula></query><query><formula/></query>
        <query><formula>Pr[&lt;=1]\n(&lt;> P.Z) // why</formula></query></queries></nta>";
    let model = Model::parse(&xml(WALK).replace("</nta>", queries)).unwrap();
    let [query] = model.queries() else { panic!("{:?}", model.queries()) };
    assert_eq!(query.to_string(), "Pr[<=1] (<> P.Z)");
    let place = model.check(query, &Settings::default()).unwrap_err().place.unwrap();
    assert_eq!((place.line, place.column, place.file_line), (2, 5, Some(12)));

    let lines = Query::each_in(
        "// Saved by UPPAAL\r\n/*\r\nWhy\r\n*/\r\nE<> P.A // b\r\nPr[<=1] \\\r\n (<> P.B)",
    );
    assert_eq!(
        lines.iter().map(Query::to_string).collect::<Vec<_>>(),
        ["E<> P.A", "Pr[<=1] (<> P.B)"]
    );
}
