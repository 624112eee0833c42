//! A step: the sender's edge, its receivers, and the branches after each.

use super::Simulator;
use super::agenda::choose;
use crate::code::{Address, Expr};
use crate::error::{Fallible, fail};
use crate::machine::EACH_STEP;
use crate::network::{Action, Edge, Haste, Location};
use rand::RngExt;

/// Up to this many receiving edges are scanned faster than they are searched.
const FEW_INPUTS: usize = 8;

impl<'a> Simulator<'a> {
    /// The process takes one of the edges that are enabled now, if there is any.
    #[inline]
    pub(super) fn take_turn(&mut self, process: usize) -> Fallible<()> {
        let now = self.machine.now;
        let chosen = match &self.options[process][..] {
            [only] => Some(only).filter(|only| only.1.contains(now)),
            options => {
                let mut enabled = options.iter().filter(|option| option.1.contains(now));
                enabled.nth(choose(enabled.clone().count().max(1), &mut self.machine.rng))
            }
        };
        match chosen {
            Some(&(edge, _)) => self.step(process, edge),
            None => {
                self.machine.readers.wake(process);
                Ok(())
            }
        }
    }

    /// When no committed process has an edge of its own, another may still send to one.
    #[cold]
    pub(super) fn step_to_committed(&mut self) -> Fallible<bool> {
        let (mut chosen, mut candidates) = (None, 0);
        for process in 0..self.locations.len() {
            for option in 0..self.options[process].len() {
                let (edge, span) = self.options[process][option];
                if !span.contains(self.machine.now) {
                    continue;
                }
                self.find_receivers(process, edge)?;
                if self
                    .receivers
                    .iter()
                    .any(|receiver| self.locations[receiver.0].haste == Haste::Committed)
                {
                    candidates += 1;
                    if choose(candidates, &mut self.machine.rng) == 0 {
                        chosen = Some((process, edge));
                    }
                }
            }
        }
        chosen.map_or(Ok(false), |(process, edge)| self.step(process, edge).map(|()| true))
    }

    #[inline(always)]
    fn step(&mut self, sender: usize, edge: &'a Edge) -> Fallible<()> {
        self.find_receivers(sender, edge)?;
        if self.machine.flow.is_on() {
            self.machine.end_flow();
        }
        let network = self.experiment.network;
        network.before_step.iter().try_for_each(|call| self.hook(call))?;
        self.follow(sender, edge)?;
        for index in 0..self.receivers.len() {
            let (receiver, edge) = self.receivers[index];
            self.follow(receiver, edge)?;
        }
        network.after_step.iter().try_for_each(|call| self.hook(call))?;
        self.machine.readers.note_write(EACH_STEP);
        self.steps += 1;
        Ok(())
    }

    #[cold]
    fn hook(&mut self, call: &Expr) -> Fallible<()> {
        self.machine.begin_update();
        self.machine.perform(call);
        self.machine.fault()
    }

    #[inline(always)]
    fn find_receivers(&mut self, sender: usize, edge: &Edge) -> Fallible<()> {
        self.receivers.clear();
        let Some(channel) = &edge.channel else { return Ok(()) };
        self.machine.begin_look();
        let channel = match edge.known_channel {
            Edge::COMPUTED => self.machine.address(channel) as Address,
            known => known,
        };
        self.check(sender)?;
        for &listener in &self.experiment.network.listeners[channel as usize] {
            let listener = listener as usize;
            if listener != sender && !self.locations[listener].inputs.is_empty() {
                self.offer(listener, channel)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn offer(&mut self, listener: usize, channel: Address) -> Fallible<()> {
        let (mut inputs, machine) = (&self.locations[listener].inputs[..], &mut self.machine);
        if inputs.len() > FEW_INPUTS && inputs[inputs.len() - 1].known_channel != Edge::COMPUTED {
            inputs = &inputs[inputs.partition_point(|edge| edge.known_channel < channel)..];
            inputs = &inputs[..inputs.partition_point(|edge| edge.known_channel == channel)];
        }
        let others = self.receivers.len();
        for edge in inputs {
            let receives = match (edge.known_channel, &edge.channel) {
                // The guard comes first, since it may be what keeps the index in range.
                (Edge::COMPUTED, Some(own)) => {
                    machine.meets(&edge.guard) && machine.value(own) == f64::from(channel)
                }
                (own, _) => {
                    own == channel && (edge.guard.clauses.is_empty() || machine.meets(&edge.guard))
                }
            };
            if receives {
                if self.receivers.len() > others {
                    machine.fail(
                        edge.site,
                        format_args!("two edges can receive this broadcast; only one may"),
                    );
                }
                self.receivers.push((listener, edge));
            }
        }
        self.check(listener)
    }

    /// Runs an edge's update and those of its branches, and moves the process.
    #[inline(always)]
    fn follow(&mut self, process: usize, mut edge: &'a Edge) -> Fallible<()> {
        let target = loop {
            self.machine.begin_update();
            for action in &edge.update {
                match *action {
                    Action::Set { cell, value } => self.machine.change(cell, value),
                    Action::Restart { clock, value } => self.machine.restart_clock(clock, value),
                    Action::Evaluate(ref expr) => self.machine.perform(expr),
                }
            }
            self.check(process)?;
            match &self.experiment.network.locations[edge.target] {
                branchpoint if branchpoint.is_branchpoint => {
                    edge =
                        self.branch(branchpoint).inspect_err(|_| self.suspect = Some(process))?;
                }
                location => break location,
            }
        };
        let source = std::mem::replace(&mut self.locations[process], target);
        self.machine.set(source.cell as usize, 0.0);
        self.machine.set(target.cell as usize, 1.0);
        self.committed += usize::from(target.haste == Haste::Committed);
        self.committed -= usize::from(source.haste == Haste::Committed);
        if !(source.is_passive && target.is_passive) {
            self.machine.readers.wake(process);
        }
        if self.rates.is_some() && !(source.clock_rates.is_empty() && target.clock_rates.is_empty())
        {
            self.machine.readers.wake(self.locations.len() + process);
        }
        Ok(())
    }

    fn branch(&mut self, Location { outputs, site, .. }: &'a Location) -> Fallible<&'a Edge> {
        let (machine, mut total) = (&mut self.machine, 0.0);
        machine.begin_look();
        // Branchpoints may lead to one another without end.
        machine.spend(20 * outputs.len() as u64, *site);
        self.weights.clear();
        for edge in outputs {
            let weight = if machine.meets(&edge.guard) { machine.value(&edge.weight) } else { 0.0 };
            if !(0.0..f64::INFINITY).contains(&weight) {
                machine.fail(edge.site, format_args!("the weight is {weight}"));
            }
            total += weight;
            self.weights.push(total);
        }
        machine.fault()?;
        let point = machine.rng.random::<f64>() * total;
        match outputs.get(self.weights.partition_point(|&sum| sum <= point)) {
            Some(edge) => Ok(edge),
            None => fail!(site, "the weights of the branches add up to {total}"),
        }
    }
}
