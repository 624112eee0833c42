//! `dist --by`: how a cost grows with an observed value. It is counted from the runs.

use super::stored::Stored;
use crate::console::{self, count, counted, real};
use crate::plot;
use anyhow::Result;
use p2vlmc_learner::{Cost, Distribution, Observation};
use serde::Serialize;
use std::cmp::Ordering;
use std::fmt;

/// Numbers with more values than this are gathered into ranges.
const MAX_ROWS: usize = 20;
const RANGES: usize = 12;
/// Text shows the first this many labels.
const SHOWN_ROWS: usize = 40;

#[derive(Serialize)]
pub struct Growth<'a> {
    observed: &'a str,
    rows: Vec<Row>,
    /// `b` in mean ≈ a·nᵇ, over the larger values.
    exponent: Option<f64>,
    p99_exponent: Option<f64>,
    /// Runs that observed no value.
    missing: u64,
}

#[derive(Serialize)]
struct Row {
    from: Observation,
    to: Observation,
    /// The mean of the observed numbers.
    size: Option<f64>,
    runs: u64,
    mean: f64,
    p99: u64,
    /// Whether a limit cut off any of its runs.
    lower_bound: bool,
}

/// A run's observation, its total, and whether it was cut off.
type Point = (Observation, u64, bool);

impl<'a> Growth<'a> {
    pub fn new(stored: &Stored, cost: Cost, observed: &'a str) -> Result<Self> {
        let name = stored.observation(observed)?;
        let runs = stored.runs().map(|run| {
            Some((run.observation(name)?.clone(), run.total(cost), run.outcome.is_cut_off()))
        })?;
        let all = runs.len();
        let is_ordered =
            |point: &Point| !matches!(point.0, Observation::Number(number) if number.is_nan());
        let mut points: Vec<Point> = runs.into_iter().flatten().filter(is_ordered).collect();
        points.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let rows: Vec<Row> = groups(&points).into_iter().map(Row::new).collect();
        let [exponent, p99_exponent] =
            [|row: &Row| row.mean, |row: &Row| row.p99 as f64].map(|of| exponent(&rows, of));
        Ok(Self { observed, rows, exponent, p99_exponent, missing: (all - points.len()) as u64 })
    }
}

/// One for each value, or for many numbers, ranges of about equal runs that keep ties together.
fn groups(points: &[Point]) -> Vec<&[Point]> {
    let values: Vec<&[Point]> = points.chunk_by(|a, b| a.0 == b.0).collect();
    if values.len() <= MAX_ROWS
        || !points.iter().all(|point| matches!(point.0, Observation::Number(_)))
    {
        return values;
    }
    let (mut ranges, mut start, mut end) = (Vec::new(), 0, 0);
    for value in values {
        end += value.len();
        if end * RANGES / points.len() > start * RANGES / points.len() {
            ranges.push(&points[std::mem::replace(&mut start, end)..end]);
        }
    }
    ranges
}

impl Row {
    fn new(points: &[Point]) -> Self {
        let totals = Distribution::from_weights(points.iter().map(|point| (point.1, 1.0)));
        let number = |point: &Point| {
            if let Observation::Number(number) = point.0 { Some(number) } else { None }
        };
        Self {
            from: points[0].0.clone(),
            to: points[points.len() - 1].0.clone(),
            size: points
                .iter()
                .map(number)
                .sum::<Option<f64>>()
                .map(|sum| sum / points.len() as f64),
            runs: points.len() as u64,
            mean: totals.mean(),
            p99: totals.quantile(0.99),
            lower_bound: points.iter().any(|point| point.2),
        }
    }

    fn label(&self) -> String {
        let show = |value: &Observation| match value {
            Observation::Flag(flag) => flag.to_string(),
            Observation::Number(number) if number.fract() == 0.0 => number.to_string(),
            Observation::Number(number) => real(*number),
            Observation::Label(label) => console::short(label).escape_debug().to_string(),
        };
        if self.from == self.to {
            show(&self.from)
        } else {
            format!("{}–{}", show(&self.from), show(&self.to))
        }
    }
}

/// The slope on log scales. Constant terms flatten it at small sizes, so it takes the larger half.
fn exponent(rows: &[Row], of: fn(&Row) -> f64) -> Option<f64> {
    let logs = rows
        .iter()
        .filter(|row| !row.lower_bound)
        .filter_map(|row| Some((row.size?.ln(), of(row).ln())));
    let logs: Vec<(f64, f64)> = logs.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
    let logs = &logs[(logs.len() / 2).min(logs.len().saturating_sub(3))..];
    let mean = logs.iter().map(|log| log.0).sum::<f64>() / logs.len() as f64;
    let moment = |with: fn(&(f64, f64)) -> f64| {
        logs.iter().map(|log| (log.0 - mean) * with(log)).sum::<f64>()
    };
    (logs.len() > 1).then(|| moment(|log| log.1) / moment(|log| log.0))
}

impl fmt::Display for Growth<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let largest = self.rows.iter().map(|row| row.mean.max(row.p99 as f64)).fold(1.0, f64::max);
        let mut table =
            vec![[self.observed, "runs", "mean", "", "p99", ""].map(str::to_owned).to_vec()];
        for row in self.rows.iter().take(SHOWN_ROWS) {
            let bound = if row.lower_bound { "≥ " } else { "" };
            let bar = |value: f64| format!("{:20}", plot::bar(value / largest, 20));
            let (mean, p99) =
                (format!("{bound}{}", real(row.mean)), format!("{bound}{}", count(row.p99)));
            table.push(vec![
                row.label(),
                count(row.runs),
                mean,
                bar(row.mean),
                p99,
                bar(row.p99 as f64),
            ]);
        }
        write!(f, "{}", console::table(&table, 0))?;
        if self.rows.len() > SHOWN_ROWS {
            write!(
                f,
                "\n  and {}, which `--json` has",
                counted((self.rows.len() - SHOWN_ROWS) as u64, "more value")
            )?;
        }
        if let (Some(mean), Some(p99)) = (self.exponent, self.p99_exponent) {
            let name = self.observed;
            write!(
                f,
                "\n\n  over the larger values, the mean grows as {name}^{mean:.2}, and p99 as {name}^{p99:.2}"
            )?;
        }
        match self.missing {
            0 => Ok(()),
            runs => write!(f, "\n  {} observed no `{}`", counted(runs, "run"), self.observed),
        }
    }
}
