//! The functions that run as they are, and are charged a price.

use super::prices::{self, ALIGNING, START_THREAD};
use super::{call_recorder, heap, sampler, threads, window};
use p2vlmc_protocol::counting::{
    Call, Caller, Handler, Original, Replaced, Sampled, Slot, StandIn,
};
use std::sync::atomic::Ordering::Relaxed;

/// A [`Handler`] for each kind of [`StandIn`].
pub fn handlers() -> Vec<u64> {
    macro_rules! numbered {
        ($($number:literal)*) => { [$(handle::<$number> as Handler),*] };
    }
    let all: [Handler; StandIn::ALL.len()] = numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    all.map(|handler| handler as usize as u64).to_vec()
}

pub fn replaced() -> Vec<Replaced> {
    macro_rules! from_libc {
        ($($stand_in:ident: $($name:ident)*;)*) => {
            vec![$($({
                let address: u64;
                // A declaration in Rust could clash with the compiler's own, and change the program's code.
                // SAFETY: it only reads the address that the loader has resolved for this processor.
                unsafe {
                    std::arch::asm!(
                        concat!("mov {}, [rip + ", stringify!($name), "@GOTPCREL]"),
                        out(reg) address,
                        options(pure, readonly, nostack, preserves_flags),
                    );
                }
                Replaced { name: stringify!($name).to_owned(), address, stand_in: StandIn::$stand_in }
            },)*)*]
        };
    }
    let mut all = from_libc! {
        Allocate: malloc;
        AllocateArray: calloc;
        AllocateAligned: memalign aligned_alloc;
        AllocateInto: posix_memalign;
        Reallocate: realloc;
        Free: free;
        Copy: memmove memcpy;
        Fill: memset;
        Compare: bcmp memcmp;
        Measure: strlen;
        Search: memchr;
        StartThread: pthread_create;
        SetHandler: sigaction;
        Unload: dlclose;
    };
    all.push(Replaced {
        name: String::new(),
        address: window::CONTROL as usize as u64,
        stand_in: StandIn::Control,
    });
    all
}

/// Each kind gets a copy of this, in which the optimiser leaves only its own arm.
unsafe extern "C" fn handle<const KIND: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    caller: &Caller,
    original: Original,
) -> usize {
    let address = original as usize;
    // SAFETY: the program was about to make this very call.
    let call = || unsafe { original(a, b, c, d) };
    let Some(slot) = threads::own_slot() else { return call() };
    let allocated = |block: usize, size: usize, extra: usize| {
        heap::remember(block, size);
        heap::count(slot, Some(size), if block == 0 { 0 } else { size as i64 }, address, caller);
        (block, prices::to_allocate(size) + if block == 0 { 0 } else { extra })
    };
    // SAFETY: for each kind, the arguments are those that its documentation names, and were fit for the call.
    let (result, price) = unsafe {
        match StandIn::ALL[KIND] {
            StandIn::Allocate => allocated(call(), a, 0),
            StandIn::AllocateZeroed => allocated(call(), a, prices::to_clear(a)),
            StandIn::AllocateArray => {
                allocated(call(), a.saturating_mul(b), prices::to_clear(a.saturating_mul(b)))
            }
            StandIn::AllocateAligned => allocated(call(), b, ALIGNING),
            StandIn::AllocateInto => {
                let status = call();
                let block = if status as i32 == 0 {
                    std::ptr::with_exposed_provenance::<usize>(a).read()
                } else {
                    0
                };
                (status, allocated(block, c, ALIGNING).1)
            }
            StandIn::Reallocate => {
                let (before, block) = (heap::forget(a), call());
                // A failure leaves the old block as it was.
                let (held, size) = if block == 0 && b > 0 { (a, before) } else { (block, b) };
                heap::remember(held, size);
                heap::count(slot, Some(b), size as i64 - before as i64, address, caller);
                (block, prices::to_reallocate(before, b))
            }
            StandIn::Free => {
                let size = heap::forget(a);
                heap::count(slot, None, -(size as i64), address, caller);
                (call(), if a == 0 { 3 } else { prices::to_free(size) })
            }
            StandIn::Copy => (call(), prices::to_copy(c)),
            StandIn::Fill => (call(), prices::to_fill(c)),
            StandIn::Compare => {
                let order = call();
                (
                    order,
                    prices::to_compare(if order as i32 == 0 || c <= 32 {
                        c
                    } else {
                        common_start(a, b, c)
                    }),
                )
            }
            StandIn::Measure => {
                let length = call();
                (length, prices::to_search(length))
            }
            StandIn::Search => {
                let found = call();
                (found, prices::to_search(if found == 0 { c } else { found - a }))
            }
            StandIn::StartThread => (threads::start([a, b, c, d], original), START_THREAD),
            StandIn::SetHandler => {
                (threads::set_handler([a, b, c, d], original), prices::to_copy(256))
            }
            StandIn::Unload => (call(), (call_recorder(Call::Unloaded, &window::lock()), 0).1),
            StandIn::Control => return call(),
        }
    };
    charge(slot, price as u64, address, caller);
    result
}

#[inline(always)]
fn charge(slot: &Slot, price: u64, address: usize, caller: &Caller) {
    slot.priced.store(slot.priced.load(Relaxed).wrapping_add(price), Relaxed);
    sampler::spend(Sampled::Instructions, price, address, caller);
}

/// How many bytes a comparison has read before the first that differs, to the nearest 32 below.
///
/// # Safety
///
/// Both addresses must have `size` readable bytes.
unsafe fn common_start(a: usize, b: usize, size: usize) -> usize {
    // SAFETY: as the caller has promised.
    let [a, b] = [a, b].map(|start| unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<[u8; 32]>(start), size / 32)
    });
    32 * a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
