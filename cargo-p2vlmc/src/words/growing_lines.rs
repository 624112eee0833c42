//! The user's lines by how they grow, as `hotspots --by` shows them.

use super::growth::{laws_in_words, rounded};
use crate::console::{self, counted, percent};
use p2vlmc_analysis::growth::GrowingLine;
use serde::Serialize;
use std::fmt;

/// Text shows this many lines of each law. JSON has them all.
const SHOWN: usize = 6;

#[derive(Serialize)]
pub struct GrowingLines<'a> {
    pub workload: &'a str,
    pub cost: &'a str,
    pub observed: &'a str,
    pub lines: Vec<GrowingLine>,
}

impl fmt::Display for GrowingLines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, observed, lines } = self;
        writeln!(
            f,
            "{workload}: how each line's {cost} grow with {observed}, and its share in the largest runs\n"
        )?;
        let row = |line: &GrowingLine| {
            vec![
                format!("{}:{}", line.file, line.line),
                format!("{:.48}", line.text),
                line.law.map_or("unknown".to_owned(), |law| {
                    laws_in_words(law, &line.other_laws, observed)
                }),
                percent(line.share),
                line.takes_over.map(|size| rounded(size.ceil())).unwrap_or_default(),
            ]
        };
        let mut rows =
            vec![["line", "", "grows as", "share", "takes over at"].map(str::to_owned).to_vec()];
        rows.extend(
            lines.chunk_by(|a, b| a.law == b.law).flat_map(|same| same.iter().take(SHOWN)).map(row),
        );
        writeln!(f, "{}\n", console::table(&rows, 3))?;
        match lines.len() + 1 - rows.len() {
            0 => {}
            more => {
                writeln!(f, "  and {}, which `--json` has", counted(more as u64, "smaller line"))?
            }
        }
        write!(f, "  a line takes over once it costs more than all those that grow more slowly")
    }
}
