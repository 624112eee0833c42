//! Gathers call stacks as addresses, and gives them the names and lines of the source.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use p2vlmc_counter::{Address, frames_at};
use p2vlmc_traces::{Frame, Stacks};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Something that is on a stack.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Site {
    At(Address),
    /// A function that is priced, and not looked into.
    Named(String),
}

/// Stacks that share their callers. Nodes and sites are numbered as they first come.
#[derive(Default)]
pub struct Tree {
    sites: IndexSet<Site, RandomState>,
    nodes: IndexSet<(Option<u32>, u32), RandomState>,
}

impl Tree {
    pub fn node(&mut self, caller: Option<u32>, site: Site) -> u32 {
        let site = self.sites.insert_full(site).0 as u32;
        self.nodes.insert_full((caller, site)).0 as u32
    }

    /// Takes in another tree, and returns what each of its nodes has become.
    pub fn absorb(&mut self, other: Self) -> Vec<u32> {
        let sites = Vec::from_iter(
            other.sites.into_iter().map(|site| self.sites.insert_full(site).0 as u32),
        );
        let mut nodes = Vec::with_capacity(other.nodes.len());
        for (caller, site) in other.nodes {
            let node = (caller.map(|caller| nodes[caller as usize]), sites[site as usize]);
            nodes.push(self.nodes.insert_full(node).0 as u32);
        }
        nodes
    }

    /// `root` is the user's workspace. The frames of the `library` p2vlmc are left out.
    pub fn into_stacks(self, root: &Path, library: &Path) -> Stacks {
        let address =
            |site: &Site| if let Site::At(address) = site { Some(address.clone()) } else { None };
        let mut found =
            frames_at(&Vec::from_iter(self.sites.iter().filter_map(address))).into_iter();
        let mut texts = IndexSet::<String, RandomState>::default();
        let mut number = |text: &str| {
            texts.get_index_of(text).unwrap_or_else(|| texts.insert_full(text.to_owned()).0) as u32
        };
        let mut is_own = foldhash::HashMap::default();
        let mut sites = Vec::new();
        for site in self.sites {
            let mut frames = match site {
                Site::At(_) => found.next().unwrap_or_default(),
                Site::Named(function) => vec![p2vlmc_counter::Frame { function, place: None }],
            };
            // An inlined `next` or `index` says nothing by itself, so its work is its caller's.
            let is_of_core = |(file, _): &(String, u32)| file.contains("/library/core/src/");
            while frames.len() > 1
                && frames[frames.len() - 1].place.as_ref().is_some_and(is_of_core)
            {
                frames.pop();
            }
            let is_harness = |frame: &p2vlmc_counter::Frame| {
                let is_in_library =
                    |(file, _): &(String, u32)| Path::new(file).starts_with(library);
                frame.function.contains("__p2vlmc_")
                    || frame.place.as_ref().is_some_and(is_in_library)
            };
            let frames = frames.iter().filter(|frame| !is_harness(frame)).map(|frame| {
                let place = frame.place.as_ref().map(|(file, line)| {
                    let own = is_own.entry(number(file)).or_insert_with(|| own_path(root, file));
                    ((number(own.as_deref().unwrap_or(file)), *line), own.is_some())
                });
                Frame {
                    function: number(&frame.function),
                    place: place.map(|own| own.0),
                    is_own: place.is_some_and(|own| own.1),
                }
            });
            sites.push(frames.collect());
        }
        let mut stacks = Stacks {
            texts: texts.into_iter().collect(),
            sites,
            nodes: self.nodes.into_iter().collect(),
        };
        disown_derived(&mut stacks, root);
        stacks
    }
}

/// The code of a `#[derive]` has the user's lines, but the line to blame is the one that calls it.
fn disown_derived(Stacks { texts, sites, .. }: &mut Stacks, root: &Path) {
    let mut sources = BTreeMap::new();
    let mut is_derived = |frame: &&Frame| {
        let is_on_attribute = frame.place.is_some_and(|(file, line)| {
            let read =
                || std::fs::read_to_string(root.join(&texts[file as usize])).unwrap_or_default();
            let lines = sources.entry(file).or_insert_with(|| {
                Vec::from_iter(
                    read().lines().map(|text| text.trim_start().starts_with("#[derive(")),
                )
            });
            lines.get((line as usize).wrapping_sub(1)) == Some(&true)
        });
        // Many derives put their code in a constant with no name.
        is_on_attribute || texts[frame.function as usize].contains("::_::")
    };
    let own = sites.iter().flatten().filter(|frame| frame.is_own);
    let derived = BTreeSet::from_iter(own.filter(&mut is_derived).map(|frame| frame.function));
    sites.iter_mut().flatten().for_each(|frame| frame.is_own &= !derived.contains(&frame.function));
}

/// A file's path from the workspace's root, if it is the user's own code.
fn own_path(root: &Path, file: &str) -> Option<String> {
    // `--remap-path-prefix` and `trim-paths` make the paths relative.
    let is_relative = Path::new(file).is_relative() && root.join(file).exists();
    let path =
        if is_relative { Path::new(file) } else { Path::new(file).strip_prefix(root).ok()? };
    // Cargo leaves one of these in a target folder, in its own home, and in each crate that it has vendored or fetched.
    let marks = ["CACHEDIR.TAG", ".cargo-checksum.json", ".cargo-ok"];
    let mut folders =
        path.ancestors().skip(1).filter(|folder| folder.components().next().is_some());
    let is_foreign =
        folders.any(|folder| marks.iter().any(|mark| root.join(folder).join(mark).exists()));
    (!is_foreign).then(|| path.to_string_lossy().into_owned())
}
