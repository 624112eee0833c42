//! A stored sample: the chunks of its runs in order, and then a summary.

use super::format::Envelope;
use super::{Chunk, Counted, Format, FormatError, version1};
use crate::{BlockId, CodeHash, CostId, Event, Function, ObservationId, Outcome, Program, Symbol};
use crate::{Input, InputList};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

const FORMAT: Format = Format { kind: "sample", version: 2 };

/// The recorded runs of one workload.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Everything but the runs.
    pub summary: Summary,
    /// The runs, in order.
    pub chunks: Vec<Chunk>,
    /// The file's checksum, by which a model knows its sample.
    pub checksum: u64,
}

/// What a sample is of, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// What users call the workload.
    pub name: String,
    /// Its graph, and the names in its events.
    pub program: Program,
    /// The runs, counted.
    pub tally: Tally,
    /// `None` for imported traces.
    pub origin: Option<Origin>,
    /// The built-in costs, if they were counted.
    pub counted: Option<Counted>,
}

/// Where recorded runs came from: enough to make them again, or to notice that one cannot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The workspace's root, where source paths start.
    pub root: String,
    /// What the workload's own code is recognised by.
    pub workload_hash: CodeHash,
    /// The path and text of each source file that the runs reached.
    pub sources: Vec<(String, String)>,
    /// The runs' inputs.
    pub inputs: Inputs,
    /// The limits on each run.
    pub limits: Limits,
    /// Where a repeated run took another path, if one did.
    pub nondeterminism: Option<String>,
}

/// A workload's inputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inputs {
    /// Drawn from this seed and the run's number.
    Seeded(u64),
    /// A file for each run.
    Corpus(Corpus),
}

impl Inputs {
    /// The inputs of these runs, which a corpus must have files for.
    pub fn of_runs(&self, runs: Range<u64>) -> InputList {
        match self {
            &Self::Seeded(seed) => InputList::Seeded { seed, runs },
            Self::Corpus(Corpus { directory, files, .. }) => {
                let input = |file: &CorpusFile| Input::File(Path::new(directory).join(&file.path));
                InputList::Each(
                    files[runs.start as usize..runs.end as usize].iter().map(input).collect(),
                )
            }
        }
    }

    /// The input of one run.
    pub fn of_run(&self, run: u64) -> Input {
        self.of_runs(run..run + 1).get(0).into_owned()
    }

    /// The seed, unless the workload is over files.
    pub fn seed(&self) -> Option<u64> {
        if let Self::Seeded(seed) = *self { Some(seed) } else { None }
    }

    /// The corpus, if the workload is over files.
    pub fn corpus(&self) -> Option<&Corpus> {
        if let Self::Corpus(corpus) = self { Some(corpus) } else { None }
    }

    /// The path of a run's file in its package, if the workload is over files.
    pub fn file_of(&self, run: u64) -> Option<&str> {
        Some(&self.corpus()?.files.get(run as usize)?.path)
    }
}

/// The files of a workload over files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Corpus {
    /// The package's folder.
    pub directory: String,
    /// The pattern that the files match there.
    pub pattern: String,
    /// The files, by run number.
    pub files: Vec<CorpusFile>,
}

/// The input of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorpusFile {
    /// Its path in the package.
    pub path: String,
    /// A hash of its contents.
    pub hash: u64,
}

/// When a run is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The most steps that it may take.
    pub max_steps: u64,
    /// The longest that it may take.
    pub timeout: Duration,
}

impl Limits {
    /// Far more than a run that is meant to be one of thousands takes.
    pub const DEFAULT: Self = Self { max_steps: 100_000_000, timeout: Duration::from_secs(10) };
}

/// Counts over some runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The number of runs.
    pub runs: u64,
    /// Their steps, together.
    pub steps: u64,
    /// The runs with each [`Outcome`], in its order.
    pub endings: [Ending; 6],
    /// The symbols that occur.
    pub reached: BTreeSet<Symbol>,
}

/// The runs that ended in one way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// How many there are.
    pub count: u64,
    /// The numbers of the first few.
    pub first_runs: Vec<u64>,
    /// What is known of why the first one ended so.
    pub first_cause: Option<String>,
}

const FIRST_RUNS: usize = 20;

