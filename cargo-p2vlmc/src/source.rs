//! A profile in the terms of the user's source: lines, branches and functions.

use crate::console::percent;
use p2vlmc_learner::{EXIT, Profile};
use p2vlmc_traces::{Block, Event, Function, Program, Summary, Symbol};
use serde::Serialize;
use std::collections::BTreeMap;

/// The code that a sample is of, as it was then.
pub struct Source<'a> {
    pub program: &'a Program,
    events: Vec<Event>,
    texts: BTreeMap<&'a str, Vec<&'a str>>,
}

/// A line of a file. An imported symbol is line 0 of a file with its name.
pub type Position<'a> = (&'a str, u32);

#[derive(Clone, Serialize)]
pub struct Line<'a> {
    pub file: &'a str,
    pub line: u32,
    pub function: &'a str,
    pub text: &'a str,
    /// Of its most visited block.
    pub mean_visits: f64,
    /// Of all the blocks that start on it.
    pub mean_steps: f64,
    /// For each branch on it, where that goes.
    pub branches: Vec<Vec<Way>>,
}

#[derive(Clone, Serialize)]
pub struct Way {
    pub to: String,
    pub probability: f64,
}

impl<'a> Source<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        Self::new(&summary.program, summary.origin.as_ref().map_or(&[], |origin| &origin.sources))
    }

    pub fn new(program: &'a Program, files: &'a [(String, String)]) -> Self {
        let texts =
            files.iter().map(|(path, text)| (path.as_str(), text.lines().collect())).collect();
        Self { program, events: program.alphabet().events, texts }
    }

    pub fn text(&self, (file, line): Position<'_>) -> &'a str {
        let lines = self.texts.get(file).map_or(&[][..], Vec::as_slice);
        lines.get((line as usize).wrapping_sub(1)).copied().unwrap_or("")
    }

    pub fn block(&self, symbol: Symbol) -> Option<(&'a Function, &'a Block)> {
        let Event::Block { function, block } = *self.events.get(symbol as usize)? else {
            return None;
        };
        let function = &self.program.functions[function as usize];
        Some((function, &function.blocks[block as usize]))
    }

    /// The steps of each function, or the imported symbols as one function with no name.
    pub fn graphs(&self) -> Vec<(Option<&'a Function>, std::ops::Range<Symbol>)> {
        let mut end = self.program.alphabet().first_step;
        let mut take = |count: usize| {
            end += count as Symbol;
            end - count as Symbol..end
        };
        let mut graphs: Vec<_> =
            self.program.functions.iter().map(|f| (Some(f), take(f.blocks.len()))).collect();
        graphs.extend(
            (!self.program.labels.is_empty()).then(|| (None, take(self.program.labels.len()))),
        );
        graphs
    }

    /// Where a step starts.
    pub fn position(&self, symbol: Symbol) -> Option<Position<'a>> {
        match self.events.get(symbol as usize)? {
            Event::Label(label) => Some((&self.program.labels[*label as usize], 0)),
            _ => self.block(symbol).map(|(function, block)| (function.file.as_str(), block.line)),
        }
    }

    /// Where a step makes its choice, which is in its last statement.
    pub fn branch_position(&self, symbol: Symbol) -> Option<Position<'a>> {
        let last = self.block(symbol).and_then(|(_, block)| block.statement_lines.last());
        self.position(symbol).map(|(file, line)| (file, last.copied().unwrap_or(line)))
    }

    /// A step as the target of a branch in its own function.
    pub fn way(&self, symbol: Symbol) -> String {
        match self.position(symbol) {
            _ if symbol == EXIT => "end".to_owned(),
            Some((label, 0)) => label.to_owned(),
            position => format!("line {}", position.map_or(0, |position| position.1)),
        }
    }

    /// The edges from a step that were observed, and with probability zero those only in the source.
    pub fn edges(&self, profile: &Profile, from: Symbol) -> BTreeMap<Symbol, f64> {
        let mut edges = BTreeMap::new();
        if let (Some((_, graph)), Event::Block { block, .. }) =
            (self.block(from), self.events[from as usize])
        {
            let targets = graph.successors.iter().map(|successor| from - block + successor);
            edges.extend(targets.chain(graph.exits.then_some(EXIT)).map(|target| (target, 0.0)));
        }
        edges.extend(profile.ways(from));
        edges
    }

    /// Every line that has a block or a statement of a function that was entered.
    pub fn lines(&self, profile: &Profile) -> BTreeMap<Position<'a>, Line<'a>> {
        let mut lines = BTreeMap::new();
        for (function, symbols) in self.graphs() {
            if symbols.clone().all(|symbol| profile.visits[symbol as usize] == 0.0) {
                continue;
            }
            for symbol in symbols {
                let (Some(start), Some(branch)) =
                    (self.position(symbol), self.branch_position(symbol))
                else {
                    continue;
                };
                let statements =
                    self.block(symbol).map_or(&[][..], |(_, block)| &block.statement_lines);
                let (visits, ways) = (profile.visits[symbol as usize], profile.ways(symbol));
                for position in statements
                    .iter()
                    .map(|&line| (start.0, line))
                    .chain([start])
                    .collect::<std::collections::BTreeSet<_>>()
                {
                    let line = lines.entry(position).or_insert_with(|| Line {
                        file: position.0,
                        line: position.1,
                        function: function.map_or("", |function| &function.path),
                        text: self.text(position).trim(),
                        mean_visits: 0.0,
                        mean_steps: 0.0,
                        branches: Vec::new(),
                    });
                    line.mean_visits = line.mean_visits.max(visits);
                    line.mean_steps += if position == start { visits } else { 0.0 };
                    if position == branch && ways.len() > 1 {
                        line.branches.push(
                            ways.iter()
                                .map(|&(to, probability)| Way { to: self.way(to), probability })
                                .collect(),
                        );
                    }
                }
            }
        }
        lines
    }
}

impl Line<'_> {
    pub fn name(&self) -> String {
        position_name((self.file, self.line))
    }

    /// As in `72.0% line 9, 28.0% line 12`, with the likeliest few ways of each branch.
    pub fn branches_in_words(&self) -> String {
        let branch = |ways: &Vec<Way>| {
            let mut likeliest: Vec<&Way> = ways.iter().collect();
            likeliest.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            let shown = likeliest
                .iter()
                .take(4)
                .map(|way| format!("{} {}", percent(way.probability), way.to));
            shown.chain((ways.len() > 4).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
        };
        self.branches.iter().map(branch).collect::<Vec<_>>().join("; ")
    }
}

pub fn position_name((file, line): Position<'_>) -> String {
    if line == 0 { file.to_owned() } else { format!("{file}:{line}") }
}
