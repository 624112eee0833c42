//! Clock rates. A location claims a rate for a clock, and a clock with no claim runs at 1.

use super::Simulator;
use crate::error::{Fallible, Site, fail};
use crate::machine::Machine;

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
                let (clock, rate) = (machine.address(&claim.clock), machine.value(&claim.rate));
                if !rate.is_finite() {
                    machine.fail(claim.site, format_args!("the clock's rate is {rate}"));
                } else if rate != machine.clock_at(clock).slope && rates.claims[clock] > 0 {
                    rates.conflict = Some((claim.site, clock));
                } else {
                    machine.set_rate(clock, rate);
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
