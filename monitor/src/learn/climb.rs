//! Hill climbing on the BIC: add, remove or reverse whichever arc gains most, until none does.
//!
//! A climb tries only a variable's *candidates* as new parents (Friedman, Nachman and Pe'er, 1999):
//! at first, those that tell most about it alone. [`Climber::climb_to_top`] tries every other one
//! too, so that it ends at a local optimum among all arcs.

use super::graph::Graph;
use super::score::{Score, Split};
use foldhash::HashSet;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const CANDIDATES: usize = 10;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    change: Change,
    parent: usize,
    child: usize,
}

/// Improves a graph, within the rules.
pub struct Climber<'a, 'b> {
    pub graph: &'b mut Graph<'a>,
    /// Arcs that are added between these variables must follow this order.
    pub held: Vec<usize>,
    /// Of two moves that gain the same, that whose parent has the lesser of these is made.
    pub precedence: Vec<usize>,
    rules: &'b Rules,
    candidates: Vec<Vec<usize>>,
    /// Each variable's key when every other was last tried as its parent.
    scanned: Vec<u64>,
    /// Moves that gained when they were last looked at.
    moves: BinaryHeap<(Score, Reverse<(usize, Move)>)>,
}

impl<'a, 'b> Climber<'a, 'b> {
    pub fn new(graph: &'b mut Graph<'a>, rules: &'b Rules) -> Self {
        let (candidates, scanned) = (first_candidates(graph), vec![0; graph.data.len()]);
        Self {
            graph,
            held: Vec::new(),
            precedence: (0..scanned.len()).collect(),
            rules,
            candidates,
            scanned,
            moves: BinaryHeap::new(),
        }
    }

    /// Climbs until no arc at all gains.
    pub fn climb_to_top(&mut self) {
        self.climb_everywhere();
        while self.widen() {
            self.climb_everywhere();
        }
    }

    /// Climbs from the ends of the arcs that have changed since the graph's last commit.
    pub fn climb_near_changes(&mut self) {
        let mut ends: Vec<usize> = self.graph.changes().iter().flat_map(|&(a, b)| [a, b]).collect();
        ends.sort_unstable();
        ends.dedup();
        ends.into_iter().for_each(|variable| self.propose(variable));
        self.climb();
    }

    /// Climbs among one variable's parents alone, with a pool of them that cannot make a cycle.
    pub fn settle(&mut self, child: usize, pool: &[usize]) {
        loop {
            let gain = |&parent: &usize| {
                let change =
                    if self.graph.has_arc(parent, child) { Change::Remove } else { Change::Add };
                Some((self.gain(Move { change, parent, child })?, parent))
            };
            let Some((1.., parent)) = pool.iter().filter_map(gain).max() else { return };
            self.graph.toggle(parent, child);
        }
    }

    pub fn may_remove(&self, parent: usize, child: usize) -> bool {
        self.graph.has_arc(parent, child) && !self.rules.required.contains(&(parent, child))
    }

    /// What a move gains, if the rules allow it. It may still make a cycle.
    fn gain(&mut self, Move { change, parent, child }: Move) -> Option<Score> {
        match change {
            Change::Add if !self.graph.has_arc(parent, child) && self.may_add(parent, child) => {
                Some(self.graph.gain(parent, child))
            }
            Change::Remove if self.may_remove(parent, child) => {
                Some(self.graph.gain(parent, child))
            }
            Change::Reverse if self.may_remove(parent, child) && self.may_add(child, parent) => {
                Some(self.graph.gain(parent, child) + self.graph.gain(child, parent))
            }
            _ => None,
        }
    }

    /// Whether the rules allow the arc, and it could gain. It may still make a cycle.
    pub fn may_add(&self, parent: usize, child: usize) -> bool {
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
            search
                .moves
                .extend(gain.map(|gain| (gain, Reverse((search.precedence[parent], step)))));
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
        while let Some((gain, Reverse((_, step)))) = self.moves.pop() {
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

    /// Climbs with the candidates, again and again, since a move can clear a distant way.
    pub fn climb_everywhere(&mut self) {
        loop {
            self.graph.commit();
            (0..self.candidates.len()).for_each(|variable| self.propose(variable));
            self.climb();
            if self.graph.changes().is_empty() {
                return;
            }
        }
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
        let gain = |parent| match data.may_pay(child, 1, data.alone(child), parent) {
            true => split.score_with(data, parent) - data.alone(child),
            false => Score::MIN,
        };
        (0..child).map(gain).collect()
    };
    let gains: Vec<_> = (0..count).into_par_iter().map_init(Split::default, with_earlier).collect();
    let best = |child: usize| {
        let others = (0..count).filter(|&other| other != child && data.states(other) > 1);
        let mut others: Vec<_> = others
            .map(|other| (Reverse(gains[child.max(other)][child.min(other)]), other))
            .collect();
        if others.len() > CANDIDATES {
            others.select_nth_unstable(CANDIDATES);
        }
        others.into_iter().take(CANDIDATES).map(|(_, other)| other).collect()
    };
    (0..count).map(best).collect()
}
