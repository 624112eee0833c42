//! `dist`: a cost's distribution under the model, with the sampling error of each figure.

use super::growth::Growth;
use super::outcomes::{ByOutcome, outcome_in_words};
use super::stored::{Stored, each_with_cost};
use crate::arguments::not_negative;
use crate::console::{self, count, counted, percent, real};
use crate::session::Session;
use crate::{Status, plot};
use anyhow::{Context, Result};
use p2vlmc_learner::{Distribution, Histogram, Model, Solution};
use p2vlmc_traces::Outcome;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

const LEVELS: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 0.9999];
const REPLICATES: u64 = 199;
/// A bootstrap of fewer runs than this bounds nothing.
const FEW_RUNS: f64 = 10.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    cost: String,
    /// Also give the probability that the cost exceeds this
    #[arg(long, value_name = "X", value_parser = not_negative)]
    above: Option<f64>,
    /// Show how the cost grows with a value given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    by: Option<String>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    each_with_cost(session, arguments.name.as_deref(), &arguments.cost, |stored, fitted, cost| {
        stored.warn_if_edited();
        let growth =
            arguments.by.as_deref().map(|name| Growth::new(stored, cost, name)).transpose()?;
        let histogram = stored.runs().histograms(&[cost])?.remove(0);
        session.print(&Answer {
            by: growth,
            ..Answer::new(stored, fitted.model(cost)?, &histogram, arguments.above)?
        })?;
        Ok(Status::Done)
    })
}

#[derive(Clone, Copy)]
enum Question {
    Mean,
    Sd,
    Quantile(f64),
    Above(f64),
    Outcome(Outcome),
}

impl Question {
    fn answer(self, solution: &Solution) -> f64 {
        match self {
            Self::Mean => solution.totals.mean(),
            Self::Sd => solution.totals.sd(),
            Self::Quantile(level) => solution.totals.quantile(level) as f64,
            Self::Above(value) => solution.totals.above(value as u64),
            Self::Outcome(outcome) => solution.outcomes[outcome as usize],
        }
    }

    fn name(self) -> String {
        match self {
            Self::Mean => "mean".to_owned(),
            Self::Sd => "sd".to_owned(),
            Self::Quantile(level) => format!("p{}", (level * 1e4).round() / 100.0),
            Self::Above(value) => format!("P(> {value})"),
            Self::Outcome(outcome) => outcome.name().to_owned(),
        }
    }
}

#[derive(Serialize)]
pub struct Figure {
    #[serde(skip)]
    question: Question,
    name: String,
    value: f64,
    /// At 95%. The upper end is missing where the runs cannot bound it.
    interval: (f64, Option<f64>),
    /// Whether no run reached this far, so that the figure rests on the model alone.
    beyond_sample: bool,
    /// Whether it would be larger if no run had been cut off.
    lower_bound: bool,
}

impl Figure {
    fn new(question: Question, value: f64, mut errors: Vec<f64>, histogram: &Histogram) -> Self {
        errors.sort_by(f64::total_cmp);
        let outside = (errors.len() + 1) / 40 - 1;
        let low = (value + errors[outside].min(0.0)).max(0.0);
        let high = value + errors[errors.len() - 1 - outside].max(0.0);
        let runs = histogram.runs() as f64;
        let cut_off_up_to = |most: f64| {
            histogram.runs_where(|total, outcome| outcome.is_cut_off() && total as f64 <= most) > 0
        };
        // What every run did may still fail once in a third as many runs.
        let low = match question {
            Question::Above(_) | Question::Outcome(_) if low > 1.0 - 1e-9 => {
                (1.0 - 3.0 / runs).max(0.0)
            }
            Question::Mean | Question::Sd | Question::Quantile(_) if runs < FEW_RUNS => 0.0,
            _ => low,
        };
        let (high, beyond_sample, lower_bound) = match question {
            Question::Mean | Question::Sd => {
                ((runs >= FEW_RUNS).then_some(high), false, cut_off_up_to(f64::INFINITY))
            }
            Question::Quantile(level) => {
                // With fewer runs expected above it than this, there may well be none.
                let is_bounded = (1.0 - level) * runs > 3.7;
                let is_beyond = (1.0 - level) * runs < 0.999 || value > histogram.max() as f64;
                (is_bounded.then_some(high), is_beyond, cut_off_up_to(value))
            }
            // What no run did may still happen once in a third as many runs.
            Question::Above(limit) if limit >= histogram.max() as f64 => {
                (Some(high.max(3.0 / runs).min(1.0)), true, cut_off_up_to(limit))
            }
            Question::Above(limit) => (Some(high.min(1.0)), false, cut_off_up_to(limit)),
            Question::Outcome(_) => (Some(high.min(1.0)), false, false),
        };
        Self {
            question,
            name: question.name(),
            value,
            interval: (low, high),
            beyond_sample,
            lower_bound,
        }
    }

