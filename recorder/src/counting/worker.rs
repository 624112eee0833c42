//! One worker of the build with no probes: its children, and the code that is translated for them.

use super::stacks::{Site, Tree};
use crate::Workload;
use crate::patience::Patience;
use crate::process::{Process, Role, Shown, cause};
use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;
use p2vlmc_counter::{Shared, Translator};
use p2vlmc_protocol::counting::{
    Answer, BOARD, Board, CODE, Call, Errand, Hello, Leaf, RunCounts, TABLE,
};
use p2vlmc_protocol::{self as protocol, Fault};
use p2vlmc_traces::{BuiltIn, Outcome, StackSample};
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The longest wait between two looks at a child.
const TICK: Duration = Duration::from_millis(20);

pub struct Worker {
    /// It points into the process's memory, so it is dropped first. The error says why there is none.
    pub translator: Result<Translator, String>,
    pub hello: Hello,
    process: Process,
}

// SAFETY: the translator's pointers are into the process's mapping, which moves with it and belongs to no thread.
unsafe impl Send for Worker {}

/// What one child came to.
pub struct Done {
    /// The runs from the errand's first on, with the one that ended the child.
    pub runs: Vec<(Outcome, RunCounts)>,
    /// Whether it got through its warm-up.
    pub is_warm: bool,
    /// Why the first run that panicked did, and why the last one crashed, if they did.
    pub causes: [Option<String>; 2],
}

/// A run of an errand that cannot be counted.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Faulted {
    pub fault: Fault,
    pub detail: String,
    /// `None` in the warm-up.
    pub position: Option<usize>,
}

/// The stack samples of some runs, whose numbers are still positions in their errand.
#[derive(Default)]
pub struct Samples {
    pub samples: Vec<StackSample>,
    pub tree: Tree,
    /// The node for a caller and an address. Addresses hold only while the same libraries are loaded.
    nodes: HashMap<(Option<u32>, u64), u32>,
}

impl Worker {
    pub fn start(workload: &Workload) -> Result<Self> {
        let (process, hello): (_, Hello) = Process::start(workload, Role::Counts, Shown::Nothing)?;
        let part = |offset| process.shared_file().wrapping_add(offset);
        let shared = Shared {
            board: part(BOARD.start).cast(),
            table: part(TABLE.start),
            code: part(CODE.start),
        };
        let translator = match &hello.places {
            // SAFETY: those parts are in the process's mapping, which is dropped after the translator.
            Some(places) => unsafe { Translator::new(process.id(), places, shared) }
                .map_err(|error| error.to_string()),
            None => Err(hello.obstacle.clone()),
        };
        Ok(Self { translator, hello, process })
    }

    pub fn board(&self) -> &Board {
        board_of(&self.process)
    }

    /// Has a new child do an errand. `timeout` gives the time that the run at a position may take.
    ///
    /// After an error, the worker is of no more use.
    pub fn serve(
        &mut self,
        errand: &Errand,
        timeout: impl Fn(usize) -> Duration,
        samples: &mut Samples,
        is_cancelled: &AtomicBool,
    ) -> Result<Done> {
        self.board().clear(errand.first);
        let mut control = self.process.control.try_clone()?;
        control.set_read_timeout(Some((timeout(0) / 8).clamp(Duration::from_millis(1), TICK)))?;
        control.write_all(&[Answer::Fork as u8])?;
        protocol::send(&control, errand)?;

        let (mut watched, mut patience, mut killed_at) = (0, Patience::default(), None);
        let status = loop {
            // The time that we take to translate is not the run's.
            let since = Instant::now();
            let call = Call::receive(&control);
            patience.add(since.elapsed());
            let child = self.board().child.load(Relaxed) as u32;
            match call {
                Ok(Call::Ended(status)) => break ExitStatus::from_raw(status),
                // A child that has been killed may have left a call behind.
                Ok(_) if killed_at.is_some() => {}
                Ok(call) => {
                    self.answer(call, child, samples)?;
                    control.write_all(&[Answer::Done as u8])?;
                }
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock && !self.process.has_ended()? => {}
                Err(_) => bail!("the counter's worker has ended: {}", self.process.stop()?),
            }
            let (started, position) =
                (self.process.memory().runs_started(), self.board().ended.load(Relaxed) as usize);
            if is_cancelled.load(Relaxed) {
                bail!("cancelled");
            } else if std::mem::replace(&mut watched, started) != started {
                patience = Patience::default();
            } else if child != 0
                && killed_at.is_none()
                && patience.is_spent(timeout(position), child)
            {
                // SAFETY: a plain system call. The id is still the child's, or it has only just ended.
                unsafe { libc::kill(child as i32, libc::SIGKILL) };
                killed_at = Some(position);
            }
        };
        self.forget_child(samples);
        self.results(errand, status, killed_at)
    }

