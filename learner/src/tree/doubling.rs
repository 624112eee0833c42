//! Sorts the histories in the trie itself, for long runs that share most of their text.
//!
//! This is prefix doubling (Manber and Myers, 1993) with ancestors in place of positions.

use super::prefixes::{Occurrence, Prefixes};

/// A prefix in the round for some length.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The order of that many of its last locations.
    rank: u32,
    /// The prefix before those.
    above: u32,
}

/// The occurrences by their history, each with how much of it the one before shares.
pub fn sort(prefixes: &Prefixes<'_>) -> impl Iterator<Item = (Occurrence, u32)> {
    // The empty prefix comes first, and is above itself.
    let (mut nodes, mut branch, mut occurrences) = (vec![Node::default()], vec![0], Vec::new());
    prefixes.for_each(|occurrence, depth| {
        branch.truncate(depth as usize + 1);
        let above = branch[depth as usize];
        occurrences.extend((depth > 0).then_some((occurrence, above, depth)));
        branch.push(nodes.len() as u32);
        nodes.push(Node { rank: occurrence.next.get() + 1, above });
    });
    let rounds = double(nodes);
    let last = &rounds[rounds.len() - 1];
    occurrences.sort_by_cached_key(|&(_, history, _)| last[history as usize].rank);

    let mut previous = 0;
    occurrences.into_iter().map(move |(occurrence, history, depth)| {
        let mut pair = [std::mem::replace(&mut previous, history), history];
        let mut shared = 0u64;
        for (round, nodes) in rounds.iter().enumerate().rev() {
            let [a, b] = pair.map(|node| nodes[node as usize]);
            if a.rank == b.rank {
                (pair, shared) = ([a.above, b.above], shared + (1 << round));
            }
        }
        (occurrence, shared.min(depth.into()) as u32)
    })
}

/// The rounds for the lengths 1, 2, 4 and so on, until one reaches every start.
fn double(first: Vec<Node>) -> Vec<Vec<Node>> {
    let mut order: Vec<(u64, u32)> = (0..first.len() as u32).map(|node| (0, node)).collect();
    let next_round = |nodes: &Vec<Node>| {
        nodes.iter().find(|node| node.above > 0)?;
        let halves = |node: u32| (nodes[node as usize], nodes[nodes[node as usize].above as usize]);
        for (key, node) in &mut order {
            let (recent, older) = halves(*node);
            *key = u64::from(recent.rank) << 32 | u64::from(older.rank);
        }
        // A stable sort finds the runs that the round before has left.
        order.sort_by_key(|entry| entry.0);
        let mut next = vec![Node::default(); nodes.len()];
        for (rank, same) in (0..).zip(order.chunk_by(|a, b| a.0 == b.0)) {
            for &(_, node) in same {
                next[node as usize] = Node { rank, above: halves(node).1.above };
            }
        }
        Some(next)
    };
    std::iter::successors(Some(first), next_round).collect()
}
