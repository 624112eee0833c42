//! The Markov chain, and the control-flow graph, for Graphviz.

use crate::commands::stored::Stored;
use crate::console::{percent, real};
use crate::source::Source;
use anyhow::Result;
use p2vlmc_learner::{Chain, EXIT, Model, Profile};
use std::io::Write;

pub fn write_chain(output: &mut dyn Write, stored: &Stored, model: &Model) -> Result<()> {
    let (chain, names) = (model.chain()?, model.locations.names(stored.program(), model.cost));
    writeln!(output, "digraph {} {{\n  node [shape=box];", dot_string(stored.name()))?;
    let mut is_reached = [false; Chain::START as usize];
    for state in Chain::START..chain.state_count() {
        let name = chain.location(state).map_or("start", |location| &names[location as usize]);
        writeln!(output, "  {state} [label={}];", dot_string(name))?;
        for (target, probability) in chain.transitions(state) {
            writeln!(
                output,
                "  {state} -> {target} [label={}];",
                dot_string(&percent(probability))
            )?;
            is_reached.get_mut(target as usize).into_iter().for_each(|ending| *ending = true);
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
        if profile.visits[symbols.start as usize] == 0.0 {
            continue;
        }
        let (first, title) =
            (symbols.start, function.map_or(stored.name(), |function| &function.path));
        writeln!(output, "  subgraph cluster_{first} {{\n    label={};", dot_string(title))?;
        writeln!(output, "    end_{first} [label=\"end\", shape=oval];")?;
        for symbol in symbols {
            let text = source.position(symbol).map_or("", |position| source.text(position).trim());
            let label = format!(
                "{}  {text}\n{} per run",
                source.way(symbol),
                real(profile.visits[symbol as usize])
            );
            writeln!(output, "    {symbol} [label={}];", dot_string(&label))?;
            for (target, probability) in source.edges(&profile, symbol) {
                let target =
                    if target == EXIT { format!("end_{first}") } else { target.to_string() };
                let style = if probability == 0.0 { ", style=dashed" } else { "" };
                writeln!(
                    output,
                    "    {symbol} -> {target} [label={}{style}];",
                    dot_string(&percent(probability))
                )?;
            }
        }
        writeln!(output, "  }}")?;
    }
    Ok(writeln!(output, "}}")?)
}

/// Graphviz reads backslashes and HTML entities inside a label, too.
pub fn dot_string(text: &str) -> String {
    let escaped =
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::dot_string("a\"]; \\N &lt;\r\nb\\"), r#""a\"]; \\N &amp;lt; \nb\\""#);
    }
}