impl Tally {
    /// Counts a run. `cause` is asked only for the first with its outcome.
    #[inline]
    pub fn add_run(
        &mut self,
        number: u64,
        steps: u64,
        outcome: Outcome,
        cause: impl FnOnce() -> Option<String>,
    ) {
        self.runs += 1;
        self.steps += steps;
        let ending = &mut self.endings[outcome as usize];
        ending.count += 1;
        if ending.count == 1 {
            ending.first_cause = cause();
        }
        if ending.first_runs.len() < FIRST_RUNS {
            ending.first_runs.push(number);
        }
    }

    /// Counts the runs that come after these.
    pub fn append(&mut self, later: Self) {
        self.runs += later.runs;
        self.steps += later.steps;
        self.reached.extend(later.reached);
        for (ending, later) in self.endings.iter_mut().zip(later.endings) {
            if ending.count == 0 {
                ending.first_cause = later.first_cause;
            }
            ending.count += later.count;
            ending.first_runs.extend(later.first_runs);
            ending.first_runs.truncate(FIRST_RUNS);
        }
    }

    /// The runs with one outcome.
    pub fn ending(&self, outcome: Outcome) -> &Ending {
        &self.endings[outcome as usize]
    }
}

impl Program {
    /// The functions that the counted runs entered.
    pub fn functions_in(&self, tally: &Tally) -> impl Iterator<Item = &Function> + use<'_> {
        self.events_in(tally).filter_map(|event| match event {
            Event::Block { function, block: BlockId::ENTRY } => Some(&self[function]),
            _ => None,
        })
    }

    /// The named costs that the counted runs have, ascending.
    pub fn costs_in(&self, tally: &Tally) -> impl Iterator<Item = CostId> + use<> {
        let costs = self.events_in(tally).filter_map(|event| match event {
            Event::Cost(cost) | Event::UnitCost(cost) => Some(cost),
            _ => None,
        });
        costs.collect::<BTreeSet<CostId>>().into_iter()
    }

    /// The observations that the counted runs have, ascending.
    pub fn observations_in(&self, tally: &Tally) -> impl Iterator<Item = ObservationId> + use<> {
        self.events_in(tally).filter_map(|event| match event {
            Event::Observation(name) => Some(name),
            _ => None,
        })
    }

    fn events_in(&self, tally: &Tally) -> std::vec::IntoIter<Event> {
        let events = self.alphabet().events;
        let reached =
            tally.reached.iter().filter_map(|&symbol| events.get(symbol.index()).copied());
        reached.collect::<Vec<_>>().into_iter()
    }
}

impl Sample {
    /// Reads the bytes of a sample's file. The chunks share them, and copy nothing.
    pub fn from_bytes(file: impl Into<Bytes>) -> Result<Self, FormatError> {
        let (summary, chunks, checksum) = FORMAT.read_runs::<version1::Summary, _>(file.into())?;
        Ok(Self { summary, chunks, checksum })
    }
}

impl Format {
    /// Reads what a [`SampleWriter`] wrote: the last record, the chunks, and the file's checksum.
    ///
    /// In version 1 of the format, the last record was a `First`.
    pub fn read_runs<First, T>(self, file: Bytes) -> Result<(T, Vec<Chunk>, u64), FormatError>
    where
        First: DeserializeOwned + Into<T>,
        T: DeserializeOwned,
    {
        let contents = self.open(&file)?;
        let (mut chunks, mut rest) = (Vec::new(), file.slice_ref(contents.records));
        while !rest.is_empty() {
            chunks.push(Chunk::take_from(&mut rest).or(Err(FormatError::Damaged))?);
        }
        Ok((contents.last_value::<First, T>()?, chunks, contents.checksum))
    }
}

/// Writes a sample as its runs arrive.
pub struct SampleWriter<W>(Envelope<W>);

impl<W: Write> SampleWriter<W> {
    /// Starts the file.
    pub fn new(output: W) -> io::Result<Self> {
        Self::of_kind(FORMAT, output)
    }

    /// Starts a file that ends with something else than a [`Summary`].
    pub fn of_kind(format: Format, output: W) -> io::Result<Self> {
        format.begin(output).map(Self)
    }

    /// Appends the next runs.
    pub fn write(&mut self, chunk: &Chunk) -> io::Result<()> {
        self.0.write(&postcard::to_stdvec(&chunk.runs).map_err(io::Error::other)?)?;
        self.0.write(&chunk.segments)
    }

    /// Completes the file, and returns its checksum.
    pub fn finish(self, summary: &impl Serialize) -> io::Result<u64> {
        self.0.finish(summary)
    }
}
