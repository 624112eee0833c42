//! `cargo p2vlmc`: builds the user's crate, records its runs, and reports on their models.

mod arguments;
mod cargo;
mod chart;
mod commands;
mod console;
mod corpus;
mod help;
mod input;
mod names;
mod plot;
mod record;
mod session;
mod shard;
mod source;
mod store;
mod timing;

use arguments::{Arguments, Command};
use clap::FromArgMatches;
use session::Session;
use std::process::ExitCode;

/// How a command ended, from best to worst. clap exits with 2 on wrong usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    /// A model that does not fit, or a regression.
    Finding,
    Error,
}

fn main() -> ExitCode {
    // cargo passes the subcommand's own name first.
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == "p2vlmc") {
        words.remove(1);
    }
    let matches = help::command().get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match run(arguments).unwrap_or_else(|error| console::error(&error)) {
        Status::Done => ExitCode::SUCCESS,
        Status::Error => ExitCode::from(1),
        Status::Finding => ExitCode::from(3),
    }
}

fn run(Arguments { command, common }: Arguments) -> anyhow::Result<Status> {
    console::choose_colour(common.color);
    let session = &Session::new(common)?;
    match command {
        Command::List => commands::list(session),
        Command::Sample(arguments) => commands::sample(session, &arguments),
        Command::Build(arguments) => commands::build(session, &arguments),
        Command::Merge(arguments) => commands::merge(session, &arguments),
        Command::Import(arguments) => commands::import(session, &arguments),
        Command::Fit(arguments) => commands::fit(session, &arguments),
        Command::Compare(arguments) => commands::compare(session, &arguments),
        Command::Run(arguments) => commands::run(session, &arguments),
        Command::Dist(arguments) => commands::dist(session, &arguments),
        Command::Hotspots(arguments) => commands::hotspots(session, &arguments),
        Command::Replay(arguments) => commands::replay(session, &arguments),
        Command::Diff(arguments) => commands::diff(session, &arguments),
        Command::Report(arguments) => commands::report(session, &arguments),
        Command::Export(arguments) => commands::export(session, &arguments),
        Command::Properties(arguments) => commands::properties(session, &arguments),
        Command::Net(command) => commands::net::run(session, &command),
        Command::Automata(command) => commands::automata::run(session, &command),
        Command::Completions { shell } => help::completions(shell),
    }
}
