//! The buckets for one target, kept up to date as evidence changes.

use super::lists::Lists;
use super::product::{Axis, Factor, Multiplier, Slot};
use super::{Joint, Plan, Probability, sum};
use crate::{Error, Network, Result, VariableId};
use std::cmp::Ordering;
use std::iter::once;

const NONE: u32 = u32::MAX;

/// Each variable has three factors. A factor's id is four times its variable's, plus one of these.
const TABLE: u32 = 0;
const WEIGHTS: u32 = 1;
const MESSAGE: u32 = 2;
const KINDS: u32 = 4;

/// The state of an elimination. Every method takes the network that it was made for.
#[derive(Debug)]
pub(crate) struct Buckets {
    /// The target and its guide, which are not summed out.
    kept: Vec<u32>,
    /// Each variable's number of states.
    sizes: Vec<u32>,
    /// Each variable's place in the order of elimination, which is its bucket unless it is kept.
    ranks: Vec<u32>,
    /// Each bucket's variable.
    variables: Vec<u32>,
    nodes: Vec<Node>,
    /// The same before any evidence.
    blank: Vec<Node>,
    slots: Vec<Slot>,
    lists: Lists,
    /// The variables whose table and weights must be placed again.
    stale: Vec<u32>,
    stack: Vec<VariableId>,
    multiplier: Multiplier,
    /// The product of the root's factors, in plain numbers, and the sum of its entries.
    result: Slot,
    total: f64,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    /// As observed, or `NONE`.
    state: u32,
    /// How many pieces of evidence, kept variables and needed children need its table.
    needs: u32,
    is_observed: bool,
    is_weighted: bool,
    is_stale: bool,
}

impl Buckets {
    /// Takes all the room that updates for this target can need.
    pub fn new(network: &Network, target: VariableId) -> Result<Self> {
        let plan = network.plan()?;
        let count = network.variables().len();
        let sizes: Vec<u32> = network.variables().iter().map(|v| v.states().len() as u32).collect();
        let node = |&size: &u32| Node {
            state: if size == 1 { 0 } else { NONE },
            needs: 0,
            is_observed: false,
            is_weighted: false,
            is_stale: false,
        };
        let blank: Vec<Node> = sizes.iter().map(node).collect();
        let mut variables = vec![NONE; 2 * count];
        (0..).zip(&plan.ranks).for_each(|(variable, &rank)| variables[rank as usize] = variable);
        let mut buckets = Self {
            kept: Vec::with_capacity(2),
            ranks: plan.ranks.clone(),
            variables,
            nodes: blank.clone(),
            blank,
            slots: std::iter::repeat_with(Slot::default).take(count * KINDS as usize).collect(),
            lists: Lists::new(2 * count + 2, count * KINDS as usize),
            stale: Vec::with_capacity(count),
            stack: Vec::with_capacity(count),
            multiplier: Multiplier::default(),
            result: Slot::default(),
            total: 0.0,
            sizes,
        };
        buckets.aim(network, target);
        buckets.reserve(network, plan);
        Ok(buckets)
    }

    /// The bucket of the factors of kept variables alone, and the target's rank. The next number is
    /// the bucket of the constants, and the guide's rank.
    fn root(&self) -> u32 {
        self.variables.len() as u32
    }

    /// Forgets the evidence, and takes a new target.
    ///
    /// The plan's buckets form a tree. Those on the path from the target's to the top move to the
    /// end, in reverse, so that messages flow towards the target and no product grows.
    pub fn aim(&mut self, network: &Network, target: VariableId) {
        let plan = network.plan().expect("it was planned when the buckets were made");
        self.kept.clear();
        self.kept.extend(once(target).chain(network[target].guide).map(|id| id.0));
        self.ranks.copy_from_slice(&plan.ranks);
        let (root, unmoved) = (self.root(), self.ranks.len() as u32);
        (root..).zip(&self.kept).for_each(|(rank, &kept)| self.ranks[kept as usize] = rank);
        let mut next = root;
        // The guide is a neighbour, so the earlier one's bucket has both, unless it has one state.
        let kept = self.kept.iter().copied().filter(|&v| self.sizes[v as usize] > 1);
        if let Some(first) = kept.min_by_key(|&variable| plan.ranks[variable as usize]) {
            for bucket in plan.path(first) {
                for &variable in once(&bucket).chain(&plan.separators[bucket as usize]) {
                    if self.ranks[variable as usize] < unmoved {
                        next -= 1;
                        self.ranks[variable as usize] = next;
                        self.variables[next as usize] = variable;
                    }
                }
            }
        }
        self.reset(network);
    }

