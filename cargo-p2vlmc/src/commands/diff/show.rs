//! A judgement as text for a terminal, and as Markdown.

use crate::advice;
use crate::console::{self, count, counted, duration, real};
use clap_cargo::style::{ERROR, GOOD};
use p2vlmc_analysis::gate::{Change, Finding, Judgement, Note, Statistic};
use p2vlmc_recorder::run_name;
use p2vlmc_traces::Inputs;
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Verdict<'a> {
    workload: &'a str,
    regressed: bool,
    findings: Vec<String>,
    gone: bool,
    #[serde(flatten)]
    judgement: &'a Judgement,
    notes: Vec<String>,
    #[serde(skip)]
    inputs: Option<&'a Inputs>,
}

fn finding_in_words(finding: &Finding, inputs: Option<&Inputs>) -> String {
    match finding {
        Finding::Gone => "the workload is gone; if that is meant, save a new baseline".to_owned(),
        Finding::CorpusReplaced => {
            "most of the baseline's files have changed or gone; save a new baseline".to_owned()
        }
        Finding::Grew { cost, statistic, change, tolerance } => {
            let figure = if *statistic == Statistic::Mean { "mean" } else { "tail" };
            format!(
                "the {figure} of {cost} grew: {}, past the tolerance of {tolerance}%",
                growth(change)
            )
        }
        Finding::MoreFail { outcome, change: Change { before, after, .. }, example } => {
            let example = example.map(|run| run_name(inputs, run)).unwrap_or_default();
            format!("more runs fail: {outcome} went from {before} to {after}, such as {example}")
        }
        Finding::FilesBroke { count, example } => {
            let (files, example) = (counted(*count, "file"), run_name(inputs, *example));
            format!("{files} returned before and now failed, such as {example}")
        }
        Finding::NothingToJudge => {
            "it has no steps, and the baseline's counts are of another profile".to_owned()
        }
    }
}

fn note_in_words(note: &Note, inputs: Option<&Inputs>) -> String {
    match note {
        Note::WorkloadChanged => {
            "the workload's own code or observations have changed; if its inputs have, save a new baseline".to_owned()
        }
        Note::CorpusChanged { kept, of } => {
            let (kept, of) = (counted(*kept, "file"), count(*of));
            format!("the corpus has changed: only the {kept} of {of} that stayed the same are judged, and time is not")
        }
        Note::GrowthIsNoise(cost) => {
            format!("{cost} grew, but other runs fell, and noise explains it; a baseline with more runs would tell")
        }
        Note::FileGrew { run, cost, before, after } => {
            format!("{} alone went from {} to {} {cost}", run_name(inputs, *run), count(*before), count(*after))
        }
        Note::NewCost(cost) => format!("the cost {cost} is new, and is not judged"),
        Note::OtherProfile(profile) => format!("time and the other built-in costs are not judged, since the baseline's profile is {profile}"),
        Note::OtherCompiler(version) => format!("the baseline was built with rustc {version}, and another compiler makes other instructions"),
        Note::NotCounted(cost) => format!("the cost {cost} could not be counted here, and is not judged"),
        Note::TimePerStep(change) => time_grew(change) + ", which another or a busy machine could explain",
    }
}

fn time_grew(change: &Change) -> String {
    format!("the time per step grew from {} to {}", duration(change.before), duration(change.after))
}

fn growth(&Change { before, after, .. }: &Change) -> String {
    match after / before - 1.0 {
        _ if after == before => "none".to_owned(),
        growth if growth.is_finite() => format!("{:+.1}%", 100.0 * growth),
        _ => "from nothing".to_owned(),
    }
}

impl<'a> Verdict<'a> {
    /// `inputs` are those of today's runs, if there are any.
    pub fn new(workload: &'a str, judgement: &'a Judgement, inputs: Option<&'a Inputs>) -> Self {
        Self {
            workload,
            regressed: judgement.has_regressed(),
            findings: judgement.findings.iter().map(|own| finding_in_words(own, inputs)).collect(),
            gone: judgement.findings.contains(&Finding::Gone),
            judgement,
            notes: judgement.notes.iter().map(|own| note_in_words(own, inputs)).collect(),
            inputs,
        }
    }

    fn verdict(&self) -> &'static str {
        if self.regressed { "regressed" } else { "no regression" }
    }

    fn cost_rows(&self) -> Vec<Vec<String>> {
        let titles =
            ["cost", "mean before", "after", "change", "slowest 1% before", "after", "change"];
        let cells = |change: Change| [real(change.before), real(change.after), growth(&change)];
        let is_met =
            |cost: &&p2vlmc_analysis::gate::CostChange| cost.mean.before + cost.mean.after > 0.0;
        let rows = self.judgement.costs.iter().filter(is_met).map(|cost| {
            [cost.cost.clone()]
                .into_iter()
                .chain(cells(cost.mean))
                .chain(cells(cost.tail))
                .collect()
        });
        [titles.map(str::to_owned).to_vec()].into_iter().chain(rows).collect()
    }

    fn line_rows(&self) -> Vec<Vec<String>> {
        let rows = self.judgement.lines.iter().map(|line| {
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
        let worst_hit = self.judgement.worst_hit.iter().map(|hit| {
            let before = format!(
                "{}{}",
                if hit.before_is_exact { "" } else { "at most " },
                count(hit.before)
            );
            let (run, seed) = (hit.run.to_string(), self.judgement.seed.to_string());
            let replay =
                advice::command(&["replay", self.workload, "--run", &run, "--seed", &seed]);
            let (name, after) = (run_name(self.inputs, hit.run), count(hit.after));
            format!(
                "worst hit: {name}, from {before} to {after} {}; see it with: {replay}",
                hit.cost
            )
        });
        let traced = [
            ("newly traced or reached", &self.judgement.newly_traced),
            ("no longer traced or reached", &self.judgement.no_longer_traced),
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

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = if self.regressed { ERROR } else { GOOD };
        writeln!(
            f,
            "{}: {style}{}{style:#}, in {}",
            self.workload,
            self.verdict(),
            counted(self.judgement.runs, "run")
        )?;
        self.remarks().iter().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        self.tables().try_for_each(|(rows, left)| writeln!(f, "\n{}", console::table(&rows, left)))
    }
}

pub struct Markdown<'a>(pub &'a Verdict<'a>);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(judgement) = self;
        writeln!(f, "### {}: {}\n", escaped(judgement.workload), judgement.verdict())?;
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
