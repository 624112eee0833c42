//! One module for each command, with its flags. No command uses another.

mod automata;
mod build;
mod compare;
mod diff;
mod dist;
mod export;
mod fit;
mod hotspots;
mod import;
mod list;
mod merge;
mod net;
mod properties;
mod replay;
mod report;
mod run;
mod sample;
mod tail;
mod worst;

use crate::session::Session;
use crate::status::Status;
use crate::{console, help};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name the workloads
    List,
    /// Record runs
    Sample(sample::Arguments),
    /// Write a folder from which workloads run without cargo, as on a cluster's nodes
    Build(build::Arguments),
    /// Join the shards of a sample
    Merge(merge::Arguments),
    /// Take others' traces: a run on each line, or an event log
    Import(import::Arguments),
    /// Learn a model from the recorded runs
    Fit(fit::Arguments),
    /// Set the model's exact distribution beside that of runs which it never saw
    Compare(compare::Arguments),
    /// Sample, fit and compare in turn
    Run(run::Arguments),
    /// Show a cost's distribution under the model
    Dist(dist::Arguments),
    /// Show where a cost goes, and what the slowest runs do differently
    Hotspots(hotspots::Arguments),
    /// Measure how rare the costliest runs are, far beyond any sample, and save the costliest input
    Tail(tail::Arguments),
    /// Search for the costliest input, or from a corpus, for inputs that go quadratic or fail
    Worst(worst::Arguments),
    /// Do one run again, with its output and its path
    Replay(replay::Arguments),
    /// Judge the code against a git revision or a baseline, or save a baseline
    Diff(diff::Arguments),
    /// Write everything about the samples and their models as one HTML page
    Report(report::Arguments),
    /// Write the model or a flame graph, for other tools
    Export(export::Arguments),
    /// Write a row for each run, with the properties that tell early how it ends
    Properties(properties::Arguments),
    /// Learn a Bayesian network from a table of runs, query it, or watch a live run
    #[command(subcommand)]
    Net(net::Command),
    /// Check stochastic timed automata in UPPAAL's format, or sample their runs
    #[command(subcommand)]
    Automata(automata::Command),
    /// Print a script that completes these commands in a shell
    #[command(after_help = help::COMPLETION_FILES)]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `command_line` describes all the commands, for a shell to complete.
    pub fn run(
        &self,
        session: &Session,
        command_line: fn() -> clap::Command,
    ) -> anyhow::Result<Status> {
        match self {
            Self::List => list::run(session),
            Self::Sample(arguments) => sample::run(session, arguments),
            Self::Build(arguments) => build::run(session, arguments),
            Self::Merge(arguments) => merge::run(session, arguments),
            Self::Import(arguments) => import::run(session, arguments),
            Self::Fit(arguments) => fit::run(session, arguments),
            Self::Compare(arguments) => compare::run(session, arguments),
            Self::Run(arguments) => run::run(session, arguments),
            Self::Dist(arguments) => dist::run(session, arguments),
            Self::Hotspots(arguments) => hotspots::run(session, arguments),
            Self::Tail(arguments) => tail::run(session, arguments),
            Self::Worst(arguments) => worst::run(session, arguments),
            Self::Replay(arguments) => replay::run(session, arguments),
            Self::Diff(arguments) => diff::run(session, arguments),
            Self::Report(arguments) => report::run(session, arguments),
            Self::Export(arguments) => export::run(session, arguments),
            Self::Properties(arguments) => properties::run(session, arguments),
            Self::Net(arguments) => net::run(session, arguments),
            Self::Automata(arguments) => automata::run(session, arguments),
            Self::Completions { shell } => {
                console::print(help::completion_script(*shell, command_line()).trim_end())?;
                Ok(Status::Done)
            }
        }
    }
}
