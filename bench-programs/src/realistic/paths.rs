//! Dijkstra's search between two random cells of a grid with walls.

use p2vlmc::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The least total weight of the cells entered on the way. A weight of zero is a wall.
#[trace_locations]
pub fn shortest(weights: &[u32], side: usize, from: usize, to: usize) -> Option<u32> {
    let mut best = vec![u32::MAX; weights.len()];
    let mut frontier = BinaryHeap::from([Reverse((0, from))]);
    best[from] = 0;
    while let Some(Reverse((distance, cell))) = frontier.pop() {
        if cell == to {
            return Some(distance);
        }
        let (row, column) = (cell / side, cell % side);
        for (row, column) in [
            (row + 1, column),
            (row, column + 1),
            (row.wrapping_sub(1), column),
            (row, column.wrapping_sub(1)),
        ] {
            if row >= side || column >= side {
                continue;
            }
            let next = row * side + column;
            if weights[next] > 0 && distance + weights[next] < best[next] {
                cost!("pushes", 1);
                best[next] = distance + weights[next];
                frontier.push(Reverse((best[next], next)));
            }
        }
    }
    None
}

#[workload]
fn shortest_path(rng: &mut RunRng) -> Option<u32> {
    const SIDE: usize = 24;
    let weights: Vec<u32> = (0..SIDE * SIDE).map(|_| rng.random_range(0..5)).collect();
    shortest(&weights, SIDE, rng.random_range(0..weights.len()), rng.random_range(0..weights.len()))
}

#[test]
fn goes_around_walls() {
    let grid = [1, 0, 1, 2, 0, 1, 1, 3, 1];
    assert_eq!(shortest(&grid, 3, 0, 2), Some(9));
    assert_eq!(shortest(&grid, 3, 0, 4), None);
}
