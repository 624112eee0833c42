//! `worst`: searches a workload for its costliest inputs, and for failures, for a stated time.

mod files;
mod show;

use crate::arguments::{DEFAULT_SEED, RunLimits, seconds};
use crate::console::{self, count, counted};
use crate::session::Session;
use crate::stages::scoring::cost_named;
use crate::stages::taped::Taped;
use crate::status::Status;
use anyhow::Result;
use p2vlmc_recorder::{Recorder, Shown};
use p2vlmc_search::climb;
use p2vlmc_traces::{Input, Outcome};
use show::{Found, Searched, Worst};
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// `steps`, a name given to `cost!`, or a built-in cost [default: instructions, or the steps of random inputs]
    #[arg(long)]
    cost: Option<String>,
    /// How long to search each workload
    #[arg(long, value_name = "S", default_value_t = 30.0, value_parser = seconds)]
    seconds: f64,
    /// Another seed tries other inputs
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    #[command(flatten)]
    limits: RunLimits,
}

impl Arguments {
    fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs_f64(self.seconds)
    }
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    Ok(session.each(session.workloads(arguments.name.as_deref())?, |workload| {
        let recorder = Recorder::start(workload, arguments.limits.get(), Shown::Nothing)?;
        let cost = cost_named(&recorder, arguments.cost.as_deref())?;
        let worst = match recorder.takes_files() {
            true => files::search(session, arguments, &recorder, cost)?,
            false => Taped::with(session, &recorder, (cost, session.jobs), |subject| {
                search_tapes(session, arguments, subject)
            })?,
        };
        session.print(&worst)?;
        Ok(if worst.findings.is_empty() { Status::Done } else { Status::Finding })
    }))
}

fn search_tapes(session: &Session, arguments: &Arguments, subject: &Taped<'_>) -> Result<Worst> {
    let recorder = subject.scorer.recorder;
    let (workload, cost) = (recorder.workload, subject.scorer.cost.name(&recorder.program));
    let progress = console::progress("Searching", &workload.name, None);
    let summit = climb(subject, arguments.seed, arguments.deadline(), |summit| {
        progress.set_message(format!(
            "{}: {}; the costliest has {} {cost}",
            workload.name,
            counted(summit.runs, "run"),
            count(summit.cost)
        ));
    })?;
    drop(progress);

    let (store, mut findings) = (session.store()?, Vec::new());
    let writer = store.lock()?;
    for (outcome, ending) in Outcome::ALL.into_iter().zip(subject.take_endings()) {
        if let Some((_, tape)) = ending.cheapest {
            let input = writer.write_tape(&workload.full_name, outcome.name(), &tape)?;
            let cause = (!outcome.is_cut_off())
                .then(|| subject.scorer.cause(Input::Tape(tape)))
                .transpose()?;
            findings.push(Found::failure(outcome, cause.flatten(), input));
        }
    }
    Ok(Worst {
        workload: workload.name.clone(),
        cost: cost.to_owned(),
        searched: Searched::Tapes { runs: summit.runs, climbs_to_largest: summit.climbs },
        largest: summit.cost,
        input: writer.write_tape(&workload.full_name, &format!("worst-{cost}"), &summit.tape)?,
        findings,
    })
}
