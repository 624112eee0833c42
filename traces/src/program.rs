//! The numbering of a program's events.

use crate::{BlockId, CostId, Function, FunctionId, LabelId, ObservationId, Outcome, Symbol};
use serde::{Deserialize, Serialize};
use std::ops::Index;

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
    /// Whether its events include [`Event::Strand`]. Those of imported traces and of older samples do not.
    pub marks_strands: bool,
}

/// What a symbol stands for. The [`Program`] can be indexed by its ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The end of a run.
    End(Outcome),
    /// A cost, with its amount among the values.
    Cost(CostId),
    /// An observation, with its value among the values.
    Observation(ObservationId),
    /// A cost of one.
    UnitCost(CostId),
    /// A function returns, unwinds or suspends.
    Exit(FunctionId),
    /// An async body continues after a suspension.
    Resume(FunctionId),
    /// What follows in the run happened on another thread.
    Strand,
    /// A step: the visit of a block.
    Block {
        /// The function.
        function: FunctionId,
        /// The block in that function.
        block: BlockId,
    },
    /// A step of an imported trace.
    Label(LabelId),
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

impl Alphabet {
    /// Every symbol with its event, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Symbol, Event)> + Clone {
        Symbol::first(self.events.len()).zip(self.events.iter().copied())
    }
}

macro_rules! tables {
    ($($owner:ident[$id:ty] is $field:ident: $item:ty;)*) => {$(
        impl Index<$id> for $owner {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    )*};
}
tables! {
    Alphabet[Symbol] is events: Event;
    Program[FunctionId] is functions: Function;
    Program[CostId] is costs: String;
    Program[ObservationId] is observations: String;
    Program[LabelId] is labels: String;
}

impl Program {
    /// Whether these are others' traces, which have labels in place of functions and blocks.
    pub fn is_imported(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Numbers the events.
    pub fn alphabet(&self) -> Alphabet {
        let mut events = Outcome::ALL.map(Event::End).to_vec();
        events.extend(CostId::first(self.costs.len()).map(Event::Cost));
        events.extend(ObservationId::first(self.observations.len()).map(Event::Observation));
        let first_plain = Symbol::new(events.len() as u32);
        events.extend(CostId::first(self.costs.len()).map(Event::UnitCost));
        events.extend(FunctionId::first(self.functions.len()).map(Event::Exit));
        events.extend(FunctionId::first(self.functions.len()).map(Event::Resume));
        events.extend(self.marks_strands.then_some(Event::Strand));
        let first_step = Symbol::new(events.len() as u32);
        for (function, graph) in FunctionId::first(self.functions.len()).zip(&self.functions) {
            let blocks = BlockId::first(graph.blocks.len());
            events.extend(blocks.map(|block| Event::Block { function, block }));
        }
        events.extend(LabelId::first(self.labels.len()).map(Event::Label));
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
                let function = &self[function];
                let column = function[block].column;
                let position = format!("{}:{column}", function.position(block));
                // A macro can make many blocks at one position.
                if taken.insert(position.clone()) {
                    position
                } else {
                    format!("{position}#{symbol}")
                }
            }
            Event::Label(label) => match &self[label] {
                text if endings.contains(text) || text.starts_with('\\') => format!("\\{text}"),
                text => text.clone(),
            },
            _ => String::new(),
        };
        self.alphabet().events.into_iter().enumerate().map(name).collect()
    }

    /// An event in words, for messages.
    pub fn describe(&self, event: Event) -> String {
        match event {
            Event::End(outcome) => format!("the end ({})", outcome.name()),
            Event::Cost(cost) | Event::UnitCost(cost) => {
                format!("the cost `{}`", self[cost])
            }
            Event::Observation(name) => {
                format!("the observation `{}`", self[name])
            }
            Event::Exit(index) => format!("the end of `{}`", self[index].short_name()),
            Event::Resume(index) => format!("a new poll of `{}`", self[index].short_name()),
            Event::Strand => "another thread".to_owned(),
            Event::Block { function: index, block } => self[index].position(block),
            Event::Label(label) => self[label].clone(),
        }
    }
}
