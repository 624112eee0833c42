//! `properties`: a row for each run, to learn a Bayesian network from.

use crate::console::{self, counted, real};
use crate::output::{self, write_output};
use crate::session::Session;
use crate::status::Status;
use crate::stored::Stored;
use anyhow::Result;
use p2vlmc_forecast::{Chosen, Definitions, Effort, Measure, Meter, Property, choose, replay};
use p2vlmc_traces::{BuiltIn, Counted};
use rayon::prelude::*;
use serde::Serialize;
use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: the only one]
    name: Option<String>,
    /// The table. Its columns' definitions go beside it, in FILE.properties.json
    #[arg(short, long, value_name = "FILE.csv")]
    output: PathBuf,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let (store, table) = (session.store()?, &arguments.output);
    let stored = Stored::one(session, &store, arguments.name.as_deref())?;
    stored.warn_if_edited();

    let progress = console::progress("Choosing", stored.name(), None);
    let Chosen { mut definitions, loss, gains, unfit } =
        choose(&stored.sample.summary, &stored.sample.chunks, Effort::FULL)?;
    // Time is left out, so that the seed fixes the table.
    let is_free =
        |cost: &BuiltIn| !definitions.properties.iter().any(|own| own.name == cost.name());
    let built_in = Vec::from_iter(
        stored.sample.summary.counted.iter().flat_map(|own| own.costs.clone()).filter(is_free),
    );
    definitions.built_in = built_in.iter().map(|cost| cost.name().to_owned()).collect();
    let beside = (!output::is_stream(table)).then(|| table.with_extension("properties.json"));
    write_output(Some(table), |output| {
        write_rows(&stored, &definitions, &built_in, output)?;
        let Some(beside) = &beside else { return Ok(()) };
        // Before the table takes its name, so that a failure leaves the old pair.
        write_output(Some(beside), |output| Ok(serde_json::to_writer(output, &definitions)?))
    })?;
    drop(progress);
    for name in unfit {
        let is_own = |own: &Property| matches!(&own.measure, Measure::Observation { name: own, .. } if *own == name);
        let loss = if definitions.properties.iter().any(is_own) {
            "has empty cells"
        } else {
            "is left out"
        };
        console::note(format!(
            "the observation `{name}` {loss}: a network takes numbers within ±1e150, or up to 500 labels"
        ));
    }
    let columns: Vec<String> = definitions.properties.into_iter().map(|own| own.name).collect();
    let found = columns[columns.len() - gains.len()..].iter().cloned().zip(gains);
    session.print(&Written {
        workload: definitions.workload,
        runs: stored.sample.summary.tally.runs,
        table: table.clone(),
        definitions: beside,
        checkpoints: definitions.checkpoints,
        log_loss: loss,
        found: found.map(|(name, gain)| Found { name, gain }).collect(),
        columns: [&columns[..], &definitions.built_in].concat(),
    })?;
    Ok(Status::Done)
}

fn write_rows(
    stored: &Stored,
    definitions: &Definitions,
    built_in: &[BuiltIn],
    output: &mut dyn Write,
) -> Result<()> {
    let (meter, alphabet) =
        (Meter::new(definitions, stored.program())?, stored.program().alphabet());
    let mut heading = csv::Writer::from_writer(output);
    heading.write_record(
        definitions.properties.iter().map(|own| &own.name).chain(&definitions.built_in),
    )?;
    let counts =
        stored.sample.summary.counted.as_ref().map(Counted::rows).transpose()?.unwrap_or_default();
    let output = heading.into_inner().map_err(|error| error.into_error())?;
    let rows = |chunk| {
        let (mut rows, mut cell) = (csv::Writer::from_writer(Vec::new()), String::new());
        replay(
            chunk,
            &alphabet,
            &mut meter.clone(),
            |_| Some(&[]),
            |meter, run, _| {
                // Writing to memory cannot fail.
                for reading in meter.readings() {
                    cell.clear();
                    let _ = write!(cell, "{reading}");
                    let _ = rows.write_field(&cell);
                }
                for &cost in built_in {
                    let _ = rows.write_field(counts[run as usize].total(cost).to_string());
                }
                let _ = rows.write_record(None::<&[u8]>);
            },
        )?;
        Ok(rows.into_inner()?)
    };
    for chunks in stored.sample.chunks.chunks(4 * rayon::current_num_threads()) {
        let parts: Vec<Vec<u8>> = chunks.par_iter().map(rows).collect::<Result<_>>()?;
        parts.iter().try_for_each(|part| output.write_all(part))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Written {
    workload: String,
    runs: u64,
    table: PathBuf,
    /// A table that goes to a pipe has no place for them.
    definitions: Option<PathBuf>,
    columns: Vec<String>,
    checkpoints: Vec<u64>,
    /// Of held-out runs at the checkpoints, in nats, without the properties that were found.
    log_loss: f64,
    found: Vec<Found>,
}

#[derive(Serialize)]
struct Found {
    name: String,
    /// How much it lowered the log-loss, after those before it.
    gain: f64,
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (runs, columns) =
            (counted(self.runs, "run"), counted(self.columns.len() as u64, "column"));
        write!(f, "{}: {runs} and {columns} in {}", self.workload, self.table.display())?;
        match &self.definitions {
            Some(file) => writeln!(f, ", defined in {}", file.display())?,
            None => writeln!(
                f,
                "; to forecast live calls, write to a file, which keeps their definitions"
            )?,
        }
        if self.found.is_empty() {
            return write!(
                f,
                "  no property of these runs tells more, early, than the steps so far and the observations"
            );
        }
        writeln!(
            f,
            "  these tell early how a run ends, and lower the log-loss from {}:",
            real(self.log_loss)
        )?;
        let row =
            |found: &Found| vec![format!("  {}", found.name), format!("-{}", real(found.gain))];
        write!(f, "{}", console::table(&Vec::from_iter(self.found.iter().map(row)), 1))
    }
}
