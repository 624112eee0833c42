//! Asks cargo about the user's project, builds it with recording on, and finds its workloads.

use crate::arguments::Common;
use crate::console::quoted;
use crate::names::FullName;
use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::{Artifact, Message, Metadata, MetadataCommand, Package, TargetKind};
use p2vlmc_traces::protocol::VERSION;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The macros name each workload's test function so.
const TEST_PREFIX: &str = "__p2vlmc_workload_";

/// The selected packages of a workspace.
pub struct Project {
    metadata: Metadata,
    packages: Vec<Package>,
}

/// A workload in a test executable.
#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub full_name: FullName,
    pub executable: PathBuf,
    test: String,
    pub package_directory: PathBuf,
    pub workspace_root: PathBuf,
    environment: Vec<(&'static str, String)>,
}

impl Project {
    pub fn find(common: &Common) -> Result<Self> {
        let mut command = MetadataCommand::new();
        if let Some(path) = &common.manifest_path {
            command.manifest_path(path);
        }
        let metadata = command.no_deps().exec().map_err(|error| match error {
            cargo_metadata::Error::CargoMetadata { stderr } => anyhow!(
                "{}\nRun this in a cargo project, or give `--manifest-path`; stored results need only `--dir`",
                stderr.trim().trim_start_matches("error: ")
            ),
            error => anyhow!(error).context("cannot run cargo"),
        })?;
        let members = metadata.workspace_packages();
        if let Some(unknown) =
            common.package.iter().find(|&name| !members.iter().any(|p| p.name == name))
        {
            let known = quoted(members.iter().map(|package| &package.name));
            bail!("the workspace has no package `{unknown}`; it has {known}");
        }
        let mut selection = clap_cargo::Workspace::default();
        selection.package.clone_from(&common.package);
        selection.workspace = common.workspace;
        let packages = selection.partition_packages(&metadata).0.into_iter().cloned().collect();
        Ok(Self { metadata, packages })
    }

    pub fn target_directory(&self) -> &Path {
        self.metadata.target_directory.as_std_path()
    }

    pub fn has_selected(&self, package: &str) -> bool {
        self.packages.iter().any(|selected| selected.name == package)
    }

    /// Builds every selected package that depends on the library.
    pub fn build(&self, common: &Common) -> Result<Vec<Workload>> {
        let users: Vec<(&Package, &str)> = self
            .packages
            .iter()
            .filter_map(|package| Some((package, library_name(package)?)))
            .collect();
        ensure!(
            !users.is_empty(),
            "no selected package ({}) depends on `p2vlmc`; add it to the dependencies, or choose another package with `-p`",
            quoted(self.packages.iter().map(|package| &package.name))
        );
        let features: Vec<&str> = common
            .features
            .iter()
            .flat_map(|list| list.split([' ', ',']))
            .filter(|f| !f.is_empty())
            .collect();
        if let Some(unknown) =
            features.iter().find(|f| !self.packages.iter().any(|p| has_feature(p, f)))
        {
            bail!("no selected package has the feature `{unknown}`");
        }

        let mut workloads = Vec::new();
        for (package, library) in users {
            let command =
                self.test_build(package, &selection(package, library, &features, common), common);
            for artifact in test_executables(command, package)? {
                workloads.extend(self.workloads_in(&artifact, package)?);
            }
        }
        ensure!(
            !workloads.is_empty(),
            "there is no workload; mark a function with `#[workload]`, or give a traced function's arguments \
             distributions, as in `#[trace_locations(n = 0..100)]`. One behind a feature needs `--features`"
        );
        workloads.sort_by(|a, b| a.full_name.cmp(&b.full_name));
        let all: Vec<FullName> =
            workloads.iter().map(|workload| workload.full_name.clone()).collect();
        for workload in &mut workloads {
            workload.name = workload.full_name.shortest_among(all.iter());
        }
        Ok(workloads)
    }

    fn test_build(&self, package: &Package, selection: &[String], common: &Common) -> Command {
        let mut command = cargo("test", selection);
        command.args(["--no-run", "--tests", "--message-format=json-render-diagnostics"]);
        command.arg(format!("--profile={}", common.profile));
        // What recording needs is in no lock file, so cargo would ask the registry every time.
        let tree = cargo("tree", selection).arg("--frozen").output();
        command.args(tree.is_ok_and(|tree| tree.status.success()).then_some("--frozen"));
        // A folder of our own, or a traced binary would replace the user's.
        command.arg("--target-dir").arg(self.target_directory().join("p2vlmc-build"));
        for target in package.targets.iter().filter(|target| !target.test) {
            match kind_name(&target.kind) {
                "lib" => command.arg("--lib"),
                "bin" if target.required_features.is_empty() => {
                    command.args(["--bin", &target.name])
                }
                _ => continue,
            };
        }
        command
    }

