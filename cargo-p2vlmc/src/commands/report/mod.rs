//! `report`: one HTML page with no scripts and no outside files.
//!
//! The templates escape all that they are given, so users' source and names stay text.

mod chart;
mod contexts;
mod forecast;
mod graph;
mod growth;
mod stacks;

use crate::console::{self, count, counted, percent, real, short};
use crate::output::write_output;
use crate::session::Session;
use crate::status::Status;
use crate::store::Store;
use crate::stored::Stored;
use crate::words::distribution::{cells, heavy_tail_in_words};
use crate::words::history::Explained;
use crate::words::hotspots::function_name;
use crate::words::learnt::Description;
use crate::words::lines::{branches, line_name};
use crate::words::sampled::Failure;
use crate::words::time::ShownTime;
use anyhow::{Context, Result};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use p2vlmc_analysis::blame::{HotFunction, Hotspots};
use p2vlmc_analysis::far_tail::FarTail;
use p2vlmc_analysis::{Comparison, Estimates};
use p2vlmc_learner::{Cost, Distances, Histogram, Model, Scheme};
use p2vlmc_recorder::run_name;
use p2vlmc_traces::{BuiltIn, Inputs};
use std::path::{Path, PathBuf};

/// What one page may hold of each kind, shared among its workloads. These keep it under 5 MB.
const SOURCE_LINES: usize = 5000;
const GRAPH_BLOCKS: usize = 1500;
const CONTEXTS: usize = 1500;
const CHARTS: usize = 60;
const OBSERVATIONS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload's function name, or its path [default: all]
    name: Option<String>,
    /// The cost to lead with [default: instructions, where they were counted]
    #[arg(long)]
    cost: Option<String>,
    /// The file to write [default: report.html in the folder of results]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show the forecasts of this network, from `properties` and `net learn` [default: a quick one]
    #[arg(long, value_name = "NET.json")]
    network: Option<PathBuf>,
    /// Open it in a browser
    #[arg(long)]
    open: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let store = session.store()?;
    let names = session.stored(&store, arguments.name.as_deref())?;
    let (mut sections, mut status) = (Vec::new(), Status::Done);
    for name in &names {
        let stored = Stored::open(&store, name)?;
        stored.warn_if_edited();
        let _progress = console::progress("Reporting", stored.name(), None);
        match workload(&store, &stored, arguments, names.len()) {
            Ok(section) => sections.push((stored.name().to_owned(), section)),
            Err(error) => status = console::error(&error),
        }
    }
    if sections.is_empty() {
        return Ok(status);
    }
    let path = arguments.output.clone().unwrap_or_else(|| store.directory.join("report.html"));
    write_output(Some(&path), |output| Ok(output.write_all(page(&sections).0.as_bytes())?))?;
    console::status("Wrote", path.display());
    if arguments.open {
        opener::open_browser(std::path::absolute(&path)?).context("cannot open a browser")?;
    }
    Ok(status)
}

fn page(sections: &[(String, Markup)]) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { "p2vlmc report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                @if sections.len() > 1 {
                    nav { @for (index, (name, _)) in sections.iter().enumerate() { a href={ "#w" (index) } { (name) } } }
                }
                @for (index, (name, section)) in sections.iter().enumerate() {
                    section id={ "w" (index) } { h1 { (name) } (section) }
                }
            }
        }
    }
}

