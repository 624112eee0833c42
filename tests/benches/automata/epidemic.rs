//! `epidemic.xml` as one would write it by hand, with the integrator and the tolerance that the simulator uses.

use ivp::dense::StepInterpolant;
use ivp::ivp::FirstOrderSystem;
use ivp::methods::DOPRI5;
use ivp::solout::{ControlFlag, SolOut};
use p2vlmc::prelude::*;

struct Disease {
    contacts: f64,
}

impl FirstOrderSystem for Disease {
    fn derivative(&self, _: f64, shares: &[f64], rates: &mut [f64]) {
        let (well, ill) = (shares[0], shares[1]);
        rates[0] = -self.contacts * well * ill;
        rates[1] = (self.contacts * well - 0.1) * ill;
    }
}

/// Keeps the last state, and stops where the share of the ill reaches a level.
struct Watcher {
    level: f64,
    time: f64,
    shares: [f64; 2],
}

impl SolOut for Watcher {
    fn solout(
        &mut self,
        mut before: f64,
        time: &mut f64,
        shares: &mut [f64],
        piece: Option<&StepInterpolant>,
    ) -> ControlFlag {
        self.time = *time;
        self.shares.copy_from_slice(shares);
        let Some(piece) = piece.filter(|_| shares[1] >= self.level) else {
            return ControlFlag::Continue;
        };
        for _ in 0..40 {
            let middle = before.midpoint(self.time);
            piece.interpolate(middle, &mut self.shares);
            *(if self.shares[1] < self.level { &mut before } else { &mut self.time }) = middle;
        }
        ControlFlag::Interrupt
    }
}

impl Watcher {
    fn run(&mut self, contacts: f64, until: f64) {
        let (from, shares) = (self.time, self.shares);
        DOPRI5::default()
            .solve(
                &Disease { contacts },
                from,
                &shares,
                until,
                1e-10.into(),
                1e-14.into(),
                Some(self),
            )
            .unwrap();
    }
}

/// The share that has not been ill after 150 days.
pub fn still_well(rng: &mut RunRng) -> f64 {
    let contacts = rng.random_range(0.25..0.5);
    let mut watcher = Watcher { level: 0.05, time: 0.0, shares: [0.999, 0.001] };
    watcher.run(contacts, 150.0);
    watcher.level = f64::INFINITY;
    watcher.run(contacts, watcher.time + rng.random_range(0.0..7.0));
    watcher.run(contacts / 2.0, 150.0);
    watcher.shares[0]
}
