//! `hotspots`: where a cost goes, and what the slowest runs do differently.

use crate::arguments::quantile;
use crate::session::Session;
use crate::status::Status;
use crate::stored::{Stored, each_that_has};
use crate::words::blame::ShownBlame;
use crate::words::hotspots::ShownHotspots;
use anyhow::{Result, ensure};
use p2vlmc_learner::Cost;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, or a built-in cost [default: instructions, and then steps]
    #[arg(long)]
    cost: Option<String>,
    /// Rank the lines by their part in the runs above this quantile, such as 0.99
    #[arg(long, value_name = "Q", value_parser = quantile)]
    tail: Option<f64>,
    /// Count steps per unit of a size given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    per: Option<String>,
}

pub fn run(session: &Session, Arguments { name, cost, tail, per }: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let open = |name| Ok((Stored::open(&store, &name)?, ()));
    each_that_has(
        session,
        cost.as_deref(),
        session.stored(&store, name.as_deref())?,
        open,
        |stored, (), asked| {
            stored.warn_if_edited();
            let summary = &stored.sample.summary;
            if asked != Cost::Steps {
                ensure!(per.is_none(), "`--per` works with steps only");
                let (cost, blame) = stored.blame(asked, *tail)?;
                return session
                    .print(&ShownBlame::new(summary, cost, &blame))
                    .map(|()| Status::Done);
            }
            let leading = stored.counted_cost().filter(|_| cost.is_none() && per.is_none());
            let blame = leading.map(|cost| stored.blame(Cost::BuiltIn(cost), *tail)).transpose()?;
            let hotspots = stored.hotspots(*tail, per.as_deref())?;
            let mut shown = ShownHotspots::new(summary, &hotspots, per.as_deref());
            shown.counted =
                blame.as_ref().map(|(cost, blame)| ShownBlame::new(summary, *cost, blame));
            session.print(&shown).map(|()| Status::Done)
        },
    )
}
