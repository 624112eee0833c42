//! The files of a workload over files.

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use p2vlmc_traces::{Corpus, CorpusFile};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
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
    let mut paths = Walk::all(directory, &parts)?;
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

/// Follows a pattern's parts. The walk in `glob` drops or panics at names that are not UTF-8, and
/// goes round in loops of links.
#[derive(Default)]
struct Walk<'a> {
    files: Vec<PathBuf>,
    /// The real path of each folder that a `**` has entered, with the number of parts that were left.
    entered: BTreeSet<(PathBuf, usize)>,
    /// Links to folders that a `**` has met. They come last, so that a file keeps its own name if it has one.
    links: VecDeque<(PathBuf, &'a [Pattern])>,
}

impl<'a> Walk<'a> {
    fn all(directory: &Path, parts: &'a [Pattern]) -> Result<Vec<PathBuf>> {
        let mut walk = Self::default();
        walk.links.push_back((directory.to_owned(), parts));
        while let Some((path, parts)) = walk.links.pop_front() {
            walk.follow(&path, parts)?;
        }
        Ok(walk.files)
    }

    fn follow(&mut self, path: &Path, parts: &'a [Pattern]) -> Result<()> {
        let Some((part, rest)) = parts.split_first() else {
            // A broken link is kept, to be reported.
            let is_input = path.metadata().map_or(path.is_symlink(), |file| file.is_file());
            self.files.extend(is_input.then(|| path.to_owned()));
            return Ok(());
        };
        let (is_recursive, cannot_read) =
            (part.as_str() == "**", || format!("cannot read {}", path.display()));
        if !part.as_str().contains(['*', '?', '[']) {
            return self.follow(&path.join(part.as_str()), rest);
        } else if !path.is_dir() {
            return Ok(());
        }
        let real = path.canonicalize().with_context(cannot_read)?;
        if is_recursive {
            if !self.entered.insert((real.clone(), parts.len())) {
                return Ok(());
            }
            self.follow(path, rest)?;
        }
        let mut entries = Vec::new();
        for entry in path.read_dir().with_context(cannot_read)? {
            entries.push(entry.with_context(cannot_read)?.file_name());
        }
        // Of two links to one folder, the same must win on every machine.
        entries.sort();
        // As in a shell, a wildcard does not match `.gitignore`.
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        for name in
            entries.iter().filter(|name| part.matches_with(&name.to_string_lossy(), options))
        {
            let entry = path.join(name);
            match (is_recursive, entry.is_symlink()) {
                (false, _) => self.follow(&entry, rest)?,
                (true, false) => self.follow(&entry, parts)?,
                // A link to a folder above this one is a loop, and would bring in all that is beside the corpus.
                (true, true) if entry.canonicalize().is_ok_and(|to| real.starts_with(to)) => {}
                (true, true) => self.links.push_back((entry, parts)),
            }
        }
        Ok(())
    }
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
        1 => format!("{path} {change}, with 1 other file"),
        more => format!("{path} {change}, with {more} other files"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_linked_folder_is_followed_once_and_a_loop_is_not() {
        let package = tempfile::tempdir().unwrap();
        let at = |path: &str| package.path().join(path);
        for file in ["corpus/v2/own.txt", "elsewhere/deep/far.txt", "beside.txt"] {
            std::fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            std::fs::write(at(file), file).unwrap();
        }
        for (link, to) in [
            ("corpus/latest", "v2"),
            ("corpus/more", "../elsewhere"),
            ("corpus/same", "../elsewhere/deep"),
            ("corpus/up", ".."),
            ("elsewhere/back", "../corpus"),
        ] {
            symlink(to, at(link)).unwrap();
        }
        let corpus = read(package.path(), "corpus/**/*.txt").unwrap();
        let paths = Vec::from_iter(corpus.files.iter().map(|file| file.path.as_str()));
        assert_eq!(paths, ["corpus/more/deep/far.txt", "corpus/v2/own.txt"]);
    }
}
