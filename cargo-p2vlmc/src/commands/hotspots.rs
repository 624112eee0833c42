//! `hotspots`: where the steps go, and what the slowest runs do differently.

use crate::arguments::number;
use crate::session::Session;
use crate::status::Status;
use crate::stored::Stored;
use crate::words::hotspots::ShownHotspots;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// Rank the lines by the extra steps of the runs above this quantile, such as 0.99
    #[arg(long, value_name = "Q", value_parser = quantile)]
    tail: Option<f64>,
    /// Count steps per unit of a size given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    per: Option<String>,
}

fn quantile(text: &str) -> Result<f64, String> {
    number(text, |level| level > 0.0 && level < 1.0, "a number between 0 and 1, such as 0.99")
}

pub fn run(session: &Session, Arguments { name, tail, per }: &Arguments) -> Result<Status> {
    let store = session.store()?;
    Ok(session.each(session.stored(&store, name.as_deref())?, |name| {
        let stored = Stored::open(&store, &name)?;
        stored.warn_if_edited();
        let hotspots = stored.hotspots(&store, *tail, per.as_deref())?;
        session.print(&ShownHotspots::new(&stored.sample.summary, &hotspots, per.as_deref()))?;
        Ok(Status::Done)
    }))
}
