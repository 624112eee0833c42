//! The list of the workloads in a folder that `build` wrote.

use crate::output::write_output;
use crate::store::read;
use anyhow::{Result, anyhow, ensure};
use p2vlmc_recorder::Workload;
use p2vlmc_traces::Format;
use std::path::{Path, PathBuf};

const FILE: &str = "workloads";
const FORMAT: Format = Format { kind: "build", version: 1 };

/// The paths of their executables start at the folder.
pub fn write_list(folder: &Path, workloads: &[Workload]) -> Result<()> {
    write_output(Some(&folder.join(FILE)), |file| Ok(FORMAT.write_value(file, &workloads)?))
}

/// Where the folder has the build with no probes of one of its executables.
pub fn plain_name(traced: &Path) -> PathBuf {
    traced.with_extension("plain")
}

/// A folder that an earlier release wrote has none.
pub fn plain_beside(traced: &Path) -> Result<PathBuf> {
    let plain = plain_name(traced);
    ensure!(plain.exists(), "{} is missing; run `cargo p2vlmc build` again", plain.display());
    Ok(plain)
}

pub fn read_list(folder: &Path) -> Result<Vec<Workload>> {
    let (file, folder) = (folder.join(FILE), std::path::absolute(folder)?);
    let advice = "`--built` takes a folder that `cargo p2vlmc build` wrote";
    let bytes = read(&file)
        .map_err(|error| anyhow!("cannot read {}: {error}; {advice}", file.display()))?;
    let mut all: Vec<Workload> = FORMAT
        .read_value(&bytes)
        .map_err(|error| anyhow!("{} {error}; {advice}", file.display()))?;
    for workload in &mut all {
        workload.executable = folder.join(&workload.executable);
    }
    Ok(all)
}
