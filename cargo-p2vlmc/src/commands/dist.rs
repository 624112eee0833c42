//! `dist`: a cost's distribution under the model, with the sampling error of each figure.

use crate::arguments::not_negative;
use crate::session::Session;
use crate::status::Status;
use crate::stored::each_with_cost;
use crate::words::distribution::{Answer, NativeTime};
use crate::words::growth::ShownGrowth;
use anyhow::{Context, Result};
use p2vlmc_analysis::Estimates;
use p2vlmc_learner::Cost;
use p2vlmc_traces::BuiltIn;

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
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    each_with_cost(
        session,
        arguments.name.as_deref(),
        arguments.cost.as_deref(),
        |stored, fitted, cost| {
            stored.warn_if_edited();
            let growth = |name| anyhow::Ok(ShownGrowth::new(name, stored.growth(cost, name)?));
            let by = arguments.by.as_deref().map(growth).transpose()?;
            let (model, histogram) =
                (&*stored.model(fitted, cost)?, stored.costs().histogram(cost)?);
            let far = stored.far_tail(&session.store()?, cost)?;
            let estimates = Estimates::new(
                model,
                &histogram,
                arguments.above,
                far.as_ref().map(|far| &far.found),
            )
            .with_context(|| stored.cannot_solve())?;
            let mut answer = Answer::new(&stored.sample.summary, model, &histogram, &estimates);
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
