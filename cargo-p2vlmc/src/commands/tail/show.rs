//! What `tail` says of its search.

use crate::advice;
use crate::console::{self, count, counted};
use crate::words::outcomes::{ByOutcome, outcome_in_words};
use p2vlmc_analysis::far_tail::Found;
use p2vlmc_search::{End, Point};
use p2vlmc_traces::Outcome;
use serde::Serialize;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Searched<'a> {
    workload: &'a str,
    cost: &'a str,
    runs: u64,
    plain_runs: u64,
    reached: f64,
    stopped: End,
    /// Why it stopped short, and what to change.
    advice: Option<&'static str>,
    largest: u64,
    input: PathBuf,
    outcomes: ByOutcome<u64>,
    failures: Vec<Failing>,
    /// The chance of exceeding each total.
    points: &'a [Point],
    #[serde(skip)]
    found: &'a Found,
}

/// The searched runs that panicked, crashed or met a limit, in one way.
#[derive(Serialize)]
pub struct Failing {
    #[serde(skip)]
    kind: Outcome,
    outcome: &'static str,
    count: u64,
    input: PathBuf,
}

impl Failing {
    pub fn new(kind: Outcome, count: u64, input: PathBuf) -> Self {
        Self { kind, outcome: kind.name(), count, input }
    }
}

fn advice_for(end: End) -> Option<&'static str> {
    Some(match end {
        End::Reached => return None,
        End::Ceiling => {
            "it found next to no costlier run. The cost may have a maximum there, or a costlier mode that no small change of an input leads to"
        }
        End::NotMixing => {
            "it cannot search this: its tapes do not mix, since any change to a costly input makes an ordinary one. That happens if one draw \
             seeds another generator or is hashed. Draw each choice from the workload's own `RunRng`"
        }
        End::Disagreement => {
            "its independent searches no longer agree, since their tapes mix too slowly. More `--runs` may help. If a draw seeds another \
             generator or is hashed, draw those choices from the workload's own `RunRng`"
        }
        End::Budget => "its budget is spent; give it more `--runs`",
    })
}

impl<'a> Searched<'a> {
    pub fn new(
        workload: &'a str,
        cost: &'a str,
        found: &'a Found,
        input: PathBuf,
        outcomes: [u64; 6],
        failures: Vec<Failing>,
    ) -> Self {
        Self {
            workload,
            cost,
            runs: found.runs.0,
            plain_runs: found.runs.1,
            reached: found.curve.reached(),
            stopped: found.end,
            advice: advice_for(found.end),
            largest: found.largest,
            input,
            outcomes: ByOutcome(outcomes),
            failures,
            points: found.curve.points(),
            found,
        }
    }

    fn replay(&self, input: &Path) -> String {
        advice::command(&["replay", self.workload, "--input", &input.to_string_lossy()])
    }
}

impl fmt::Display for Searched<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, reached, .. } = self;
        writeln!(
            f,
            "{workload}, {cost}: measured down to a chance of {reached:.1e}, in {}",
            counted(self.runs, "run")
        )?;
        self.advice
            .iter()
            .try_for_each(|advice| writeln!(f, "  it stopped there because {advice}"))?;
        let row = |power: i32| {
            let (total, (low, high)) = self.found.curve.quantile(10f64.powi(-power))?;
            let high = high.map_or("or more".to_owned(), |high| format!("to {}", count(high)));
            Some(vec![format!("1e-{power}"), count(total), format!("{} {high}", count(low))])
        };
        let titles = ["chance", "of more than", "95% interval"].map(str::to_owned).to_vec();
        let rows = Vec::from_iter([titles].into_iter().chain((2..).map_while(row)));
        if rows.len() > 1 {
            writeln!(f, "\n{}\n", console::table(&rows, 1))?;
        }
        writeln!(
            f,
            "  the costliest run had {}; see it with: {}",
            count(self.largest),
            self.replay(&self.input)
        )?;
        for Failing { kind, count, input, .. } in &self.failures {
            writeln!(
                f,
                "  {} {}; see one with: {}",
                counted(*count, "searched run"),
                outcome_in_words(*kind),
                self.replay(input)
            )?;
        }
        let rarity = (1.0 / p2vlmc_analysis::unseen_below(self.plain_runs)).round() as u64;
        write!(
            f,
            "  a separate slow mode that is rarer than 1 in {} may have been missed",
            count(rarity)
        )
    }
}
