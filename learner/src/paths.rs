//! The distinct runs, as sequences of locations in memory.

use crate::LocationId;
use crate::runs::is_ending;
use foldhash::{HashMap, HashMapExt};
use std::hash::BuildHasher;

/// Stands before each path in the text, so that no history reaches into another run.
pub const SEPARATOR: LocationId = LocationId::MAX;

/// Distinct runs, each with the number of times that it was seen.
pub struct Paths {
    pub text: Vec<LocationId>,
    paths: Vec<Path>,
    by_hash: HashMap<u64, u32>,
    /// Where the run that is being added starts.
    open: usize,
}

#[derive(Clone, Copy)]
struct Path {
    start: u32,
    end: u32,
    weight: u32,
}

/// A history that some runs share, and what came next in them.
#[derive(Clone, Copy, Default)]
pub struct Occurrence {
    /// The history ends just before this position in the text.
    pub end: u32,
    pub next: LocationId,
    pub weight: u32,
}

impl Paths {
    pub fn new() -> Self {
        Self { text: vec![SEPARATOR], paths: Vec::new(), by_hash: HashMap::default(), open: 1 }
    }

    /// Adds locations. An ending completes a run.
    pub fn extend(&mut self, locations: &[LocationId]) {
        for part in locations.split_inclusive(|&location| is_ending(location)) {
            self.text.extend_from_slice(part);
            if part.last().is_some_and(|&location| is_ending(location)) {
                self.close();
            }
        }
    }

    /// Completes the current run, whether or not it has an ending.
    pub fn close(&mut self) {
        let run = &self.text[self.open..];
        if run.is_empty() {
            return;
        }
        let hash = self.by_hash.hasher().hash_one(run);
        let index = *self.by_hash.entry(hash).or_insert(self.paths.len() as u32) as usize;
        if self.paths.get(index).is_some_and(|path| self.locations(path) == run) {
            self.paths[index].weight += 1;
            self.text.truncate(self.open);
        } else {
            self.paths.push(Path {
                start: self.open as u32,
                end: self.text.len() as u32,
                weight: 1,
            });
            self.text.push(SEPARATOR);
            self.open = self.text.len();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[LocationId], u64)> {
        self.paths.iter().map(|path| (self.locations(path), u64::from(path.weight)))
    }

    fn locations(&self, path: &Path) -> &[LocationId] {
        &self.text[path.start as usize..path.end as usize]
    }

    /// Merges the prefixes that the paths share, in a trie whose edges are stretches of the text.
    pub fn prefixes(&self) -> Prefixes<'_> {
        // From the last shared position and the location after it, to a path that has gone that way.
        let mut forks: HashMap<(u32, LocationId), u32> = HashMap::with_capacity(self.paths.len());
        // For each path: how much is shared, with which path last, and up to which position in it.
        let mut joins: Vec<(u32, u32, u32)> = Vec::with_capacity(self.paths.len());
        for (index, path) in (0..).zip(&self.paths) {
            let locations = self.locations(path);
            let (mut shared, mut owner, mut last) = (0, index, 0);
            while let Some(&next) = locations.get(shared) {
                let other = *forks.entry((last, next)).or_insert(index);
                if other == index {
                    break;
                }
                let theirs = &self.paths[other as usize];
                let pairs = self.locations(theirs)[shared..].iter().zip(&locations[shared..]);
                shared += pairs.take_while(|(a, b)| a == b).count();
                (owner, last) = (other, theirs.start + shared as u32 - 1);
            }
            joins.push((shared as u32, owner, last));
        }

        let mut own: Vec<Path> = self.paths.clone();
        let mut leaving = Vec::with_capacity(own.len());
        for (index, &(shared, owner, last)) in
            joins.iter().enumerate().rev().filter(|join| join.1.0 > 0)
        {
            own[index].start += shared;
            own[owner as usize].weight += own[index].weight;
            leaving.push((last, own[index].weight));
        }
        leaving.sort_unstable();
        Prefixes { text: &self.text, own, leaving }
    }
}

/// The distinct prefixes of some paths.
pub struct Prefixes<'a> {
    pub text: &'a [LocationId],
    /// The part of each path that no earlier one has, with the weight of all that start on it.
    own: Vec<Path>,
    /// The positions after which some weight leaves for another path, ascending.
    leaving: Vec<(u32, u32)>,
}

impl Prefixes<'_> {
    /// Visits each distinct prefix once, as its last location after the history before that.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Occurrence)) {
        let mut leaving = self.leaving.iter().peekable();
        for &Path { mut start, end, mut weight } in &self.own {
            while start < end {
                let leaves = leaving.next_if(|leaves| leaves.0 < end);
                let until = leaves.map_or(end, |leaves| leaves.0 + 1);
                for (end, &next) in (start..).zip(&self.text[start as usize..until as usize]) {
                    visit(Occurrence { end, next, weight });
                }
                (start, weight) = (until, weight - leaves.map_or(0, |leaves| leaves.1));
            }
            while leaving.next_if(|leaves| leaves.0 < end).is_some() {}
        }
    }
}
