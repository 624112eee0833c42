//! `sample`: records runs and stores them.

use crate::session::Session;
use crate::shard::Shard;
use crate::stages::sampling::{Sampling, record_and_store, record_shard};
use crate::status::Status;
use crate::words::sampled::Sampled;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    #[command(flatten)]
    sampling: Sampling,
    /// Record only the Ith of N equal shares of the runs, for `merge`. Shards count from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let workloads = session.workloads(arguments.name.as_deref())?;
    let store = session.store()?;
    let sampling = &arguments.sampling;
    let print = |sampled: Sampled| session.print(&sampled).map(|()| Status::Done);
    if let Some(shard) = arguments.shard {
        return Ok(session
            .each(workloads, |own| print(record_shard(session, &store, own, sampling, shard)?)));
    }
    let writer = store.lock()?;
    Ok(session.each(workloads, |own| print(record_and_store(session, &writer, own, sampling)?)))
}
