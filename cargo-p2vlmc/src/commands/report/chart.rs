//! The truth beside the model, as SVG.

use crate::console::{count, percent};
use crate::plot;
use maud::{Markup, html};
use p2vlmc_learner::Distribution;
use std::fmt::Write;

const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 230.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = HEIGHT - 36.0;
const BARS: u64 = 60;
/// A model's tail is drawn for this many powers of ten beyond what the runs can show.
const DECADES_BEYOND: f64 = 2.0;

/// Maps a range of values onto the frame.
#[derive(Clone, Copy)]
struct Axis {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Axis {
    fn at(self, value: f64) -> f64 {
        let share = ((value - self.values.0) / (self.values.1 - self.values.0)).clamp(0.0, 1.0);
        (10.0 * (self.pixels.0 + share * (self.pixels.1 - self.pixels.0))).round() / 10.0
    }

    /// A few round values, no closer than `least`.
    fn ticks(self, least: f64) -> impl Iterator<Item = f64> {
        let rough = ((self.values.1 - self.values.0) / 5.0).max(least);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|digit| digit * power)
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        let first = (self.values.0 / step).ceil();
        (0..7)
            .map(move |index| (first + f64::from(index)) * step)
            .filter(move |&tick| tick <= self.values.1)
    }
}

/// Bars for the truth, and a line for the model.
pub fn masses(cost: &str, truth: &Distribution, model: &Distribution) -> Markup {
    let starts = plot::range_starts(&[truth, model], BARS);
    let width = starts.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1) as f64;
    let is_single = |start: u64| {
        [truth, model]
            .iter()
            .all(|side| side.above(start) == side.above(start.saturating_add(width as u64 - 1)))
    };
    let offset = if starts.iter().all(|&start| is_single(start)) { width / 2.0 } else { 0.5 };
    let [true_shares, model_shares] = [truth, model].map(|side| plot::shares(side, &starts));
    let largest = true_shares.iter().chain(&model_shares).copied().fold(0.0, f64::max);
    let x = Axis {
        values: (starts[0] as f64 - offset, starts[starts.len() - 1] as f64 + width - offset),
        pixels: (LEFT, RIGHT),
    };
    let y = Axis { values: (0.0, 1.05 * largest), pixels: (BOTTOM, TOP) };

    let (mut bars, mut line, mut dots) = (String::new(), String::new(), String::new());
    for ((&start, true_share), model_share) in starts.iter().zip(true_shares).zip(model_shares) {
        let (left, right) = (x.at(start as f64 - offset), x.at(start as f64 + width - offset));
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
    frame(
        ("share of runs", cost),
        x,
        y.ticks(0.0).map(|tick| (y.at(tick), percent(tick))).collect(),
        marks,
    )
}

/// The probability of exceeding each cost, on a log scale.
pub fn tails(cost: &str, truth: &Distribution, model: &Distribution, runs: u64) -> Markup {
    let lowest = -((runs as f64).log10().ceil() + DECADES_BEYOND);
    let first = truth.quantile(0.0).min(model.quantile(1e-4));
    let last = truth.quantile(1.0).max(model.quantile(1.0 - 10f64.powf(lowest)));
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
    let marks =
        html! { path.line.truth d=(staircase(truth)) {} path.line.model d=(staircase(model)) {} };
    let label = |tick: f64| if tick == 0.0 { "1".to_owned() } else { format!("1e{tick}") };
    frame(
        ("chance of exceeding it", cost),
        x,
        y.ticks(1.0).map(|tick| (y.at(tick), label(tick))).collect(),
        marks,
    )
}

fn frame(
    (title, cost): (&str, &str),
    x: Axis,
    levels: Vec<(f64, String)>,
    marks: Markup,
) -> Markup {
    let label =
        |tick: f64| if x.values.1 >= 1e7 { format!("{tick:.2e}") } else { count(tick as u64) };
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
            text x="2" y="11" { (title) }
            @for (y, label) in levels {
                path.grid d={ "M" (LEFT) " " (y) "H" (RIGHT) } {}
                text.end x=(LEFT - 5.0) y=(y + 4.0) { (label) }
            }
            @for tick in x.ticks(1.0).filter(|&tick| tick >= 0.0) {
                path.grid d={ "M" (x.at(tick)) " " (BOTTOM) "v4" } {}
                text.middle x=(x.at(tick)) y=(BOTTOM + 16.0) { (label(tick)) }
            }
            text.middle x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 4.0) { (cost) }
            (marks)
        }
    }
}
