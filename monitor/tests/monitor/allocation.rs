//! An update allocates nothing.

use crate::{Dice, random_network, timed_network, watcher};
use p2vlmc_monitor::{Evidence, Range, Watcher};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn states_need_no_allocation() {
    let dice = &mut Dice(1);
    for _ in 0..200 {
        let network = Arc::new(random_network(dice, 14));
        let ids: Vec<_> = network.ids().collect();
        let mut watcher = Watcher::new(network.clone(), ids[dice.below(ids.len())]).unwrap();
        let before = ALLOCATIONS.get();
        for step in 0..40 {
            let id = ids[dice.below(ids.len())];
            watcher.observe(id, Evidence::State(dice.below(network[id].states().len()))).unwrap();
            black_box(watcher.forecast().ok());
            if step % 8 == 0 {
                watcher.reset();
            }
        }
        assert_eq!(ALLOCATIONS.get(), before);
    }
}

#[test]
fn nor_do_numbers_ranges_and_the_time() {
    let network = timed_network();
    let (mut watcher, second) = (watcher(&network, "time(c)"), network.id("time(b)").unwrap());
    let before = ALLOCATIONS.get();
    for now in [1.0, 4.0, 4.5, 100.0] {
        watcher.set_now(now).unwrap();
        watcher.forecast().unwrap();
        watcher.observe_text("time(a)", "3.9").unwrap();
        watcher.observe(second, Range::between(4.0, 4.4)).unwrap();
        let forecast = watcher.forecast().unwrap();
        black_box((forecast.mean(), forecast.quantile(0.9), forecast.above(5.0)));
        watcher.reset();
    }
    assert_eq!(ALLOCATIONS.get(), before);
}
