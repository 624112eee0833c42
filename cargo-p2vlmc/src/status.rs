//! The exit status.

use std::process::ExitCode;

/// How a command ended, from best to worst. clap exits with 2 on wrong usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done,
    /// A model that does not fit, or a regression.
    Finding,
    Error,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => Self::SUCCESS,
            Status::Error => Self::from(1),
            Status::Finding => Self::from(3),
        }
    }
}
