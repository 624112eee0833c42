//! The search of a workload over files.

use super::Arguments;
use super::show::{Found, Searched, Worst, pattern_in_words};
use crate::console::{self, counted};
use crate::input;
use crate::session::Session;
use crate::stages::scoring::{Scored, Scorer};
use anyhow::{Context, Result};
use p2vlmc_analysis::Culprit;
use p2vlmc_learner::Cost;
use p2vlmc_recorder::{Counter, Listing, Recorder, WantedStacks};
use p2vlmc_search::bytes::{Ending, Finding, Reader, Reading, hunt};
use p2vlmc_traces::{Counted, Input, InputList, Inputs, Outcome, split_cause};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Patterns are cut from the start of each file, and from no more files than this, spread over the corpus.
const FILE_BYTES: u64 = 64 << 10;
const FILES: usize = 1000;
/// A finding is blamed from about this many stacks.
const STACKS: u64 = 10_000;
/// A crash comes without warning, and this often is enough for the deep recursion before it.
const CRASH_PERIOD: u64 = 100_000;

struct Files<'a>(Scorer<'a>);

/// Findings with the same place are one, whatever the numbers in their messages.
struct Blamed {
    place: Option<(String, u32)>,
    function: Option<String>,
    cause: Option<String>,
}

impl PartialEq for Blamed {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Blamed {
    fn new(culprit: Option<Culprit>, cause: Option<String>) -> Self {
        let (place, function) = culprit.map(|own| ((own.file, own.line), own.function)).unzip();
        let of_panic = cause
            .as_deref()
            .and_then(|cause| split_cause(cause).1)
            .map(|(file, line)| (file.to_owned(), line));
        Self { place: place.or(of_panic), function, cause }
    }
}

pub fn search(
    session: &Session,
    arguments: &Arguments,
    recorder: &Recorder<'_>,
    cost: Cost,
) -> Result<Worst> {
    let (workload, inputs) = (recorder.workload, recorder.inputs(0)?);
    let paths = paths_of(&inputs);
    let files = paths
        .iter()
        .map(|path| start_of(path).with_context(|| input::cannot_read(path)))
        .collect::<Result<Vec<_>>>()?;
    let plain = session.plain(workload)?;
    let counter = Counter::start(&plain, &inputs, recorder.limits)?.without_long_warm_up();
    // Steps can be searched where nothing can be counted, but no loop is then blamed.
    let is_needed = matches!(cost, Cost::BuiltIn(_)) || counter.obstacle.is_none();
    let reader = Files(Scorer::new(recorder, cost, is_needed.then_some(counter)));

    let progress = console::progress("Searching", &workload.name, None);
    let hunted = hunt(
        &reader,
        &files,
        (arguments.seed, reader.0.limit()),
        arguments.deadline(),
        |hunted| {
            let (patterns, findings) = (
                counted(hunted.patterns, "pattern"),
                counted(hunted.findings.len() as u64, "finding"),
            );
            progress.set_message(format!("{}: {patterns}, {findings}", workload.name));
        },
    )?;
    drop(progress);

    let (store, cost) = (session.store()?, cost.name(&recorder.program));
    let (writer, extension) =
        (store.lock()?, paths[0].extension().map_or("input".into(), |end| end.to_string_lossy()));
    let save = |title: &str, bytes: &[u8]| {
        writer.write_input(&workload.full_name, (title, &extension), bytes)
    };
    let mut findings = Vec::<Found>::new();
    for Finding { culprit, pattern, repeats, ending, growth, after } in hunted.findings {
        let (bytes, (file, line)) = (pattern.input(repeats), culprit.place.unzip());
        let outcome = [Outcome::Returned, Outcome::Panicked, Outcome::Crashed, Outcome::OverLimit]
            [ending as usize];
        // A name that its contents fix overwrites no earlier search's finding.
        let title = format!(
            "{}-{:08x}",
            Found::kind_of(outcome),
            xxhash_rust::xxh3::xxh3_64(&bytes) as u32
        );
        findings.push(Found {
            exponent: growth.map(|own| own.1),
            total: growth.map(|own| own.0),
            pattern: Some(pattern_in_words(&pattern)),
            repeats: Some(repeats as u64),
            bytes: Some(bytes.len() as u64),
            seconds: Some(after.as_secs_f64()),
            function: culprit.function,
            file,
            line,
            ..Found::failure(outcome, culprit.cause, save(&title, &bytes)?)
        });
    }
    Ok(Worst {
        workload: workload.name.clone(),
        cost: cost.to_owned(),
        searched: Searched::Files { patterns: hunted.patterns },
        largest: hunted.costliest.1,
        input: save(&format!("worst-{cost}"), &hunted.costliest.0)?,
        findings,
    })
}

fn paths_of(inputs: &Inputs) -> Vec<PathBuf> {
    let corpus = inputs.corpus().expect("the workload takes files");
    let chosen = corpus.files.iter().step_by(corpus.files.len().div_ceil(FILES));
    chosen.map(|file| Path::new(&corpus.directory).join(&file.path)).collect()
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let is_cut = File::open(path)?.take(FILE_BYTES).read_to_end(&mut bytes)? as u64 == FILE_BYTES;
    // Text must stay text, though the cut is in the middle of a character.
    if let Some(error) =
        str::from_utf8(&bytes).err().filter(|error| is_cut && error.error_len().is_none())
    {
        bytes.truncate(error.valid_up_to());
    }
    Ok(bytes)
}

impl Files<'_> {
    /// Of no run if nothing can be counted here.
    fn with_stacks(&self, inputs: Vec<Vec<u8>>, limit: u64, period: u64) -> Result<Counted> {
        let Some(counter) = &self.0.counter else { return Ok(Counted::default()) };
        let inputs = InputList::Each(inputs.into_iter().map(Input::Bytes).collect());
        Ok(counter
            .count_listed(inputs, Listing { limit, stacks: WantedStacks::Every(period) })?
            .counted)
    }

