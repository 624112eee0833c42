//! The per-thread buffer that probes write to.
//!
//! A probe compares two thread-local pointers and stores one id. Everything else (a full buffer,
//! no run, `untraced`, a new thread) looks to it like a buffer with no room, and is sorted out
//! on the cold path. That path never allocates, since the allocator itself may be traced; only a
//! forecast's callback may, and `hold` keeps that out of the allocator. The thread-local has no
//! destructor, so probes also work while their thread is torn down.
//!
//! Events that nobody wants are written to a small sink, which costs a tenth of the cold path.

use super::catalogue::Site;
use super::hold::Hold;
use super::strands;
use crate::harness::{LINK, Link, is_forked_child, system};
use crate::values::Observed;
use crate::{Amount, Observable};
use p2vlmc_protocol::{Fault, MAX_LABEL_BYTES, Notice, ProbeId, Value};
use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// An event is the address of a static of this type.
pub type Id = u8;

struct Buffer {
    next: Cell<*mut ProbeId>,
    /// While recording, the end of the buffer. Otherwise null, or the end of the sink.
    end: Cell<*mut ProbeId>,
    /// The end of the shared memory's events, on the thread that owns the runs. Otherwise null.
    shared_end: Cell<*mut ProbeId>,
    value_bytes: Cell<usize>,
    /// Whether this thread has said that its work is not part of a run.
    is_paused: Cell<bool>,
    /// What `next` was before it went into the sink.
    parked: Cell<*mut ProbeId>,
    sink: Cell<[ProbeId; SINK_EVENTS]>,
}

const SINK_EVENTS: usize = 256;

thread_local! {
    static BUFFER: Buffer = const {
        Buffer {
            next: Cell::new(null_mut()),
            end: Cell::new(null_mut()),
            shared_end: Cell::new(null_mut()),
            value_bytes: Cell::new(0),
            is_paused: Cell::new(false),
            parked: Cell::new(null_mut()),
            sink: Cell::new([ProbeId::NONE; SINK_EVENTS]),
        }
    };
}

/// For all that looks at or moves the real cursor.
#[inline(always)]
fn out_of_sink<T>(work: impl FnOnce(&Buffer) -> T) -> T {
    BUFFER.with(|buffer| {
        if buffer.end.get() == buffer.sink().end {
            buffer.end.set(null_mut());
            buffer.next.set(buffer.parked.get());
        }
        work(buffer)
    })
}

