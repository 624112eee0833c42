//! The folder of results: for each workload, its `sample` and its `model`, or shards of a sample.
//!
//! Writers take turns through a lock.

use crate::output::{Output, write_and_rename, write_output};
use crate::shard::{self, Shard};
use crate::{advice, console, input};
use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use p2vlmc_analysis::far_tail::{FarTail, Found};
use p2vlmc_analysis::timing::{self, Times};
use p2vlmc_learner::{Model, Options, version1};
use p2vlmc_recorder::FullName;
use p2vlmc_traces::{Format, Sample, SampleWriter, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const SAMPLE: &str = "sample";
const MODEL: &str = "model";
const MODEL_FORMAT: Format = Format { kind: "model", version: 2 };

const TAIL_FORMAT: Format = Format { kind: "tail", version: 1 };

/// How long the sample's runs took.
pub const TIMES: Format = Format { kind: "times", version: 2 };
/// The histograms of the fresh runs that `compare` last drew.
pub const FRESH: Format = Format { kind: "fresh", version: 1 };

/// By the name of their cost.
pub type Histograms = std::collections::BTreeMap<String, p2vlmc_learner::Histogram>;

/// A sample's checksum, and something that adds to that sample.
#[derive(Deserialize)]
struct Beside<T>(u64, T);

/// The same, in version 1 of its format.
#[derive(Deserialize)]
struct FirstBeside<T>(u64, T);

impl<First: Into<T>, T> From<FirstBeside<First>> for Beside<T> {
    fn from(FirstBeside(checksum, value): FirstBeside<First>) -> Self {
        Self(checksum, value.into())
    }
}

pub struct Store {
    pub directory: PathBuf,
}

/// What `fit` stores.
#[derive(Serialize, Deserialize)]
pub struct Fitted<M = Model> {
    pub sample_checksum: u64,
    pub options: Options,
    /// One for the steps, and one for each named cost that the runs have.
    pub models: Vec<M>,
}

impl From<Fitted<version1::Model>> for Fitted {
    fn from(Fitted { sample_checksum, options, models }: Fitted<version1::Model>) -> Self {
        Self { sample_checksum, options, models: models.into_iter().map(Model::from).collect() }
    }
}

/// The right to write to a store.
pub struct Writer<'a> {
    pub store: &'a Store,
    _lock: File,
}

impl Store {
    /// Everything that has a sample.
    pub fn names(&self) -> Result<Vec<FullName>> {
        let all = self.folders()?.into_iter();
        Ok(all.filter(|(_, folder)| folder.join(SAMPLE).exists()).map(|(name, _)| name).collect())
    }

    /// The file of each shard, with its workload.
    pub fn shards(&self) -> Result<Vec<(FullName, PathBuf)>> {
        let mut shards = Vec::new();
        for (name, folder) in self.folders()? {
            let is_shard =
                |file: &PathBuf| file.extension().is_some_and(|end| end == shard::FORMAT.kind);
            shards.extend(
                entries(&folder)?.into_iter().filter(is_shard).map(|file| (name.clone(), file)),
            );
        }
        Ok(shards)
    }

    fn folders(&self) -> Result<Vec<(FullName, PathBuf)>> {
        let named =
            |folder: PathBuf| Some((FullName::from_folder(folder.file_name()?.to_str()?), folder));
        let folders = entries(&self.directory)?.into_iter().filter(|entry| entry.is_dir());
        let mut folders: Vec<_> = folders.filter_map(named).collect();
        folders.sort();
        Ok(folders)
    }

    /// It takes no lock, so that the tasks of a job can share a folder.
    pub fn write_shard<T>(
        &self,
        name: &FullName,
        shard: Shard,
        write: impl FnOnce(&mut Output) -> Result<T>,
    ) -> Result<T> {
        let path =
            self.path(name, &format!("{}-of-{}.{}", shard.index, shard.count, shard::FORMAT.kind));
        let folder = self.create_folder(name)?;
        // A task that is run again removes what its first try left, or may still be writing.
        let prefix = path.with_extension("").to_string_lossy().into_owned() + ".partial";
        let is_left = |file: &PathBuf| file.to_string_lossy().starts_with(&prefix);
        entries(&folder)?.into_iter().filter(is_left).for_each(|file| drop(fs::remove_file(file)));
        write_and_rename(Path::new(&format!("{prefix}-{}", std::process::id())), &path, write)
    }

    pub fn sample(&self, name: &FullName) -> Result<Sample> {
        let path = self.path(name, SAMPLE);
        let bytes = read(&path).with_context(|| input::cannot_read(&path))?;
        let command = if name.package().is_some() { "sample" } else { "import" };
        Sample::from_bytes(bytes).map_err(|error| {
            anyhow!("{} {error}; run `{}` again", path.display(), advice::command(&[command]))
        })
    }

