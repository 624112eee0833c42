//! Lays a network out in layers, parents above children (Sugiyama, Tagawa and Toda, 1981).
//!
//! An arc that passes a layer gets a narrow place in it, so that it runs between the boxes. Each
//! layer is then sorted and spaced by the mean position of its neighbours, down and up in turn.
//!
//! The crates `dagre`, `dugong`, `layout-rs` and `rust-sugiyama` are not used, because they draw
//! networks such as `alarm` and `andes` 1.5 to 4 times as wide, with no fewer crossings.

use p2vlmc_monitor::{Network, VariableId};

const SWEEPS: usize = 12;
const MIN_ALONE_IN_ROW: usize = 4;
const GAP: f64 = 14.0;
/// Past this many places, arcs run straight.
const MAX_PLACES: usize = 200_000;

/// A variable's box, or a bend in an arc.
pub struct Place {
    pub layer: usize,
    /// Of its centre.
    pub x: f64,
    pub width: f64,
    /// The places that it is joined to, above and below.
    joined: [Vec<usize>; 2],
}

pub struct Layout {
    /// The variables' come first.
    pub places: Vec<Place>,
    /// The places along each arc.
    pub arcs: Vec<Vec<usize>>,
}

impl Layout {
    /// For boxes of these widths. The leftmost edge is at zero.
    pub fn new(network: &Network, widths: impl Iterator<Item = f64>) -> Self {
        let place = |layer, width| Place { layer, x: 0.0, width, joined: Default::default() };
        let mut places: Vec<Place> =
            layers(network).into_iter().zip(widths).map(|(l, w)| place(l, w)).collect();
        let mut arcs = Vec::new();
        for (parent, child) in network.arcs() {
            let mut arc = vec![parent.index()];
            let passed = places[parent.index()].layer + 1..places[child.index()].layer;
            if places.len() + passed.len() <= MAX_PLACES {
                arc.extend(places.len()..places.len() + passed.len());
                places.extend(passed.map(|layer| place(layer, 0.0)));
            }
            arc.push(child.index());
            for pair in arc.windows(2) {
                places[pair[0]].joined[1].push(pair[1]);
                places[pair[1]].joined[0].push(pair[0]);
            }
            arcs.push(arc);
        }

        let mut rows = vec![Vec::new(); places.iter().map(|p| p.layer + 1).max().unwrap_or(0)];
        places.iter().enumerate().for_each(|(index, place)| rows[place.layer].push(index));
        for sweep in 0..=SWEEPS {
            // The last sweep heeds both sides.
            let sides = if sweep == SWEEPS { 0..2 } else { sweep % 2..sweep % 2 + 1 };
            rows.iter_mut().for_each(|row| arrange(row, &mut places, sides.clone()));
            rows.reverse();
        }
        let left = places.iter().map(|p| p.x - p.width / 2.0).fold(f64::INFINITY, f64::min);
        places.iter_mut().for_each(|place| place.x = (place.x - left).round());
        Self { places, arcs }
    }
}

/// Each variable is below its parents, and as close above its children as it can be.
fn layers(network: &Network) -> Vec<usize> {
    let mut layers = vec![0; network.variables().len()];
    for &id in network.parents_first() {
        let below = network[id].parents().iter().map(|parent| layers[parent.index()] + 1);
        layers[id.index()] = below.max().unwrap_or(0);
    }
    let mut lowest: Vec<Option<usize>> = vec![None; layers.len()];
    for &id in network.parents_first().iter().rev() {
        let layer = lowest[id.index()].unwrap_or(layers[id.index()]);
        layers[id.index()] = layer;
        for parent in network[id].parents() {
            let lowest = &mut lowest[parent.index()];
            *lowest = Some(lowest.map_or(layer - 1, |other| other.min(layer - 1)));
        }
    }
    // Variables without arcs go in rows at the bottom, or they would make one endless row.
    let is_alone =
        |id: &VariableId| network[*id].parents().is_empty() && lowest[id.index()].is_none();
    let alone: Vec<_> = network.ids().filter(is_alone).collect();
    let below = layers.iter().max().map_or(0, |&last| last + usize::from(last > 0));
    let in_row = alone.len().isqrt().max(MIN_ALONE_IN_ROW);
    alone.iter().enumerate().for_each(|(at, id)| layers[id.index()] = below + at / in_row);
    layers
}

/// Puts a row's places as near to their neighbours as they can be without touching.
fn arrange(row: &mut [usize], places: &mut [Place], sides: std::ops::Range<usize>) {
    for &index in row.iter() {
        let joined = places[index].joined[sides.clone()].concat();
        if !joined.is_empty() {
            places[index].x =
                joined.iter().map(|&other| places[other].x).sum::<f64>() / joined.len() as f64;
        }
    }
    row.sort_by(|&a, &b| places[a].x.total_cmp(&places[b].x));
    // Places that would touch move as one group: its size, and how far it is from a packed row.
    let (mut groups, mut packed, mut end) = (Vec::<(usize, f64)>::new(), Vec::new(), 0.0);
    for place in row.iter().map(|&index| &places[index]) {
        packed.push(end + place.width / 2.0);
        let (mut size, mut shift) = (1, place.x - end - place.width / 2.0);
        end += place.width + GAP;
        while let Some((more, theirs)) = groups.pop_if(|group| group.1 > shift) {
            shift = (shift * size as f64 + theirs * more as f64) / (size + more) as f64;
            size += more;
        }
        groups.push((size, shift));
    }
    let shifts = groups.into_iter().flat_map(|(size, shift)| std::iter::repeat_n(shift, size));
    row.iter().zip(packed).zip(shifts).for_each(|((&index, x), shift)| places[index].x = x + shift);
}
