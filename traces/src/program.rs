//! The numbering of a program's events.

use crate::{Function, Outcome};
use serde::{Deserialize, Serialize};

/// An event's number in its [`Program`]. Unlike an address, it is the same in every process.
pub type Symbol = u32;

/// Everything that can happen in the runs of one workload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The traced functions, sorted.
    pub functions: Vec<Function>,
    /// The names given to `cost!`, sorted.
    pub costs: Vec<String>,
    /// The names given to `observe!`, sorted.
    pub observations: Vec<String>,
    /// The symbols of imported traces, which have no functions, in order of appearance.
    pub labels: Vec<String>,
}

/// What a symbol stands for. Each number is an index into the [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The end of a run.
    End(Outcome),
    /// A cost, with its amount among the values.
    Cost(u32),
    /// An observation, with its value among the values.
    Observation(u32),
    /// A cost of one.
    UnitCost(u32),
    /// A function returns, unwinds or suspends.
    Exit(u32),
    /// An async body continues after a suspension.
    Resume(u32),
    /// A step: the visit of a block.
    Block {
        /// The function.
        function: u32,
        /// The block in that function.
        block: u32,
    },
    /// A step of an imported trace.
    Label(u32),
}

/// A program's events by symbol, in the order of [`Event`]'s variants.
///
/// Hot loops rely on that order to classify a symbol with one comparison.
#[derive(Clone, Debug)]
pub struct Alphabet {
    /// The event of each symbol.
    pub events: Vec<Event>,
    /// The first symbol that neither ends a run nor has a value.
    pub first_plain: Symbol,
    /// The first symbol that is a step.
    pub first_step: Symbol,
}

impl Program {
    /// Numbers the events.
    pub fn alphabet(&self) -> Alphabet {
        let indices = |count: usize| 0..count as u32;
        let mut events = Outcome::ALL.map(Event::End).to_vec();
        events.extend(indices(self.costs.len()).map(Event::Cost));
        events.extend(indices(self.observations.len()).map(Event::Observation));
        let first_plain = events.len() as Symbol;
        events.extend(indices(self.costs.len()).map(Event::UnitCost));
        events.extend(indices(self.functions.len()).map(Event::Exit));
        events.extend(indices(self.functions.len()).map(Event::Resume));
        let first_step = events.len() as Symbol;
        for (function, graph) in (0..).zip(&self.functions) {
            events
                .extend(indices(graph.blocks.len()).map(|block| Event::Block { function, block }));
        }
        events.extend(indices(self.labels.len()).map(Event::Label));
        Alphabet { events, first_plain, first_step }
    }

    /// A name of its own for each step, by symbol: a block's `file:line:column`, or an imported symbol.
    ///
    /// An imported symbol that reads like an ending, or starts with `\`, gets a `\` in front.
    pub fn step_names(&self) -> Vec<String> {
        let endings = Outcome::ALL.map(Outcome::symbol_name);
        let mut taken = std::collections::HashSet::new();
        let name = |(symbol, event): (usize, Event)| match event {
            Event::Block { function, block } => {
                let function = &self.functions[function as usize];
                let column = function.blocks[block as usize].column;
                let position = format!("{}:{column}", function.position(block));
                // A macro can make many blocks at one position.
                if taken.insert(position.clone()) {
                    position
                } else {
                    format!("{position}#{symbol}")
                }
            }
            Event::Label(label) => match &self.labels[label as usize] {
                text if endings.contains(text) || text.starts_with('\\') => format!("\\{text}"),
                text => text.clone(),
            },
            _ => String::new(),
        };
        self.alphabet().events.into_iter().enumerate().map(name).collect()
    }

    /// An event in words, for messages.
    pub fn describe(&self, event: Event) -> String {
        let function = |index: u32| &self.functions[index as usize];
        match event {
            Event::End(outcome) => format!("the end ({})", outcome.name()),
            Event::Cost(cost) | Event::UnitCost(cost) => {
                format!("the cost `{}`", self.costs[cost as usize])
            }
            Event::Observation(name) => {
                format!("the observation `{}`", self.observations[name as usize])
            }
            Event::Exit(index) => format!("the end of `{}`", function(index).short_name()),
            Event::Resume(index) => format!("a new poll of `{}`", function(index).short_name()),
            Event::Block { function: index, block } => function(index).position(block),
            Event::Label(label) => self.labels[label as usize].clone(),
        }
    }
}
