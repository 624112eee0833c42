//! A graph that is being searched: its arcs, its families' scores, and the way back.

use super::score::{Data, Score, Split};
use foldhash::HashMap;

/// The cache of scores starts again when it has this many.
const MAX_CACHED: usize = 3_500_000;

/// An acyclic graph over the columns of a table.
pub struct Graph<'a> {
    pub data: &'a Data<'a>,
    families: Vec<Family>,
    pub children: Vec<Vec<usize>>,
    pub total: Score,
    /// The arcs that were toggled since [`Self::commit`].
    journal: Vec<(usize, usize)>,
    /// By each family's key.
    cache: HashMap<u64, Score>,
    split: Split,
    /// For each variable, the last walk that met it.
    marks: Vec<u64>,
    walks: u64,
    stack: Vec<usize>,
}

struct Family {
    parents: Vec<usize>,
    /// The states that the parents have together.
    contexts: usize,
    /// The exclusive or of a hash of the child and one of each parent.
    key: u64,
    score: Score,
}

/// SplitMix64's mixing of a counter.
pub fn hash(number: u64) -> u64 {
    let mut z = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl<'a> Graph<'a> {
    /// With no arcs.
    pub fn new(data: &'a Data<'a>) -> Self {
        let family = |child: usize| Family {
            parents: Vec::new(),
            contexts: 1,
            key: hash((child + data.len()) as u64),
            score: data.alone(child),
        };
        let families: Vec<Family> = (0..data.len()).map(family).collect();
        Self {
            data,
            total: families.iter().map(|family| family.score).sum(),
            families,
            children: vec![Vec::new(); data.len()],
            journal: Vec::new(),
            cache: HashMap::default(),
            split: Split::default(),
            marks: vec![0; data.len()],
            walks: 0,
            stack: Vec::new(),
        }
    }

    pub fn parents(&self, child: usize) -> &[usize] {
        &self.families[child].parents
    }

    /// Its parents, and then its children.
    pub fn neighbours(&self, variable: usize) -> impl Iterator<Item = usize> {
        self.parents(variable).iter().chain(&self.children[variable]).copied()
    }

    /// Each parent and its child.
    pub fn arcs(&self) -> Vec<(usize, usize)> {
        let arcs_to = |child| self.parents(child).iter().map(move |&parent| (parent, child));
        (0..self.families.len()).flat_map(arcs_to).collect()
    }

    /// Goes back to earlier [`Self::arcs`], and commits.
    pub fn set_arcs(&mut self, arcs: &[(usize, usize)]) {
        self.arcs().iter().chain(arcs).for_each(|&(parent, child)| self.toggle(parent, child));
        self.commit();
    }

    pub fn has_arc(&self, parent: usize, child: usize) -> bool {
        self.parents(child).contains(&parent)
    }

    /// Changes whenever the child's parents do.
    pub fn key(&self, child: usize) -> u64 {
        self.families[child].key
    }

    /// Whether adding this arc could raise the score.
    pub fn may_pay(&self, parent: usize, child: usize) -> bool {
        let Family { contexts, score, .. } = self.families[child];
        self.data.may_pay(child, contexts, score, parent)
    }

    /// Whether the child's table would stay within the limit with this parent.
    pub fn has_room(&self, parent: usize, child: usize) -> bool {
        self.data.contexts(child, self.parents(child).iter().copied().chain([parent])).is_some()
    }

    /// What adding an arc gains, without the cache, for any thread.
    pub fn gain_of_adding(&self, split: &mut Split, parent: usize, child: usize) -> Score {
        split.set(self.data, child, self.parents(child));
        split.score_with(self.data, parent) - self.families[child].score
    }

    /// What adding or removing an arc gains.
    pub fn gain(&mut self, parent: usize, child: usize) -> Score {
        let family = &self.families[child];
        let key = family.key ^ hash(parent as u64);
        if let Some(score) = self.cache.get(&key) {
            return score - family.score;
        }
        let (mut parents, mut last) = (&family.parents[..], Some(parent));
        let others: Vec<usize>;
        if parents.contains(&parent) {
            others = parents.iter().copied().filter(|&other| other != parent).collect();
            (last, parents) = (others.last().copied(), &others[..others.len().saturating_sub(1)]);
        }
        let score = last.map_or(self.data.alone(child), |last| {
            self.split.set(self.data, child, parents);
            self.split.score_with(self.data, last)
        });
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
        }
        self.cache.insert(key, score);
        score - family.score
    }

    /// Adds an arc, or removes it if it is there. The caller keeps the graph acyclic.
    pub fn toggle(&mut self, parent: usize, child: usize) {
        let gain = self.gain(parent, child);
        let family = &mut self.families[child];
        self.cache.insert(family.key, family.score);
        for (list, member) in [(&mut family.parents, parent), (&mut self.children[parent], child)] {
            match list.binary_search(&member) {
                Ok(at) => drop(list.remove(at)),
                Err(at) => list.insert(at, member),
            }
        }
        family.contexts = family.parents.iter().map(|&parent| self.data.states(parent)).product();
        family.key ^= hash(parent as u64);
        family.score += gain;
        self.total += gain;
        self.journal.push((parent, child));
    }

    /// The arcs that were toggled since [`Self::commit`].
    pub fn changes(&self) -> &[(usize, usize)] {
        &self.journal
    }

    pub fn commit(&mut self) {
        self.journal.clear();
    }

    /// Goes back to the graph at the last [`Self::commit`].
    pub fn roll_back(&mut self) {
        for at in (0..self.journal.len()).rev() {
            self.toggle(self.journal[at].0, self.journal[at].1);
        }
        self.commit();
    }

    pub fn would_close_cycle(&mut self, parent: usize, child: usize) -> bool {
        parent == child || self.has_arc(child, parent) || self.has_detour(child, parent)
    }

    /// Whether a path of two arcs or more leads from one variable to another.
    pub fn has_detour(&mut self, from: usize, to: usize) -> bool {
        self.walks += 1;
        self.stack.clear();
        self.stack.extend(self.families[to].parents.iter().filter(|&&parent| parent != from));
        while let Some(next) = self.stack.pop() {
            if next == from {
                return true;
            }
            if std::mem::replace(&mut self.marks[next], self.walks) != self.walks {
                self.stack.extend(&self.families[next].parents);
            }
        }
        false
    }
}
