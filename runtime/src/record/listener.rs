//! Sends a thread's events to a listener in the same process, for as long as one call lasts.
//!
//! The probes write into a small array on the stack, as they would into the recorder's memory, and
//! their cold path empties it.

use super::buffer::{self, Cursor};
use super::hold::Hold;
use p2vlmc_forecast::Tracker;
use p2vlmc_protocol::{ProbeId, Value};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// A listener hears of an event at most this many events late. It is four of a meter's blocks.
const CAPACITY: usize = 1020;

/// Its methods are called with recording off, and from a probe, where a panic ends the process.
/// The probe may be inside the allocator, so none but `look` may allocate.
pub trait Listener {
    fn take(&mut self, events: &[ProbeId]);
    fn note(&mut self, event: ProbeId, value: Value<'_>);
    /// Whether it wants to look at the events so far.
    fn is_due(&self) -> bool;
    /// This may run the user's code, so it is never called under a [`Hold`].
    fn look(&mut self);
    /// How many more events may wait.
    fn patience(&self) -> u64;
    fn tracker(&mut self) -> &mut Tracker;
}

struct Session<'a> {
    listener: &'a mut dyn Listener,
    start: *mut ProbeId,
    /// Whoever had the events before, and still gets them: a sample, or another listener.
    outer: &'a Cell<Route>,
    outer_is_held: bool,
    /// Whether a look is due, and a [`Hold`] has put it off.
    owes_look: bool,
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
    let (outer_is_held, _lift) = (Hold::is_in_force(), Hold::lift());
    let mut events = MaybeUninit::<[ProbeId; CAPACITY]>::uninit();
    let outer = &Cell::new(Route::NOWHERE.install());
    let start = events.as_mut_ptr().cast();
    let mut session = Session { listener, start, outer, outer_is_held, owes_look: false };
    // This guard is apart from the next, so that the thread stops pointing into this frame even if
    // the last drain panics.
    let _detach = OnDrop(|| _ = outer.get().install());
    let cursor = session.empty_cursor();
    Route { cursor, session: Some(NonNull::from(&mut session).cast()) }.install();
    let _last_drain = OnDrop(|| {
        // The work may have been the call's last, so a look that falls due only now waits for the
        // next. One that was due in the middle of the work is late already.
        drain(|session| {
            if session.owes_look && !std::thread::panicking() {
                session.listener.look();
            }
        });
    });
    work()
}

/// Makes room for an event, if a listener is taking them.
pub fn make_room() -> bool {
    Cursor::is_recording() && drain(|session| session.look_if_due()).is_some()
}

/// Passes on an event with a value, if a listener is taking them.
pub fn note(event: ProbeId, value: Value<'_>) -> bool {
    let note = |session: &mut Session<'_>| {
        session.listener.note(event, value);
        session.pass_on(|| buffer::push_with_value(event, value));
    };
    Cursor::is_recording() && drain(note).is_some()
}

/// Lends the tracker, up to date, if there is a listener.
pub fn with_tracker<T>(work: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
    drain(|session| {
        session.look_if_due();
        work(session.listener.tracker())
    })
}

/// Leaves the next probe no room, so that the listener gets to look.
#[cold]
pub fn interrupt() {
    if Cursor::is_recording() && SESSION.get().is_some() {
        let cursor = Cursor::PAUSED.install();
        Cursor { end: cursor.next, ..cursor }.install();
    }
}

/// Hands the waiting events to the listener, and does `then` with recording off.
fn drain<T>(then: impl FnOnce(&mut Session<'_>) -> T) -> Option<T> {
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
    session.listener.take(events);
    Some(then(session))
}

impl Session<'_> {
    fn look_if_due(&mut self) {
        let is_due = self.listener.is_due();
        self.owes_look = is_due && Hold::is_in_force();
        if self.owes_look {
            Hold::wake_at_end();
        } else if is_due {
            self.listener.look();
        }
    }

    fn empty_cursor(&self) -> Cursor {
        let patience = if self.owes_look { u64::MAX } else { self.listener.patience() };
        let room = patience.clamp(1, CAPACITY as u64) as usize;
        Cursor { next: self.start, end: self.start.wrapping_add(room), is_paused: false }
    }

    fn pass_on(&self, push: impl FnOnce()) {
        if !self.outer.get().cursor.end.is_null() {
            let _hold = self.outer_is_held.then(Hold::begin);
            self.outer.get().install();
            let _take_back = OnDrop(|| self.outer.set(Route::NOWHERE.install()));
            push();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    struct Panicking;

    impl Listener for Panicking {
        fn take(&mut self, _: &[ProbeId]) {
            panic!("in the last drain");
        }
        fn note(&mut self, _: ProbeId, _: Value<'_>) {}
        fn is_due(&self) -> bool {
            false
        }
        fn look(&mut self) {}
        fn patience(&self) -> u64 {
            u64::MAX
        }
        fn tracker(&mut self) -> &mut Tracker {
            unreachable!()
        }
    }

    #[test]
    fn a_panic_in_the_last_drain_leaves_no_pointer_into_the_stack() {
        assert!(catch_unwind(AssertUnwindSafe(|| listen(&mut Panicking, || ()))).is_err());
        assert!(SESSION.get().is_none() && !Cursor::is_recording());
    }
}
