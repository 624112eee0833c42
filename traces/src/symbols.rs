//! Numbers a process's events, whose ids are addresses in that one process.

use crate::{Alphabet, Event, FunctionId, Outcome, ProbeId, Program, Symbol};
use p2vlmc_protocol::{Catalogue, Site};

/// No probe writes this ending, so it can stand for an id that is not in the catalogue.
const UNKNOWN: Symbol = Outcome::Crashed.symbol();

/// The symbol of each id in a [`Catalogue`].
pub struct Symbols {
    /// What the catalogue describes.
    pub program: Program,
    /// Its events.
    pub alphabet: Alphabet,
    /// Every id, with its symbol.
    pub ids: Vec<(ProbeId, Symbol)>,
    /// The first of them. Ids may wrap around.
    pub lowest_id: ProbeId,
    /// Each symbol exclusive-or [`UNKNOWN`], so that the gaps are pages of zeros, never touched.
    table: Vec<u32>,
    /// Where each `cost!` and `observe!` is, by id.
    positions: Vec<(ProbeId, String)>,
}

impl Symbols {
    /// What an id that is not in the catalogue comes to.
    pub const UNKNOWN: Symbol = UNKNOWN;

    /// Sorts the catalogue's functions and names, so that the symbols are the same in every process.
    pub fn new(catalogue: &Catalogue) -> Self {
        let mut functions: Vec<_> = catalogue.functions.iter().collect();
        functions.sort();
        let names = |of_costs: bool| {
            let sites = catalogue.sites.iter().filter(|site| site.unit.is_some() == of_costs);
            let names: std::collections::BTreeSet<_> =
                sites.map(|site| site.name.clone()).collect();
            names.into_iter().collect()
        };
        let program = Program {
            functions: functions.iter().map(|(function, _)| function.clone()).collect(),
            costs: names(true),
            observations: names(false),
            labels: Vec::new(),
            marks_strands: true,
        };
        let alphabet = program.alphabet();

        let mut ids: Vec<(ProbeId, Symbol)> = Vec::new();
        let sites = |name: &str, of_costs: bool| -> Vec<&Site> {
            let is_match = |site: &&Site| site.name == name && site.unit.is_some() == of_costs;
            catalogue.sites.iter().filter(is_match).collect()
        };
        for (symbol, event) in alphabet.iter() {
            let in_function =
                |function: FunctionId, offset: u32| vec![functions[function.index()].1 + offset];
            let of_event = match event {
                Event::End(outcome) if outcome <= Outcome::Panicked => {
                    vec![catalogue.endings + symbol.get()]
                }
                Event::Cost(cost) => sites(&program[cost], true).iter().map(|s| s.valued).collect(),
                Event::UnitCost(cost) => {
                    sites(&program[cost], true).iter().flat_map(|s| s.unit).collect()
                }
                Event::Observation(name) => {
                    sites(&program[name], false).iter().map(|s| s.valued).collect()
                }
                Event::Exit(function) => in_function(function, 0),
                Event::Resume(function) => in_function(function, 1),
                Event::Block { function, block } => in_function(function, 2 + block.get()),
                Event::Strand => vec![catalogue.endings + 3],
                Event::End(_) | Event::Label(_) => Vec::new(),
            };
            ids.extend(of_event.into_iter().map(|id| (id, symbol)));
        }

        // Ids are the low halves of addresses, and may wrap around.
        let offset = |id: ProbeId| id.get().wrapping_sub(catalogue.endings.get()) as i32;
        let lowest_id = ids.iter().map(|id| id.0).min_by_key(|&id| offset(id)).unwrap_or_default();
        let index = |id: ProbeId| id.get().wrapping_sub(lowest_id.get()) as usize;
        let mut table = vec![0; ids.iter().map(|id| index(id.0) + 1).max().unwrap_or(0)];
        ids.iter().for_each(|&(id, symbol)| table[index(id)] = symbol.get() ^ UNKNOWN.get());
        let positions = |site: &Site| {
            let position = site.position.clone();
            site.unit.into_iter().chain([site.valued]).map(move |id| (id, position.clone()))
        };
        let positions = catalogue.sites.iter().flat_map(positions).collect();
        Self { program, alphabet, ids, lowest_id, table, positions }
    }

    /// Looks ids up. The function holds all it needs by value, for the sake of the hottest loop.
    #[inline(always)]
    pub fn translator(&self) -> impl Fn(ProbeId) -> Symbol + Copy {
        let (table, lowest_id) = (self.table.as_slice(), self.lowest_id);
        move |id| {
            let entry = table.get(id.get().wrapping_sub(lowest_id.get()) as usize);
            entry.map_or(UNKNOWN, |entry| Symbol::new(entry ^ UNKNOWN.get()))
        }
    }

    /// An id's event in words, for messages.
    pub fn describe(&self, id: ProbeId) -> String {
        let event = self.alphabet[self.translator()(id)];
        let what = self.program.describe(event);
        match (event, self.positions.iter().find(|position| position.0 == id)) {
            (_, Some((_, position))) => format!("{what} at {position}"),
            (Event::Block { function, .. }, _) => {
                format!("`{}` at {what}", self.program[function].short_name())
            }
            _ => what,
        }
    }
}
