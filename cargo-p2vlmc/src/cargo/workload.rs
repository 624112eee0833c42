//! Finds the workloads in a test executable, and says how to start each.

use super::build::Environment;
use super::kind_name;
use crate::names::FullName;
use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Package};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The macros name each workload's test function so.
const TEST_PREFIX: &str = "__p2vlmc_workload_";

/// A workload in a test executable.
#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub full_name: FullName,
    pub executable: PathBuf,
    test: String,
    pub package_directory: PathBuf,
    pub workspace_root: PathBuf,
    environment: Environment,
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
        if !contains(executable.as_std_path(), TEST_PREFIX)
            .with_context(|| format!("cannot read {executable}"))?
        {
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

    /// The arguments that make the executable run this workload's test function, and no other.
    pub fn arguments(&self) -> [&str; 4] {
        ["--exact", &self.test, "--nocapture", "--test-threads=1"]
    }

    /// The executable, set up as `cargo test` would run it.
    pub fn bare_command(&self) -> Command {
        self.under(Command::new(&self.executable))
    }

    pub fn under(&self, mut command: Command) -> Command {
        command.current_dir(&self.package_directory).envs(self.environment.iter().cloned());
        // Traced frames are larger and tail calls are gone, so runs get more than the usual stack.
        if std::env::var_os("RUST_MIN_STACK").is_none() {
            command.env("RUST_MIN_STACK", (32 << 20).to_string());
        }
        command
    }
}

fn contains(path: &Path, text: &str) -> std::io::Result<bool> {
    // SAFETY: linkers replace an executable rather than write into it, so the mapping stays whole.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
    Ok(memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}
