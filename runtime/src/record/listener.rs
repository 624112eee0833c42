//! Sends a thread's events to a listener in the same process, for as long as one call lasts.
//!
//! The probes write into a small array on the stack, as they would into the command's memory, and
//! their cold path empties it.

use super::buffer::{self, Cursor, Id};
use p2vlmc_forecast::Tracker;
use p2vlmc_traces::Value;
use p2vlmc_traces::protocol::event_id;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// A listener hears of an event at most this many events late. It is four of a meter's blocks.
const CAPACITY: usize = 1020;

/// Its methods are called with recording off, and must not unwind.
pub trait Listener {
    /// `goes_on` is false for the last events of the work.
    fn take(&mut self, events: &[u32], goes_on: bool);
    fn note(&mut self, event: u32, value: Value<'_>);
    /// How many more events may wait.
    fn patience(&self) -> u64;
    fn tracker(&mut self) -> &mut Tracker;
}

struct Session<'a> {
    listener: &'a mut dyn Listener,
    start: *mut u32,
    /// Whoever had the events before, and still gets them: a sample, or another listener.
    outer: Route,
}

/// Where a thread's events go.
#[derive(Clone, Copy)]
struct Route {
    cursor: Cursor,
    session: Option<NonNull<Session<'static>>>,
}

thread_local! {
    static SESSION: Cell<Option<NonNull<Session<'static>>>> = const { Cell::new(None) };
}

impl Route {
    const NOWHERE: Self = Self { cursor: Cursor::PAUSED, session: None };

    /// Returns the one that it replaces.
    fn install(self) -> Self {
        Self { cursor: self.cursor.install(), session: SESSION.replace(self.session) }
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

pub fn listen<T>(listener: &mut dyn Listener, work: impl FnOnce() -> T) -> T {
    let mut events = MaybeUninit::<[u32; CAPACITY]>::uninit();
    let outer = Route::NOWHERE.install();
    let mut session = Session { listener, start: events.as_mut_ptr().cast(), outer };
    let cursor = session.empty_cursor();
    let session = NonNull::from(&mut session).cast::<Session<'static>>();
    Route { cursor, session: Some(session) }.install();
    let _detach = OnDrop(|| {
        let outer = drain(false, |session| session.outer);
        outer.unwrap_or(Route::NOWHERE).install();
    });
    work()
}

/// Makes room for an event, if a listener is taking them.
pub fn make_room() -> bool {
    Cursor::is_recording() && drain(true, |_| ()).is_some()
}

/// Passes on an event with a value, if a listener is taking them.
pub fn note(id: &'static Id, value: Value<'_>) -> bool {
    let note = |session: &mut Session<'_>| {
        session.listener.note(event_id(id), value);
        session.pass_on(|| buffer::push_with_value(id, value));
    };
    Cursor::is_recording() && drain(true, note).is_some()
}

/// Lends the tracker, up to date, if there is a listener.
pub fn with_tracker<T>(work: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
    drain(true, |session| work(session.listener.tracker()))
}

/// Hands the waiting events to the listener, and does `then` with recording off.
fn drain<T>(goes_on: bool, then: impl FnOnce(&mut Session<'_>) -> T) -> Option<T> {
    let pointer = SESSION.get()?;
    let before = Route::NOWHERE.install().cursor;
    // SAFETY: `listen` takes the pointer back before its session ends, and nothing else can reach it
    // until this guard, which outlives the reference below, has put it back.
    let _resume = OnDrop(|| unsafe {
        let cursor = pointer.as_ref().empty_cursor().paused_like(before);
        Route { cursor, session: Some(pointer) }.install();
    });
    // SAFETY: as above. The probes have filled the session's array from its start to the cursor.
    let (session, events) = unsafe {
        let session = &mut *pointer.as_ptr();
        let count = before.next.offset_from_unsigned(session.start);
        let events = std::slice::from_raw_parts(session.start, count);
        (session, events)
    };
    session.pass_on(|| events.iter().copied().for_each(buffer::push));
    session.listener.take(events, goes_on);
    Some(then(session))
}

impl Session<'_> {
    fn empty_cursor(&self) -> Cursor {
        let room = self.listener.patience().clamp(1, CAPACITY as u64) as usize;
        Cursor { next: self.start, end: self.start.wrapping_add(room), is_paused: false }
    }

    fn pass_on(&mut self, push: impl FnOnce()) {
        if !self.outer.cursor.end.is_null() {
            self.outer.install();
            push();
            self.outer = Route::NOWHERE.install();
        }
    }
}
