//! Loops whose bounds are the input.

use p2vlmc::prelude::*;

/// Two loops in sequence. Once unwound, it has no memory at all.
#[trace_locations(first = 0..=30, second = 0..=30)]
pub fn double_loop(first: u32, second: u32) -> u32 {
    let mut sum = 0;
    for i in 0..first {
        sum += i;
    }
    for j in 0..second {
        sum += j;
    }
    sum
}

/// The inner bound is drawn once, so each pass of the inner loop foretells the next.
#[trace_locations(outer = 0..=20, inner = 0..=20)]
pub fn nested_loop(outer: u32, inner: u32) -> u32 {
    let mut sum = 0;
    for i in 0..outer {
        for j in 0..inner {
            sum += i * j;
        }
    }
    sum
}
