//! Asks cargo about the user's project, builds it with recording on, and finds its workloads.

mod build;
mod workload;

pub use workload::{BUILD_FILE, BUILD_FORMAT, Workload};

use crate::arguments::Cargo;
use crate::console::quoted;
use crate::names::FullName;
use anyhow::{Result, anyhow, bail, ensure};
use cargo_metadata::{Metadata, MetadataCommand, Package, TargetKind};
use std::path::Path;

/// The selected packages of a workspace.
pub struct Project {
    metadata: Metadata,
    packages: Vec<Package>,
}

impl Project {
    pub fn find(given: &Cargo) -> Result<Self> {
        let mut command = MetadataCommand::new();
        if let Some(path) = &given.manifest_path {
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
            given.package.iter().find(|&name| !members.iter().any(|p| p.name == name))
        {
            let known = quoted(members.iter().map(|package| &package.name));
            bail!("the workspace has no package `{unknown}`; it has {known}");
        }
        let mut selection = clap_cargo::Workspace::default();
        selection.package.clone_from(&given.package);
        selection.workspace = given.workspace;
        let packages = selection.partition_packages(&metadata).0.into_iter().cloned().collect();
        Ok(Self { metadata, packages })
    }

    pub fn target_directory(&self) -> &Path {
        self.metadata.target_directory.as_std_path()
    }

    pub fn has_member(&self, package: &str) -> bool {
        self.metadata.workspace_packages().iter().any(|member| member.name == package)
    }

    pub fn has_selected(&self, package: &str) -> bool {
        self.packages.iter().any(|selected| selected.name == package)
    }

    /// Builds every selected package that depends on the library.
    pub fn build(&self, given: &Cargo) -> Result<Vec<Workload>> {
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
        let features: Vec<&str> = given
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

        // A folder of our own, or a traced binary would replace the user's.
        let target = self.target_directory().join("p2vlmc-build");
        let root = self.metadata.workspace_root.as_std_path();
        let mut workloads = Vec::new();
        for (package, library) in users {
            let selection = selection(package, library, &features, given);
            let built = build::tests(package, &selection, &given.profile, &target)?;
            for artifact in &built.tests {
                workloads.extend(Workload::all_in(artifact, &built.environment, package, root)?);
            }
        }
        workloads.sort_by(|a, b| a.full_name.cmp(&b.full_name));
        let all: Vec<FullName> =
            workloads.iter().map(|workload| workload.full_name.clone()).collect();
        for workload in &mut workloads {
            workload.name = workload.full_name.shortest_among(all.iter());
        }
        Ok(workloads)
    }
}

/// One package at a time, because only then does `--features` mean the same in every resolver.
fn selection(package: &Package, library: &str, features: &[&str], given: &Cargo) -> Vec<String> {
    let mut flags = vec![
        format!("--manifest-path={}", package.manifest_path),
        format!("--package={}", package.id),
        format!("--features={library}/trace"),
    ];
    for feature in features.iter().filter(|feature| has_feature(package, feature)) {
        let own = feature.strip_prefix(&format!("{}/", package.name));
        flags.push(format!("--features={}", own.unwrap_or(feature)));
    }
    flags.extend(given.all_features.then(|| "--all-features".to_owned()));
    flags.extend(given.no_default_features.then(|| "--no-default-features".to_owned()));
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