    fn reserve(&mut self, network: &Network, plan: &Plan) {
        let size = |variable: u32| self.sizes[variable as usize] as usize;
        // What is joined to a variable in the plan, and now comes after it, can be in its message.
        let mut later = vec![Vec::new(); self.ranks.len()];
        for (a, separator) in (0..).zip(&plan.separators) {
            for &b in separator {
                let is_first = self.ranks[a as usize] < self.ranks[b as usize];
                let (first, second) = if is_first { (a, b) } else { (b, a) };
                if !self.kept.contains(&first) {
                    later[first as usize].push(second);
                }
            }
        }
        self.result.axes.reserve_exact(2);
        self.result.values.reserve_exact(self.kept.iter().map(|&kept| size(kept)).product());
        let slots = self.slots.chunks_mut(KINDS as usize);
        for ((variable, later), slots) in network.variables().iter().zip(&later).zip(slots) {
            slots[TABLE as usize].axes.reserve_exact(variable.parents().len() + 1);
            if let Some(bins) = variable.bins() {
                slots[WEIGHTS as usize].axes.reserve_exact(2);
                let entries = variable.states().len() * bins.guide_states();
                slots[WEIGHTS as usize].values.reserve_exact(entries);
            }
            let entries = later.iter().map(|&variable| size(variable)).product();
            slots[MESSAGE as usize].axes.reserve_exact(later.len());
            slots[MESSAGE as usize].values.reserve_exact(entries);
        }
        let axes = later.iter().map(Vec::len).fold(2, usize::max);
        let states = self.sizes.iter().copied().fold(1, u32::max);
        self.multiplier = Multiplier::new(3 * self.ranks.len(), axes, states as usize);
    }

    /// Forgets the evidence.
    pub fn reset(&mut self, network: &Network) {
        self.nodes.copy_from_slice(&self.blank);
        self.stale.clear();
        self.lists.clear();
        self.lists.mark(self.root());
        for at in 0..self.kept.len() {
            self.need(network, VariableId(self.kept[at]), true);
        }
    }

    /// Fixes a variable's state, or frees it.
    pub fn observe(&mut self, network: &Network, id: VariableId, state: Option<usize>) {
        let node = &mut self.nodes[id.index()];
        let new = state.map_or(self.blank[id.index()].state, |state| state as u32);
        let has_changed = std::mem::replace(&mut node.state, new) != new;
        if std::mem::replace(&mut node.is_observed, state.is_some()) != state.is_some() {
            self.need(network, id, state.is_some());
        }
        if has_changed {
            let variable = &network[id];
            self.mark_stale(id);
            variable.children.iter().for_each(|&child| self.mark_stale(child));
            for &parent in variable.parents() {
                if self.nodes[parent.index()].is_weighted && network[parent].guide == Some(id) {
                    self.mark_stale(parent);
                }
            }
        }
    }

    /// Has a binned variable's weights filled in, one for each of its states and its guide's.
    /// `fill` returns the least of them above zero.
    pub fn weigh(
        &mut self,
        network: &Network,
        id: VariableId,
        fill: impl FnOnce(&mut [f64]) -> f64,
    ) {
        self.set_weighted(network, id, true);
        self.mark_stale(id);
        let guide_states = network[id].bins().map_or(1, |bins| bins.guide_states());
        let slot = &mut self.slots[(id.0 * KINDS + WEIGHTS) as usize];
        slot.values.resize(network[id].states().len() * guide_states, 0.0);
        slot.scale.least = fill(&mut slot.values);
    }

    /// The weights of a variable, if it has any.
    pub fn weights(&self, id: VariableId) -> Option<&[f64]> {
        let slot = &self.slots[(id.0 * KINDS + WEIGHTS) as usize];
        self.nodes[id.index()].is_weighted.then_some(&slot.values)
    }

    pub fn set_weighted(&mut self, network: &Network, id: VariableId, is_weighted: bool) {
        if std::mem::replace(&mut self.nodes[id.index()].is_weighted, is_weighted) != is_weighted {
            once(id).chain(network[id].guide).for_each(|id| self.need(network, id, is_weighted));
            self.mark_stale(id);
        }
    }

    /// Adds or takes away a reason to use a variable's table, and so its ancestors'.
    fn need(&mut self, network: &Network, id: VariableId, is_needed: bool) {
        let mut ids = std::slice::from_ref(&id);
        loop {
            for &id in ids {
                let node = &mut self.nodes[id.index()];
                node.needs = if is_needed { node.needs + 1 } else { node.needs - 1 };
                if node.needs == u32::from(is_needed) {
                    node.mark_stale(id, &mut self.stale);
                    self.stack.push(id);
                }
            }
            let Some(next) = self.stack.pop() else { return };
            ids = network[next].parents();
        }
    }

    fn mark_stale(&mut self, id: VariableId) {
        let node = &mut self.nodes[id.index()];
        if node.needs > 0 {
            node.mark_stale(id, &mut self.stale);
        }
    }

