//! Which of a package's targets to build as tests, and which of them must compile.
//!
//! A test target that is broken must not stop the recording of workloads elsewhere. A broken target
//! cannot be asked whether it has a workload, so its source is searched for the attributes.

use super::options::{Targets, matches};
use crate::names::quoted;
use anyhow::{Result, bail};
use cargo_metadata::{Package, TargetKind};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Target {
    /// As in cargo's flag for it: `lib`, `bin`, `test`, `example` or `bench`.
    pub kind: &'static str,
    pub name: String,
    /// Whether the user named it, or its source shows a workload. It must then compile.
    pub is_wanted: bool,
    /// Whether cargo would pass over it in silence if it needs a feature that is off.
    pub may_lack_features: bool,
}

impl Target {
    pub fn flag(&self) -> String {
        if self.kind == "lib" {
            "--lib".to_owned()
        } else {
            format!("--{}={}", self.kind, self.name)
        }
    }

    pub fn is(&self, target: &cargo_metadata::Target) -> bool {
        self.name == target.name && kind_of(target) == Some(self.kind)
    }
}

impl Targets {
    pub(super) fn of(&self, package: &Package) -> Vec<Target> {
        let names_any = self.lib || !self.bins.is_empty() || !self.tests.is_empty();
        let plan = |target: &cargo_metadata::Target| {
            let (kind, name) = (kind_of(target)?, target.name.clone());
            let is_among =
                |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, &name));
            let is_selected = match kind {
                // `test = false` only keeps these from cargo's own default.
                "lib" | "bin" if !names_any => true,
                _ if !names_any => target.test,
                "lib" => self.lib,
                "bin" => is_among(&self.bins),
                "test" => is_among(&self.tests),
                _ => false,
            };
            is_selected.then(|| Target {
                kind,
                name,
                is_wanted: names_any || shows_workload(target.src_path.as_std_path()),
                may_lack_features: !names_any && !target.required_features.is_empty(),
            })
        };
        package.targets.iter().filter_map(plan).collect()
    }

    /// Fails if a target that was named is in none of the packages.
    pub(super) fn check<'a>(
        &self,
        packages: impl Iterator<Item = &'a Package> + Clone,
    ) -> Result<()> {
        let names_of = |kind| {
            let all = packages.clone().flat_map(|package| &package.targets);
            Vec::from_iter(
                all.filter(|target| kind_of(target) == Some(kind)).map(|target| &target.name),
            )
        };
        if self.lib && names_of("lib").is_empty() {
            bail!("no selected package that depends on `p2vlmc` has a library");
        }
        for (kind, patterns) in [("bin", &self.bins), ("test", &self.tests)] {
            let known = names_of(kind);
            match patterns.iter().find(|pattern| !known.iter().any(|name| matches(pattern, name))) {
                Some(unknown) if known.is_empty() => {
                    bail!("there is no {kind} target `{unknown}`, nor any other")
                }
                Some(unknown) => {
                    bail!("there is no {kind} target `{unknown}`; choose from {}", quoted(known))
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// `None` for a build script.
fn kind_of(target: &cargo_metadata::Target) -> Option<&'static str> {
    Some(match target.kind.first()? {
        TargetKind::Bin => "bin",
        TargetKind::Test => "test",
        TargetKind::Example => "example",
        TargetKind::Bench => "bench",
        TargetKind::CustomBuild => return None,
        _ => "lib",
    })
}

/// Whether this crate root, or a file that it brings in, has an attribute that defines a workload.
///
/// The files need not parse, so they are read as words. A miss costs little: the target is still
/// built, and only its failure to compile would be a warning in place of an error.
fn shows_workload(root: &Path) -> bool {
    let (mut waiting, mut seen) = (vec![root.to_owned()], BTreeSet::new());
    while let Some(file) = waiting.pop() {
        let is_new = file.canonicalize().is_ok_and(|real| seen.insert(real));
        let Some(text) = is_new.then(|| std::fs::read_to_string(&file).ok()).flatten() else {
            continue;
        };
        let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")))
            .join("\n");
        if code.split("#[").skip(1).any(defines_workload) {
            return true;
        }
        waiting.extend(files_named_in(&code, &file));
    }
    false
}

/// `text` starts inside an attribute's bracket.
fn defines_workload(text: &str) -> bool {
    let attribute = text.split(']').next().unwrap_or_default();
    let mut words = attribute.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let has_sources = attribute.split_once("trace_locations(").is_some_and(|(_, arguments)| {
        arguments.matches('=').count() > arguments.matches("crate =").count()
    });
    has_sources || (words.any(|word| word == "workload") && !attribute.starts_with("ignore"))
}

/// Where the files might be that `mod NAME;`, `#[path]` and `include!` name in `file`.
fn files_named_in(code: &str, file: &Path) -> Vec<PathBuf> {
    let folder = file.parent().unwrap_or(file);
    let mut files = Vec::from_iter(
        code.split('"').filter(|text| text.ends_with(".rs")).map(|path| folder.join(path)),
    );
    let words = Vec::from_iter(code.split_whitespace());
    for name in words
        .windows(2)
        .filter(|pair| pair[0].ends_with("mod"))
        .filter_map(|pair| pair[1].strip_suffix(';'))
    {
        let name = name.trim_start_matches("r#");
        for parent in [folder.to_owned(), file.with_extension("")] {
            files.extend([parent.join(format!("{name}.rs")), parent.join(name).join("mod.rs")]);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shows(files: &[(&str, &str)]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        shows_workload(&folder.path().join(files[0].0))
    }

    #[test]
    fn only_an_attribute_that_defines_a_workload_counts() {
        let root = |text| shows(&[("lib.rs", text)]);
        assert!(root("#[p2vlmc::workload] fn broken( {"));
        assert!(root("#[cfg_attr(test, workload(files = \"a\"))] fn f() {}"));
        assert!(root("#[trace_locations(\n n = 0..9,\n)] fn f(n: u8) {}"));
        assert!(!root("#[trace_locations] fn a() {} #[trace_locations(skip)] fn b() { x = 1 }"));
        assert!(!root("#[trace_locations(crate = ours)] fn a() {}"));
        assert!(!root("// It has no #[workload].\n#[test] fn workload() {} mod lib;"));
    }

    #[test]
    fn modules_are_followed_and_other_files_are_not() {
        let workload = "#[workload] fn f() {}";
        assert!(shows(&[("t.rs", "pub mod a;"), ("a.rs", "mod b;"), ("a/b/mod.rs", workload)]));
        assert!(shows(&[("t.rs", "#[path = \"x/y.rs\"] mod a;"), ("x/y.rs", workload)]));
        assert!(!shows(&[("t.rs", "mod a;"), ("a.rs", ""), ("other.rs", workload)]));
    }
}
