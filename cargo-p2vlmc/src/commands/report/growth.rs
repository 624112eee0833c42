//! A cost by an observed size, on log scales, with its law.

use crate::console::short;
use crate::pictures::chart::{Axis, BOTTOM, LEFT, RIGHT, TOP, frame};
use crate::words::growth::ShownGrowth;
use maud::{Markup, html};
use p2vlmc_analysis::growth::Row;

/// The law is drawn up to this many times the greatest size, through this many points.
const BEYOND: f64 = 100.0;
const POINTS: i32 = 40;

pub fn section(cost: &str, shown: &ShownGrowth<'_>) -> Markup {
    html! {
        h2 { "Growth of " (cost) " with " (short(shown.observed)) }
        @if let Some(plot) = plot(cost, shown) {
            p {
                span.key.truth {} "the runs' means, each with a whisker to the costliest"
                @if shown.scaling.is_some() { span.key.model {} "the law, with its interval" }
            }
            (plot)
        }
        pre.wide { (shown) }
    }
}

/// `None` unless there are sizes and costs above zero.
fn plot(cost: &str, shown: &ShownGrowth<'_>) -> Option<Markup> {
    let point = |row: &Row| Some([row.size?, row.mean, row.largest as f64].map(f64::log10));
    let is_finite = |point: &[f64; 3]| point.iter().all(|own| own.is_finite());
    let rows = Vec::from_iter(shown.growth.rows.iter().filter_map(point).filter(is_finite));
    // The size, the mean, and the ends of its interval.
    let law = Vec::from_iter(shown.scaling.iter().flat_map(|scaling| {
        let (least, largest) = scaling.fitted_sizes;
        let size = move |step| {
            least * (BEYOND * largest / least).powf(f64::from(step) / f64::from(POINTS))
        };
        (0..=POINTS).map(size).filter_map(|size| {
            scaling
                .predict(size)
                .map(|own| [size, own.mean, own.interval.0, own.interval.1].map(f64::log10))
        })
    }));
    let axis = |values: Vec<f64>, pixels| {
        let (low, high) =
            (values.iter().copied().reduce(f64::min)?, values.into_iter().reduce(f64::max)?);
        Some(Axis { values: (low.floor(), high.ceil().max(low.floor() + 1.0)), pixels })
    };
    let x = axis(
        rows.iter().map(|row| row[0]).chain(law.iter().map(|own| own[0])).collect(),
        (LEFT, RIGHT),
    )?;
    let costs = rows.iter().flat_map(|row| [row[1], row[2]]).chain(law.iter().map(|own| own[3]));
    let y = axis(costs.collect(), (BOTTOM, TOP))?;

    let corners = |column: usize| {
        law.iter().map(move |own| format!("{} {}", x.at(own[0]), y.at(own[column])))
    };
    let path = |corners: Vec<String>| format!("M{}", corners.join("L"));
    let whiskers =
        rows.iter().map(|row| format!("M{} {}V{}", x.at(row[0]), y.at(row[1]), y.at(row[2])));
    let dots = rows.iter().map(|row| format!("M{} {}h0", x.at(row[0]), y.at(row[1])));
    let marks = html! {
        @if !law.is_empty() {
            path.band d=(path(corners(3).chain(corners(2).rev()).collect())) {}
            path.line.model d=(path(corners(1).collect())) {}
        }
        path.whiskers d=(String::from_iter(whiskers)) {}
        path.dots.truth d=(String::from_iter(dots)) {}
    };
    let ticks = |axis: Axis| {
        axis.ticks(1.0).map(|tick| (axis.at(tick), format!("1e{}", tick + 0.0))).collect()
    };
    (rows.len() > 1).then(|| frame((cost, &short(shown.observed)), ticks(x), ticks(y), marks))
}
