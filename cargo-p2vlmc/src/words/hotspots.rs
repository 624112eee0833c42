//! A profile, as `hotspots` prints it.

use super::blame::{ShownBlame, tail_runs};
use super::history::Explained;
use super::lines::{branches, line_name, way};
use super::time::ShownTime;
use crate::console::{self, count, counted, percent, real};
use p2vlmc_analysis::blame::{HotFunction, HotLine, Hotspots, Tail};
use p2vlmc_recorder::run_name;
use p2vlmc_traces::{Inputs, Summary};
use serde::Serialize;
use std::fmt;

/// Text shows this many of each kind of thing. JSON has all the lines and functions.
const SHOWN: usize = 10;
const SHOWN_SOURCE_LINES: u32 = 200;

#[derive(Serialize)]
pub struct ShownHotspots<'a> {
    workload: &'a str,
    /// The observed size that every figure is per unit of.
    per: Option<&'a str>,
    #[serde(flatten)]
    hotspots: &'a Hotspots<'a>,
    lines: Vec<ShownLine<'a>>,
    history: Vec<Explained>,
    /// The built-in cost that the text leads with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted: Option<ShownBlame<'a>>,
    #[serde(skip)]
    inputs: Option<&'a Inputs>,
}

#[derive(Serialize)]
struct ShownLine<'a> {
    #[serde(flatten)]
    hot: &'a HotLine<'a>,
    /// Its part in the steps of the slowest runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    tail_share: Option<f64>,
    branches: Vec<Vec<Way>>,
}

#[derive(Serialize)]
struct Way {
    to: String,
    probability: f64,
}

impl<'a> ShownHotspots<'a> {
    pub fn new(summary: &'a Summary, hotspots: &'a Hotspots<'a>, per: Option<&'a str>) -> Self {
        let shown_way = |&(to, probability): &_| Way { to: way(&hotspots.source, to), probability };
        let line = |hot: &'a HotLine<'a>| {
            let branches =
                hot.line.branches.iter().map(|ways| ways.iter().map(shown_way).collect());
            let in_tail = hot.in_tail.zip(hotspots.tail.as_ref());
            let tail_share = in_tail
                .map(|(own, tail)| (hot.line.mean_steps + own.extra_steps) / tail.mean_steps);
            ShownLine { hot, tail_share, branches: branches.collect() }
        };
        Self {
            workload: &summary.name,
            per,
            hotspots,
            lines: hotspots.lines.iter().map(line).collect(),
            history: Explained::all(hotspots),
            counted: None,
            inputs: summary.origin.as_ref().map(|origin| &origin.inputs),
        }
    }
}

/// Its short name and its place.
pub fn function_name(hot: &HotFunction<'_>) -> String {
    format!("{} ({}:{})", hot.graph.short_name(), hot.file, hot.line)
}

impl fmt::Display for ShownHotspots<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counted.iter().try_for_each(|blame| writeln!(f, "{blame}\n"))?;
        let unit = self.per.map_or("run".to_owned(), |name| format!("unit of `{name}`"));
        writeln!(
            f,
            "{}: {} steps per {unit}, over {}",
            self.workload,
            real(self.hotspots.mean_steps),
            counted(self.hotspots.runs, "run")
        )?;
        if self.hotspots.runs_left_out > 0 {
            writeln!(
                f,
                "  without {} where that size is missing or not above zero",
                counted(self.hotspots.runs_left_out, "run")
            )?;
        }
        match &self.hotspots.tail {
            Some(tail) => self.write_tail(f, tail)?,
            None if self.hotspots.functions.is_empty() => self.write_symbols(f)?,
            None => self.write_source(f)?,
        }
        if !self.history.is_empty() {
            writeln!(f, "\nWhere history matters:")?;
        }
        for found in &self.history {
            writeln!(f, "  {}", found.sentence)?;
            found
                .code
                .iter()
                .chain(&found.cases)
                .try_for_each(|line| writeln!(f, "      {line}"))?;
        }
        self.hotspots
            .time
            .iter()
            .try_for_each(|time| writeln!(f, "\n{}", ShownTime(time, self.inputs)))
    }
}

