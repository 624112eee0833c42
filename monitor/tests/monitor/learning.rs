//! Structures and scores, against a BIC that is counted row by row.

use crate::{Dice, assert_near, config};
use p2vlmc_monitor::{Learnt, Options, Table, learn};
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

type Columns = Vec<Vec<usize>>;

/// Each column mostly follows some before it.
fn random_columns(dice: &mut Dice, count: usize, rows: usize, sizes: &[usize]) -> Columns {
    let mut columns = Columns::new();
    for index in 0..count {
        let states = sizes[dice.below(sizes.len())];
        let parents: Vec<usize> =
            (0..index.min(dice.below(4))).map(|_| dice.below(index)).collect();
        let cell = |row: usize| match dice.share() < 0.3 || parents.is_empty() {
            true => dice.below(states).min(dice.below(states)),
            false => parents.iter().map(|&parent| columns[parent][row]).sum::<usize>() % states,
        };
        columns.push((0..rows).map(cell).collect());
    }
    columns
}

fn learn_from<'a>(
    columns: impl Iterator<Item = (usize, &'a Vec<usize>)>,
    options: &Options,
) -> Learnt {
    let mut table = Table::new();
    for (index, column) in columns {
        table
            .push_labels(index.to_string(), column.iter().map(|state| Some(state.to_string())))
            .unwrap();
    }
    learn(&table, options).unwrap()
}

fn arcs(Learnt { network, .. }: &Learnt) -> BTreeSet<(usize, usize)> {
    let index = |id| network[id].name().parse().unwrap();
    network.arcs().map(|(parent, child)| (index(parent), index(child))).collect()
}

fn family_bic(columns: &Columns, arcs: &BTreeSet<(usize, usize)>, child: usize) -> f64 {
    let states = |column: usize| columns[column].iter().collect::<BTreeSet<_>>().len() as f64;
    let parents = || arcs.iter().filter(|arc| arc.1 == child).map(|arc| arc.0);
    let mut counts = BTreeMap::<usize, BTreeMap<usize, f64>>::new();
    for (row, &state) in columns[child].iter().enumerate() {
        let context = parents().fold(0, |context, parent| context * 100 + columns[parent][row]);
        *counts.entry(context).or_default().entry(state).or_default() += 1.0;
    }
    let likelihood = |row: &BTreeMap<usize, f64>| {
        row.values().map(|n| n * (n / row.values().sum::<f64>()).ln()).sum::<f64>()
    };
    let parameters = (states(child) - 1.0) * parents().map(states).product::<f64>();
    counts.values().map(likelihood).sum::<f64>() - (columns[0].len() as f64).ln() / 2.0 * parameters
}

fn reaches(arcs: &BTreeSet<(usize, usize)>, from: usize, to: usize) -> bool {
    from == to || arcs.iter().any(|arc| arc.0 == from && reaches(arcs, arc.1, to))
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn no_single_move_beats_the_result(seed: u64, count in 2..14usize, rows in 30..1100usize) {
        let columns = random_columns(&mut Dice(seed), count, rows, &[1, 2, 2, 3, 3, 5, 70]);
        let learnt = learn_from(columns.iter().enumerate(), &Options::default());
        let arcs = arcs(&learnt);
        let scores: Vec<f64> = (0..count).map(|child| family_bic(&columns, &arcs, child)).collect();
        assert_near(learnt.bic, scores.iter().sum(), 1e-7);
        for (a, b) in (0..count * count).map(|at| (at / count, at % count)) {
            // Removes the arc, or adds it in place of its reverse.
            let mut other = arcs.clone();
            if !other.remove(&(a, b)) {
                other.remove(&(b, a));
                if reaches(&other, b, a) {
                    continue;
                }
                other.insert((a, b));
            }
            let gain = |child: usize| family_bic(&columns, &other, child) - scores[child];
            prop_assert!(gain(a) + gain(b) < 0.01);
        }
    }

    #[test]
    fn the_order_of_rows_and_columns_does_not_matter(seed: u64) {
        let columns = random_columns(&mut Dice(seed), 8, 700, &[2, 3]);
        let upside_down: Columns = columns.iter().map(|c| c.iter().rev().copied().collect()).collect();
        let first = learn_from(columns.iter().enumerate(), &Options::default());
        let second = learn_from(upside_down.iter().enumerate().rev(), &Options::default());
        prop_assert_eq!((arcs(&first), first.bic), (arcs(&second), second.bic));
    }
}

#[test]
fn the_search_gets_past_plain_hill_climbing() {
    let columns = random_columns(&mut Dice(2), 30, 4000, &[2, 3]);
    let bic = |effort| {
        learn_from(columns.iter().enumerate(), &Options { effort, ..Options::default() }).bic
    };
    assert!(bic(1.0) > bic(0.0) + 20.0);
}

#[test]
fn weak_arcs_give_way_to_the_memory_limit() {
    let columns = random_columns(&mut Dice(4), 60, 6000, &[3]);
    let free = learn_from(columns.iter().enumerate(), &Options::default());
    let memory_limit = free.network.inference_memory().unwrap() / 10;
    let bound =
        learn_from(columns.iter().enumerate(), &Options { memory_limit, ..Options::default() });
    assert!(bound.network.inference_memory().unwrap() <= memory_limit);
    assert!(bound.arcs_given_up > 0 && arcs(&bound).len() * 2 > arcs(&free).len());
}

#[test]
fn gaps_neither_hide_an_arc_nor_make_one() {
    let (dice, mut table) = (&mut Dice(6), Table::new());
    let cause: Vec<usize> = (0..3000).map(|_| dice.below(3)).collect();
    let noise: Vec<usize> = (0..3000).map(|_| dice.below(3)).collect();
    for (name, column) in [("cause", &cause), ("effect", &cause), ("noise", &noise)] {
        let cell = |&state: &usize| if dice.share() < 0.4 { f64::NAN } else { state as f64 };
        table.push_numbers(name, column.iter().map(cell)).unwrap();
    }
    let network = learn(&table, &Options::default()).unwrap().network;
    let arcs: Vec<_> =
        network.arcs().map(|(a, b)| (network[a].name(), network[b].name())).collect();
    assert_eq!(arcs, [("cause", "effect")]);
}
