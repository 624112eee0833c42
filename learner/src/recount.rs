//! Counts runs against a fixed set of contexts, as a stream, and tests what the contexts forget.
//!
//! If what follows each state is independent of the cost so far, then the pair of state and cost
//! evolves in the chain just as in the program, and the chain's distribution of the total is exact.
//! Testing that at every state is far more sensitive than comparing the distributions themselves.

use crate::chain::Automaton;
use crate::edge_map::EdgeMap;
use crate::locations::{ENDINGS, Locator};
use crate::paths::Paths;
use crate::{ContextTree, Error, LocationId, Runs};
use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use std::ops::ControlFlow;

/// The most contexts, with their prefixes, that are recounted.
pub const MAX_CONTEXTS: usize = 1 << 20;
/// A mean of fewer costs than this is too far from normal for the test.
const TESTABLE_COUNT: u64 = 10;
/// The chance that each of the two tests accuses contexts that forget nothing.
const FALSE_ALARM: f64 = 2e-4;

/// States are the automaton's if they are longer than one location, and otherwise the location, so
/// that they need not be known beforehand. An ending stands for the start of the next run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct State(u32);

impl State {
    const START: Self = Self::location(LocationId::new(0));

    const fn location(location: LocationId) -> Self {
        Self(2 * location.get())
    }

    fn longer(state: u32) -> Self {
        Self(2 * state + 1)
    }

    fn as_location(self) -> Option<LocationId> {
        self.0.is_multiple_of(2).then_some(LocationId::new(self.0 / 2))
    }
}

#[derive(Clone)]
struct Edge {
    from: State,
    next: LocationId,
    to: State,
    amount: u64,
    sums: Sums,
}

/// Sums over the costs so far. Whole numbers, so that the order of adding does not matter.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: u64,
    costs: u128,
    squares: u128,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.costs += other.costs;
        self.squares += other.squares;
    }

    fn mean(&self) -> f64 {
        self.costs as f64 / self.count as f64
    }
}

/// The transitions that runs have taken.
#[derive(Clone)]
pub struct Recount<'a> {
    tree: &'a ContextTree,
    automaton: Automaton,
    /// The locations that the tree knows are below this.
    known: usize,
    /// Costs are shifted right by this, so that their squares cannot overflow.
    shift: u32,
    numbers: EdgeMap,
    edges: Vec<Edge>,
    state: State,
    cost: u64,
}

/// What the test found.
pub struct Memory {
    /// A location after which the cost so far matters, if there is evidence of one.
    pub forgotten_at: Option<LocationId>,
    /// The share of all choices that were made where there were enough of them to test.
    pub tested_share: f64,
}

impl<'a> Recount<'a> {
    /// `tree` has a node for each context, and its locations are below `known`.
    pub fn new(tree: &'a ContextTree, known: usize, max_cost: u64) -> Result<Self, Error> {
        Ok(Self {
            tree,
            automaton: Automaton::new(tree, known, MAX_CONTEXTS)?,
            known,
            shift: 32u32.saturating_sub(max_cost.leading_zeros()),
            numbers: EdgeMap::default(),
            edges: Vec::new(),
            state: State::START,
            cost: 0,
        })
    }

    pub fn add_paths(&mut self, paths: &Paths, locator: &Locator<'_>) {
        for (locations, weight) in paths.iter() {
            self.add(locations, weight, locator);
            (self.state, self.cost) = (State::START, 0);
        }
    }

    /// Counts all the runs, on every thread. `locator` learns of any new locations.
    pub fn add_runs(&mut self, runs: &Runs<'_>, locator: &mut Locator<'_>) -> Result<(), Error> {
        let count_piece = |piece| {
            let (mut part, mut locator) = (self.clone(), locator.clone());
            locator.read(piece, |locations, locator| {
                part.add(locations, 1, locator);
                match part.edges.len() > 8 * MAX_CONTEXTS {
                    true => Err(Error::TooManyContexts(MAX_CONTEXTS)),
                    false => Ok(ControlFlow::Continue(())),
                }
            })?;
            Ok((part.edges, locator))
        };
        let parts: Vec<_> =
            runs.pieces().into_par_iter().map(count_piece).collect::<Result<_, Error>>()?;
        for (edges, theirs) in parts {
            let ours = locator.absorb(&theirs)?;
            for edge in edges {
                let renumbered =
                    edge.from.as_location().map(|from| State::location(ours[from.index()]));
                let number =
                    self.edge(renumbered.unwrap_or(edge.from), ours[edge.next.index()], locator);
                self.edges[number].sums.add(edge.sums);
            }
        }
        Ok(())
    }

