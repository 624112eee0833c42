//! Where control can be at a point of a body, which gives the graph its edges.

use super::conditions::Conditions;
use super::graph::{Blocks, Graph, Kind};
use proc_macro2::Span;
use std::mem::take;
use syn::{Label, Lifetime};

pub struct Flow {
    pub graph: Graph,
    /// The blocks from which control reaches this point.
    pub open: Blocks,
    /// Whether a branch lies between those blocks' probes and this point.
    pub has_branched: bool,
    /// What the `#[cfg]` attributes around this point ask for.
    pub conditions: Conditions,
    /// The loops and labelled blocks around this point, innermost last.
    targets: Vec<Target>,
}

struct Target {
    label: Option<Lifetime>,
    /// `None` for a labelled block.
    loop_head: Option<u32>,
    breaks: Blocks,
}

impl Flow {
    pub fn new(braces: Span, entry: Span) -> Self {
        let graph = Graph::new(braces);
        let mut flow = Self {
            graph,
            open: Blocks::new(),
            has_branched: false,
            conditions: Conditions::default(),
            targets: Vec::new(),
        };
        flow.begin(Kind::Entry, entry);
        flow
    }

    pub fn finish(mut self) -> Graph {
        self.exit();
        self.graph
    }

    /// Starts a block here. The caller places its probe.
    pub fn begin(&mut self, kind: Kind, at: Span) -> u32 {
        let enclosing_loop = self.targets.iter().rev().find_map(|target| target.loop_head);
        let block = self.graph.add(kind, at, enclosing_loop);
        let from = self.leave();
        self.graph.connect(&from, block);
        self.open.insert(block);
        block
    }

    pub fn add_statement(&mut self, at: Span) {
        if let (false, Some(&current)) = (self.has_branched, self.open.first()) {
            self.graph.add_statement(current, &self.conditions, at);
        }
    }

    /// A branch ends here, and control goes on from one of these blocks.
    pub fn continue_from(&mut self, blocks: Blocks) {
        self.open = blocks;
        self.has_branched = true;
    }

    pub fn begin_loop(&mut self, label: &Option<Label>, at: Span) -> u32 {
        let head = self.begin(Kind::Loop, at);
        self.push_target(label, Some(head));
        head
    }

    /// `finished` are the blocks where the loop's test fails.
    pub fn end_loop(&mut self, head: u32, finished: Blocks) {
        self.graph.connect(&self.open, head);
        self.pop_target(finished);
    }

    pub fn begin_labelled_block(&mut self, label: &Option<Label>) {
        self.push_target(label, None);
    }

    pub fn end_labelled_block(&mut self) {
        let finished = self.leave();
        self.pop_target(finished);
    }

    pub fn break_to(&mut self, label: &Option<Lifetime>) {
        let from = self.leave();
        if let Some(target) = self.target(label) {
            target.breaks.extend(from);
        }
    }

    pub fn continue_to(&mut self, label: &Option<Lifetime>) {
        let from = self.leave();
        if let Some(head) = self.target(label).and_then(|target| target.loop_head) {
            self.graph.connect(&from, head);
        }
    }

    pub fn exit(&mut self) {
        let from = self.leave();
        self.graph.mark_exits(&from);
    }

    pub fn may_exit(&mut self) {
        self.graph.mark_exits(&self.open);
        self.has_branched = true;
    }

    /// Control jumps away. Returns the blocks that it jumps from.
    fn leave(&mut self) -> Blocks {
        self.has_branched = false;
        take(&mut self.open)
    }

    fn push_target(&mut self, label: &Option<Label>, loop_head: Option<u32>) {
        let label = label.as_ref().map(|label| label.name.clone());
        self.targets.push(Target { label, loop_head, breaks: Blocks::new() });
    }

    fn pop_target(&mut self, mut finished: Blocks) {
        finished.extend(self.targets.pop().into_iter().flat_map(|target| target.breaks));
        self.continue_from(finished);
    }

    fn target(&mut self, label: &Option<Lifetime>) -> Option<&mut Target> {
        self.targets.iter_mut().rev().find(|target| match label {
            Some(_) => target.label == *label,
            None => target.loop_head.is_some(),
        })
    }
}
