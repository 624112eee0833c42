//! Gives std's `HashMap` keys that come from the run's seed, so that its order and its work repeat.
//!
//! std asks the system for two keys in each thread, keeps them in a private thread-local, and adds
//! one to the first for each new map. So a map's keys depend on all the runs before it. A new thread
//! for each run would reset that, but costs far more than a short run does, and would charge every
//! run for what thread-locals set up. So we find that thread-local by what it holds, and write to it.
//! If a release of std keeps its keys in another way, none is found, and maps stay random.

use std::cell::Cell;
use std::hash::RandomState;
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};

thread_local! {
    /// The thread-locals of the executable are the same distance apart in every thread.
    static ANCHOR: Cell<u64> = const { Cell::new(0) };
}

/// From the anchor to std's keys, or zero if they have not been found.
static DISTANCE: AtomicIsize = AtomicIsize::new(0);
/// Those of the run in progress.
static KEYS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// Zero, unless the recorder wants the same runs with other keys.
static SALT: AtomicU64 = AtomicU64::new(0);

/// The keys of a new map. The first call in a thread has std fetch that thread's.
fn next_keys() -> Option<[u64; 2]> {
    let state = RandomState::new();
    // SAFETY: the sizes are equal, and a `RandomState` of that size is two integers.
    (size_of_val(&state) == 16).then(|| unsafe { std::mem::transmute_copy(&state) })
}

fn place(distance: isize) -> *mut [u64; 2] {
    std::ptr::with_exposed_provenance_mut(
        ANCHOR.with(|anchor| anchor.as_ptr().addr()).wrapping_add_signed(distance),
    )
}

pub fn find() {
    let salt =
        std::env::var(p2vlmc_protocol::SALT_VARIABLE).ok().and_then(|text| text.parse().ok());
    SALT.store(salt.unwrap_or(0), Relaxed);
    let is_successor = |[a, b]: [u64; 2], of: [u64; 2]| {
        [[a.wrapping_sub(1), b], [a, b.wrapping_sub(1)]].contains(&of)
    };
    let Some(keys) = next_keys() else { return };
    for start in super::system::thread_local_blocks()
        .into_iter()
        .flat_map(|block| (block.start..block.end.saturating_sub(15)).step_by(8))
    {
        let distance = start.wrapping_sub(place(0).addr()) as isize;
        // SAFETY: the system has said that these bytes are this thread's thread-locals.
        let read = || unsafe { place(distance).read_volatile() };
        // They are std's if they change with the next map, which nothing else here does.
        if start % 8 == 0
            && is_successor(read(), keys)
            && next_keys().is_some_and(|next| is_successor(read(), next))
        {
            return DISTANCE.store(distance, Relaxed);
        }
    }
}

/// Starts a run on the thread that called [`find`], or on one that has [joined](join_run) a run.
#[inline]
pub fn set([seed, run]: [u64; 2]) {
    let keys = [seed, run ^ SALT.load(Relaxed).reverse_bits()];
    KEYS.iter().zip(keys).for_each(|(shared, key)| shared.store(key, Relaxed));
    write(keys);
}

/// Gives this thread the keys that the run in progress started with.
pub fn join_run() {
    if next_keys().is_some() {
        write(KEYS.each_ref().map(|key| key.load(Relaxed)));
    }
}

#[inline]
fn write(keys: [u64; 2]) {
    let distance = DISTANCE.load(Relaxed);
    if distance != 0 {
        // SAFETY: `find` has seen std's `Cell` of two integers there, and nothing borrows one for long.
        unsafe { place(distance).write_volatile(keys) };
    }
}