    /// Its name, its value, its interval and any caution.
    pub fn cells(&self) -> Vec<String> {
        let (name, show): (String, fn(f64) -> String) = match self.question {
            Question::Mean | Question::Sd => (self.name.clone(), real),
            Question::Quantile(_) => (self.name.clone(), |value| count(value as u64)),
            Question::Above(_) => (self.name.clone(), percent),
            Question::Outcome(outcome) => (outcome_in_words(outcome).to_owned(), percent),
        };
        let interval = match self.interval {
            (low, Some(high)) if !self.lower_bound => format!("{} to {}", show(low), show(high)),
            (low, _) => format!("{} or more", show(low)),
        };
        let value = format!("{}{}", if self.lower_bound { "≥ " } else { "" }, show(self.value));
        vec![
            name,
            value,
            interval,
            if self.beyond_sample { "beyond the sample" } else { "" }.to_owned(),
        ]
    }
}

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
    pub(super) outcomes: ByOutcome<f64>,
    /// Each of the figures above, with its interval.
    pub figures: Vec<Figure>,
    largest_sampled: u64,
    cut_off_runs: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Growth<'a>>,
    pub pmf: Distribution,
}

impl<'a> Answer<'a> {
    pub fn new(
        stored: &'a Stored,
        model: &Model,
        histogram: &Histogram,
        above: Option<f64>,
    ) -> Result<Self> {
        let solution = model
            .solve()
            .with_context(|| format!("cannot solve the model of `{}`", stored.name()))?;
        let failures =
            Outcome::ALL[1..].iter().filter(|&&outcome| solution.outcomes[outcome as usize] > 0.0);
        let mut questions = vec![Question::Mean, Question::Sd];
        questions.extend(LEVELS.map(Question::Quantile));
        questions.extend(above.map(Question::Above));
        questions.extend(failures.copied().map(Question::Outcome));

        let ask = |solution: &Solution| {
            questions.iter().map(|question| question.answer(solution)).collect::<Vec<_>>()
        };
        let values = ask(&solution);
        let (centre, replicates) = match model.replicates(REPLICATES, |solution| ask(&solution)) {
            Some(replicates) => (values.clone(), replicates),
            None => {
                let resample = |seed| ask(&Solution::resampled(histogram, seed));
                (
                    ask(&Solution::of(histogram)),
                    (0..REPLICATES).into_par_iter().map(resample).collect(),
                )
            }
        };
        let figure = |(index, &question): (usize, &Question)| {
            let errors = replicates.iter().map(|answers| answers[index] - centre[index]).collect();
            Figure::new(question, values[index], errors, histogram)
        };
        let totals = solution.totals;
        Ok(Self {
            workload: stored.name(),
            cost: model.cost.name(stored.program()),
            scheme: model.locations.scheme.name(),
            runs: histogram.runs(),
            mean: totals.mean(),
            sd: totals.sd(),
            quantiles: LEVELS
                .iter()
                .map(|&level| (level.to_string(), totals.quantile(level)))
                .collect(),
            above: above.map(|value| totals.above(value as u64)),
            outcomes: ByOutcome(solution.outcomes),
            figures: questions.iter().enumerate().map(figure).collect(),
            largest_sampled: histogram.max(),
            cut_off_runs: histogram.runs_where(|_, outcome| outcome.is_cut_off()),
            by: None,
            pmf: totals,
        })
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
            None => writeln!(f, "{}\n", plot::beside(cost, &[("model", &self.pmf)]))?,
        }
        let titles = ["", cost, "95% interval"].map(str::to_owned).to_vec();
        let rows: Vec<_> =
            [titles].into_iter().chain(self.figures.iter().map(Figure::cells)).collect();
        writeln!(
            f,
            "{}\n\n  the costliest run had {}",
            console::table(&rows, 1),
            count(self.largest_sampled)
        )?;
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
