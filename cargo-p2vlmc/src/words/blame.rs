//! Where a built-in cost goes, as `hotspots` and the report show it.

use crate::console::{self, count, counted, percent, real};
use p2vlmc_analysis::stacks::{Blame, BlamedFunction, Shares};
use p2vlmc_recorder::run_name;
use p2vlmc_traces::{BuiltIn, Inputs, Outcome, Summary};
use serde::Serialize;
use std::fmt;

/// Text shows this many of each kind of thing, if they have this share. JSON has them all.
const SHOWN: usize = 10;
const LEAST_SHARE: f64 = 0.001;
/// With fewer stacks than this, a share may be off by over three points.
const ENOUGH_SAMPLES: u64 = 1000;

#[derive(Serialize)]
pub struct ShownBlame<'a> {
    workload: &'a str,
    cost: &'static str,
    /// These count only with what they had cost when they were stopped.
    cut_off_runs: u64,
    #[serde(flatten)]
    blame: &'a Blame,
    #[serde(skip)]
    inputs: Option<&'a Inputs>,
}

/// What follows "the costliest". Searched runs come with the quantile that they stand for.
pub fn tail_runs(runs: u64, searched_above: Option<f64>) -> String {
    match searched_above {
        Some(quantile) => format!(
            "{:.0e} of all runs, going by {},",
            1.0 - quantile,
            counted(runs, "searched run")
        ),
        None => counted(runs, "run"),
    }
}

impl<'a> ShownBlame<'a> {
    pub fn new(summary: &'a Summary, cost: BuiltIn, blame: &'a Blame) -> Self {
        let inputs = summary.origin.as_ref().map(|origin| &origin.inputs);
        let cut_off = Outcome::ALL.into_iter().filter(|outcome| outcome.is_cut_off());
        let cut_off_runs = cut_off.map(|outcome| summary.tally.ending(outcome).count).sum();
        Self { workload: &summary.name, cost: cost.name(), cut_off_runs, blame, inputs }
    }

    /// The tables that have rows, each with its number of left-aligned columns.
    fn tables(&self) -> impl Iterator<Item = (Vec<Vec<String>>, usize)> {
        let Blame { lines, functions, dependencies, .. } = self.blame;
        let lines = lines.iter().map(|own| {
            (vec![format!("{}:{}", own.file, own.line), format!("{:.56}", own.text)], own.shares)
        });
        let function = |own: &BlamedFunction| (vec![format!("{:.90}", own.function)], own.shares);
        [
            (self.table(&["line", ""], lines), 2),
            (self.table(&["function"], functions.iter().map(function)), 1),
            (self.table(&["in std and dependencies"], dependencies.iter().map(function)), 1),
        ]
        .into_iter()
        .filter(|table| table.0.len() > 1)
    }

    fn table(
        &self,
        names: &[&str],
        rows: impl Iterator<Item = (Vec<String>, Shares)>,
    ) -> Vec<Vec<String>> {
        let figures: &[&str] = match self.blame.tail {
            Some(_) => &["own, in the tail", "with callees", "own, in all runs"],
            None => &["own", "with callees"],
        };
        let row = |(mut cells, shares): (Vec<String>, Shares)| {
            let figures = match shares.own_tail_share.zip(shares.tail_share) {
                Some((own, with_callees)) => vec![own, with_callees, shares.own_share],
                None => vec![shares.own_share, shares.share],
            };
            cells.extend(figures.iter().copied().map(percent));
            (figures[0] >= LEAST_SHARE).then_some(cells)
        };
        let titles = names.iter().chain(figures).map(|&title| title.to_owned()).collect();
        [titles].into_iter().chain(rows.filter_map(row).take(SHOWN)).collect()
    }
}

impl fmt::Display for ShownBlame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cost, cut_off_runs, blame, inputs } = *self;
        writeln!(
            f,
            "{workload}: {} {cost} per run, over {}",
            real(blame.mean),
            counted(blame.runs, "run")
        )?;
        if let Some(tail) = &blame.tail {
            writeln!(
                f,
                "  the costliest {} had {}",
                tail_runs(tail.runs, tail.is_searched.then_some(tail.quantile)),
                real(tail.mean)
            )?;
        }
        if cut_off_runs > 0 {
            writeln!(f, "  {} met a limit and would have cost more", counted(cut_off_runs, "run"))?;
        }
        if blame.shares_of != cost {
            writeln!(
                f,
                "  the shares are of {}, since {cost} have no stacks of their own",
                blame.shares_of
            )?;
        }
        match blame.tail.as_ref().map_or(blame.samples, |tail| tail.samples) {
            0 => writeln!(f, "  there is too little of it to blame any line")?,
            few @ ..ENOUGH_SAMPLES => writeln!(
                f,
                "  the shares come from only {}; more runs give more",
                counted(few, "stack")
            )?,
            _ if blame.lines.is_empty() => writeln!(
                f,
                "  no line of the workspace is on a stack; does the build have debug information?"
            )?,
            _ => {}
        }
        self.tables()
            .try_for_each(|(rows, left)| writeln!(f, "\n{}", console::table(&rows, left)))?;
        let mut costliest = blame.tail.iter().flat_map(|tail| &tail.costliest);
        costliest.try_for_each(|&(run, total)| {
            write!(f, "\n  {}: {} {cost}", run_name(inputs, run), count(total))
        })
    }
}
