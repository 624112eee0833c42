//! A cost's distribution under its model, as `dist` and the report show it.

use super::growth::ShownGrowth;
use super::outcomes::{ByOutcome, outcome_in_words};
use crate::console::{self, count, counted, percent, real};
use crate::pictures::plot;
use p2vlmc_analysis::{Estimates, Figure, LEVELS, Question};
use p2vlmc_learner::{Distribution, Histogram, Model};
use p2vlmc_traces::Summary;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Serialize)]
pub struct Answer<'a> {
    workload: &'a str,
    cost: &'a str,
    scheme: &'static str,
    runs: u64,
    mean: f64,
    sd: f64,
    quantiles: BTreeMap<String, u64>,
    above: Option<f64>,
    outcomes: ByOutcome<f64>,
    /// Each of the figures above, with its interval.
    figures: Vec<NamedFigure<'a>>,
    largest_sampled: u64,
    cut_off_runs: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<ShownGrowth<'a>>,
    /// It differs each time, so it is in no JSON but that of `--cost nanoseconds`.
    #[serde(skip)]
    pub time: Option<NativeTime>,
    pmf: &'a Distribution,
}

/// What the runs that were timed took.
pub struct NativeTime {
    runs: u64,
    median_and_p99: [u64; 2],
}

impl NativeTime {
    pub fn new(times: &Histogram) -> Self {
        let distribution = times.distribution();
        Self {
            runs: times.runs(),
            median_and_p99: [0.5, 0.99].map(|level| distribution.quantile(level)),
        }
    }
}

#[derive(Serialize)]
struct NamedFigure<'a> {
    name: String,
    #[serde(flatten)]
    figure: &'a Figure,
}

impl<'a> Answer<'a> {
    pub fn new(
        summary: &'a Summary,
        model: &Model,
        histogram: &Histogram,
        estimates: &'a Estimates,
    ) -> Self {
        let (totals, figures) = (&estimates.solution.totals, estimates.figures.iter());
        Self {
            workload: &summary.name,
            cost: model.cost.name(&summary.program),
            scheme: model.scheme().name(),
            runs: histogram.runs(),
            mean: totals.mean(),
            sd: totals.sd(),
            quantiles: LEVELS
                .iter()
                .map(|&level| (level.to_string(), totals.quantile(level)))
                .collect(),
            above: figures
                .clone()
                .find(|own| matches!(own.question, Question::Above(_)))
                .map(|own| own.value),
            outcomes: ByOutcome(estimates.solution.outcomes),
            figures: figures
                .map(|figure| NamedFigure { name: name(figure.question), figure })
                .collect(),
            largest_sampled: histogram.max(),
            cut_off_runs: histogram.runs_where(|_, outcome| outcome.is_cut_off()),
            by: None,
            time: None,
            pmf: totals,
        }
    }
}

impl fmt::Display for Answer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, scheme, .. } = self;
        writeln!(
            f,
            "{workload}, {cost}: the {scheme} model, from {}\n",
            counted(self.runs, "run")
        )?;
        match &self.by {
            Some(growth) => writeln!(f, "{growth}\n")?,
            None => writeln!(f, "{}\n", plot::beside(cost, &[("model", self.pmf)]))?,
        }
        let titles = ["", cost, "95% interval"].map(str::to_owned).to_vec();
        let rows: Vec<_> = [titles]
            .into_iter()
            .chain(self.figures.iter().map(|named| cells(named.figure)))
            .collect();
        writeln!(
            f,
            "{}\n\n  the costliest run had {}",
            console::table(&rows, 1),
            count(self.largest_sampled)
        )?;
        if let Some(NativeTime { runs, median_and_p99 }) = self.time {
            let bound = if self.cut_off_runs > 0 { "≥ " } else { "" };
            let [median, p99] =
                median_and_p99.map(|time| format!("{bound}{}", console::duration(time as f64)));
            writeln!(
                f,
                "  in native time, p50 is {median} and p99 is {p99}, over {}",
                counted(runs, "run")
            )?;
        }
        match self.cut_off_runs {
            0 => Ok(()),
            runs => writeln!(
                f,
                "  ≥ marks a lower bound: {} met a limit and would have cost more",
                counted(runs, "run")
            ),
        }
    }
}

/// A figure's name, its value, its interval and any caution.
pub fn cells(figure: &Figure) -> Vec<String> {
    let (title, show): (String, fn(f64) -> String) = match figure.question {
        Question::Mean | Question::Sd => (name(figure.question), real),
        Question::Quantile(_) => (name(figure.question), |value| count(value as u64)),
        Question::Above(_) => (name(figure.question), percent),
        Question::Outcome(outcome) => (outcome_in_words(outcome).to_owned(), percent),
    };
    let interval = match figure.interval {
        (low, Some(high)) if !figure.lower_bound => format!("{} to {}", show(low), show(high)),
        (low, _) => format!("{} or more", show(low)),
    };
    let value = format!("{}{}", if figure.lower_bound { "≥ " } else { "" }, show(figure.value));
    vec![
        title,
        value,
        interval,
        if figure.beyond_sample { "beyond the sample" } else { "" }.to_owned(),
    ]
}

fn name(question: Question) -> String {
    match question {
        Question::Mean => "mean".to_owned(),
        Question::Sd => "sd".to_owned(),
        Question::Quantile(level) => format!("p{}", (level * 1e4).round() / 100.0),
        Question::Above(value) => format!("P(> {value})"),
        Question::Outcome(outcome) => outcome.name().to_owned(),
    }
}
