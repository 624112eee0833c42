//! The events of a run's other threads.
//!
//! Each such thread's probes write into a small window of its own, with no lock. Whoever holds the
//! lock may gather what is there, up to the first zero, so a pool's thread need not be asked. When the
//! run ends, its own thread appends each strand to the shared memory.

use super::buffer::{self, Id};
use super::system_vec::SystemVec;
use crate::harness::{LINK, hash_keys, system};
use p2vlmc_protocol::{ProbeId, Value};
use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const WINDOW_EVENTS: usize = 1 << 12;
/// Exits and costs are events but no steps. With this many beyond twice the limit, the run must be over it.
const SPARE_EVENTS: u64 = 1 << 24;

#[derive(Clone, Copy)]
struct Strand {
    window: SystemVec<ProbeId>,
    /// How many of the window's events have been gathered.
    gathered: usize,
    events: SystemVec<ProbeId>,
    /// For each event that has a value: its position, as an amount, and then that value.
    values: SystemVec<u8>,
    has_thread: bool,
}

static STRANDS: Mutex<SystemVec<Strand>> = Mutex::new(SystemVec::EMPTY);
/// Whether any other thread has ever had an event. Until then, nothing here takes the lock.
static HAS_ANY: AtomicBool = AtomicBool::new(false);
/// Whether the run's own thread is recording. Other threads' events count only meanwhile.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static MAX_EVENTS: AtomicU64 = AtomicU64::new(u64::MAX);