enum Destination {
    Recorder(&'static Link),
    Strand,
    Nowhere,
}

/// Whether this process records steps for the recorder.
static IS_WORKER: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn probe(id: &'static Id) {
    push(ProbeId::of(id));
}

#[inline(always)]
pub fn push(event: ProbeId) {
    // Both paths end in this one store, which lets the compiler keep the cursor in a register.
    BUFFER
        .with(|buffer| buffer.next.set(buffer.write(event).unwrap_or_else(|| push_slowly(event))));
}

// Returns the cursor. `extern "C"` cannot unwind, which spares each probe a landing pad.
#[cold]
#[inline(never)]
extern "C" fn push_slowly(event: ProbeId) -> *mut ProbeId {
    out_of_sink(|buffer| {
        #[cfg(feature = "forecast")]
        if super::listener::make_room() {
            return buffer.write(event).unwrap_or(buffer.next.get());
        }
        match buffer.destination(event) {
            Destination::Recorder(link) => buffer.make_room(link),
            Destination::Strand => buffer.point_at(strands::make_room(None)),
            Destination::Nowhere => {
                buffer.parked.set(buffer.next.get());
                buffer.point_at(buffer.sink());
            }
        }
        buffer.write(event).unwrap_or(buffer.next.get())
    })
}

#[inline]
pub fn cost(site: &'static Site, amount: impl Amount) {
    // This may be in any code, such as an allocator that is not marked.
    let _hold = Hold::begin();
    match amount.whole() {
        Some(1) => probe(&site.unit),
        Some(amount) => push_with_value(ProbeId::of(&site.valued), Value::Amount(amount)),
        None => report(&site.valued, Fault::AmountOutOfRange),
    }
}

pub fn observe(site: &'static Site, value: &(impl Observable + ?Sized)) {
    let _hold = Hold::begin();
    value.show(|observed| match observed {
        Observed::Flag(flag) => push_with_value(ProbeId::of(&site.valued), Value::Flag(flag)),
        Observed::Number(number) => {
            push_with_value(ProbeId::of(&site.valued), Value::Number(number))
        }
        Observed::Label(label) if label.len() > MAX_LABEL_BYTES => {
            report(&site.valued, Fault::LabelTooLong);
        }
        Observed::Label(label) => push_with_value(ProbeId::of(&site.valued), Value::Label(label)),
    });
}

pub fn push_with_value(event: ProbeId, value: Value<'_>) {
    #[cfg(feature = "forecast")]
    if super::listener::note(event, value) {
        return;
    }
    BUFFER.with(|buffer| match buffer.destination(event) {
        Destination::Recorder(link) => {
            // A value travels in the same hand-over as its event, and is written first in case of a crash.
            buffer.make_room(link);
            if !buffer.try_push_value(link, &value) {
                buffer.hand_over(link, false);
                buffer.try_push_value(link, &value);
            }
            push(event);
        }
        Destination::Strand => buffer.point_at(strands::make_room(Some((event, value)))),
        Destination::Nowhere => {}
    });
}

fn report(id: &'static Id, fault: Fault) {
    let event = ProbeId::of(id);
    let is_wanted =
        BUFFER.with(|buffer| !matches!(buffer.destination(event), Destination::Nowhere));
    if let Some(link) = LINK.get().filter(|_| is_wanted && strands::is_recording()) {
        link.memory.report(fault, event, "");
    }
}

pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let _restore = Switch::to(null_mut(), true);
    work()
}

/// Records `work`, if this thread owns a worker's runs.
#[inline]
pub fn record<T>(work: impl FnOnce() -> T) -> T {
    let _restore = Switch::to(BUFFER.with(|buffer| buffer.shared_end.get()), false);
    std::hint::black_box(work())
}

/// Makes this thread the one that calls the workload, and writes to the shared memory. A process has only one.
pub fn connect(link: &Link) {
    IS_WORKER.store(true, Relaxed);
    out_of_sink(|buffer| {
        buffer.next.set(link.memory.events().start);
        buffer.shared_end.set(link.memory.events().end);
    });
}

/// For a thread that is ending, whose strand's window may go to another.
pub fn leave_window() {
    out_of_sink(|buffer| buffer.point_at(null_mut()..null_mut()));
}

/// Says for good that this thread's work is no part of a run.
pub extern "C" fn pause_thread() {
    BUFFER.with(|buffer| buffer.is_paused.set(true));
}

/// For the child of a fork. If its parent was recording, its first event is reported as lost.
pub fn disconnect() {
    out_of_sink(|buffer| {
        if is_forbidden(buffer.end.get()) || !buffer.owns_runs() {
            buffer.end.set(null_mut());
        }
    });
}

/// Whether a cursor with this end would have a forked child write into its parent's events.
#[inline]
fn is_forbidden(end: *mut ProbeId) -> bool {
    is_forked_child() && LINK.get().is_some_and(|link| link.memory.events().end == end)
}

/// Hands over what is left of a request's runs.
pub fn finish(link: &Link) {
    out_of_sink(|buffer| buffer.hand_over(link, true));
}

/// Where this thread's probes write.
#[cfg(feature = "forecast")]
#[derive(Clone, Copy)]
pub struct Cursor {
    pub next: *mut ProbeId,
    pub end: *mut ProbeId,
    pub is_paused: bool,
}

#[cfg(feature = "forecast")]
impl Cursor {
    pub const PAUSED: Self = Self { next: null_mut(), end: null_mut(), is_paused: true };

    pub fn is_recording() -> bool {
        BUFFER.with(Buffer::is_recording)
    }

