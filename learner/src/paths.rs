//! The distinct runs, as sequences of locations in memory.

use crate::LocationId;
use bytemuck::TransparentWrapper;
use foldhash::HashMap;
use std::hash::BuildHasher;

/// Stands before each path in the text, so that no history reaches into another run.
pub const SEPARATOR: LocationId = LocationId::new(u32::MAX);

/// Distinct runs, each with the number of times that it was seen.
pub struct Paths {
    pub text: Vec<LocationId>,
    pub paths: Vec<Path>,
    by_hash: HashMap<u64, u32>,
    /// Where the run that is being added starts.
    open: usize,
}

/// A stretch of the text, and the number of runs that it stands for.
#[derive(Clone, Copy)]
pub struct Path {
    pub start: u32,
    pub end: u32,
    pub weight: u32,
}

impl Paths {
    pub fn new() -> Self {
        Self { text: vec![SEPARATOR], paths: Vec::new(), by_hash: HashMap::default(), open: 1 }
    }

    /// Adds locations. An ending completes a run.
    pub fn extend(&mut self, locations: &[LocationId]) {
        for part in locations.split_inclusive(|location| location.is_ending()) {
            self.text.extend_from_slice(part);
            if part.last().is_some_and(|location| location.is_ending()) {
                self.close();
            }
        }
    }

    /// Completes the current run, whether or not it has an ending.
    pub fn close(&mut self) {
        // As plain numbers, a run is hashed and compared in one piece and not a location at a time.
        let run: &[u32] = LocationId::peel_slice(&self.text[self.open..]);
        if run.is_empty() {
            return;
        }
        let hash = self.by_hash.hasher().hash_one(run);
        let index = *self.by_hash.entry(hash).or_insert(self.paths.len() as u32) as usize;
        if self
            .paths
            .get(index)
            .is_some_and(|path| LocationId::peel_slice(self.locations(path)) == run)
        {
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
}
