//! `export`: the model, or the stacks, for other tools.

mod checkers;
mod dot;
mod json;

use crate::arguments::quantile;
use crate::output::write_output;
use crate::pictures::flames::{self, Of};
use crate::session::Session;
use crate::status::Status;
use crate::stored::Stored;
use anyhow::{Result, ensure};
use p2vlmc_traces::BuiltIn;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: the only one]
    name: Option<String>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// `steps`, a name given to `cost!`, or a built-in cost [default: steps if there are any, or instructions]
    #[arg(long)]
    cost: Option<String>,
    /// Take the stacks of the runs above this quantile, such as 0.99
    #[arg(long, value_name = "Q", value_parser = quantile)]
    tail: Option<f64>,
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
    /// The stacks of a built-in cost, a line for each
    Folded,
    /// Those stacks as a flame graph, in SVG
    Flamegraph,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let stored = &Stored::one(session, &store, arguments.name.as_deref())?;
    stored.warn_if_edited();
    let (output, cost) = (arguments.output.as_deref(), arguments.cost.as_deref());
    if let Format::Folded | Format::Flamegraph = arguments.format {
        let cost = stored
            .cost(cost.or(Some(stored.counted_cost().unwrap_or(BuiltIn::Instructions).name())))?;
        let (cost, blame) = stored.blame(cost, arguments.tail)?;
        let (of, runs) = match arguments.tail {
            Some(level) => (
                Of::Tail,
                format!("the runs above the {level} quantile of {}, against the rest", cost.name()),
            ),
            None => (Of::AllRuns, format!("{} in all runs", blame.shares_of)),
        };
        let text = match arguments.format {
            Format::Folded => {
                flames::folded(&blame, of).into_iter().map(|line| line + "\n").collect()
            }
            _ => flames::graph(&blame, of, &format!("{}: {runs}", stored.name()), None)?,
        };
        return write_output(output, |output| Ok(output.write_all(text.as_bytes())?))
            .map(|()| Status::Done);
    }
    ensure!(arguments.tail.is_none(), "`--tail` is for the formats `folded` and `flamegraph`");
    let (cost, fitted) = (stored.cost(cost)?, stored.fitted(&store)?);
    let model = &*stored.model(&fitted, cost)?;
    write_output(output, |output| match arguments.format {
        Format::Json => json::write(output, stored, model),
        Format::Dot => dot::write_chain(output, stored, model),
        Format::Cfg => dot::write_graph(output, stored),
        Format::Drn => checkers::Labelled::new(stored, model)?.write_drn(output),
        _ => checkers::Labelled::new(stored, model)?.write_prism(output),
    })?;
    Ok(Status::Done)
}
