//! The network of a workload's properties, and how its forecast of one run narrows.

use super::chart::cost_ticks;
use crate::chart::{Axis, BOTTOM, LEFT, RIGHT, TOP, frame};
use crate::commands::net::{picture, read_network};
use crate::commands::stored::Stored;
use crate::console::count;
use crate::record::run_name;
use anyhow::{Context, Result, ensure};
use maud::{Markup, html};
use p2vlmc_forecast::{Effort, Stage, Tracker, choose, learn, replay};
use p2vlmc_learner::{Cost, Runs};
use std::path::Path;
use std::sync::Arc;

const LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
const POINTS: u64 = 80;
/// With fewer runs, a network would mostly show its prior.
const LEAST_RUNS: usize = 100;

/// Without a file, the network is one that is quick to find.
pub fn section(stored: &Stored, file: Option<&Path>) -> Result<Markup> {
    let program = stored.program();
    let (end, chunks) = Effort::QUICK.window(&stored.sample.summary.tally, &stored.sample.chunks);
    let mut runs = Runs::new(program, chunks).map(|run| (run.total(Cost::Steps), run.number))?;
    runs.truncate(end as usize);
    runs.sort_unstable();
    let (steps, shown) = runs[runs.len() * 9 / 10];
    if steps < 2 || (file.is_none() && runs.len() < LEAST_RUNS) {
        return Ok(
            html! { p.note { "There are too few runs, or too few steps in them, to forecast." } },
        );
    }
    let (network, mut tracker) = match file {
        Some(file) => {
            let network = Arc::new(read_network(file)?);
            let tracker = Tracker::new(network.clone(), program);
            (
                network,
                tracker.with_context(|| {
                    format!("{} cannot forecast `{}`", file.display(), stored.name())
                })?,
            )
        }
        None => {
            let definitions = choose(&stored.sample.summary, chunks, Effort::QUICK)?.definitions;
            let network =
                Arc::new(learn(&definitions, program, chunks, |run| run < end && run != shown)?);
            (network.clone(), Tracker::with(network, definitions, program)?)
        }
    };

    let learnt_from = &tracker.definitions().workload;
    ensure!(
        learnt_from == stored.name(),
        "the network is of `{learnt_from}`, not of `{}`",
        stored.name()
    );

    let mut stops: Vec<u64> = (0..=POINTS).map(|point| 1 + (steps - 1) * point / POINTS).collect();
    stops.dedup();
    let mut points = Vec::new();
    for chunk in chunks.iter().filter(|chunk| chunk.runs.contains(&shown)) {
        let stops = |run| (run == shown).then_some(&stops[..]);
        replay(chunk, &program.alphabet(), &mut tracker, stops, |tracker, _, stage| {
            if let (Stage::Stop(_), Ok(outlook)) = (stage, tracker.outlook()) {
                points.push((
                    outlook.steps() as f64,
                    LEVELS.map(|level| outlook.quantile(level) as f64),
                ));
            }
        })?;
    }
    Ok(html! {
        p {
            "The forecast of " (run_name(stored.inputs(), shown)) " as it went on: the median, with the 50% and 90% intervals. "
            "It took " (count(steps)) " steps (the blue line), which at most one run in ten exceeds."
        }
        div.row { (fan(&points, steps as f64)) (picture::svg(&network, false)) }
        @if file.is_none() {
            p.note { "This network is a first look, learnt without that run. " code { "properties" } " searches further, and " code { "report --network" } " shows the result." }
        }
    })
}

fn fan(points: &[(f64, [f64; 5])], steps: f64) -> Markup {
    let highest = points.iter().map(|point| point.1[4]).fold(steps, f64::max).min(3.0 * steps);
    let x = Axis { values: (0.0, steps), pixels: (LEFT, RIGHT) };
    let y = Axis { values: (0.0, 1.05 * highest), pixels: (BOTTOM, TOP) };
    let line = |level: usize| {
        points.iter().map(move |point| format!("{} {}", x.at(point.0), y.at(point.1[level])))
    };
    let band =
        |low, high| format!("M{}z", Vec::from_iter(line(low).chain(line(high).rev())).join("L"));
    let marks = html! {
        path.line.truth d={ "M" (LEFT) " " (y.at(steps)) "H" (RIGHT) } {}
        path.band d=(band(0, 4)) {}
        path.band d=(band(1, 3)) {}
        path.line.model d={ "M" (Vec::from_iter(line(2)).join("L")) } {}
    };
    frame(("forecast of the total steps", "steps so far"), cost_ticks(x), cost_ticks(y), marks)
}
