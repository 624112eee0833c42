//! Stacks as folded text, and as flame graphs.

use anyhow::{Result, ensure};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use p2vlmc_analysis::gate::GrownStack;
use p2vlmc_analysis::stacks::Blame;

/// Which runs a picture is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Of {
    AllRuns,
    Tail,
}

/// A line for each stack: its names joined by `;`, and its amount.
pub fn folded(blame: &Blame, of: Of) -> Vec<String> {
    let line = |(names, weights): (&Vec<String>, &[f64; 2])| {
        let amount = weights[usize::from(of == Of::Tail)];
        (amount > 0.0).then(|| format!("{} {amount}", joined(names)))
    };
    blame.stacks.iter().filter_map(line).collect()
}

fn joined(names: &[String]) -> String {
    // An array's type has a `;` of its own.
    let names = names.iter().map(|name| name.replace(';', ",").replace(char::is_control, " "));
    Some(Vec::from_iter(names).join(";"))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| "[harness]".to_owned())
}

/// An SVG file. That of the tail is red where the tail spends a larger part than the other runs do.
///
/// With `least_percent` it is for a page: it has no script, and leaves out what is narrower than that.
pub fn graph(blame: &Blame, of: Of, title: &str, least_percent: Option<f64>) -> Result<String> {
    let sum = |column: usize| blame.stacks.values().map(|weights| weights[column]).sum::<f64>();
    let scale = sum(1) / (sum(0) - sum(1)).max(1.0);
    let against_rest = |(names, [all, tail]): (&Vec<String>, &[f64; 2])| {
        format!("{} {:.0} {tail}", joined(names), (all - tail) * scale)
    };
    let lines = match of {
        Of::AllRuns => folded(blame, of),
        Of::Tail => blame.stacks.iter().map(against_rest).collect(),
    };
    ensure!(
        sum(usize::from(of == Of::Tail)) > 0.0,
        "those runs have no {} to draw",
        blame.shares_of
    );

    draw(&lines, blame.shares_of, title, least_percent)
}

/// An SVG file of today's stacks, red where they have grown and blue where they have shrunk.
pub fn difference(stacks: &[GrownStack], cost: &str, title: &str) -> Result<String> {
    // The amounts must be whole, and most stacks have less than one allocation in a run.
    let line = |own: &GrownStack| {
        format!("{} {:.0} {:.0}", joined(&own.names), 1e3 * own.before, 1e3 * own.after)
    };
    draw(&Vec::from_iter(stacks.iter().map(line)), &format!("{cost} in 1,000 runs"), title, None)
}

fn draw(lines: &[String], unit: &str, title: &str, least_percent: Option<f64>) -> Result<String> {
    let mut options = Options::default();
    (options.title, options.count_name) = (title.to_owned(), unit.to_owned());
    (options.deterministic, options.text_truncate_direction) = (true, TextTruncateDirection::Left);
    if let Some(least) = least_percent {
        (options.no_javascript, options.image_width, options.min_width) = (true, Some(1100), least);
    }
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    Ok(String::from_utf8(svg)?)
}
