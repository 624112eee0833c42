//! `export`: the model for other tools.

mod checkers;
mod dot;
mod json;

use crate::output::write_output;
use crate::session::Session;
use crate::status::Status;
use crate::stored::Stored;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: the only one]
    name: Option<String>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    cost: String,
    /// The file to write [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The contexts with their counts, and the control-flow graph
    Json,
    /// The Markov chain, for Graphviz
    Dot,
    /// The control-flow graph with its probabilities, for Graphviz
    Cfg,
    /// The Markov chain, for Storm
    Drn,
    /// The Markov chain in the PRISM language
    Prism,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let stored = &Stored::one(session, &store, arguments.name.as_deref())?;
    let (cost, fitted) = (stored.cost(&arguments.cost)?, stored.fitted(&store)?);
    let model = fitted.model(cost)?;
    stored.warn_if_edited();
    write_output(arguments.output.as_deref(), |output| match arguments.format {
        Format::Json => json::write(output, stored, model),
        Format::Dot => dot::write_chain(output, stored, model),
        Format::Cfg => dot::write_graph(output, stored),
        Format::Drn => checkers::Labelled::new(stored, model)?.write_drn(output),
        Format::Prism => checkers::Labelled::new(stored, model)?.write_prism(output),
    })?;
    Ok(Status::Done)
}
