//! `automata check`: answers queries.

use super::answer::{Checked, Estimated, Outcome};
use super::{Subject, trajectories};
use crate::console::{self, short};
use crate::session::Session;
use crate::status::Status;
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use p2vlmc_automata::{Answer, Query, Settings};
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
    /// A test may err when the truth is this near to its threshold
    #[arg(long, default_value_t = Settings::default().delta, value_parser = chance)]
    delta: f64,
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
            delta: self.delta,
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

    let mut simulations = 0;
    let status = session.each(queries.iter().enumerate(), |(index, query)| {
        let (text, settings) =
            (query.to_string(), arguments.settings(query.settings(model.settings())));
        let progress = console::progress("Checking", &short(&text), None);
        let answer = model
            .check(query, &settings)
            .with_context(|| format!("cannot check `{}`", short(&text)))?;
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
            Answer::Simulation { runs, expressions, trajectories } => {
                simulations += 1;
                let output = arguments.output.as_deref().map(|path| (path, simulations));
                Outcome::Simulation(trajectories::report(
                    runs,
                    &expressions,
                    &trajectories,
                    output,
                )?)
            }
        };
        session.print(&Checked { query: text, outcome, alpha: settings.alpha })?;
        Ok(Status::Done)
    });
    subject.note_sampling(&model);
    Ok(status)
}
