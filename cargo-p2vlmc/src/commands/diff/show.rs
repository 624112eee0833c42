//! A judgement as text for a terminal, and as Markdown.

use super::judge::{Change, Judgement};
use crate::console::{self, count, counted, real};
use clap_cargo::style::{ERROR, GOOD};
use std::fmt;

impl Judgement {
    fn verdict(&self) -> &'static str {
        if self.regressed { "regressed" } else { "no regression" }
    }

    fn cost_rows(&self) -> Vec<Vec<String>> {
        let titles =
            ["cost", "mean before", "after", "change", "slowest 1% before", "after", "change"];
        let cells = |change: Change| [real(change.before), real(change.after), change.in_words()];
        let rows = self.costs.iter().map(|cost| {
            [cost.cost.clone()]
                .into_iter()
                .chain(cells(cost.mean))
                .chain(cells(cost.tail))
                .collect()
        });
        [titles.map(str::to_owned).to_vec()].into_iter().chain(rows).collect()
    }

    fn line_rows(&self) -> Vec<Vec<String>> {
        let rows = self.lines.iter().map(|line| {
            vec![
                format!("{}:{}", line.file, line.line),
                format!("{:.60}", line.text),
                real(line.steps_before),
                real(line.steps_after),
            ]
        });
        [["line", "source", "steps before", "after"].map(str::to_owned).to_vec()]
            .into_iter()
            .chain(rows)
            .collect()
    }

    /// The tables that have rows, each with its number of left-aligned columns.
    fn tables(&self) -> impl Iterator<Item = (Vec<Vec<String>>, usize)> {
        [(self.cost_rows(), 1), (self.line_rows(), 2)]
            .into_iter()
            .filter(|(rows, _)| rows.len() > 1)
    }

    fn remarks(&self) -> Vec<String> {
        let worst_hit = self.worst_hit.iter().map(|hit| {
            let before = format!("{}{}", if hit.before_is_exact { "" } else { "at most " }, count(hit.before));
            format!(
                "worst hit: {}, from {before} to {} {}; see it with: cargo p2vlmc replay {} --run {} --seed {}",
                hit.name, count(hit.after), hit.cost, self.workload, hit.run, self.seed
            )
        });
        let traced = [
            ("newly traced or reached", &self.newly_traced),
            ("no longer traced or reached", &self.no_longer_traced),
        ];
        let traced = traced.into_iter().filter(|(_, functions)| !functions.is_empty()).map(
            |(title, functions)| {
                let more = if functions.len() > 10 {
                    format!(", and {} more", functions.len() - 10)
                } else {
                    String::new()
                };
                format!("{title}: {}{more}", functions[..functions.len().min(10)].join(", "))
            },
        );
        self.findings
            .iter()
            .cloned()
            .chain(worst_hit)
            .chain(traced)
            .chain(self.notes.iter().cloned())
            .collect()
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = if self.regressed { ERROR } else { GOOD };
        writeln!(
            f,
            "{}: {style}{}{style:#}, in {}",
            self.workload,
            self.verdict(),
            counted(self.runs, "run")
        )?;
        self.remarks().iter().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        self.tables().try_for_each(|(rows, left)| writeln!(f, "\n{}", console::table(&rows, left)))
    }
}

pub struct Markdown<'a>(pub &'a Judgement);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(judgement) = self;
        writeln!(f, "### {}: {}\n", escaped(&judgement.workload), judgement.verdict())?;
        judgement.remarks().iter().try_for_each(|remark| writeln!(f, "- {}", escaped(remark)))?;
        for (rows, left) in judgement.tables() {
            let line = |row: &Vec<String>| {
                format!(
                    "| {} |",
                    row.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | ")
                )
            };
            writeln!(
                f,
                "\n{}\n|{}{}",
                line(&rows[0]),
                "---|".repeat(left),
                "---:|".repeat(rows[0].len() - left)
            )?;
            rows[1..].iter().try_for_each(|row| writeln!(f, "{}", line(row)))?;
        }
        Ok(())
    }
}

/// Text that Markdown shows as it is. A forge would also take `@` and `#` for mentions.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '@' | '#' => format!("\\{letter}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(
            super::escaped("a || <b>\n`*x_y*` @all"),
            r"a \|\| &lt;b&gt; \`\*x\_y\*\` \@&#8203;all"
        );
    }
}
