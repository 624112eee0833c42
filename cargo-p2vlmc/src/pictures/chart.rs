//! The axes and frame of an SVG chart.

use maud::{Markup, html};

pub const WIDTH: f64 = 400.0;
pub const HEIGHT: f64 = 230.0;
pub const LEFT: f64 = 52.0;
pub const RIGHT: f64 = WIDTH - 14.0;
pub const TOP: f64 = 22.0;
pub const BOTTOM: f64 = HEIGHT - 36.0;

/// Maps a range of values onto the frame.
#[derive(Clone, Copy)]
pub struct Axis {
    pub values: (f64, f64),
    pub pixels: (f64, f64),
}

impl Axis {
    pub fn at(self, value: f64) -> f64 {
        let share = ((value - self.values.0) / (self.values.1 - self.values.0)).clamp(0.0, 1.0);
        (10.0 * (self.pixels.0 + share * (self.pixels.1 - self.pixels.0))).round() / 10.0
    }

    /// A few round values, no closer than `least`.
    pub fn ticks(self, least: f64) -> impl Iterator<Item = f64> {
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

/// Puts marks in a frame. `ticks` run along the bottom and `levels` up the side, each with its label.
pub fn frame(
    (title, across): (&str, &str),
    ticks: Vec<(f64, String)>,
    levels: Vec<(f64, String)>,
    marks: Markup,
) -> Markup {
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
            text x="2" y="11" { (title) }
            @for (y, label) in levels {
                path.grid d={ "M" (LEFT) " " (y) "H" (RIGHT) } {}
                text.end x=(LEFT - 5.0) y=(y + 4.0) { (label) }
            }
            @for (x, label) in ticks {
                path.grid d={ "M" (x) " " (BOTTOM) "v4" } {}
                text.middle x=(x) y=(BOTTOM + 16.0) { (label) }
            }
            text.middle x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 4.0) { (across) }
            (marks)
        }
    }
}
