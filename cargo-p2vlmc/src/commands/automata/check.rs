//! `automata check`: answers queries.

use super::answer::{Checked, Estimated, Outcome};
use super::{Subject, trajectories};
use crate::console::{self, short};
use crate::session::Session;
use crate::status::Status;
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use p2vlmc_automata::{Answer, Query, Settings};
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// A query, such as 'Pr[<=100](<> Car.END)' [default: those in the model's file]
    #[arg(long = "query", short, value_name = "QUERY")]
    queries: Vec<String>,
    /// A file with a query on each line, as older UPPAAL keeps beside a model
    #[arg(long = "queries", value_name = "FILE.q")]
    query_file: Option<PathBuf>,
    /// Make this many runs for each query [default: its own number, or until it is answered]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// Sample a probability until both ends of its interval are this near [default: the file's
    /// option, or 0.05]
    #[arg(long, value_parser = chance)]
    epsilon: Option<f64>,
    /// The chance that an interval misses the truth, or that a test errs [default: the file's
    /// option, or 0.05]
    #[arg(long, value_parser = chance)]
    alpha: Option<f64>,
    /// The chance that a test confirms a false claim [default: the file's option, or as `--alpha`]
    #[arg(long, value_parser = chance)]
    beta: Option<f64>,
    /// A test may err when the truth is this near to its threshold [default: the file's options, or 0.002]
    #[arg(long, value_parser = chance)]
    delta: Option<f64>,
    /// Find chances too small to sample, of queries such as 'Pr[<=100](<> queue >= 30)'
    #[arg(long, conflicts_with_all = ["alpha", "epsilon"])]
    rare: bool,
    /// Write the trajectories of `simulate` here, and their plot beside it as FILE.svg
    #[arg(long, short, value_name = "FILE.csv")]
    output: Option<PathBuf>,
}

fn chance(text: &str) -> Result<f64> {
    let value = text.parse()?;
    ensure!(Settings::CHANCES.contains(&value), "expected a number in {:?}", Settings::CHANCES);
    Ok(value)
}

impl Arguments {
    fn settings(&self, stored: Settings) -> Settings {
        Settings {
            runs: self.runs,
            epsilon: self.epsilon.unwrap_or(stored.epsilon),
            alpha: self.alpha.unwrap_or(stored.alpha),
            beta: self.beta.or(stored.beta),
            delta: self.delta.unwrap_or(stored.delta),
            lower_delta: self.delta.or(stored.lower_delta),
            upper_delta: self.delta.or(stored.upper_delta),
            ..self.subject.settings(stored)
        }
    }
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let (subject, model) = (&arguments.subject, arguments.subject.load()?);
    let mut queries: Vec<_> = arguments.queries.iter().map(|text| Query::new(text)).collect();
    match &arguments.query_file {
        Some(path) => queries.extend(Query::each_in(&super::read(path)?)),
        None if queries.is_empty() => queries.extend_from_slice(model.queries()),
        None => {}
    }
    let holder = arguments.query_file.as_ref().unwrap_or(&subject.model).display();
    ensure!(!queries.is_empty(), "{holder} has no query; give one with `--query`");

    let stored = queries.iter().flat_map(Query::unused_options).chain(model.unused_options());
    let unused = BTreeSet::from_iter(stored.map(|key| format!("`{}`", short(key))));
    if !unused.is_empty() {
        console::note(format!(
            "these stored options are not used: {}",
            Vec::from_iter(unused).join(", ")
        ));
    }

    let mut simulations = 0;
    let status = session.each(queries.iter().enumerate(), |(index, query)| {
        let (text, settings) =
            (query.to_string(), arguments.settings(query.settings(model.settings())));
        let progress = console::progress("Checking", &short(&text), None);
        let cannot_check = || format!("cannot check `{}`", short(&text));
        if arguments.rare {
            if let Some(rare) = model.check_rare(query, &settings).with_context(cannot_check)? {
                drop(progress);
                let outcome = Outcome::Rare { runs: rare.runs, estimate: rare.estimate.into() };
                session.print(&Checked {
                    query: text,
                    outcome,
                    alpha: Settings::default().alpha,
                })?;
                return Ok(Status::Done);
            }
            console::note(format!(
                "`{}` is no single `Pr[…](…)`, so `--rare` does not apply to it",
                short(&text)
            ));
        }
        let answer = model.check(query, &settings).with_context(cannot_check)?;
        drop(progress);
        let outcome = match answer {
            Answer::Skipped(what) if index < arguments.queries.len() => {
                bail!(
                    "`{}` is {what}; only `Pr`, `E[…]` and `simulate` can be checked",
                    short(&text)
                )
            }
            Answer::Skipped(skipped) => Outcome::Skipped { skipped },
            Answer::Probability { runs, tally, estimate, mean_time } => Outcome::Probability {
                runs,
                estimate: estimate.into(),
                successes: tally.successes,
                trials: tally.trials,
                mean_time: mean_time.map(Estimated::from),
            },
            Answer::Test { runs, holds, estimate, against } => Outcome::Test {
                runs,
                holds,
                estimate: estimate.into(),
                against: against.map(Estimated::from),
            },
            Answer::Expectation { runs, estimate, sd } => {
                Outcome::Expectation { runs, estimate: estimate.into(), sd }
            }
            Answer::Simulation { runs, expressions, trajectories, chance } => {
                simulations += 1;
                let output = arguments.output.as_deref().map(|path| (path, simulations));
                let summary = trajectories::report(runs, &expressions, &trajectories, output)?;
                Outcome::Simulation { summary, chance: chance.map(Estimated::from) }
            }
        };
        session.print(&Checked { query: text, outcome, alpha: settings.alpha })?;
        Ok(Status::Done)
    });
    super::note_unfollowed_curves(&model);
    Ok(status)
}
