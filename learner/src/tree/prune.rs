//! The pruning rule, applied as ranges of occurrences are joined from the longest contexts inwards.

use super::prefixes::Occurrence;
use super::{ContextTree, Counts, NO_PARENT};
use crate::paths::SEPARATOR;
use crate::{Error, LocationId};
use std::ops::Range;

/// The most nodes that a tree may store. A node holds a whole chain of only children.
pub const MAX_NODES: usize = 1 << 25;

/// Which contexts a tree keeps.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// A leaf stays if its count times its divergence from its parent, in nats, is above this.
    pub cutoff: f64,
    /// Whether the cutoff grows with the parent's successors, as the gain from noise does.
    pub allows_for_arity: bool,
    /// A context must occur this often.
    pub min_count: u64,
    /// A context may be this long.
    pub max_order: u32,
}

impl Rule {
    /// Noise gains half a chi-square, or with sparse counts a little more. This bounds its tail.
    fn cutoff_under(&self, parent: &Counts) -> f64 {
        let further =
            if self.allows_for_arity { parent.len().saturating_sub(2) as f64 } else { 0.0 };
        self.cutoff + 0.6 * further + (further * self.cutoff).sqrt()
    }

    /// Whether a longer context could stay, below one with these counts.
    ///
    /// A leaf of `c` occurrences under a parent of `n` gains at most `c ln(n / c)`, and most when it
    /// takes all of some successors. Fewer occurrences further down can only lower that bound.
    #[inline]
    pub fn may_extend(&self, counts: &Counts, length: u32) -> bool {
        if counts.len() < 2 || length >= self.max_order {
            return false;
        }
        let total: u64 = counts.iter().map(|count| count.1).sum();
        let others = (total - counts.iter().map(|count| count.1).max().unwrap_or(0)) as f64;
        let peak = total as f64 / std::f64::consts::E;
        let most_gain = || if others < peak { others * (total as f64 / others).ln() } else { peak };
        total > self.min_count
            && peak > self.cutoff
            && (others > self.cutoff || most_gain() > self.cutoff)
    }
}

/// Adds up counts by key, in a time that does not depend on how many keys there could be.
///
/// A key is a location's number, or the radix sort's key for several locations.
pub struct Adder {
    sums: Vec<u64>,
    seen: Vec<u32>,
    distinct: usize,
}

impl Adder {
    pub fn new(bound: usize) -> Self {
        Self { sums: vec![0; bound], seen: vec![0; bound + 1], distinct: 0 }
    }

    /// It has no branch on whether a key is new, which small groups would mispredict.
    #[inline(always)]
    pub fn add_all(&mut self, counts: impl Iterator<Item = (impl Into<u32>, u64)>) {
        let (sums, seen, mut distinct) =
            (self.sums.as_mut_slice(), self.seen.as_mut_slice(), self.distinct);
        for (key, count) in counts {
            let key: u32 = key.into();
            let sum = sums[key as usize];
            sums[key as usize] = sum + count;
            seen[distinct] = key;
            distinct += usize::from(sum == 0);
        }
        self.distinct = distinct;
    }

    /// Takes out the sums, ascending by key.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, u64)> {
        let seen = &mut self.seen[..std::mem::take(&mut self.distinct)];
        seen.sort_unstable();
        seen.iter().map(|&seen| (seen, std::mem::take(&mut self.sums[seen as usize])))
    }

    /// As [`Self::drain`], when the keys are locations.
    #[inline]
    pub fn drain_locations(&mut self) -> impl Iterator<Item = (LocationId, u64)> {
        self.drain().map(|(key, sum)| (LocationId::new(key), sum))
    }
}

/// A stack of groups of occurrences that wait to be compared with their parent.
pub struct Pruner<'a> {
    text: &'a [LocationId],
    rule: Rule,
    groups: Vec<Group>,
    counts: Vec<(LocationId, u64)>,
    adder: Adder,
    tree: ContextTree,
}

struct Group {
    /// Where one of its histories ends.
    end: u32,
    /// The length of the context that its kept children extend.
    length: u32,
    counts: Range<usize>,
    kept_children: Range<usize>,
}

impl<'a> Pruner<'a> {
    pub fn new(text: &'a [LocationId], bound: usize, rule: Rule) -> Self {
        let (groups, counts, tree) = Default::default();
        Self { text, rule, groups, counts, adder: Adder::new(bound), tree }
    }

    /// Learns from occurrences in the order of their histories, each with what it shares with the last.
    pub fn learn_sorted(
        mut self,
        sorted: impl Iterator<Item = (Occurrence, u32)>,
    ) -> Result<ContextTree, Error> {
        let mut open = Vec::new();
        for (Occurrence { end, next, weight }, shared) in sorted {
            self.close_down_to(&mut open, shared.min(self.rule.max_order))?;
            self.push_leaf(end, &[(next, weight.into())]);
        }
        self.close_down_to(&mut open, 0)?;
        Ok(self.tree)
    }

