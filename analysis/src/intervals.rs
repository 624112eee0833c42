//! The usual figures of a cost, each with an interval that holds whatever the program.
//!
//! A model gives the estimates, but never the intervals: a chain that passes every test can still hide
//! a rare slow mode. Those come from the runs' own counts, or from a search of the far tail.

use crate::Error;
use crate::bounds::{self, Interval};
use crate::far_tail::Found;
use p2vlmc_learner::{Histogram, Model, ModelKind, Solution};
use p2vlmc_traces::Outcome;
use serde::Serialize;

/// The quantiles that are always given.
const LEVELS: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 0.9999];
/// A search adds those with from five nines up to this many, past which a float cannot tell a level from one.
const MOST_NINES: usize = 15;
/// A tail is heavy if its index is below this, so that it has no variance.
const HEAVY_INDEX: f64 = 2.0;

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

/// What a figure's value rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The sample's runs, with or without a model of them.
    Runs,
    /// The chain alone, since no run went so far.
    Chain,
    /// A search of the far tail.
    Search,
    /// Nothing. The value is only the end of its interval that is known.
    Nothing,
}

/// The answer to a question, and how sure it is.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    /// What it answers.
    #[serde(skip)]
    pub question: Question,
    /// The best estimate. It is always inside the interval.
    pub value: f64,
    /// At 95%. The upper end is missing where the runs cannot bound it.
    pub interval: Interval,
    /// What the value rests on.
    pub basis: Basis,
    /// Whether no run of the sample reached this far.
    pub beyond_sample: bool,
    /// Whether it would be larger if no run had been cut off.
    pub lower_bound: bool,
}

/// What the figures are made from.
struct Evidence<'a> {
    histogram: &'a Histogram,
    /// The histogram's own answers, and the chain's if there is one.
    counted: Solution,
    chain: Option<&'a Solution>,
    moments: [Interval; 2],
    search: Option<&'a Found>,
}

impl Evidence<'_> {
    fn figure(&self, question: Question) -> Figure {
        let Self { histogram, .. } = self;
        let runs = histogram.runs();
        let of_count = |count| {
            let (low, high) = bounds::of_chance(count, runs);
            ((low, Some(high)), count == 0)
        };
        let (mut interval, beyond_sample) = match question {
            Question::Mean => (self.moments[0], false),
            Question::Sd => (self.moments[1], false),
            // The margin absorbs the rounding of the level.
            Question::Quantile(level) => {
                (bounds::of_quantile(histogram, level), (1.0 - level) * (runs as f64) < 0.999)
            }
            Question::Above(limit) => {
                of_count(histogram.runs_where(|total, _| total as f64 > limit))
            }
            Question::Outcome(outcome) => of_count(histogram.runs_where(|_, own| own == outcome)),
        };
        let searched = self.searched(question, &mut interval);
        let is_allowed =
            |value: &f64| *value >= interval.0 && interval.1.is_none_or(|high| *value <= high);
        // A chain that rules something out has only not seen it.
        let of_chain = self
            .chain
            .map(|chain| question.answer(chain))
            .filter(|value| is_allowed(value) && *value > 0.0);
        let (value, basis) = match (searched, of_chain, beyond_sample) {
            (Some(value), _, _) => (value, Basis::Search),
            (_, Some(value), true) => (value, Basis::Chain),
            (_, None, true) => (question.answer(&self.counted), Basis::Nothing),
            (_, value, false) => {
                (value.unwrap_or_else(|| question.answer(&self.counted)), Basis::Runs)
            }
        };
        let interval = (interval.0.min(value), interval.1.map(|high| high.max(value)));

        let up_to = match question {
            Question::Mean | Question::Sd => f64::INFINITY,
            Question::Quantile(_) => value,
            Question::Above(limit) => limit,
            Question::Outcome(_) => -1.0,
        };
        let searched_cut_off =
            self.search.and_then(|found| found.cut_off_from).filter(|_| basis == Basis::Search);
        let lower_bound = histogram
            .runs_where(|total, outcome| outcome.is_cut_off() && total as f64 <= up_to)
            > 0
            || searched_cut_off.is_some_and(|total| total as f64 <= up_to);
        Figure { question, value, interval, basis, beyond_sample, lower_bound }
    }

    /// The search's answer, if it knows more than the counts and does not contradict them. It narrows their interval.
    fn searched(&self, question: Question, counted: &mut Interval) -> Option<f64> {
        let curve = &self.search?.curve;
        let (value, interval) = match question {
            Question::Quantile(level) => {
                let (value, (low, high)) = curve.quantile(1.0 - level)?;
                (Some(value as f64), (low as f64, high.map(|high| high as f64)))
            }
            Question::Above(limit) => match curve.above(limit as u64) {
                Some(point) => (Some(point.chance), (point.interval.0, Some(point.interval.1))),
                None => (
                    None,
                    (
                        0.0,
                        Some(
                            curve
                                .points()
                                .last()
                                .filter(|last| last.cost as f64 <= limit)?
                                .interval
                                .1,
                        ),
                    ),
                ),
            },
            _ => return None,
        };
        let [high, counted_high] =
            [interval.1, counted.1].map(|high| high.unwrap_or(f64::INFINITY));
        let is_narrower = high - interval.0 < counted_high - counted.0 || counted.1.is_none();
        if !is_narrower || high < counted.0 || interval.0 > counted_high {
            return None;
        }
        *counted = if value.is_some() { interval } else { (counted.0, interval.1) };
        value
    }
}