    /// The models that were learnt from this very sample.
    pub fn fitted(&self, name: &FullName, sample: &Sample) -> Result<Fitted> {
        let (path, short) = (self.path(name, MODEL), &sample.summary.name);
        let advice = format!("run `{}`", advice::command(&["fit", short]));
        let bytes = read(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("`{short}` has no model yet; {advice}"),
            _ => anyhow!("cannot read {}: {error}", path.display()),
        })?;
        let fitted: Fitted = MODEL_FORMAT
            .read_upgraded::<Fitted<version1::Model>, _>(&bytes)
            .map_err(|error| anyhow!("{} {error}; {advice}", path.display()))?;
        ensure!(
            fitted.sample_checksum == sample.checksum,
            "the model of `{short}` is stale: it was learnt from an earlier sample; {advice}"
        );
        Ok(fitted)
    }

    /// What `tail` last found for a cost, whichever code that was of.
    pub fn far_tail(&self, name: &FullName, cost: &str) -> Result<Option<FarTail>> {
        let path = self.path(name, &file_name(cost, TAIL_FORMAT.kind));
        let bytes = match read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| input::cannot_read(&path))?,
        };
        let ((summary, found), chunks, checksum) =
            (TAIL_FORMAT.read_runs::<(Summary, Found), _>(bytes)).map_err(|error| {
                anyhow!("{} {error}; run `{}` again", path.display(), advice::command(&["tail"]))
            })?;
        Ok(Some(FarTail { found, examples: Sample { summary, chunks, checksum } }))
    }

    /// A file that adds to this very sample. No result needs it, so one that is unusable is `None`.
    fn read_beside<First: DeserializeOwned + Into<T>, T: DeserializeOwned>(
        &self,
        name: &FullName,
        sample: &Sample,
        format: Format,
    ) -> Option<T> {
        let bytes = read(&self.path(name, format.kind)).ok()?;
        let Beside(checksum, value) =
            format.read_upgraded::<FirstBeside<First>, Beside<T>>(&bytes).ok()?;
        (checksum == sample.checksum).then_some(value)
    }

    pub fn times(&self, name: &FullName, sample: &Sample) -> Option<Times> {
        self.read_beside::<timing::Version1, _>(name, sample, TIMES)
    }

    pub fn fresh(&self, name: &FullName, sample: &Sample) -> Histograms {
        self.read_beside::<Histograms, Histograms>(name, sample, FRESH).unwrap_or_default()
    }

    /// It takes no lock: the file is whole in any case, and names its sample.
    pub fn write_beside(
        &self,
        name: &FullName,
        checksum: u64,
        format: Format,
        value: &impl Serialize,
    ) -> Result<()> {
        write_output(Some(&self.path(name, format.kind)), |output| {
            Ok(format.write_value(output, &(checksum, value))?)
        })
    }

    /// Waits until no other command is writing here.
    pub fn lock(&self) -> Result<Writer<'_>> {
        let lock = || {
            fs::create_dir_all(&self.directory)?;
            let file =
                File::options().create(true).append(true).open(self.directory.join(".lock"))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    console::status(
                        "Blocking",
                        format!("waiting for another command in {}", self.directory.display()),
                    );
                    file.lock()?;
                }
                result => result?,
            }
            Ok::<_, io::Error>(file)
        };
        let lock =
            lock().with_context(|| format!("cannot write to {}", self.directory.display()))?;
        Ok(Writer { store: self, _lock: lock })
    }

    fn create_folder(&self, name: &FullName) -> Result<PathBuf> {
        let folder = self.directory.join(name.to_folder());
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    fn path(&self, name: &FullName, file: &str) -> PathBuf {
        self.directory.join(name.to_folder()).join(file)
    }
}

/// A cost's name may hold anything, so all but letters, digits, `_` and `-` are written as their bytes.
fn file_name(name: &str, extension: &str) -> String {
    let written = |byte: u8| match byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("{}.{extension}", String::from_iter(name.bytes().map(written)))
}

/// One of our own files. It is mapped, since a sample may be larger than memory.
pub fn read(path: &Path) -> io::Result<Bytes> {
    let file = File::open(path)?;
    // A sample at this limit has about 400 billion steps.
    input::check_size(file.metadata()?.len(), 64 * input::GIB)?;
    // SAFETY: we replace our files with new ones, and never write into one that has its name.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file)? }))
}

/// A folder that does not exist has none.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display())),
    }
}

impl Writer<'_> {
    pub fn write_sample<T>(
        &self,
        name: &FullName,
        write: impl FnOnce(&mut Output) -> Result<T>,
    ) -> Result<T> {
        self.replace(name, SAMPLE, write)
    }

    pub fn write_fitted(&self, name: &FullName, fitted: &Fitted) -> Result<()> {
        self.replace(name, MODEL, |output| Ok(MODEL_FORMAT.write_value(output, fitted)?))
    }

    pub fn write_far_tail(
        &self,
        name: &FullName,
        cost: &str,
        FarTail { found, examples }: &FarTail,
    ) -> Result<()> {
        self.replace(name, &file_name(cost, TAIL_FORMAT.kind), |output| {
            let mut file = SampleWriter::of_kind(TAIL_FORMAT, output)?;
            examples.chunks.iter().try_for_each(|chunk| file.write(chunk))?;
            Ok(file.finish(&(&examples.summary, found)).map(drop)?)
        })
    }

    /// Returns its path.
    pub fn write_tape(&self, name: &FullName, title: &str, tape: &[u64]) -> Result<PathBuf> {
        self.write_input(
            name,
            (title, "tape"),
            p2vlmc::SavedTape(tape.to_vec()).to_string().as_bytes(),
        )
    }

    /// Returns its path.
    pub fn write_input(
        &self,
        name: &FullName,
        (title, extension): (&str, &str),
        bytes: &[u8],
    ) -> Result<PathBuf> {
        let file = file_name(title, extension);
        self.replace(name, &file, |output| Ok(io::Write::write_all(output, bytes)?))?;
        Ok(self.store.path(name, &file))
    }

    fn replace<T>(
        &self,
        name: &FullName,
        file: &str,
        write: impl FnOnce(&mut Output) -> Result<T>,
    ) -> Result<T> {
        let path = self.store.path(name, file);
        let folder = self.store.create_folder(name)?;
        // One name will do under the lock, and what a killed command leaves is then reused.
        let result = write_and_rename(&path.with_extension("partial"), &path, write);
        if result.is_err() {
            let _ = fs::remove_dir(folder);
        }
        result
    }
}
