//! Today's runs, as the gate needs them.

use super::baseline::{Entry, FileResult, Setup, Totals, excesses};
use crate::source::{Line, Source};
use crate::{Error, costs_of};
use p2vlmc_learner::{Cost, Profile, Runs};
use p2vlmc_traces::{Chunk, CorpusFile, Limits, ObservationId, Outcome, Summary};
use std::collections::BTreeMap;

/// A baseline keeps the steps of this many of the hottest lines.
pub const KEPT_LINES: usize = 200;

/// A workload's runs, to be kept as a baseline or judged against one.
pub struct Measured {
    /// What they are of.
    pub summary: Summary,
    pub(super) results: Results,
    setup: Setup,
    chunks: Vec<Chunk>,
    observed_hash: u64,
    profile: String,
    mean_nanoseconds: Option<f64>,
    built_in: Vec<String>,
    /// The version of rustc that built the code, if that is known.
    pub compiler: Option<String>,
}

/// Each run's outcome and totals.
#[derive(Clone, Default)]
pub struct Results {
    pub outcomes: Vec<&'static str>,
    pub costs: BTreeMap<String, Vec<u64>>,
}

impl Measured {
    /// The runs were recorded from `seed`, in a build with this cargo profile.
    pub fn new(
        summary: Summary,
        chunks: Vec<Chunk>,
        seed: u64,
        profile: &str,
        mean_nanoseconds: Option<f64>,
    ) -> Result<Self, Error> {
        let (program, costs) = (&summary.program, costs_of(&summary));
        let runs = Runs::new(program, &chunks);
        let rows = runs.map(|run| {
            (run.outcome, costs.iter().map(|&cost| run.total(cost)).collect::<Vec<_>>())
        })?;
        let column = |(index, cost): (usize, &Cost)| {
            (cost.name(program).to_owned(), rows.iter().map(|row| row.1[index]).collect())
        };
        let mut results = Results {
            outcomes: rows.iter().map(|row| row.0.name()).collect(),
            costs: costs.iter().enumerate().map(column).collect(),
        };
        let mut built_in = Vec::new();
        if let Some(counted) = &summary.counted {
            let rows = counted.rows()?;
            for &cost in counted
                .costs
                .iter()
                .filter(|cost| !program.costs.iter().any(|own| own == cost.name()))
            {
                results.costs.insert(
                    cost.name().to_owned(),
                    rows.iter().map(|row| row.total(cost)).collect(),
                );
                built_in.push(cost.name().to_owned());
            }
        }
        let limits = summary.origin.as_ref().map_or(Limits::DEFAULT, |origin| origin.limits);
        let setup = Setup::new(seed, summary.tally.runs, limits);
        let (observed_hash, profile) = (observed_hash(&runs)?, profile.to_owned());
        Ok(Self {
            setup,
            results,
            chunks,
            observed_hash,
            profile,
            mean_nanoseconds,
            built_in,
            compiler: None,
            summary,
        })
    }

    /// The files of a corpus, by run number, or none.
    pub(super) fn files(&self) -> &[CorpusFile] {
        let corpus = self.summary.origin.as_ref().and_then(|origin| origin.inputs.corpus());
        corpus.map_or(&[], |corpus| &corpus.files)
    }

    /// Each line that has steps, with a key that moving it does not change.
    ///
    /// This takes longer than sampling did, so code that passes does without it.
    pub(super) fn lines(&self) -> Result<Vec<(String, Line<'_>)>, Error> {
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
    pub fn entry(&self) -> Result<Entry, Error> {
        let mut lines = self.lines()?;
        lines.sort_by(|a, b| b.1.mean_steps.total_cmp(&a.1.mean_steps));
        let kept = lines.into_iter().take(KEPT_LINES);
        let lines = kept.map(|(key, line)| (key, rounded(line.mean_steps, 5))).collect();
        Ok(Entry { lines, ..self.entry_without_lines() })
    }

    pub(super) fn entry_without_lines(&self) -> Entry {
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
                format!("{:016x}", origin.workload_hash.loose ^ observed)
            }),
            exact_workload_hash: self
                .summary
                .origin
                .as_ref()
                .and_then(|origin| Some(format!("{:016x}", origin.workload_hash.exact?))),
            built_in: self.built_in.clone(),
            compiler: self.compiler.clone(),
            native_nanoseconds: self.mean_nanoseconds.map(|mean| rounded(mean, 1)),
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

/// A hash of what the first runs observe. It changes with the inputs, even if the code that makes
/// them is outside the workload's own function.
fn observed_hash(runs: &Runs<'_>) -> Result<u64, Error> {
    const FIRST_RUNS: u64 = 20;
    let chunks = &runs.chunks[..runs.chunks.partition_point(|chunk| chunk.runs.start < FIRST_RUNS)];
    let mut observed = Runs::new(runs.program, chunks).map(|run| {
        let names = ObservationId::first(runs.program.observations.len())
            .filter(|_| run.number < FIRST_RUNS);
        Vec::from_iter(names.filter_map(|name| run.observation(name).cloned()))
    })?;
    observed.truncate(FIRST_RUNS as usize);
    Ok(xxhash_rust::xxh3::xxh3_64(
        &serde_json::to_vec(&observed).expect("plain values are valid JSON"),
    ))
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
