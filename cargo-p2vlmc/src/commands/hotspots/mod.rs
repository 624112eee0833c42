//! `hotspots`: where the steps go, and what the slowest runs do differently.

mod history;
mod show;

use super::stored::Stored;
use crate::arguments::number;

use crate::Status;
use crate::record::run_name;
use crate::session::Session;
use crate::source::{Line, Source};
use crate::store::Store;
use crate::timing::TimeReport;
use anyhow::{Result, ensure};
use history::Explained;
use p2vlmc_learner::{Cost, Observation, Profile, dependences};
use p2vlmc_traces::Function;
use serde::Serialize;
use std::ops::Range;

/// Text shows this many of each kind of thing. JSON has all the lines and functions.
const SHOWN: usize = 10;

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

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    Ok(session.each(session.stored(&store, arguments.name.as_deref())?, |name| {
        let stored = Stored::open(&store, &name)?;
        stored.warn_if_edited();
        let source = Source::of(&stored.sample.summary);
        session.print(&Hotspots::new(
            &store,
            &stored,
            &source,
            arguments.tail,
            arguments.per.as_deref(),
        )?)?;
        Ok(Status::Done)
    }))
}

#[derive(Serialize)]
pub struct Hotspots<'a> {
    workload: &'a str,
    runs: u64,
    /// The observed size that every figure is per unit of.
    per: Option<&'a str>,
    /// Runs with no such size above zero.
    runs_left_out: u64,
    pub mean_steps: f64,
    /// Hottest first, or with a tail, by their extra steps.
    pub lines: Vec<HotLine<'a>>,
    pub functions: Vec<HotFunction<'a>>,
    pub tail: Option<Tail>,
    pub history: Vec<Explained>,
    pub time: Option<TimeReport>,
    #[serde(skip)]
    source: &'a Source<'a>,
    #[serde(skip)]
    pub profile: Profile,
}

#[derive(Serialize)]
pub struct HotLine<'a> {
    #[serde(flatten)]
    pub line: Line<'a>,
    pub share: f64,
    #[serde(flatten)]
    pub in_tail: Option<InTail>,
}

#[derive(Clone, Copy, Serialize)]
pub struct InTail {
    tail_visits: f64,
    /// The mean in the tail, less the mean over all runs.
    pub extra_steps: f64,
}

#[derive(Serialize)]
pub struct HotFunction<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
    pub calls: f64,
    pub own_steps: f64,
    pub inclusive_steps: f64,
    /// With its callees: the mean in the tail, less the mean over all runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_steps: Option<f64>,
    #[serde(skip)]
    pub graph: &'a Function,
}

#[derive(Serialize)]
pub struct Tail {
    quantile: f64,
    pub runs: u64,
    pub mean_steps: f64,
    pub slowest: Vec<SlowRun>,
}

#[derive(Serialize)]
pub struct SlowRun {
    run: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    pub steps: u64,
    #[serde(skip)]
    pub name: String,
}

impl HotFunction<'_> {
    pub fn name(&self) -> String {
        format!("{} ({}:{})", self.graph.short_name(), self.file, self.line)
    }
}

impl<'a> Hotspots<'a> {
    pub fn new(
        store: &Store,
        stored: &'a Stored,
        source: &'a Source<'a>,
        tail: Option<f64>,
        per: Option<&'a str>,
    ) -> Result<Self> {
        let runs = stored.runs();
        let unit = per.map(|name| stored.observation(name)).transpose()?;
        // Each run's steps, and what one of them weighs: nothing if it has no size.
        let costs = runs.map(|run| match unit.map(|name| run.observation(name)) {
            None => (run.total(Cost::Steps), 1.0),
            Some(Some(&Observation::Number(size))) if size > 0.0 => {
                (run.total(Cost::Steps), 1.0 / size)
            }
            Some(_) => (run.total(Cost::Steps), 0.0),
        })?;
        let mut counted_runs: Vec<usize> =
            (0..costs.len()).filter(|&run| costs[run].1 > 0.0).collect();
        let included = counted_runs.len();
        ensure!(
            included > 0,
            "`--per` needs a number above zero, and no run of `{}` observed one",
            stored.name()
        );

        let slow_count = tail.map_or(0, |quantile| {
            ((1.0 - quantile) * included as f64 - 1e-6).ceil().max(1.0) as usize
        });
        let cost = |run: usize| costs[run].0 as f64 * costs[run].1;
        let slower = |a: &usize, b: &usize| cost(*b).total_cmp(&cost(*a)).then(a.cmp(b));
        counted_runs.select_nth_unstable_by(slow_count.saturating_sub(1), slower);
        let slow = &mut counted_runs[..slow_count];
        slow.sort_unstable_by(slower);
        let weigh = |run: u64| {
            let is_slow = slow.last().is_some_and(|last| slower(&(run as usize), last).is_le());
            let weight = costs[run as usize].1;
            [weight, if is_slow { weight } else { 0.0 }]
        };
        let [profile, in_tail] = Profile::weighted(&runs, weigh)?;
        let (profile, in_tail) = (profile.per(included as u64), in_tail.per(slow_count as u64));

        let slow_run = |&run: &usize| SlowRun {
            run: run as u64,
            file: stored.file_of(run as u64),
            steps: costs[run].0,
            name: run_name(stored.inputs(), run as u64),
        };
        let tail = tail.map(|quantile| Tail {
            quantile,
            runs: slow_count as u64,
            mean_steps: in_tail.steps(),
            slowest: slow.iter().take(SHOWN).map(slow_run).collect(),
        });

        let in_tail = tail.is_some().then_some(&in_tail);
        Ok(Self {
            workload: stored.name(),
            runs: included as u64,
            per,
            runs_left_out: (costs.len() - included) as u64,
            mean_steps: profile.steps(),
            lines: hot_lines(source, &profile, in_tail),
            functions: hot_functions(source, &profile, in_tail),
            tail,
            history: dependences(&runs, &profile)?
                .iter()
                .take(SHOWN)
                .map(|found| Explained::new(source, found))
                .collect(),
            time: TimeReport::new(store, stored, costs.iter().map(|cost| cost.0)),
            source,
            profile,
        })
    }

