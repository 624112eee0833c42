//! Has cargo build a package's test executables, and reads its messages.

use super::kind_name;
use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, BuildScript, Message, Package};
use p2vlmc_traces::protocol::VERSION;
use std::env;
use std::ffi::OsString;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const LIBRARY_PATH: &str =
    if cfg!(target_vendor = "apple") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

const UNLOCKED_ADVICE: &str = ". Recording needs a few crates that are not in Cargo.lock. To vendor or \
    fetch them with the rest, add `recording = [\"p2vlmc/trace\"]` under `[features]`, and leave it off";

pub type Environment = Vec<(String, OsString)>;

pub struct Built {
    pub tests: Vec<Artifact>,
    /// What `cargo test` would set when it ran them.
    pub environment: Environment,
}

pub fn tests(
    package: &Package,
    selection: &[String],
    profile: &str,
    target: &Path,
) -> Result<Built> {
    let mut command = cargo("test", selection);
    command.args(["--no-run", "--tests", "--message-format=json-render-diagnostics"]);
    command.arg(format!("--profile={profile}")).arg("--target-dir").arg(target);
    // What recording needs is in no lock file, so cargo would ask the registry every time.
    let tree = cargo("tree", selection).arg("--frozen").output();
    let has_sources = tree.is_ok_and(|tree| tree.status.success());
    command.args(has_sources.then_some("--frozen"));
    for target in package.targets.iter().filter(|target| !target.test) {
        match kind_name(&target.kind) {
            "lib" => command.arg("--lib"),
            "bin" if target.required_features.is_empty() => command.args(["--bin", &target.name]),
            _ => continue,
        };
    }

    let mut cargo = command.stdout(Stdio::piped()).spawn().context("cannot run cargo")?;
    let messages = BufReader::new(cargo.stdout.take().context("no output from cargo")?);
    let (mut artifacts, mut scripts) = (Vec::new(), Vec::new());
    for message in Message::parse_stream(messages) {
        match message? {
            Message::CompilerArtifact(artifact) => artifacts.push(artifact),
            Message::BuildScriptExecuted(script) => scripts.push(script),
            _ => {}
        }
    }
    let status = cargo.wait()?;
    // First, because the wrong version may be why the build failed.
    check_version(package, &artifacts)?;
    let advice = if has_sources || !artifacts.is_empty() { "" } else { UNLOCKED_ADVICE };
    ensure!(
        status.success(),
        "cannot build `{}`; see cargo's messages above{advice}",
        package.name
    );
    artifacts.retain(|artifact| artifact.profile.test);
    let libraries = library_path(&artifacts, &scripts, target)?;
    Ok(Built { tests: artifacts, environment: environment(package, &scripts, libraries) })
}

fn cargo(subcommand: &str, selection: &[String]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command
        .arg(subcommand)
        .args(crate::console::colour_flag())
        .args(selection)
        .stdin(Stdio::null());
    #[cfg(target_os = "linux")]
    end_with_parent(&mut command);
    command
}

/// Ctrl-C reaches cargo by itself. This is for a kill.
#[cfg(target_os = "linux")]
fn end_with_parent(command: &mut Command) {
    // SAFETY: `prctl` is a plain system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
}

fn check_version(package: &Package, artifacts: &[Artifact]) -> Result<()> {
    for library in artifacts.iter().filter(|a| a.target.name == "p2vlmc" && a.target.is_lib()) {
        let version = library.package_id.repr.rsplit(['#', '@']).next().unwrap_or_default();
        ensure!(
            version == VERSION,
            "`{}` uses version {version} of the library p2vlmc, but cargo-p2vlmc is version {VERSION}; \
             run `cargo install cargo-p2vlmc@{version}`, or depend on `p2vlmc = \"={VERSION}\"`",
            package.name
        );
    }
    Ok(())
}

fn environment(package: &Package, scripts: &[BuildScript], libraries: OsString) -> Environment {
    let mut variables = vec![
        (LIBRARY_PATH, libraries),
        ("CARGO_MANIFEST_PATH", package.manifest_path.as_os_str().into()),
        ("CARGO_PKG_NAME", package.name.as_str().into()),
        ("CARGO_PKG_VERSION", package.version.to_string().into()),
    ];
    variables
        .extend(package.manifest_path.parent().map(|path| ("CARGO_MANIFEST_DIR", path.into())));
    for script in scripts.iter().filter(|script| script.package_id == package.id) {
        variables.push(("OUT_DIR", script.out_dir.as_os_str().into()));
        variables.extend(script.env.iter().map(|(name, value)| (name.as_str(), value.into())));
    }
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Where the dynamic libraries are: those of build scripts, of crates, and Rust's own.
fn library_path(tests: &[Artifact], scripts: &[BuildScript], target: &Path) -> Result<OsString> {
    let linked = scripts.iter().flat_map(|script| &script.linked_paths).map(|path| path.as_str());
    let linked = linked.map(|path| path.strip_prefix("native=").unwrap_or(path)).map(PathBuf::from);
    let mut folders: Vec<PathBuf> = linked.filter(|path| path.starts_with(target)).collect();
    folders.extend(tests.iter().find_map(|test| Some(test.executable.as_ref()?.parent()?.into())));
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    if let Ok(printed) = rustc.arg("--print=target-libdir").output() {
        folders.extend(String::from_utf8_lossy(&printed.stdout).lines().map(PathBuf::from));
    }
    folders.extend(env::var_os(LIBRARY_PATH).iter().flat_map(env::split_paths));
    env::join_paths(folders).context("the target folder's path has a colon in it")
}