fn workload(
    store: &Store,
    stored: &Stored,
    Arguments { cost, network, .. }: &Arguments,
    sharing: usize,
) -> Result<Markup> {
    let (fitted, summary) = (stored.fitted(store)?, &stored.sample.summary);
    let (mut costs, has_steps) = (stored.costs().all(), stored.cost(None)? == Cost::Steps);
    let lead = cost
        .as_deref()
        .map(|name| stored.cost(Some(name)))
        .transpose()?
        .or(stored.counted_cost().map(Cost::BuiltIn));
    costs.sort_by_key(|&cost| (Some(cost) != lead, matches!(cost, Cost::BuiltIn(_))));
    let shown = &costs[..costs.len().min(CHARTS.div_ceil(sharing).max(2))];
    let fresh = store.fresh(&stored.full_name, &stored.sample);
    let failures = Failure::all(&summary.tally, stored.inputs());
    Ok(html! {
        p.lead { (counted(summary.tally.runs, "run")) @if has_steps { ", " (counted(summary.tally.steps, "step")) } }
        @for (rank, &cost) in shown.iter().enumerate() {
            (distribution(stored, &*stored.model(&fitted, cost)?, &stored.costs().histogram(cost)?, fresh.get(cost.name(stored.program())), stored.far_tail(store, cost)?.as_ref())?)
            @if matches!(cost, Cost::BuiltIn(_)) && summary.counted.is_some() && (rank == 0 || cost == Cost::BuiltIn(BuiltIn::Allocations)) {
                (stacks::section(stored, cost, sharing)?)
            }
        }
        @if shown.len() < costs.len() { p.note { "Other costs are left out; `dist --cost` shows them." } }
        @for index in summary.program.observations_in(&summary.tally).take(OBSERVATIONS.div_ceil(sharing)) {
            (growth::section(costs[0].name(stored.program()), &stored.growth(costs[0], &summary.program[index])?))
        }
        h2 { "Failing runs" }
        @if failures.is_empty() { p { "Every run returned." } }
        @for failure in &failures { pre { (failure) } }
        @if has_steps { (paths(stored, &fitted.models[0], network.as_deref(), sharing)?) }
    })
}

/// The sections that only steps can fill.
fn paths(stored: &Stored, model: &Model, network: Option<&Path>, sharing: usize) -> Result<Markup> {
    let hotspots = stored.hotspots(Some(0.99), None)?;
    Ok(html! {
        (slowest(&hotspots, stored.inputs()))
        @if !hotspots.functions.is_empty() { h2 { "Source" } }
        (listings(&hotspots, SOURCE_LINES / sharing))
        @if !hotspots.history.is_empty() {
            h2 { "Where history matters" }
            ul { @for found in Explained::all(&hotspots) {
                li {
                    (found.sentence)
                    pre { (found.code.join("\n")) }
                    ul { @for case in &found.cases { li { (case) } } }
                }
            } }
        }
        @if let Some(time) = &hotspots.time { h2 { "Time" } p.lines { (ShownTime(time, stored.inputs())) } }
        h2 { "Forecasts" }
        @match forecast::section(stored, network) {
            Err(error) if network.is_none() => p.note { "There is none: " (format!("{error:#}")) },
            section => (section?),
        }
        h2 { "Control-flow graph" }
        (graph::graphs(&hotspots.source, &hotspots.profile, GRAPH_BLOCKS / sharing))
        h2 { "Context tree" }
        (contexts::tree(model, stored.program(), CONTEXTS / sharing))
    })
}

fn distribution(
    stored: &Stored,
    model: &Model,
    training: &Histogram,
    fresh: Option<&Histogram>,
    far: Option<&FarTail>,
) -> Result<Markup> {
    let cost = model.cost.name(stored.program());
    let Estimates { solution, figures, heavy_tail } =
        Estimates::new(model, training, None, far.map(|far| &far.found))
            .with_context(|| stored.cannot_solve())?;
    let (truth, runs) =
        (fresh.unwrap_or(training).distribution(), fresh.unwrap_or(training).runs());
    let Distances { ks, tv, .. } = truth.distances_to(&solution.totals);
    let verdict =
        fresh.map(|fresh| Comparison::new(model, solution.clone(), training.runs(), fresh));
    Ok(html! {
        h2 { "Distribution of " (cost) }
        p {
            span.key.truth {} (count(runs)) @if fresh.is_some() { " fresh runs" } @else { " training runs" }
            span.key.model {} "the model"
            span.gap { "KS " (real(ks)) ", TV " (real(tv)) ". " }
            @match verdict {
                Some(verdict) if verdict.is_consistent => b.good { "Consistent with sampling noise." },
                Some(_) => b.bad { "Not consistent with sampling noise." },
                None => "The model has seen these runs, so this is no test of it. `compare` is.",
            }
        }
        div.row {
            (chart::masses(cost, &truth, &solution.totals))
            (chart::tails(cost, &truth, &solution.totals, runs, far.map_or(&[], |far| far.found.curve.points())))
            table.figures {
                tr { th {} th { "estimate" } th { "95% interval" } th {} }
                @for figure in &figures { tr { @for cell in cells(figure) { td { (cell) } } } }
            }
        }
        @if let Some(index) = heavy_tail { p.note { "Note that " (heavy_tail_in_words(index)) "." } }
        @if let Some(far) = far {
            p {
                span.key.searched {} "The tail as `tail` measured it, down to " (format!("{:.0e}", far.found.curve.reached())) ". "
                @match far.contradicts(&solution.totals) {
                    _ if model.scheme() == Scheme::Histogram => "The model is the histogram, which ends at its costliest run.",
                    None => b.good { "The chain agrees with it." },
                    Some([(first, _), (last, chance)]) => b.bad {
                        "The chain is wrong from " (count(first.cost)) " on: it gives more than " (count(last.cost)) " a chance of "
                        (format!("{chance:.1e}, and the search {:.1e}", last.chance)) "."
                    },
                }
            }
        }
        details { summary { "How the model was chosen" } pre { (Description::new(model, stored.program())) } }
    })
}