    fn loop_in(&self, counted: &Counted, weights: &[f64]) -> Result<Blamed> {
        let source = |file: &str| {
            Some(self.0.recorder.workload.read_sources([file.to_owned()].iter()).pop()?.1)
        };
        Ok(Blamed::new(Culprit::of_loop(counted, weights, source)?, None))
    }
}

impl Reader for Files<'_> {
    type Error = anyhow::Error;
    type Culprit = Blamed;

    fn read(&self, inputs: Vec<Vec<u8>>, limit: u64) -> Result<Vec<Reading>> {
        let reading = |Scored { outcome, total, work, .. }| Reading {
            cost: total,
            work: work.max(total),
            ending: match outcome {
                Outcome::Returned | Outcome::Erred => Ending::Normal,
                Outcome::Panicked => Ending::Panic,
                Outcome::Crashed => Ending::Crash,
                Outcome::OverLimit | Outcome::TimedOut => Ending::Endless,
            },
        };
        Ok(self
            .0
            .run(inputs.into_iter().map(Input::Bytes).collect(), limit)?
            .into_iter()
            .map(reading)
            .collect())
    }

    fn blame_growth(&self, inputs: [Vec<u8>; 2], work: u64) -> Result<Blamed> {
        // Twice the smaller run takes all linear work off the larger.
        self.loop_in(
            &self.with_stacks(inputs.to_vec(), self.0.limit(), work / STACKS)?,
            &[-2.0, 1.0],
        )
    }

    fn blame_failure(&self, input: Vec<u8>, ending: Ending, limit: u64) -> Result<Blamed> {
        if ending == Ending::Endless {
            let limit = limit / 10;
            return self.loop_in(&self.with_stacks(vec![input], limit, limit / STACKS)?, &[1.0]);
        }
        let recursion = match ending {
            Ending::Crash => Culprit::of_recursion(&self.with_stacks(
                vec![input.clone()],
                limit,
                CRASH_PERIOD,
            )?)?,
            _ => None,
        };
        Ok(Blamed::new(recursion, self.0.cause(Input::Bytes(input))?))
    }
}
