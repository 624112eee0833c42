//! Clock rates. A location claims a rate for a clock, and a clock with no claim runs at 1.

use super::Simulator;
use crate::error::{Fallible, Site, fail};
use crate::machine::{EACH_STEP, Machine};
use crate::network::ClockRate;

pub struct Rates {
    /// The clocks that each process has a claim on.
    claimed: Vec<Vec<usize>>,
    /// The number of claims, by a clock's address.
    claims: Vec<u32>,
    released: Vec<usize>,
    /// Two claims that disagree. That does no harm until time passes.
    conflict: Option<(Site, usize)>,
}

impl Rates {
    pub fn new(processes: usize, cells: usize) -> Self {
        Self {
            claimed: vec![Vec::new(); processes],
            claims: vec![0; cells],
            released: Vec::new(),
            conflict: None,
        }
    }

    /// Has every process claim afresh.
    pub fn restart(&mut self, machine: &mut Machine) {
        let processes = self.claimed.len();
        (processes..2 * processes).for_each(|reader| machine.readers.wake(reader));
        self.conflict = None;
    }

    pub fn agree(&self, machine: &Machine) -> Fallible<()> {
        let Some((site, clock)) = self.conflict else { return Ok(()) };
        fail!(
            site,
            "the clock `{}` is given two different rates at once",
            machine.variable(clock as u32).0
        )
    }
}

/// Gives a clock its rate, unless that goes against the claim that it already has.
fn make_claim(machine: &mut Machine, claim: &ClockRate, clock: usize, is_claimed: bool) -> bool {
    let slope = machine.clock_at(clock).slope;
    if let Some(equation) = claim.equation {
        // Each step ends the flow, so the claim must then be made again.
        machine.read(EACH_STEP);
        let agrees = !is_claimed || slope.is_nan();
        if agrees {
            machine.drive(clock, equation);
        }
        return agrees;
    }
    let rate = machine.value(&claim.rate);
    let agrees = !is_claimed || rate == slope;
    if !rate.is_finite() {
        machine.fail(claim.site, format_args!("the clock's rate is {rate}"));
    } else if agrees {
        machine.set_rate(clock, rate);
    }
    agrees
}

impl Simulator<'_> {
    #[inline]
    pub(super) fn update_rates(&mut self) -> Fallible<()> {
        if self.rates.is_some() { self.renew_claims() } else { Ok(()) }
    }

    /// All old claims go before any new one is made, so that a broadcast can hand a clock over.
    #[inline(never)]
    fn renew_claims(&mut self) -> Fallible<()> {
        let (Some(rates), machine) = (&mut self.rates, &mut self.machine) else { return Ok(()) };
        if rates.conflict.is_some() {
            machine.end_flow();
            rates.restart(machine);
        }
        let (processes, woken) = (self.locations.len(), machine.readers.woken.len());
        let claimant = |machine: &Machine, index: usize| {
            (machine.readers.woken[index] as usize)
                .checked_sub(processes)
                .filter(|&process| process < processes)
        };
        for process in (0..woken).filter_map(|index| claimant(machine, index)) {
            rates.claimed[process].iter().for_each(|&clock| rates.claims[clock] -= 1);
            rates.released.append(&mut rates.claimed[process]);
        }
        for index in 0..woken {
            let Some(process) = claimant(machine, index) else { continue };
            machine.begin_watch(processes + process);
            for claim in &self.locations[process].clock_rates {
                if machine.holds(&claim.unless) {
                    continue;
                }
                let clock = machine.address(&claim.clock);
                if !make_claim(machine, claim, clock, rates.claims[clock] > 0) {
                    rates.conflict = Some((claim.site, clock));
                }
                rates.claims[clock] += 1;
                rates.claimed[process].push(clock);
            }
            // A process leaves no tickets at its own clocks.
            if !self.locations[process].is_passive {
                machine.readers.wake(process);
            }
            machine.fault().inspect_err(|_| self.suspect = Some(process))?;
        }
        for clock in rates.released.drain(..).filter(|&clock| rates.claims[clock] == 0) {
            machine.set_rate(clock, 1.0);
        }
        Ok(())
    }
}
