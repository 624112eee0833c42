//! A table with a row for each run and a column for each property.

use crate::code::Expr;
use crate::compile::Compiler;
use crate::error::{Error, Fallible, Result, Site};
use crate::machine::{Line, tidy};
use crate::network::Network;
use crate::runs::Runs;
use crate::simulator::{Bound, Experiment, Interest, Observer, Simulator, Watch};
use crate::syntax::{Parser, parse};
use crate::{Model, Settings};
use foldhash::HashSet;
use std::fmt;
use std::ops::ControlFlow;

/// The cells in a batch of rows.
const BATCH_CELLS: usize = 1 << 16;

/// Something that each run has one of. It is displayed as its column's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    /// The location that a process ends in.
    Monitor(String),
    /// The first time at which an expression holds.
    Time(String),
    /// For how long an expression holds, in all.
    Duration(String),
    /// An expression's last value.
    Value(String),
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Monitor(process) => f.write_str(process),
            Self::Time(expression) => write!(f, "time({expression})"),
            Self::Duration(expression) => write!(f, "duration({expression})"),
            Self::Value(expression) => write!(f, "value({expression})"),
        }
    }
}

/// A property's value in one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A monitor's location. An unnamed one is `_` and its id.
    Location(&'a str),
    /// A time, a duration or a value. A boolean is 0 or 1.
    Number(f64),
    /// The expression of a time did not hold before the bound.
    Never,
}

/// The moment at which a property of a run became known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    /// The time in the run.
    pub now: f64,
    /// The index of the property.
    pub column: usize,
    /// Its value.
    pub cell: Cell<'a>,
}

/// What a sample's runs did, together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// The steps of all runs.
    pub steps: u64,
    /// The runs in which some process could still have acted at the bound.
    pub still_going: u64,
}

/// Makes the rows of a model's runs. See [`Model::sampler`].
pub struct Sampler<'a> {
    network: &'a Network,
    compiler: Compiler,
    settings: Settings,
    bound: Bound,
    columns: Vec<Column>,
    watches: Vec<Watch>,
    /// How many of the watches a row needs. The rest only tell when a monitor became known.
    row_watches: usize,
    /// For each watch, whether it is needed after it first holds.
    lasts: Vec<bool>,
}

enum Column {
    /// A process, and among the watches after a row's, the one that holds once it can move no more.
    Monitor(usize, usize),
    Time(usize),
    Duration(usize),
    Value(Expr),
}

impl Model {
    /// Each monitor, which is a process that only receives, and the time at which each other process
    /// first reaches each of its named locations but the initial one.
    pub fn default_properties(&self) -> Vec<Property> {
        let (monitors, others): (Vec<_>, Vec<_>) =
            self.network.processes.iter().partition(|process| process.is_monitor);
        let times = others.into_iter().flat_map(|process| {
            let later = process.locations.clone().filter(|&index| index != process.initial);
            let named = later
                .map(|index| &self.network.locations[index])
                .filter(|location| location.is_named);
            named.map(|location| Property::Time(format!("{}.{}", process.name, location.name)))
        });
        monitors
            .into_iter()
            .map(|process| Property::Monitor(process.name.clone()))
            .chain(times)
            .collect()
    }

    /// Prepares to sample these properties, from runs that end at the time `until`.
    pub fn sampler(
        &self,
        properties: &[Property],
        until: f64,
        settings: &Settings,
    ) -> Result<Sampler<'_>> {
        settings.validate()?;
        if !(0.0..f64::INFINITY).contains(&until) {
            return Err(Error::new(format!("runs cannot end at the time {until}")));
        }
        let mut sampler = Sampler {
            network: &self.network,
            compiler: self.compiler.clone(),
            settings: *settings,
            bound: Bound::Time(until),
            columns: Vec::new(),
            watches: Vec::new(),
            row_watches: 0,
            lasts: Vec::new(),
        };
        let (mut seen, mut at_rest) = (HashSet::default(), Vec::new());
        for property in properties {
            if !seen.insert(property) {
                return Err(Error::new(format!("`{property}` is asked for twice")));
            }
            let column = match property {
                Property::Monitor(name) => {
                    let process = process_named(&self.network, name)?;
                    at_rest.push(is_at_rest(&self.network, process));
                    Column::Monitor(process, at_rest.len() - 1)
                }
                Property::Time(text) | Property::Duration(text) | Property::Value(text) => sampler
                    .measure(property, text)
                    .map_err(|fault| sampler.compiler.sources.explain(fault))?,
            };
            sampler.columns.push(column);
        }
        sampler.row_watches = sampler.watches.len();
        for watch in at_rest {
            sampler.watch(watch, false);
        }
        Ok(sampler)
    }
}

fn process_named(Network { processes, .. }: &Network, name: &str) -> Result<usize> {
    let bare: String = name.split_whitespace().collect();
    processes.iter().position(|process| process.name == bare).ok_or_else(|| {
        let names: Vec<_> =
            processes.iter().take(30).map(|process| format!("`{}`", process.name)).collect();
        Error::new(format!("there is no process `{name}`; choose from {}", names.join(", ")))
    })
}

/// Holds when a process is in a location with no edge.
fn is_at_rest(network: &Network, process: usize) -> Watch {
    let own = &network.locations[network.processes[process].locations.clone()];
    let ends =
        own.iter().filter(|location| location.inputs.is_empty() && location.outputs.is_empty());
    let expr = Expr::Any(ends.map(|location| Expr::Cell(location.cell)).collect());
    Watch { expr, site: Site::default(), interest: Interest::Truth }
}

