//! Hill climbing on the BIC, with a way out of local optima.
//!
//! A climb adds, removes or reverses whichever arc gains most, until none does. Greedy choices of
//! direction are often wrong, and mending one takes several moves that each lose. So the search goes
//! on as an iterated local search (Lourenço, Martin and Stützle, 2003): it *kicks* a few neighbouring
//! variables into a random order, climbs with that order held, climbs freely, and keeps the result
//! unless it is worse.
//!
//! Say the truth is `A → C ← B`, and the climb began with `C → A`. It then needs `C → B` and `A → B`
//! too, and if they are all there, no single move helps. A kick that puts `C` last leaves the two
//! true arcs, with fewer parameters.
//!
//! Climbs try only a variable's *candidates* as new parents (Friedman, Nachman and Pe'er, 1999): at
//! first, those that tell most about it alone. At the end every other variable is tried too, so the
//! result is a local optimum among all arcs.

use super::graph::{Graph, hash};
use super::score::{Score, Split};
use foldhash::HashSet;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const CANDIDATES: usize = 10;
/// For each variable, at effort 1.
const KICKS: u64 = 4;
/// Small tables are cheap to search well, so kicks go on until they have done this much work.
const MIN_WORK: u64 = 5_000_000;
/// The most variables in a kick.
const MAX_KICKED: u64 = 6;

fn env(n: &str, d: u64) -> u64 {
    std::env::var(n).map_or(d, |v| v.parse().unwrap())
}

/// Arcs that must be there, and arcs that must not.
#[derive(Default)]
pub struct Rules {
    pub required: HashSet<(usize, usize)>,
    pub forbidden: HashSet<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Remove,
    Reverse,
    Add,
}

/// Of two moves that gain the same, the lesser is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    change: Change,
    parent: usize,
    child: usize,
}

pub struct Search<'a, 'b> {
    graph: &'b mut Graph<'a>,
    rules: &'b Rules,
    candidates: Vec<Vec<usize>>,
    /// Each variable's key when every other was last tried as its parent.
    scanned: Vec<u64>,
    /// Moves that gained when they were last looked at.
    moves: BinaryHeap<(Score, Reverse<Move>)>,
    /// During a kick: arcs between these variables must follow this order.
    held: Vec<usize>,
    random: u64,
}

