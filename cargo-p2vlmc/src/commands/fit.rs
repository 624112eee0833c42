//! `fit`: learns a model for each cost of a sample.

use crate::session::Session;
use crate::stages::fitting::{Learning, learn_and_store};
use crate::status::Status;
use crate::stored::Stored;
use crate::words::learnt::Learnt;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    #[command(flatten)]
    learning: Learning,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let names = session.stored(&store, arguments.name.as_deref())?;
    let writer = store.lock()?;
    Ok(session.each(names, |name| {
        let stored = Stored::open(&store, &name)?;
        stored.warn_if_edited();
        let fitted = learn_and_store(&writer, &stored, arguments.learning.options())?;
        session.print(&Learnt::new(&stored.sample.summary, &stored.models(&fitted)?))?;
        Ok(Status::Done)
    }))
}
