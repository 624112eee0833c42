//! Finds true runs to judge a model by, and prints the comparison.

use super::recording;
use crate::console::{self, count};
use crate::session::Session;
use crate::status::Status;
use crate::store::{FRESH, Fitted, Histograms};
use crate::stored::Stored;
use crate::words::comparison::Compared;
use anyhow::{Context, Result};
use p2vlmc_analysis::{Comparison, Costs, HeldOut, RunningTotals};
use p2vlmc_learner::{Cost, Histogram, Model, ModelKind};
use p2vlmc_recorder::{Counter, Goal, Order, Recorder, WantedStacks};
use p2vlmc_traces::{BuiltIn, Inputs};
use std::ops::{ControlFlow, Range};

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
    let histogram = truth.costs().histogram(truth.cost(Some(cost.name(stored.program())))?)?;
    let source = match truth.full_name == stored.full_name {
        true => "of its own training runs".to_owned(),
        false => format!("stored runs of `{}`", truth.name()),
    };
    let model = stored.model(fitted, cost)?;
    print(session, stored, (&model, runs_of(stored, &model)), &histogram, source)
}

/// How many runs a model was learnt from. Only some have a time.
fn runs_of(stored: &Stored, model: &Model) -> u64 {
    match &model.kind {
        ModelKind::Histogram(histogram) => histogram.runs(),
        ModelKind::Chain(_) => stored.sample.summary.tally.runs,
    }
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
    // The machine's speed drifts, so times from another moment would fail a right model.
    let seed = stored
        .inputs()
        .and_then(Inputs::seed)
        .filter(|_| cost != Cost::BuiltIn(BuiltIn::Nanoseconds));
    let Some((recorder, seed)) = recorder.zip(seed) else {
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
    let runs = FIRST_FRESH_RUN..FIRST_FRESH_RUN + fresh.runs.unwrap_or(model_runs);
    let mut histograms = session.store()?.fresh(&stored.full_name, &stored.sample);
    if let Cost::BuiltIn(_) = cost {
        histograms.extend(count_fresh(session, stored, &recorder, &inputs, runs)?);
    } else {
        let mut totals = RunningTotals::new(&recorder.program);
        recording::record(session, &recorder, &inputs, &Goal::Runs(runs), |batch, _| {
            Ok(totals.add(batch.chunk).map(ControlFlow::Continue)?)
        })?;
        histograms.extend(totals.finish()?);
    }
    // Only the report wants these, so a folder that cannot be written to is no error here.
    let _ = session.store()?.write_beside(
        &stored.full_name,
        stored.sample.checksum,
        FRESH,
        &histograms,
    );
    let histogram = histograms.get(cost.name(stored.program()));
    let histogram = histogram.context("the code no longer has that cost; sample and fit again")?;
    print(
        session,
        stored,
        (&*stored.model(fitted, cost)?, model_runs),
        histogram,
        "fresh runs".to_owned(),
    )
}

fn count_fresh(
    session: &Session,
    stored: &Stored,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    runs: Range<u64>,
) -> Result<Histograms> {
    let (plain, sampled) = (session.plain(recorder.workload)?, stored.inputs().unwrap_or(inputs));
    let has_measure = stored.sample.summary.counted.as_ref().is_some_and(|own| own.has_measure);
    let start = |inputs| {
        Counter::start(&plain, inputs, recorder.limits).map(|own| own.with_measure(has_measure))
    };
    let mut counter = start(sampled)?;
    stored.refuse_if(counter.change_since(&stored.sample)?)?;
    if inputs != sampled {
        counter = start(inputs)?;
    }
    // Runs must be cut off as the sample's were, and only their steps can say which.
    let mut doubtful = Vec::new();
    if stored.sample.summary.tally.ending(p2vlmc_traces::Outcome::OverLimit).count > 0 {
        recording::record(session, recorder, inputs, &Goal::Runs(runs.clone()), |batch, _| {
            doubtful.extend(batch.doubtful);
            Ok(ControlFlow::Continue(()))
        })?;
    }
    let order = Order { runs, doubtful: &doubtful, stacks: WantedStacks::None };
    let counted = recording::count(session, stored.name(), &mut counter, &order)?.counted;
    let costs = stored.costs().all();
    let shown = counted.costs.iter().filter(|&&cost| costs.contains(&Cost::BuiltIn(cost)));
    shown.map(|&cost| Ok((cost.name().to_owned(), Costs::histogram_of(&counted, cost)?))).collect()
}

fn against_held_out(
    session: &Session,
    stored: &Stored,
    fitted: &Fitted,
    cost: Cost,
) -> Result<Status> {
    let name = stored.name();
    let HeldOut { model, model_runs, truth } = HeldOut::new(stored.costs(), cost, &fitted.options)?.with_context(|| {
        format!("`{name}` has only one input, so none can be held out; add more, or compare with `--truth {name}`")
    })?;
    let noun = if stored.inputs().and_then(Inputs::corpus).is_some() { "files" } else { "runs" };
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
