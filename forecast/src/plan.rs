//! Finds the events of some definitions in a program, and gives each a counter.

use crate::{Code, Definitions, Error, Mark, Measure, Span};
use p2vlmc_traces::{BlockId, Event, Function, Program, Symbol};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// A counter's number. It is odd if its events are steps.
pub type Counter = u32;

/// The events that no property needs share this many counters. With only one, each addition would
/// wait for the one before.
pub const SHARED: Counter = 32;
/// The entries of the functions that the definitions do not know, and of those that no run reached.
pub const NEW: Counter = SHARED + 1;
pub const UNREACHED: Counter = SHARED + 3;
const FIRST_OWN: Counter = SHARED + 4;

/// How to measure the runs of one program.
#[derive(Debug)]
pub struct Plan {
    pub measures: Vec<Measure<Counter>>,
    /// The counters that the measures use, ascending.
    pub used: Vec<Counter>,
    /// For each counter, the properties that wait for it.
    pub waiting: Vec<Vec<usize>>,
    /// The path of each function that no training run entered, by the symbol of its entry.
    pub unfamiliar_entries: HashMap<Symbol, Arc<String>>,
    /// The steps at which some property stops counting, ascending.
    pub stops: Vec<u64>,
    /// The counter of each symbol.
    pub counters: Vec<Counter>,
    /// For each symbol of an observation, the property that holds its value.
    pub observed: Vec<Option<usize>>,
}

impl Plan {
    pub fn new(definitions: &Definitions, program: &Program) -> Result<Self, Error> {
        let known = recognise(&definitions.code, &program.functions)?;
        let mut numbers: HashMap<Mark, Counter> = HashMap::new();
        let mut number = |mark: &Mark| {
            let is_step = matches!(mark, Mark::Block(..) | Mark::Symbol(_));
            let next = FIRST_OWN + 2 * numbers.len() as Counter + Counter::from(is_step);
            *numbers.entry(mark.clone()).or_insert(next)
        };
        let measures: Vec<_> =
            definitions.properties.iter().map(|own| own.measure.map(&mut number)).collect();
        let mut waiting = vec![Vec::new(); FIRST_OWN as usize + 2 * numbers.len()];
        let mut stops = Vec::new();
        for (property, measure) in measures.iter().enumerate() {
            if let Some(Span { start, ends, .. }) = measure.span() {
                ends.iter().chain([start]).for_each(|&at| waiting[at as usize].push(property));
            }
            if let Measure::ByStep(_, step) = measure {
                stops.push(*step);
            }
        }
        stops.sort_unstable();
        stops.dedup();

        let (alphabet, mut unfamiliar_entries) = (program.alphabet(), HashMap::new());
        let counter = |(symbol, event): (Symbol, Event)| {
            let mark = match event {
                Event::Block { function, block } => match known[function.index()] {
                    code if block == BlockId::ENTRY
                        && code.is_none_or(|at| !definitions.code[at as usize].reached) =>
                    {
                        unfamiliar_entries.insert(symbol, Arc::new(program[function].path.clone()));
                        return if code.is_some() { UNREACHED } else { NEW };
                    }
                    known => known.map(|code| Mark::Block(code, block)),
                },
                Event::Exit(function) => known[function.index()].map(Mark::Exit),
                Event::Cost(cost) | Event::UnitCost(cost) => {
                    Some(Mark::Cost(program[cost].clone()))
                }
                Event::Label(label) => Some(Mark::Symbol(program[label].clone())),
                Event::End(_) | Event::Observation(_) | Event::Resume(_) | Event::Strand => None,
            };
            let shared = 2 * symbol.get() % SHARED + Counter::from(symbol >= alphabet.first_step);
            mark.and_then(|mark| numbers.get(&mark).copied()).unwrap_or(shared)
        };
        let counters = alphabet.iter().map(counter).collect();
        let property = |event: &Event| {
            let &Event::Observation(index) = event else { return None };
            let wanted = &program[index];
            measures
                .iter()
                .position(|m| matches!(m, Measure::Observation { name, .. } if name == wanted))
        };
        let observed =
            alphabet.events[..alphabet.first_plain.index()].iter().map(property).collect();
        let mut used: Vec<Counter> = numbers.into_values().collect();
        used.sort_unstable();
        Ok(Self { measures, used, waiting, unfamiliar_entries, stops, counters, observed })
    }
}

/// Each function's position in `code`, if it is there. Fails if one that the runs reached is gone.
fn recognise(code: &[Code], functions: &[Function]) -> Result<Vec<Option<u32>>, Error> {
    let (mut known, mut is_found) = (vec![None; functions.len()], vec![false; code.len()]);
    // First by path, and then by name alone, since it may have moved to another module.
    for name in [|path| path, Function::shortened] as [fn(&str) -> &str; 2] {
        // Equal closures in one function are told apart by their order.
        let mut unclaimed: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, code) in code.iter().enumerate().filter(|code| !is_found[code.0]) {
            unclaimed.entry(name(&code.path)).or_default().push_back(index);
        }
        for (function, known) in functions.iter().zip(&mut known).filter(|pair| pair.1.is_none()) {
            let Some(namesakes) = unclaimed.get_mut(name(&function.path)) else { continue };
            let same = namesakes.iter().position(|&index| code[index].has_hash(function.hash));
            if let Some(index) = same.and_then(|position| namesakes.remove(position)) {
                (*known, is_found[index]) = (Some(index as u32), true);
            }
        }
    }
    match code.iter().zip(is_found).find(|&(code, is_found)| code.reached && !is_found) {
        Some((code, _)) => Err(Error::Changed(code.path.clone())),
        None => Ok(known),
    }
}
