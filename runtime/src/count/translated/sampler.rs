//! Takes samples of the call stack, at even distances in instructions, allocations or bytes.
//!
//! Each counter runs up from below zero, and a sample is due when it gets there. The sample stands for
//! all that the counter ran through, so the samples' weights add up to the totals. The distances vary a
//! little, or they could fall into step with a loop. No clock is involved, so the seed fixes them.

use super::{call_recorder, child, threads, window};
use crate::harness::system;
use p2vlmc_protocol::counting::{
    Call, Caller, FrameRule, Leaf, STRIPES, Sampled, Slot, StackSample, Stop,
};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Of a deeper stack, a sample keeps the innermost and the outermost half of this many calls.
const KEPT_CALLS: usize = 128;
/// Unwinding a frame costs about as much as 50 instructions. At this distance for each, it stays a small part.
const DISTANCE_FOR_FRAME: u64 = 200;
/// After each so many samples of one run, the distances double, so that a very long run needs few.
const SAMPLES_FOR_DOUBLING: u64 = 1 << 13;

/// A counter that the handlers of replaced functions add to.
struct Countdown {
    value: Cell<i64>,
    distance: Cell<u64>,
}

struct Thread {
    stack: Cell<[usize; 2]>,
    /// How far each stripe has had to run since its last sample.
    distances: [Cell<u64>; STRIPES],
    /// For each kind of [`Sampled`]. That for instructions has the prices.
    countdowns: [Countdown; 3],
    dice: Cell<u64>,
    /// The instructions at which a doubtful run is stopped.
    limit: Cell<u64>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            stack: Cell::new([0; 2]),
            distances: [const { Cell::new(0) }; STRIPES],
            countdowns: [const { Countdown { value: Cell::new(0), distance: Cell::new(0) } }; 3],
            dice: Cell::new(0),
            limit: Cell::new(u64::MAX),
        }
    };
}

/// The position of the run in progress, and how many samples it has.
static POSITION: AtomicUsize = AtomicUsize::new(0);
static TAKEN: AtomicU64 = AtomicU64::new(0);

pub fn begin_thread(slot: &Slot, stack: Range<usize>) {
    THREAD.with(|thread| {
        thread.stack.set([stack.start, stack.end]);
        thread.dice.set(POSITION.load(Relaxed) as u64);
        thread.restart(slot);
    });
}

#[inline]
pub fn begin_run(position: usize) {
    POSITION.store(position, Relaxed);
    let taken = TAKEN.load(Relaxed);
    TAKEN.store(0, Relaxed);
    // The long distances of the last run would leave this one with no sample.
    if let (SAMPLES_FOR_DOUBLING.., Some(slot)) = (taken, threads::own_slot()) {
        let _locked = window::lock();
        THREAD.with(|thread| thread.restart(slot));
    }
}

/// Says that the samples of the run in progress do not count.
pub fn void_run() {
    push(Sampled::Instructions, 0, Leaf::Replaced(0), &[], &window::lock());
}

/// Has the child end once this thread has run so many more instructions.
#[inline]
pub fn set_limit(limit: Option<u64>) {
    let at = limit
        .zip(threads::own_slot())
        .map(|(limit, slot)| slot.instructions().saturating_add(limit));
    THREAD.with(|thread| thread.limit.set(at.unwrap_or(u64::MAX)));
}

/// The [`SlowPath`](p2vlmc_protocol::counting::SlowPath).
pub extern "C" fn slow_path(
    stop: &Stop,
    stack_pointer: usize,
    frame_pointer: usize,
    target: usize,
) {
    let (&Stop { id, stripe, rule }, locked) = (stop, window::lock());
    let Some(slot) = threads::own_slot().filter(|_| stripe != Stop::LACKS_CODE) else {
        return call_recorder(Call::Translate { stop: id, target: target as u64 }, &locked);
    };
    THREAD.with(|thread| {
        let (counter, distance) =
            (&slot.stripes[stripe as usize], &thread.distances[stripe as usize]);
        let beyond = counter.load(Relaxed);
        let leaf = Leaf::Block { stop: id, from_end: beyond.try_into().unwrap_or(u16::MAX) };
        let taken_off = thread.sample(
            Sampled::Instructions,
            beyond,
            distance,
            leaf,
            (rule, stack_pointer, frame_pointer),
            &locked,
        );
        counter.store(beyond - taken_off, Relaxed);
        slot.carried.store(slot.carried.load(Relaxed).wrapping_add(taken_off), Relaxed);
        if thread.limit.get() != u64::MAX && slot.instructions() > thread.limit.get() {
            child().board.has_passed_limit.store(1, Relaxed);
            system::exit_at_once(0);
        }
    });
}

/// Adds an amount that the replaced function at `address` has spent for its caller.
#[inline(always)]
pub fn spend(of: Sampled, amount: u64, address: usize, caller: &Caller) {
    #[cold]
    fn at_zero(of: Sampled, address: usize, caller: &Caller) {
        // The return address is on top of the stack, as at the first instruction of any function.
        let place = (
            FrameRule { size: 8, ..FrameRule::default() },
            (&raw const caller.return_address).addr(),
            caller.frame_pointer,
        );
        THREAD.with(|thread| {
            let Countdown { value, distance } = &thread.countdowns[of as usize];
            value.set(
                value.get()
                    - thread.sample(
                        of,
                        value.get(),
                        distance,
                        Leaf::Replaced(address as u64),
                        place,
                        &window::lock(),
                    ),
            );
        });
    }
    let is_due = THREAD.with(|thread| {
        let value = &thread.countdowns[of as usize].value;
        value.set(value.get().saturating_add(amount as i64));
        value.get() >= 0
    });
    if is_due {
        at_zero(of, address, caller);
    }
}

