//! `compare`: the model's distribution beside the true one.

use crate::arguments::runs;
use crate::console;
use crate::session::Session;
use crate::stages::comparing::{self, Fresh};
use crate::status::Status;
use crate::stored::{Stored, each_with_cost};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, a name given to `cost!`, or a built-in cost [default: steps if there are any, or instructions]
    #[arg(long)]
    cost: Option<String>,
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
    each_with_cost(
        session,
        arguments.name.as_deref(),
        arguments.cost.as_deref(),
        |stored, fitted, cost| {
            if let Some(name) = &arguments.truth {
                let truth = Stored::one(session, &session.store()?, Some(name))?;
                stored.warn_if_edited();
                return comparing::against_stored(session, stored, fitted, cost, &truth);
            }
            if arguments.name.is_none()
                && stored.origin().is_some()
                && stored.workload(session)?.is_none()
            {
                console::note(format!(
                    "`{}` is passed over: it has a sample, but is no longer a workload",
                    stored.name()
                ));
                return Ok(Status::Done);
            }
            let fresh = Fresh { runs: arguments.runs, seed: arguments.seed };
            comparing::against_unseen(session, stored, fitted, cost, fresh)
        },
    )
}
