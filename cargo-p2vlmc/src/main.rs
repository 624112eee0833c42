//! `cargo p2vlmc`: builds the user's crate, records its runs, and reports on their models.

mod advice;
mod arguments;
mod built;
mod commands;
mod console;
mod help;
mod input;
mod networks;
mod output;
mod pictures;
mod session;
mod shard;
mod stages;
mod status;
mod store;
mod stored;
mod words;

use clap::{CommandFactory, FromArgMatches};
use session::Session;
use status::Status;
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

fn main() -> ExitCode {
    // cargo passes the subcommand's own name first.
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == "p2vlmc") {
        words.remove(1);
    }
    let matches = command_line().get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run(arguments).unwrap_or_else(|error| console::error(&error)).into()
}

fn command_line() -> clap::Command {
    help::with_help(Arguments::command())
}

fn run(Arguments { command, common }: Arguments) -> anyhow::Result<Status> {
    console::set_up(common.color, common.cargo.quiet);
    advice::carry(common.carried_flags());
    command.run(&Session::new(common)?, command_line)
}
