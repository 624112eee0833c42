//! The SVG plot of a `simulate` query.

use crate::console::counted;
use crate::pictures::chart::{Axis, BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH, frame};
use maud::{Markup, html};
use p2vlmc_automata::Trajectory;
use std::fmt::Write;

/// More runs than this would only blot the plot.
const PLOTTED_RUNS: usize = 50;
const COLOURS: [&str; 8] =
    ["#2f6db5", "#d1491f", "#1a7a3a", "#8e44ad", "#b8860b", "#00838f", "#c2185b", "#5d6878"];
const STYLE: &str = "text { fill: #5d6878; font: 9px system-ui, sans-serif } .grid { stroke: #dde2ea } \
    .end { text-anchor: end } .middle { text-anchor: middle } .line { fill: none; stroke-linejoin: round }";
const LEGEND_ROW: f64 = 12.0;

pub fn draw(expressions: &[String], trajectories: &[Trajectory]) -> Markup {
    let shown = &trajectories[..trajectories.len().min(PLOTTED_RUNS)];
    let points = || shown.iter().flat_map(|run| &run.curves).flatten();
    let axis = |(min, max): (f64, f64), pixels| match max - min {
        width if width.is_normal() => Axis { values: (min, max), pixels },
        _ if min.abs() < 1e15 => Axis { values: (min, min + 1.0), pixels },
        _ => Axis { values: (0.0, 1.0), pixels },
    };
    let x = axis(range(points().map(|point| point.0)), (LEFT, RIGHT));
    let y = axis(range(points().map(|point| point.1)), (BOTTOM, TOP));
    let labelled = |axis: Axis| {
        let label = |tick: f32| {
            if tick == 0.0 || (1e-4..1e7).contains(&tick.abs()) {
                format!("{tick}")
            } else {
                format!("{tick:e}")
            }
        };
        axis.ticks(0.0).map(|tick| (axis.at(tick), label(tick as f32 + 0.0))).collect()
    };
    let colours = || COLOURS.iter().cycle().zip(expressions).enumerate();
    let marks = html! {
        @for (index, (colour, _)) in colours() {
            g.line stroke=(colour) stroke-opacity=(if shown.len() > 3 { 0.4 } else { 1.0 }) {
                @for trajectory in shown { path d=(outline(&trajectory.curves[index], x, y)) {} }
            }
        }
    };
    let title = match counted(trajectories.len() as u64, "run") {
        all if shown.len() < trajectories.len() => format!("the first {} of {all}", shown.len()),
        all => all,
    };
    let height = HEIGHT + LEGEND_ROW * (expressions.len() as f64 + 0.5);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (height) } width=(2.0 * WIDTH) {
            style { (STYLE) }
            rect width="100%" height="100%" fill="white" {}
            svg width=(WIDTH) height=(HEIGHT) { (frame((&title, "time"), labelled(x), labelled(y), marks)) }
            @for (index, (colour, expression)) in colours() {
                @let level = HEIGHT + LEGEND_ROW * (index as f64 + 0.5);
                path d={ "M8 " (level) "h16" } stroke=(colour) stroke-width="2" {}
                text x="30" y=(level + 3.0) { (expression.replace(char::is_control, " ")) }
            }
        }
    }
}

/// Of the points in half a pixel's width, only the first, the extremes and the last are drawn.
fn outline(curve: &[(f64, f64)], x: Axis, y: Axis) -> String {
    let points = curve.iter().filter(|point| point.1.is_finite());
    let mut points =
        points.map(|point| ((2.0 * x.at(point.0)).round() / 2.0, y.at(point.1))).peekable();
    let mut path = String::new();
    while let Some((column, first)) = points.next() {
        let (mut low, mut high, mut last) = (first, first, first);
        while let Some((_, level)) = points.next_if(|point| point.0 == column) {
            (low, high, last) = (low.min(level), high.max(level), level);
        }
        let _ = write!(path, "{}{column} {first}", if path.is_empty() { 'M' } else { 'L' });
        if low < high {
            let _ = write!(path, "V{low} {high} {last}");
        }
    }
    path
}

/// The least and greatest finite values.
pub fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|value| value.is_finite());
    finite.fold((f64::NAN, f64::NAN), |(min, max), value| (min.min(value), max.max(value)))
}
