//! The properties that a program's graph offers, and their names.

use crate::cells::as_cell;
use crate::{Mark, Measure, Property, Span};
use p2vlmc_traces::{BlockId, BlockKind, Event, Function, FunctionId, Summary};
use std::collections::HashMap;

/// Something to count, or to wait for, and how a heading refers to it.
#[derive(Clone)]
pub struct Named<T> {
    pub item: T,
    name: String,
}

/// What the runs reached.
#[derive(Default)]
pub struct Candidates {
    /// Blocks and costs.
    pub counts: Vec<Named<Mark>>,
    /// First visits, and the ends of first loops and calls.
    pub moments: Vec<Named<Span>>,
    /// Trips, branches and the steps of calls.
    pub structural: Vec<Property>,
}

impl Named<Mark> {
    pub fn by_step(&self, step: u64) -> Property {
        let measure = Measure::ByStep(self.item.clone(), step);
        Property::new(format!("{} by step {step})", self.name), measure)
    }

    pub fn until(&self, moment: &Named<Span>) -> Property {
        let measure = Measure::Until(self.item.clone(), moment.item.clone());
        match self.item == moment.item.start && moment.item.ends.is_empty() {
            true => Property::new(format!("reached({})", moment.name), measure),
            false => Property::new(format!("{} by {})", self.name, moment.name), measure),
        }
    }
}

impl Named<Span> {
    pub fn time(&self) -> Property {
        Property::new(format!("time({})", self.name), Measure::Time(self.item.clone()))
    }
}

impl Candidates {
    pub fn of(Summary { program, tally, .. }: &Summary) -> Self {
        let (events, mut names) = (program.alphabet().events, program.step_names());
        for (event, name) in events.iter().zip(&mut names) {
            // A loop's body starts where its head does.
            if let (&Event::Block { function, block }, Some((position, _))) =
                (event, name.rsplit_once('#'))
                && program[function][block].kind == BlockKind::Body
            {
                *name = format!("body of {position}");
            }
        }
        let positions: HashMap<Event, &str> =
            (events.iter().copied()).zip(names.iter().map(String::as_str)).collect();
        let reached = || tally.reached.iter().filter_map(|&symbol| events.get(symbol.index()));
        let polled: Vec<_> = reached().filter(|event| matches!(event, Event::Resume(_))).collect();
        let mut all = Self::default();
        for cost in program.costs_in(tally).map(|cost| &program[cost]) {
            all.counts.push(Named { item: Mark::Cost(cost.clone()), name: format!("cost({cost}") });
        }
        for event in reached() {
            let mark = match *event {
                Event::Label(label) => Mark::Symbol(program[label].clone()),
                Event::Block { function, block } => {
                    // A poll ends with an exit, as a call does, so its spans would end too soon.
                    if !polled.contains(&&Event::Resume(function)) {
                        let position = |block| positions[&Event::Block { function, block }];
                        all.add_spans((function, &program[function]), block, position);
                    }
                    Mark::Block(function.get(), block)
                }
                _ => continue,
            };
            let name = positions[event];
            let first_visit = Span { start: mark.clone(), ends: Vec::new(), frame: None };
            all.moments.push(Named { item: first_visit, name: name.to_owned() });
            all.counts.push(Named { item: mark, name: format!("visits({name}") });
        }
        all
    }

    /// The call, the loop or the branch that starts at a block.
    fn add_spans<'a>(
        &mut self,
        (function, graph): (FunctionId, &Function),
        start: BlockId,
        position: impl Fn(BlockId) -> &'a str,
    ) {
        // The definitions list the functions in the program's order.
        let function = function.get();
        let (block, here) = (&graph[start], position(start));
        let span = |ends: &[BlockId]| Span {
            start: Mark::Block(function, start),
            ends: ends
                .iter()
                .map(|&end| Mark::Block(function, end))
                .chain([Mark::Exit(function)])
                .collect(),
            frame: Some([Mark::Block(function, BlockId::ENTRY), Mark::Exit(function)]),
        };
        let mut add = |name: String, measure| self.structural.push(Property::new(name, measure));
        if block.kind == BlockKind::Loop {
            let around = |&inner: &BlockId| graph[inner].enclosing_loop;
            let is_inside =
                |&other: &BlockId| std::iter::successors(Some(other), around).any(|at| at == start);
            let inside = BlockId::first(graph.blocks.len()).filter(is_inside);
            let next = inside.clone().flat_map(|inner| &graph[inner].successors);
            let mut after: Vec<BlockId> = next.copied().filter(|next| !is_inside(next)).collect();
            after.sort_unstable();
            after.dedup();
            let is_body = |inner: &BlockId| {
                graph[*inner].kind == BlockKind::Body && around(inner) == Some(start)
            };
            let body = Mark::Block(function, inside.clone().find(is_body).unwrap_or(start));
            add(format!("trips({here})"), Measure::Trips(body, span(&after)));
            return self.moments.push(Named { item: span(&after), name: format!("end of {here}") });
        }
        if block.successors.len() + usize::from(block.exits) > 1 {
            let ways = block.successors.iter().map(|&way| position(way)).chain(["exit"]);
            let ways = ways.map(as_cell).collect();
            add(format!("branch({here})"), Measure::Branch(span(&block.successors), ways));
        }
        if start == BlockId::ENTRY {
            let call = format!("{} at {here}", graph.short_name());
            add(format!("steps({call})"), Measure::Length(span(&[])));
            self.moments.push(Named { item: span(&[]), name: format!("end of {call}") });
        }
    }
}