    /// The lines of a function's source, each with its figures if it has any.
    pub fn annotated(
        &self,
        function: &'a Function,
    ) -> impl Iterator<Item = (u32, &'a str, Option<&HotLine<'a>>)> {
        let lines: Vec<_> =
            self.lines.iter().filter(|hot| hot.line.file == function.file).collect();
        function.lines().map(move |number| {
            let hot = lines.iter().copied().find(|hot| hot.line.line == number);
            (number, self.source.text((&function.file, number)), hot)
        })
    }

    /// The functions that hold a good share of the tail's extra steps, with those, the largest first.
    pub fn behind_the_tail(&self) -> Vec<(&HotFunction<'a>, f64)> {
        let least =
            self.tail.as_ref().map_or(0.0, |tail| 0.05 * (tail.mean_steps - self.mean_steps));
        let extras = self.functions.iter().filter_map(|hot| Some((hot, hot.extra_steps?)));
        let mut found =
            Vec::from_iter(extras.filter(|found| found.1 > least.max(1e-9 * self.mean_steps)));
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.truncate(SHOWN);
        found
    }

    /// The functions whose source is worth showing, without those that lie inside another of them.
    pub fn outermost(&self, max_lines: u32) -> Vec<&HotFunction<'a>> {
        let span = |hot: &HotFunction<'a>| hot.graph.lines();
        let mut hottest: Vec<&HotFunction<'a>> = self.functions.iter().collect();
        hottest.sort_by(|a, b| b.own_steps.total_cmp(&a.own_steps));
        let (mut shown, mut lines): (Vec<&HotFunction<'a>>, u32) = (Vec::new(), 0);
        for hot in hottest {
            let holds = |outer: &&HotFunction<'a>| {
                outer.file == hot.file && span(outer).contains(&hot.line)
            };
            let outer = self
                .functions
                .iter()
                .filter(holds)
                .max_by_key(|outer| span(outer).len())
                .unwrap_or(hot);
            if lines < max_lines && !shown.iter().any(holds) {
                lines += span(outer).len() as u32;
                shown.push(outer);
            }
        }
        shown
    }
}

fn hot_lines<'a>(
    source: &Source<'a>,
    profile: &Profile,
    tail: Option<&Profile>,
) -> Vec<HotLine<'a>> {
    let (steps, slow_lines) = (profile.steps(), tail.map(|tail| source.lines(tail)));
    let hot = |(position, line): (_, Line<'a>)| {
        let in_tail = slow_lines.as_ref().map(|lines| {
            let (tail_visits, steps) =
                lines.get(&position).map_or((0.0, 0.0), |slow| (slow.mean_visits, slow.mean_steps));
            InTail { tail_visits, extra_steps: steps - line.mean_steps }
        });
        HotLine { share: line.mean_steps / steps, in_tail, line }
    };
    let mut lines: Vec<HotLine<'a>> = source.lines(profile).into_iter().map(hot).collect();
    let rank = |hot: &HotLine<'_>| hot.in_tail.map_or(hot.share, |tail| tail.extra_steps);
    lines.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    lines
}

fn hot_functions<'a>(
    source: &Source<'a>,
    profile: &Profile,
    tail: Option<&Profile>,
) -> Vec<HotFunction<'a>> {
    let hot = |(index, (function, symbols)): (usize, (Option<&'a Function>, Range<u32>))| {
        let (graph, visits) =
            (function?, &profile.visits[symbols.start as usize..symbols.end as usize]);
        let (function, file, line) = (&graph.path, &graph.file, graph.blocks[0].line);
        let (own_steps, inclusive_steps) = (visits.iter().sum(), profile.inclusive[index]);
        (inclusive_steps > 0.0).then_some(HotFunction {
            function,
            file,
            line,
            calls: visits[0],
            own_steps,
            inclusive_steps,
            extra_steps: tail.map(|tail| tail.inclusive[index] - inclusive_steps),
            graph,
        })
    };
    let mut functions: Vec<_> = source.graphs().into_iter().enumerate().filter_map(hot).collect();
    functions.sort_by(|a, b| b.inclusive_steps.total_cmp(&a.inclusive_steps));
    functions
}
