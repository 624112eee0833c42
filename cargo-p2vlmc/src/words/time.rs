//! How well steps explain the time, in words.

use crate::console::{duration, real};
use p2vlmc_analysis::timing::TimeReport;
use p2vlmc_recorder::run_name;
use p2vlmc_traces::Inputs;
use std::fmt;

pub struct ShownTime<'a>(pub &'a TimeReport, pub Option<&'a Inputs>);

impl fmt::Display for ShownTime<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report, inputs) = *self;
        let how = if report.includes_probes { "With recording on" } else { "Built with no probes" };
        let (run, step) =
            (duration(report.nanoseconds_per_run), duration(report.nanoseconds_per_step));
        write!(f, "{how}, a run took {run} on average, and a typical step {step}.")?;
        match report.explained {
            Some(share) => {
                write!(f, "\nSteps explain {:.0}% of the variation in time.", 100.0 * share)?
            }
            None => write!(
                f,
                "\nEvery run has the same steps, so they explain none of the variation in time."
            )?,
        }
        if report.nanoseconds_per_run < 1000.0 {
            write!(f, " For runs this short, most of it is noise.")?;
        }
        if !report.unexplained_runs.is_empty() {
            write!(f, "\nThese runs spent their time in code that is not traced:")?;
        }
        report.unexplained_runs.iter().take(5).try_for_each(|run| {
            let (time, ratio) =
                (duration(run.nanoseconds), real(run.nanoseconds / run.expected_nanoseconds));
            write!(
                f,
                "\n  {}: {time}, which is {ratio} times what its steps suggest",
                run_name(inputs, run.run)
            )
        })
    }
}
