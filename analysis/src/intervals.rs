//! What a model says of a cost, with the sampling error of each figure.
//!
//! The errors come from the bootstrap: of the chain's probabilities where it is cheap enough to solve
//! that often, and otherwise of the histogram, whose noise is the larger.

use crate::Error;
use p2vlmc_learner::{Histogram, Model, Solution};
use p2vlmc_traces::Outcome;
use rayon::prelude::*;
use serde::Serialize;

/// The quantiles that are always given.
pub const LEVELS: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 0.9999];
/// With this many, exactly five lie at or beyond each end of a 95% interval.
const REPLICATES: u64 = 199;
/// A bootstrap of fewer runs than this bounds nothing.
const FEW_RUNS: f64 = 10.0;
/// Something that is expected this often in a sample is missed by one sample in twenty: −ln 0.05.
const RULE_OF_THREE: f64 = 3.0;
/// With fewer runs expected above a quantile, over one sample in forty has none there: −ln 0.025.
const LEAST_EXPECTED_ABOVE: f64 = 3.7;

/// With 95% confidence, every path that is at least this likely is among so many random runs.
pub fn unseen_below(runs: u64) -> f64 {
    1.0 - 0.05f64.powf(1.0 / runs as f64)
}

/// Something to ask of a cost's distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// The mean.
    Mean,
    /// The standard deviation.
    Sd,
    /// The total that is not exceeded with this probability.
    Quantile(f64),
    /// The probability of exceeding this total.
    Above(f64),
    /// The probability of this outcome.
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
}

/// The answer to a question, and how sure it is.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    /// What it answers.
    #[serde(skip)]
    pub question: Question,
    /// The model's answer.
    pub value: f64,
    /// At 95%. The upper end is missing where the runs cannot bound it.
    pub interval: (f64, Option<f64>),
    /// Whether no run reached this far, so that the figure rests on the model alone.
    pub beyond_sample: bool,
    /// Whether it would be larger if no run had been cut off.
    pub lower_bound: bool,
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
                (1.0 - RULE_OF_THREE / runs).max(0.0)
            }
            Question::Mean | Question::Sd | Question::Quantile(_) if runs < FEW_RUNS => 0.0,
            _ => low,
        };
        let (high, beyond_sample, lower_bound) = match question {
            Question::Mean | Question::Sd => {
                ((runs >= FEW_RUNS).then_some(high), false, cut_off_up_to(f64::INFINITY))
            }
            Question::Quantile(level) => {
                let is_bounded = (1.0 - level) * runs > LEAST_EXPECTED_ABOVE;
                let is_beyond = (1.0 - level) * runs < 0.999 || value > histogram.max() as f64;
                (is_bounded.then_some(high), is_beyond, cut_off_up_to(value))
            }
            // What no run did may still happen once in a third as many runs.
            Question::Above(limit) if limit >= histogram.max() as f64 => {
                (Some(high.max(RULE_OF_THREE / runs).min(1.0)), true, cut_off_up_to(limit))
            }
            Question::Above(limit) => (Some(high.min(1.0)), false, cut_off_up_to(limit)),
            Question::Outcome(_) => (Some(high.min(1.0)), false, false),
        };
        Self { question, value, interval: (low, high), beyond_sample, lower_bound }
    }
}

/// A model's distribution, and the usual figures of it.
#[derive(Clone, Debug)]
pub struct Estimates {
    /// The distribution, and the probability of each outcome.
    pub solution: Solution,
    /// The mean, the sd, the [`LEVELS`], the chance of exceeding if asked, and each way to fail.
    pub figures: Vec<Figure>,
}

impl Estimates {
    /// `histogram` has the runs that the model was learnt from. `above` asks for P(cost > above).
    pub fn new(model: &Model, histogram: &Histogram, above: Option<f64>) -> Result<Self, Error> {
        let solution = model.solve()?;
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
        Ok(Self { figures: questions.iter().enumerate().map(figure).collect(), solution })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, fitted, sample, uniform};

    fn figure(runs: impl Iterator<Item = Toy>, question: Question) -> Figure {
        let (model, histogram) = fitted(&sample(runs));
        let above = if let Question::Above(limit) = question { Some(limit) } else { None };
        let figures = Estimates::new(&model, &histogram, above).unwrap().figures;
        figures.into_iter().find(|figure| figure.question == question).unwrap()
    }

    #[test]
    fn the_interval_of_the_mean_holds_it_about_as_often_as_it_says() {
        let holds = |&seed: &u64| {
            let (low, high) =
                figure(uniform(seed, 300, 10).map(Toy::looping), Question::Mean).interval;
            (low..=high.unwrap()).contains(&5.5)
        };
        let held = (0..200).filter(holds).count();
        assert!((180..=198).contains(&held), "{held}");
    }

    #[test]
    fn what_no_run_reached_is_not_ruled_out() {
        let runs = || uniform(1, 1000, 10).map(Toy::looping);
        let beyond = figure(runs(), Question::Above(50.0));
        assert!(beyond.beyond_sample && beyond.interval.1 >= Some(0.003));
        assert_eq!(figure(runs(), Question::Quantile(0.999)).interval.1, None);
    }

    #[test]
    fn a_run_that_was_cut_off_makes_the_mean_a_lower_bound() {
        let cut = Toy { outcome: Outcome::OverLimit, ..Toy::looping(20) };
        let runs = || uniform(1, 100, 10).map(Toy::looping).chain([cut]);
        assert!(figure(runs(), Question::Mean).lower_bound);
        assert!(!figure(runs(), Question::Quantile(0.5)).lower_bound);
    }
}
