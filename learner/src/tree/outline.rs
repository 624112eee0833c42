//! The part of a tree that is worth showing.

use super::ContextTree;
use crate::LocationId;

/// A context, and the longer ones that are shown below it.
#[derive(Clone, Debug)]
pub struct Branch<'a> {
    /// The locations that it has before its parent's, oldest first.
    pub added: &'a [LocationId],
    /// How often each location followed it.
    pub counts: &'a [(LocationId, u64)],
    /// The most frequent first.
    pub children: Vec<Branch<'a>>,
}

impl ContextTree {
    /// The most frequent contexts of the locations that have more than one successor.
    pub fn outline(&self, max_nodes: usize, max_depth: usize) -> Vec<Branch<'_>> {
        let mut depths = vec![0; self.node_count()];
        let mut shown = Vec::new();
        for node in (0..self.node_count()).rev() {
            depths[node] = self.parent(node).map_or(1, |parent| depths[parent] + 1);
            if depths[node] <= max_depth && (depths[node] > 1 || self.counts(node).len() > 1) {
                shown.push((
                    std::cmp::Reverse(self.counts(node).iter().map(|count| count.1).sum::<u64>()),
                    depths[node],
                    node,
                ));
            }
        }
        // No child is more frequent than its parent, so what is kept hangs together.
        shown.sort_unstable();
        let shown: Vec<usize> = shown.iter().take(max_nodes).map(|entry| entry.2).collect();
        self.branches(None, &shown)
    }

    fn branches(&self, parent: Option<usize>, shown: &[usize]) -> Vec<Branch<'_>> {
        let branch = |&node: &usize| Branch {
            added: &self.longest(node)[..self.lengths(node).len()],
            counts: self.counts(node),
            children: self.branches(Some(node), shown),
        };
        shown.iter().filter(|&&node| self.parent(node) == parent).map(branch).collect()
    }
}
