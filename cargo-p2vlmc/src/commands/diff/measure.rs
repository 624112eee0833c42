//! Samples the current code for a baseline, or for judging against one.

use super::baseline::{Entry, FileResult, Totals, excesses};
use crate::cargo::Workload;
use crate::commands::sample::{check_something_is_traced, summarise};
use crate::record::{Goal, Recorder};
use crate::session::Session;
use crate::source::{Line, Source};
use crate::timing::Times;
use anyhow::Result;
use p2vlmc_learner::{Cost, Profile, Runs};
use p2vlmc_traces::{Chunk, CorpusFile, Inputs, Limits, Outcome, Summary};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

pub const KEPT_LINES: usize = 200;

/// Which runs, and under what limits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub seed: u64,
    pub runs: u64,
    max_steps: u64,
    timeout_seconds: f64,
}

impl Setup {
    pub fn new(seed: u64, runs: u64, Limits { max_steps, timeout }: Limits) -> Self {
        Self { seed, runs, max_steps, timeout_seconds: timeout.as_secs_f64() }
    }

    pub fn is_valid(&self) -> bool {
        self.runs > 0 && self.max_steps > 0 && (1e-9..1e9).contains(&self.timeout_seconds)
    }
}

pub struct Measured {
    pub summary: Summary,
    pub setup: Setup,
    pub results: Results,
    chunks: Vec<Chunk>,
    observed_hash: u64,
    profile: String,
    times: Times,
}

/// Each run's outcome and totals.
#[derive(Clone, Default)]
pub struct Results {
    pub outcomes: Vec<&'static str>,
    pub costs: BTreeMap<String, Vec<u64>>,
}

impl Measured {
    pub fn new(session: &Session, workload: &Workload, mut setup: Setup) -> Result<Self> {
        let limits = Limits {
            max_steps: setup.max_steps,
            timeout: Duration::from_secs_f64(setup.timeout_seconds),
        };
        let recorder = Recorder::new(workload, setup.seed, limits)?;
        setup.runs = recorder.corpus().map_or(setup.runs, |corpus| corpus.files.len() as u64);
        let (mut chunks, mut times) = (Vec::new(), Times::default());
        let (tally, _) =
            recorder.record_all(&Goal::Runs(0..setup.runs), session.jobs, |batch| {
                times.add(&batch);
                chunks.push(batch.chunk);
                Ok(())
            })?;
        check_something_is_traced(&recorder, &tally)?;
        times.retime_suspects(&recorder)?;
        let summary = summarise(recorder, tally, None);

        let program = &summary.program;
        let runs = Runs::new(program, &chunks);
        let costs: Vec<Cost> = [Cost::Steps]
            .into_iter()
            .chain(program.costs_in(&summary.tally).map(Cost::Named))
            .collect();
        let rows = runs.map(|run| {
            (run.outcome, costs.iter().map(|&cost| run.total(cost)).collect::<Vec<_>>())
        })?;
        let column = |(index, cost): (usize, &Cost)| {
            (cost.name(program).to_owned(), rows.iter().map(|row| row.1[index]).collect())
        };
        let results = Results {
            outcomes: rows.iter().map(|row| row.0.name()).collect(),
            costs: costs.iter().enumerate().map(column).collect(),
        };
        let (observed_hash, profile) = (observed_hash(&runs)?, session.profile().to_owned());
        Ok(Self { setup, results, chunks, observed_hash, profile, times, summary })
    }

    pub fn files(&self) -> &[CorpusFile] {
        match self.summary.origin.as_ref().map(|origin| &origin.inputs) {
            Some(Inputs::Corpus(corpus)) => &corpus.files,
            _ => &[],
        }
    }

