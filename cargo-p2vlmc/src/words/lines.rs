//! Lines of source, and where their branches go.

use crate::console::percent;
use p2vlmc_analysis::source::{Line, Source};
use p2vlmc_learner::EXIT;
use p2vlmc_traces::Symbol;

/// A branch shows this many of its likeliest ways.
const SHOWN_WAYS: usize = 4;

/// `file:line`, or an imported symbol.
pub fn line_name(Line { file, line, .. }: &Line<'_>) -> String {
    if *line == 0 { (*file).to_owned() } else { format!("{file}:{line}") }
}

/// A step as the target of a branch in its own function.
pub fn way(source: &Source<'_>, symbol: Symbol) -> String {
    match source.position(symbol) {
        _ if symbol == EXIT => "end".to_owned(),
        Some((label, 0)) => label.to_owned(),
        position => format!("line {}", position.map_or(0, |position| position.1)),
    }
}

/// As in `72.0% line 9, 28.0% line 12`.
pub fn branches(source: &Source<'_>, line: &Line<'_>) -> String {
    let branch = |ways: &Vec<(Symbol, f64)>| {
        let mut likeliest = ways.clone();
        likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let in_words = |&(to, probability): &(Symbol, f64)| {
            format!("{} {}", percent(probability), way(source, to))
        };
        let shown = likeliest.iter().take(SHOWN_WAYS).map(in_words);
        Vec::from_iter(shown.chain((ways.len() > SHOWN_WAYS).then(|| "...".to_owned()))).join(", ")
    };
    Vec::from_iter(line.branches.iter().map(branch)).join("; ")
}
