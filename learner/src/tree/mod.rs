//! The context tree, and how it is learnt.
//!
//! Learning sorts the occurrences of each location by the history before them, so that a context is
//! a range, and prunes the ranges from the inside out. `split` sorts by radix and stops early,
//! which is fastest on most runs. On long repetitive ones it would be quadratic, so it has a budget,
//! past which `suffix` sorts the text in linear time, or `doubling` sorts the distinct prefixes if
//! they are far fewer. All feed the one rule in `prune`.

mod buckets;
mod digits;
mod doubling;
mod outline;
mod prefixes;
mod prune;
mod split;
mod suffix;
#[cfg(test)]
mod tests;

use crate::distribution::log_likelihood;
use crate::paths::{Paths, SEPARATOR};
use crate::{Error, LocationId};
pub use outline::Branch;
use prefixes::Prefixes;
use prune::Pruner;
pub use prune::Rule;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The parent of a node that starts at length one.
pub const NO_PARENT: u32 = u32::MAX;

/// How often each location came next, ascending by location.
pub type Counts = [(LocationId, u64)];

/// The contexts that predict the next location, with what followed each in the training runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextTree {
    /// Every context is a slice of this.
    text: Vec<LocationId>,
    /// Children come before their parents.
    nodes: Vec<Node>,
    counts: Vec<(LocationId, u64)>,
    /// The first location of each run, or its ending if it has none.
    starts: Vec<(LocationId, u64)>,
}

/// A chain of contexts that have the same occurrences: every length past its parent's, to `length`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    parent: u32,
    /// The contexts end just before this position in the text.
    end: u32,
    length: u32,
    /// Its counts start where the previous node's end.
    counts_end: u32,
}

/// One context of a tree.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// Its locations, oldest first.
    pub locations: &'a [LocationId],
    /// How often each location followed it, over all its occurrences.
    pub counts: &'a [(LocationId, u64)],
}

impl ContextTree {
    /// Learns from paths whose locations are all below `bound`.
    pub(crate) fn learn(paths: &Paths, bound: usize, rule: Rule) -> Result<Self, Error> {
        let prefixes = Prefixes::new(paths, bound);
        // Doubling costs a prefix what a suffix array costs twelve locations, and a level of radix
        // sorting costs about a twentieth of that.
        let (by_doubling, by_suffixes) = (12 * prefixes.count(), paths.text.len());
        let budget = 32 * by_doubling.min(by_suffixes) as u64;
        let pruner = || Pruner::new(&paths.text, bound, rule);
        let tree = match split::learn(&prefixes, bound, rule, budget) {
            Some(tree) => tree,
            None if by_doubling < by_suffixes => pruner().learn_sorted(doubling::sort(&prefixes)),
            None => pruner().learn_sorted(suffix::sort(&prefixes, bound)),
        };
        Ok(tree?.completed(paths))
    }

    /// With the starts of the paths that it was learnt from, and a text of its own.
    fn completed(mut self, paths: &Paths) -> Self {
        let mut starts = BTreeMap::new();
        for (locations, weight) in paths.iter() {
            *starts.entry(locations[0]).or_default() += weight;
        }
        self.starts = starts.into_iter().collect();
        self.keep_text_from(&paths.text);
        self
    }

    /// The tree with these counts for each location, in order, and no longer context.
    pub(crate) fn of_first_order(
        starts: Vec<(LocationId, u64)>,
        counts: Vec<Vec<(LocationId, u64)>>,
    ) -> Self {
        Self::default().recounted((0..counts.len()).map(LocationId::of_visit), counts, starts)
    }

    /// Copies the parts of the text that some context covers.
    fn keep_text_from(&mut self, text: &[LocationId]) {
        let mut order: Vec<(u32, u32)> =
            (0..).zip(&self.nodes).map(|(index, node)| (node.end - node.length, index)).collect();
        order.sort_unstable();
        let mut copied_to = 0;
        for (start, index) in order {
            let end = &mut self.nodes[index as usize].end;
            if *end > copied_to {
                self.text.extend_from_slice(&text[start.max(copied_to) as usize..*end as usize]);
                copied_to = *end;
            }
            *end = self.text.len() as u32 - (copied_to - *end);
        }
        debug_assert!(!self.text.contains(&SEPARATOR));
    }

    /// The number of contexts, of every length from one.
    pub fn context_count(&self) -> u64 {
        (0..self.nodes.len()).map(|node| self.lengths(node).len() as u64).sum()
    }

    /// The length of the longest context.
    pub fn order(&self) -> u32 {
        self.nodes.iter().map(|node| node.length).max().unwrap_or(0)
    }

