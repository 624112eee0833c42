//! Has cargo build a package's test executables, and reads its messages.

use super::targets::Target;
use super::{BuildNews, BuildOptions};
use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Artifact, Message, Package};
use p2vlmc_protocol::VERSION;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// One package at a time, because only then does `--features` mean the same in every resolver.
pub struct PackageBuild<'a> {
    pub options: &'a BuildOptions,
    package: &'a Package,
    /// What the package calls its dependency on `p2vlmc`.
    library: &'a str,
    pub target_directory: &'a Path,
    /// The library's feature that makes the executables workers.
    feature: &'a str,
}

/// A target, built as a test.
pub struct Test {
    pub target: Target,
    pub executable: PathBuf,
}

/// A build that has failed, with cargo's messages unless the user has seen them.
struct Failed(String);

impl<'a> PackageBuild<'a> {
    pub fn new(
        options: &'a BuildOptions,
        package: &'a Package,
        library: &'a str,
        target_directory: &'a Path,
        feature: &'a str,
    ) -> Self {
        Self { options, package, library, target_directory, feature }
    }

    /// `cargo test` for these targets, with recording on.
    pub fn cargo_test<'t>(&self, targets: impl IntoIterator<Item = &'t Target>) -> Command {
        let Self { options, package, library, feature, .. } = self;
        let mut command = options.cargo("test");
        command.args([
            format!("--manifest-path={}", package.manifest_path),
            format!("--package={}", package.id),
            format!("--features={library}/{feature}"),
            format!("--profile={}", options.profile()),
        ]);
        // Blame needs lines and symbols, which change no code. Both builds have them, so that they share their dependencies.
        let profile = options.profile();
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            let lines = (!["dev", "test"].contains(&profile)).then_some("debug=1");
            let settings = ["strip=false", "split-debuginfo='off'"].into_iter().chain(lines);
            command.args(settings.map(|setting| format!("--config=profile.{profile}.{setting}")));
        }
        command
            .args(options.feature_flags(package))
            .args(options.target.iter().map(|triple| format!("--target={triple}")));
        command
            .arg("--target-dir")
            .arg(self.target_directory)
            .args(targets.into_iter().map(Target::flag));
        command
    }

    /// Builds those of the targets that can be built. With `wants_all`, each must compile.
    pub fn tests(
        &self,
        targets: &[Target],
        wants_all: bool,
        tell: &mut impl FnMut(BuildNews<'_>),
    ) -> Result<Vec<Test>> {
        let package = self.package.name.as_str();
        let is_wanted = |target: &Target| wants_all || target.is_wanted;
        let (gated, plain): (Vec<_>, Vec<_>) =
            targets.iter().partition(|target| target.may_lack_features);
        let (wanted, others): (Vec<_>, Vec<_>) =
            plain.into_iter().partition(|target| is_wanted(target));
        let Ok(mut tests) = self.attempt(&wanted, Stdio::inherit())? else {
            bail!("cannot build `{package}`; see cargo's messages above");
        };

        if others.is_empty() && gated.is_empty() {
            return Ok(tests);
        }
        tell(BuildNews::Searching { package });
        // Cargo stops at the first failure, so after one, each target gets a build of its own.
        let (mut one_by_one, mut broken) = (gated, Vec::new());
        match (others.len() > 1).then(|| self.attempt(&others, Stdio::piped())).transpose()? {
            Some(Ok(built)) => tests.extend(built),
            _ => one_by_one.extend(others),
        }
        for target in one_by_one {
            match self.attempt(&[target], Stdio::piped())? {
                Ok(built) => tests.extend(built),
                Err(Failed(said))
                    if target.may_lack_features && said.contains("requires the features") => {}
                Err(Failed(said)) if is_wanted(target) => {
                    bail!("cannot build `{package}`:\n{}", said.trim_end())
                }
                Err(_) => broken.push(target.flag()),
            }
        }
        tell(BuildNews::Searched { package, broken: &broken });
        Ok(tests)
    }

    /// Builds one target, and returns its executable.
    pub fn executable(&self, target: &Target) -> Result<PathBuf> {
        let built =
            self.attempt(&[target], Stdio::inherit())?.ok().and_then(|mut tests| tests.pop());
        let failed = || {
            format!(
                "cannot build `{}` with no probes; see cargo's messages above",
                self.package.name
            )
        };
        Ok(built.with_context(failed)?.executable)
    }

    /// Cargo's messages go to `messages`. The outer error is for what no other target would escape.
    fn attempt(&self, targets: &[&Target], messages: Stdio) -> Result<Result<Vec<Test>, Failed>> {
        if targets.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let mut command = self.cargo_test(targets.iter().copied());
        command.args(["--no-run", "--message-format=json-render-diagnostics"]).stderr(messages);
        let output = command.output().context("cannot run cargo")?;
        let mut artifacts = Vec::new();
        for message in Message::parse_stream(&output.stdout[..]) {
            if let Message::CompilerArtifact(artifact) = message? {
                artifacts.push(artifact);
            }
        }
        // First, because the wrong version may be why the build failed.
        self.check_version(&artifacts)?;
        if !output.status.success() {
            return Ok(Err(Failed(String::from_utf8_lossy(&output.stderr).into_owned())));
        }
        let test = |artifact: Artifact| {
            let target = targets
                .iter()
                .find(|target| artifact.profile.test && target.is(&artifact.target))?;
            Some(Test { target: Target::clone(target), executable: artifact.executable?.into() })
        };
        Ok(Ok(artifacts.into_iter().filter_map(test).collect()))
    }

    fn check_version(&self, artifacts: &[Artifact]) -> Result<()> {
        for library in artifacts.iter().filter(|a| a.target.name == "p2vlmc" && a.target.is_lib()) {
            let version = library.package_id.repr.rsplit(['#', '@']).next().unwrap_or_default();
            ensure!(
                version == VERSION,
                "`{}` uses version {version} of the library p2vlmc, but cargo-p2vlmc is version {VERSION}; \
                 run `cargo install cargo-p2vlmc@{version}`, or depend on `p2vlmc = \"={VERSION}\"`",
                self.package.name
            );
        }
        Ok(())
    }
}
