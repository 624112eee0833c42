//! A cost's distribution under its model, as `dist` and the report show it.

use super::growth::{ShownGrowth, ShownPrediction};
use super::outcomes::{ByOutcome, outcome_in_words};
use crate::console::{self, count, counted, percent, real};
use crate::pictures::plot;
use p2vlmc_analysis::{Basis, Estimates, Figure, Question};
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
    /// If the tail is heavy, the power with which its chance falls.
    heavy_tail: Option<f64>,
    outcomes: ByOutcome<f64>,
    /// Each of the figures above, with its interval.
    figures: Vec<NamedFigure<'a>>,
    largest_sampled: u64,
    cut_off_runs: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<ShownGrowth<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<ShownPrediction<'a>>,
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
        let value_of = |is_it: fn(Question) -> bool| {
            figures.clone().find(|own| is_it(own.question)).map(|own| own.value)
        };
        let quantile = |figure: &Figure| match figure.question {
            Question::Quantile(level) => Some((level.to_string(), figure.value as u64)),
            _ => None,
        };
        Self {
            workload: &summary.name,
            cost: model.cost.name(&summary.program),
            scheme: model.scheme().name(),
            runs: histogram.runs(),
            mean: value_of(|own| own == Question::Mean).unwrap_or_default(),
            sd: value_of(|own| own == Question::Sd).unwrap_or_default(),
            quantiles: figures.clone().filter_map(quantile).collect(),
            above: value_of(|own| matches!(own, Question::Above(_))),
            heavy_tail: estimates.heavy_tail,
            outcomes: ByOutcome(estimates.solution.outcomes),
            figures: figures
                .map(|figure| NamedFigure { name: name(figure.question), figure })
                .collect(),
            largest_sampled: histogram.max(),
            cut_off_runs: histogram.runs_where(|_, outcome| outcome.is_cut_off()),
            by: None,
            prediction: None,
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
        if let Some(prediction) = &self.prediction {
            return writeln!(f, "{prediction}");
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
        self.heavy_tail
            .iter()
            .try_for_each(|&index| writeln!(f, "  {}", heavy_tail_in_words(index)))?;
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

/// What to say under the figures of a heavy tail, which falls with this power.
pub fn heavy_tail_in_words(index: f64) -> String {
    format!(
        "the tail is heavy (its chance falls about as the cost to the power -{index:.1}), so rare runs decide the mean"
    )
}

/// A figure's name, its value, its interval and any caution.
pub fn cells(figure: &Figure) -> Vec<String> {
    let as_chance: fn(f64) -> String = match figure.interval.1 {
        Some(..1e-3) => {
            |chance| if chance > 0.0 { format!("{chance:.1e}") } else { "0".to_owned() }
        }
        _ => percent,
    };
    let (title, show): (String, fn(f64) -> String) = match figure.question {
        Question::Mean | Question::Sd => (name(figure.question), real),
        Question::Quantile(_) => (name(figure.question), |value| count(value as u64)),
        Question::Above(_) => (name(figure.question), as_chance),
        Question::Outcome(outcome) => (outcome_in_words(outcome).to_owned(), as_chance),
    };
    let interval = match figure.interval {
        (low, None) => format!("{} or more", show(low)),
        (low, _) if figure.lower_bound => format!("{} or more", show(low)),
        (0.0, Some(high)) if figure.beyond_sample => format!("below {}", show(high)),
        (low, Some(high)) => format!("{} to {}", show(low), show(high)),
    };
    let value = format!("{}{}", if figure.lower_bound { "≥ " } else { "" }, show(figure.value));
    let (value, caution) = match figure.basis {
        Basis::Runs => (value, ""),
        Basis::Chain => (value, "the chain's estimate, beyond the sample"),
        Basis::Search => (value, "measured by `tail`"),
        Basis::Nothing => ("unknown".to_owned(), "beyond the sample"),
    };
    vec![title, value, interval, caution.to_owned()]
}

fn name(question: Question) -> String {
    match question {
        Question::Mean => "mean".to_owned(),
        Question::Sd => "sd".to_owned(),
        Question::Quantile(level) => format!("p{}", (level * 1e15).round() / 1e13),
        Question::Above(value) => format!("P(> {value})"),
        Question::Outcome(outcome) => outcome.name().to_owned(),
    }
}
