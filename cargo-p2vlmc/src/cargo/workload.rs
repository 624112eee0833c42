//! Finds the workloads in a test executable, and says how to start each.

use super::build::Environment;
use super::kind_name;
use crate::names::FullName;
use crate::store::read;
use anyhow::{Context, Result, anyhow, ensure};
use cargo_metadata::{Artifact, Package};
use p2vlmc_traces::Format;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The macros name each workload's test function so.
const TEST_PREFIX: &str = "__p2vlmc_workload_";

/// The list of the workloads in a folder that `build` wrote.
pub const BUILD_FILE: &str = "workloads";
pub const BUILD_FORMAT: Format = Format { kind: "build", version: 1 };

/// A workload in a test executable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Workload {
    pub name: String,
    pub full_name: FullName,
    pub executable: PathBuf,
    pub test: String,
    pub package_directory: PathBuf,
    pub workspace_root: PathBuf,
    pub environment: Environment,
    /// The traced files as they were built, if it is from `build`.
    pub sources: Option<Vec<(String, String)>>,
}

impl Workload {
    /// Their short names are left empty, since those depend on the other workloads.
    pub(super) fn all_in(
        artifact: &Artifact,
        environment: &Environment,
        package: &Package,
        workspace_root: &Path,
    ) -> Result<Vec<Self>> {
        let (Some(executable), Some(directory)) =
            (&artifact.executable, package.manifest_path.parent())
        else {
            return Ok(Vec::new());
        };
        // Starting it to ask could run the user's code: a test without a harness ignores `--list`.
        let bytes =
            read(executable.as_std_path()).with_context(|| format!("cannot read {executable}"))?;
        if memchr::memmem::find(&bytes, TEST_PREFIX.as_bytes()).is_none() {
            return Ok(Vec::new());
        }
        let template = Self {
            name: String::new(),
            full_name: FullName::of_import(""),
            executable: executable.into(),
            test: String::new(),
            package_directory: directory.into(),
            workspace_root: workspace_root.into(),
            environment: environment.clone(),
            sources: None,
        };
        let listing =
            template.bare_command().args(["--list", "--format=terse", TEST_PREFIX]).output()?;
        let problem = String::from_utf8_lossy(&listing.stderr);
        ensure!(
            listing.status.success(),
            "cannot list the workloads in {executable}: {}",
            problem.trim()
        );
        let (kind, krate) =
            (kind_name(&artifact.target.kind), artifact.target.name.replace('-', "_"));
        let workload = |test: &str| Self {
            full_name: FullName::of_workload(
                &package.name,
                kind,
                &krate,
                &test.replace(TEST_PREFIX, ""),
            ),
            test: test.to_owned(),
            ..template.clone()
        };
        let listing = String::from_utf8_lossy(&listing.stdout);
        Ok(listing.lines().filter_map(|line| line.strip_suffix(": test")).map(workload).collect())
    }

    /// Those in a folder that `build` wrote.
    pub fn all_built_in(folder: &Path) -> Result<Vec<Self>> {
        let (file, folder) = (folder.join(BUILD_FILE), std::path::absolute(folder)?);
        let advice = "`--built` takes a folder that `cargo p2vlmc build` wrote";
        let bytes = read(&file)
            .map_err(|error| anyhow!("cannot read {}: {error}; {advice}", file.display()))?;
        let mut all: Vec<Self> = BUILD_FORMAT
            .read_value(&bytes)
            .map_err(|error| anyhow!("{} {error}; {advice}", file.display()))?;
        for workload in &mut all {
            workload.executable = folder.join(&workload.executable);
        }
        Ok(all)
    }

    /// The path and text of those of these files that can be read, in order.
    pub fn read_sources<'a>(
        &self,
        files: impl Iterator<Item = &'a String>,
    ) -> Vec<(String, String)> {
        let read = |path: &String| match &self.sources {
            Some(built) => built.iter().find(|source| source.0 == *path).cloned(),
            None => {
                Some((path.clone(), std::fs::read_to_string(self.workspace_root.join(path)).ok()?))
            }
        };
        files.collect::<BTreeSet<_>>().into_iter().filter_map(read).collect()
    }

    /// A hash of its executable.
    pub fn build(&self) -> Result<u64> {
        let file = read(&self.executable)
            .with_context(|| format!("cannot read {}", self.executable.display()))?;
        Ok(xxhash_rust::xxh3::xxh3_64(&file))
    }

    /// The arguments that make the executable run this workload's test function, and no other.
    pub fn arguments(&self) -> [&str; 4] {
        ["--exact", &self.test, "--nocapture", "--test-threads=1"]
    }

    /// The executable, set up as `cargo test` would run it.
    pub fn bare_command(&self) -> Command {
        self.under(Command::new(&self.executable))
    }

    pub fn under(&self, mut command: Command) -> Command {
        command.envs(self.environment.iter().cloned());
        // A node that runs what `build` wrote need not have the package.
        if self.package_directory.is_dir() {
            command.current_dir(&self.package_directory);
        }
        // Traced frames are larger and tail calls are gone, so runs get more than the usual stack.
        if std::env::var_os("RUST_MIN_STACK").is_none() {
            command.env("RUST_MIN_STACK", (32 << 20).to_string());
        }
        command
    }
}
