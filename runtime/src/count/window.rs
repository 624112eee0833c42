//! Says when work counts: inside `measure`, or else during the workload's call, and never in `untraced`.

use super::{CHILD, Child, timing, translated};
use crate::harness::is_forked_child;
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Scope {
    Call,
    Measure,
    Untraced,
}

pub struct State {
    /// How many of each [`Scope`] have been entered and not left. Only the run's own thread counts for `untraced`.
    depths: [u32; 3],
    only_measure: bool,
    pub stopwatch: timing::Stopwatch,
}

static STATE: Mutex<State> =
    Mutex::new(State { depths: [0; 3], only_measure: false, stopwatch: timing::Stopwatch::NEW });

thread_local! {
    static OWNS_RUNS: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread has the lock, which a signal's handler must then not ask for.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub fn whole_call<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn workload_call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    within(Scope::Call, work, workload_call)
}

#[inline(always)]
pub fn measure<T>(work: impl FnOnce() -> T) -> T {
    /// A profiler that is told to collect inside this function sees what the counter does.
    #[inline(never)]
    fn measured_work<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    within(Scope::Measure, work, measured_work)
}

#[inline(always)]
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn untraced_work<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    within(Scope::Untraced, work, untraced_work)
}

/// The two `black_box`es keep the optimiser from moving any of the work out of its scope.
#[inline(always)]
fn within<T, W>(scope: Scope, work: W, call: impl FnOnce(W) -> T) -> T {
    struct Leave(Scope);
    impl Drop for Leave {
        #[inline(always)]
        fn drop(&mut self) {
            black_box(CONTROL)(self.0, false);
        }
    }
    black_box(CONTROL)(scope, true);
    let _leave = Leave(scope);
    black_box(&work);
    let result = call(work);
    black_box(&result);
    result
}

/// It is always called through this pointer, so that there is one copy for the translator to know.
pub const CONTROL: extern "C" fn(Scope, bool) = control;

#[inline(never)]
extern "C" fn control(scope: Scope, is_entered: bool) {
    let Some(Child { board, errand, .. }) =
        CHILD.get().filter(|_| !is_forked_child() && !is_busy())
    else {
        return;
    };
    let state = &mut *lock();
    if errand.timings > 0 {
        state.stopwatch.stop();
    } else {
        board.settle();
    }
    let change = if is_entered { 1 } else { -1 };
    if scope == Scope::Untraced && !OWNS_RUNS.get() {
        translated::own_slot().iter().for_each(|slot| {
            slot.pauses.store(slot.pauses.load(Relaxed).wrapping_add_signed(change.into()), Relaxed)
        });
    } else {
        state.depths[scope as usize] = state.depths[scope as usize].wrapping_add_signed(change);
    }
    let [calls, measures, pauses] = state.depths;
    if scope == Scope::Measure && is_entered && measures == 1 && calls > 0 {
        board.window.level.store(0, Relaxed);
        // What the call has done so far was only set-up after all.
        if !std::mem::replace(&mut state.only_measure, true) {
            board.has_seen_measure.store(1, Relaxed);
            let _ = (board.take_counts(), state.stopwatch.take());
        }
    }
    let is_open = calls > 0 && pauses == 0 && (measures > 0 || !state.only_measure);
    board.window.is_open.store(is_open.into(), Relaxed);
    if is_open && errand.timings > 0 {
        state.stopwatch.start();
    }
}

/// Makes this thread the one that calls the workload.
pub(super) fn own_runs(child: &Child) {
    OWNS_RUNS.set(true);
    let state = &mut *lock();
    (state.depths, state.only_measure) = ([0; 3], child.errand.only_measure);
}

/// Opens the window for the counter's own trial, whatever the workload does.
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), allow(dead_code))]
pub fn with_trial<T>(work: impl FnOnce() -> T) -> T {
    let only_measure = std::mem::replace(&mut lock().only_measure, false);
    let result = work();
    lock().only_measure = only_measure;
    result
}

pub fn is_busy() -> bool {
    IS_BUSY.get()
}

/// The right to change the window, to write samples and to call the recorder.
pub struct Locked(Option<MutexGuard<'static, State>>);

pub fn lock() -> Locked {
    IS_BUSY.set(true);
    Locked(Some(STATE.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl Drop for Locked {
    fn drop(&mut self) {
        self.0 = None;
        IS_BUSY.set(false);
    }
}

impl std::ops::Deref for Locked {
    type Target = State;

    fn deref(&self) -> &State {
        self.0.as_ref().expect("it is there until the end")
    }
}

impl std::ops::DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        self.0.as_mut().expect("it is there until the end")
    }
}
