//! A client that retries over a lossy link. It has almost no memory, so a small model is right.

use p2vlmc::prelude::*;

/// Sends packets until the last, and gives up on one that is lost five times.
#[trace_locations]
pub fn transfer(
    mut is_last: impl FnMut() -> bool,
    mut is_lost: impl FnMut() -> bool,
) -> Result<u32, u32> {
    let mut sent = 0;
    loop {
        let mut losses = 0;
        while is_lost() {
            cost!("resent bytes", 1500);
            losses += 1;
            if losses == 5 {
                return Err(sent);
            }
        }
        sent += 1;
        if is_last() {
            return Ok(sent);
        }
    }
}

#[workload]
fn lossy_transfer(rng: &mut RunRng) -> Result<u32, u32> {
    let mut link = RunRng::new(rng.random(), 0);
    transfer(|| rng.random_bool(0.01), || link.random_bool(0.2))
}

#[test]
fn gives_up_on_a_dead_link() {
    assert_eq!((transfer(|| true, || false), transfer(|| true, || true)), (Ok(1), Err(0)));
}