impl ShownHotspots<'_> {
    fn write_tail(&self, f: &mut fmt::Formatter<'_>, tail: &Tail) -> fmt::Result {
        let extra = tail.mean_steps - self.hotspots.mean_steps;
        let runs = tail_runs(tail.runs, tail.is_searched.then_some(tail.quantile));
        writeln!(
            f,
            "\nThe slowest {runs} took {}, or {} more than the mean:",
            real(tail.mean_steps),
            real(extra)
        )?;
        let mut rows = vec![
            ["line", "", "extra steps", "of the extra", "visits", "in all runs"]
                .map(str::to_owned)
                .to_vec(),
        ];
        for (HotLine { line, .. }, slow) in
            self.hotspots.lines.iter().take(SHOWN).filter_map(|hot| Some((hot, hot.in_tail?)))
        {
            if slow.extra_steps > 1e-9 * self.hotspots.mean_steps {
                let figures = [
                    real(slow.extra_steps),
                    percent(slow.extra_steps / extra),
                    real(slow.tail_visits),
                    real(line.mean_visits),
                ];
                rows.push(
                    [line_name(line), format!("{:.48}", line.text)]
                        .into_iter()
                        .chain(figures)
                        .collect(),
                );
            }
        }
        writeln!(f, "{}\n", console::table(&rows, 2))?;
        if self.hotspots.functions.len() > 1 {
            let titles = ["function, with its callees", "extra steps", "of the extra"];
            let mut rows = vec![titles.map(str::to_owned).to_vec()];
            for (hot, steps) in self.hotspots.behind_the_tail() {
                rows.push(vec![function_name(hot), real(steps), percent(steps / extra)]);
            }
            writeln!(f, "{}\n", console::table(&rows, 1))?;
        }
        tail.slowest.iter().take(5).try_for_each(|run| {
            writeln!(f, "  {}: {} steps", run_name(self.inputs, run.run), count(run.steps))
        })
    }

    fn write_source(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for hot in self.hotspots.outermost(SHOWN_SOURCE_LINES) {
            writeln!(
                f,
                "\n{} in {}\n{:>10} {:>7}",
                hot.graph.short_name(),
                hot.file,
                "visits",
                "steps"
            )?;
            for (number, text, hot) in self.hotspots.annotated(hot.graph) {
                let visits = hot.map_or(String::new(), |hot| real(hot.line.mean_visits));
                let share = hot
                    .filter(|hot| hot.share > 0.0)
                    .map_or(String::new(), |hot| percent(hot.share));
                let ways = hot
                    .map(|hot| branches(&self.hotspots.source, &hot.line))
                    .filter(|ways| !ways.is_empty());
                let ways = ways.map_or(String::new(), |ways| format!("   → {ways}"));
                writeln!(f, "{visits:>10} {share:>7} {number:>5} │ {text}{ways}")?;
            }
        }
        let mut rows =
            vec![["function", "calls", "own steps", "with callees"].map(str::to_owned).to_vec()];
        for hot in self.hotspots.functions.iter().take(2 * SHOWN) {
            let shares = [hot.own_steps, hot.inclusive_steps].map(|steps| {
                format!("{} {:>7}", real(steps), percent(steps / self.hotspots.mean_steps))
            });
            rows.push([function_name(hot), real(hot.calls)].into_iter().chain(shares).collect());
        }
        writeln!(f, "\n{}", console::table(&rows, 1))
    }

    /// Imported traces have no source to annotate.
    fn write_symbols(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |hot: &HotLine<'_>| {
            vec![
                line_name(&hot.line),
                branches(&self.hotspots.source, &hot.line),
                real(hot.line.mean_visits),
                percent(hot.share),
            ]
        };
        let titles = ["symbol", "next", "visits", "steps"].map(str::to_owned).to_vec();
        let rows: Vec<_> = [titles]
            .into_iter()
            .chain(self.hotspots.lines.iter().take(3 * SHOWN).map(row))
            .collect();
        writeln!(f, "\n{}", console::table(&rows, 2))
    }
}
