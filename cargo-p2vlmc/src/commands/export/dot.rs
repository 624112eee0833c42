//! The Markov chain, and the control-flow graph, for Graphviz.

use crate::console::{percent, real};
use crate::pictures::graphviz::dot_string;
use crate::stored::Stored;
use crate::words::lines::way;
use anyhow::Result;
use p2vlmc_analysis::source::Source;
use p2vlmc_learner::{Chain, EXIT, Model, Profile};
use std::io::Write;

pub fn write_chain(output: &mut dyn Write, stored: &Stored, model: &Model) -> Result<()> {
    let learnt = model.as_chain();
    let (chain, names) = (learnt.chain()?, learnt.locations.names(stored.program(), model.cost));
    writeln!(output, "digraph {} {{\n  node [shape=box];", dot_string(stored.name()))?;
    let mut is_reached = [false; Chain::START.index()];
    for state in chain.states().skip(Chain::START.index()) {
        let number = state.get();
        let name = chain.location(state).map_or("start", |location| &names[location.index()]);
        writeln!(output, "  {number} [label={}];", dot_string(name))?;
        for (target, probability) in chain.transitions(state) {
            writeln!(
                output,
                "  {number} -> {} [label={}];",
                target.get(),
                dot_string(&percent(probability))
            )?;
            is_reached.get_mut(target.index()).into_iter().for_each(|ending| *ending = true);
        }
    }
    for (state, outcome) in
        p2vlmc_traces::Outcome::ALL.iter().enumerate().filter(|(state, _)| is_reached[*state])
    {
        writeln!(output, "  {state} [label={}, shape=oval];", dot_string(outcome.name()))?;
    }
    Ok(writeln!(output, "}}")?)
}

pub fn write_graph(output: &mut dyn Write, stored: &Stored) -> Result<()> {
    let (source, profile) = (Source::of(&stored.sample.summary), Profile::of(&stored.runs())?);
    writeln!(output, "digraph {} {{\n  node [shape=box];", dot_string(stored.name()))?;
    for (function, symbols) in source.graphs() {
        if profile.visits(symbols[0]) == 0.0 {
            continue;
        }
        let (first, title) =
            (symbols[0].get(), function.map_or(stored.name(), |function| &function.path));
        writeln!(output, "  subgraph cluster_{first} {{\n    label={};", dot_string(title))?;
        writeln!(output, "    end_{first} [label=\"end\", shape=oval];")?;
        for symbol in symbols {
            let number = symbol.get();
            let text = source.position(symbol).map_or("", |position| source.text(position).trim());
            let label = format!(
                "{}  {text}\n{} per run",
                way(&source, symbol),
                real(profile.visits(symbol))
            );
            writeln!(output, "    {number} [label={}];", dot_string(&label))?;
            for (target, probability) in source.edges(&profile, symbol) {
                let target =
                    if target == EXIT { format!("end_{first}") } else { target.get().to_string() };
                let style = if probability == 0.0 { ", style=dashed" } else { "" };
                writeln!(
                    output,
                    "    {number} -> {target} [label={}{style}];",
                    dot_string(&percent(probability))
                )?;
            }
        }
        writeln!(output, "  }}")?;
    }
    Ok(writeln!(output, "}}")?)
}
