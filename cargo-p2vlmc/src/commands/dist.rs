//! `dist`: a cost's distribution under the model, with the sampling error of each figure.

use crate::arguments::{not_negative, number};
use crate::session::Session;
use crate::status::Status;
use crate::stored::{Stored, each_that_has};
use crate::words::distribution::{Answer, NativeTime};
use anyhow::{Context, Result};
use p2vlmc_analysis::Estimates;
use p2vlmc_learner::{Cost, Model};
use p2vlmc_traces::BuiltIn;
use std::borrow::Cow;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, a name given to `cost!`, or a built-in cost [default: steps if there are any, or instructions]
    #[arg(long)]
    cost: Option<String>,
    /// Also give the probability that the cost exceeds this
    #[arg(long, value_name = "X", value_parser = not_negative)]
    above: Option<f64>,
    /// Show how the cost grows with a value given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    by: Option<String>,
    /// Predict the cost where that value is this, which may be far beyond the runs
    #[arg(long, value_name = "SIZE", requires = "by", conflicts_with = "above")]
    #[arg(value_parser = |text: &str| number(text, |size| size > 0.0, "a size above zero"))]
    at: Option<f64>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    each_that_has(
        session,
        arguments.cost.as_deref(),
        session.stored(&store, arguments.name.as_deref())?,
        |name| Ok((Stored::open(&store, &name)?, ())),
        |stored, (), cost| {
            stored.warn_if_edited();
            let by = arguments.by.as_deref().map(|name| stored.growth(cost, name)).transpose()?;
            let histogram = stored.costs().histogram(cost)?;
            // A built-in cost and a prediction come from the runs alone, and so need no `fit`.
            let uses_chain = arguments.at.is_none() && !matches!(cost, Cost::BuiltIn(_));
            let fitted = match uses_chain.then(|| stored.fitted(&store)) {
                // So does the table of `--by`, which is what was asked for.
                Some(Err(_)) if by.is_some() => None,
                fitted => fitted.transpose()?,
            };
            let model = match &fitted {
                Some(fitted) => stored.model(fitted, cost)?,
                None => Cow::Owned(Model::of_totals(cost, histogram.clone())),
            };
            let (model, far) = (&*model, stored.far_tail(&store, cost)?);
            let estimates = Estimates::new(
                model,
                &histogram,
                arguments.above,
                far.as_ref().map(|far| &far.found),
            )
            .with_context(|| stored.cannot_solve())?;
            let mut answer = Answer::new(&stored.sample.summary, model, &histogram, &estimates);
            answer.prediction = by.as_ref().zip(arguments.at).map(|(by, at)| by.predict(at));
            answer.by = by;
            let time = Cost::BuiltIn(BuiltIn::Nanoseconds);
            if cost != time && stored.costs().all().contains(&time) {
                answer.time = Some(NativeTime::new(&stored.costs().histogram(time)?));
            }
            session.print(&answer)?;
            Ok(Status::Done)
        },
    )
}