/// A model's distribution, and the usual figures of it.
#[derive(Clone, Debug)]
pub struct Estimates {
    /// The distribution, and the probability of each outcome.
    pub solution: Solution,
    /// The mean, the sd, the quantiles, the chance of exceeding if asked, and each way to fail.
    pub figures: Vec<Figure>,
    /// If the tail is heavy, the power with which its chance falls.
    pub heavy_tail: Option<f64>,
}

impl Estimates {
    /// `histogram` has the runs that the model was learnt from. `above` asks for P(cost > above).
    pub fn new(
        model: &Model,
        histogram: &Histogram,
        above: Option<f64>,
        search: Option<&Found>,
    ) -> Result<Self, Error> {
        let solution = model.solve()?;
        let failures =
            Outcome::ALL[1..].iter().filter(|&&outcome| solution.outcomes[outcome as usize] > 0.0);
        let far_levels =
            (5..=MOST_NINES).filter_map(|nines| format!("0.{}", "9".repeat(nines)).parse().ok());
        let far_levels = far_levels
            .filter(|level| search.is_some_and(|found| found.curve.reached() <= 1.0 - level));
        let mut questions = vec![Question::Mean, Question::Sd];
        questions.extend(LEVELS.into_iter().chain(far_levels).map(Question::Quantile));
        questions.extend(above.map(Question::Above));
        questions.extend(failures.copied().map(Question::Outcome));

        let chain = matches!(model.kind, ModelKind::Chain(_)).then_some(&solution);
        let (counted, moments) = (Solution::of(histogram), bounds::of_moments(histogram));
        let evidence = Evidence { histogram, counted, chain, moments, search };
        let figures = questions.into_iter().map(|question| evidence.figure(question)).collect();
        let heavy_tail = Some(bounds::tail_index(histogram).0)
            .filter(|&index| index < HEAVY_INDEX && moments[0].0 > 0.0);
        Ok(Self { solution, figures, heavy_tail })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, fitted, sample, uniform};

    fn figure(runs: impl Iterator<Item = Toy>, question: Question) -> Figure {
        let (model, histogram) = fitted(&sample(runs));
        let above = if let Question::Above(limit) = question { Some(limit) } else { None };
        let figures = Estimates::new(&model, &histogram, above, None).unwrap().figures;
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
        assert!((180..=199).contains(&held), "{held}");
    }

    #[test]
    fn what_no_run_reached_is_not_ruled_out() {
        let runs = || uniform(1, 1000, 10).map(Toy::looping);
        let beyond = figure(runs(), Question::Above(50.0));
        assert!(beyond.beyond_sample && beyond.interval.1 >= Some(0.00299));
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
