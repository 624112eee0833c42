//! `hotspots`: where a cost goes, and what the slowest runs do differently.

use crate::arguments::quantile;
use crate::session::Session;
use crate::status::Status;
use crate::stored::{Stored, each_that_has};
use crate::words::blame::ShownBlame;
use crate::words::growing_lines::GrowingLines;
use crate::words::growth::no_law_in_words;
use crate::words::hotspots::ShownHotspots;
use crate::{advice, console};
use anyhow::{Result, anyhow, ensure};
use p2vlmc_analysis::far_tail::{FarTail, is_beyond};
use p2vlmc_analysis::growth::growing_lines;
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
    /// List the lines by how they grow with a size given to `observe!`
    #[arg(long, value_name = "OBSERVED", conflicts_with_all = ["tail", "per"])]
    by: Option<String>,
}

pub fn run(
    session: &Session,
    Arguments { name, cost, tail, per, by }: &Arguments,
) -> Result<Status> {
    let store = session.store()?;
    let open = |name| Ok((Stored::open(&store, &name)?, ()));
    each_that_has(
        session,
        cost.as_deref(),
        session.stored(&store, name.as_deref())?,
        open,
        |stored, (), asked| {
            stored.warn_if_edited();
            if let Some(observed) = by {
                let leading =
                    stored.counted_cost().filter(|_| cost.is_none()).map_or(asked, Cost::BuiltIn);
                return session
                    .print(&by_growth(stored, leading, observed)?)
                    .map(|()| Status::Done);
            }
            let summary = &stored.sample.summary;
            let far_level =
                tail.filter(|&level| per.is_none() && is_beyond(summary.tally.runs, level));
            let far_tail = |cost| {
                anyhow::Ok(far_level.map(|_| stored.far_tail(&store, cost)).transpose()?.flatten())
            };
            let blame_of = |cost, far: &Option<FarTail>| {
                stored.blame_with(
                    cost,
                    *tail,
                    far.as_ref().zip(far_level).and_then(|(far, level)| far.above(level)).as_ref(),
                )
            };
            let far = far_tail(asked)?;
            let far_runs = far.as_ref().zip(far_level).and_then(|(far, level)| far.above(level));
            if far_level.is_some()
                && far_runs.is_none()
                && stored.inputs().is_some_and(|own| own.seed().is_some())
            {
                let search = advice::command(&[
                    "tail",
                    stored.name(),
                    "--cost",
                    asked.name(stored.program()),
                ]);
                console::note(format!(
                    "the sample has few runs above that quantile, or none; `{search}` finds more"
                ));
            }
            // The searched runs of a named cost have their steps.
            if asked != Cost::Steps && (far_runs.is_none() || matches!(asked, Cost::BuiltIn(_))) {
                ensure!(per.is_none(), "`--per` works with steps only");
                let (cost, blame) = blame_of(asked, &far)?;
                return session
                    .print(&ShownBlame::new(summary, cost, &blame))
                    .map(|()| Status::Done);
            }
            let mut blame = None;
            if let Some(leading) =
                stored.counted_cost().filter(|_| cost.is_none() && per.is_none()).map(Cost::BuiltIn)
            {
                // Beside searched runs, the sample's one costliest run would only mislead.
                let own = far_tail(leading)?;
                blame = (own.is_some() || far_runs.is_none())
                    .then(|| blame_of(leading, &own))
                    .transpose()?;
            }
            let mut hotspots = stored.hotspots(*tail, per.as_deref())?;
            if let Some((runs, level)) = far_runs.zip(far_level) {
                hotspots.look_into(&runs, level)?;
            }
            let mut shown = ShownHotspots::new(summary, &hotspots, per.as_deref());
            shown.counted =
                blame.as_ref().map(|(cost, blame)| ShownBlame::new(summary, *cost, blame));
            session.print(&shown).map(|()| Status::Done)
        },
    )
}

fn by_growth<'a>(stored: &'a Stored, cost: Cost, observed: &'a str) -> Result<GrowingLines<'a>> {
    let lines = growing_lines(stored.costs(), cost, stored.observation(observed)?)?;
    let (workload, cost) = (stored.name(), cost.name(stored.program()));
    let lines =
        lines.map_err(|why| anyhow!("in `{workload}`, {}", no_law_in_words(why, observed)))?;
    ensure!(
        !lines.is_empty(),
        "no line of `{workload}` has `{cost}`; `--by` works with steps, instructions, allocations and allocated bytes"
    );
    Ok(GrowingLines { workload, cost, observed, lines })
}
