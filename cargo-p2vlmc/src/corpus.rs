//! The files of a workload over files.

use crate::console::counted;
use anyhow::{Context, Result, ensure};
use p2vlmc_traces::{Corpus, CorpusFile};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Lists and hashes the files that match, in the order of their paths.
pub fn read(directory: &Path, pattern: &str) -> Result<Corpus> {
    let base = directory.to_str().context("the package's path is not UTF-8")?;
    // `**` alone matches only folders, but whoever writes it means the files in them.
    let ending = if pattern.ends_with("**") { "/*" } else { "" };
    let whole = Path::new(&glob::Pattern::escape(base)).join(format!("{pattern}{ending}"));
    // As in a shell, a wildcard does not match `.gitignore` or `.DS_Store`.
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&whole.to_string_lossy(), options)
        .with_context(|| format!("the pattern `{pattern}` is not valid"))?;
    let mut paths = matches.collect::<Result<Vec<PathBuf>, _>>()?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    paths.dedup();
    ensure!(
        !paths.is_empty(),
        "no file matches `{pattern}` in {base}; patterns start at the package's folder"
    );

    let describe = |path: &PathBuf| {
        let contents =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let name = path.strip_prefix(directory).unwrap_or(path).to_str();
        let name = name.with_context(|| format!("the name of {} is not UTF-8", path.display()))?;
        Ok(CorpusFile { path: name.to_owned(), hash: xxhash_rust::xxh3::xxh3_64(&contents) })
    };
    let files = paths.par_iter().map(describe).collect::<Result<_>>()?;
    Ok(Corpus { directory: base.to_owned(), pattern: pattern.to_owned(), files })
}

/// Says how the files differ, if they do.
pub fn difference(before: &Corpus, now: &Corpus) -> Option<String> {
    let mut hashes: BTreeMap<&str, [Option<u64>; 2]> = BTreeMap::new();
    for (side, corpus) in [before, now].into_iter().enumerate() {
        for file in &corpus.files {
            hashes.entry(&file.path).or_default()[side] = Some(file.hash);
        }
    }
    hashes.retain(|_, [before, now]| before != now);
    let (path, hashes_of_first) = hashes.first_key_value()?;
    let change = match hashes_of_first {
        [None, _] => "is new",
        [_, None] => "is gone",
        _ => "has changed",
    };
    Some(match hashes.len() as u64 - 1 {
        0 => format!("{path} {change}"),
        more => format!("{path} {change}, with {}", counted(more, "other file")),
    })
}
