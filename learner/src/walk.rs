//! Follows the call stack through recorded events, to find the edges inside each function.

use crate::Runs;
use p2vlmc_traces::{BlockId, Event, FunctionId, Symbol};

/// In an edge: the function ends, or for imported traces the run.
pub const EXIT: Symbol = Symbol::new(u32::MAX - 1);
/// In an edge: the function starts or resumes, or for imported traces the run starts.
pub const ENTRY: Symbol = Symbol::new(0);

pub trait Visitor {
    fn edge(&mut self, from: Symbol, to: Symbol);
    fn end_of_run(&mut self);
    fn enter(&mut self, _function: FunctionId) {}
    fn leave(&mut self, _function: FunctionId) {}
}

/// Stands for the code outside every traced function.
const OUTSIDE: FunctionId = FunctionId::new(u32::MAX);
/// Stands for the function of an entry block, which always starts a new call.
const NEW_CALL: FunctionId = FunctionId::new(u32::MAX - 1);

pub struct Walker<'a> {
    events: &'a [Event],
    /// For each symbol, the function in which it simply follows the previous step.
    continues: Vec<FunctionId>,
    callers: Vec<Frame>,
    frame: Frame,
}

#[derive(Clone, Copy)]
struct Frame {
    function: FunctionId,
    last: Symbol,
}

impl<'a> Walker<'a> {
    pub fn new(runs: &'a Runs<'a>) -> Self {
        let events = runs.alphabet.events.as_slice();
        let continues = |event: &Event| match *event {
            Event::Block { function, block } if block != BlockId::ENTRY => function,
            Event::Label(_) => OUTSIDE,
            _ => NEW_CALL,
        };
        let frame = Frame { function: OUTSIDE, last: ENTRY };
        Self {
            events,
            continues: events.iter().map(continues).collect(),
            callers: Vec::new(),
            frame,
        }
    }

    #[inline]
    pub fn walk(&mut self, symbols: &[Symbol], visitor: &mut impl Visitor) {
        for &symbol in symbols {
            if self.continues[symbol.index()] == self.frame.function
                || self.prepare(symbol, visitor)
            {
                visitor.edge(self.frame.last, symbol);
                self.frame.last = symbol;
            }
        }
    }

    /// Brings the stack to where the event happens, and returns whether it is a step.
    #[inline]
    fn prepare(&mut self, symbol: Symbol, visitor: &mut impl Visitor) -> bool {
        let event = self.events[symbol.index()];
        match event {
            Event::Block { function, block: BlockId::ENTRY } | Event::Resume(function) => {
                self.push(function, visitor)
            }
            // An `await` inside a macro suspends and resumes with no event to say so.
            Event::Block { function, .. } if !self.return_to(function, visitor) => {
                self.push(function, visitor)
            }
            Event::Exit(function) if self.return_to(function, visitor) => {
                visitor.edge(self.frame.last, EXIT);
                self.pop(visitor);
            }
            Event::Strand => _ = self.return_to(OUTSIDE, visitor),
            Event::End(_) => {
                self.return_to(OUTSIDE, visitor);
                visitor.edge(std::mem::replace(&mut self.frame.last, ENTRY), EXIT);
                visitor.end_of_run();
            }
            _ => {}
        }
        matches!(event, Event::Block { .. })
    }

    #[inline]
    fn return_to(&mut self, function: FunctionId, visitor: &mut impl Visitor) -> bool {
        let is_running = self.frame.function == function
            || self.callers.iter().any(|frame| frame.function == function);
        while is_running && self.frame.function != function {
            self.pop(visitor);
        }
        is_running
    }

    #[inline]
    fn push(&mut self, function: FunctionId, visitor: &mut impl Visitor) {
        self.callers.push(std::mem::replace(&mut self.frame, Frame { function, last: ENTRY }));
        visitor.enter(function);
    }

    #[inline]
    fn pop(&mut self, visitor: &mut impl Visitor) {
        visitor.leave(self.frame.function);
        self.frame = self.callers.pop().unwrap_or(self.frame);
    }
}
