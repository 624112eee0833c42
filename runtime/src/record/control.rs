//! Probes for the control flow that has no statement to stand in front of.
//!
//! A function's ids are its exit, its resumption after an `await`, and then its blocks.

use super::buffer::{Id, probe};
use super::hold::Hold;
use std::pin::Pin;
use std::task::{Context, Poll};

const EXIT: usize = 0;
const RESUME: usize = 1;
const ENTRY: usize = 2;

/// Records a body's entry and, when dropped, its exit by any way at all.
pub struct Frame(&'static Id);

impl Frame {
    #[inline(always)]
    pub fn enter(ids: &'static [Id]) -> Self {
        probe(&ids[ENTRY]);
        Self(&ids[EXIT])
    }
}

impl Drop for Frame {
    #[inline(always)]
    fn drop(&mut self) {
        probe(self.0);
    }
}

/// The head of a `for` loop: records each request for an item.
pub struct Iterate<I> {
    items: I,
    head: &'static Id,
}

impl<I: Iterator> Iterate<I> {
    #[inline(always)]
    pub fn new(items: impl IntoIterator<IntoIter = I>, head: &'static Id) -> Self {
        let items = items.into_iter();
        Self { items, head }
    }
}

impl<I: Iterator> Iterator for Iterate<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        probe(self.head);
        self.items.next()
    }
}

/// An `await`: the body exits when the future is pending, and resumes when it is polled again.
pub struct Await<F> {
    // First, so that a cancelled body resumes before the bodies that it awaits.
    suspension: Suspension,
    future: F,
}

struct Suspension {
    ids: &'static [Id],
    is_suspended: bool,
    /// Whether the `await` is in code that holds callbacks back.
    is_held: bool,
}

impl<F: Future> Await<F> {
    #[inline(always)]
    pub fn new(future: impl IntoFuture<IntoFuture = F>, ids: &'static [Id], is_held: bool) -> Self {
        let suspension = Suspension { ids, is_suspended: false, is_held };
        Self { suspension, future: future.into_future() }
    }
}

impl<F: Future> Future for Await<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: nothing moves `future` out of a pinned `Await`, which has no `Drop` of its own
        // and is `Unpin` only if `future` is.
        let (suspension, future) = unsafe {
            let this = self.get_unchecked_mut();
            (&mut this.suspension, Pin::new_unchecked(&mut this.future))
        };
        suspension.resume();
        let progress = future.poll(context);
        if progress.is_pending() {
            suspension.is_suspended = true;
            probe(&suspension.ids[EXIT]);
        }
        progress
    }
}

impl Suspension {
    #[inline]
    fn resume(&mut self) {
        if std::mem::take(&mut self.is_suspended) {
            if self.is_held {
                Hold::resume();
            }
            probe(&self.ids[RESUME]);
        }
    }
}

/// A cancelled body runs its destructors and drops its frame, so it must be running again.
impl Drop for Suspension {
    fn drop(&mut self) {
        self.resume();
    }
}
