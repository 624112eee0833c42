//! What is said of a run that cannot go on.

use super::Simulator;
use super::agenda::Queue;
use crate::error::{Error, Fallible, Fault, fail};
use crate::limits;
use crate::network::{Haste, Location};

impl Simulator<'_> {
    #[cold]
    pub fn explain(&mut self, fault: Fault, run: u64) -> Error {
        let mut error = self.experiment.sources.explain(fault);
        let process = self.suspect.take().map(|process| {
            format!(", in process `{}`", self.experiment.network.processes[process].name)
        });
        error.message +=
            &format!(" (at time {}{})", self.machine.now as f32, process.unwrap_or_default());
        Error { run: Some(run), ..error }
    }

    #[cold]
    pub(super) fn give_up(&mut self, process: usize, is_zeno: bool) -> Fallible<()> {
        let (site, limit) = (self.locations[process].site, self.experiment.max_steps);
        self.suspect = Some(process);
        if !is_zeno {
            fail!(site, "the run has not reached its bound within the limit of {limit} steps");
        }
        fail!(
            site,
            "a Zeno run: it passes the limit of {} steps in which no time passes",
            limits::STEPS_PER_INSTANT
        )
    }

    #[cold]
    pub(super) fn timelock(&mut self) -> Fallible<()> {
        let stuck = self.agenda.queue(Queue::Stuck).iter().map(|&process| process as usize);
        let is_committed = |process: usize| self.locations[process].haste == Haste::Committed;
        let process = stuck.min_by_key(|&process| (!is_committed(process), process)).unwrap_or(0);
        let Location { name, haste, invariant, site, .. } = self.locations[process];
        self.suspect = Some(process);
        match haste {
            _ if !self.options[process].is_empty() => {
                fail!(
                    site,
                    "`{name}` has an edge to take, but no bound in its invariant and no exponential rate"
                )
            }
            Haste::None => fail!(
                invariant.site,
                "a timelock: the invariant of `{name}` runs out, and no edge is enabled"
            ),
            _ => fail!(site, "a timelock: no time may pass in `{name}`, and no edge is enabled"),
        }
    }
}
