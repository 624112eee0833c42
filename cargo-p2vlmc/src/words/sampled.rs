//! What `sample`, `import` and `merge` say of the runs that they have stored.

use super::outcomes::{ByOutcome, outcome_in_words};
use crate::console::counted;
use crate::shard::Shard;
use p2vlmc_analysis::source::unreached_lines;
use p2vlmc_recorder::{Stop, run_name};
use p2vlmc_traces::{BuiltIn, Inputs, Outcome, Summary, Tally};
use serde::Serialize;
use std::fmt;

/// Text names this many of the lines that no run reached. JSON has them all.
const NAMED_LINES: usize = 8;

#[derive(Serialize)]
pub struct Sampled {
    workload: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<String>,
    runs: u64,
    steps: u64,
    /// Of all the runs, if they were counted.
    instructions: Option<u64>,
    /// The part of those that is the price of the allocator's and libc's functions.
    priced: Option<u64>,
    /// Whether only what is inside `measure` was counted.
    has_measure: Option<bool>,
    /// Two counts of instructions that one input gave, if any differed.
    variation: Option<(u64, u64)>,
    outcomes: ByOutcome<u64>,
    failures: Vec<Failure>,
    stopped: Stop,
    /// With 95% confidence, every path that is at least this likely is in the sample.
    unseen_below: Option<f64>,
    nondeterminism: Option<String>,
    /// The file and line of each block that no run reached, in the traced functions that some run entered.
    unreached: Vec<String>,
    #[serde(skip)]
    is_corpus: bool,
}

impl Sampled {
    pub fn new(summary: &Summary, stopped: Stop) -> Self {
        let Summary { name, tally, origin, counted, .. } = summary;
        let of_instructions =
            counted.as_ref().filter(|own| own.costs.contains(&BuiltIn::Instructions));
        let inputs = origin.as_ref().map(|origin| &origin.inputs);
        let is_corpus = matches!(inputs, Some(Inputs::Corpus(_)));
        Self {
            workload: name.clone(),
            shard: None,
            runs: tally.runs,
            steps: tally.steps,
            instructions: of_instructions.map(|own| own.instructions),
            priced: of_instructions.map(|own| own.priced),
            has_measure: counted.as_ref().map(|own| own.has_measure),
            variation: counted.as_ref().and_then(|own| own.variation),
            outcomes: ByOutcome(Outcome::ALL.map(|outcome| tally.ending(outcome).count)),
            failures: Failure::all(tally, inputs),
            stopped,
            unseen_below: matches!(inputs, Some(Inputs::Seeded(_)))
                .then(|| p2vlmc_analysis::unseen_below(tally.runs)),
            nondeterminism: origin.as_ref().and_then(|origin| origin.nondeterminism.clone()),
            unreached: unreached_lines(summary)
                .iter()
                .map(|(file, line)| format!("{file}:{line}"))
                .collect(),
            is_corpus,
        }
    }

    pub fn of_shard(summary: &Summary, shard: Shard) -> Self {
        let whole = Self::new(summary, Stop::Requested);
        Self { shard: Some(shard.to_string()), unseen_below: None, unreached: Vec::new(), ..whole }
    }
}

impl fmt::Display for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps =
            (self.steps > 0 || self.has_measure.is_none()).then(|| counted(self.steps, "step"));
        let instructions = self.instructions.map(|all| counted(all, "instruction"));
        let why = match self.stopped {
            Stop::Requested if self.is_corpus => "; one run for each file",
            Stop::Requested | Stop::NoSteps => "",
            Stop::Settled => "; stopped when the distribution of steps had settled",
            Stop::Budget => {
                "; stopped at the --budget of locations, before the distribution had settled"
            }
            Stop::Timeouts => {
                "; stopped after two minutes of timeouts, before the distribution had settled"
            }
        };
        write!(
            f,
            "{}{}: {}{why}",
            self.workload,
            self.shard.as_ref().map(|shard| format!(", shard {shard}")).unwrap_or_default(),
            Vec::from_iter(
                [counted(self.runs, "run")].into_iter().chain(steps).chain(instructions)
            )
            .join(", ")
        )?;
        if self.has_measure == Some(false) {
            write!(
                f,
                "\n  the whole call was counted, less `untraced`; `measure(|| ...)` counts only a part"
            )?;
        }
        if let Some(chance) = self.unseen_below {
            let rarity = counted((1.0 / chance).round() as u64, "run");
            write!(
                f,
                "\n  a path taken less than once in {rarity} may have been missed (95% confidence)"
            )?;
        }
        if !self.unreached.is_empty() {
            let (named, others) = self.unreached.split_at(self.unreached.len().min(NAMED_LINES));
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {} more", others.len())
            };
            write!(f, "\n  no run reached {}{more}", named.join(", "))?;
        }
        self.failures.iter().try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}

/// The runs with one outcome other than returning.
#[derive(Serialize)]
pub struct Failure {
    #[serde(skip)]
    kind: Outcome,
    outcome: &'static str,
    count: u64,
    /// The first few.
    runs: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    /// Of the first.
    cause: Option<String>,
    #[serde(skip)]
    names: Vec<String>,
}

impl Failure {
    pub fn all(tally: &Tally, inputs: Option<&Inputs>) -> Vec<Self> {
        let outcomes = Outcome::ALL[1..].iter().filter(|&&outcome| tally.ending(outcome).count > 0);
        outcomes.map(|&outcome| Self::new(outcome, tally, inputs)).collect()
    }

    fn new(kind: Outcome, tally: &Tally, inputs: Option<&Inputs>) -> Self {
        let ending = tally.ending(kind);
        let runs = ending.first_runs.clone();
        let files = match inputs {
            Some(Inputs::Corpus(corpus)) => {
                runs.iter().map(|&run| corpus.files[run as usize].path.clone()).collect()
            }
            _ => Vec::new(),
        };
        let names = runs.iter().take(4).map(|&run| run_name(inputs, run)).collect();
        Self {
            kind,
            outcome: kind.name(),
            count: ending.count,
            runs,
            files,
            cause: ending.first_cause.clone(),
            names,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}: {}",
            counted(self.count, "run"),
            outcome_in_words(self.kind),
            self.names.join(", ")
        )?;
        if self.count > self.names.len() as u64 {
            write!(f, ", ...")?;
        }
        self.cause.iter().try_for_each(|cause| write!(f, "\n    the first: {cause}"))
    }
}
