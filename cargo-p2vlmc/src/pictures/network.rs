//! A picture of a network, as SVG or for Graphviz.

use super::graphviz::dot_string;
use super::layers::{Layout, Place};
use crate::console::counted;
use maud::{Markup, html};
use p2vlmc_monitor::{Network, Variable};
use unicode_width::UnicodeWidthStr;

const BOX_HEIGHT: f64 = 24.0;
const LAYER: f64 = 72.0;
const MARGIN: f64 = 8.0;
/// Of the monospaced font, at size 12.
const CHARACTER: f64 = 7.3;
const MAX_LABEL: usize = 44;
const ARROW: f64 = 7.0;

/// A file of its own.
pub fn svg_file(network: &Network) -> String {
    svg(network, true).into_string() + "\n"
}

/// As a file's root, or as an element of a page, whose colours it then takes.
pub fn svg(network: &Network, is_file: bool) -> Markup {
    let namespace = is_file.then_some("http://www.w3.org/2000/svg");
    let labels: Vec<String> = network.variables().iter().map(label).collect();
    let widths =
        labels.iter().map(|label| 2.0 * (label.width() as f64 * CHARACTER / 2.0 + 8.0).ceil());
    let Layout { places, arcs } = Layout::new(network, widths);
    let width = places.iter().map(|p| p.x + p.width / 2.0).fold(0.0, f64::max) + 2.0 * MARGIN;
    let height = places.iter().map(top).fold(0.0, f64::max) + BOX_HEIGHT + 2.0 * MARGIN;
    html! {
        svg.network xmlns=[namespace] viewBox={ (-MARGIN) " " (-MARGIN) " " (width) " " (height) } width=(width) height=[is_file.then_some(height)] {
            @if is_file {
                rect x=(-MARGIN) y=(-MARGIN) width=(width) height=(height) fill="white" {}
            }
            g fill="none" stroke="currentColor" opacity="0.65" {
                @for arc in &arcs { path d=(path(arc, &places)) {} }
            }
            g font-family="monospace" font-size="12" text-anchor="middle" fill="currentColor" {
                @for ((variable, label), place) in network.variables().iter().zip(&labels).zip(&places) {
                    g {
                        title { (printable(variable.name())) ": " (counted(variable.states().len() as u64, "state")) }
                        rect x=(place.x - place.width / 2.0) y=(top(place)) width=(place.width) height=(BOX_HEIGHT)
                            rx=(if variable.bins().is_some() { 3 } else { 12 }) fill="#48d" fill-opacity="0.14" stroke="#48d" {}
                        text x=(place.x) y=(top(place) + 16.0) { (label) }
                    }
                }
            }
        }
    }
}

fn top(place: &Place) -> f64 {
    place.layer as f64 * LAYER
}

/// An arc, and its arrow.
fn path(arc: &[usize], places: &[Place]) -> String {
    // An arc meets a box on the side that it comes from, so that arrows do not pile up.
    let meeting = |place: &Place, other: &Place| {
        let reach = (place.width / 2.0 - 12.0).max(0.0);
        (place.x + reach * ((other.x - place.x) / 160.0).tanh()).round()
    };
    let mut path = String::new();
    for (step, pair) in arc.windows(2).enumerate() {
        let (from, to) = (&places[pair[0]], &places[pair[1]]);
        let (x, y) = (meeting(from, to), top(from) + BOX_HEIGHT);
        let (end_x, end_y) = (meeting(to, from), top(to) - ARROW);
        let (start, middle) = (if step == 0 { 'M' } else { 'L' }, y.midpoint(end_y));
        path += &format!("{start}{x} {y}C{x} {middle} {end_x} {middle} {end_x} {end_y}v{ARROW}");
    }
    path + "m-3 -6l3 6l3 -6"
}

/// XML has no way to write control characters.
fn printable(name: &str) -> String {
    name.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// A long name loses its paths' folders first, and then its middle. Its end often has a line number.
fn label(variable: &Variable) -> String {
    let mut name = printable(variable.name());
    if name.chars().count() > MAX_LABEL {
        let without_folders = |word: &str| word.rsplit('/').next().unwrap_or(word).to_owned();
        name = name.split_inclusive([' ', '(']).map(without_folders).collect();
    }
    let starts: Vec<usize> = name.char_indices().map(|(at, _)| at).collect();
    if starts.len() > MAX_LABEL {
        name.replace_range(starts[MAX_LABEL / 2]..starts[starts.len() - MAX_LABEL / 2], "…");
    }
    name
}

/// For Graphviz.
pub fn dot(network: &Network) -> String {
    let nodes =
        network.variables().iter().enumerate().map(|(index, variable)| {
            format!("  v{index} [label={}];\n", dot_string(variable.name()))
        });
    let arcs = network
        .arcs()
        .map(|(parent, child)| format!("  v{} -> v{};\n", parent.index(), child.index()));
    let lines: String = nodes.chain(arcs).collect();
    format!("digraph network {{\n  node [shape=box, style=rounded];\n{lines}}}\n")
}
