//! What the tests of several modules share: random runs, and the learner written the obvious way.

use crate::locations::ENDINGS;
use crate::paths::Paths;
use crate::tree::Rule;
use crate::{ContextTree, LocationId};
use proptest::prelude::*;
use std::collections::BTreeMap;

pub type Run = Vec<LocationId>;
/// Each context, oldest location first, with what followed it.
pub type Contexts = BTreeMap<Vec<LocationId>, BTreeMap<LocationId, u64>>;

/// The random runs' locations are below this.
pub const BOUND: usize = ENDINGS as usize + 4;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::with_cases(cases) }
}

pub fn run_of(numbers: impl IntoIterator<Item = u32>) -> Run {
    numbers.into_iter().map(LocationId::new).collect()
}

/// Runs made of a few repeated phrases, so that they have long memories and come more than once.
pub fn runs() -> impl Strategy<Value = Vec<Run>> {
    let phrases = prop::collection::vec(prop::collection::vec(ENDINGS..BOUND as u32, 1..4), 3);
    let outline = (prop::collection::vec(0..3usize, 0..5), 0..2u32, 1..4usize);
    (phrases, prop::collection::vec(outline, 1..12)).prop_map(|(phrases, outlines)| {
        let copies = |(choices, ending, copies): (Vec<usize>, u32, usize)| {
            vec![run_of(choices.iter().flat_map(|&c| phrases[c].clone()).chain([ending])); copies]
        };
        outlines.into_iter().flat_map(copies).collect()
    })
}

pub fn rules() -> impl Strategy<Value = Rule> {
    let cutoffs = prop::sample::select(vec![0.0, 0.0, 0.31, 1.1, 2.9]);
    let orders = prop::sample::select(vec![1, 2, 3, 5, u32::MAX, u32::MAX]);
    (cutoffs, 1..4u64, orders).prop_map(|(cutoff, min_count, max_order)| Rule {
        allows_for_arity: false,
        cutoff,
        min_count,
        max_order,
    })
}

pub fn paths(runs: &[Run]) -> Paths {
    let mut paths = Paths::new();
    for run in runs {
        paths.extend(run);
        paths.close();
    }
    paths
}

pub fn listed(tree: &ContextTree) -> Contexts {
    tree.contexts().map(|c| (c.locations.to_vec(), c.counts.iter().copied().collect())).collect()
}

/// Counts every context, and then prunes leaves, the longest first.
pub fn slow_tree(runs: &[Run], rule: Rule) -> Contexts {
    let mut contexts = Contexts::new();
    for run in runs {
        for end in 1..run.len() {
            for length in 1..=end.min(rule.max_order as usize) {
                *contexts
                    .entry(run[end - length..end].to_vec())
                    .or_default()
                    .entry(run[end])
                    .or_default() += 1;
            }
        }
    }
    let mut longest_first: Vec<Run> = contexts.keys().filter(|c| c.len() > 1).cloned().collect();
    longest_first.sort_by_key(|context| std::cmp::Reverse(context.len()));
    for context in longest_first {
        let (own, parent) = (&contexts[&context], &contexts[&context[1..]]);
        let [total, parent_total] = [own, parent].map(|counts| counts.values().sum::<u64>() as f64);
        let gain = own.iter().map(|(next, &n)| {
            n as f64 * (n as f64 / total / (parent[next] as f64 / parent_total)).ln()
        });
        let is_leaf = !contexts.keys().any(|other| other[1..] == context);
        if is_leaf && (total < rule.min_count as f64 || gain.sum::<f64>() <= rule.cutoff + 1e-9) {
            contexts.remove(&context);
        }
    }
    contexts
}

/// The probability of each next location, from the longest context that the history ends with.
pub fn slow_prediction(contexts: &Contexts, history: &[LocationId]) -> Vec<(LocationId, f64)> {
    let longest = (0..history.len())
        .map(|start| &history[start..])
        .find(|&c| contexts.contains_key(c))
        .unwrap();
    let mut counts = contexts[longest].clone();
    for (_, child) in contexts.iter().filter(|(context, _)| context[1..] == *longest) {
        child.iter().for_each(|(next, count)| *counts.get_mut(next).unwrap() -= count);
    }
    counts.retain(|_, count| *count > 0);
    let counts = if counts.is_empty() { &contexts[longest] } else { &counts };
    let total = counts.values().sum::<u64>() as f64;
    counts.iter().map(|(&next, &count)| (next, count as f64 / total)).collect()
}