    /// Does again what the changes touched, and returns the probability of the evidence.
    pub fn update(&mut self, network: &Network) -> Result<Probability> {
        while let Some(variable) = self.stale.pop() {
            self.place_own(network, VariableId(variable));
        }
        let mut bucket = 0;
        while let Some(next) = self.lists.take_changed(bucket) {
            bucket = next;
            match bucket.cmp(&self.root()) {
                Ordering::Less => self.eliminate(network, bucket),
                Ordering::Equal => self.multiply_root(network),
                Ordering::Greater => {}
            }
        }
        let mut probability = Probability::ONE;
        probability.multiply(self.total, self.result.scale.ln_factor);
        for id in self.lists.factors(self.root() + 1) {
            // A message of one entry is never left as a logarithm.
            let Factor { values, scale, .. } = factor(&self.slots, network, id);
            probability.multiply(values[0], scale.ln_factor);
        }
        if probability.is_zero() { Err(Error::Impossible) } else { Ok(probability) }
    }

    /// What the last update found.
    pub fn joint(&self) -> Joint<'_> {
        let possible = |at: usize| match self.kept.get(at).map(|&kept| kept as usize) {
            Some(kept) if self.nodes[kept].state == NONE => (0, self.sizes[kept] as usize),
            Some(kept) => (self.nodes[kept].state as usize, 1),
            None => (0, 1),
        };
        let [(first_state, states), (first_guide, guides)] = [0, 1].map(possible);
        let cells = &self.result.values[..states * guides];
        Joint { cells, total: self.total, first_state, first_guide, guides }
    }

    /// Slices a variable's table and weights by the evidence, and puts them in their buckets.
    fn place_own(&mut self, network: &Network, id: VariableId) {
        let (variable, node) = (&network[id], &mut self.nodes[id.index()]);
        node.is_stale = false;
        let Node { needs, is_weighted, .. } = *node;
        let (table, weights) = (id.0 * KINDS + TABLE, id.0 * KINDS + WEIGHTS);
        self.lists.remove(table);
        self.lists.remove(weights);
        if needs > 0 {
            self.slots[table as usize].scale.least = variable.least;
            self.slice(table, once(id).chain(variable.parents().iter().rev().copied()));
        }
        if is_weighted {
            self.slice(weights, variable.guide.into_iter().chain([id]));
        }
    }

    fn slice(&mut self, factor: u32, fastest_first: impl Iterator<Item = VariableId>) {
        let slot = &mut self.slots[factor as usize];
        slot.axes.clear();
        slot.start = 0;
        let (mut stride, mut first) = (1, NONE);
        for variable in fastest_first.map(VariableId::index) {
            let size = self.sizes[variable];
            match self.nodes[variable].state {
                NONE => {
                    slot.axes.push(Axis { rank: self.ranks[variable], size, stride });
                    first = first.min(self.ranks[variable]);
                }
                state => slot.start += (state * stride) as usize,
            }
            stride *= size;
        }
        self.place(factor, (first != NONE).then_some(first));
    }

    /// `first` is the least rank among the factor's axes.
    fn place(&mut self, factor: u32, first: Option<u32>) {
        self.lists.insert(factor, first.map_or(self.root() + 1, |rank| rank.min(self.root())));
    }

    fn eliminate(&mut self, network: &Network, bucket: u32) {
        let variable = self.variables[bucket as usize];
        let message = variable * KINDS + MESSAGE;
        self.lists.remove(message);
        if self.lists.factors(bucket).next().is_some() {
            let mut slot = std::mem::take(&mut self.slots[message as usize]);
            let factors = self.lists.factors(bucket).map(|id| factor(&self.slots, network, id));
            let summed = (bucket, self.sizes[variable as usize] as usize);
            self.multiplier.multiply(factors, summed, &mut slot);
            self.place(message, slot.axes.last().map(|axis| axis.rank));
            self.slots[message as usize] = slot;
        }
    }

    fn multiply_root(&mut self, network: &Network) {
        let factors = self.lists.factors(self.root()).map(|id| factor(&self.slots, network, id));
        self.multiplier.multiply(factors, (NONE, 1), &mut self.result);
        let Slot { axes, values, scale, .. } = &mut self.result;
        let values = &mut values[..axes.iter().map(|axis| axis.size as usize).product()];
        if scale.is_logarithmic() {
            values.iter_mut().for_each(|value| *value = value.exp());
        }
        self.total = sum(values);
    }
}

impl Node {
    fn mark_stale(&mut self, id: VariableId, stale: &mut Vec<u32>) {
        if !std::mem::replace(&mut self.is_stale, true) {
            stale.push(id.0);
        }
    }
}

#[inline]
fn factor<'a>(slots: &'a [Slot], network: &'a Network, id: u32) -> Factor<'a> {
    let Slot { axes, values, start, scale } = &slots[id as usize];
    let values = if id % KINDS == TABLE { network[VariableId(id / KINDS)].table() } else { values };
    Factor { axes, values: &values[*start..], scale: *scale }
}
