use super::*;

use crate::locations::ENDINGS;
use crate::testing::{self, BOUND, Contexts, listed, paths, run_of, seeded};
use crate::testing::{slow_prediction, slow_tree};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

/// By radix sort, by suffix array and by doubling.
fn learn_each_way(runs: &[Vec<LocationId>], bound: usize, rule: Rule) -> [ContextTree; 3] {
    let paths = paths(runs);
    let (prefixes, pruner) =
        (Prefixes::new(&paths, bound), || Pruner::new(&paths.text, bound, rule));
    let trees = [
        split::learn(&prefixes, bound, rule, 1 << 60).unwrap(),
        pruner().learn_sorted(suffix::sort(&prefixes, bound)),
        pruner().learn_sorted(doubling::sort(&prefixes)),
    ];
    trees.map(|tree| tree.unwrap().completed(&paths))
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn all_sorts_give_the_slow_tree(runs in testing::runs(), rule in testing::rules()) {
        let slow = slow_tree(&runs, rule);
        for tree in learn_each_way(&runs, BOUND, rule) {
            prop_assert_eq!(&listed(&tree), &slow);
            prop_assert_eq!(&listed(&tree.expanded()), &slow);
            prop_assert_eq!(tree.context_count(), slow.len() as u64);
            prop_assert_eq!(tree.order() as usize, slow.keys().map(Vec::len).max().unwrap_or(0));
        }
    }

    #[test]
    fn the_likelihood_is_that_of_each_prediction(runs in testing::runs(), rule in testing::rules()) {
        let contexts = slow_tree(&runs, rule);
        let mut sum = 0.0;
        for run in &runs {
            sum += (runs.iter().filter(|other| other[0] == run[0]).count() as f64 / runs.len() as f64).ln();
            for end in 1..run.len() {
                let prediction = slow_prediction(&contexts, &run[..end]);
                sum += prediction.iter().find(|next| next.0 == run[end]).unwrap().1.ln();
            }
        }
        let tree = ContextTree::learn(&paths(&runs), BOUND, rule).unwrap();
        prop_assert!((tree.log_likelihood() - sum / runs.len() as f64).abs() < 1e-9);
    }
}

#[test]
fn prefixes_are_merged_past_a_word() {
    let rng = &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut run = || {
        let length = rng.random_range(0..150);
        let steps = (0..length).map(|_| ENDINGS + 3 * u32::from(rng.random_bool(0.02)));
        run_of(steps.chain([length % 2]))
    };
    let runs: Vec<Vec<LocationId>> = (0..300).map(|_| run()).collect();
    let mut slow = BTreeMap::new();
    for run in &runs {
        (1..=run.len()).for_each(|length| *slow.entry(&run[..length]).or_insert(0) += 1);
    }
    let (paths, mut fast) = (paths(&runs), BTreeMap::new());
    Prefixes::new(&paths, BOUND).for_each(|occurrence, depth| {
        let prefix = &paths.text[(occurrence.end - depth) as usize..=occurrence.end as usize];
        assert_eq!(fast.insert(prefix, occurrence.weight), None);
    });
    assert!(fast == slow);
}

/// Only large groups are sorted by several locations at once.
#[test]
fn the_sorts_agree_on_many_runs() {
    let rng = &mut rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    for (letters, longest, cutoff, max_order) in
        [(1, 900, 0.0, 50), (2, 30, 3.0, u32::MAX), (3, 9, 0.0, 4), (4, 4000, 5.0, u32::MAX)]
    {
        let mut run = || {
            let length = rng.random_range(0..longest);
            run_of((0..length).map(|_| ENDINGS + rng.random_range(0..letters)).chain([0]))
        };
        let runs: Vec<Vec<LocationId>> = (0..100_000 / longest).map(|_| run()).collect();
        let [split, suffix, doubling] = learn_each_way(
            &runs,
            (ENDINGS + letters) as usize,
            Rule { allows_for_arity: false, cutoff, min_count: 1, max_order },
        );
        assert!(split.order() > 3, "{letters} letters");
        assert!(listed(&split) == listed(&suffix), "{letters} letters");
        assert!(listed(&split) == listed(&doubling), "{letters} letters");
    }
}

#[test]
fn a_long_repetitive_run_takes_little_room() {
    let length = 300_000;
    let run = run_of((0..length).map(|step| ENDINGS + step % 2).chain([0]));
    let rule = Rule { allows_for_arity: false, cutoff: 0.0, min_count: 1, max_order: u32::MAX };
    let tree = ContextTree::learn(&paths(&[run]), BOUND, rule).unwrap();
    assert_eq!((tree.order(), tree.context_count()), (length - 1, u64::from(length)));
    assert!(tree.text.len() <= length as usize);
}

/// Trees from the R packages `VLMC` 1.4-4 and `mixvlmc` 0.2.2, for sequences with no end marker.
#[test]
fn the_trees_are_those_of_two_r_packages() {
    for json in [
        include_str!("../../reference/binary.json"),
        include_str!("../../reference/four_letter.json"),
        include_str!("../../reference/nested_loop.json"),
    ] {
        let reference: Value = serde_json::from_str(json).unwrap();
        let numbers = |list: &Value| -> Vec<u64> { serde_json::from_value(list.clone()).unwrap() };
        let locations = |list: &Value| run_of(numbers(list).iter().map(|&s| ENDINGS + s as u32));
        let expected = |package: &str, field: &str| -> Contexts {
            let entry = |node: &Value| {
                let counts = (0..)
                    .map(LocationId::of_visit)
                    .zip(numbers(&node[field]))
                    .filter(|count| count.1 > 0);
                (locations(&node["context"]), counts.collect())
            };
            // They may prune contexts of length one, which we keep.
            reference[package]
                .as_array()
                .unwrap()
                .iter()
                .map(entry)
                .filter(|entry| entry.0.len() > 1)
                .collect()
        };
        let rule = Rule {
            allows_for_arity: false,
            cutoff: reference["cutoff"].as_f64().unwrap(),
            min_count: reference["min_count"].as_u64().unwrap(),
            max_order: reference["max_order"].as_u64().unwrap() as u32,
        };
        let alphabet = reference["alphabet_size"].as_u64().unwrap() as usize;

        for tree in
            learn_each_way(&[locations(&reference["sequence"])], ENDINGS as usize + alphabet, rule)
        {
            let all = listed(&tree);
            let (mut incomplete, mut residuals) = (Contexts::new(), Contexts::new());
            for (context, counts) in all.iter().filter(|entry| entry.0.len() > 1) {
                let children: Vec<_> =
                    all.iter().filter(|child| child.0[1..] == *context).collect();
                let left = counts.iter().map(|(next, count)| {
                    (
                        *next,
                        count - children.iter().filter_map(|child| child.1.get(next)).sum::<u64>(),
                    )
                });
                residuals.insert(context.clone(), left.filter(|count| count.1 > 0).collect());
                if children.len() < alphabet {
                    incomplete.insert(context.clone(), counts.clone());
                }
            }
            assert_eq!(incomplete, expected("mixvlmc", "counts"));
            assert_eq!(residuals, expected("VLMC", "residual_counts"));
        }
    }
}
