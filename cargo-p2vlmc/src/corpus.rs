//! The files of a workload over files.

use crate::console::counted;
use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use p2vlmc_traces::{Corpus, CorpusFile};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Lists and hashes the files that match, in the order of their paths.
pub fn read(directory: &Path, pattern: &str) -> Result<Corpus> {
    let base = directory.to_str().context("the package's path is not UTF-8")?;
    let parts = Path::new(pattern).iter().map(|part| Pattern::new(&part.to_string_lossy()));
    let mut parts = (parts.collect::<Result<Vec<_>, _>>())
        .with_context(|| format!("the pattern `{pattern}` is not valid"))?;
    // `**` alone matches only folders, but whoever writes it means the files in them.
    if pattern.ends_with("**") {
        parts.push(Pattern::new("*")?);
    }
    let mut paths = Vec::new();
    find(directory, &parts, &mut paths)?;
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
        let name = name.with_context(|| format!("the name of {path:?} is not UTF-8; rename it"))?;
        Ok(CorpusFile { path: name.to_owned(), hash: xxhash_rust::xxh3::xxh3_64(&contents) })
    };
    let files = paths.par_iter().map(describe).collect::<Result<_>>()?;
    Ok(Corpus { directory: base.to_owned(), pattern: pattern.to_owned(), files })
}

/// Follows a pattern's parts from `path`. The walk in `glob` drops or panics at names that are not
/// UTF-8, and goes round in loops of links.
fn find(path: &Path, parts: &[Pattern], found: &mut Vec<PathBuf>) -> Result<()> {
    let Some((part, rest)) = parts.split_first() else {
        // A broken link is kept, to be reported.
        let is_input = path.metadata().map_or(path.is_symlink(), |file| file.is_file());
        found.extend(is_input.then(|| path.to_owned()));
        return Ok(());
    };
    let is_recursive = part.as_str() == "**";
    if !part.as_str().contains(['*', '?', '[']) {
        return find(&path.join(part.as_str()), rest, found);
    } else if !path.is_dir() {
        return Ok(());
    } else if is_recursive {
        find(path, rest, found)?;
    }
    // As in a shell, a wildcard does not match `.gitignore`, and `**` follows no link.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    for entry in path.read_dir().with_context(|| format!("cannot read {}", path.display()))? {
        let entry = entry?;
        if part.matches_with(&entry.file_name().to_string_lossy(), options)
            && (!is_recursive || entry.file_type()?.is_dir())
        {
            find(&entry.path(), if is_recursive { parts } else { rest }, found)?;
        }
    }
    Ok(())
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
