//! Gives each thread its counters, and has new threads and the handlers of signals run translated too.

use super::{child, enter, sampler, window};
use crate::harness::{give_up, hash_keys, is_forked_child};
use p2vlmc_protocol::Fault;
use p2vlmc_protocol::counting::{Original, Slot};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_long};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const SYS_ARCH_PRCTL: c_long = 158;
const ARCH_SET_GS: c_long = 0x1001;
/// The slow path keeps every vector register on the stack, and a sample's addresses too.
const ROOM_FOR_HANDLER: usize = 16 << 10;

/// `pthread_attr_t`, with room to spare.
type Attributes = [u64; 16];
/// `struct sigaction`, whose first word is the handler.
type Action = [usize; 19];

// SAFETY: these are the signatures in glibc and musl, with integers for the pointers that we do not follow.
unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    safe fn pthread_self() -> usize;
    fn pthread_getattr_np(thread: usize, attributes: &mut Attributes) -> c_int;
    fn pthread_attr_getstack(attributes: &Attributes, start: &mut usize, size: &mut usize)
    -> c_int;
    fn pthread_attr_destroy(attributes: &mut Attributes) -> c_int;
    /// Its result is the start of the stack, flags, and its size.
    safe fn sigaltstack(new: Option<&[usize; 3]>, old: &mut [usize; 3]) -> c_int;
}

thread_local! {
    static SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    /// Where translated code parks registers. A forked child has its own, unlike the slot.
    static SCRATCH: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
}

#[inline]
pub fn own_slot() -> Option<&'static Slot> {
    SLOT.get()
}

/// From the thread pointer, which is what `pthread_self` returns on this system.
pub fn scratch_offset() -> u64 {
    SCRATCH.with(|scratch| scratch.as_ptr().expose_provenance()).wrapping_sub(pthread_self()) as u64
}

pub fn point_segment_at(address: usize) -> io::Result<()> {
    // SAFETY: nothing but translated code uses `gs`.
    let result = unsafe { syscall(SYS_ARCH_PRCTL, ARCH_SET_GS, address) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Makes this thread ready to run translated code.
pub fn join() -> &'static Slot {
    let (board, stack, _locked) = (child().board, own_stack(), window::lock());
    let Some(position) = board.slots.iter().position(|slot| slot.is_taken.load(Relaxed) == 0)
    else {
        give_up(Fault::Uncountable, "it has more threads at once than the counter has room for")
    };
    let slot = &board.slots[position];
    if position == board.used_slots().len() {
        // An earlier child may have left anything there.
        [&slot.pauses, &slot.clone_flags].iter().for_each(|word| word.store(0, Relaxed));
        slot.marks
            .iter()
            .zip([slot.instructions(), slot.priced.load(Relaxed)])
            .for_each(|(mark, now)| mark.store(now, Relaxed));
        board.slots_used.store(position as u64 + 1, Relaxed);
    }
    slot.is_taken.store(1, Relaxed);
    let _ = point_segment_at(std::ptr::from_ref(slot).expose_provenance());
    sampler::begin_thread(slot, stack);
    SLOT.set(Some(slot));
    slot
}

fn own_stack() -> Range<usize> {
    let (mut attributes, mut start, mut size) = (Attributes::default(), 0, 0);
    // SAFETY: the attributes are read and destroyed only once they have been filled in.
    unsafe {
        if pthread_getattr_np(pthread_self(), &mut attributes) == 0 {
            pthread_attr_getstack(&attributes, &mut start, &mut size);
            pthread_attr_destroy(&mut attributes);
        }
    }
    start..start + size
}

/// # Safety
///
/// The arguments must be fit for `create`, which is `pthread_create`.
pub unsafe fn start(
    [thread, attributes, function, argument]: [usize; 4],
    create: Original,
) -> usize {
    const TASK: Layout = Layout::new::<[usize; 2]>();
    unsafe extern "C" fn run(task: *mut [usize; 2]) -> usize {
        // SAFETY: the task is ours to read and free, and holds what the thread was to call.
        unsafe {
            let [function, argument] = task.read();
            System.dealloc(task.cast(), TASK);
            hash_keys::join_run();
            let slot = join();
            let result = enter(function, [argument, 0, 0]);
            SLOT.set(None);
            slot.is_taken.store(0, Relaxed);
            result
        }
    }
    // SAFETY: the task is written only if there is memory for it, and the rest is as the caller asked.
    unsafe {
        let Some(task) = System.alloc(TASK).cast::<[usize; 2]>().as_mut() else { return 11 };
        *task = [function, argument];
        create(
            thread,
            attributes,
            run as *const () as usize,
            std::ptr::from_mut(task).expose_provenance(),
        )
    }
}

/// The program's own handler for each signal.
static HANDLERS: [AtomicUsize; 65] = [const { AtomicUsize::new(0) }; 65];

/// # Safety
///
/// The arguments must be fit for `sigaction`.
pub unsafe fn set_handler([signal, new, old, _]: [usize; 4], sigaction: Original) -> usize {
    let ours = on_signal as *const () as usize;
    // SAFETY: each pointer is null or points to an action, as the caller has promised.
    unsafe {
        let Some(handler) = HANDLERS.get(signal as c_int as usize) else {
            return sigaction(signal, new, old, 0);
        };
        let (mut action, before) = (
            std::ptr::with_exposed_provenance::<Action>(new).as_ref().copied(),
            handler.load(Relaxed),
        );
        // Zero and one stand for the default, and for ignoring the signal.
        if let Some([theirs, ..]) = &mut action
            && ![0, 1, ours].contains(theirs)
        {
            handler.store(std::mem::replace(theirs, ours), Relaxed);
        }
        let result = sigaction(
            signal,
            action.as_ref().map_or(0, |action| action.as_ptr().expose_provenance()),
            old,
            0,
        );
        if let Some([told, ..]) = std::ptr::with_exposed_provenance_mut::<Action>(old)
            .as_mut()
            .filter(|old| result as c_int == 0 && old[0] == ours)
        {
            *told = before;
        }
        result
    }
}

unsafe extern "C" fn on_signal(signal: c_int, details: usize, context: usize) {
    let (handler, mut other_stack) = (HANDLERS[signal as usize].load(Relaxed), [0; 3]);
    sigaltstack(None, &mut other_stack);
    let room = (&raw const other_stack).addr().wrapping_sub(other_stack[0]);
    let lacks_room = room < other_stack[2].min(ROOM_FOR_HANDLER);
    // SAFETY: the program has asked for its handler to be called just so.
    unsafe {
        if own_slot().is_none() || window::is_busy() || is_forked_child() || lacks_room {
            std::mem::transmute::<usize, unsafe extern "C" fn(c_int, usize, usize)>(handler)(
                signal, details, context,
            );
            if lacks_room && own_slot().is_some() && !is_forked_child() {
                give_up(Fault::Uncountable, "it handles a signal on a stack of under 16 KiB");
            }
        } else {
            // The code that was interrupted may have registers parked there.
            let parked = SCRATCH.get();
            enter(handler, [signal as usize, details, context]);
            SCRATCH.set(parked);
        }
    }
}
