//! The `net` commands: learn a Bayesian network, ask it, and write it for others.

mod answer;
mod files;
mod learn;
mod lines;
mod monitor;
mod query;
mod request;

use crate::networks::read_network;
use crate::status::Status;
use crate::{console, session::Session};
use anyhow::Result;
use clap::{Args, Subcommand};
use files::Output;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum Command {
    /// Learn a network from a CSV table with a row for each run
    Learn(learn::Learn),
    /// Give a variable's exact posterior, for one query or for a file of them
    Query(query::Query),
    /// Read observations of a live run from stdin, and answer each line at once
    Watch(query::Watch),
    /// Write a network in another format, or as a picture
    Export(Export),
}

#[derive(Args)]
pub struct Export {
    /// A network, as our JSON or as BIF
    #[arg(value_name = "NET")]
    network: PathBuf,
    /// Where to write it: a .json, .bif, .svg or .dot file. May be repeated
    #[arg(short, long, value_name = "FILE", required = true, value_parser = Output::parser())]
    output: Vec<Output>,
}

pub fn run(session: &Session, command: &Command) -> Result<Status> {
    match command {
        Command::Learn(arguments) => learn::learn(session, arguments),
        Command::Query(arguments) => query::query(session, arguments),
        Command::Watch(arguments) => query::watch(session, arguments),
        Command::Export(arguments) => export(session, arguments),
    }
}

fn export(session: &Session, Export { network, output }: &Export) -> Result<Status> {
    let network = read_network(network)?;
    output.iter().try_for_each(|output| output.write(&network))?;
    if session.prints_json() {
        let files = Vec::from_iter(output.iter().map(|output| output.path.to_string_lossy()));
        let (variables, arcs) = (network.variables().len(), learn::arcs_by_name(&network));
        console::print(serde_json::json!({"files": files, "variables": variables, "arcs": arcs}))?;
    }
    Ok(Status::Done)
}

/// Reads an argument that must be a number in a range.
fn number_in(
    range: std::ops::RangeInclusive<f64>,
) -> impl Fn(&str) -> Result<f64, String> + Clone + Send + Sync {
    move |text| {
        let wanted = || format!("expected a number from {:?} to {:?}", range.start(), range.end());
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(wanted)
    }
}
