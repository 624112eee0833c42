//! `hotspots` as text.

use super::{HotLine, Hotspots, SHOWN, Tail};
use crate::console::{self, count, counted, percent, real};
use std::fmt;

const SHOWN_SOURCE_LINES: u32 = 200;

impl fmt::Display for Hotspots<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = self.per.map_or("run".to_owned(), |name| format!("unit of `{name}`"));
        writeln!(
            f,
            "{}: {} steps per {unit}, over {}",
            self.workload,
            real(self.mean_steps),
            counted(self.runs, "run")
        )?;
        if self.runs_left_out > 0 {
            writeln!(
                f,
                "  without {} where that size is missing or not above zero",
                counted(self.runs_left_out, "run")
            )?;
        }
        match &self.tail {
            Some(tail) => self.write_tail(f, tail)?,
            None if self.functions.is_empty() => self.write_symbols(f)?,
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
        self.time.iter().try_for_each(|time| writeln!(f, "\n{time}"))
    }
}

impl Hotspots<'_> {
    fn write_tail(&self, f: &mut fmt::Formatter<'_>, tail: &Tail) -> fmt::Result {
        let (extra, runs) = (tail.mean_steps - self.mean_steps, counted(tail.runs, "run"));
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
            self.lines.iter().take(SHOWN).filter_map(|hot| Some((hot, hot.in_tail?)))
        {
            if slow.extra_steps > 1e-9 * self.mean_steps {
                let figures = [
                    real(slow.extra_steps),
                    percent(slow.extra_steps / extra),
                    real(slow.tail_visits),
                    real(line.mean_visits),
                ];
                rows.push(
                    [line.name(), format!("{:.48}", line.text)]
                        .into_iter()
                        .chain(figures)
                        .collect(),
                );
            }
        }
        writeln!(f, "{}\n", console::table(&rows, 2))?;
        if self.functions.len() > 1 {
            let titles = ["function, with its callees", "extra steps", "of the extra"];
            let mut rows = vec![titles.map(str::to_owned).to_vec()];
            for (hot, steps) in self.behind_the_tail() {
                rows.push(vec![hot.name(), real(steps), percent(steps / extra)]);
            }
            writeln!(f, "{}\n", console::table(&rows, 1))?;
        }
        tail.slowest
            .iter()
            .take(5)
            .try_for_each(|run| writeln!(f, "  {}: {} steps", run.name, count(run.steps)))
    }

    fn write_source(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for hot in self.outermost(SHOWN_SOURCE_LINES) {
            writeln!(
                f,
                "\n{} in {}\n{:>10} {:>7}",
                hot.graph.short_name(),
                hot.file,
                "visits",
                "steps"
            )?;
            for (number, text, hot) in self.annotated(hot.graph) {
                let visits = hot.map_or(String::new(), |hot| real(hot.line.mean_visits));
                let share = hot
                    .filter(|hot| hot.share > 0.0)
                    .map_or(String::new(), |hot| percent(hot.share));
                let ways =
                    hot.map(|hot| hot.line.branches_in_words()).filter(|ways| !ways.is_empty());
                let ways = ways.map_or(String::new(), |ways| format!("   → {ways}"));
                writeln!(f, "{visits:>10} {share:>7} {number:>5} │ {text}{ways}")?;
            }
        }
        let mut rows =
            vec![["function", "calls", "own steps", "with callees"].map(str::to_owned).to_vec()];
        for hot in self.functions.iter().take(2 * SHOWN) {
            let shares = [hot.own_steps, hot.inclusive_steps]
                .map(|steps| format!("{} {:>7}", real(steps), percent(steps / self.mean_steps)));
            rows.push([hot.name(), real(hot.calls)].into_iter().chain(shares).collect());
        }
        writeln!(f, "\n{}", console::table(&rows, 1))
    }

    /// Imported traces have no source to annotate.
    fn write_symbols(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |hot: &HotLine<'_>| {
            vec![
                hot.line.name(),
                hot.line.branches_in_words(),
                real(hot.line.mean_visits),
                percent(hot.share),
            ]
        };
        let titles = ["symbol", "next", "visits", "steps"].map(str::to_owned).to_vec();
        let rows: Vec<_> =
            [titles].into_iter().chain(self.lines.iter().take(3 * SHOWN).map(row)).collect();
        writeln!(f, "\n{}", console::table(&rows, 2))
    }
}
