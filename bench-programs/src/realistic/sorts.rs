//! Sorts of larger inputs, whose memory is a count that no short context can hold.

use crate::sorts::{insertion, quick};
use p2vlmc::prelude::*;

/// Returns the elements in order.
#[trace_locations]
pub fn merge_sort(v: &[i32]) -> Vec<i32> {
    if v.len() < 2 {
        return v.to_vec();
    }
    let (left, right) = v.split_at(v.len() / 2);
    let (left, right) = (merge_sort(left), merge_sort(right));
    let mut merged = Vec::with_capacity(v.len());
    let (mut i, mut j) = (0, 0);
    while i < left.len() && j < right.len() {
        cost!("comparisons", 1);
        if left[i] <= right[j] {
            merged.push(left[i]);
            i += 1;
        } else {
            merged.push(right[j]);
            j += 1;
        }
    }
    merged.extend(left[i..].iter().chain(&right[j..]));
    merged
}

fn numbers(rng: &mut RunRng, count: usize) -> Vec<i32> {
    observe!("n", count);
    rng.random_iter().take(count).collect()
}

#[workload]
fn insertion_sort_40(rng: &mut RunRng) {
    insertion(&mut numbers(rng, 40));
}

#[workload]
fn quick_sort_64(rng: &mut RunRng) {
    quick(&mut numbers(rng, 64));
}

#[workload]
fn quick_sort_1000(rng: &mut RunRng) {
    quick(&mut numbers(rng, 1000));
}

#[workload]
fn merge_sort_1000(rng: &mut RunRng) -> Vec<i32> {
    merge_sort(&numbers(rng, 1000))
}

#[test]
fn merge_sort_sorts() {
    assert_eq!(merge_sort(&[5, -1, 3, 3, 9, 0, 2]), [-1, 0, 2, 3, 3, 5, 9]);
}