impl<'a, 'b> Search<'a, 'b> {
    /// Improves a graph that has the required arcs. `effort` scales the number of kicks.
    pub fn run(graph: &'b mut Graph<'a>, rules: &'b Rules, effort: f64, seed: u64) {
        let count = graph.data.len();
        let mut search = Self {
            candidates: first_candidates(graph),
            scanned: vec![0; count],
            graph,
            rules,
            moves: BinaryHeap::new(),
            held: Vec::new(),
            random: hash(seed),
        };
        let t = std::time::Instant::now();
        search.climb_everywhere();
        if env("DBG", 0) > 0 {
            eprintln!(
                "climb {:?} {} {}",
                t.elapsed(),
                search.graph.total / 65536,
                search.graph.work
            );
        }
        let kicks = (effort * (env("KICKS", KICKS) * count as u64) as f64) as u64;
        let enough = search.graph.work.saturating_add((effort * env("MW", MIN_WORK) as f64) as u64);
        for kick in 0..kicks.saturating_mul(20) {
            if kick >= kicks && search.graph.work >= enough {
                break;
            }
            search.kick(kick as usize % count);
        }
        if env("DBG", 0) > 0 {
            eprintln!(
                "kicks {:?} {} {}",
                t.elapsed(),
                search.graph.total / 65536,
                search.graph.work
            );
        }
        search.climb_everywhere();
        while search.widen() {
            search.climb_everywhere();
        }
        if env("DBG", 0) > 0 {
            eprintln!("widen {:?} {}", t.elapsed(), search.graph.total / 65536);
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_add(1);
        (hash(self.random) % bound as u64) as usize
    }

    /// What a move gains, if the rules allow it. It may still make a cycle.
    fn gain(&mut self, Move { change, parent, child }: Move) -> Option<Score> {
        let is_there = self.graph.has_arc(parent, child);
        let may_remove = || is_there && !self.rules.required.contains(&(parent, child));
        match change {
            Change::Add if !is_there && self.may_add(parent, child) => {
                Some(self.graph.gain(parent, child))
            }
            Change::Remove if may_remove() => Some(self.graph.gain(parent, child)),
            Change::Reverse if may_remove() && self.may_add(child, parent) => {
                Some(self.graph.gain(parent, child) + self.graph.gain(child, parent))
            }
            _ => None,
        }
    }

    fn may_add(&self, parent: usize, child: usize) -> bool {
        let mut from_child = self.held.iter().skip_while(|&&held| held != child);
        self.graph.may_pay(parent, child)
            && !from_child.any(|&held| held == parent)
            && !self.rules.forbidden.contains(&(parent, child))
    }

    /// Queues the moves that change this variable's parents, and gain.
    fn propose(&mut self, variable: usize) {
        let offer = |search: &mut Self, change, parent, child| {
            let step = Move { change, parent, child };
            let gain = search.gain(step).filter(|&gain| gain > 0);
            search.moves.extend(gain.map(|gain| (gain, Reverse(step))));
        };
        for at in 0..self.candidates[variable].len() {
            offer(self, Change::Add, self.candidates[variable][at], variable);
        }
        for at in 0..self.graph.children[variable].len() {
            offer(self, Change::Reverse, variable, self.graph.children[variable][at]);
        }
        for at in 0..self.graph.parents(variable).len() {
            let parent = self.graph.parents(variable)[at];
            offer(self, Change::Remove, parent, variable);
            offer(self, Change::Reverse, parent, variable);
        }
    }

    /// Makes the best of the queued moves, and of those that follow from them, while any gains.
    fn climb(&mut self) {
        while let Some((gain, Reverse(step))) = self.moves.pop() {
            let Move { change, parent, child } = step;
            if self.gain(step) != Some(gain) {
                continue;
            }
            let makes_cycle = match change {
                Change::Add => self.graph.would_close_cycle(parent, child),
                Change::Reverse => self.graph.has_detour(parent, child),
                Change::Remove => false,
            };
            if makes_cycle {
                continue;
            }
            self.graph.toggle(parent, child);
            if change == Change::Reverse {
                self.graph.toggle(child, parent);
            }
            self.propose(child);
            if change != Change::Add {
                self.propose(parent);
            }
        }
    }

    /// A move can clear the way for others that are far from it.
    fn climb_everywhere(&mut self) {
        loop {
            self.graph.commit();
            (0..self.candidates.len()).for_each(|variable| self.propose(variable));
            self.climb();
            if self.graph.changes().is_empty() {
                return;
            }
        }
    }

    fn kick(&mut self, centre: usize) {
        let before = self.graph.total;
        let mut kicked = vec![centre];
        for _ in 0..1 + self.below(env("MK", MAX_KICKED) as usize) * env("MUL", 2) as usize {
            let from = kicked[self.below(kicked.len())];
            let (parents, children) =
                (self.graph.parents(from).len(), self.graph.children[from].len());
            let at = self.below((parents + children).max(1));
            let next = self.graph.parents(from).iter().chain(&self.graph.children[from]).nth(at);
            if let Some(&next) = next.filter(|next| !kicked.contains(next)) {
                kicked.insert(self.below(kicked.len() + 1), next);
            }
        }
        for (at, &child) in kicked.iter().enumerate() {
            for &parent in &kicked[at + 1..] {
                if self.graph.has_arc(parent, child)
                    && !self.rules.required.contains(&(parent, child))
                {
                    self.graph.toggle(parent, child);
                }
            }
        }
        self.held = kicked;
        for _ in 0..2 {
            let mut changed: Vec<usize> =
                self.graph.changes().iter().flat_map(|&(a, b)| [a, b]).collect();
            changed.sort_unstable();
            changed.dedup();
            changed.into_iter().for_each(|variable| self.propose(variable));
            self.climb();
            self.held.clear();
        }
        if self.graph.total < before { self.graph.roll_back() } else { self.graph.commit() }
    }

    /// Makes a candidate of every variable that would gain as a parent. Returns whether any is new.
    fn widen(&mut self) -> bool {
        let count = self.candidates.len();
        let scan = |split: &mut Split, child: usize| -> Vec<usize> {
            let others = (0..count).filter(|&other| {
                other != child
                    && !self.candidates[child].contains(&other)
                    && !self.graph.has_arc(other, child)
                    && self.may_add(other, child)
            });
            match self.scanned[child] == self.graph.key(child) {
                true => Vec::new(),
                false => others
                    .filter(|&other| self.graph.gain_of_adding(split, other, child) > 0)
                    .collect(),
            }
        };
        let found: Vec<_> = (0..count).into_par_iter().map_init(Split::default, scan).collect();
        for (child, found) in found.iter().enumerate() {
            self.scanned[child] = self.graph.key(child);
            self.candidates[child].extend(found);
        }
        found.iter().any(|found| !found.is_empty())
    }
}

/// For each variable, the others that gain most as its only parent.
fn first_candidates(graph: &Graph) -> Vec<Vec<usize>> {
    let (data, count) = (graph.data, graph.data.len());
    // An arc between two variables alone gains the same in either direction.
    let with_earlier = |split: &mut Split, child: usize| -> Vec<Score> {
        split.set(data, child, &[]);
        (0..child).map(|parent| split.score_with(data, parent) - data.alone(child)).collect()
    };
    let gains: Vec<_> = (0..count).into_par_iter().map_init(Split::default, with_earlier).collect();
    let k = env("CAND", CANDIDATES as u64) as usize;
    let best = |child: usize| {
        let others = (0..count).filter(|&other| other != child && data.states(other) > 1);
        let mut others: Vec<_> = others
            .map(|other| (Reverse(gains[child.max(other)][child.min(other)]), other))
            .collect();
        if others.len() > k {
            others.select_nth_unstable(k);
        }
        others.into_iter().take(k).map(|(_, other)| other).collect()
    };
    (0..count).map(best).collect()
}