    fn workloads_in(&self, artifact: &Artifact, package: &Package) -> Result<Vec<Workload>> {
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
        let template = Workload {
            name: String::new(),
            full_name: FullName::of_import(""),
            executable: executable.into(),
            test: String::new(),
            package_directory: directory.into(),
            workspace_root: self.metadata.workspace_root.clone().into(),
            environment: vec![
                ("CARGO_MANIFEST_DIR", directory.to_string()),
                ("CARGO_PKG_NAME", package.name.to_string()),
                ("CARGO_PKG_VERSION", package.version.to_string()),
            ],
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
        let workload = |test: &str| Workload {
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
}

impl Workload {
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

fn cargo(subcommand: &str, selection: &[String]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(subcommand).args(selection).stdin(Stdio::null());
    end_with_parent(&mut command);
    command
}

/// One package at a time, because only then does `--features` mean the same in every resolver.
fn selection(package: &Package, library: &str, features: &[&str], common: &Common) -> Vec<String> {
    let mut flags = vec![
        format!("--manifest-path={}", package.manifest_path),
        format!("--package={}", package.id),
        format!("--features={library}/trace"),
    ];
    for feature in features.iter().filter(|feature| has_feature(package, feature)) {
        let own = feature.strip_prefix(&format!("{}/", package.name));
        flags.push(format!("--features={}", own.unwrap_or(feature)));
    }
    flags.extend(common.all_features.then(|| "--all-features".to_owned()));
    flags.extend(common.no_default_features.then(|| "--no-default-features".to_owned()));
    flags
}

/// What the package calls its dependency on `p2vlmc`.
fn library_name(package: &Package) -> Option<&str> {
    let is_library = |dependency: &&cargo_metadata::Dependency| {
        dependency.name == "p2vlmc" && dependency.kind != cargo_metadata::DependencyKind::Build
    };
    let dependency = package.dependencies.iter().find(is_library)?;
    Some(dependency.rename.as_deref().unwrap_or(&dependency.name))
}

fn has_feature(package: &Package, feature: &str) -> bool {
    match feature.split_once('/') {
        None => package.features.contains_key(feature),
        Some((owner, _)) => {
            let mut dependencies = package.dependencies.iter();
            package.name == owner
                || dependencies
                    .any(|d| d.rename.as_ref().unwrap_or(&d.name) == owner.trim_end_matches('?'))
        }
    }
}

fn kind_name(kinds: &[TargetKind]) -> &'static str {
    match kinds.first() {
        Some(TargetKind::Bin) => "bin",
        Some(TargetKind::Test) => "test",
        Some(TargetKind::Example) => "example",
        Some(TargetKind::Bench) => "bench",
        Some(TargetKind::CustomBuild) => "build",
        _ => "lib",
    }
}

fn test_executables(mut command: Command, package: &Package) -> Result<Vec<Artifact>> {
    let mut cargo = command.stdout(Stdio::piped()).spawn().context("cannot run cargo")?;
    let mut artifacts = Vec::new();
    for message in
        Message::parse_stream(BufReader::new(cargo.stdout.take().context("no output from cargo")?))
    {
        if let Message::CompilerArtifact(artifact) = message? {
            artifacts.push(artifact);
        }
    }
    let status = cargo.wait()?;
    // First, because the wrong version may be why the build failed.
    for library in artifacts.iter().filter(|a| a.target.name == "p2vlmc" && a.target.is_lib()) {
        let version = library.package_id.repr.rsplit(['#', '@']).next().unwrap_or_default();
        ensure!(
            version == VERSION,
            "`{}` uses version {version} of the library p2vlmc, but cargo-p2vlmc is version {VERSION}; \
             run `cargo install cargo-p2vlmc@{version}`, or depend on `p2vlmc = \"={VERSION}\"`",
            package.name
        );
    }
    ensure!(status.success(), "cannot build `{}`; see cargo's messages above", package.name);
    artifacts.retain(|artifact| artifact.profile.test);
    Ok(artifacts)
}

/// Ctrl-C reaches cargo by itself. This is for a kill.
fn end_with_parent(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is a plain system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
}

fn contains(path: &Path, text: &str) -> std::io::Result<bool> {
    // SAFETY: linkers replace an executable rather than write into it, so the mapping stays whole.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
    Ok(memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}
