//! A route service that gives up early on requests that will miss their budget. In this folder:
//!
//! ```sh
//! cargo p2vlmc sample --runs 20000
//! cargo p2vlmc properties -o routes.csv
//! cargo p2vlmc net learn routes.csv -o routes.json
//! cargo run --release
//! ```

use p2vlmc::forecast::{Forecaster, Outlook};
use p2vlmc::prelude::*;
use std::cell::Cell;
use std::collections::VecDeque;

const SIDE: usize = 64;
const BUDGET: u64 = 10_000;
const REQUESTS: u64 = 2_000;

struct Request {
    is_wall: Vec<bool>,
    from: usize,
    to: usize,
}

impl Request {
    fn random(rng: &mut RunRng) -> Self {
        let walls = rng.random_range(0.0..0.3);
        let mut is_wall: Vec<bool> = (0..SIDE * SIDE).map(|_| rng.random_bool(walls)).collect();
        // Most trips are local.
        let (from, reach) =
            (rng.random_range(0..SIDE * SIDE), if rng.random_bool(0.7) { 8 } else { SIDE });
        let mut near =
            |at: usize| rng.random_range(at.saturating_sub(reach)..(at + reach).min(SIDE));
        let to = near(from / SIDE) * SIDE + near(from % SIDE);
        is_wall[to] = false;
        Self { is_wall, from, to }
    }
}

/// The length of the shortest route, if there is one and nobody has said to stop.
#[trace_locations]
fn route(&Request { ref is_wall, from, to }: &Request, stop: &Cell<bool>) -> Option<usize> {
    observe!("distance", (from / SIDE).abs_diff(to / SIDE) + (from % SIDE).abs_diff(to % SIDE));
    let (mut is_closed, mut queue) = (is_wall.clone(), VecDeque::from([(from, 0)]));
    while let Some((cell, length)) = queue.pop_front() {
        if cell == to || stop.get() {
            return (cell == to).then_some(length);
        }
        let (row, column) = (cell / SIDE, cell % SIDE);
        let (up, left) = (row.wrapping_sub(1), column.wrapping_sub(1));
        for (row, column) in [(up, column), (row + 1, column), (row, left), (row, column + 1)] {
            if row < SIDE && column < SIDE && !is_closed[row * SIDE + column] {
                is_closed[row * SIDE + column] = true;
                queue.push_back((row * SIDE + column, length + 1));
            }
        }
    }
    None
}

#[workload]
fn routes(rng: &mut RunRng) -> Option<usize> {
    route(&Request::random(rng), &Cell::new(false))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut forecaster = Forecaster::load("routes.json").map_err(|error| error.to_string())?;
    for (policy, is_early) in [("at the budget", false), ("when a miss is 90% likely", true)] {
        let (mut answered, mut steps, mut wasted) = (0, 0, 0);
        for number in 0..REQUESTS {
            let (request, stop) =
                (Request::random(&mut RunRng::new(2027, number)), Cell::new(false));
            let give_up = |_: &Outlook| stop.set(true);
            let mut call = match is_early {
                true => forecaster.start().alert(BUDGET, 0.9, give_up),
                false => forecaster.start().every(BUDGET, give_up),
            };
            call.run(|| route(&request, &stop))?;

            let spent = call.spent();
            answered += u64::from(!stop.get());
            wasted += if stop.get() { spent } else { 0 };
            steps += spent;
        }
        println!(
            "giving up {policy}: {answered} of {REQUESTS} answered in {steps} steps, {wasted} of them wasted"
        );
    }
    Ok(())
}
