//! The runs that stop a recording, because counting them would give wrong results.

use crate::Workload;
use p2vlmc_protocol::{Fault, MAX_LABEL_BYTES};
use p2vlmc_traces::{Input, Inputs};
use std::fmt;

/// The error of a recording that one run has stopped.
#[derive(Debug, thiserror::Error)]
pub struct RunFault {
    /// The workload's name.
    pub workload: String,
    /// The input of the run.
    pub input: Input,
    /// Its number, with its file if it has one.
    run: String,
    fault: Fault,
    /// The event that was lost or wrong, in words, or what the worker said.
    detail: String,
}

impl RunFault {
    pub(crate) fn new(
        workload: &Workload,
        input: Input,
        number: u64,
        fault: Fault,
        detail: String,
    ) -> Self {
        let file = match &input {
            Input::File(path) => {
                Some(path.strip_prefix(&workload.package_directory).unwrap_or(path))
            }
            _ => None,
        };
        let run = with_file(number, file.map(std::path::Path::display));
        Self { workload: workload.name.clone(), input, run, fault, detail }
    }
}

impl fmt::Display for RunFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload: name, run, detail, .. } = self;
        match self.fault {
            Fault::ForkedChild => write!(
                f,
                "`{name}` reaches {detail} in a forked process, where it cannot be counted; keep traced \
                 code in the workload's own process, or wrap that part in `untraced`"
            ),
            Fault::Uncountable => {
                write!(f, "the instructions of `{name}` cannot be counted: in {run}, {detail}")
            }
            Fault::AmountOutOfRange => {
                write!(
                    f,
                    "in {run} of `{name}`, {detail} is negative or over 2^64; a cost can only add up"
                )
            }
            Fault::LabelTooLong => {
                write!(
                    f,
                    "in {run} of `{name}`, {detail} is over {MAX_LABEL_BYTES} bytes; observe a short label"
                )
            }
            Fault::UnreadableFile => write!(f, "cannot read the file for {run} of `{name}`"),
            Fault::FileIsNotText => {
                write!(
                    f,
                    "`{name}` takes `&str`, but the file for {run} is not UTF-8; take `&[u8]` instead"
                )
            }
            Fault::SourcePanicked => {
                let (parameter, cause) = detail.split_once(": ").unwrap_or((detail, ""));
                write!(
                    f,
                    "in {run} of `{name}`, the parameter `{parameter}` cannot be drawn ({cause}); its source \
                     must have a value to give, whatever was drawn before it"
                )
            }
        }
    }
}

/// `run 7`, with its file if it has one. Imported runs have no inputs.
pub fn run_name(inputs: Option<&Inputs>, number: u64) -> String {
    with_file(number, inputs.and_then(|inputs| inputs.file_of(number)))
}

fn with_file(number: u64, file: Option<impl fmt::Display>) -> String {
    match file {
        Some(file) => format!("run {number} ({file})"),
        None => format!("run {number}"),
    }
}
