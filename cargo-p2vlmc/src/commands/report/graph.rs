//! Control-flow graphs as SVG: blocks in source order, jumps ahead on the right and back on the left.

use crate::console::{percent, real, short};
use crate::words::lines::way;
use maud::{Markup, html};
use p2vlmc_analysis::source::Source;
use p2vlmc_learner::{EXIT, Profile};
use p2vlmc_traces::Symbol;

const ROW: f64 = 42.0;
const BOX_HEIGHT: f64 = 22.0;
const BOX_WIDTH: f64 = 400.0;
const LANE: f64 = 12.0;
const LABEL: f64 = 52.0;
/// A larger function shows its most visited blocks, each with its likeliest edges.
const MAX_BLOCKS: usize = 60;
const MAX_EDGES: usize = 6;

/// The graphs of the hottest functions.
pub fn graphs(source: &Source<'_>, profile: &Profile, mut blocks_left: usize) -> Markup {
    let steps =
        |symbols: &[Symbol]| symbols.iter().map(|&symbol| profile.visits(symbol)).sum::<f64>();
    let mut functions = source.graphs();
    functions.retain(|(_, symbols)| steps(symbols) > 0.0);
    functions.sort_by(|a, b| steps(&b.1).total_cmp(&steps(&a.1)));
    let mut shown = Vec::new();
    for (function, symbols) in &functions {
        let mut blocks = symbols.clone();
        blocks.sort_by(|&a, &b| profile.visits(b).total_cmp(&profile.visits(a)));
        blocks.truncate(MAX_BLOCKS);
        blocks.sort_unstable();
        shown.push((
            function.map_or("the symbols", |function| function.short_name()),
            symbols.len(),
            draw(source, profile, &blocks),
        ));
        blocks_left = blocks_left.saturating_sub(blocks.len());
        if blocks_left == 0 {
            break;
        }
    }
    html! {
        @for (rank, (name, blocks, drawing)) in shown.iter().enumerate() {
            details open[rank < 2] {
                summary { code { (short(name)) } @if *blocks > MAX_BLOCKS { ": the " (MAX_BLOCKS) " most visited of " (blocks) } }
                (drawing)
            }
        }
        @if shown.len() < functions.len() { p.note { "Only the hottest functions are shown; `export --format cfg` has all." } }
    }
}

struct Edge {
    from: usize,
    to: usize,
    probability: f64,
}

fn draw(source: &Source<'_>, profile: &Profile, blocks: &[Symbol]) -> Markup {
    let row_of = |symbol: Symbol| {
        if symbol == EXIT { Some(blocks.len()) } else { blocks.binary_search(&symbol).ok() }
    };
    let mut edges = Vec::new();
    for (from, &block) in blocks.iter().enumerate() {
        let mut own: Vec<_> = source.edges(profile, block).into_iter().collect();
        own.sort_by(|a, b| b.1.total_cmp(&a.1));
        let own = own
            .into_iter()
            .filter_map(|(to, probability)| Some(Edge { from, to: row_of(to)?, probability }));
        edges.extend(own.take(MAX_EDGES));
    }
    edges.sort_by_key(|edge| edge.from.abs_diff(edge.to));
    let (straight, around): (Vec<&Edge>, Vec<&Edge>) =
        edges.iter().partition(|edge| edge.to == edge.from + 1);
    let (ahead, back): (Vec<&Edge>, Vec<&Edge>) =
        around.into_iter().partition(|edge| edge.to > edge.from);
    let (ahead, back) = (in_lanes(ahead), in_lanes(back));
    let reach = |side: &[(&Edge, usize)]| {
        LABEL + LANE * side.iter().map(|edge| edge.1 + 2).max().unwrap_or(0) as f64
    };
    let (left, width) = (reach(&back), reach(&back) + BOX_WIDTH + reach(&ahead));
    let (top, centre) = (|row: usize| 2.0 + ROW * row as f64, left + BOX_WIDTH / 2.0);
    let height = top(blocks.len()) + BOX_HEIGHT + 2.0;
    let class = |edge: &Edge| if edge.probability == 0.0 { "edge unseen" } else { "edge" };
    let label = |edge: &Edge| {
        if edge.probability == 1.0 { String::new() } else { percent(edge.probability) }
    };

    let around = |side: &[(&Edge, usize)], x: f64, outwards: f64| {
        html! {
            @for (index, &(edge, lane)) in side.iter().enumerate() {
                // Edges that leave one block on one side are spread, so that each label can be read.
                @let rank = side[..index].iter().filter(|other| other.0.from == edge.from).count() as f64;
                @let (start, end) = (top(edge.from) + BOX_HEIGHT - 4.0 + 11.0 * rank.min(2.0), top(edge.to) + 3.0);
                @let turn = x + outwards * (LABEL + LANE * lane as f64);
                path class=(class(edge)) d={
                    "M" (x) " " (top(edge.from) + BOX_HEIGHT - 4.0) "L" (x + outwards * 6.0) " " (start) "H" (turn) "V" (end) "H" (x)
                    "m" (outwards * 6.0) " -3L" (x) " " (end) "l" (outwards * 6.0) " 3"
                } {}
                @if rank <= 2.0 { text.middle x=(x + outwards * LABEL / 2.0) y=(start - 2.0) { (label(edge)) } }
            }
        }
    };
    html! {
        svg.graph viewBox={ "0 0 " (width) " " (height) } width=(width) {
            @for (row, &block) in blocks.iter().enumerate() {
                @let text = source.position(block).map_or("", |position| source.text(position).trim());
                rect x=(left) y=(top(row)) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="4" {}
                text.code x=(left + 6.0) y=(top(row) + 15.0) { (format!("{:.48}", format!("{}  {text}", way(source, block)))) }
                text.end x=(left + BOX_WIDTH - 6.0) y=(top(row) + 15.0) { (real(profile.visits(block))) "×" }
            }
            rect x=(left) y=(top(blocks.len())) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="11" {}
            text.middle x=(centre) y=(top(blocks.len()) + 15.0) { "end" }
            @for edge in straight {
                path class=(class(edge)) d={ "M" (centre) " " (top(edge.from) + BOX_HEIGHT) "V" (top(edge.to)) "m-3 -6l3 6l3 -6" } {}
                text x=(centre + 8.0) y=(top(edge.to) - 6.0) { (label(edge)) }
            }
            (around(&ahead, left + BOX_WIDTH, 1.0))
            (around(&back, left, -1.0))
        }
    }
}

/// Gives each edge, shortest first, the innermost lane in which it meets no edge to another block.
fn in_lanes(edges: Vec<&Edge>) -> Vec<(&Edge, usize)> {
    let mut placed: Vec<(&Edge, usize)> = Vec::new();
    for edge in edges {
        let meets = |other: &Edge| {
            other.to != edge.to
                && other.from.min(other.to) <= edge.from.max(edge.to)
                && edge.from.min(edge.to) <= other.from.max(other.to)
        };
        let is_free = |&lane: &usize| !placed.iter().any(|other| other.1 == lane && meets(other.0));
        placed.push((edge, (0..).find(is_free).unwrap_or(0)));
    }
    placed
}
