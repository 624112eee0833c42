//! A profile in the terms of the user's source: lines, branches and functions.

use p2vlmc_learner::{EXIT, Profile};
use p2vlmc_traces::{Alphabet, Block, Event, Function, Program, Summary, Symbol};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The code that a sample is of, as it was then.
pub struct Source<'a> {
    /// Its graphs.
    pub program: &'a Program,
    alphabet: Alphabet,
    texts: BTreeMap<&'a str, Vec<&'a str>>,
}

/// A line of a file. An imported symbol is line 0 of a file with its name.
pub type Position<'a> = (&'a str, u32);

/// What the runs did on one line. Each figure is a mean over the runs.
#[derive(Clone, Debug, Serialize)]
pub struct Line<'a> {
    /// Its file, or an imported symbol.
    pub file: &'a str,
    /// Its number, from 1.
    pub line: u32,
    /// The path of its function.
    pub function: &'a str,
    /// Its code.
    pub text: &'a str,
    /// The visits of its most visited block.
    pub mean_visits: f64,
    /// The visits of all the blocks that start on it.
    pub mean_steps: f64,
    /// For each branch on it, the steps that it goes on to, with their probabilities.
    #[serde(skip)]
    pub branches: Vec<Vec<(Symbol, f64)>>,
}

impl<'a> Source<'a> {
    /// That of a sample.
    pub fn of(Summary { program, origin, .. }: &'a Summary) -> Self {
        let files = origin.iter().flat_map(|origin| &origin.sources);
        let texts = files.map(|(path, text)| (path.as_str(), text.lines().collect())).collect();
        Self { program, alphabet: program.alphabet(), texts }
    }

    /// A line's code, or nothing if its file could not be read.
    pub fn text(&self, (file, line): Position<'_>) -> &'a str {
        let lines = self.texts.get(file).map_or(&[][..], Vec::as_slice);
        lines.get((line as usize).wrapping_sub(1)).copied().unwrap_or("")
    }

    /// The block that a symbol stands for, with its function.
    pub fn block(&self, symbol: Symbol) -> Option<(&'a Function, &'a Block)> {
        let Event::Block { function, block } = *self.alphabet.events.get(symbol.index())? else {
            return None;
        };
        let function = &self.program[function];
        Some((function, &function[block]))
    }

    /// The steps of each function, in order, or the imported symbols as one function with no name.
    pub fn graphs(&self) -> Vec<(Option<&'a Function>, Vec<Symbol>)> {
        let mut steps =
            self.alphabet.iter().map(|pair| pair.0).skip(self.alphabet.first_step.index());
        let functions = self.program.functions.iter();
        let mut graphs = Vec::from_iter(
            functions.map(|own| (Some(own), steps.by_ref().take(own.blocks.len()).collect())),
        );
        graphs.extend(self.program.is_imported().then(|| (None, steps.collect())));
        graphs
    }

    /// Where a step starts.
    pub fn position(&self, symbol: Symbol) -> Option<Position<'a>> {
        match self.alphabet.events.get(symbol.index())? {
            Event::Label(label) => Some((&self.program[*label], 0)),
            _ => self.block(symbol).map(|(function, block)| (function.file.as_str(), block.line)),
        }
    }

    /// Where a step makes its choice, which is in its last statement.
    pub fn branch_position(&self, symbol: Symbol) -> Option<Position<'a>> {
        let last = self.block(symbol).and_then(|(_, block)| block.statement_lines.last());
        self.position(symbol).map(|(file, line)| (file, last.copied().unwrap_or(line)))
    }

    /// The edges from a step that were observed, and with probability zero those only in the source.
    pub fn edges(&self, profile: &Profile, from: Symbol) -> BTreeMap<Symbol, f64> {
        let mut edges = BTreeMap::new();
        if let (Some((_, graph)), Event::Block { block, .. }) =
            (self.block(from), self.alphabet[from])
        {
            let entry = Symbol::new(from.get() - block.get());
            let targets = graph.successors.iter().map(|successor| entry + successor.get());
            edges.extend(targets.chain(graph.exits.then_some(EXIT)).map(|target| (target, 0.0)));
        }
        edges.extend(profile.ways(from));
        edges
    }

    /// Every line that has a block or a statement of a function that was entered.
    pub fn lines(&self, profile: &Profile) -> BTreeMap<Position<'a>, Line<'a>> {
        let mut lines = BTreeMap::new();
        for (function, symbols) in self.graphs() {
            if symbols.iter().all(|&symbol| profile.visits(symbol) == 0.0) {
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
                let (visits, ways) = (profile.visits(symbol), profile.ways(symbol));
                for position in statements
                    .iter()
                    .map(|&line| (start.0, line))
                    .chain([start])
                    .collect::<BTreeSet<_>>()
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
                        line.branches.push(ways.clone());
                    }
                }
            }
        }
        lines
    }
}

/// The files and lines where a block starts that no run reached, in the functions that some run entered.
pub fn unreached_lines(summary: &Summary) -> BTreeSet<Position<'_>> {
    let source = Source::of(summary);
    let is_reached = |symbol: &Symbol| summary.tally.reached.contains(symbol);
    let entered = source
        .graphs()
        .into_iter()
        .filter(|(function, steps)| function.is_some() && steps.iter().any(is_reached));
    entered
        .flat_map(|graph| graph.1)
        .filter(|step| !is_reached(step))
        .filter_map(|step| source.position(step))
        .collect()
}
