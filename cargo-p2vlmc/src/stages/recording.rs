//! Records the steps of some runs and counts their built-in costs, with progress on the terminal.

use crate::console::{self, counted};
use crate::session::Session;
use crate::words::sampled::Failure;
use anyhow::{Result, anyhow, bail};
use p2vlmc_analysis::timing::Times;
use p2vlmc_recorder::names::quoted;
use p2vlmc_recorder::{
    Batch, Counter, Counts, Goal, Order, Recorder, Stop, WantedStacks, run_name,
};
use p2vlmc_traces::{BuiltIn, Chunk, Inputs, Outcome, Program, Tally};
use std::ops::{ControlFlow, Range};

/// Which runs to take, and what to measure of them.
pub struct Wanted<'a> {
    /// `None` goes on until the distribution settles, or the budget of steps is spent.
    pub runs: Option<Range<u64>>,
    pub budget: u64,
    /// The runs of all the shards together, if these are one shard's.
    pub all_runs: Option<u64>,
    /// The names of the costs. With none, all that can be measured are.
    pub only: &'a [String],
    pub has_stacks: bool,
}

pub struct Recorded {
    pub tally: Tally,
    pub stop: Stop,
    /// Whether the build with probes made the runs' events. If not, they have only their ends.
    pub has_events: bool,
    pub counts: Option<Counts>,
    pub times: Times,
}

impl Wanted<'_> {
    /// Whether the build with probes is needed, and which built-in costs are.
    fn parts(&self, name: &str, program: &Program) -> Result<(bool, Vec<BuiltIn>)> {
        let own = || ["steps"].into_iter().chain(program.costs.iter().map(String::as_str));
        let known = || own().chain(BuiltIn::ALL.map(BuiltIn::name));
        if let Some(unknown) = self.only.iter().find(|cost| !known().any(|name| name == *cost)) {
            bail!("`{name}` has no cost `{unknown}`; choose from {}", quoted(known()));
        }
        let is_asked = |name: &str| self.only.is_empty() || self.only.iter().any(|own| own == name);
        let built_in =
            Vec::from_iter(BuiltIn::ALL.into_iter().filter(|cost| is_asked(cost.name())));
        let has_marks =
            program.functions.len() + program.costs.len() + program.observations.len() > 0;
        // With no number of runs, those with probes also find out when to stop, as after many timeouts.
        Ok((
            built_in.is_empty() || ((has_marks || self.runs.is_none()) && own().any(is_asked)),
            built_in,
        ))
    }
}

