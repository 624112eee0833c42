//! A git revision of the user's repository, written out apart from their working tree.
//!
//! Git only reads the repository here. The copy has an index of its own, so the next revision rewrites
//! just the files that differ, and cargo rebuilds just those.

use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

/// The files of one revision. No other command changes them while this lives.
pub struct Checkout {
    /// The commit's hash.
    pub commit: String,
    /// The top of the user's repository, and of the copy.
    original: PathBuf,
    copy: PathBuf,
    /// The paths of the revision's manifests and lock files in the copy.
    cargo_files: Vec<PathBuf>,
    _lock: File,
}

impl Checkout {
    /// Writes a revision of the repository that holds `inside` into `folder`.
    pub fn new(inside: &Path, revision: &str, folder: &Path) -> Result<Self> {
        let top =
            output(git(inside).args(["rev-parse", "--show-toplevel"])).with_context(|| {
                format!("`--base` needs a git repository around {}", inside.display())
            })?;
        let original = PathBuf::from(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)));
        let asked = format!("{revision}^{{commit}}");
        let commit = output(git(&original).args(["rev-parse", "--verify", "--end-of-options", &asked]))
            .ok()
            .with_context(|| format!(
                "git knows no commit `{revision}`; a shallow clone, as CI makes, may have to fetch it first"
            ))?;
        let commit = String::from_utf8_lossy(&commit).trim().to_owned();

        fs::create_dir_all(folder).with_context(|| format!("cannot write {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        // The copy has the repository's own path below this one, so that `..` leads to the same names.
        let copy = folder.join("source").join(original.strip_prefix("/").unwrap_or(&original));
        let mut cargo_files = Vec::new();
        write_tree(&original, &commit, &copy, &folder.join("indices"), &mut cargo_files)?;
        let checkout = Self { commit, original, copy, cargo_files, _lock: lock };
        checkout.link_neighbours()?;
        Ok(checkout)
    }

    /// Where the copy has a path of the user's repository.
    pub fn copy_of(&self, path: &Path) -> Result<PathBuf> {
        let path = path.canonicalize()?;
        Ok(self.copy.join(path.strip_prefix(&self.original)?))
    }

    /// Whether a manifest or a lock file in the copy is the revision's own.
    pub fn has(&self, path: &Path) -> bool {
        self.cargo_files.iter().any(|own| own == path)
    }

    /// A manifest may name a folder outside the repository, as in `path = "../other"`. Links put those around the copy.
    fn link_neighbours(&self) -> Result<()> {
        let levels_out = |manifest: &PathBuf| {
            let text = fs::read_to_string(manifest).unwrap_or_default();
            let climbs = |path: &str| {
                Path::new(path)
                    .components()
                    .take_while(|part| *part == Component::ParentDir)
                    .count()
            };
            let most = text.split(['"', '\'']).map(climbs).max().unwrap_or(0);
            (most + 1)
                .saturating_sub(manifest.components().count() - self.copy.components().count())
        };
        let levels = self.cargo_files.iter().map(levels_out).max().unwrap_or(0);
        for (original, copy) in
            self.original.ancestors().zip(self.copy.ancestors()).skip(1).take(levels)
        {
            for entry in original.read_dir().into_iter().flatten().flatten() {
                let link = copy.join(entry.file_name());
                if link.symlink_metadata().is_err() {
                    std::os::unix::fs::symlink(entry.path(), link)?;
                }
            }
        }
        Ok(())
    }
}

/// Makes `copy` hold a commit, with those of its submodules that the user has, and lists its manifests and lock files.
fn write_tree(
    repository: &Path,
    commit: &str,
    copy: &Path,
    indices: &Path,
    cargo_files: &mut Vec<PathBuf>,
) -> Result<()> {
    fs::create_dir_all(copy)?;
    fs::create_dir_all(indices)?;
    let index =
        indices.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(copy.as_os_str().as_bytes())));
    // We hold the folder's lock, so this one was left by a command that was killed.
    let _ = fs::remove_file(index.with_extension("lock"));
    let settings =
        ["core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse"];
    let mut command = git(repository);
    command.args(settings.iter().flat_map(|setting| ["-c".to_owned(), format!("{setting}=false")]));
    command.env("GIT_INDEX_FILE", index).arg("--work-tree").arg(copy).args([
        "read-tree",
        "--reset",
        "-u",
        commit,
    ]);
    output(&mut command)
        .with_context(|| format!("cannot write out {commit} of {}", repository.display()))?;

    for entry in
        output(git(repository).args(["ls-tree", "-r", "-z", commit]))?.split(|&byte| byte == 0)
    {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let (about, path) = (
            String::from_utf8_lossy(&entry[..tab]),
            Path::new(OsStr::from_bytes(&entry[tab + 1..])),
        );
        match about.split_once(" commit ") {
            Some((_, own)) if repository.join(path).join(".git").exists() => {
                write_tree(&repository.join(path), own, &copy.join(path), indices, cargo_files)?
            }
            None if path.ends_with("Cargo.toml") || path.ends_with("Cargo.lock") => {
                cargo_files.push(copy.join(path))
            }
            _ => {}
        }
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).stdin(Stdio::null());
    // A hook has these set for the user's own repository and working tree.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
