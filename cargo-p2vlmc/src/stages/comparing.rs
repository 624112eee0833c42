//! Finds true runs to judge a model by, and prints the comparison.

use super::sampling;
use crate::console::{self, count};
use crate::session::Session;
use crate::status::Status;
use crate::store::{FRESH, Fitted};
use crate::stored::Stored;
use crate::words::comparison::Compared;
use anyhow::{Context, Result};
use p2vlmc_analysis::{Comparison, HeldOut, RunningTotals};
use p2vlmc_learner::{Cost, Histogram, Model};
use p2vlmc_recorder::Goal;
use p2vlmc_traces::Inputs;

/// Fresh runs are numbered from here, far from those of any sample.
const FIRST_FRESH_RUN: u64 = 1 << 62;

/// Which fresh runs to draw. What is left out is as in the sample.
#[derive(Clone, Copy, Default)]
pub struct Fresh {
    pub runs: Option<u64>,
    pub seed: Option<u64>,
}

pub fn against_stored(
    session: &Session,
    stored: &Stored,
    fitted: &Fitted,
    cost: Cost,
    truth: &Stored,
) -> Result<Status> {
    let true_cost = truth.cost(cost.name(stored.program()))?;
    let histogram = truth.runs().histograms(&[true_cost])?.remove(0);
    let source = match truth.full_name == stored.full_name {
        true => "of its own training runs".to_owned(),
        false => format!("stored runs of `{}`", truth.name()),
    };
    print(
        session,
        stored,
        (fitted.model(cost)?, stored.sample.summary.tally.runs),
        &histogram,
        source,
    )
}

/// Against fresh runs, or where none can be drawn, against half of the sample.
pub fn against_unseen(
    session: &Session,
    stored: &Stored,
    fitted: &Fitted,
    cost: Cost,
    fresh: Fresh,
) -> Result<Status> {
    let recorder = stored.origin().map(|origin| stored.recorder(session, origin)).transpose()?;
    let Some((recorder, seed)) = recorder.zip(stored.inputs().and_then(Inputs::seed)) else {
        if fresh.runs.is_some() {
            console::note(format!(
                "`{}` has no fresh runs to draw, whatever `--runs` says",
                stored.name()
            ));
        }
        return against_held_out(session, stored, fitted, cost);
    };
    let (inputs, model_runs) =
        (Inputs::Seeded(fresh.seed.unwrap_or(seed)), stored.sample.summary.tally.runs);
    let goal = Goal::Runs(FIRST_FRESH_RUN..FIRST_FRESH_RUN + fresh.runs.unwrap_or(model_runs));
    let mut totals = RunningTotals::new(&recorder.program);
    sampling::record(session, &recorder, &inputs, &goal, |batch| Ok(totals.add(batch.chunk)?))?;
    let histograms = totals.finish()?;
    // Only the report wants these, so a folder that cannot be written to is no error here.
    let _ = session.store()?.write_beside(
        &stored.full_name,
        stored.sample.checksum,
        FRESH,
        &histograms,
    );
    let histogram = histograms.get(cost.name(stored.program()));
    let histogram = histogram.context("the code no longer has that cost; sample and fit again")?;
    print(session, stored, (fitted.model(cost)?, model_runs), histogram, "fresh runs".to_owned())
}

fn against_held_out(
    session: &Session,
    stored: &Stored,
    fitted: &Fitted,
    cost: Cost,
) -> Result<Status> {
    let name = stored.name();
    let HeldOut { model, model_runs, truth } = HeldOut::new(&stored.sample, cost, &fitted.options)?.with_context(|| {
        format!("`{name}` has only one input, so none can be held out; add more, or compare with `--truth {name}`")
    })?;
    let noun = if stored.origin().is_some() { "files" } else { "runs" };
    let source = format!("{noun} held out of a fit on the other {}", count(model_runs));
    print(session, stored, (&model, model_runs), &truth, source)
}

fn print(
    session: &Session,
    stored: &Stored,
    (model, model_runs): (&Model, u64),
    truth: &Histogram,
    source: String,
) -> Result<Status> {
    let progress = console::progress("Solving", stored.name(), None);
    let solution = model.solve().with_context(|| stored.cannot_solve())?;
    let comparison = Comparison::new(model, solution, model_runs, truth);
    drop(progress);
    let status = if comparison.is_consistent { Status::Done } else { Status::Finding };
    session.print(&Compared::new(
        stored.name(),
        model.cost.name(stored.program()),
        comparison,
        source,
    ))?;
    Ok(status)
}
