//! `run`: `sample`, `fit` and `compare` in turn.

use crate::console;
use crate::session::Session;
use crate::stages::comparing::{self, Fresh};
use crate::stages::fitting::{Learning, learn_and_store};
use crate::stages::sampling::{Sampling, record_and_store};
use crate::status::Status;
use crate::stored::{Stored, each_that_has};
use crate::words::learnt::Learnt;
use anyhow::Result;
use std::fmt::Display;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// The cost to compare: `steps`, a name given to `cost!`, or a built-in cost [default: steps if there are any, or instructions]
    #[arg(long)]
    cost: Option<String>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    learning: Learning,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let workloads = session.workloads(arguments.name.as_deref())?;
    let store = session.store()?;
    let writer = store.lock()?;
    let show =
        |step: &dyn Display| if session.prints_json() { Ok(()) } else { console::print(step) };
    let sample_and_fit = |workload| {
        show(&record_and_store(session, &writer, workload, &arguments.sampling)?)?;
        let stored = Stored::open(&store, &workload.full_name)?;
        let fitted = learn_and_store(&writer, &stored, arguments.learning.options())?;
        show(&Learnt::new(&stored.sample.summary, &stored.models(&fitted)?))?;
        Ok((stored, fitted))
    };
    each_that_has(
        session,
        arguments.cost.as_deref(),
        workloads,
        sample_and_fit,
        |stored, fitted, cost| {
            comparing::against_unseen(session, stored, fitted, cost, Fresh::default())
        },
    )
}
