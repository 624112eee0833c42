//! A workload in a test executable, and how to start it.

use crate::FullName;
use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The macros name each workload's test function so.
pub const TEST_PREFIX: &str = "__p2vlmc_workload_";
/// Traced frames are larger and tail calls are gone, so runs get more than the usual stack.
const STACK_BYTES: usize = 32 << 20;

pub type Environment = Vec<(String, OsString)>;

/// A workload in a test executable. A folder that `build` writes stores a list of these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    /// The shortest name that tells it from the others that were built with it.
    pub name: String,
    /// The name that tells it from any other.
    pub full_name: FullName,
    /// The test executable.
    pub executable: PathBuf,
    /// The path of its test function there.
    pub test: String,
    /// Where its runs start, and the pattern of its corpus.
    pub package_directory: PathBuf,
    /// Where the paths of its source files start.
    pub workspace_root: PathBuf,
    /// The variables that `cargo test` would add for it.
    pub environment: Vec<(String, OsString)>,
    /// The traced files as they were built, if it is from `build`.
    pub sources: Option<Vec<(String, String)>>,
}

/// Starting an executable to ask could run the user's code: a test without a harness ignores `--list`.
pub fn has_workloads(executable: &Path) -> Result<bool> {
    Ok(memchr::memmem::find(&map(executable)?, TEST_PREFIX.as_bytes()).is_some())
}

fn map(executable: &Path) -> Result<Mmap> {
    // SAFETY: linkers and `build` replace an executable with a new file, and never write into the old one.
    let mapped = File::open(executable).and_then(|file| unsafe { Mmap::map(&file) });
    mapped.with_context(|| format!("cannot read {}", executable.display()))
}

impl Workload {
    /// A copy of this for each workload in its executable. Their short names are left empty.
    pub(crate) fn all_in_executable(&self) -> Result<Vec<Self>> {
        let listing =
            self.bare_command().args(["--list", "--format=terse", TEST_PREFIX]).output()?;
        let problem = String::from_utf8_lossy(&listing.stderr);
        ensure!(
            listing.status.success(),
            "cannot list the workloads in {}: {}",
            self.executable.display(),
            problem.trim()
        );
        let workload = |test: &str| Self {
            full_name: self.full_name.joined(&test.replace(TEST_PREFIX, "")),
            test: test.to_owned(),
            ..self.clone()
        };
        let listing = String::from_utf8_lossy(&listing.stdout);
        Ok(listing.lines().filter_map(|line| line.strip_suffix(": test")).map(workload).collect())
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

    /// The same workload, whose runs get other keys for std's `HashMap` for each salt but zero.
    pub fn salted(&self, salt: u64) -> Self {
        let mut salted = self.clone();
        salted
            .environment
            .push((p2vlmc_protocol::SALT_VARIABLE.to_owned(), salt.to_string().into()));
        salted
    }

    /// A hash of its executable.
    pub fn executable_hash(&self) -> Result<u64> {
        Ok(xxhash_rust::xxh3::xxh3_64(&map(&self.executable)?))
    }

    /// The version of the compiler that built it, if its executable says.
    pub fn compiler(&self) -> Result<Option<String>> {
        const MARK: &[u8] = b"rustc version ";
        let bytes = map(&self.executable)?;
        let after = memchr::memmem::rfind(&bytes, MARK).map(|at| &bytes[at + MARK.len()..]);
        let version = after.and_then(|text| text.split(|&byte| byte <= b' ').next());
        Ok(version.map(|text| String::from_utf8_lossy(text).into_owned()))
    }

    /// A command that has gdb or lldb do one run, unrecorded. `file` is a corpus's.
    pub fn under_debugger(
        &self,
        debugger: &str,
        seed: u64,
        run: u64,
        file: Option<&str>,
    ) -> Command {
        let mut command = self.set_up(Command::new(debugger));
        command.arg(if debugger.contains("lldb") { "--" } else { "--args" });
        let setting =
            format!("{seed}:{run}{}", file.map(|file| format!(":{file}")).unwrap_or_default());
        command
            .arg(&self.executable)
            .args(self.arguments())
            .env(p2vlmc_protocol::ONE_RUN_VARIABLE, setting);
        command
    }

    /// The arguments that make the executable run this workload's test function, and no other.
    pub(crate) fn arguments(&self) -> [&str; 4] {
        ["--exact", &self.test, "--nocapture", "--test-threads=1"]
    }

    /// The executable, set up as `cargo test` would run it.
    pub(crate) fn bare_command(&self) -> Command {
        self.set_up(Command::new(&self.executable))
    }

    fn set_up(&self, mut command: Command) -> Command {
        if std::env::var_os("RUST_MIN_STACK").is_none() {
            command.env("RUST_MIN_STACK", STACK_BYTES.to_string());
        }
        command.envs(self.environment.iter().cloned());
        // A node that runs what `build` wrote need not have the package.
        if self.package_directory.is_dir() {
            command.current_dir(&self.package_directory);
        }
        command
    }
}