fn slowest(hotspots: &Hotspots<'_>, inputs: Option<&Inputs>) -> Markup {
    let lines = hotspots.lines.iter().filter_map(|hot| Some((&hot.line, hot.in_tail?.extra_steps)));
    html! {
        @if let Some(tail) = hotspots.tail.as_ref().filter(|tail| tail.mean_steps > hotspots.mean_steps * (1.0 + 1e-9)) {
            h2 { "What the slowest 1% do" }
            p { "They take " (real(tail.mean_steps)) " steps, against a mean of " (real(hotspots.mean_steps)) "." }
            div.row.apart {
                table {
                    tr { th.left { "line" } th {} th { "extra steps" } }
                    @for (line, extra) in lines.take(5).filter(|line| line.1 > 0.0) {
                        tr { td.left { (short(&line_name(line))) } td.code { (short(line.text)) } td { (real(extra)) } }
                    }
                }
                @if hotspots.functions.len() > 1 {
                    table {
                        tr { th.left { "function, with its callees" } th { "extra steps" } }
                        @for (function, extra) in hotspots.behind_the_tail() {
                            tr { td.left { (short(&function_name(function))) } td { (real(extra)) } }
                        }
                    }
                }
                table {
                    tr { th.left { "slowest" } th { "steps" } }
                    @for run in tail.slowest.iter().take(5) { tr { td.left { (run_name(inputs, run.run)) } td { (count(run.steps)) } } }
                }
            }
        }
    }
}

fn listings(hotspots: &Hotspots<'_>, max_lines: usize) -> Markup {
    let hottest = hotspots.lines.iter().map(|hot| hot.share).fold(0.0, f64::max);
    let shown = hotspots.outermost(max_lines as u32);
    let listing = |function: &HotFunction<'_>| {
        html! {
            table.source {
                tr { th { "visits" } th { "steps" } th {} th {} th.left { "branches" } }
                @for (number, text, hot) in hotspots.annotated(function.graph).take(max_lines) {
                    @let heat = hot.filter(|hot| hot.share > 0.0).map(|hot| format!("--heat:{:.2}", hot.share / hottest));
                    tr style=[heat] {
                        td { @if let Some(hot) = hot { (real(hot.line.mean_visits)) } }
                        td { @if let Some(hot) = hot.filter(|hot| hot.share > 0.0) { (percent(hot.share)) } }
                        td.note { (number) }
                        td.code { (short(text)) }
                        td.left.note { @if let Some(hot) = hot { (short(&branches(&hotspots.source, &hot.line))) } }
                    }
                }
            }
        }
    };
    html! {
        @for (rank, function) in shown.iter().enumerate() {
            details open[rank < 4] {
                summary {
                    code { (short(function.graph.short_name())) } " in " (short(&function.graph.file)) ": "
                    (percent(function.own_steps / hotspots.mean_steps)) " of the steps, "
                    (percent(function.inclusive_steps / hotspots.mean_steps)) " with its callees"
                }
                (listing(function))
            }
        }
        @if shown.iter().map(|function| function.graph.lines().len()).sum::<usize>() >= max_lines {
            p.note { "Only the hottest code is shown; `hotspots --json` has every line." }
        }
    }
}
