//! What the models of the paper's programs must show.

use crate::{assert_near, distribution};
use p2vlmc_learner::Distribution;
use p2vlmc_tests::Fixture;

/// The distribution of a sum of independent values, each uniform from 0 up to one of these.
fn sum_of_uniforms(bounds: impl IntoIterator<Item = u64>) -> Distribution {
    bounds.into_iter().fold(Distribution::from_weights([(0, 1.0)]), |sum, most| {
        Distribution::from_weights(
            sum.points()
                .iter()
                .flat_map(|&(value, p)| (0..=most).map(move |more| (value + more, p))),
        )
    })
}

#[test]
fn run_works_on_every_program() {
    let comparisons =
        Fixture::bench_programs().run("run --runs 3000 --json").success().json_lines();
    assert_eq!(comparisons.len(), 10);
    for comparison in comparisons {
        assert_eq!(comparison["consistent"], true);
        assert_near(&comparison["ks"], 0.0, 0.04);
    }
}

#[test]
fn swaps_match_the_inversions_down_to_the_worst_case() {
    let fixture = Fixture::bench_programs();
    fixture.json("sample insertion_sort --runs 100000 --only steps");
    for flags in ["", "--alpha 0.9"] {
        assert_eq!(fixture.json(&format!("fit insertion_sort {flags}"))["order"], 1);
        let model = distribution(&fixture.json("dist insertion_sort --cost swaps")["pmf"]);
        let inversions = sum_of_uniforms(1..9);
        assert!((inversions.above(35) * 362_880.0 - 1.0).abs() < 1e-9);
        for (swaps, modelled, exact) in model.beside(&inversions) {
            assert!((modelled / exact - 1.0).abs() < 0.07, "P({swaps}) is {modelled}, not {exact}");
        }
    }
}

#[test]
fn with_little_memory_the_model_beats_the_histogram() {
    let fixture = Fixture::bench_programs();
    // Besides five fixed steps, each iteration takes two.
    let steps = Distribution::from_weights(
        sum_of_uniforms([30, 30]).points().iter().map(|&(n, p)| (5 + 2 * n, p)),
    );
    for (name, cost, truth) in
        [("double_loop", "steps", steps), ("insertion_sort", "swaps", sum_of_uniforms(1..9))]
    {
        let mut errors = [0.0; 2];
        for seed in 1..=6 {
            fixture.json(&format!("sample {name} --runs 2000 --seed {seed} --only steps"));
            assert_eq!(fixture.json(&format!("fit {name}"))["order"], 1);
            let own = fixture.json(&format!("compare {name} --cost {cost} --truth {name}"));
            for (error, side) in errors.iter_mut().zip(["model", "truth"]) {
                *error += truth.distances_to(&distribution(&own[side])).tv;
            }
        }
        assert!(errors[0] < errors[1] / 2.0, "{name}: {errors:?}");
        assert_eq!(fixture.json(&format!("fit {name} --alpha 0.9"))["order"], 1);
    }
}

#[test]
fn correlated_branches_need_their_history() {
    let fixture = Fixture::bench_programs();
    fixture.json("sample correlated_branches --runs 10000 --only steps");
    let totals = |comparison: &serde_json::Value| {
        distribution(&comparison["model"]).points().iter().map(|p| p.0).collect::<Vec<_>>()
    };
    for flags in ["", "--alpha 0.9"] {
        fixture.json(&format!("fit {flags}"));
        assert_eq!(totals(&fixture.json("compare --cost taken")), [0, 2]);
    }
    for flags in ["--max-order 1", "--max-order 1 --alpha 0.9"] {
        fixture.json(&format!("fit {flags}"));
        let rejected = fixture.run("compare --cost taken --json").exits(3).json();
        assert_eq!((totals(&rejected), &rejected["consistent"]), (vec![0, 1, 2], &false.into()));
    }
}

#[test]
fn pruning_ruins_quick_sort_and_the_default_does_not() {
    let fixture = Fixture::bench_programs();
    fixture.json("sample quick_sort --runs 2000 --only steps");
    fixture.json("fit --cutoff 12");
    assert_near(&fixture.run("compare --json").exits(3).json()["p_value"], 0.0, 0.001);
    let fit = fixture.json("fit");
    assert_eq!(fit["scheme"], "stepwise");
    assert!(fit["reasons"][0].as_str().unwrap().contains("depends on the steps so far"));
    assert_eq!(fixture.json("compare")["consistent"], true);
}

#[test]
fn a_stepwise_chain_is_the_same_counted_either_way_and_gives_back_the_histogram() {
    let fixture = Fixture::bench_programs();
    fixture.json("sample quick_sort --runs 30000 --only steps");
    let [streamed, learnt] = ["", "--cutoff 0 --max-order 1"]
        .map(|flags| fixture.json(&format!("fit --locations stepwise {flags}")));
    for (streamed, learnt) in [(&streamed, &learnt), (&streamed["costs"][0], &learnt["costs"][0])] {
        assert_eq!(streamed["nodes"], learnt["nodes"]);
        assert_near(&streamed["log_likelihood"], learnt["log_likelihood"].as_f64().unwrap(), 1e-9);
        let cost = learnt["cost"].as_str().unwrap();
        assert_near(
            &fixture.json(&format!("compare --truth quick_sort --cost {cost}"))["tv"],
            0.0,
            1e-12,
        );
    }
}

#[test]
fn counting_a_stream_agrees_with_learning_in_memory() {
    let fixture = Fixture::bench_programs();
    // More runs than the default looks for contexts in.
    fixture.json("sample insertion_sort --runs 150000 --only steps");
    let [streamed, learnt] = ["", "--cutoff 30"].map(|flags| fixture.json(&format!("fit {flags}")));
    assert_eq!((&streamed["scheme"], &streamed["nodes"]), (&learnt["scheme"], &learnt["nodes"]));
    assert_near(&streamed["log_likelihood"], learnt["log_likelihood"].as_f64().unwrap(), 1e-9);
}

#[test]
fn no_answer_depends_on_the_jobs() {
    let outputs = [1, 3].map(|jobs| {
        let fixture = Fixture::bench_programs();
        let commands = [
            "sample miller_rabin --runs 90000",
            "fit --alpha 1",
            "compare",
            "fit",
            "dist",
            "export miller_rabin --format json",
        ];
        commands
            .map(|command| fixture.run(&format!("{command} --json --jobs {jobs}")).success().stdout)
    });
    assert!(outputs[0] == outputs[1]);
}

#[test]
fn a_computed_amount_with_no_memory_gets_a_first_order_model() {
    let fit = crate::fitted("packets", "--runs 2000").json("fit packets");
    assert_eq!(
        (&fit["costs"][0]["scheme"], &fit["costs"][0]["order"]),
        (&"folded".into(), &1.into())
    );
}

#[test]
fn the_verdict_covers_the_outcomes() {
    let source = "#[p2vlmc::trace_locations] fn step() {}
        #[p2vlmc::workload] fn fine() { step() }
        #[p2vlmc::workload] fn failing() -> Result<(), ()> { step(); Err(()) }";
    let fixture = Fixture::library("other_outcomes", source);
    fixture.run("run --runs 500").success();
    assert_eq!(fixture.run("compare fine --truth failing --json").exits(3).json()["ks"], 0.0);
}