    fn answer(&mut self, call: Call, child: u32, samples: &mut Samples) -> Result<()> {
        match (call, &mut self.translator) {
            (_, Err(obstacle)) => bail!("{obstacle}"),
            (Call::Translate { stop, target }, Ok(translator)) => {
                if let Err(error) = translator.translate(child, stop, target) {
                    return Err(self.faulted(Fault::Uncountable, error.to_string()));
                }
            }
            (Call::Unloaded, _) => self.forget_child(samples),
            (_, Ok(translator)) => samples.take(board_of(&self.process), translator),
        }
        Ok(())
    }

    fn forget_child(&mut self, samples: &mut Samples) {
        if let Ok(translator) = &mut self.translator {
            samples.take(board_of(&self.process), translator);
            samples.nodes.clear();
            translator.forget_loaded_code();
        }
    }

    fn faulted(&self, fault: Fault, detail: String) -> anyhow::Error {
        let Board { is_warm, ended, .. } = self.board();
        let position = (is_warm.load(Relaxed) != 0).then(|| ended.load(Relaxed) as usize);
        anyhow!(Faulted { fault, detail, position })
    }

    fn results(
        &self,
        errand: &Errand,
        status: ExitStatus,
        killed_at: Option<usize>,
    ) -> Result<Done> {
        let (board, memory) = (self.board(), self.process.memory());
        if let Some((fault, _)) = memory.fault() {
            return Err(self.faulted(fault, memory.fault_detail()));
        }
        let is_warm = board.is_warm.load(Relaxed) != 0;
        let ended = errand.inputs.len().min(board.ended.load(Relaxed) as usize);
        let with_outcome = |run: RunCounts| (Outcome::ALL[run.ending.min(2) as usize], run);
        let mut runs =
            Vec::from_iter((errand.first..ended).map(|at| with_outcome(board.result(at))));
        let mut causes = [Some(board.first_panic.get()).filter(|words| !words.is_empty()), None];

        let is_spent = runs.iter().map(|run| run.1.work).sum::<u64>() >= errand.budget;
        let outcome = match killed_at {
            _ if !is_warm || is_spent || ended == errand.inputs.len() => None,
            // The run may have ended just before the kill. The one after it is not to blame.
            Some(position) => (position == ended).then_some(Outcome::TimedOut),
            None if board.has_passed_limit.load(Relaxed) != 0 => Some(Outcome::OverLimit),
            None => Some(Outcome::Crashed),
        };
        if let Some(outcome) = outcome {
            board.settle();
            runs.push((outcome, board.take_counts()));
            causes[1] = (outcome == Outcome::Crashed).then(|| cause(status));
        }
        Ok(Done { runs, is_warm, causes })
    }
}

fn board_of(process: &Process) -> &Board {
    // SAFETY: that part of the mapping is a board, whose fields are all atomic.
    unsafe { &*process.shared_file().add(BOARD.start).cast() }
}

impl Samples {
    /// Drops those of the runs from this position on, which are going to start again.
    pub fn void_from(&mut self, position: u64) {
        self.samples.truncate(self.samples.partition_point(|sample| sample.run < position));
    }

    fn take(&mut self, board: &Board, translator: &mut Translator) {
        board.take_samples(|sample| {
            let run = sample.position as u64;
            if sample.weight == 0 {
                return self.void_from(run);
            }
            let Some(leaf) = translator.address_of(sample.leaf) else { return };
            // A return address may already be on the line after the call.
            let calls = sample.callers.iter().rev().map(|address| address.wrapping_sub(1));
            let node = calls.chain([leaf]).fold(None, |caller, address| {
                Some(*self.nodes.entry((caller, address)).or_insert_with(|| {
                    let is_replaced = sample.leaf == Leaf::Replaced(address);
                    let site = match translator.replaced_name(address).filter(|_| is_replaced) {
                        Some(name) => Site::Named(name.to_owned()),
                        None => translator
                            .locate(address)
                            .map_or(Site::Named("[unknown]".to_owned()), Site::At),
                    };
                    self.tree.node(caller, site)
                }))
            });
            let (cost, weight) = (BuiltIn::ALL[sample.of as usize], sample.weight);
            self.samples.extend(node.map(|node| StackSample { run, cost, weight, node }));
        });
    }
}