thread_local! {
    static OWN: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn set_limit(max_steps: u64) {
    MAX_EVENTS.store(max_steps.saturating_mul(2).saturating_add(SPARE_EVENTS), Relaxed);
}

#[inline]
pub fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

/// For the run's own thread, as it starts or stops recording.
#[inline]
pub fn set_recording(is_recording: bool) {
    #[cold]
    fn with_others(is_recording: bool) {
        let mut strands = lock();
        strands.iter_mut().for_each(Strand::gather);
        IS_RECORDING.store(is_recording, Relaxed);
    }
    if HAS_ANY.load(Relaxed) && !crate::harness::is_forked_child() {
        with_others(is_recording)
    } else {
        IS_RECORDING.store(is_recording, Relaxed)
    }
}

/// Empties this thread's window, and returns it. With a value, also adds that event.
pub fn make_room(valued: Option<(ProbeId, Value<'_>)>) -> Range<*mut ProbeId> {
    let mut strands = lock();
    let own = OWN.get().unwrap_or_else(|| claim(&mut strands));
    let strand = &mut strands[own];
    strand.empty_window();
    if let Some((event, value)) = valued.filter(|_| is_recording()) {
        for value in [Value::Amount(strand.events.len() as u64), value] {
            let used = strand.values.len();
            strand.values.resize(used + value.max_bytes(), 0);
            let size = value.write(&mut strand.values[used..]).unwrap_or(0);
            strand.values.resize(used + size, 0);
        }
        strand.events.push(event);
    }
    let window = strand.window.as_pointers();
    if strands.iter().map(|strand| strand.events.len() as u64).sum::<u64>()
        > MAX_EVENTS.load(Relaxed)
    {
        LINK.get().iter().for_each(|link| link.memory.has_passed_limit().store(true, Relaxed));
        system::exit_at_once(1);
    }
    window
}

/// Writes each strand of the run that has just ended, after the event `mark`.
#[inline]
pub fn append_all(mark: &'static Id) {
    if HAS_ANY.load(Relaxed) {
        append_in_order(mark);
    }
}

#[cold]
fn append_in_order(mark: &'static Id) {
    // By their contents, since which thread came first is chance. Ids may wrap around, but their distances do not.
    let distance = |id: &ProbeId| id.get().wrapping_sub(ProbeId::of(mark).get()) as i32;
    let order = |a: &Strand, b: &Strand| {
        a.events
            .iter()
            .map(distance)
            .cmp(b.events.iter().map(distance))
            .then_with(|| a.values[..].cmp(&b.values[..]))
    };
    let mut ended = SystemVec::EMPTY;
    for strand in lock().iter_mut().filter(|strand| !strand.events.is_empty()) {
        ended.push(*strand);
        (strand.events, strand.values) = (SystemVec::EMPTY, SystemVec::EMPTY);
    }
    ended.sort_unstable_by(order);
    buffer::record(|| {
        for Strand { events, values, .. } in ended.iter() {
            buffer::probe(mark);
            let (mut values, mut done) = (&values[..], 0);
            while let (Some(Value::Amount(position)), Some(value)) =
                (Value::take(&mut values), Value::take(&mut values))
            {
                events[done..position as usize].iter().copied().for_each(buffer::push);
                buffer::push_with_value(events[position as usize], value);
                done = position as usize + 1;
            }
            events[done..].iter().copied().for_each(buffer::push);
        }
    });
    // SAFETY: these were taken out of the list above, so no copy of them is left.
    unsafe {
        ended.iter().for_each(|strand| _ = (strand.events.free(), strand.values.free()));
        ended.free();
    }
}

impl Strand {
    /// Moves the window's new events to the strand, or drops them if no run wants them.
    fn gather(&mut self) {
        let (window, is_wanted) = (self.window.as_pointers(), is_recording());
        while self.gathered < WINDOW_EVENTS {
            // SAFETY: it is inside the window. Its thread may be writing, but only whole events over zeros.
            let event = unsafe { window.start.add(self.gathered).read_volatile() };
            if event == ProbeId::NONE {
                return;
            } else if is_wanted {
                self.events.push(event);
            }
            self.gathered += 1;
        }
    }

    /// Only its own thread may.
    fn empty_window(&mut self) {
        self.gather();
        self.window[..std::mem::take(&mut self.gathered)].fill(ProbeId::NONE);
    }
}

/// Gives this thread a strand, and returns its position.
fn claim(strands: &mut SystemVec<Strand>) -> usize {
    HAS_ANY.store(true, Relaxed);
    let own = strands
        .iter()
        .position(|strand| !strand.has_thread && strand.events.is_empty())
        .unwrap_or_else(|| {
            let mut window = SystemVec::EMPTY;
            window.resize(WINDOW_EVENTS, ProbeId::NONE);
            strands.push(Strand {
                window,
                gathered: 0,
                events: SystemVec::EMPTY,
                values: SystemVec::EMPTY,
                has_thread: false,
            });
            strands.len() - 1
        });
    strands[own].has_thread = true;
    OWN.set(Some(own));
    hash_keys::join_run();
    release_at_exit();
    own
}

/// A `thread_local!` with a destructor would run before those of the user's own, and may allocate.
fn release_at_exit() {
    #[cfg(target_vendor = "apple")]
    type Key = std::ffi::c_ulong;
    #[cfg(not(target_vendor = "apple"))]
    type Key = std::ffi::c_uint;
    // SAFETY: these are the signatures of POSIX, which never reads the value as a pointer.
    unsafe extern "C" {
        safe fn pthread_key_create(key: &mut Key, at_exit: extern "C" fn(usize)) -> c_int;
        safe fn pthread_setspecific(key: Key, value: usize) -> c_int;
    }
    extern "C" fn release(_: usize) {
        buffer::leave_window();
        if let Some(own) = OWN.take() {
            let strand = &mut lock()[own];
            strand.empty_window();
            strand.has_thread = false;
        }
    }
    static KEY: OnceLock<Option<Key>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        (pthread_key_create(&mut key, release) == 0).then_some(key)
    };
    KEY.get_or_init(create).iter().for_each(|&key| _ = pthread_setspecific(key, 1));
}

fn lock() -> MutexGuard<'static, SystemVec<Strand>> {
    STRANDS.lock().unwrap_or_else(PoisonError::into_inner)
}
