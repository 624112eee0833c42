//! The truth beside the model, as SVG.

use crate::console::{count, percent};
use crate::pictures::chart::{Axis, BOTTOM, LEFT, RIGHT, TOP, frame};
use crate::pictures::plot;
use maud::{Markup, html};
use p2vlmc_learner::Distribution;
use p2vlmc_search::Point;
use std::fmt::Write;

const BARS: u64 = 60;
const SEARCHED_POINTS: usize = 100;
/// A model's tail is drawn for this many powers of ten beyond what the runs can show.
const DECADES_BEYOND: f64 = 2.0;

/// Bars for the truth, and a line for the model.
pub fn masses(cost: &str, truth: &Distribution, model: &Distribution) -> Markup {
    let starts = plot::range_starts(&[truth, model], BARS);
    let gap = starts.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
    let width = gap as f64;
    let is_single = |start: u64| {
        [truth, model]
            .iter()
            .all(|side| side.above(start) == side.above(start.saturating_add(gap - 1)))
    };
    let offset = if starts.iter().all(|&start| is_single(start)) { width / 2.0 } else { 0.5 };
    // Ranges that widen are drawn side by side, not to scale.
    let is_wider = |pair: &[u64]| {
        let ends = [pair[0] + gap, pair[1]];
        [truth, model].iter().any(|side| side.above(ends[0] - 1) != side.above(ends[1] - 1))
    };
    let is_uneven = starts.windows(2).any(is_wider);
    let left_of =
        |row: usize| if is_uneven { row as f64 * width } else { starts[row] as f64 - offset };
    let [true_shares, model_shares] = [truth, model].map(|side| plot::shares(side, &starts));
    let largest = true_shares.iter().chain(&model_shares).copied().fold(0.0, f64::max);
    let x = Axis { values: (left_of(0), left_of(starts.len() - 1) + width), pixels: (LEFT, RIGHT) };
    let y = Axis { values: (0.0, 1.05 * largest), pixels: (BOTTOM, TOP) };

    let (mut bars, mut line, mut dots) = (String::new(), String::new(), String::new());
    for (row, (true_share, model_share)) in true_shares.into_iter().zip(model_shares).enumerate() {
        let (left, right) = (x.at(left_of(row)), x.at(left_of(row) + width));
        let _ = write!(
            bars,
            "M{left} {BOTTOM}V{}H{:.1}V{BOTTOM}z",
            y.at(true_share),
            (right - 0.6).max(left + 1.5)
        );
        let point = format!("{:.1} {}", (left + right) / 2.0, y.at(model_share));
        let _ = (
            write!(line, "{}{point}", if line.is_empty() { "M" } else { "L" }),
            write!(dots, "M{point}h0"),
        );
    }
    let marks = html! { path.bars d=(bars) {} @if starts.len() > 8 { path.line.model d=(line) {} } path.dots d=(dots) {} };
    let some_starts = (0..starts.len()).step_by(starts.len().div_ceil(5));
    let (across, ticks) = match is_uneven {
        true => (
            format!("{cost}, in ranges that widen"),
            some_starts.map(|row| (x.at(left_of(row)), count(starts[row]))).collect(),
        ),
        false => (cost.to_owned(), cost_ticks(x)),
    };
    frame(
        ("share of runs", &across),
        ticks,
        y.ticks(0.0).map(|tick| (y.at(tick), percent(tick))).collect(),
        marks,
    )
}

/// The probability of exceeding each cost, on a log scale. `searched` is drawn with the band of its intervals.
pub fn tails(
    cost: &str,
    truth: &Distribution,
    model: &Distribution,
    runs: u64,
    searched: &[Point],
) -> Markup {
    let lowest = -((runs as f64).log10().ceil() + DECADES_BEYOND);
    let lowest = searched.last().map_or(lowest, |last| lowest.min(last.chance.log10().floor()));
    let first = truth.quantile(0.0).min(model.quantile(1e-4));
    let last = truth
        .quantile(1.0)
        .max(model.quantile(1.0 - 10f64.powf(lowest)))
        .max(searched.last().map_or(0, |last| last.cost));
    let x = Axis {
        values: (first as f64 - 1.0, last as f64 + 1.0 + (last - first) as f64 / 50.0),
        pixels: (LEFT, RIGHT),
    };
    let y = Axis { values: (lowest, 0.0), pixels: (BOTTOM, TOP) };
    let staircase = |distribution: &Distribution| {
        let (mut path, mut above, mut drawn) = (String::new(), 0.0f64, f64::INFINITY);
        // From the right, where the small probabilities are, and at most one corner for each pixel.
        for &(value, probability) in distribution.points().iter().rev() {
            if x.at(value as f64) <= drawn - 1.0 {
                drawn = x.at(value as f64);
                let level = y.at(above.log10());
                let _ = if path.is_empty() {
                    write!(path, "M{drawn} {level}")
                } else {
                    write!(path, "V{level}H{drawn}")
                };
            }
            above += probability;
        }
        path + &format!("V{TOP}H{LEFT}")
    };
    let corner =
        |cost: u64, chance: f64| format!("{} {}L", x.at(cost as f64), y.at(chance.log10()));
    let drawn = || {
        searched
            .iter()
            .step_by(searched.len().div_ceil(SEARCHED_POINTS).max(1))
            .chain(searched.last())
    };
    let path = |corners: String| format!("M{}", corners.trim_end_matches('L'));
    let upper = drawn().map(|own| corner(own.cost, own.interval.1));
    let band =
        path(upper.chain(drawn().rev().map(|own| corner(own.cost, own.interval.0))).collect());
    let line = path(drawn().map(|own| corner(own.cost, own.chance)).collect());
    let marks = html! { @if !searched.is_empty() { path.band.searched d=(band) {} path.line.searched d=(line) {} } path.line.truth d=(staircase(truth)) {} path.line.model d=(staircase(model)) {} };
    let label = |tick: f64| if tick == 0.0 { "1".to_owned() } else { format!("1e{tick}") };
    frame(
        ("chance of exceeding it", cost),
        cost_ticks(x),
        y.ticks(1.0).map(|tick| (y.at(tick), label(tick))).collect(),
        marks,
    )
}

/// Costs are whole, and never negative.
pub fn cost_ticks(x: Axis) -> Vec<(f64, String)> {
    let label =
        |tick: f64| if x.values.1 >= 1e7 { format!("{tick:.2e}") } else { count(tick as u64) };
    x.ticks(1.0).filter(|&tick| tick >= 0.0).map(|tick| (x.at(tick), label(tick))).collect()
}
