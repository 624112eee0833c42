//! Follows a history through a context tree, one location at a time.
//!
//! A context and the next location do not determine the next context: a longer one may reach back
//! past it. So, as in Aho-Corasick, the states are the contexts and all their prefixes, and a
//! history's state is the longest of them that it ends with.

use crate::edge_map::EdgeMap;
use crate::{ContextTree, Error, LocationId};

const NONE: u32 = u32::MAX;

#[derive(Clone)]
pub struct Automaton {
    /// The first states are the locations themselves.
    states: Vec<State>,
    transitions: EdgeMap,
}

#[derive(Clone, Copy)]
struct State {
    /// This state without its oldest location.
    shorter: u32,
    recent: LocationId,
    /// The tree's node for the longest context that it ends with, twice, plus one if that context
    /// is the node's longest.
    context: u32,
}

impl Automaton {
    /// All the tree's locations are below `bound`.
    pub fn new(tree: &ContextTree, bound: usize, limit: usize) -> Result<Self, Error> {
        if tree.context_count() > limit as u64 {
            return Err(Error::TooManyContexts(limit));
        }
        let single = |recent| State { shorter: NONE, recent, context: NONE };
        let states = LocationId::first(bound).map(single).collect();
        let mut closure = Closure {
            automaton: Self { states, transitions: EdgeMap::default() },
            earlier: vec![NONE; bound],
            longer: EdgeMap::default(),
            missing: Vec::new(),
        };
        let mut node_states = vec![NONE; tree.node_count()];
        for node in (0..tree.node_count()).rev() {
            let locations = tree.longest(node);
            let mut state = tree.parent(node).map(|parent| node_states[parent]);
            for length in tree.lengths(node) {
                let oldest = locations[locations.len() - length];
                let longer = state.map_or(oldest.get(), |state| closure.extend(state, oldest));
                closure.automaton.states[longer as usize].context =
                    2 * node as u32 + u32::from(length == locations.len());
                if closure.earlier.len() > limit + bound {
                    return Err(Error::TooManyContexts(limit));
                }
                state = Some(longer);
            }
            node_states[node] = state.unwrap_or(NONE);
        }
        let mut automaton = closure.automaton;
        for state in bound..automaton.states.len() {
            let State { shorter, context, .. } = automaton.states[state];
            if context == NONE {
                automaton.states[state].context = automaton.states[shorter as usize].context;
            }
        }
        Ok(automaton)
    }

    pub fn state_count(&self) -> usize {
        self.states.len()
    }

    /// The state after `location`, or `None` if no history before it matters.
    pub fn next(&mut self, from: u32, location: LocationId) -> Option<u32> {
        let mut state = from;
        let found = loop {
            if state == NONE {
                break location.get();
            }
            if let Some(next) = self.transitions.get(state, location) {
                break next;
            }
            state = self.states[state as usize].shorter;
        };
        // Remembering the answer along the way keeps the total work linear.
        let mut passed = from;
        while passed != state && self.states[passed as usize].shorter != NONE {
            self.transitions.insert(passed, location, found);
            passed = self.states[passed as usize].shorter;
        }
        (state != NONE && found != location.get()).then_some(found)
    }

    pub fn recent(&self, state: u32) -> LocationId {
        self.states[state as usize].recent
    }

    /// The node of the longest context that the state ends with, and whether it is that node's
    /// longest. `None` for a location that the tree does not have.
    pub fn context(&self, state: u32) -> Option<(usize, bool)> {
        let context = self.states[state as usize].context;
        (context != NONE).then_some((context as usize / 2, context % 2 == 1))
    }
}

struct Closure {
    automaton: Automaton,
    /// Each state without its most recent location.
    earlier: Vec<u32>,
    /// The inverse of `State::shorter`.
    longer: EdgeMap,
    missing: Vec<u32>,
}

impl Closure {
    /// The state with `oldest` before `state`. Makes it, and its prefixes, if they are new.
    fn extend(&mut self, mut state: u32, oldest: LocationId) -> u32 {
        let mut extended = oldest.get();
        while state != NONE {
            if let Some(known) = self.longer.get(state, oldest) {
                extended = known;
                break;
            }
            self.missing.push(state);
            state = self.earlier[state as usize];
        }
        while let Some(shorter) = self.missing.pop() {
            let Automaton { states, transitions } = &mut self.automaton;
            let (new, recent) = (states.len() as u32, states[shorter as usize].recent);
            states.push(State { shorter, recent, context: NONE });
            transitions.insert(extended, recent, new);
            self.earlier.push(extended);
            self.longer.insert(shorter, oldest, new);
            extended = new;
        }
        extended
    }
}
