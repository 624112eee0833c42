//! The `automata` commands.

use crate::Status;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_session: &Session, command: &Command) -> anyhow::Result<Status> {
    match *command {}
}
