//! Binary search in a hundred integers, for one that is there a fifth of the time.

use p2vlmc::prelude::*;

/// The index of `wanted` in a sorted slice.
#[trace_locations]
pub fn find(sorted: &[i32], wanted: i32) -> Option<usize> {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = low + (high - low) / 2;
        if sorted[middle] == wanted {
            return Some(middle);
        } else if sorted[middle] < wanted {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    None
}

#[workload]
fn binary_search(rng: &mut RunRng) -> Option<usize> {
    let mut sorted: [i32; 100] = rng.random();
    sorted.sort_unstable();
    let is_present = rng.random_bool(0.2);
    observe!("present", is_present);
    let wanted = match is_present {
        true => sorted[rng.random_range(0..sorted.len())],
        false => rng.random(),
    };
    find(&sorted, wanted)
}

#[test]
fn finds_what_is_there() {
    let found = [0, 1, 2, 5, 9, 10].map(|wanted| find(&[1, 3, 5, 9], wanted));
    assert_eq!(found, [None, Some(0), None, Some(2), Some(3), None]);
}
