//! The list of the workloads in a folder that `build` wrote.

use crate::output::write_output;
use crate::store::read;
use anyhow::{Result, anyhow};
use p2vlmc_recorder::Workload;
use p2vlmc_traces::Format;
use std::path::Path;

const FILE: &str = "workloads";
const FORMAT: Format = Format { kind: "build", version: 1 };

/// The paths of their executables start at the folder.
pub fn write_list(folder: &Path, workloads: &[Workload]) -> Result<()> {
    write_output(Some(&folder.join(FILE)), |file| Ok(FORMAT.write_value(file, &workloads)?))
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
