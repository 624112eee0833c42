//! `tail`: measures how rare the costliest runs are, far beyond any sample, and saves the costliest input.

mod show;

use crate::arguments::{DEFAULT_SEED, RunLimits, number};
use crate::console::{self, counted};
use crate::session::Session;
use crate::stages::scoring::cost_named;
use crate::stages::taped::Taped;
use crate::status::Status;
use anyhow::{Result, bail};
use p2vlmc_analysis::far_tail::{FarTail, Found};
use p2vlmc_recorder::{Recorder, Shown};
use p2vlmc_search::{Plan, Progress, REPLICATES, split};
use p2vlmc_traces::{Inputs, Outcome};
use show::{Failing, Searched};

const DEFAULT_RUNS: u64 = 1_000_000;
/// Without `--runs`, long runs get about this many steps' worth of work: a minute on two cores.
const DEFAULT_WORK: u64 = 30_000_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all that draw random inputs]
    name: Option<String>,
    /// `steps`, a name given to `cost!`, or a built-in cost [default: steps if there are any, or instructions]
    #[arg(long)]
    cost: Option<String>,
    /// The probability to go down to
    #[arg(long, value_name = "P", default_value = "1e-9")]
    #[arg(value_parser = |text: &str| number(text, |chance| (1e-100..1.0).contains(&chance), "a probability below 1, such as 1e-12"))]
    to: f64,
    /// The most runs to do [default: a million, or fewer if they are long]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(10_000..=100_000_000))]
    runs: Option<u64>,
    /// Fixes the result
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    #[command(flatten)]
    limits: RunLimits,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let workloads = session.workloads(arguments.name.as_deref())?;
    Ok(session.each(&workloads, |workload| {
        let recorder = Recorder::start(workload, arguments.limits.get(), Shown::Nothing)?;
        if !recorder.takes_files() {
            let cost = cost_named(&recorder, arguments.cost.as_deref())?;
            Taped::with(session, &recorder, (cost, REPLICATES), |subject| search(session, arguments, subject))?;
            return Ok(Status::Done);
        }
        let refusal = format!(
            "`{}` runs a corpus, which has no inputs beyond its files, and so no far tail; `tail` needs a workload that draws from a `RunRng`, and `worst` searches a corpus",
            workload.name
        );
        if workloads.len() == 1 {
            bail!(refusal);
        }
        console::note(refusal);
        Ok(Status::Done)
    }))
}

fn search(session: &Session, arguments: &Arguments, subject: &Taped<'_>) -> Result<()> {
    let recorder = subject.scorer.recorder;
    let (workload, cost) = (recorder.workload, subject.scorer.cost.name(&recorder.program));
    let plan = Plan {
        seed: arguments.seed,
        to: arguments.to,
        runs: arguments.runs.unwrap_or(DEFAULT_RUNS),
        work: if arguments.runs.is_some() { u64::MAX } else { DEFAULT_WORK },
    };
    let progress = console::progress("Searching", &workload.name, None);
    let tail = split(subject, &plan, |Progress { runs, level: (least, chance) }| {
        let (name, runs, least) = (&workload.name, counted(runs, "run"), console::count(least));
        progress.set_message(format!(
            "{name}: {runs}; {least} {cost} or more has a chance of {chance:.0e}"
        ));
    })?;
    let examples = subject.sample(
        &Vec::from_iter(tail.examples.iter().map(|own| &*own.tape)),
        Inputs::Seeded(arguments.seed),
    )?;
    drop(progress);

    let (endings, store) = (subject.take_endings(), session.store()?);
    let cheapest = |outcome: Outcome| endings[outcome as usize].cheapest.as_ref();
    let found = Found {
        curve: tail.curve,
        end: tail.end,
        runs: tail.runs,
        largest: tail.costliest.cost,
        cut_off_from: [Outcome::OverLimit, Outcome::TimedOut]
            .into_iter()
            .filter_map(cheapest)
            .map(|own| own.0)
            .min(),
        examples: tail.examples.iter().map(|own| (own.cost, own.weight)).collect(),
    };
    let (far, writer, name) = (FarTail { found, examples }, store.lock()?, &workload.full_name);
    writer.write_far_tail(name, cost, &far)?;
    let input = writer.write_tape(name, &format!("costliest-{cost}"), &tail.costliest.tape)?;
    let mut failing = Vec::new();
    for (outcome, (_, tape)) in
        Outcome::ALL.into_iter().filter_map(|own| Some((own, cheapest(own)?)))
    {
        failing.push(Failing::new(
            outcome,
            endings[outcome as usize].count,
            writer.write_tape(name, outcome.name(), tape)?,
        ));
    }
    let outcomes = endings.each_ref().map(|ending| ending.count);
    session.print(&Searched::new(&workload.name, cost, &far.found, input, outcomes, failing))
}