    fn add(&mut self, locations: &[LocationId], weight: u64, locator: &Locator<'_>) {
        let (mut state, mut cost) = (self.state, self.cost);
        for &next in locations {
            let number = self.edge(state, next, locator);
            let edge = &mut self.edges[number];
            let scaled = cost >> self.shift;
            edge.sums.add(Sums {
                count: weight,
                costs: u128::from(scaled * weight),
                squares: u128::from(scaled * scaled) * u128::from(weight),
            });
            state = edge.to;
            cost = if next.is_ending() { 0 } else { cost + edge.amount };
        }
        (self.state, self.cost) = (state, cost);
    }

    #[inline(always)]
    fn edge(&mut self, from: State, next: LocationId, locator: &Locator<'_>) -> usize {
        match self.numbers.get(from.0, next) {
            Some(number) => number as usize,
            None => self.add_edge(from, next, locator.amount(next)),
        }
    }

    #[cold]
    fn add_edge(&mut self, from: State, next: LocationId, amount: u64) -> usize {
        let longer = self.in_automaton(from).and_then(|from| self.automaton.next(from, next));
        let to = match longer {
            _ if next.is_ending() => State::START,
            Some(state) => State::longer(state),
            None => State::location(next),
        };
        self.numbers.insert(from.0, next, self.edges.len() as u32);
        self.edges.push(Edge { from, next, to, amount, sums: Sums::default() });
        self.edges.len() - 1
    }

    fn in_automaton(&self, state: State) -> Option<u32> {
        let is_new = state.as_location().is_some_and(|location| location.index() >= self.known);
        (!is_new).then_some(state.0 / 2)
    }

    /// An analysis of variance at each state: of the cost so far, by what came next.
    pub fn test_memory(&self) -> Memory {
        let mut edges: Vec<&Edge> = self.edges.iter().collect();
        edges.sort_unstable_by_key(|edge| (edge.from, edge.next));
        let (mut choices, mut tested_choices, mut tests) = (0, 0, 0.0);
        let (mut total, mut total_freedom) = (0.0, 0.0);
        let mut worst = (1.0, 0.0, State::START);
        for edges in edges.chunk_by(|a, b| a.from == b.from).filter(|edges| edges.len() > 1) {
            choices += edges.iter().map(|edge| edge.sums.count).sum::<u64>();
            let groups =
                edges.iter().map(|edge| edge.sums).filter(|sums| sums.count >= TESTABLE_COUNT);
            let mut all = Sums::default();
            groups.clone().for_each(|group| all.add(group));
            tested_choices += all.count;
            let freedom = groups.clone().count() as f64 - 1.0;
            let spread = all.squares as f64 - all.costs as f64 * all.mean();
            if freedom < 1.0 || spread <= 1e-12 * all.squares as f64 {
                continue;
            }
            let between: f64 =
                groups.map(|g| g.count as f64 * (g.mean() - all.mean()).powi(2)).sum();
            let statistic = (all.count - 1) as f64 * between / spread;
            (total, total_freedom, tests) =
                (total + statistic, total_freedom + freedom, tests + 1.0);
            let chance =
                if statistic > freedom { chi_square_above(statistic, freedom) } else { 0.5 };
            if (chance, -statistic) < (worst.0, -worst.1) {
                worst = (chance, statistic, edges[0].from);
            }
        }
        let forgets = tests > 0.0
            && (worst.0 * tests).min(chi_square_above(total, total_freedom)) < FALSE_ALARM;
        let location =
            worst.2.as_location().unwrap_or_else(|| self.automaton.recent(worst.2.0 / 2));
        Memory {
            forgotten_at: forgets.then_some(location),
            tested_share: if choices == 0 { 1.0 } else { tested_choices as f64 / choices as f64 },
        }
    }

    /// The tree with these counts, and with a context for each new location below `bound`.
    pub fn into_tree(self, bound: usize) -> ContextTree {
        let node = |state| self.in_automaton(state).and_then(|state| self.automaton.context(state));
        let new: Vec<LocationId> = (ENDINGS..bound as u32)
            .map(LocationId::new)
            .filter(|&l| node(State::location(l)).is_none())
            .collect();
        let mut own = vec![Vec::new(); self.tree.node_count() + new.len()];
        let mut starts = Vec::new();
        for edge in &self.edges {
            let counts = match node(edge.from) {
                Some((node, _)) => &mut own[node],
                None if edge.from == State::START => &mut starts,
                None => {
                    &mut own[self.tree.node_count()
                        + new.partition_point(|l| l.get() < edge.from.0 / 2)]
                }
            };
            counts.push((edge.next, edge.sums.count));
        }
        self.tree.recounted(new, own, starts)
    }
}

fn chi_square_above(statistic: f64, freedom: f64) -> f64 {
    ChiSquared::new(freedom).map_or(1.0, |chi_square| chi_square.sf(statistic))
}
