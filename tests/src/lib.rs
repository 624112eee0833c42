//! Runs the real command on tiny crates.
//!
//! The crates share one target folder, so the library is built once. Each needs a name of its own.

pub mod callgrind;
pub mod exact;
pub mod paper;

use p2vlmc_recorder::{BuildOptions, Project, Workload};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use tempfile::TempDir;

/// The root of this repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The `cargo-p2vlmc` executable, built on first use.
pub fn executable() -> &'static Path {
    static EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();
    EXECUTABLE.get_or_init(|| {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--workspace", "--bin=cargo-p2vlmc", "--message-format=json"]);
        build.args((!cfg!(debug_assertions)).then_some("--release"));
        let messages = Output::of(build.current_dir(repository())).success().json_lines();
        messages.iter().find_map(|message| message["executable"].as_str()).unwrap().into()
    })
}

/// The Python that has the peers' packages.
pub fn python() -> std::ffi::OsString {
    std::env::var_os("P2VLMC_PYTHON").unwrap_or_else(|| "python3".into())
}

/// The target folder that the tiny crates share.
pub fn shared_target() -> PathBuf {
    executable().ancestors().nth(2).unwrap().join("fixtures")
}

/// A throwaway folder, with a cargo project in it or not, and a folder of results of its own.
pub struct Fixture {
    folder: TempDir,
    /// Of a project that is somewhere else.
    manifest: Option<PathBuf>,
}

impl Fixture {
    /// A folder with nothing in it.
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("p2vlmc test ").tempdir().unwrap();
        Self { folder, manifest: None }
    }

    /// An empty folder, whose commands work on a crate in `tests/fixtures`. Tests share its build.
    pub fn using(name: &str) -> Self {
        let project = repository().join("tests/fixtures").join(name);
        // It starts from the repository's versions. A link appears whole, and replaces nothing.
        let lock = tempfile::NamedTempFile::new_in(&project).unwrap();
        fs::copy(repository().join("Cargo.lock"), &lock).unwrap();
        let _ = fs::hard_link(&lock, project.join("Cargo.lock"));
        Self { manifest: Some(project.join("Cargo.toml")), ..Self::empty() }
    }

    /// An empty folder, whose commands work on the package `bench-programs`.
    pub fn bench_programs() -> Self {
        Self { manifest: Some(repository().join("bench-programs/Cargo.toml")), ..Self::empty() }
    }

    /// A library of edition 2024 that depends on `p2vlmc`.
    pub fn library(name: &str, source: &str) -> Self {
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\np2vlmc.path = 'RUNTIME'\n[workspace]\n"
        );
        Self::with_files(&[("Cargo.toml", &manifest), ("src/lib.rs", source)])
    }

    /// These files, and the repository's lock file, so that the same versions are used.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let fixture = Self::empty();
        fs::copy(repository().join("Cargo.lock"), fixture.path("Cargo.lock")).unwrap();
        files.iter().for_each(|(path, text)| fixture.write(path, text));
        fixture
    }

    /// A path in the folder.
    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Writes a file. In a manifest, `RUNTIME` stands for the library's folder.
    pub fn write(&self, path: &str, text: &str) {
        let text = match path.ends_with("Cargo.toml") {
            true => text.replace("RUNTIME", repository().join("runtime").to_str().unwrap()),
            false => text.to_owned(),
        };
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// Replaces text, which must be there, in a file.
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(path)).unwrap();
        assert!(text.contains(old), "{path} has no `{old}`");
        self.write(path, &text.replace(old, new));
    }

    /// A program that will run in the folder, with these words as its arguments.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(self.folder.path()).stdin(Stdio::null());
        command
            .env("CARGO_TARGET_DIR", shared_target())
            .env("CARGO_TERM_COLOR", "never")
            .env("NO_COLOR", "1");
        command
    }

    /// A workload of the crate in use, built with probes and without. The profile is the command's.
    pub fn workload(&self, name: &str) -> (Workload, Workload) {
        let (manifest_path, target_dir) = (self.manifest.clone(), Some(shared_target()));
        let common_flags = vec!["--quiet".to_owned()];
        let project = Project::find(BuildOptions {
            manifest_path,
            target_dir,
            common_flags,
            ..BuildOptions::default()
        })
        .unwrap();
        let traced = project
            .build(|_| ())
            .unwrap()
            .into_iter()
            .find(|workload| workload.name == name)
            .unwrap();
        let plain =
            Workload { executable: project.build_plain(&traced).unwrap(), ..traced.clone() };
        (traced, plain)
    }

    /// Runs cargo.
    pub fn cargo(&self, words: &str) -> Output {
        Output::of(&mut self.command(env!("CARGO"), words))
    }

    /// `cargo p2vlmc`, not yet run. Results go to `results`, unless the words say otherwise.
    pub fn p2vlmc(&self, words: &str) -> Command {
        let directory = if words.contains("--dir") { "" } else { "--dir results" };
        let mut command = self.command(executable(), &format!("p2vlmc {words} {directory}"));
        if let Some(manifest) = &self.manifest {
            command.arg("--manifest-path").arg(manifest);
        }
        command
    }

    /// Runs [`Self::p2vlmc`].
    pub fn run(&self, words: &str) -> Output {
        Output::of(&mut self.p2vlmc(words))
    }

    /// Runs `cargo p2vlmc` with `--json`, expecting success and one object.
    pub fn json(&self, words: &str) -> Value {
        self.run(&format!("{words} --json")).success().json()
    }
}

/// What a command did.
#[derive(Debug)]
pub struct Output {
    /// Its exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it succeeded.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts that it failed with one error, and that its messages have each of these phrases.
    #[track_caller]
    pub fn fails_saying(self, phrases: &[&str]) {
        let output = self.exits(1);
        assert_eq!(
            output.stderr.lines().filter(|line| line.starts_with("error")).count(),
            1,
            "{}",
            output.stderr
        );
        for phrase in phrases {
            assert!(output.stderr.contains(phrase), "no `{phrase}` in:\n{}", output.stderr);
        }
    }

    /// Every line of stdout, as JSON.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The only line of stdout, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        let [only] = self.json_lines().try_into().unwrap();
        only
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
