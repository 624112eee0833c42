//! Says in words how one branch foretells another.

use super::lines;
use crate::console::{percent, short};
use p2vlmc_analysis::blame::Hotspots;
use p2vlmc_analysis::source::{Position, Source};
use p2vlmc_learner::{Dependence, EXIT};
use p2vlmc_traces::Symbol;
use serde::Serialize;

#[derive(Serialize)]
pub struct Explained {
    pub sentence: String,
    /// The lines of the two branches, the earlier first.
    #[serde(skip)]
    pub code: Vec<String>,
    /// One for each way of the earlier branch.
    pub cases: Vec<String>,
}

impl Explained {
    pub fn all(hotspots: &Hotspots<'_>) -> Vec<Self> {
        hotspots.history.iter().map(|found| Self::new(&hotspots.source, found)).collect()
    }

    fn new(source: &Source<'_>, dependence: &Dependence) -> Self {
        let Dependence { branch, earlier, explained, rules } = dependence;
        let [here, there] =
            [branch, earlier].map(|&symbol| source.branch_position(symbol).unwrap_or_default());
        let name = |position: Position<'_>| match position {
            (label, 0) => format!("`{label}`"),
            (file, line) if file == here.0 => format!("line {line}"),
            (file, line) => format!("{file}:{line}"),
        };
        let is_source = here.1 > 0;
        let subject = if is_source { format!("in {}, {}", here.0, name(here)) } else { name(here) };
        let other = match there == here {
            _ if branch == earlier => "it last".to_owned(),
            true => "another branch on that line".to_owned(),
            false => name(there),
        };
        let is_certain = rules.iter().all(|rule| rule.2 == 1.0);
        let relation = match rules[..] {
            // Blocks are numbered in source order, so a first branch has the lower symbol.
            [a, b] if is_certain && is_source && (a.0 < b.0) == (a.1 < b.1) => {
                format!("always goes the way that {other} went")
            }
            [_, _] if is_certain && is_source => {
                format!("always goes the opposite way to the one that {other} went")
            }
            _ if is_certain => format!("is decided by the way that {other} went"),
            _ => format!("is {} decided by the way that {other} went", percent(*explained)),
        };

        let way = |symbol: Symbol, [leaves, goes]: [&str; 2]| match is_source {
            _ if symbol == EXIT => leaves.to_owned(),
            true => match source.block(symbol) {
                // Another block of a branch's own line is told apart by its column.
                Some((_, block)) if [here.1, there.1].contains(&block.line) => {
                    format!("{goes} to {}:{}", lines::way(source, symbol), block.column)
                }
                _ => format!("{goes} to {}", lines::way(source, symbol)),
            },
            false => format!("{goes} to `{}`", lines::way(source, symbol)),
        };
        let [left, leaves] = if is_source { ["returned", "returns"] } else { ["ended", "ends"] };
        let case = |&(before, after, chance): &(Symbol, Symbol, f64)| {
            let (before, after) = (way(before, [left, "went"]), way(after, [leaves, "goes"]));
            let how_often = (chance < 1.0).then(|| format!(" {} of the time", percent(chance)));
            format!("if {other} {before}, {} {after}{}", name(here), how_often.unwrap_or_default())
        };
        let mut shown = vec![there, here];
        shown.dedup();
        let code = shown.into_iter().filter_map(|position| {
            let text = source.text(position).trim();
            (!text.is_empty()).then(|| format!("{:>4} │ {}", position.1, short(text)))
        });
        let (sentence, cases) = (format!("{subject} {relation}"), rules.iter().map(case).collect());
        Self { sentence, code: code.collect(), cases }
    }
}
