use super::*;
use crate::testing::{self, BOUND, Contexts, paths, run_of, seeded, slow_prediction, slow_tree};
use crate::tree::Rule;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use std::collections::BTreeMap;

const MAX_TOTAL: u64 = 25;

fn chain(runs: &[Vec<LocationId>], rule: Rule, amounts: &[u64]) -> Chain {
    let tree = ContextTree::learn(&paths(runs), BOUND, rule).unwrap();
    Chain::new(&tree, &Locations::of_totals(amounts.iter().copied())).unwrap()
}

/// Follows every history a step at a time, keeping as much of it as any context could need.
fn slow_totals(
    runs: &[Vec<LocationId>],
    contexts: &Contexts,
    amounts: &[u64],
) -> BTreeMap<u64, f64> {
    let is_needed =
        |history: &[LocationId]| contexts.keys().any(|context| context.starts_with(history));
    let mut predictions = BTreeMap::new();
    let mut totals = BTreeMap::new();
    let mut going: BTreeMap<(Vec<LocationId>, u64), f64> = BTreeMap::from([((Vec::new(), 0), 1.0)]);
    while going.values().sum::<f64>() > 1e-11 {
        for ((history, cost), mass) in std::mem::take(&mut going) {
            let prediction = predictions.entry(history.clone()).or_insert_with(|| {
                let nexts = match history.is_empty() {
                    true => runs.iter().map(|run| (run[0], 1.0 / runs.len() as f64)).collect(),
                    false => slow_prediction(contexts, &history),
                };
                let extend = |(next, probability): (LocationId, f64)| {
                    let longer = [history.as_slice(), &[next]].concat();
                    let kept =
                        (0..longer.len()).map(|start| &longer[start..]).find(|h| is_needed(h));
                    (next, kept.map(<[_]>::to_vec), probability)
                };
                nexts.into_iter().map(extend).collect::<Vec<_>>()
            });
            for (next, history, probability) in prediction.clone() {
                match history.map(|history| (history, cost + amounts[next.visit()])) {
                    None => *totals.entry(cost).or_default() += mass * probability,
                    Some(state) if state.1 <= MAX_TOTAL => {
                        *going.entry(state).or_default() += mass * probability
                    }
                    Some(_) => {}
                }
            }
        }
    }
    totals
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_distribution_is_that_of_every_history(
        runs in testing::runs(),
        rule in testing::rules(),
        amounts in prop::collection::vec(prop::sample::select(vec![0, 0, 1, 2, 2, 6]), 4),
    ) {
        let (solution, _) = Solver::new(&chain(&runs, rule, &amounts)).solve(u64::MAX).unwrap();
        let slow = slow_totals(&runs, &slow_tree(&runs, rule), &amounts);
        let fast: BTreeMap<u64, f64> = solution.totals.points().iter().copied().collect();
        for total in 0..=MAX_TOTAL {
            let [fast, slow] = [&fast, &slow].map(|totals| totals.get(&total).copied().unwrap_or(0.0));
            prop_assert!((fast - slow).abs() < 1e-9, "P({total}) is {fast}, not {slow}");
        }
    }
}

#[test]
fn simulating_a_chain_agrees_with_solving_it() {
    let runs =
        [vec![6, 7, 6, 7, 8, 0], vec![6, 8, 8, 9, 7, 6, 1], vec![9, 9, 6, 7, 8, 8, 0]].map(run_of);
    let chain = chain(
        &runs,
        Rule { allows_for_arity: false, cutoff: 0.5, min_count: 1, max_order: 2 },
        &[1, 0, 3, 0],
    );
    let (solution, _) = Solver::new(&chain).solve(u64::MAX).unwrap();
    let rng = &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    let simulate = |_| {
        let (mut state, mut total) = (Chain::START, 0);
        while state.outcome().is_none() {
            let mut left: f64 = rng.random();
            total += chain.cost(state);
            let mut spent = |&(_, probability): &(StateId, f64)| {
                left -= probability;
                left < 0.0
            };
            state = chain.transitions(state).find(&mut spent).unwrap().0;
        }
        (total, state.outcome().unwrap(), 1.0)
    };
    let simulated = Solution::from_weights((0..100_000).map(simulate));
    assert!(simulated.totals.distances_to(&solution.totals).ks < 0.006);
    assert!((simulated.outcomes[1] - solution.outcomes[1]).abs() < 0.006);
}

#[test]
fn the_tail_of_a_loop_keeps_its_relative_precision() {
    let runs = [run_of([6, 6, 0])];
    let chain = chain(
        &runs,
        Rule { allows_for_arity: false, cutoff: 0.0, min_count: 1, max_order: 1 },
        &[1000; 4],
    );
    let (solution, _) = Solver::new(&chain).solve(u64::MAX).unwrap();
    assert!((solution.totals.above(40_000) / 0.5f64.powi(40) - 1.0).abs() < 1e-6);
    assert_eq!(Solver::new(&chain).solve(100).unwrap_err(), Error::TooWide);
}
