//! Takes arcs away until exact inference fits in memory.

use super::climb::Rules;
use super::graph::Graph;
use crate::infer::Plan;
use crate::{Error, Result};

/// How many of the arcs that had to go are tried again, one by one.
const SECOND_CHANCES: usize = 64;

/// The bytes that inference needs, unless that or the network's size passes its limit.
///
/// `places` gives each variable's place in the network, since the plan depends on that order.
pub fn memory(graph: &Graph, places: &[usize], limit: u64) -> Option<u64> {
    let (mut sizes, mut parents) = (vec![0; places.len()], vec![Vec::new(); places.len()]);
    for (child, &place) in places.iter().enumerate() {
        sizes[place] = graph.data.states(child);
        parents[place] = graph.parents(child).iter().map(|&parent| places[parent]).collect();
    }
    let cells = |child: usize| parents[child].iter().fold(sizes[child], |n, &p| n * sizes[p]);
    let is_small = (0..places.len()).map(cells).sum::<usize>() <= crate::MAX_PROBABILITIES;
    is_small.then(|| Plan::new(&sizes, &parents, limit).ok().as_ref().map(Plan::memory))?
}

/// Removes the arcs that gain least, and returns how many.
pub fn thin(graph: &mut Graph, rules: &Rules, places: &[usize], limit: u64) -> Result<usize> {
    let fits = |graph: &Graph| memory(graph, places, limit).is_some();
    if fits(graph) {
        return Ok(0);
    }
    let arcs = weakest_first(graph, rules);
    let mut removed = 0;
    let mut remove_first = |graph: &mut Graph, count: usize| {
        let between = &arcs[removed.min(count)..removed.max(count)];
        between.iter().for_each(|&(parent, child)| graph.toggle(parent, child));
        removed = count;
    };
    let (mut too_few, mut enough) = (0, arcs.len());
    remove_first(graph, enough);
    if !fits(graph) {
        return Err(Error::TooDense { limit });
    }
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        remove_first(graph, middle);
        if fits(graph) { enough = middle } else { too_few = middle }
    }
    remove_first(graph, enough);

    let mut gone = enough;
    for &(parent, child) in arcs[..enough].iter().rev().take(SECOND_CHANCES) {
        graph.toggle(parent, child);
        if fits(graph) { gone -= 1 } else { graph.toggle(parent, child) }
    }
    Ok(gone)
}

/// The arcs that may go. A variable's last parent comes after all the others, since a forest of such
/// arcs always fits.
fn weakest_first(graph: &mut Graph, rules: &Rules) -> Vec<(usize, usize)> {
    let mut arcs = Vec::new();
    graph.commit();
    for child in 0..graph.data.len() {
        let mut free = graph.parents(child).to_vec();
        free.retain(|&parent| !rules.required.contains(&(parent, child)));
        while let Some(at) = (0..free.len()).max_by_key(|&at| graph.gain(free[at], child)) {
            let parent = free.remove(at);
            arcs.push((
                graph.parents(child).len() == 1,
                -graph.gain(parent, child),
                (parent, child),
            ));
            graph.toggle(parent, child);
        }
    }
    graph.roll_back();
    arcs.sort_unstable();
    arcs.into_iter().map(|(_, _, arc)| arc).collect()
}
