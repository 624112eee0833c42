//! The distinct runs, as sequences of locations in memory.

use crate::LocationId;
use crate::runs::is_ending;
use foldhash::HashMap;
use rayon::prelude::*;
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

    /// Merges the prefixes that the paths share.
    pub fn prefixes(&self) -> Prefixes<'_> {
        // Any order that brings shared prefixes together will do, and bytes compare fastest.
        let bytes = |path: &Path| bytemuck::cast_slice::<_, u8>(self.locations(path));
        let mut sorted = self.paths.clone();
        sorted.par_sort_by(|a, b| bytes(a).cmp(bytes(b)));
        let mut previous: &[LocationId] = &[];
        let with_shared = |path: Path| {
            let locations = self.locations(&path);
            let shared = locations.iter().zip(previous).take_while(|(a, b)| a == b).count();
            previous = locations;
            (path, shared as u32)
        };
        Prefixes { text: &self.text, sorted: sorted.into_iter().map(with_shared).collect() }
    }
}

/// The paths in order, each with the length of the prefix that it shares with the one before.
pub struct Prefixes<'a> {
    pub text: &'a [LocationId],
    sorted: Vec<(Path, u32)>,
}

impl Prefixes<'_> {
    /// Visits each distinct prefix once, as its last location after the history before that.
    pub fn for_each(&self, mut visit: impl FnMut(Occurrence)) {
        // The weight of later paths that part from this one just after each index.
        let mut joining: Vec<(u32, u32)> = Vec::new();
        for &(path, shared) in self.sorted.iter().rev() {
            let mut weight = path.weight;
            let mut top = path.end - path.start;
            loop {
                let join = joining.pop_if(|join| join.0 > shared);
                let bottom = join.map_or(shared, |join| join.0);
                for end in path.start + bottom..path.start + top {
                    visit(Occurrence { end, next: self.text[end as usize], weight });
                }
                let Some((_, joined)) = join else { break };
                (weight, top) = (weight + joined, bottom);
            }
            joining.push((shared, weight));
        }
    }
}
