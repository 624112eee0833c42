//! Runs a workload in translation, on x86-64 Linux. The machine code itself all comes from the recorder.

mod heap;
pub mod platform;
mod prices;
mod sampler;
mod stand_ins;
mod threads;

pub use threads::own_slot;

use super::{CHILD, Child, window};
use crate::harness::run::{self, Run};
use crate::harness::system::{self, MAP_SHARED, Mapping, PROT_READ};
use crate::harness::{give_up, is_forked_child, panics};
use p2vlmc_protocol::Fault;
use p2vlmc_protocol::counting::{CODE, Call, Enter, Places, RunCounts, Slot, SlowPath, TABLE};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const PROT_EXEC: i32 = 4;
const MAP_32BIT: i32 = 0x40;
const CLONE_THREAD: u64 = 0x10000;

/// The address of the translated code, which starts with an [`Enter`].
static CODE_START: AtomicUsize = AtomicUsize::new(0);

/// Maps the memory that translated code needs.
pub fn prepare(file: &OwnedFd) -> io::Result<Places> {
    if !platform::has_xsave() {
        return Err(io::Error::other("the processor lacks `xsave`"));
    }
    let forbidden = |error| {
        io::Error::other(format!("the system does not allow memory for translated code ({error})"))
    };
    let slow_path = sampler::slow_path as SlowPath as usize;
    // Within reach of the executable's data, where that is free. Anywhere else works too, more slowly.
    let near = slow_path.checked_sub(3 * CODE.len()).unwrap_or(4 * CODE.len()) & !0xffff;
    let code = system::map_shared(
        file,
        CODE,
        Mapping { near, access: PROT_READ | PROT_EXEC, flags: MAP_SHARED },
    )
    .map_err(forbidden)?;
    let table = system::map_shared(
        file,
        TABLE,
        Mapping { near: 0, access: PROT_READ, flags: MAP_SHARED | MAP_32BIT },
    )
    .map_err(forbidden)?;
    threads::point_segment_at(0).map_err(forbidden)?;
    CODE_START.store(code.expose_provenance(), Relaxed);
    Ok(Places {
        table: table.addr() as u64,
        code: code.addr() as u64,
        scratch: threads::scratch_offset(),
        slow_path: slow_path as u64,
        handlers: stand_ins::handlers(),
        replaced: stand_ins::replaced(),
    })
}

pub(super) fn count_runs(child: &Child) {
    let Child { board, errand, .. } = child;
    let slot = threads::join();
    sampler::set_limit(None);
    window::with_trial(|| heap::try_allocator(board));
    run::each(&errand.warm_up, 0..errand.warm_up.len(), false, |_, run| {
        _ = attempt(child, slot, run)
    });
    board.first_panic.set("");
    board.is_warm.store(1, Relaxed);

    let set_ups = || board.used_slots().iter().map(|slot| slot.set_ups.load(Relaxed)).sum::<u64>();
    // How many lazy values a run sets up even the second time, as it does if it makes them itself.
    let (mut usual_set_ups, mut spent) = (0, 0);
    for position in errand.first..errand.inputs.len() {
        let count = || {
            let (before, mut counts) = (set_ups(), RunCounts::default());
            sampler::begin_run(position);
            sampler::set_limit(errand.doubtful.binary_search(&position).ok().map(|_| errand.limit));
            run::each(&errand.inputs, position..position + 1, false, |_, run| {
                counts = attempt(child, slot, run)
            });
            (counts, set_ups() - before)
        };
        let (mut counts, first_set_ups) = count();
        // A run that has set something up for all later ones is counted again, without that.
        if first_set_ups > usual_set_ups {
            sampler::void_run();
            let (again, set_ups) = count();
            (counts, usual_set_ups) = (again, usual_set_ups.max(set_ups));
        }
        board.set_result(position, counts);
        board.ended.store(position as u64 + 1, Relaxed);
        spent += counts.work;
        if spent >= errand.budget {
            return;
        }
    }
}

/// Does one run in translation.
#[inline]
fn attempt(
    Child { workload, link, board, .. }: &Child,
    slot: &Slot,
    run: &mut Run<'_>,
) -> RunCounts {
    link.memory.count_run();
    prices::begin_run();
    let (before, calls_before) = (slot.instructions(), slot.system_calls.load(Relaxed));
    let mut result = Ok(false);
    translate(&mut || result = panic::catch_unwind(AssertUnwindSafe(|| (workload.run)(run))));
    let work = slot.instructions().wrapping_sub(before);
    if board.used_slots().iter().any(|slot| slot.clone_flags.load(Relaxed) & CLONE_THREAD != 0) {
        give_up(Fault::Uncountable, "it starts a thread without `pthread_create`");
    }
    let ending = result.map_or_else(
        |payload| {
            let words = panics::explain(payload, run, link);
            if board.first_panic.get().is_empty() {
                board.first_panic.set(&words);
            }
            2
        },
        u64::from,
    );
    let counts = board.take_counts();
    let system_calls = slot.system_calls.load(Relaxed).wrapping_sub(calls_before);
    RunCounts {
        ending,
        work: work.max(counts.instructions),
        system_calls,
        words_drawn: run.rng().words_drawn(),
        ..counts
    }
}

/// Runs `work`, which must not unwind, in translation.
#[inline]
fn translate(mut work: &mut dyn FnMut()) {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: that is the function's signature.
    unsafe { enter(call as *const () as usize, [(&raw mut work).expose_provenance(), 0, 0]) };
}

/// Calls a function in translation, on a thread that has a slot.
///
/// # Safety
///
/// The call must be safe to make as it is.
#[inline]
unsafe fn enter(function: usize, [a, b, c]: [usize; 3]) -> usize {
    // SAFETY: the recorder has written an `Enter` there before it sent an errand to count.
    let left =
        unsafe { std::mem::transmute::<usize, Enter>(CODE_START.load(Relaxed))(function, a, b, c) };
    if is_forked_child() {
        system::exit_at_once(0);
    } else if left.has_escaped != 0 {
        give_up(
            Fault::Uncountable,
            "control left the counted code, as it does when a signal's handler jumps",
        );
    }
    left.value
}

fn child() -> &'static Child {
    CHILD.get().expect("only a child runs translated code")
}

/// Tells the recorder something, and waits until it has dealt with that.
fn call_recorder(call: Call, _: &window::Locked) {
    // SAFETY: glibc and musl both have this function, whose result is the thread's own `errno`.
    unsafe extern "C" {
        safe fn __errno_location() -> &'static std::cell::Cell<i32>;
    }
    // The program may be about to read what its own last call has left there.
    let (errno, mut control) = (__errno_location().get(), &child().link.control);
    if call.send(control).and_then(|()| control.read_exact(&mut [0])).is_err() {
        give_up(Fault::Uncountable, "it closes a file descriptor that the counter needs");
    }
    __errno_location().set(errno);
}
