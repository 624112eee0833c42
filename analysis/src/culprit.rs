//! The one line to blame for an input that a search has found. It may be in a dependency, but not in std.

use crate::Error;
use crate::stacks::StackReader;
use p2vlmc_traces::{BuiltIn, Counted, Frame};
use std::collections::{BTreeMap, BTreeSet};

/// The loop is in the innermost function that has this share of the growth, and holds this share of that.
const MOST: f64 = 0.7;
/// A line with this share of its function's growth is a loop by itself, as `contains` is.
const NEARLY_ALL: f64 = 0.9;
/// A line that is on one stack this often is a recursion.
const RECURSIVE_CALLS: usize = 8;

/// A line, and its function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Culprit {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// A function's name and file.
type Function<'a> = (&'a str, &'a str);

#[derive(Default)]
struct Amounts {
    all: f64,
    /// The same, each part times how deep on its stack the function was.
    deep: f64,
    lines: BTreeMap<u32, f64>,
}

impl Culprit {
    /// The loop that has most of the instructions of some runs, each of which counts with its weight.
    ///
    /// `source` gives the text of a file. `None` if no stack has a line.
    pub fn of_loop(
        counted: &Counted,
        weights: &[f64],
        source: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, Error> {
        let (reader, mut functions, mut total) =
            (StackReader::new(counted)?, BTreeMap::<_, Amounts>::new(), 0.0);
        let add = |sum: &mut f64, run: usize, weight: f64| *sum += weight * weights[run];
        reader.each_sum(BuiltIn::Instructions, add, |texts, frames, amount| {
            let (mut seen, lines) = (BTreeSet::new(), lines_of(texts, frames));
            for (depth, &(function, line)) in
                lines.iter().enumerate().rev().filter(|own| seen.insert(own.1.0))
            {
                let own = functions.entry(function).or_default();
                (own.all, own.deep) = (own.all + amount, own.deep + amount * depth as f64);
                *own.lines.entry(line).or_default() += amount;
            }
            total += amount;
        })?;
        let large = functions.into_iter().filter(|own| own.1.all >= MOST * total);
        let innermost = large.max_by(|a, b| (a.1.deep / a.1.all).total_cmp(&(b.1.deep / b.1.all)));
        Ok(innermost.and_then(|((function, file), Amounts { all, lines, .. })| {
            let (&hottest, &amount) =
                lines.iter().filter(|own| *own.0 > 0).max_by(|a, b| a.1.total_cmp(b.1))?;
            // The compiler gives line 0 to code that several lines share.
            let all = all - lines.get(&0).unwrap_or(&0.0);
            let text = source(file).filter(|_| amount < NEARLY_ALL * all).unwrap_or_default();
            let holds_most = |&(first, last): &(u32, u32)| {
                lines.range(first..=last).map(|own| own.1).sum::<f64>() >= MOST * all
            };
            let line = loops_around(&text, hottest)
                .into_iter()
                .find(holds_most)
                .map_or(hottest, |own| own.0);
            Some(Self { function: function.to_owned(), file: file.to_owned(), line })
        }))
    }

    /// The call that is most often on the stacks of some runs, if that is a recursion.
    pub fn of_recursion(counted: &Counted) -> Result<Option<Self>, Error> {
        let (reader, mut calls) = (StackReader::new(counted)?, BTreeMap::new());
        reader.each_sum(
            BuiltIn::Instructions,
            |is_met: &mut bool, _, _| *is_met = true,
            |texts, frames, _| {
                let mut lines = lines_of(texts, frames);
                lines.sort_unstable();
                for same in
                    lines.chunk_by(|a, b| a == b).filter(|same| same.len() >= RECURSIVE_CALLS)
                {
                    *calls.entry(same[0]).or_insert(0) += same.len();
                }
            },
        )?;
        // The calls of one cycle are about as common as each other, so the first of the common ones stands for it.
        let most = calls.values().copied().max().unwrap_or(0);
        let first = calls.into_iter().find(|own| 2 * own.1 > most);
        Ok(first.map(|(((function, file), line), _)| Self {
            function: function.to_owned(),
            file: file.to_owned(),
            line,
        }))
    }
}

/// Those of a stack's frames that are not std's or the system's.
fn lines_of<'a>(texts: &'a [String], frames: &[Frame]) -> Vec<(Function<'a>, u32)> {
    let text = |number: u32| texts.get(number as usize).map_or("", String::as_str);
    let is_of_std = |file: &str| {
        file.starts_with("/rustc/")
            || file.starts_with("/rust/deps/")
            || file.contains("/rustlib/src/")
    };
    let line =
        |frame: &Frame| frame.place.map(|(file, line)| ((text(frame.function), text(file)), line));
    frames.iter().filter_map(line).filter(|own| !is_of_std(own.0.1)).collect()
}

/// The first and the last line of each loop that holds a line, from the inside out, going by indentation.
fn loops_around(text: &str, line: u32) -> Vec<(u32, u32)> {
    let indented = |(number, text): (u32, _)| {
        (number, str::len(text) - str::trim_start(text).len(), str::trim(text))
    };
    let lines = Vec::from_iter(
        (1..).zip(text.lines()).map(indented).filter(|own| !own.2.is_empty() && own.2 != "{"),
    );
    let (mut loops, mut least) = (Vec::new(), usize::MAX);
    for (at, &(first, indent, text)) in
        lines.iter().enumerate().rev().skip_while(|own| own.1.0 > line)
    {
        let starts_loop =
            text.split([' ', '{']).any(|word| ["for", "while", "loop"].contains(&word));
        if indent < least && starts_loop && !text.starts_with("//") && !text.starts_with("impl") {
            let last = lines[at + 1..].iter().find(|own| own.1 <= indent);
            loops.push((first, last.map_or(first, |own| own.0)));
        }
        least = least.min(indent);
    }
    loops
}

#[cfg(test)]
mod tests {
    #[test]
    fn loops_are_found_by_their_indentation() {
        let text = "fn f() {\n    for a in b {}\n    'all: loop {\n\n        while c\n        {\n            d();\n        }\n    }\n}";
        assert_eq!(super::loops_around(text, 7), [(5, 8), (3, 9)]);
        assert_eq!(super::loops_around(text, 10), []);
    }
}