impl Thread {
    /// Puts each counter at a random place on the way to its first sample.
    fn restart(&self, slot: &Slot) {
        for (counter, distance) in slot.stripes.iter().zip(&self.distances) {
            let start = self.first_value(Sampled::Instructions, distance);
            slot.carried.store(
                slot.carried.load(Relaxed).wrapping_add(counter.swap(start, Relaxed) - start),
                Relaxed,
            );
        }
        for (of, Countdown { value, distance }) in Sampled::ALL.into_iter().zip(&self.countdowns) {
            value.set(self.first_value(of, distance));
        }
    }

    fn first_value(&self, of: Sampled, distance: &Cell<u64>) -> i64 {
        distance.set(child().errand.periods[of as usize]);
        -1 - self.roll(distance.get()) as i64
    }

    /// A random number below `bound`, from a linear congruential generator.
    fn roll(&self, bound: u64) -> u64 {
        self.dice.set(
            self.dice
                .get()
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407),
        );
        ((u128::from(self.dice.get()) * u128::from(bound)) >> 64) as u64
    }

    /// Takes a sample for a counter that is `beyond` zero, if this work counts. Returns what to take off the counter.
    fn sample(
        &self,
        of: Sampled,
        beyond: i64,
        distance: &Cell<u64>,
        leaf: Leaf,
        place: (FrameRule, usize, usize),
        locked: &window::Locked,
    ) -> i64 {
        let (board, period) = (child().board, child().errand.periods[of as usize]);
        // One large amount may cross several distances at once.
        let (before, crossed) = (distance.get(), beyond as u64 / distance.get() * distance.get());
        let is_paused = threads::own_slot().is_some_and(|slot| slot.pauses.load(Relaxed) != 0);
        let (mut callers, mut depth) = ([0; KEPT_CALLS], 0);
        if board.window.is_open.load(Relaxed) != 0 && board.is_warm.load(Relaxed) != 0 && !is_paused
        {
            depth = self.unwind(place, &mut callers);
            push(of, before + crossed, leaf, &callers[..depth.min(KEPT_CALLS)], locked);
            TAKEN.store(TAKEN.load(Relaxed) + 1, Relaxed);
        }
        let for_depth = depth.saturating_sub(KEPT_CALLS) as u64 * DISTANCE_FOR_FRAME
            / child().errand.periods[0];
        let mean =
            (period * (1 + for_depth)) << (TAKEN.load(Relaxed) / SAMPLES_FOR_DOUBLING).min(20);
        distance.set(mean - mean / 8 + self.roll(mean / 4 + 1));
        (crossed + distance.get()) as i64
    }

    /// Fills in the return addresses, innermost first, and returns how many there were.
    fn unwind(
        &self,
        (mut rule, mut stack_pointer, mut frame_pointer): (FrameRule, usize, usize),
        callers: &mut [u64; KEPT_CALLS],
    ) -> usize {
        const HALF: usize = KEPT_CALLS / 2;
        let ([bottom, top], board, mut depth) = (self.stack.get(), child().board, 0);
        // Wrong tables must not lead anywhere but up the part of this thread's stack that is in use.
        let lowest = if stack_pointer < bottom { top } else { stack_pointer };
        let read = |address: usize| {
            let word = std::ptr::with_exposed_provenance::<usize>(address);
            let is_on_stack = (lowest..=top.saturating_sub(8)).contains(&address);
            // SAFETY: that part is mapped, and the frames in it are waiting for us.
            is_on_stack.then(|| unsafe { word.read_unaligned() })
        };
        while rule.size != 0 {
            let above = if rule.is_from_frame_pointer != 0 { frame_pointer } else { stack_pointer }
                .wrapping_add(rule.size as usize);
            let Some(return_address) =
                read(above.wrapping_sub(8)).filter(|_| above > stack_pointer)
            else {
                break;
            };
            if rule.saved_frame_pointer != 0 {
                // After it has been popped, the table still names its place below the stack pointer.
                frame_pointer = read(above.wrapping_sub(rule.saved_frame_pointer.into()))
                    .unwrap_or(frame_pointer);
            }
            let Some(next) = board.rule(return_address as u64) else { break };
            // The second half is a ring, which ends up with the outermost calls.
            callers[if depth < HALF { depth } else { HALF + depth % HALF }] = return_address as u64;
            (rule, stack_pointer, depth) = (next, above, depth + 1);
        }
        if depth > KEPT_CALLS {
            callers[HALF..].rotate_left(depth % HALF);
        }
        depth
    }
}

fn push(of: Sampled, weight: u64, leaf: Leaf, callers: &[u64], locked: &window::Locked) {
    while !child().board.push_sample(StackSample {
        position: POSITION.load(Relaxed),
        of,
        weight,
        leaf,
        callers,
    }) {
        call_recorder(Call::TakeSamples, locked);
    }
}
