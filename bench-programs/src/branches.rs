//! The example that opens the paper.

use p2vlmc::prelude::*;

/// Two branches on one condition. `taken` is 0 or 2, but a first-order chain also allows 1.
#[trace_locations(x = 0..=1)]
pub fn correlated_branches(x: u8) -> u32 {
    let mut sum = 0;
    if x == 0 {
        cost!("taken", 1);
        sum += 1;
    } else {
        sum += 2;
    }
    if x == 0 {
        cost!("taken", 1);
        sum += 10;
    } else {
        sum += 20;
    }
    sum
}
