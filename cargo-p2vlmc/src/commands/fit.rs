//! `fit`: learns a model for each cost of a sample.

use super::stored::Stored;
use crate::Status;
use crate::arguments::{not_negative, number};
use crate::console::{self, counted};
use crate::session::Session;
use crate::store::{Fitted, Writer};
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use p2vlmc_learner::{Model, Options, Pruning, Scheme};
use p2vlmc_traces::Program;
use serde::Serialize;
use std::fmt;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    #[command(flatten)]
    learning: Learning,
}

#[derive(clap::Args)]
pub struct Learning {
    /// Prune by the paper's rule at this level; 1 keeps every difference
    #[arg(long, value_name = "A", conflicts_with = "cutoff", value_parser = alpha)]
    alpha: Option<f64>,
    /// Prune by the paper's rule at this threshold, in nats
    #[arg(long, value_name = "K", value_parser = not_negative)]
    cutoff: Option<f64>,
    /// Keep only contexts that occur this often
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    min_count: Option<u64>,
    /// Keep only contexts up to this length
    #[arg(long, value_name = "D", value_parser = value_parser!(u32).range(1..))]
    max_order: Option<u32>,
    /// What a location is [default: chosen, or unwound with --alpha or --cutoff]
    #[arg(long, value_name = "SCHEME", value_parser = scheme())]
    locations: Option<Scheme>,
}

impl Learning {
    pub fn options(&self) -> Options {
        Options {
            pruning: self.alpha.map(Pruning::Alpha).or(self.cutoff.map(Pruning::Cutoff)),
            min_count: self.min_count,
            max_order: self.max_order,
            scheme: self.locations,
        }
    }
}

fn scheme() -> impl TypedValueParser<Value = Scheme> {
    const SCHEMES: [Scheme; 3] = [Scheme::Unwound, Scheme::Folded, Scheme::Stepwise];
    PossibleValuesParser::new(SCHEMES.map(Scheme::name)).try_map(|name| {
        SCHEMES.into_iter().find(|scheme| scheme.name() == name).ok_or("no such scheme")
    })
}

fn alpha(text: &str) -> Result<f64, String> {
    number(text, |alpha| alpha > 0.0 && alpha <= 1.0, "a number above 0 and at most 1")
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let names = session.stored(&store, arguments.name.as_deref())?;
    let writer = store.lock()?;
    Ok(session.each(names, |name| {
        let stored = Stored::open(&store, &name)?;
        stored.warn_if_edited();
        let fitted = learn_and_store(&writer, &stored, arguments.learning.options())?;
        session.print(&Learnt::new(&stored, &fitted))?;
        Ok(Status::Done)
    }))
}

pub fn learn_and_store(writer: &Writer<'_>, stored: &Stored, options: Options) -> Result<Fitted> {
    let _progress = console::progress("Fitting", stored.name(), None);
    let models = p2vlmc_learner::fit(&stored.runs(), &stored.costs(), &options)
        .with_context(|| format!("cannot fit a model to `{}`", stored.name()))?;
    let fitted = Fitted { sample_checksum: stored.sample.checksum, options, models };
    writer.write_fitted(&stored.full_name, &fitted)?;
    Ok(fitted)
}

#[derive(Serialize)]
pub struct Learnt<'a> {
    workload: &'a str,
    #[serde(flatten)]
    steps: Description<'a>,
    /// The named costs.
    costs: Vec<Description<'a>>,
}

#[derive(Serialize)]
pub struct Description<'a> {
    cost: &'a str,
    scheme: &'static str,
    locations: u64,
    nodes: u64,
    order: u32,
    cutoff: f64,
    log_likelihood: f64,
    reasons: &'a [String],
}

impl<'a> Learnt<'a> {
    pub fn new(stored: &'a Stored, fitted: &'a Fitted) -> Self {
        let describe = |model| Description::new(model, stored.program());
        let (steps, costs) =
            (describe(&fitted.models[0]), fitted.models[1..].iter().map(describe).collect());
        Self { workload: stored.name(), steps, costs }
    }
}

impl<'a> Description<'a> {
    pub fn new(model: &'a Model, program: &'a Program) -> Self {
        Self {
            cost: model.cost.name(program),
            scheme: model.locations.scheme.name(),
            locations: model.locations.count() as u64,
            nodes: model.tree.context_count(),
            order: model.tree.order(),
            cutoff: model.cutoff,
            log_likelihood: model.tree.log_likelihood(),
            reasons: &model.reasons,
        }
    }
}

impl fmt::Display for Learnt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.workload, self.steps)?;
        self.costs.iter().try_for_each(|cost| write!(f, "\n{}, {cost}", self.workload))
    }
}

impl fmt::Display for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cost, scheme, order, .. } = self;
        let (locations, nodes) = (counted(self.locations, "location"), counted(self.nodes, "node"));
        let (cutoff, likelihood) = (console::real(self.cutoff), console::real(self.log_likelihood));
        write!(
            f,
            "{cost}: {scheme} model of order {order}; {locations}, {nodes}, cutoff {cutoff}, log-likelihood {likelihood}"
        )?;
        self.reasons.iter().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}
