//! Cargo's flags, and the packages and features that they select.

use crate::names::quoted;
use anyhow::{Result, bail};
use cargo_metadata::{Metadata, Package};
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// What to build, and how. Each field means what cargo's flag of that name does.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "cargo's manual describes each")]
pub struct BuildOptions {
    pub manifest_path: Option<PathBuf>,
    pub packages: Vec<String>,
    pub workspace: bool,
    pub exclude: Vec<String>,
    pub targets: Targets,
    /// Each may be a list, split by spaces or commas.
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    /// The default is `release`.
    pub profile: Option<String>,
    pub target: Option<String>,
    pub target_dir: Option<PathBuf>,
    /// Flags that every cargo command takes, such as `--locked`, `--config=...` and `--quiet`.
    pub common_flags: Vec<String>,
}

/// Cargo's `--lib`, `--bin` and `--test`. With none of them, all that can hold a workload are built.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "cargo's manual describes each")]
pub struct Targets {
    pub lib: bool,
    pub bins: Vec<String>,
    pub tests: Vec<String>,
}

impl BuildOptions {
    /// The profile that builds use.
    pub fn profile(&self) -> &str {
        self.profile.as_deref().unwrap_or("release")
    }

    /// Whether `-p` and `--exclude` allow a package, as far as its name alone can tell.
    pub fn may_select(&self, package: &str) -> bool {
        let is_among = |specs: &[String]| {
            specs.iter().any(|spec| matches(spec.split('@').next().unwrap_or(spec), package))
        };
        if self.workspace {
            !is_among(&self.exclude)
        } else {
            self.packages.is_empty() || is_among(&self.packages)
        }
    }

    pub(super) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = bare_cargo();
        command.arg(subcommand).args(&self.common_flags);
        command
    }

    pub(super) fn select_packages<'a>(&self, metadata: &'a Metadata) -> Result<Vec<&'a Package>> {
        let mut members = metadata.workspace_packages();
        let is_among =
            |specs: &[String], package: &Package| specs.iter().any(|spec| is_called(package, spec));
        if let Some(unknown) =
            self.packages.iter().find(|spec| !members.iter().any(|p| is_called(p, spec)))
        {
            let known = quoted(members.iter().map(|package| &package.name));
            bail!("the workspace has no package `{unknown}`; it has {known}");
        }
        if self.workspace {
            members.retain(|package| !is_among(&self.exclude, package));
        } else if self.packages.is_empty() {
            return Ok(metadata.workspace_default_packages());
        } else {
            members.retain(|package| is_among(&self.packages, package));
        }
        Ok(members)
    }

    pub(super) fn check_features(&self, selected: &[Package]) -> Result<()> {
        match self.each_feature().find(|feature| !selected.iter().any(|p| has_feature(p, feature)))
        {
            Some(unknown) => bail!("no selected package has the feature `{unknown}`"),
            None => Ok(()),
        }
    }

    /// An older revision is built without the features that have been added since.
    pub(super) fn drop_unknown_features(&mut self, selected: &[Package]) {
        let known =
            self.each_feature().filter(|feature| selected.iter().any(|p| has_feature(p, feature)));
        self.features = known.map(str::to_owned).collect();
    }

    /// The flags for the features that this package has among those asked for.
    pub(super) fn feature_flags(&self, package: &Package) -> Vec<String> {
        let own_prefix = format!("{}/", package.name);
        let flag = |feature: &str| {
            format!("--features={}", feature.strip_prefix(&own_prefix).unwrap_or(feature))
        };
        let mut flags = Vec::from_iter(
            self.each_feature().filter(|feature| has_feature(package, feature)).map(flag),
        );
        flags.extend(self.all_features.then(|| "--all-features".to_owned()));
        flags.extend(self.no_default_features.then(|| "--no-default-features".to_owned()));
        flags
    }

    fn each_feature(&self) -> impl Iterator<Item = &str> {
        self.features.iter().flat_map(|list| list.split([' ', ','])).filter(|name| !name.is_empty())
    }
}

/// As in cargo, a name may be a pattern with `*`, `?` and `[]`.
pub fn matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}

fn is_called(package: &Package, spec: &str) -> bool {
    matches(spec, &package.name)
        || spec == format!("{}@{}", package.name, package.version)
        || spec == package.id.repr
}

fn has_feature(package: &Package, feature: &str) -> bool {
    let Some((owner, _)) = feature.split_once('/') else {
        return package.features.contains_key(feature);
    };
    let mut dependencies =
        package.dependencies.iter().map(|own| own.rename.as_ref().unwrap_or(&own.name));
    package.name == owner || dependencies.any(|name| name == owner.trim_end_matches('?'))
}

/// The cargo that started us, if one did.
pub fn bare_cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.stdin(Stdio::null());
    // Ctrl-C reaches cargo by itself. This is for a kill.
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is a plain system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    command
}