    /// `open` has the contexts of the latest occurrence that may hold more: first group, and length.
    fn close_down_to(&mut self, open: &mut Vec<(usize, u32)>, length: u32) -> Result<(), Error> {
        let Some(mut first) = self.height().checked_sub(1) else {
            return Ok(());
        };
        while let Some(closed) = open.pop_if(|context| context.1 > length) {
            first = closed.0;
            self.join(first, closed.1)?;
        }
        if length == 0 {
            self.finish_location();
        } else if open.last().is_none_or(|context| context.1 < length) {
            open.push((first, length));
        }
        Ok(())
    }

    /// How many groups are waiting.
    pub fn height(&self) -> usize {
        self.groups.len()
    }

    /// Pushes a group below which nothing can stay.
    #[inline]
    pub fn push_leaf(&mut self, end: u32, counts: &Counts) {
        let start = self.counts.len();
        self.counts.extend_from_slice(counts);
        let counts = start..self.counts.len();
        self.groups.push(Group { end, length: 0, counts, kept_children: 0..0 });
    }

    /// Joins the groups from `first` up, which share `length` locations and differ in the one before.
    pub fn join(&mut self, first: usize, length: u32) -> Result<(), Error> {
        let Group { end, counts: Range { start, .. }, .. } = self.groups[first];
        self.adder.add_all(self.counts[start..].iter().copied());
        let children_end = self.counts.len();
        self.counts.extend(self.adder.drain_locations());

        let first_kept = self.tree.nodes.len();
        let may_extend = self.rule.may_extend(&self.counts[children_end..], length);
        for index in first..self.groups.len() {
            let child = &self.groups[index];
            if !child.kept_children.is_empty()
                || (may_extend && self.stays(child, &self.counts[children_end..], length))
            {
                self.keep(index, length + 1);
            }
        }
        self.counts.drain(start..children_end);
        self.groups.truncate(first);
        let (counts, kept_children) = (start..self.counts.len(), first_kept..self.tree.nodes.len());
        self.groups.push(Group { end, length, counts, kept_children });
        match self.tree.nodes.len() > MAX_NODES {
            true => Err(Error::TooManyContexts(MAX_NODES)),
            false => Ok(()),
        }
    }

    /// Keeps the only group, which holds all the occurrences of one location.
    pub fn finish_location(&mut self) {
        self.keep(0, 1);
        self.groups.clear();
        self.counts.clear();
    }

    /// Takes the nodes that have been kept.
    pub fn take_tree(&mut self) -> ContextTree {
        std::mem::take(&mut self.tree)
    }

    fn stays(&self, leaf: &Group, parent: &Counts, parent_length: u32) -> bool {
        let counts = &self.counts[leaf.counts.clone()];
        let total: u64 = counts.iter().map(|count| count.1).sum();
        let parent_total: u64 = parent.iter().map(|count| count.1).sum();
        // The chi-square statistic bounds the gain, and usually saves the logarithms.
        let expected = |next| {
            parent[parent.partition_point(|count| count.0 < next)].1 as f64 * total as f64
                / parent_total as f64
        };
        let chi_square = || {
            counts.iter().map(|&(next, count)| (count as f64).powi(2) / expected(next)).sum::<f64>()
                - total as f64
        };
        let cutoff = self.rule.cutoff_under(parent);
        if total < self.rule.min_count || chi_square() < cutoff - 1e-3 {
            return false;
        }
        let (mut gain, mut differs) = (0.0, false);
        for &(next, count) in counts {
            let parent_count = parent[parent.partition_point(|count| count.0 < next)].1;
            // Whole numbers, so that rounding cannot tell equal distributions apart.
            let ours = u128::from(count) * u128::from(parent_total);
            let theirs = u128::from(parent_count) * u128::from(total);
            differs |= ours != theirs;
            gain += count as f64
                * (count as f64 * parent_total as f64 / (parent_count as f64 * total as f64)).ln();
        }
        // Histories that start their run here have no longer context.
        differs
            && (gain > cutoff || cutoff == 0.0)
            && self.text[(leaf.end - parent_length - 1) as usize] != SEPARATOR
    }

    fn keep(&mut self, group: usize, shortest: u32) {
        let Group { end, length, counts, kept_children } = &self.groups[group];
        let length = if kept_children.is_empty() { shortest } else { *length };
        let index = self.tree.nodes.len() as u32;
        self.tree.nodes[kept_children.clone()].iter_mut().for_each(|child| child.parent = index);
        self.tree.push(NO_PARENT, *end, length, &self.counts[counts.clone()]);
    }
}
