//! Where the steps go, and what the slowest runs do differently. It is counted from the runs.

use crate::Error;
use crate::far_tail::FarRuns;
use crate::source::{Line, Source};
use crate::timing::{TimeReport, Times};
use p2vlmc_learner::{Cost, Dependence, Observation, Profile, Runs, dependences};
use p2vlmc_traces::{Function, FunctionId, ObservationId, Sample, Symbol};
use serde::Serialize;

/// Lists of runs, of dependences and of the tail's functions end after this many.
const LISTED: usize = 10;
/// A function is behind the tail if it has this share of the tail's extra steps.
const LEAST_SHARE_OF_EXTRA: f64 = 0.05;

/// A profile of a sample. Its figures are means over the runs, or per unit of an observed size.
#[derive(Serialize)]
pub struct Hotspots<'a> {
    /// How many runs are counted.
    pub runs: u64,
    /// How many are not, since they observed no size above zero.
    pub runs_left_out: u64,
    /// The steps of a run.
    pub mean_steps: f64,
    /// Hottest first, or with a tail, by their extra steps.
    #[serde(skip)]
    pub lines: Vec<HotLine<'a>>,
    /// By their steps with their callees.
    pub functions: Vec<HotFunction<'a>>,
    /// The slowest runs, if they were asked for.
    pub tail: Option<Tail>,
    /// The branches that an earlier one foretells best.
    #[serde(skip)]
    pub history: Vec<Dependence>,
    /// How well steps explain the time, if the runs were timed.
    pub time: Option<TimeReport>,
    /// The code that all this is of.
    #[serde(skip)]
    pub source: Source<'a>,
    /// The visits of each block and edge.
    #[serde(skip)]
    pub profile: Profile,
}

/// A line, and its part in the steps.
#[derive(Serialize)]
pub struct HotLine<'a> {
    /// What all the runs did there.
    #[serde(flatten)]
    pub line: Line<'a>,
    /// Its share of all steps.
    pub share: f64,
    /// What the slowest runs did there.
    #[serde(flatten)]
    pub in_tail: Option<InTail>,
}

/// What the slowest runs did on a line.
#[derive(Clone, Copy, Serialize)]
pub struct InTail {
    /// Their visits.
    pub tail_visits: f64,
    /// Their steps, less those of all runs.
    pub extra_steps: f64,
}

/// A function, and its part in the steps.
#[derive(Serialize)]
pub struct HotFunction<'a> {
    /// Its path.
    pub function: &'a str,
    /// Its file.
    pub file: &'a str,
    /// The line where it starts.
    pub line: u32,
    /// How often it is entered.
    pub calls: f64,
    /// The visits of its own blocks.
    pub own_steps: f64,
    /// Those, and its callees'.
    pub inclusive_steps: f64,
    /// With its callees: the steps of the slowest runs, less those of all runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_steps: Option<f64>,
    /// Its blocks.
    #[serde(skip)]
    pub graph: &'a Function,
}

/// The runs above a quantile of the steps.
#[derive(Serialize)]
pub struct Tail {
    /// That quantile.
    pub quantile: f64,
    /// How many they are.
    pub runs: u64,
    /// Their steps.
    pub mean_steps: f64,
    /// Whether they are weighted runs from a search, and not the sample's.
    pub is_searched: bool,
    /// The slowest few, in order.
    pub slowest: Vec<SlowRun>,
}

/// One of the slowest runs.
#[derive(Serialize)]
pub struct SlowRun {
    /// Its number.
    pub run: u64,
    /// Its file, in a corpus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its total.
    pub steps: u64,
}

impl<'a> Hotspots<'a> {
    /// With `tail`, also profiles the runs above that quantile. With `unit`, counts steps per unit of
    /// that observed size, and is `None` if no run observed one above zero.
    pub fn new(
        sample: &'a Sample,
        times: Option<&Times>,
        tail: Option<f64>,
        unit: Option<ObservationId>,
    ) -> Result<Option<Self>, Error> {
        let (runs, source) =
            (Runs::new(&sample.summary.program, &sample.chunks), Source::of(&sample.summary));
        let inputs = sample.summary.origin.as_ref().map(|origin| &origin.inputs);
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
        if included == 0 {
            return Ok(None);
        }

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
            file: inputs.and_then(|inputs| inputs.file_of(run as u64)).map(str::to_owned),
            steps: costs[run].0,
        };
        let tail = tail.map(|quantile| Tail {
            quantile,
            runs: slow_count as u64,
            mean_steps: in_tail.steps(),
            is_searched: false,
            slowest: slow.iter().take(LISTED).map(slow_run).collect(),
        });

