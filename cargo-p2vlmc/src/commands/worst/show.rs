//! What `worst` says of its search.

use crate::advice;
use crate::console::{count, counted, short};
use clap_cargo::style::ERROR;
use p2vlmc_search::bytes::Pattern;
use p2vlmc_traces::{Outcome, split_cause};
use serde::Serialize;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Worst {
    pub workload: String,
    pub cost: String,
    #[serde(flatten)]
    pub searched: Searched,
    pub largest: u64,
    pub input: PathBuf,
    pub findings: Vec<Found>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Searched {
    Tapes { runs: u64, climbs_to_largest: u64 },
    Files { patterns: u64 },
}

/// An input whose cost grows too fast, or that fails. Only a corpus has patterns.
#[derive(Default, Serialize)]
pub struct Found {
    pub kind: &'static str,
    pub input: PathBuf,
    pub exponent: Option<f64>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub cause: Option<String>,
    pub pattern: Option<String>,
    /// The n of the saved input, its size, and its cost.
    pub repeats: Option<u64>,
    pub bytes: Option<u64>,
    pub total: Option<u64>,
    /// How far into the search it was confirmed.
    pub seconds: Option<f64>,
}

impl Found {
    pub fn kind_of(outcome: Outcome) -> &'static str {
        match outcome {
            Outcome::Returned | Outcome::Erred => "growth",
            Outcome::Panicked => "panic",
            Outcome::Crashed => "crash",
            Outcome::OverLimit | Outcome::TimedOut => "hang",
        }
    }

    pub fn failure(outcome: Outcome, cause: Option<String>, input: PathBuf) -> Self {
        let place = cause.as_deref().and_then(|cause| split_cause(cause).1);
        let (file, line) = place.map(|(file, line)| (file.to_owned(), line)).unzip();
        let cause = cause.map(|cause| split_cause(&cause).0.to_owned());
        Self { kind: Self::kind_of(outcome), input, file, line, cause, ..Self::default() }
    }
}

/// As in `"> " × n + "a"`, with Rust's escapes.
pub fn pattern_in_words(pattern: &Pattern) -> String {
    let piece = |(bytes, is_repeated): (&[u8], bool)| {
        let quoted = str::from_utf8(bytes)
            .map_or_else(|_| format!("b\"{}\"", bytes.escape_ascii()), |text| format!("{text:?}"));
        quoted + if is_repeated { " × n" } else { "" }
    };
    pattern
        .pieces()
        .map(piece)
        .reduce(|a, b| format!("{a} + {b}"))
        .unwrap_or_else(|| "\"\"".to_owned())
}

impl Worst {
    fn replay(&self, input: &Path) -> String {
        advice::command(&["replay", &self.workload, "--input", &input.to_string_lossy()])
    }

    fn write_finding(&self, f: &mut fmt::Formatter<'_>, found: &Found) -> fmt::Result {
        let title = match (found.exponent, &found.cause) {
            (Some(exponent), _) => format!("{} grow as size^{exponent:.1}", self.cost),
            (None, Some(cause)) => {
                format!("a {}: {}", found.kind, short(cause).replace(char::is_control, " "))
            }
            (None, None) if found.kind == "hang" => {
                "a run that met a limit, and may never end".to_owned()
            }
            (None, None) => format!("a {}", found.kind),
        };
        writeln!(f, "\n  {ERROR}{title}{ERROR:#}")?;
        if let Some((file, line)) = found.file.as_ref().zip(found.line) {
            let function = found.function.as_ref().map(|name| format!(", in {}", short(name)));
            writeln!(f, "    at {file}:{line}{}", function.unwrap_or_default())?;
        }
        if let Some(((pattern, repeats), bytes)) =
            found.pattern.as_ref().zip(found.repeats).zip(found.bytes)
        {
            writeln!(f, "    for {}", short(pattern))?;
            let total =
                found.total.map(|total| format!(", which take {} {}", count(total), self.cost));
            if pattern.contains("× n") {
                writeln!(
                    f,
                    "    n = {} makes {}{}",
                    count(repeats),
                    counted(bytes, "byte"),
                    total.unwrap_or_default()
                )?;
            }
        }
        writeln!(f, "    see it with: {}", self.replay(&found.input))
    }
}

impl fmt::Display for Worst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, findings, .. } = self;
        match self.searched {
            Searched::Tapes { runs, climbs_to_largest } => {
                writeln!(
                    f,
                    "{workload}: the costliest of {} had {} {cost}",
                    counted(runs, "searched run"),
                    count(self.largest)
                )?;
                match climbs_to_largest {
                    0 | 1 => writeln!(f, "  a longer search may find a costlier one")?,
                    climbs => writeln!(
                        f,
                        "  {climbs} separate climbs ended at just that cost, so it may well be the most"
                    )?,
                }
                writeln!(f, "  see it with: {}", self.replay(&self.input))?;
            }
            Searched::Files { patterns } if findings.is_empty() => writeln!(
                f,
                "{workload}: none of {} made the {cost} grow faster than the size, or failed",
                counted(patterns, "pattern")
            )?,
            Searched::Files { patterns } => writeln!(
                f,
                "{workload}: {}, from {}",
                counted(findings.len() as u64, "finding"),
                counted(patterns, "pattern")
            )?,
        }
        findings.iter().try_for_each(|found| self.write_finding(f, found))
    }
}
