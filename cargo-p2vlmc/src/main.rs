//! `cargo p2vlmc`: builds the user's crate, records its runs, and reports on their models.

#[cfg(not(unix))]
compile_error!("cargo-p2vlmc needs a Unix system; on Windows, use WSL");

mod arguments;
mod cargo;
mod chart;
mod commands;
mod console;
mod corpus;
mod help;
mod input;
mod names;
mod output;
mod plot;
mod record;
mod session;
mod shard;
mod source;
mod store;
mod timing;

use clap::FromArgMatches;
use session::Session;
use std::process::ExitCode;

/// Learns the distribution of a Rust function's cost over the inputs that you expect
#[derive(clap::Parser)]
#[command(name = "cargo-p2vlmc", bin_name = "cargo p2vlmc", version)]
#[command(styles = clap_cargo::style::CLAP_STYLING)]
#[command(after_help = "Exit status: 0 done, 1 error, 2 wrong usage, 3 a finding.")]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    common: arguments::Common,
}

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
    command.run(&Session::new(common)?)
}