    /// Returns the one that it replaces.
    pub fn install(self) -> Self {
        let Self { next, end, is_paused } =
            if is_forbidden(self.end) { Self::PAUSED } else { self };
        out_of_sink(|buffer| Self {
            next: buffer.next.replace(next),
            end: buffer.end.replace(end),
            is_paused: buffer.is_paused.replace(is_paused),
        })
    }

    pub fn paused_like(self, other: Self) -> Self {
        if other.end.is_null() { Self { next: self.next, ..other } } else { self }
    }
}

impl Buffer {
    #[inline(always)]
    fn sink(&self) -> Range<*mut ProbeId> {
        let start = self.sink.as_ptr().cast::<ProbeId>();
        start..start.wrapping_add(SINK_EVENTS)
    }

    #[inline]
    fn is_recording(&self) -> bool {
        !self.end.get().is_null() && self.end.get() != self.sink().end
    }

    /// Writes the event if there is room, and returns the cursor after it.
    #[inline(always)]
    fn write(&self, event: ProbeId) -> Option<*mut ProbeId> {
        let next = self.next.get();
        (next < self.end.get()).then(|| {
            // SAFETY: `end` is not null, so both pointers are in the shared events, which live for
            // ever, or in a strand's window, a listener's or the sink, which outlive their cursors. The write is volatile
            // because the recorder reads it if this run never ends.
            unsafe { next.write_volatile(event) };
            next.wrapping_add(1)
        })
    }

    fn try_push_value(&self, link: &Link, value: &Value<'_>) -> bool {
        let used = self.value_bytes.get();
        // SAFETY: only this thread writes values, and the recorder waits for a hand-over to read.
        let free = unsafe { &mut (&mut *link.memory.values())[used..] };
        let written = value.write(free);
        self.value_bytes.set(used + written.unwrap_or(0));
        written.is_some()
    }

    #[inline]
    fn owns_runs(&self) -> bool {
        !self.shared_end.get().is_null()
    }

    fn point_at(&self, room: Range<*mut ProbeId>) {
        self.next.set(room.start);
        self.end.set(room.end);
    }

    /// Where this thread's events go now. Reports one that a run would lose.
    #[inline]
    fn destination(&self, event: ProbeId) -> Destination {
        match LINK.get().filter(|_| IS_WORKER.load(Relaxed) && !self.is_paused.get()) {
            Some(link) if is_forked_child() => {
                if strands::is_recording() {
                    link.memory.report(Fault::ForkedChild, event, "");
                }
                Destination::Nowhere
            }
            Some(link) if self.owns_runs() && self.is_recording() => Destination::Recorder(link),
            Some(_) if !self.owns_runs() => Destination::Strand,
            _ => Destination::Nowhere,
        }
    }

    #[inline]
    fn make_room(&self, link: &Link) {
        if self.next.get() == self.end.get() {
            self.hand_over(link, false);
        }
    }

    fn hand_over(&self, link: &Link, is_last: bool) {
        let start = link.memory.events().start;
        let events = (self.next.replace(start).addr() - start.addr()) / size_of::<ProbeId>();
        self.value_bytes.set(0);
        if (Notice { events, is_last }).send_and_wait(&link.control).is_err() {
            // The recorder has gone, and nobody wants the rest of this run.
            system::end_process_group();
        }
    }
}

/// Switches this thread's recording on or off until it is dropped, by a panic too.
struct Switch {
    end: *mut ProbeId,
    is_paused: bool,
}

impl Switch {
    #[inline]
    fn to(end: *mut ProbeId, is_paused: bool) -> Self {
        let mut switch = Self { end, is_paused };
        switch.swap();
        switch
    }

    #[inline]
    fn swap(&mut self) {
        out_of_sink(|buffer| {
            if buffer.owns_runs() && buffer.end.get() != self.end {
                strands::set_recording(!self.end.is_null());
            }
            self.end = buffer.end.replace(self.end);
            self.is_paused = buffer.is_paused.replace(self.is_paused);
        });
    }
}

impl Drop for Switch {
    #[inline]
    fn drop(&mut self) {
        // A child that was forked inside `untraced` stays untraced when that call returns.
        if !is_forbidden(self.end) {
            self.swap();
        }
    }
}
