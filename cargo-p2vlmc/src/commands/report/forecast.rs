//! The network of a workload's properties, and how its forecast of one run narrows.

use super::chart::cost_ticks;
use crate::console::count;
use crate::networks::read_network;
use crate::pictures::chart::{Axis, BOTTOM, LEFT, RIGHT, TOP, frame};
use crate::pictures::network as picture;
use crate::stored::Stored;
use anyhow::{Context, Result, ensure};
use maud::{Markup, html};
use p2vlmc_analysis::ForecastPreview;
use p2vlmc_forecast::Tracker;
use p2vlmc_recorder::run_name;
use std::path::Path;
use std::sync::Arc;

/// Without a file, the network is one that is quick to find.
pub fn section(stored: &Stored, file: Option<&Path>) -> Result<Markup> {
    let too_little =
        || html! { p.note { "There are too few runs, or too few steps in them, to forecast." } };
    let Some(preview) = ForecastPreview::of(&stored.sample)? else { return Ok(too_little()) };
    let found = match file {
        Some(file) => {
            let network = Arc::new(read_network(file)?);
            let tracker = Tracker::new(network.clone(), stored.program()).with_context(|| {
                format!("{} cannot forecast `{}`", file.display(), stored.name())
            })?;
            Some((network, tracker))
        }
        None => preview.quick_network()?,
    };
    let Some((network, mut tracker)) = found else { return Ok(too_little()) };
    let learnt_from = &tracker.definitions().workload;
    ensure!(
        learnt_from == stored.name(),
        "the network is of `{learnt_from}`, not of `{}`",
        stored.name()
    );

    let (points, shown, steps) = (preview.forecasts(&mut tracker)?, preview.run, preview.steps);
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