    /// Each line that has steps, with a key that moving it does not change.
    ///
    /// This takes longer than sampling did, so code that passes does without it.
    pub fn lines(&self) -> Result<Vec<(String, Line<'_>)>> {
        let profile = Profile::of(&Runs::new(&self.summary.program, &self.chunks))?;
        let mut seen: BTreeMap<(&str, String), u64> = BTreeMap::new();
        let keyed = |line: Line<'_>, repeat: u64, text: &str| {
            let hash = xxhash_rust::xxh3::xxh3_64_with_seed(
                format!("{} {text}", line.function).as_bytes(),
                repeat,
            );
            format!("{:08x}", hash as u32)
        };
        let mut lines = Vec::new();
        for line in Source::of(&self.summary).lines(&profile).into_values() {
            let text: String = line.text.split_whitespace().collect();
            let repeat = seen.entry((line.function, text.clone())).or_default();
            *repeat += 1;
            if line.mean_steps > 0.0 {
                lines.push((keyed(line.clone(), *repeat, &text), line));
            }
        }
        Ok(lines)
    }

    /// What a baseline keeps.
    pub fn entry(&self) -> Result<Entry> {
        let mut lines = self.lines()?;
        lines.sort_by(|a, b| b.1.mean_steps.total_cmp(&a.1.mean_steps));
        let kept = lines.into_iter().take(KEPT_LINES);
        let lines = kept.map(|(key, line)| (key, rounded(line.mean_steps, 5))).collect();
        Ok(Entry { lines, ..self.entry_without_lines() })
    }

    pub fn entry_without_lines(&self) -> Entry {
        let file = |(run, file): (usize, &CorpusFile)| {
            let costs = self
                .results
                .costs
                .iter()
                .map(|(cost, totals)| (cost.clone(), totals[run]))
                .collect();
            (
                file.path.clone(),
                FileResult {
                    hash: format!("{:016x}", file.hash),
                    outcome: self.results.outcomes[run].to_owned(),
                    costs,
                },
            )
        };
        Entry {
            setup: self.setup,
            profile: self.profile.clone(),
            workload_hash: self.summary.origin.as_ref().map(|origin| {
                // A corpus's changes are known file by file.
                let observed = if self.files().is_empty() { self.observed_hash } else { 0 };
                format!("{:016x}", origin.workload_hash ^ observed)
            }),
            nanoseconds_per_run: self.times.mean_nanoseconds().map(|mean| rounded(mean, 1)),
            costs: self.results.totals(),
            unmet_costs: self
                .summary
                .program
                .costs
                .iter()
                .filter(|cost| !self.results.costs.contains_key(*cost))
                .cloned()
                .collect(),
            failures: self.results.failures(),
            functions: self
                .summary
                .program
                .functions_in(&self.summary.tally)
                .map(|function| function.path.clone())
                .collect(),
            lines: BTreeMap::new(),
            files: self.files().iter().enumerate().map(file).collect(),
        }
    }
}

/// Of what the first runs observe, which shows other inputs wherever the code that makes them is.
fn observed_hash(runs: &Runs<'_>) -> Result<u64> {
    const FIRST_RUNS: u64 = 20;
    let chunks = &runs.chunks[..runs.chunks.partition_point(|chunk| chunk.runs.start < FIRST_RUNS)];
    let mut observed = Runs::new(runs.program, chunks).map(|run| {
        let names = (0..runs.program.observations.len() as u32).filter(|_| run.number < FIRST_RUNS);
        Vec::from_iter(names.filter_map(|name| run.observation(name).cloned()))
    })?;
    observed.truncate(FIRST_RUNS as usize);
    Ok(xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&observed)?))
}

fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.digits$e}").parse().unwrap_or(number)
}

impl Results {
    /// The results of these files, as a baseline has them.
    pub fn of_files<'a>(files: impl Iterator<Item = &'a FileResult> + Clone) -> Self {
        let outcome = |file: &FileResult| {
            Outcome::ALL.map(Outcome::name).into_iter().find(|&name| name == file.outcome)
        };
        let column = |cost: &String| {
            (
                cost.clone(),
                files.clone().map(|file| file.costs.get(cost).copied().unwrap_or(0)).collect(),
            )
        };
        let costs = files
            .clone()
            .next()
            .map(|file| file.costs.keys().map(column).collect())
            .unwrap_or_default();
        Self { outcomes: files.map(|file| outcome(file).unwrap_or("returned")).collect(), costs }
    }

    pub fn only(&self, runs: &[usize]) -> Self {
        let column = |(cost, totals): (&String, &Vec<u64>)| {
            (cost.clone(), runs.iter().map(|&run| totals[run]).collect())
        };
        Self {
            outcomes: runs.iter().map(|&run| self.outcomes[run]).collect(),
            costs: self.costs.iter().map(column).collect(),
        }
    }

    pub fn totals(&self) -> BTreeMap<String, Totals> {
        self.costs.iter().map(|(cost, totals)| (cost.clone(), Totals::new(totals))).collect()
    }

    pub fn failures(&self) -> BTreeMap<String, Vec<f64>> {
        let by_block = |name: &str| {
            excesses(
                &self.outcomes.iter().map(|&ended| u64::from(ended == name)).collect::<Vec<_>>(),
                0,
            )
        };
        let failing = Outcome::ALL[1..]
            .iter()
            .map(|outcome| outcome.name())
            .filter(|name| self.outcomes.contains(name));
        failing.map(|name| (name.to_owned(), by_block(name))).collect()
    }
}
