//! Times a run from its first event to its end, without `untraced` work and waits for the recorder.

use std::cell::Cell;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
enum State {
    Off,
    /// It starts at the next event, so that making the input does not count.
    Armed,
    Running(Instant),
    Stopped,
}

thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Off) };
    static ELAPSED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn arm() {
    STATE.set(State::Armed);
}

#[inline]
pub fn is_armed() -> bool {
    matches!(STATE.get(), State::Armed)
}

pub fn start() {
    STATE.set(State::Running(Instant::now()));
}

/// Returns whether it was running.
#[inline]
pub fn stop() -> bool {
    let State::Running(since) = STATE.get() else { return false };
    ELAPSED.set(ELAPSED.get() + since.elapsed());
    STATE.set(State::Stopped);
    true
}

/// Switches it off, and returns what it has measured.
#[inline]
pub fn take() -> Duration {
    stop();
    STATE.set(State::Off);
    ELAPSED.take()
}

/// Stops it until dropped.
pub struct Pause(bool);

impl Pause {
    #[inline]
    pub fn new() -> Self {
        Self(stop())
    }
}

impl Drop for Pause {
    #[inline]
    fn drop(&mut self) {
        if self.0 {
            start();
        }
    }
}
