//! `net query` and `net watch`: posteriors, for one query or for a line at a time.

use super::lines::Lines;
use super::monitor::{Asking, Monitor};
use super::request::Request;
use crate::input::cannot_read;
use crate::status::Status;
use crate::{console, session::Session};
use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde_json::json;
use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

/// Of the fields that mean nothing, so many get a warning.
const MAX_WARNINGS: usize = 10;

#[derive(Args)]
pub struct Query {
    /// The variable to forecast. With --batch, for the lines that name none
    #[arg(long, value_name = "X", required_unless_present = "batch")]
    target: Option<String>,
    /// A file with a query on each line, as {"target": "X", "evidence": {"A": "a"}}; - is stdin
    #[arg(long, value_name = "FILE")]
    batch: Option<PathBuf>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
#[command(
    after_help = r#"Each line is like {"observe": {"A": 7.3}, "now": 7.3}. {"reset": true} starts a new run."#
)]
pub struct Watch {
    /// The variable to forecast
    #[arg(long, value_name = "X")]
    target: String,
    #[command(flatten)]
    asking: Asking,
}

pub fn query(session: &Session, Query { target, batch, asking }: &Query) -> Result<Status> {
    let mut monitor = Monitor::new(asking, target.as_deref())?;
    if let Some(path) = batch {
        return answer_each(session, monitor, path, Monitor::ask);
    }
    monitor.start(&Request::default())?;
    session.print(&monitor.answer()?)?;
    Ok(Status::Done)
}

pub fn watch(session: &Session, Watch { target, asking }: &Watch) -> Result<Status> {
    let mut monitor = Monitor::new(asking, Some(target))?;
    monitor.start(&Request::default())?;
    answer_each(session, monitor, Path::new("-"), Monitor::go_on)?;
    Ok(Status::Done)
}

/// Answers each line that is not blank, with a forecast or with an error.
fn answer_each<'a>(
    session: &Session,
    mut monitor: Monitor<'a>,
    path: &Path,
    take: fn(&mut Monitor<'a>, &str, &mut Request) -> Result<()>,
) -> Result<Status> {
    let input: Box<dyn Read> = match path.as_os_str() == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(std::fs::File::open(path).with_context(|| cannot_read(path))?),
    };
    let (mut lines, mut request) = (Lines::new(input), Request::default());
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let (mut warned, mut status) = (HashSet::new(), Status::Done);
    loop {
        if lines.would_wait() {
            output.flush()?;
        }
        let taken = match lines.next().with_context(|| cannot_read(path))? {
            None => return Ok(status),
            Some(Ok("")) => continue,
            Some(text) => text.and_then(|text| take(&mut monitor, text, &mut request)),
        };
        let line = lines.number;
        if let Err(error) = taken {
            output.flush()?;
            status = console::error(&anyhow!("line {line}: {error:#}"));
            if session.prints_json() {
                writeln!(output, "{}", json!({"line": line, "error": error.to_string()}))?;
            }
            continue;
        }
        if session.prints_json() {
            serde_json::to_writer(&mut output, &monitor.answer()?).map_err(io::Error::from)?;
            output.write_all(b"\n")?;
        } else {
            writeln!(output, "{}", monitor.answer()?.in_brief())?;
        }
        for name in request.unknown.drain(..) {
            if warned.len() < MAX_WARNINGS && warned.insert(name.clone()) {
                console::warn(format!("line {line}: the field {name:?} is ignored"));
            }
        }
    }
}
