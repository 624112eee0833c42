//! The order of elimination.
//!
//! Finding the best is NP-hard, so it is greedy: next comes the variable whose elimination joins the
//! fewest neighbours (Kjærulff, 1990). The costlier the result, the more other rules are tried.

use crate::{Error, Result};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const BYTES: u64 = size_of::<f64>() as u64;
const MAX_TRIES: u64 = 24;

/// An order of the variables, and the tables that it leads to when nothing is observed.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Each variable's place in the order.
    pub ranks: Vec<u32>,
    /// For each variable, the others in its bucket, in order. All come after it.
    pub separators: Vec<Vec<u32>>,
    /// In all the buckets' products.
    entries: u64,
}

impl Plan {
    /// For variables with so many states and these parents, within `limit` bytes.
    pub fn new(sizes: &[usize], parents: &[Vec<usize>], limit: u64) -> Result<Self> {
        let graph = moral_graph(sizes, parents);
        let mut best: Option<Self> = None;
        for attempt in 0..MAX_TRIES {
            // An attempt takes about as long as this many entries do in a query.
            let effort = 100 * sizes.len() as u64 * attempt * attempt;
            let is_hopeless = best.is_none() && attempt >= MAX_TRIES / 4;
            if is_hopeless || best.as_ref().is_some_and(|plan| plan.entries < effort) {
                break;
            }
            let most = best.as_ref().map_or(limit / BYTES, |plan| plan.entries - 1);
            best = Greedy { sizes, graph: graph.clone(), attempt, most }.run().or(best);
        }
        best.ok_or(Error::TooDense { limit })
    }

    /// A bound on the bytes of all the messages, whatever the target and the evidence.
    pub fn memory(&self) -> u64 {
        self.entries * BYTES
    }

    /// The buckets from `first` to the end of the order, along the messages.
    pub fn path(&self, first: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(first), |&v| self.separators[v as usize].first().copied())
    }
}

/// Joins the members of each family. A variable with one state is as good as observed.
fn moral_graph(sizes: &[usize], parents: &[Vec<usize>]) -> Vec<Vec<u32>> {
    let mut graph = vec![Vec::new(); sizes.len()];
    for (child, parents) in parents.iter().enumerate() {
        let family = parents.iter().copied().chain([child]).filter(|&v| sizes[v] > 1);
        let family: Vec<usize> = family.collect();
        for &member in &family {
            graph[member].extend(family.iter().filter(|&&v| v != member).map(|&v| v as u32));
        }
    }
    for neighbours in &mut graph {
        neighbours.sort_unstable();
        neighbours.dedup();
    }
    graph
}

struct Greedy<'a> {
    sizes: &'a [usize],
    /// Each variable's neighbours, sorted.
    graph: Vec<Vec<u32>>,
    /// Chooses the rule, and how ties are broken.
    attempt: u64,
    /// The most entries worth having.
    most: u64,
}

impl Greedy<'_> {
    fn run(mut self) -> Option<Plan> {
        let count = self.sizes.len();
        let mut costs: Vec<_> = (0..count as u32).map(|v| self.cost(v)).collect();
        let mut queue: BinaryHeap<_> = costs.iter().copied().zip(0u32..).map(Reverse).collect();
        let mut plan =
            Plan { ranks: vec![u32::MAX; count], separators: vec![Vec::new(); count], entries: 0 };
        let mut rank = 0;
        while let Some(Reverse((cost, variable))) = queue.pop() {
            let index = variable as usize;
            if cost != costs[index] || plan.ranks[index] != u32::MAX {
                continue;
            }
            plan.entries += self.entries(variable)?;
            if plan.entries > self.most {
                return None;
            }
            plan.ranks[index] = rank;
            rank += 1;
            plan.separators[index] = std::mem::take(&mut self.graph[index]);
            for other in self.eliminate(variable, &plan.separators[index]) {
                costs[other as usize] = self.cost(other);
                queue.push(Reverse((costs[other as usize], other)));
            }
        }
        let Plan { ranks, separators, .. } = &mut plan;
        separators.iter_mut().for_each(|others| others.sort_by_key(|&v| ranks[v as usize]));
        Some(plan)
    }

    /// The size of its bucket's product, unless that is too large.
    fn entries(&self, variable: u32) -> Option<u64> {
        self.graph[variable as usize].iter().chain([&variable]).try_fold(1u64, |entries, &v| {
            entries.checked_mul(self.sizes[v as usize] as u64).filter(|&n| n <= self.most)
        })
    }

    fn cost(&self, variable: u32) -> (u64, u64) {
        let Some(entries) = self.entries(variable) else {
            return (u64::MAX, 0);
        };
        let size = |v: u32| self.sizes[v as usize] as u64;
        let unjoined = self.unjoined(&self.graph[variable as usize]);
        let fill = match self.attempt % 3 {
            0 => unjoined.map(|(a, b)| size(a) * size(b)).sum(),
            1 => unjoined.count() as u64,
            _ => unjoined.take(1).count() as u64 * entries,
        };
        if self.attempt < 3 {
            return (fill, entries);
        }
        let noise = (u64::from(variable) + 1).wrapping_mul(self.attempt * 2 + 1);
        let noise = noise.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
        (fill * (192 + noise), entries)
    }

    fn unjoined(&self, variables: &[u32]) -> impl Iterator<Item = (u32, u32)> {
        let pairs = variables.iter().enumerate();
        let pairs = pairs.flat_map(|(at, &a)| variables[..at].iter().map(move |&b| (a, b)));
        pairs.filter(|&(a, b)| !self.are_joined(a, b))
    }

    fn are_joined(&self, a: u32, b: u32) -> bool {
        self.graph[a as usize].binary_search(&b).is_ok()
    }

    /// Joins a variable's neighbours in its place. Returns the variables whose cost that changes.
    fn eliminate(&mut self, variable: u32, neighbours: &[u32]) -> Vec<u32> {
        for &neighbour in neighbours {
            let others = &mut self.graph[neighbour as usize];
            others.remove(others.partition_point(|&v| v < variable));
        }
        let mut changed = neighbours.to_vec();
        for (a, b) in self.unjoined(neighbours).collect::<Vec<_>>() {
            changed.extend(self.graph[a as usize].iter().filter(|&&v| self.are_joined(b, v)));
            for (from, to) in [(a, b), (b, a)] {
                let others = &mut self.graph[from as usize];
                others.insert(others.partition_point(|&v| v < to), to);
            }
        }
        changed.sort_unstable();
        changed.dedup();
        changed
    }
}
