//! Three sorts, each on nine random 32-bit integers.

use p2vlmc::prelude::*;

/// Makes every pass in full.
#[trace_locations]
pub fn bubble(v: &mut [i32]) {
    for pass in 1..v.len() {
        for j in 0..v.len() - pass {
            if v[j] > v[j + 1] {
                cost!("swaps", 1);
                v.swap(j, j + 1);
            }
        }
    }
}

/// Swaps once for each inversion.
#[trace_locations]
pub fn insertion(v: &mut [i32]) {
    for i in 1..v.len() {
        let mut j = i;
        while j > 0 && v[j - 1] > v[j] {
            cost!("swaps", 1);
            v.swap(j - 1, j);
            j -= 1;
        }
    }
}

/// Takes the last element as its pivot.
#[trace_locations]
pub fn quick(v: &mut [i32]) {
    if v.len() > 1 {
        let pivot = partition(v);
        quick(&mut v[..pivot]);
        quick(&mut v[pivot + 1..]);
    }
}

#[trace_locations]
fn partition(v: &mut [i32]) -> usize {
    let last = v.len() - 1;
    let mut smaller = 0;
    for j in 0..last {
        cost!("comparisons", 1);
        if v[j] <= v[last] {
            v.swap(smaller, j);
            smaller += 1;
        }
    }
    v.swap(smaller, last);
    smaller
}

#[workload]
fn bubble_sort(rng: &mut RunRng) {
    bubble(&mut rng.random::<[i32; 9]>());
}

#[workload]
fn insertion_sort(rng: &mut RunRng) {
    insertion(&mut rng.random::<[i32; 9]>());
}

#[workload]
fn quick_sort(rng: &mut RunRng) {
    quick(&mut rng.random::<[i32; 9]>());
}

#[test]
fn the_sorts_sort() {
    for (run, sort) in (0..300).zip([bubble, insertion, quick].into_iter().cycle()) {
        let mut v: [i32; 9] = RunRng::new(0, run).random();
        let mut expected = v;
        expected.sort_unstable();
        sort(&mut v);
        assert_eq!(v, expected);
    }
}
