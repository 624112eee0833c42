//! Keeps a forecast's callback from running where the traced code does not expect other code to run.
//!
//! A probe may call the user's callback. Safe code tolerates that anywhere, but unsafe code may have
//! an invariant broken, or be the allocator. So the macro puts a [`Hold`] around such code, and a
//! callback that falls due meanwhile runs at the first step after it.

#[cfg(feature = "forecast")]
pub use with_callbacks::*;

/// Without the feature `forecast` there is no callback, and nothing to do.
#[cfg(not(feature = "forecast"))]
pub struct Hold;

#[cfg(not(feature = "forecast"))]
impl Hold {
    #[inline(always)]
    pub fn begin() -> Self {
        Self
    }

    #[inline(always)]
    pub(super) fn resume() {}
}

#[cfg(feature = "forecast")]
mod with_callbacks {
    use std::cell::Cell;

    thread_local! {
        static IS_HELD: Cell<bool> = const { Cell::new(false) };
        /// Whether a callback is waiting for the hold to end.
        static IS_AWAITED: Cell<bool> = const { Cell::new(false) };
    }

    /// Holds callbacks back on this thread until it is dropped.
    pub struct Hold {
        was_held: bool,
    }

    impl Hold {
        #[inline(always)]
        pub fn begin() -> Self {
            Self { was_held: IS_HELD.replace(true) }
        }

        /// For an async body that goes on inside a hold which it began in an earlier poll.
        #[inline(always)]
        pub(in super::super) fn resume() {
            IS_HELD.set(true);
        }

        /// Allows callbacks until it is dropped. Whoever starts a call expects its callback to run.
        pub(in super::super) fn lift() -> Self {
            Self { was_held: IS_HELD.replace(false) }
        }

        pub(in super::super) fn is_in_force() -> bool {
            IS_HELD.get()
        }

        /// Has the first probe after the hold take its cold path.
        pub(in super::super) fn wake_at_end() {
            IS_AWAITED.set(true);
        }
    }

    impl Drop for Hold {
        #[inline(always)]
        fn drop(&mut self) {
            IS_HELD.set(self.was_held);
            if IS_AWAITED.get() && !self.was_held {
                IS_AWAITED.set(false);
                super::super::listener::interrupt();
            }
        }
    }
}