        let in_tail = tail.is_some().then_some(&in_tail);
        let mut history = dependences(&runs, &profile)?;
        history.truncate(LISTED);
        Ok(Some(Self {
            runs: included as u64,
            runs_left_out: (costs.len() - included) as u64,
            mean_steps: profile.steps(),
            lines: hot_lines(&source, &profile, in_tail),
            functions: hot_functions(&source, &profile, in_tail),
            tail,
            history,
            time: times
                .and_then(|times| TimeReport::new(times, inputs, costs.iter().map(|cost| cost.0))),
            source,
            profile,
        }))
    }

    /// Takes its tail from a search, in place of the sample's few slowest runs.
    pub fn look_into(&mut self, far: &FarRuns<'_>, quantile: f64) -> Result<(), Error> {
        let runs = Runs::new(&far.sample.summary.program, &far.sample.chunks);
        let [in_tail] = Profile::weighted(&runs, |run| {
            [far.weights.get(run as usize).copied().unwrap_or(0.0)]
        })?;
        self.lines = hot_lines(&self.source, &self.profile, Some(&in_tail));
        self.functions = hot_functions(&self.source, &self.profile, Some(&in_tail));
        self.tail = Some(Tail {
            quantile,
            runs: far.count(),
            mean_steps: in_tail.steps(),
            is_searched: true,
            slowest: Vec::new(),
        });
        Ok(())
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
        let least = self
            .tail
            .as_ref()
            .map_or(0.0, |tail| LEAST_SHARE_OF_EXTRA * (tail.mean_steps - self.mean_steps));
        let extras = self.functions.iter().filter_map(|hot| Some((hot, hot.extra_steps?)));
        let mut found =
            Vec::from_iter(extras.filter(|found| found.1 > least.max(1e-9 * self.mean_steps)));
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.truncate(LISTED);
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
    let mut all = source.lines(profile);
    // A searched run may enter a function that no run of the sample did.
    for (position, line) in slow_lines.iter().flatten() {
        all.entry(*position).or_insert_with(|| Line {
            mean_visits: 0.0,
            mean_steps: 0.0,
            branches: Vec::new(),
            ..line.clone()
        });
    }
    let mut lines: Vec<HotLine<'a>> = all.into_iter().map(hot).collect();
    let rank = |hot: &HotLine<'_>| hot.in_tail.map_or(hot.share, |tail| tail.extra_steps);
    lines.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    lines
}

fn hot_functions<'a>(
    source: &Source<'a>,
    profile: &Profile,
    tail: Option<&Profile>,
) -> Vec<HotFunction<'a>> {
    let hot = |(index, (function, symbols)): (FunctionId, (Option<&'a Function>, Vec<Symbol>))| {
        let (graph, visits) =
            (function?, Vec::from_iter(symbols.iter().map(|&symbol| profile.visits(symbol))));
        let (function, file, line) = (&graph.path, &graph.file, graph.blocks[0].line);
        let (own_steps, inclusive_steps) = (visits.iter().sum(), profile.inclusive(index));
        (inclusive_steps + tail.map_or(0.0, |tail| tail.inclusive(index)) > 0.0).then_some(
            HotFunction {
                function,
                file,
                line,
                calls: visits[0],
                own_steps,
                inclusive_steps,
                extra_steps: tail.map(|tail| tail.inclusive(index) - inclusive_steps),
                graph,
            },
        )
    };
    let ids = FunctionId::first(source.program.functions.len());
    let mut functions = Vec::from_iter(ids.zip(source.graphs()).filter_map(hot));
    functions.sort_by(|a, b| b.inclusive_steps.total_cmp(&a.inclusive_steps));
    functions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, sample};

    #[test]
    fn the_tail_blames_another_line_than_the_mean() {
        let toy =
            |run: u64| Toy { rarely: if run % 100 == 42 { 300 } else { 0 }, ..Toy::looping(16) };
        let sample = sample((0..1000).map(toy));
        let all = Hotspots::new(&sample, None, None, None).unwrap().unwrap();
        assert_eq!((all.lines[0].line.text, all.lines[0].share), ("often();", 0.8));

        let slow = Hotspots::new(&sample, None, Some(0.99), None).unwrap().unwrap();
        assert_eq!(
            (slow.lines[0].line.text, slow.lines[0].in_tail.unwrap().extra_steps),
            ("rarely();", 297.0)
        );
        assert_eq!(slow.tail.unwrap().slowest[0].run, 42);
    }

    #[test]
    fn steps_per_unit_leave_out_runs_with_no_size() {
        let per_unit = |sizes: &[Option<f64>]| {
            let sample = sample(sizes.iter().map(|&size| Toy { size, ..Toy::looping(19) }));
            let hotspots = Hotspots::new(&sample, None, None, Some(ObservationId::new(0))).unwrap();
            hotspots.map(|found| (found.mean_steps, found.runs_left_out))
        };
        assert_eq!(per_unit(&[Some(2.0), Some(4.0), Some(0.0), None]), Some((7.5, 2)));
        assert_eq!(per_unit(&[Some(0.0), None]), None);
    }
}
