//! `compare`: the model's distribution beside the true one.

use super::outcomes::{ByOutcome, outcome_in_words};
use super::stored::{Stored, each_with_cost};
use crate::arguments::runs;
use crate::console::{self, count, counted, percent, real};
use crate::record::Goal;
use crate::session::Session;
use crate::store::{FRESH, Fitted};
use crate::{Status, plot};
use anyhow::{Context, Result, ensure};
use clap_cargo::style::{ERROR, GOOD};
use p2vlmc_learner::{Cost, Distances, Distribution, Histogram, Model, Runs, Solution, judge};
use p2vlmc_traces::{Inputs, Outcome};
use serde::Serialize;
use std::fmt;

/// Fresh runs are numbered from here, far from those of any sample.
const FIRST_FRESH_RUN: u64 = 1 << 62;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    cost: String,
    /// How many fresh runs [default: as many as the sample has]
    #[arg(long, value_name = "N", value_parser = runs(), conflicts_with = "truth")]
    runs: Option<u64>,
    /// The seed of the fresh runs, which differ from the sample's in any case [default: the sample's]
    #[arg(long, conflicts_with = "truth")]
    seed: Option<u64>,
    /// Take this stored sample as the truth, instead of fresh runs
    #[arg(long, value_name = "NAME")]
    truth: Option<String>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    each_with_cost(session, arguments.name.as_deref(), &arguments.cost, |stored, fitted, cost| {
        let comparison = match &arguments.truth {
            Some(name) => {
                let truth = Stored::one(session, &session.store()?, Some(name))?;
                stored.warn_if_edited();
                against_stored(stored, fitted, cost, &truth)?
            }
            None if arguments.name.is_none()
                && stored.origin().is_some()
                && stored.workload(session)?.is_none() =>
            {
                console::note(format!(
                    "`{}` is passed over: it has a sample, but is no longer a workload",
                    stored.name()
                ));
                return Ok(Status::Done);
            }
            None => {
                against_unseen(session, stored, fitted, cost, (arguments.runs, arguments.seed))?
            }
        };
        comparison.print(session)
    })
}

fn against_stored<'a>(
    stored: &'a Stored,
    fitted: &Fitted,
    cost: Cost,
    truth: &Stored,
) -> Result<Comparison<'a>> {
    let true_cost = truth.cost(cost.name(stored.program()))?;
    let histogram = truth.runs().histograms(&[true_cost])?.remove(0);
    let source = match truth.full_name == stored.full_name {
        true => "of its own training runs".to_owned(),
        false => format!("stored runs of `{}`", truth.name()),
    };
    Comparison::new(
        stored,
        (fitted.model(cost)?, stored.sample.summary.tally.runs),
        &histogram,
        source,
    )
}

pub fn against_unseen<'a>(
    session: &Session,
    stored: &'a Stored,
    fitted: &Fitted,
    cost: Cost,
    (runs, seed): (Option<u64>, Option<u64>),
) -> Result<Comparison<'a>> {
    let recorder = stored.origin().map(|_| stored.recorder(session)).transpose()?;
    let Some(mut recorder) = recorder.filter(|recorder| recorder.corpus().is_none()) else {
        if runs.is_some() {
            console::note(format!(
                "`{}` has no fresh runs to draw, whatever `--runs` says",
                stored.name()
            ));
        }
        return against_held_out(stored, fitted, cost);
    };
    if let Some(seed) = seed {
        recorder.inputs = Inputs::Seeded(seed);
    }
    let model_runs = stored.sample.summary.tally.runs;
    let goal = Goal::Runs(FIRST_FRESH_RUN..FIRST_FRESH_RUN + runs.unwrap_or(model_runs));
    let fresh = recorder.histograms(&goal, session.jobs)?;
    // Only the report wants these, so a folder that cannot be written to is no error here.
    let _ = session.store()?.write_beside(&stored.full_name, stored.sample.checksum, FRESH, &fresh);
    let histogram = fresh.get(cost.name(stored.program()));
    let histogram = histogram.context("the code no longer has that cost; sample and fit again")?;
    Comparison::new(stored, (fitted.model(cost)?, model_runs), histogram, "fresh runs".to_owned())
}

/// With no way to draw new runs, fits again in the same way on half of them and judges on the rest.
fn against_held_out<'a>(stored: &'a Stored, fitted: &Fitted, cost: Cost) -> Result<Comparison<'a>> {
    let (name, runs) = (stored.name(), stored.runs());
    // Copies of one file stay on one side. The order of hashes has nothing to do with the cost.
    let keys: Vec<u64> = match stored.inputs() {
        Some(Inputs::Corpus(corpus)) => corpus.files.iter().map(|file| file.hash).collect(),
        _ => (0..runs.count()).map(|run| xxhash_rust::xxh3::xxh3_64(&run.to_le_bytes())).collect(),
    };
    let mut distinct = keys.clone();
    distinct.sort_unstable();
    distinct.dedup();
    ensure!(
        distinct.len() > 1,
        "`{name}` has only one input, so none can be held out; add more, or compare with `--truth {name}`"
    );
    let is_held_out = |run: u64| keys[run as usize] < distinct[distinct.len() / 2];
    let (training, held_out) = (runs.select(|run| !is_held_out(run))?, runs.select(is_held_out)?);
    let training = Runs::new(stored.program(), &training);
    let model = p2vlmc_learner::fit(&training, &[cost], &fitted.options)?.remove(0);
    let histogram = Runs::new(stored.program(), &held_out).histograms(&[cost])?.remove(0);
    let noun = if stored.origin().is_some() { "files" } else { "runs" };
    let source = format!("{noun} held out of a fit on the other {}", count(training.count()));
    Comparison::new(stored, (&model, training.count()), &histogram, source)
}

#[derive(Serialize)]
pub struct Comparison<'a> {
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

impl<'a> Comparison<'a> {
    fn new(
        stored: &'a Stored,
        (model, model_runs): (&Model, u64),
        truth: &Histogram,
        source: String,
    ) -> Result<Self> {
        let _progress = console::progress("Solving", stored.name(), None);
        let modelled = model
            .solve()
            .with_context(|| format!("cannot solve the model of `{}`", stored.name()))?;
        let (runs, truth) = (truth.runs(), Solution::of(truth));
        let Distances { kl, unexplained, tv, ks } = truth.totals.distances_to(&modelled.totals);
        let verdict = judge(model, (&modelled.totals, model_runs), (&truth.totals, runs));
        let has_other_costs = !verdict.is_consistent();
        let verdict =
            verdict.with_outcomes((modelled.outcomes, model_runs), (truth.outcomes, runs));
        Ok(Self {
            workload: stored.name(),
            cost: model.cost.name(stored.program()),
            truth: truth.totals,
            model: modelled.totals,
            kl,
            unexplained,
            tv,
            ks,
            consistent: verdict.is_consistent(),
            p_value: verdict.p_value,
            runs,
            model_runs,
            truth_outcomes: ByOutcome(truth.outcomes),
            model_outcomes: ByOutcome(modelled.outcomes),
            source,
            worst_at: has_other_costs.then_some(verdict.worst_at),
        })
    }

    pub fn print(&self, session: &Session) -> Result<Status> {
        session.print(self)?;
        Ok(if self.consistent { Status::Done } else { Status::Finding })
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

impl fmt::Display for Comparison<'_> {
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
