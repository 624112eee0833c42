//! Merges the prefixes that paths share, so that each is looked at once.

use super::digits::Digits;
use crate::LocationId;
use crate::paths::{Path, Paths};

/// A history that some runs share, and what came next in them.
#[derive(Clone, Copy, Default)]
pub struct Occurrence {
    /// The history ends just before this position in the text.
    pub end: u32,
    pub next: LocationId,
    pub weight: u32,
}

/// A trie of the paths, whose edges are stretches of their text. No last location is merged.
pub struct Prefixes<'a> {
    pub text: &'a [LocationId],
    pub digits: Digits,
    /// Depth first, each with the length of the prefix before it.
    edges: Vec<(Path, u32)>,
}

#[derive(Clone, Copy)]
struct Sorted {
    key: u64,
    path: Path,
    /// How many locations it shares with the path before it.
    shared: u32,
}

impl<'a> Prefixes<'a> {
    pub fn new(paths: &'a Paths, bound: usize) -> Self {
        let digits = Digits::new(&paths.text, bound);
        let mut edges = Vec::with_capacity(2 * paths.paths.len());
        // The weights of later paths that have yet to meet an earlier one, and at which depth they do.
        let mut joining: Vec<(u32, u32)> = Vec::new();
        for Sorted { mut path, shared, .. } in sorted(&paths.paths, &digits).into_iter().rev() {
            while let Some((depth, weight)) = joining.pop_if(|joins| joins.0 > shared) {
                let start = path.start + depth;
                edges.extend((start < path.end).then_some((Path { start, ..path }, depth)));
                path = Path { end: start, weight: path.weight + weight, ..path };
            }
            edges.push((Path { start: path.start + shared, ..path }, shared));
            joining.push((shared, path.weight));
        }
        edges.reverse();
        Self { text: &paths.text, digits, edges }
    }

    pub fn count(&self) -> usize {
        self.edges.iter().map(|(edge, _)| (edge.end - edge.start) as usize).sum()
    }

    /// Visits each prefix, depth first, as its last location after a history of the given length.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Occurrence, u32)) {
        for &(Path { start, end, weight }, depth) in &self.edges {
            for (end, &next) in (start..).zip(&self.text[start as usize..end as usize]) {
                visit(Occurrence { end, next, weight }, depth + end - start);
            }
        }
    }
}

/// Sorts by as many locations at a time as fit in a word.
fn sorted(paths: &[Path], digits: &Digits) -> Vec<Sorted> {
    let mut all: Vec<_> = paths.iter().map(|&path| Sorted { key: 0, path, shared: 0 }).collect();
    let (width, length) = (digits.in_a_word(), |path: Path| path.end - 1 - path.start);
    let mut tied = vec![(0..all.len(), 0)];
    while let Some((range, depth)) = tied.pop() {
        let mut start = range.start;
        let group = &mut all[range];
        let Some(shared_before) = group.first().map(|first| first.shared) else { continue };
        for Sorted { key, path, .. } in group.iter_mut() {
            *key = digits.after(path.start + depth, width.min(length(*path) - depth));
        }
        group.sort_unstable_by_key(|sorted| sorted.key);
        group[0].shared = shared_before;
        for index in 1..group.len() {
            let common = (group[index - 1].key ^ group[index].key).leading_zeros() / digits.bits;
            group[index].shared = (depth + common).min(length(group[index].path));
        }
        for same in group.chunk_by(|a, b| a.key == b.key) {
            if same.len() > 1 && length(same[0].path) >= depth + width {
                tied.push((start..start + same.len(), depth + width));
            }
            start += same.len();
        }
    }
    all
}
