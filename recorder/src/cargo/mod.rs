//! Asks cargo about the user's project, builds it with recording on, and finds its workloads.

mod build;
mod checkout;
mod environment;
mod options;
mod targets;

pub use options::{BuildOptions, Targets};

use crate::names::{FullName, quoted};
use crate::workload::{TEST_PREFIX, Workload};
use anyhow::{Context, Result, bail, ensure};
use build::PackageBuild;
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Package};
use checkout::Checkout;
use std::path::PathBuf;

/// The selected packages of a workspace.
pub struct Project {
    options: BuildOptions,
    metadata: Metadata,
    packages: Vec<Package>,
    /// Its files, if it is an older revision of the user's project.
    checkout: Option<Checkout>,
}

/// What a build has to say, beside cargo's own messages.
pub enum BuildNews<'a> {
    /// Targets whose source shows no workload are being built with no messages, in case a macro makes one.
    Searching {
        /// Whose they are.
        package: &'a str,
    },
    /// That is over.
    Searched {
        /// Whose they are.
        package: &'a str,
        /// Cargo's flag for each that does not compile and is left out, such as `--test=slow`.
        broken: &'a [String],
    },
}

impl Project {
    /// Finds the workspace and selects its packages, as cargo would with these options.
    pub fn find(options: BuildOptions) -> Result<Self> {
        let mut command = options.cargo("metadata");
        command.args(["--no-deps", "--format-version=1"]);
        if let Some(path) = &options.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
        let output = command.output().context("cannot run cargo")?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            // A copy of p2vlmc is a workspace of its own, which cargo does not allow inside another.
            let advice = match said.contains("workspace")
                && said.contains("p2vlmc")
                && said.contains("runtime")
            {
                true => {
                    "If a copy of p2vlmc is inside your workspace, add its folder to `exclude` under `[workspace]`"
                }
                false => {
                    "Run this in a cargo project, or give `--manifest-path`; stored results need only `--dir`"
                }
            };
            bail!("{}\n{advice}", said.trim().trim_start_matches("error: "));
        }
        let metadata = MetadataCommand::parse(String::from_utf8_lossy(&output.stdout))?;
        let packages = options.select_packages(&metadata)?.into_iter().cloned().collect();
        Ok(Self { options, metadata, packages, checkout: None })
    }

    /// The same packages as a git revision has them, in a copy that has a target folder of its own.
    ///
    /// Cargo starts in the user's folder for both, so both get the same toolchain and configuration.
    pub fn at_revision(&self, revision: &str) -> Result<Self> {
        let root = self.metadata.workspace_root.as_std_path();
        let folder = std::path::absolute(self.target_directory().join("p2vlmc-base"))?;
        let checkout = Checkout::new(root, revision, &folder)?;
        let old_root = checkout.copy_of(root)?;
        let manifest = old_root.join("Cargo.toml");
        ensure!(
            manifest.exists(),
            "the revision `{revision}` has no Cargo.toml in {}",
            root.display()
        );

        let mut options = BuildOptions {
            manifest_path: Some(manifest),
            // Cargo would take the two copies of a package for one, if they shared a target folder.
            target_dir: Some(folder.join("target")),
            workspace: true,
            packages: Vec::new(),
            exclude: Vec::new(),
            ..self.options.clone()
        };
        // With no lock file of its own, it starts from today's versions, so that only the change is judged.
        if !checkout.has(&old_root.join("Cargo.lock")) {
            let _ = std::fs::copy(root.join("Cargo.lock"), old_root.join("Cargo.lock"));
            options.common_flags.retain(|flag| flag != "--locked");
            options
                .common_flags
                .iter_mut()
                .filter(|flag| *flag == "--frozen")
                .for_each(|flag| *flag = "--offline".to_owned());
        }
        let mut old = Self::find(options)
            .with_context(|| format!("cannot read the revision `{revision}`"))?;
        old.packages.retain(|package| self.has_selected(&package.name));
        ensure!(
            old.packages.iter().any(|package| library_name(package).is_some()),
            "in the revision `{revision}`, no selected package depends on `p2vlmc`, so nothing can be judged"
        );
        old.options.drop_unknown_features(&old.packages);
        Ok(Self { checkout: Some(checkout), ..old })
    }

    /// The hash of its commit, if it is from [`Self::at_revision`].
    pub fn commit(&self) -> Option<&str> {
        self.checkout.as_ref().map(|checkout| checkout.commit.as_str())
    }

    /// Cargo's target folder.
    pub fn target_directory(&self) -> PathBuf {
        self.options
            .target_dir
            .clone()
            .unwrap_or_else(|| self.metadata.target_directory.clone().into())
    }

    /// Whether the workspace has this package.
    pub fn has_member(&self, package: &str) -> bool {
        self.metadata.workspace_packages().iter().any(|member| member.name == package)
    }

    /// Whether the options, or the current folder, select this package.
    pub fn has_selected(&self, package: &str) -> bool {
        self.packages.iter().any(|selected| selected.name == package)
    }

    /// Builds every selected package that depends on the library, and returns its workloads in order.
    pub fn build(&self, mut tell: impl FnMut(BuildNews<'_>)) -> Result<Vec<Workload>> {
        let users = Vec::from_iter(
            self.packages.iter().filter_map(|package| Some((package, library_name(package)?))),
        );
        ensure!(
            !users.is_empty(),
            "no selected package ({}) depends on `p2vlmc`; add it to the dependencies, or choose another package with `-p`",
            quoted(self.packages.iter().map(|package| &package.name))
        );
        self.options.check_features(&self.packages)?;
        self.options.targets.check(users.iter().map(|user| user.0))?;

        let target_directory = self.build_directory()?;
        let plans =
            Vec::from_iter(users.iter().map(|(package, _)| self.options.targets.of(package)));
        // With no workload in sight, a compiler's error is the likeliest reason, so none is hidden.
        let shows_all = !plans.iter().flatten().any(|target| target.is_wanted);
        let mut workloads = Vec::new();
        for ((package, library), targets) in users.into_iter().zip(plans) {
            let build =
                PackageBuild::new(&self.options, package, library, &target_directory, "trace");
            let tests = build.tests(&targets, shows_all, &mut tell)?;
            for (test, environment) in environment::of_tests(&build, &tests)? {
                let template = Workload {
                    name: String::new(),
                    full_name: FullName::of_target(
                        &package.name,
                        test.target.kind,
                        &test.target.name,
                    ),
                    executable: test.executable.clone(),
                    test: String::new(),
                    package_directory: package
                        .manifest_path
                        .parent()
                        .map(Into::into)
                        .unwrap_or_default(),
                    workspace_root: self.metadata.workspace_root.clone().into(),
                    environment,
                    sources: None,
                };
                workloads.extend(template.all_in_executable()?);
            }
        }
        workloads.sort_by(|a, b| a.full_name.cmp(&b.full_name));
        let all = Vec::from_iter(workloads.iter().map(|workload| workload.full_name.clone()));
        for workload in &mut workloads {
            workload.name = workload.full_name.shortest_among(all.iter());
        }
        Ok(workloads)
    }

    /// Builds the target of one of those workloads again, with no probes, and returns that executable.
    pub fn build_plain(&self, workload: &Workload) -> Result<PathBuf> {
        let (path, directory) = (workload.test.replace(TEST_PREFIX, ""), self.build_directory()?);
        for (package, library) in
            self.packages.iter().filter_map(|own| Some((own, library_name(own)?)))
        {
            for target in self.options.targets.of(package) {
                if FullName::of_target(&package.name, target.kind, &target.name).joined(&path)
                    == workload.full_name
                {
                    return PackageBuild::new(&self.options, package, library, &directory, "count")
                        .executable(&target);
                }
            }
        }
        bail!("`{}` is in no selected package", workload.name)
    }

    /// A folder of our own, or a traced binary would replace the user's.
    fn build_directory(&self) -> std::io::Result<PathBuf> {
        std::path::absolute(self.target_directory().join("p2vlmc-build"))
    }
}

/// What the package calls its dependency on `p2vlmc`.
fn library_name(package: &Package) -> Option<&str> {
    let mut dependencies = package.dependencies.iter();
    let library =
        dependencies.find(|own| own.name == "p2vlmc" && own.kind != DependencyKind::Build)?;
    Some(library.rename.as_deref().unwrap_or(&library.name))
}
