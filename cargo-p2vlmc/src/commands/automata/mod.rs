//! The `automata` commands.

mod answer;
mod check;
mod plot;
mod sample;
mod trajectories;

use crate::arguments::DEFAULT_SEED;
use crate::console;
use crate::input::{self, cannot_read};
use crate::session::Session;
use crate::status::Status;
use anyhow::{Context, Result};
use clap::{Args, Subcommand, value_parser};
use p2vlmc_automata::{Model, Settings, limits};
use std::path::{Path, PathBuf};

#[derive(Subcommand)]
pub enum Command {
    /// Answer statistical queries about a model
    Check(check::Arguments),
    /// Write a table of properties, with a row for each run
    Sample(sample::Arguments),
}

pub fn run(session: &Session, command: &Command) -> Result<Status> {
    match command {
        Command::Check(arguments) => check::run(session, arguments),
        Command::Sample(arguments) => sample::run(session, arguments),
    }
}

/// A model, and how to run it.
#[derive(Args)]
struct Subject {
    /// An UPPAAL file
    #[arg(value_name = "MODEL.xml")]
    model: PathBuf,
    /// Give a global constant another value
    #[arg(long = "const", value_name = "NAME=VALUE", value_parser = constant)]
    constants: Vec<(String, String)>,
    /// With a run's number, it fixes that run
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// A run with more steps than this is an error
    #[arg(long, value_name = "N", default_value_t = limits::STEPS_PER_RUN)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    max_steps: u64,
    /// The time between two points at which `simulate` draws a curve [default: the file's
    /// option, or a thousandth of the bound on time]
    #[arg(long, value_name = "TIME")]
    resolution: Option<f64>,
}

fn constant(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Subject {
    fn load(&self) -> Result<Model> {
        let constants: Vec<_> =
            self.constants.iter().map(|(name, value)| (&**name, &**value)).collect();
        Model::with_constants(&read(&self.model)?, &constants)
            .with_context(|| format!("cannot use {}", self.model.display()))
    }

    /// The flags go before what the file has stored.
    fn settings(&self, stored: Settings) -> Settings {
        let Self { seed, max_steps, resolution, .. } = *self;
        Settings { seed, max_steps, resolution: resolution.or(stored.resolution), ..stored }
    }
}

fn note_unfollowed_curves(model: &Model) {
    if model.has_sampled() {
        console::note(
            "a curved invariant, guard or query did not change for as long as it was followed, and was taken never to",
        );
    }
}

/// A byte that is no UTF-8 is harmless in a comment, and an error with its place anywhere else.
fn read(path: &Path) -> Result<String> {
    let bytes = input::bytes(path, limits::FILE_BYTES as u64).with_context(|| cannot_read(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Adds a number to a line of CSV, in the shortest form that reads back as it is.
fn push_number(line: &mut Vec<u8>, number: f64) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number);
    line.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}

/// Names as part of a line of CSV. Only they need quoting, since cells are numbers and locations.
fn quoted(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(names)?;
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
}
