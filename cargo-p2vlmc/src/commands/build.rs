//! `build`: a folder from which workloads run without cargo.

use crate::session::Session;
use crate::status::Status;
use crate::{built, console};
use anyhow::{Context, Result};
use p2vlmc_recorder::{Recorder, Shown, Workload};
use p2vlmc_traces::Limits;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// The folder to write
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
}

pub fn run(session: &Session, Arguments { name, output }: &Arguments) -> Result<Status> {
    let workloads = session.workloads(name.as_deref())?;
    fs::create_dir_all(output).with_context(|| format!("cannot create {}", output.display()))?;
    let (mut packed, mut executables) = (Vec::new(), BTreeSet::new());
    for workload in workloads {
        let recorder = Recorder::start(workload, Limits::DEFAULT, Shown::Nothing)?;
        let files = recorder.program.functions.iter().map(|function| &function.file);
        let sources = Some(workload.read_sources(files.chain([&recorder.file])));
        let executable = workload.executable.file_name().context("an executable has no name")?;
        executables.insert((workload.executable.clone(), PathBuf::from(executable)));
        executables
            .insert((session.plain(workload)?.executable, built::plain_name(executable.as_ref())));
        packed.push(Workload { executable: executable.into(), sources, ..workload.clone() });
    }
    executables.into_iter().try_for_each(|(from, name)| copy(&from, &output.join(name)))?;
    copy(&std::env::current_exe()?, &output.join("cargo-p2vlmc"))?;
    built::write_list(output, &packed)?;

    let folder = output.display();
    console::status(
        "Built",
        console::counted(packed.len() as u64, "workload") + &format!(" in {folder}"),
    );
    let (command, folder) = (output.join("cargo-p2vlmc"), output.to_string_lossy());
    let words = [&*command.to_string_lossy(), "sample", "--built", &folder, "--dir", "RESULTS"]
        .map(str::to_owned);
    console::note(format!("run them with `{}`", shell_words::join(words)));
    Ok(Status::Done)
}

/// By a new name first, since a job may be running the old file.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let partial = to.with_extension("partial");
    let copied = fs::copy(from, &partial).and_then(|_| fs::rename(&partial, to));
    copied.with_context(|| format!("cannot write {}", to.display()))
}
