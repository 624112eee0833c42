//! `automata sample`: a table for `net learn`, or one run's observations for `net watch`.

use super::{Subject, push_number, quoted};
use crate::console::{self, count, counted};
use crate::output::write_output;
use crate::session::Session;
use crate::status::Status;
use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use p2vlmc_automata::{Cell, Model, Property, Sampler};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The cells that one thread turns into text at a time.
const CELLS_AT_ONCE: usize = 4096;

#[derive(Args)]
#[command(
    after_help = "With no property named, it takes every process that only receives, and the \
    time at which each other process first reaches each named location."
)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// The number of rows
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    #[arg(required_unless_present = "events", requires = "output")]
    runs: Option<u64>,
    /// The time at which each run ends
    #[arg(long, value_name = "T", value_parser = time)]
    until: f64,
    /// The location that this process ends in
    #[arg(long, value_name = "PROCESS")]
    monitor: Vec<String>,
    /// The first time at which this holds, or `never`
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    time: Vec<String>,
    /// For how long this holds
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    duration: Vec<String>,
    /// The last value of this
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    value: Vec<String>,
    /// Instead of a table, write this run as the lines that `net watch` reads
    #[arg(long, value_name = "RUN", conflicts_with = "runs")]
    events: Option<u64>,
    /// Where to write [default for --events: stdout]
    #[arg(long, short, value_name = "FILE.csv")]
    output: Option<PathBuf>,
}

fn time(text: &str) -> Result<f64> {
    let time: f64 = text.parse()?;
    ensure!(time >= 0.0 && time.is_finite(), "expected a time from 0 on");
    Ok(time)
}

impl Arguments {
    fn properties(&self, model: &Model) -> Result<Vec<Property>> {
        let kinds = [Property::Monitor, Property::Time, Property::Duration, Property::Value];
        let named = [&self.monitor, &self.time, &self.duration, &self.value].into_iter().zip(kinds);
        let named: Vec<_> = named
            .flat_map(|(texts, kind)| texts.iter().map(move |text| kind(text.trim().into())))
            .collect();
        let properties = if named.is_empty() { model.default_properties() } else { named };
        ensure!(
            !properties.is_empty(),
            "the model has no monitor and no named location to reach; choose with `--time`, `--duration` or `--value`"
        );
        Ok(properties)
    }
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let (model, output) = (arguments.subject.load()?, arguments.output.as_deref());
    let properties = arguments.properties(&model)?;
    let settings = arguments.subject.settings(model.settings());
    let sampler = model.sampler(&properties, arguments.until, &settings)?;
    let columns: Vec<String> = properties.iter().map(Property::to_string).collect();
    if let Some(run) = arguments.events {
        write_output(output, |output| write_events(&sampler, &columns, run, output))?;
        super::note_unfollowed_curves(&model);
        return Ok(Status::Done);
    }

    let (runs, width) = (arguments.runs.unwrap_or_default(), columns.len());
    let progress =
        console::progress("Sampling", &arguments.subject.model.display().to_string(), Some(runs));
    let mut totals = Default::default();
    write_output(output, |output| {
        writeln!(output, "{}", quoted(&columns)?)?;
        totals = sampler.rows(runs, |cells| -> Result<()> {
            let parts = cells.par_chunks(CELLS_AT_ONCE.next_multiple_of(width));
            for text in parts.map(|cells| lines(cells, width)).collect::<Vec<_>>() {
                output.write_all(&text)?;
            }
            progress.inc((cells.len() / width) as u64);
            Ok(())
        })?;
        Ok(())
    })?;
    drop(progress);
    super::note_unfollowed_curves(&model);
    let (steps, still_going, until) = (totals.steps, totals.still_going, arguments.until);
    session.print(&Sampled { runs, steps, still_going, until, columns, output })?;
    Ok(Status::Done)
}

fn lines(cells: &[Cell], width: usize) -> Vec<u8> {
    let mut text = Vec::with_capacity(20 * cells.len());
    for row in cells.chunks(width) {
        for (index, cell) in row.iter().enumerate() {
            match *cell {
                Cell::Location(name) => text.extend_from_slice(name.as_bytes()),
                Cell::Number(number) => push_number(&mut text, number),
                Cell::Never => text.extend_from_slice(b"never"),
            }
            text.push(if index + 1 < width { b',' } else { b'\n' });
        }
    }
    text
}

/// A line for each instant at which something became known.
fn write_events(
    sampler: &Sampler,
    columns: &[String],
    run: u64,
    output: &mut dyn Write,
) -> Result<()> {
    for events in sampler.timeline(run)?.chunk_by(|a, b| a.now == b.now) {
        let observed = events.iter().map(|event| {
            let value = match event.cell {
                Cell::Location(name) => json!(name),
                Cell::Number(number) => json!(number),
                Cell::Never => json!("never"),
            };
            (columns[event.column].clone(), value)
        });
        let observed: Map<String, Value> = observed.collect();
        writeln!(output, "{}", json!({ "observe": observed, "now": events[0].now }))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Sampled<'a> {
    runs: u64,
    steps: u64,
    still_going: u64,
    until: f64,
    columns: Vec<String>,
    #[serde(skip)]
    output: Option<&'a Path>,
}

impl fmt::Display for Sampled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (runs, columns) =
            (counted(self.runs, "run"), counted(self.columns.len() as u64, "column"));
        write!(f, "{}: {runs}, {columns}", self.output.unwrap_or("-".as_ref()).display())?;
        match self.still_going {
            0 => write!(f, "\n  no run was still going at time {}", self.until),
            going => write!(
                f,
                "\n  {} still going at time {}, and cut off there",
                count(going),
                self.until
            ),
        }
    }
}
