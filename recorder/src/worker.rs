//! One worker: following a request, and noticing how it ends.

use crate::Workload;
use crate::collector::Collector;
use crate::grams::Grams;
use crate::patience::Patience;
use crate::process::{Process, Role, Shown};
use anyhow::{Result, ensure};
use p2vlmc_protocol::{self as protocol, Catalogue, Fault, Notice, Request, SharedMemory};
use p2vlmc_traces::{Limits, Outcome, ProbeId, Symbol, Symbols};
use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The longest wait between two looks at a worker.
const TICK: Duration = Duration::from_millis(20);

pub struct Worker {
    process: Process,
    pub symbols: Symbols,
    grams: Grams,
}

/// How a request ended. After any but the first, the worker is gone.
pub enum End {
    Finished,
    /// No run is left open, and another worker can go on from the next.
    Abandoned,
    CutOff(Outcome),
    Died(String),
    Faulted {
        fault: Fault,
        detail: String,
        /// Of the run, in the request.
        position: usize,
    },
    Cancelled,
}

impl Worker {
    pub fn start(workload: &Workload, shown: Shown) -> Result<(Self, Catalogue)> {
        let (process, catalogue) = Process::start(workload, Role::Records, shown)?;
        Ok((
            Self { process, symbols: Symbols::new(&catalogue), grams: Grams::default() },
            catalogue,
        ))
    }

    /// Has the worker do a request, whose first run is the collector's next.
    pub fn serve(
        &mut self,
        request: &Request,
        Limits { max_steps, timeout }: Limits,
        collector: &mut Collector,
        is_cancelled: &AtomicBool,
    ) -> Result<End> {
        let tick = (timeout / 8).clamp(Duration::from_millis(1), TICK);
        self.process.control.set_read_timeout(Some(tick))?;
        let (started_before, first_run) =
            (self.process.memory().runs_started(), collector.next_run());
        let latest_run = |memory: &SharedMemory| {
            (memory.runs_started() - started_before).checked_sub(1).map(|index| first_run + index)
        };
        // If the worker has gone, the next read says so.
        let _ = protocol::send(&self.process.control, request);

        let (mut watched, mut patience) = (None, Patience::default());
        let mut last_look = Instant::now();
        let is_cut_off = loop {
            let notice = Notice::receive(&self.process.control);
            patience.add(last_look.elapsed());
            last_look = Instant::now();
            if watched != latest_run(self.process.memory()) {
                (watched, patience) = (latest_run(self.process.memory()), Patience::default());
            }
            let is_late = watched.is_some() && patience.is_spent(timeout, self.process.id());
            if is_cancelled.load(Relaxed) {
                return Ok(End::Cancelled);
            }
            if self.process.memory().fault().is_some() {
                break false;
            }
            match notice {
                Ok(Notice { events, is_last }) => {
                    self.collect(events, collector, u64::MAX)?;
                    if collector.gives_up_on_worker() {
                        return Ok(End::Abandoned);
                    } else if is_last {
                        return Ok(End::Finished);
                    } else if !is_late {
                        let _ = Notice::acknowledge(&self.process.control);
                    }
                    // Until a run has been seen twice, the time to collect goes on earlier runs.
                    if patience.is_new() {
                        last_look = Instant::now();
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    // A child that the worker forked keeps the socket open after its death.
                    if self.process.has_ended()? {
                        break false;
                    } else if !patience.is_new()
                        && (self.has_passed(max_steps) || self.has_thread_passed_limit())
                    {
                        break true;
                    }
                }
                Err(_) => break false,
            }
            if is_late {
                break true;
            }
        };

        let cause = self.process.stop()?;
        // The run may have ended just before the kill. The one after it is not to blame.
        let run = if is_cut_off { watched } else { latest_run(self.process.memory()) };
        if let Some((fault, id)) = self.process.memory().fault() {
            let memory = self.process.memory();
            let position = memory.fault_run().saturating_sub(started_before + 1) as usize;
            let detail =
                if id == ProbeId::NONE { memory.fault_detail() } else { self.symbols.describe(id) };
            return Ok(End::Faulted {
                fault,
                detail,
                position: position.min(request.inputs.len() - 1),
            });
        }
        let Some(run) = run else {
            ensure!(started_before > 0, "a worker ended before its first run: {cause}");
            return Ok(End::Abandoned);
        };
        self.collect(usize::MAX, collector, run)?;
        collector.gives_up_on_worker();
        Ok(match collector.next_run() > run {
            true => End::Abandoned,
            false if self.has_thread_passed_limit() => End::CutOff(Outcome::OverLimit),
            false if is_cut_off => End::CutOff(Outcome::TimedOut),
            false => End::Died(cause),
        })
    }

    /// The length of the tape of each run in the last request.
    pub fn words_drawn(&self) -> &[AtomicU64] {
        self.process.memory().words_drawn()
    }

    /// Another thread's events reach us only at the end of their run, so the worker watches those itself.
    fn has_thread_passed_limit(&self) -> bool {
        self.process.memory().has_passed_limit().load(Relaxed)
    }

    /// Whether the current run is over the limit, though too slow to have filled the buffer.
    fn has_passed(&self, max_steps: u64) -> bool {
        let room = self.process.memory().events();
        let capacity = (room.end.addr() - room.start.addr()) / size_of::<ProbeId>();
        // SAFETY: it is inside the mapping. The worker may be writing, but only over zeros.
        let ids = (0..capacity).map(|index| unsafe { room.start.add(index).read_volatile() });
        let symbols = ids.take_while(|&id| id != ProbeId::NONE).map(self.symbols.translator());
        let count = |steps, symbol: Symbol| match symbol.outcome() {
            Some(_) => 0,
            None => steps + u64::from(symbol >= self.symbols.alphabet.first_step),
        };
        max_steps < capacity as u64 && symbols.fold(0, count) > max_steps
    }

    /// Passes on and clears `count` events, or with too large a count, those before the first zero.
    fn collect(&mut self, count: usize, collector: &mut Collector, last_run: u64) -> Result<()> {
        let room = self.process.memory().events();
        // SAFETY: both are inside the mapping, and the worker is waiting for us or is dead.
        let (events, values) = unsafe {
            let capacity = room.end.offset_from_unsigned(room.start);
            (std::slice::from_raw_parts_mut(room.start, capacity), &*self.process.memory().values())
        };
        let count = match count <= events.len() {
            true => count,
            false => events.iter().take_while(|&&id| id != ProbeId::NONE).count(),
        };
        collector.take((&self.symbols, &mut self.grams), &events[..count], values, last_run)?;
        events[..count].fill(ProbeId::NONE);
        Ok(())
    }
}