/// Passes the runs' chunks to `take` in order.
///
/// Unless it was asked for by name, a cost that cannot be counted does not take the steps with it.
pub fn measure(
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    wanted: &Wanted<'_>,
    mut take: impl FnMut(Chunk) -> Result<()>,
) -> Result<Recorded> {
    let name = &recorder.workload.name;
    let (has_events, built_in) = wanted.parts(name, &recorder.program)?;
    let plain = (!built_in.is_empty()).then(|| session.plain(recorder.workload));
    let start = || {
        let plain = plain.as_ref()?.as_ref().map_err(|error| anyhow!("{error:#}"));
        Some(plain.and_then(|plain| Counter::start(plain, inputs, recorder.limits)))
    };
    // The counter's trial runs come first only if they have to say how many runs there are.
    let early = if wanted.runs.is_none() { start() } else { None };
    let work = early.iter().flatten().next().map_or(1, Counter::work);
    let runs_without_steps = Goal::runs_without_steps(work, wanted.budget);

    let (mut doubtful, mut stop) =
        (Vec::new(), wanted.runs.as_ref().map_or(Stop::NoSteps, |_| Stop::Requested));
    let (mut runs, mut tally) =
        (wanted.runs.clone().unwrap_or(0..runs_without_steps), Tally::default());
    if has_events {
        let goal =
            wanted.runs.clone().map_or(Goal::Settle { budget: wanted.budget, work }, Goal::Runs);
        (tally, stop) = record(session, recorder, inputs, &goal, |batch, _| {
            doubtful.extend(batch.doubtful);
            take(batch.chunk).map(ControlFlow::Continue)
        })?;
        runs.end = runs.start + tally.runs;
    }
    // A later shard's few runs may all miss the traced code.
    let has_own_cost = has_events
        && (runs.start > 0
            || runs.is_empty()
            || tally.steps > 0
            || recorder.program.costs_in(&tally).next().is_some());
    let Some(counter) = early.or_else(start) else {
        if !has_own_cost {
            return Err(nothing_is_traced(name, inputs, &tally));
        }
        return Ok(Recorded { tally, stop, has_events, counts: None, times: Times::default() });
    };

    let (all_runs, mut times) = (wanted.all_runs.unwrap_or(runs.end), Times::default());
    let counts = counter.and_then(|mut counter| {
        let order = Order {
            runs: runs.clone(),
            doubtful: &doubtful,
            stacks: if wanted.has_stacks {
                WantedStacks::Among(all_runs)
            } else {
                WantedStacks::None
            },
        };
        let is_needed = !has_events || built_in != [BuiltIn::Nanoseconds];
        let counts = is_needed.then(|| count(session, name, &mut counter, &order)).transpose();
        if built_in.contains(&BuiltIn::Nanoseconds)
            && runs.start == 0
            && (counts.is_ok() || counter.obstacle.is_some())
        {
            doubtful.extend(counts.iter().flatten().flat_map(|counts| &counts.doubtful));
            doubtful.sort_unstable();
            let _progress = console::progress("Timing", name, None);
            times = Times::native(counter.time(runs.clone(), &doubtful)?);
        }
        counts
    });
    let mut counts = match counts {
        Err(error) if has_own_cost && wanted.only.is_empty() => {
            console::warn(format!(
                "{error:#}. Its steps are recorded, but not its instructions or allocations"
            ));
            None
        }
        counts => counts?,
    };
    if let Some(Counts { counted, tally: own_tally, chunks, .. }) = &mut counts {
        if counted.costs == [BuiltIn::Instructions]
            && built_in
                .iter()
                .any(|cost| (BuiltIn::Allocations..=BuiltIn::PeakBytes).contains(cost))
        {
            let unseen = format!(
                "the allocations of `{name}` cannot be seen: its allocator calls neither `malloc`, mimalloc nor jemalloc"
            );
            anyhow::ensure!(wanted.only.is_empty(), unseen);
            console::warn(unseen);
        }
        counted.costs.retain(|cost| built_in.contains(cost));
        if !has_events {
            tally = own_tally.clone();
            chunks.drain(..).try_for_each(take)?;
        }
    }
    Ok(Recorded { tally, stop, has_events, counts, times })
}

pub fn count(
    session: &Session,
    name: &str,
    counter: &mut Counter<'_>,
    order: &Order<'_>,
) -> Result<Counts> {
    let progress = console::progress("Counting", name, Some(order.runs.end - order.runs.start));
    counter.count(order, session.jobs, |runs| progress.set_position(runs))
}

/// Passes the batches to `take` in order, and shows progress meanwhile.
pub fn record(
    session: &Session,
    recorder: &Recorder<'_>,
    inputs: &Inputs,
    goal: &Goal,
    mut take: impl FnMut(Batch, &Tally) -> Result<ControlFlow<()>>,
) -> Result<(Tally, Stop)> {
    let name = &recorder.workload.name;
    let wanted = if let Goal::Runs(runs) = goal { Some(runs.end - runs.start) } else { None };
    let progress = console::progress("Sampling", name, wanted);
    recorder.record_all(inputs, goal, session.jobs, |batch, so_far| {
        let [timed_out, all_timed_out] =
            [&batch.tally, so_far].map(|tally| tally.ending(Outcome::TimedOut));
        if let (Some(&run), true) =
            (timed_out.first_runs.first(), timed_out.count == all_timed_out.count)
        {
            let (run, limit) = (run_name(Some(inputs), run), recorder.limits.timeout);
            progress.suspend(|| {
                console::note(format!("{run} was cut off after {limit:?}; `--timeout` sets that"))
            });
        }
        progress.set_position(so_far.runs);
        if wanted.is_none() {
            progress.set_message(format!("{name}: {}", counted(so_far.runs, "run")));
        }
        take(batch, so_far)
    })
}

fn nothing_is_traced(name: &str, inputs: &Inputs, tally: &Tally) -> anyhow::Error {
    if tally.ending(Outcome::Returned).count == 0
        && let Some(failure) = Failure::all(tally, Some(inputs)).first()
    {
        return anyhow!(
            "every run of `{name}` failed before it reached traced code, so fix that first: {failure}"
        );
    }
    anyhow!(
        "`{name}` reaches no traced code; mark the functions that it calls with `#[trace_locations]` \
         (a `const fn`, or a call inside `untraced`, is not traced)"
    )
}
