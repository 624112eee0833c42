//! Learns a model for each cost of a sample, and stores them.

use crate::arguments::{not_negative, number};
use crate::console;
use crate::store::{Fitted, Writer};
use crate::stored::Stored;
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use p2vlmc_analysis::costs_of;
use p2vlmc_learner::{Options, Pruning, Scheme};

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

pub fn learn_and_store(writer: &Writer<'_>, stored: &Stored, options: Options) -> Result<Fitted> {
    let _progress = console::progress("Fitting", stored.name(), None);
    let models = p2vlmc_learner::fit(&stored.runs(), &costs_of(&stored.sample.summary), &options)
        .with_context(|| format!("cannot fit a model to `{}`", stored.name()))?;
    let fitted = Fitted { sample_checksum: stored.sample.checksum, options, models };
    writer.write_fitted(&stored.full_name, &fitted)?;
    Ok(fitted)
}