    /// Every context, each after the shorter ones that it extends.
    pub fn contexts(&self) -> impl Iterator<Item = Context<'_>> {
        (0..self.nodes.len()).rev().flat_map(move |node| {
            let (longest, counts) = (self.longest(node), self.counts(node));
            self.lengths(node).map(move |length| Context {
                locations: &longest[longest.len() - length..],
                counts,
            })
        })
    }

    /// How often each location started a run.
    pub fn starts(&self) -> &[(LocationId, u64)] {
        &self.starts
    }

    /// The mean over the training runs of the logarithm of their probability.
    pub fn log_likelihood(&self) -> f64 {
        let residuals = self.residuals();
        let of = |counts: &Counts| log_likelihood(counts.iter().map(|count| count.1));
        let steps: f64 = (0..self.nodes.len()).map(|n| of(&residuals[self.count_range(n)])).sum();
        (of(&self.starts) + steps) / self.starts.iter().map(|start| start.1 as f64).sum::<f64>()
    }

    /// The number of probabilities that were estimated.
    pub(crate) fn free_parameters(&self) -> usize {
        let residuals = self.residuals();
        let free = |node| {
            let seen = residuals[self.count_range(node)].iter().filter(|count| count.1 > 0);
            seen.count().saturating_sub(1)
        };
        (0..self.nodes.len()).map(free).sum()
    }

    /// All the nodes' counts, each less those of its children.
    pub(crate) fn residuals(&self) -> Vec<(LocationId, u64)> {
        let mut residuals = self.counts.clone();
        for node in 0..self.nodes.len() {
            let Some(parent) = self.parent(node) else { continue };
            let left = &mut residuals[self.count_range(parent)];
            for &(next, count) in self.counts(node) {
                left[left.partition_point(|count| count.0 < next)].1 -= count;
            }
        }
        residuals
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn parent(&self, node: usize) -> Option<usize> {
        let parent = self.nodes[node].parent;
        (parent != NO_PARENT).then_some(parent as usize)
    }

    /// The lengths of a node's contexts.
    pub(crate) fn lengths(&self, node: usize) -> std::ops::Range<usize> {
        let shorter = self.parent(node).map_or(0, |parent| self.nodes[parent].length);
        shorter as usize + 1..self.nodes[node].length as usize + 1
    }

    pub(crate) fn longest(&self, node: usize) -> &[LocationId] {
        let Node { end, length, .. } = self.nodes[node];
        &self.text[(end - length) as usize..end as usize]
    }

    pub(crate) fn counts(&self, node: usize) -> &Counts {
        &self.counts[self.count_range(node)]
    }

    pub(crate) fn count_range(&self, node: usize) -> std::ops::Range<usize> {
        let start = node.checked_sub(1).map_or(0, |previous| self.nodes[previous].counts_end);
        start as usize..self.nodes[node].counts_end as usize
    }

    /// The same contexts with a node each, so that other runs can give each its own counts.
    pub(crate) fn expanded(&self) -> Self {
        let mut firsts = vec![0];
        for node in 0..self.nodes.len() {
            firsts.push(firsts[node] + self.lengths(node).len() as u32);
        }
        let mut tree =
            Self { text: self.text.clone(), starts: self.starts.clone(), ..Self::default() };
        for node in 0..self.nodes.len() {
            let lengths = self.lengths(node);
            for length in lengths.clone().rev() {
                let parent = match length == lengths.start {
                    true => self.parent(node).map_or(NO_PARENT, |parent| firsts[parent]),
                    false => tree.nodes.len() as u32 + 1,
                };
                tree.push(parent, self.nodes[node].end, length as u32, self.counts(node));
            }
        }
        tree
    }

    /// The same contexts, and one for each of `more`, with new counts.
    ///
    /// `own` has what followed the histories for which each of them is the longest context.
    pub(crate) fn recounted(
        &self,
        more: impl IntoIterator<Item = LocationId>,
        mut own: Vec<Vec<(LocationId, u64)>>,
        starts: Vec<(LocationId, u64)>,
    ) -> Self {
        let mut tree =
            Self { text: self.text.clone(), starts: added_up(starts), ..Self::default() };
        let mut nodes = self.nodes.clone();
        for location in more {
            tree.text.push(location);
            let end = tree.text.len() as u32;
            nodes.push(Node { parent: NO_PARENT, end, length: 1, counts_end: 0 });
        }
        for (index, node) in nodes.into_iter().enumerate() {
            let counts = added_up(std::mem::take(&mut own[index]));
            if node.parent != NO_PARENT {
                own[node.parent as usize].extend_from_slice(&counts);
            }
            tree.push(node.parent, node.end, node.length, &counts);
        }
        tree
    }

    fn push(&mut self, parent: u32, end: u32, length: u32, counts: &Counts) {
        self.counts.extend_from_slice(counts);
        self.nodes.push(Node { parent, end, length, counts_end: self.counts.len() as u32 });
    }

    /// Adds the nodes of a tree over the same text.
    fn append(&mut self, other: Self) {
        let (nodes, counts) = (self.nodes.len() as u32, self.counts.len() as u32);
        self.nodes.extend(other.nodes.into_iter().map(|node| Node {
            parent: node.parent.saturating_add(nodes),
            counts_end: node.counts_end + counts,
            ..node
        }));
        self.counts.extend(other.counts);
    }
}

fn added_up(mut counts: Vec<(LocationId, u64)>) -> Vec<(LocationId, u64)> {
    counts.sort_unstable();
    let same = counts.chunk_by(|a, b| a.0 == b.0);
    same.map(|same| (same[0].0, same.iter().map(|count| count.1).sum())).collect()
}
