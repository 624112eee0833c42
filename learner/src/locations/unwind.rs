//! Unwinds loops and inlines calls, after the fact.
//!
//! A place is a path in a tree: calls and loop iterations from the outside in, and last a block.
//! That path is all there is to know of the call stack, so the next place depends only on the place
//! and the event, and each transition is worked out once.

use crate::Runs;
use crate::edge_map::EdgeMap;
use foldhash::HashMap;
use p2vlmc_traces::{BlockId, BlockKind, Event, FunctionId, Symbol};
use serde::{Deserialize, Serialize};

/// The workload itself, before any call.
pub const ROOT: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub parent: u32,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// The root, or an async body that has resumed and not yet reached a block.
    Start,
    /// A call, counted from the caller's block. As a state it means that the call has ended.
    Call {
        ordinal: u32,
        function: FunctionId,
    },
    Iteration {
        head: BlockId,
        count: u32,
    },
    Block(Symbol),
}

impl Place {
    pub fn block(&self) -> Option<Symbol> {
        match self.part {
            Part::Block(symbol) => Some(symbol),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Unwinder<'a> {
    runs: &'a Runs<'a>,
    pub places: Vec<Place>,
    numbers: HashMap<Place, u32>,
    transitions: EdgeMap,
}

impl<'a> Unwinder<'a> {
    pub fn new(runs: &'a Runs<'a>) -> Self {
        Self {
            runs,
            places: vec![Place { parent: ROOT, part: Part::Start }],
            numbers: HashMap::default(),
            transitions: EdgeMap::default(),
        }
    }

    #[inline(always)]
    pub fn next(&mut self, state: u32, symbol: Symbol) -> u32 {
        match self.transitions.get(state, symbol) {
            Some(next) => next,
            None => self.work_out(state, symbol),
        }
    }

    #[cold]
    fn work_out(&mut self, state: u32, symbol: Symbol) -> u32 {
        let next = match self.runs.alphabet[symbol] {
            Event::Block { function, block: BlockId::ENTRY } => {
                let call = self.call(state, function);
                self.child(call, Part::Block(symbol))
            }
            Event::Block { function, block } => {
                // An `await` inside a macro suspends and resumes with no event to say so.
                let (call, iterations) = (self.frame(state, function))
                    .unwrap_or_else(|| (self.call(state, function), Vec::new()));
                let scope = self.scope(call, &iterations, function, block);
                self.child(scope, Part::Block(symbol))
            }
            Event::Resume(function) => {
                let call = self.call(state, function);
                self.child(call, Part::Start)
            }
            Event::Exit(function) => self.frame(state, function).map_or(state, |frame| frame.0),
            _ => self.child(ROOT, Part::Block(symbol)),
        };
        self.transitions.insert(state, symbol, next);
        next
    }

    fn call(&mut self, state: u32, function: FunctionId) -> u32 {
        let (caller, ordinal) = match self.places[state as usize] {
            Place { parent, part: Part::Call { ordinal, .. } } => (parent, ordinal + 1),
            _ => (state, 0),
        };
        self.child(caller, Part::Call { ordinal, function })
    }

    /// The innermost running call of `function`, and the iterations that it is in, outermost last.
    fn frame(&self, state: u32, function: FunctionId) -> Option<(u32, Vec<(BlockId, u32)>)> {
        let mut iterations = Vec::new();
        let mut at = self.places[state as usize].parent;
        while at != ROOT {
            match self.places[at as usize].part {
                Part::Call { function: called, .. } if called == function => {
                    return Some((at, iterations));
                }
                Part::Call { .. } => iterations.clear(),
                Part::Iteration { head, count } => iterations.push((head, count)),
                Part::Start | Part::Block(_) => {}
            }
            at = self.places[at as usize].parent;
        }
        None
    }

    /// The iteration, or the call, that directly holds the next visit of `block`.
    fn scope(
        &mut self,
        call: u32,
        iterations: &[(BlockId, u32)],
        function: FunctionId,
        block: BlockId,
    ) -> u32 {
        let graph = &self.runs.program[function];
        let around = |&block: &BlockId| graph[block].enclosing_loop;
        let is_head = graph[block].kind == BlockKind::Loop;
        let innermost = if is_head { Some(block) } else { around(&block) };
        let heads: Vec<BlockId> = std::iter::successors(innermost, around).collect();
        heads.into_iter().rev().fold(call, |scope, head| {
            let current = iterations.iter().find(|iteration| iteration.0 == head);
            let count = current.map_or(0, |iteration| iteration.1 + u32::from(head == block));
            self.child(scope, Part::Iteration { head, count })
        })
    }

    fn child(&mut self, parent: u32, part: Part) -> u32 {
        let place = Place { parent, part };
        *self.numbers.entry(place).or_insert_with(|| {
            self.places.push(place);
            self.places.len() as u32 - 1
        })
    }

    /// Takes in another's places, and returns our number for each.
    pub fn absorb(&mut self, other: &Self) -> Vec<u32> {
        let mut numbers = vec![ROOT];
        for place in &other.places[1..] {
            numbers.push(self.child(numbers[place.parent as usize], place.part));
        }
        numbers
    }
}