impl Sampler<'_> {
    fn watch(&mut self, watch: Watch, lasts: bool) -> usize {
        self.watches.push(watch);
        self.lasts.push(lasts);
        self.watches.len() - 1
    }

    fn measure(&mut self, property: &Property, text: &str) -> Fallible<Column> {
        let text = self.compiler.sources.add(&format!("the property `{property}`"), text, None);
        let node = parse(&text, Parser::expression)?;
        if let Property::Value(_) = property {
            return self.compiler.number(&node).map(Column::Value);
        }
        let watch = Watch::truth(&mut self.compiler, &node)?;
        Ok(match property {
            Property::Time(_) => Column::Time(self.watch(watch, false)),
            _ => Column::Duration(self.watch(watch, true)),
        })
    }

    /// With only the first of the watches.
    fn start(&self, watches: usize) -> (Simulator<'_>, Stopwatches<'_>) {
        let Self { network, compiler, bound, settings, .. } = self;
        let experiment =
            Experiment::new(network, compiler, &self.watches[..watches], bound, settings);
        (Simulator::new(experiment), Stopwatches::new(&self.lasts))
    }

    /// Runs on every core, and gives `take` whole rows, laid end to end, in the order of the runs.
    pub fn rows<E: From<Error>>(
        &self,
        runs: u64,
        mut take: impl FnMut(&[Cell]) -> std::result::Result<(), E>,
    ) -> std::result::Result<Totals, E> {
        let mut taken = Ok(());
        let totals = self.batches(runs, &mut |cells| {
            taken = take(cells);
            if taken.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        taken.map(|()| totals)
    }

    /// Not generic, so that the simulator is compiled once, with this crate's optimisation.
    fn batches(
        &self,
        runs: u64,
        take: &mut dyn FnMut(&[Cell]) -> ControlFlow<()>,
    ) -> Result<Totals> {
        let (width, mut totals) = (self.columns.len().max(1), Totals::default());
        Runs { count: runs, batch: BATCH_CELLS.div_ceil(width) as u64 }.in_batches(
            || self.start(self.row_watches),
            |(simulator, stopwatches), run, (cells, own): &mut (Vec<Cell>, Totals)| {
                self.row(simulator, stopwatches, run, |_, cell| cells.push(cell))?;
                own.steps += simulator.steps;
                own.still_going += u64::from(simulator.is_going());
                Ok(())
            },
            |(cells, own)| {
                totals.steps += std::mem::take(&mut own.steps);
                totals.still_going += std::mem::take(&mut own.still_going);
                // An error may have left part of a row.
                let flow = take(&cells[..cells.len() / width * width]);
                cells.clear();
                Ok(flow)
            },
        )?;
        Ok(totals)
    }

    /// The properties of one run, in the order in which they became known.
    ///
    /// A time is known when it comes, a monitor when it can move no more, and a duration when its
    /// expression has held for the last time. The rest is known at the bound.
    pub fn timeline(&self, run: u64) -> Result<Vec<Event<'_>>> {
        let (mut simulator, mut stopwatches) = self.start(self.watches.len());
        let mut events = Vec::new();
        self.row(&mut simulator, &mut stopwatches, run, |now, cell| {
            events.push(Event { now: tidy(now, now), column: events.len(), cell });
        })?;
        events.sort_by(|a, b| a.now.total_cmp(&b.now));
        Ok(events)
    }

    /// Gives each cell of a run, with the time at which it was known.
    fn row<'s>(
        &self,
        simulator: &mut Simulator<'s>,
        stopwatches: &mut Stopwatches,
        run: u64,
        mut give: impl FnMut(f64, Cell<'s>),
    ) -> Result<()> {
        stopwatches.watches.fill(Stopwatch::default());
        simulator.run(run, stopwatches)?;
        let end = simulator.machine.now;
        for column in &self.columns {
            let (known, cell) = match *column {
                Column::Monitor(process, watch) => (
                    stopwatches.watches[self.row_watches + watch].since,
                    Cell::Location(&simulator.locations[process].name),
                ),
                Column::Time(watch) => {
                    let time = stopwatches.watches[watch].since;
                    (time, time.map_or(Cell::Never, |time| Cell::Number(tidy(time, time))))
                }
                Column::Duration(watch) => match stopwatches.watches[watch] {
                    Stopwatch { since: Some(since), total, .. } => {
                        (None, Cell::Number(tidy(total + (end - since), end)))
                    }
                    Stopwatch { stopped, total, .. } => {
                        (stopped, Cell::Number(tidy(total, stopped.unwrap_or(0.0))))
                    }
                },
                Column::Value(ref expr) => (None, Cell::Number(simulator.look(expr, run)? + 0.0)),
            };
            give(known.unwrap_or(end), cell);
        }
        Ok(())
    }
}

struct Stopwatches<'a> {
    watches: Vec<Stopwatch>,
    lasts: &'a [bool],
}

#[derive(Clone, Copy, Default)]
struct Stopwatch {
    /// When its expression began to hold, if it holds now.
    since: Option<f64>,
    /// When it last ceased to.
    stopped: Option<f64>,
    total: f64,
}

impl<'a> Stopwatches<'a> {
    fn new(lasts: &'a [bool]) -> Self {
        Self { watches: vec![Stopwatch::default(); lasts.len()], lasts }
    }
}

impl Observer for Stopwatches<'_> {
    #[inline]
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool {
        let (stopwatch, holds) = (&mut self.watches[watch], line.holds());
        if holds {
            stopwatch.since.get_or_insert(now);
        } else if let Some(since) = stopwatch.since.take() {
            (stopwatch.stopped, stopwatch.total) = (Some(now), stopwatch.total + (now - since));
        }
        !holds || self.lasts[watch]
    }

    #[inline]
    fn is_done(&mut self, _: f64) -> bool {
        false
    }
}
