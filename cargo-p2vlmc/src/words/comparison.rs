//! The model beside the truth, as `compare` and `run` print it.

use super::outcomes::{ByOutcome, outcome_in_words};
use crate::console::{self, count, counted, percent, real};
use crate::pictures::plot;
use clap_cargo::style::{ERROR, GOOD};
use p2vlmc_analysis::Comparison;
use p2vlmc_learner::{Distances, Distribution};
use p2vlmc_traces::Outcome;
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Compared<'a> {
    workload: &'a str,
    cost: &'a str,
    truth: Distribution,
    model: Distribution,
    kl: f64,
    unexplained: f64,
    tv: f64,
    ks: f64,
    consistent: bool,
    p_value: f64,
    /// Of the truth.
    runs: u64,
    model_runs: u64,
    truth_outcomes: ByOutcome<f64>,
    model_outcomes: ByOutcome<f64>,
    #[serde(skip)]
    source: String,
    #[serde(skip)]
    worst_at: Option<u64>,
}

impl<'a> Compared<'a> {
    /// `source` says what the true runs are, after their number.
    pub fn new(workload: &'a str, cost: &'a str, comparison: Comparison, source: String) -> Self {
        let Comparison { truth, model, distances: Distances { kl, unexplained, tv, ks }, .. } =
            comparison;
        Self {
            workload,
            cost,
            truth: truth.totals,
            model: model.totals,
            kl,
            unexplained,
            tv,
            ks,
            consistent: comparison.is_consistent,
            p_value: comparison.p_value,
            runs: comparison.true_runs,
            model_runs: comparison.model_runs,
            truth_outcomes: ByOutcome(truth.outcomes),
            model_outcomes: ByOutcome(model.outcomes),
            source,
            worst_at: comparison.worst_at,
        }
    }

    fn summary_table(&self) -> String {
        const LEVELS: [f64; 4] = [0.5, 0.9, 0.99, 0.999];
        let row = |title: &str, distribution: &Distribution| {
            let quantiles = LEVELS.map(|level| count(distribution.quantile(level)));
            [title.to_owned(), real(distribution.mean()), real(distribution.sd())]
                .into_iter()
                .chain(quantiles)
                .collect()
        };
        let titles = ["", "mean", "sd", "p50", "p90", "p99", "p99.9"].map(str::to_owned).to_vec();
        console::table(&[titles, row("truth", &self.truth), row("model", &self.model)], 1)
    }
}

impl fmt::Display for Compared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, source, .. } = self;
        writeln!(f, "{workload}, {cost}: the model beside {} {source}\n", count(self.runs))?;
        writeln!(f, "{}\n", plot::beside(cost, &[("truth", &self.truth), ("model", &self.model)]))?;
        writeln!(f, "{}\n", self.summary_table())?;
        for outcome in Outcome::ALL.into_iter().skip(1) {
            let (truth, model) =
                (self.truth_outcomes.0[outcome as usize], self.model_outcomes.0[outcome as usize]);
            if truth + model > 0.0 {
                let bound =
                    if outcome.is_cut_off() { "; their costs are lower bounds" } else { "" };
                writeln!(
                    f,
                    "  {} of runs {} (model: {}){bound}",
                    percent(truth),
                    outcome_in_words(outcome),
                    percent(model)
                )?;
            }
        }
        let [ks, tv, kl] = [self.ks, self.tv, self.kl].map(real);
        writeln!(
            f,
            "  KS {ks}, TV {tv}, KL {kl}; the model rules out {} of the true runs",
            percent(self.unexplained)
        )?;
        if self.unexplained > 0.2 && self.consistent {
            writeln!(
                f,
                "  many runs have a total of their own, so only KS tells how near the two are"
            )?;
        }
        let chance = real(self.p_value);
        if !self.consistent {
            writeln!(
                f,
                "  {ERROR}not consistent{ERROR:#}: sampling noise does not explain the difference (p = {chance})"
            )?;
            let Some(worst_at) = self.worst_at else { return writeln!(f, "  the outcomes differ") };
            let at = count(worst_at);
            let [truth, model] =
                [&self.truth, &self.model].map(|side| percent(side.above(worst_at)));
            return writeln!(f, "  {truth} of runs are above {at}, and the model says {model}");
        }
        writeln!(
            f,
            "  {GOOD}consistent{GOOD:#}: sampling noise explains the difference (p = {chance})"
        )?;
        match self.runs.min(self.model_runs) {
            few @ ..100 => writeln!(
                f,
                "  with only {} on one side, it would explain a large one too",
                counted(few, "run")
            ),
            _ => Ok(()),
        }
    }
}
