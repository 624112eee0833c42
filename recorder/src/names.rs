//! What workloads are called, and which one a name means.

use anyhow::{Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use std::fmt::Display;

const IMPORT: &str = "import";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// A workload's package, kind of target, crate, modules and function; or `import` and a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FullName(Vec<String>);

impl FullName {
    /// The start that the names of a cargo target's workloads share.
    pub(crate) fn of_target(package: &str, kind: &str, target: &str) -> Self {
        Self(vec![package.to_owned(), kind.to_owned(), target.replace('-', "_")])
    }

    /// That of the workload with this path in the target.
    pub(crate) fn joined(&self, path: &str) -> Self {
        Self(self.0.iter().cloned().chain(path.split("::").map(str::to_owned)).collect())
    }

    /// That of imported traces.
    pub fn of_import(name: &str) -> Self {
        Self(vec![IMPORT.to_owned(), name.to_owned()])
    }

    /// `None` for imported traces.
    pub fn package(&self) -> Option<&str> {
        (self.0.len() > 2).then(|| self.0[0].as_str())
    }

    /// As one word that any file system takes.
    pub fn to_folder(&self) -> String {
        let parts = self.0.iter().map(|part| utf8_percent_encode(part, ESCAPED).to_string());
        parts.collect::<Vec<_>>().join(".")
    }

    /// Undoes [`Self::to_folder`].
    pub fn from_folder(folder: &str) -> Self {
        Self(
            folder
                .split('.')
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into())
                .collect(),
        )
    }

    /// The shortest ending that means only this one among `all`.
    pub fn shortest_among<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> String {
        let is_unique =
            |ending: &String| !all.clone().any(|other| other != self && other.is_called(ending));
        self.endings().find(is_unique).unwrap_or_else(|| self.0.join("::"))
    }

    fn endings(&self) -> impl Iterator<Item = String> {
        (0..self.0.len()).rev().map(|start| self.0[start..].join("::"))
    }

    fn is_called(&self, name: &str) -> bool {
        let in_crate = self.0.get(3..).map(|path| format!("crate::{}", path.join("::")));
        self.endings().chain(in_crate).any(|ending| ending == name)
    }
}

/// The one that `name` means, if any. It is an error if it could mean several.
pub fn find<'a, T>(name: &str, all: &'a [T], full: fn(&T) -> &FullName) -> Result<Option<&'a T>> {
    let matches: Vec<&T> = all.iter().filter(|item| full(item).is_called(name)).collect();
    if matches.len() > 1 {
        let choices = matches.iter().map(|item| full(item).shortest_among(all.iter().map(full)));
        bail!("`{name}` could be any of {}; use one of those names", quoted(choices));
    }
    Ok(matches.first().copied())
}

/// The shortest name of each, quoted.
pub fn listed<T>(all: &[T], full: fn(&T) -> &FullName) -> String {
    quoted(all.iter().map(|item| full(item).shortest_among(all.iter().map(full))))
}

/// `` `a`, `b`, `c` ``.
pub fn quoted(names: impl IntoIterator<Item = impl Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_grow_only_as_far_as_they_must() {
        let all = [
            FullName::of_target("p", "lib", "p").joined("solo"),
            FullName::of_target("p", "lib", "p").joined("a::twin"),
            FullName::of_target("p", "lib", "p").joined("twin"),
            FullName::of_target("p", "bin", "p").joined("twin"),
            FullName::of_import("../odd name"),
        ];
        assert_eq!(
            listed(&all, |name| name),
            "`solo`, `a::twin`, `lib::p::twin`, `bin::p::twin`, `../odd name`"
        );
        assert_eq!(find("crate::a::twin", &all, |name| name).unwrap(), Some(&all[1]));
        assert!(find("twin", &all, |name| name).is_err());
        assert_eq!(all[4].to_folder(), "import.%2E%2E%2Fodd%20name");
        assert!(all.iter().all(|name| FullName::from_folder(&name.to_folder()) == *name));
    }
}
