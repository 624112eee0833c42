//! Measures stored runs.

use crate::{Definitions, Error, Meter, Property, Reading};
use p2vlmc_monitor::{Network, Options, Table};
use p2vlmc_traces::{Alphabet, Chunk, Part, Program};
use std::ops::ControlFlow;

/// Where a stored run has got to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The step at this position among those asked for.
    Stop(usize),
    /// Its end.
    End,
}

/// Feeds a chunk's runs to a meter, and calls `visit` with a run's number at each stage.
///
/// `stops` gives the steps to stop at for a run's number, ascending, or `None` to pass it over.
pub fn replay<'a, T: AsMut<Meter>>(
    chunk: &Chunk,
    alphabet: &Alphabet,
    owner: &mut T,
    stops: impl Fn(u64) -> Option<&'a [u64]>,
    mut visit: impl FnMut(&mut T, u64, Stage),
) -> Result<(), Error> {
    let counters = owner.as_mut().counters_by_symbol();
    let (mut run, mut passed) = (chunk.runs.start, 0);
    let mut own_stops = stops(run);
    owner.as_mut().reset();
    let _ = chunk.read(alphabet, |events| {
        for part in events {
            match (part, own_stops) {
                (Part::Plain(mut plain), Some(stops)) => {
                    while !plain.is_empty() {
                        let (meter, stop) =
                            (owner.as_mut(), stops.get(passed).copied().unwrap_or(u64::MAX));
                        let taken;
                        (taken, plain) =
                            plain.split_at((plain.len() as u64).min(stop - meter.steps()) as usize);
                        meter.count(taken, &counters);
                        if meter.steps() == stop {
                            visit(owner, run, Stage::Stop(passed));
                            passed += 1;
                        }
                    }
                }
                (Part::Valued(symbol, value), Some(_)) => owner.as_mut().note(symbol, value),
                (Part::Plain(_) | Part::Valued(..), None) => {}
                (Part::End(outcome), _) => {
                    if own_stops.is_some() {
                        owner.as_mut().finish(outcome);
                        visit(owner, run, Stage::End);
                        owner.as_mut().reset();
                    }
                    (run, passed, own_stops) = (run + 1, 0, stops(run + 1));
                }
            }
        }
        ControlFlow::<()>::Continue(())
    })?;
    Ok(())
}

impl AsMut<Meter> for Meter {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl AsMut<Meter> for crate::Tracker {
    fn as_mut(&mut self) -> &mut Meter {
        &mut self.meter
    }
}

impl std::fmt::Display for Reading {
    /// As a cell of a table.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown => Ok(()),
            Self::AtLeast(least) => write!(f, ">={least}"),
            Self::Number(f64::INFINITY) => f.write_str(p2vlmc_monitor::NEVER),
            Self::Number(number) => number.fmt(f),
            Self::Label(label) => f.write_str(label),
        }
    }
}

/// The network that `net learn` would make of the table of some runs, which `keep` picks by number.
pub fn learn(
    definitions: &Definitions,
    program: &Program,
    chunks: &[Chunk],
    keep: impl Fn(u64) -> bool,
) -> Result<Network, Error> {
    let (mut meter, alphabet) = (Meter::new(definitions, program)?, program.alphabet());
    let mut columns = vec![Vec::new(); definitions.properties.len()];
    for chunk in chunks {
        replay(
            chunk,
            &alphabet,
            &mut meter,
            |run| keep(run).then_some(&[]),
            |meter, _, _| {
                columns.iter_mut().zip(meter.readings()).for_each(|(column, new)| column.push(new));
            },
        )?;
    }
    network_of(definitions, columns.iter().map(Vec::as_slice))
}

pub(crate) fn network_of<'a>(
    definitions: &Definitions,
    columns: impl Iterator<Item = &'a [Reading]>,
) -> Result<Network, Error> {
    let mut table = Table::new();
    for (property @ Property { name, .. }, column) in definitions.properties.iter().zip(columns) {
        let number =
            |reading: &Reading| if let Reading::Number(x) = reading { *x } else { f64::NAN };
        let label = |reading: &'a Reading| {
            if let Reading::Label(label) = reading { Some(label.as_str()) } else { None }
        };
        match property.has_labels() {
            true => table.push_labels(name, column.iter().map(label))?,
            false => table.push_numbers(name, column.iter().map(number))?,
        }
    }
    Ok(p2vlmc_monitor::learn(
        &table,
        &Options { local_models: false, ..definitions.options(&table) },
    )?
    .network)
}

impl Definitions {
    /// How to learn from a table that has some of these columns, as they were tried.
    pub fn options(&self, table: &Table) -> Options {
        let has = |name: &str| table.names().any(|column| column == name);
        let present = || self.properties.iter().filter(|property| has(&property.name));
        let parents = || present().filter_map(|own| Some((own.name.clone(), own.as_parent?)));
        Options {
            late: present()
                .filter(|own| own.is_late())
                .map(|own| own.name.clone())
                .chain(self.built_in.iter().filter(|name| has(name)).cloned())
                .collect(),
            required: parents()
                .filter(|_| has("steps"))
                .map(|own| (own.0, "steps".to_owned()))
                .collect(),
            bins_of: parents().collect(),
            ..Options::default()
        }
    }
}
