//! Orders a chain's states so that probability flows forwards, except within a cycle.
//!
//! petgraph is not used, because its `tarjan_scc` recurses, which a chain of millions of states
//! cannot afford, and its `kosaraju_scc` doubles the time that it takes to solve such a chain.

use super::Chain;
use std::ops::Range;

/// The strongly connected components, by Tarjan's algorithm with a stack of its own.
pub struct Components {
    /// Each component's states together, most edges inside one pointing forwards.
    pub states: Vec<u32>,
    /// The components, each before those that it leads to.
    pub ranges: Vec<Range<u32>>,
}

impl Components {
    pub fn of(chain: &Chain) -> Self {
        const UNSEEN: u32 = u32::MAX - 1;
        const DONE: u32 = u32::MAX;
        let mut lowest = vec![UNSEEN; chain.states.len()];
        // States whose search has finished but whose component has not, in that order.
        let mut waiting: Vec<u32> = Vec::new();
        let (mut states, mut sizes) = (Vec::new(), Vec::new());
        let mut stack = vec![Visit { state: Chain::START.get(), number: 0, next: 0, waiting: 0 }];
        let mut seen = 1;
        lowest[Chain::START.index()] = 0;
        while let Some(visit) = stack.last_mut() {
            let state = visit.state as usize;
            match chain.targets(visit.state).get(visit.next as usize) {
                Some(&target) if lowest[target as usize] == UNSEEN => {
                    lowest[target as usize] = seen;
                    stack.push(Visit {
                        state: target,
                        number: seen,
                        next: 0,
                        waiting: waiting.len() as u32,
                    });
                    seen += 1;
                }
                Some(&target) => {
                    lowest[state] = lowest[state].min(lowest[target as usize]);
                    visit.next += 1;
                }
                None => {
                    waiting.push(visit.state);
                    if lowest[state] == visit.number {
                        sizes.push(waiting.len() as u32 - visit.waiting);
                        for member in waiting.drain(visit.waiting as usize..) {
                            lowest[member as usize] = DONE;
                            states.push(member);
                        }
                    }
                    stack.pop();
                }
            }
        }
        states.reverse();
        let mut end = 0;
        let range = |size: u32| {
            end += size;
            end - size..end
        };
        Self { states, ranges: sizes.into_iter().rev().map(range).collect() }
    }
}

struct Visit {
    state: u32,
    number: u32,
    next: u32,
    waiting: u32,
}
