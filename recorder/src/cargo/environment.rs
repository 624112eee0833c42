//! Finds out what environment `cargo test` gives a test executable, by letting it start one.
//!
//! Cargo sets many variables, from the manifest, from build scripts and from its configuration, and
//! each release adds some. So nothing here lists them. Cargo runs the workloads' test functions, and
//! no other, which write their environment to a folder and return.

use super::build::{PackageBuild, Test};
use super::options::bare_cargo;
use crate::workload::{Environment, TEST_PREFIX, has_workloads};
use anyhow::{Context, Result, ensure};
use p2vlmc_protocol::{DESCRIBE_VARIABLE, Description};
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

/// Those of the tests that hold a workload, each with the variables that cargo adds for it.
pub fn of_tests<'a>(
    build: &PackageBuild<'_>,
    tests: &'a [Test],
) -> Result<Vec<(&'a Test, Environment)>> {
    let mut holders = Vec::new();
    for test in tests {
        holders.extend(has_workloads(&test.executable)?.then_some(test));
    }
    let Some(first) = holders.first() else { return Ok(Vec::new()) };

    let folder = tempfile::tempdir_in(build.target_directory)
        .context("cannot write in the target folder")?;
    let runners = runner_variables(build, &first.executable)?;
    let mut command = build.cargo_test(holders.iter().map(|test| &test.target));
    // `env` starts a program as it is. Workers do not go through the user's runner, so neither does this.
    command.envs(runners.iter().map(|name| (name, "env"))).env(DESCRIBE_VARIABLE, folder.path());
    let output = command.args(["--", TEST_PREFIX]).output().context("cannot run cargo")?;
    let said = String::from_utf8_lossy(&output.stderr);
    let last_words = said.rsplit_once("Running ").map_or(&*said, |(_, rest)| rest).trim();
    ensure!(
        output.status.success(),
        "cannot start the workloads' executable on this machine: {last_words}"
    );

    let mut descriptions: Vec<Description> = Vec::new();
    for file in folder.path().read_dir()? {
        descriptions.push(p2vlmc_protocol::receive(File::open(file?.path())?)?);
    }
    // What we have ourselves may be secret, and `build` stores the result. Workers inherit it anyway.
    let from_cargo = |(name, value): &(OsString, OsString)| {
        let name = name
            .to_str()
            .filter(|&name| name != DESCRIBE_VARIABLE && !runners.iter().any(|own| own == name))?;
        let is_new =
            std::env::var_os(name).as_ref() != Some(value) || name.starts_with("CARGO_PKG_");
        is_new.then(|| (name.to_owned(), value.clone()))
    };
    let with_environment = |test: &'a Test| {
        let real = test.executable.canonicalize()?;
        let own = descriptions
            .iter()
            .find(|own| own.executable.canonicalize().is_ok_and(|path| path == real));
        let own = own.context(
            "the library p2vlmc and cargo-p2vlmc are from different checkouts; \
             install the command from the source that the project depends on",
        )?;
        Ok((test, own.environment.iter().filter_map(from_cargo).collect()))
    };
    holders.into_iter().map(with_environment).collect()
}

/// The variables that override a `runner` in cargo's configuration for this executable's target.
fn runner_variables(build: &PackageBuild<'_>, executable: &Path) -> Result<Vec<String>> {
    let about = bare_cargo().arg("-vV").output().context("cannot run cargo")?.stdout;
    let about = String::from_utf8_lossy(&about);
    let host = about.lines().find_map(|line| line.strip_prefix("host: "));
    // With a target set in the configuration, the path is `TRIPLE/PROFILE/deps/NAME`.
    let in_path = executable.ancestors().nth(3).and_then(|folder| folder.file_name()?.to_str());
    let triples = [host, build.options.target.as_deref(), in_path].into_iter().flatten();
    let variable = |triple: &str| {
        format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace(['-', '.'], "_"))
    };
    Ok(triples.map(variable).collect())
}
