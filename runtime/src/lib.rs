//! Marks the code whose cost `cargo p2vlmc` samples and models.
//!
//! ```
//! use p2vlmc::prelude::*;
//!
//! #[trace_locations]
//! fn insertion_sort(v: &mut [i32]) {
//!     for i in 1..v.len() {
//!         let mut j = i;
//!         while j > 0 && v[j - 1] > v[j] {
//!             cost!("swaps", 1);
//!             v.swap(j - 1, j);
//!             j -= 1;
//!         }
//!     }
//! }
//!
//! #[workload]
//! fn sort9(rng: &mut RunRng) {
//!     let mut v: [i32; 9] = rng.random();
//!     insertion_sort(&mut v);
//! }
//! # sort9(&mut RunRng::new(0, 0));
//! ```
//!
//! A workload needs no marked code: its instructions, allocations and time are counted in any case,
//! and [`measure`] says which part of it.
//!
//! `cargo p2vlmc` turns on the features `trace` and `count` for its own builds. Without them this crate
//! is `no_std`, and a marked function compiles to what you wrote. The feature `forecast` keeps `trace`
//! on for good, and adds the module `forecast`, which tells a running call how it is likely to end.

#![cfg_attr(not(any(feature = "trace", feature = "count")), no_std)]

#[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
extern crate alloc;

#[cfg(feature = "count")]
mod count;
#[cfg(not(feature = "trace"))]
#[allow(missing_docs, reason = "only the expansions of the macros use its items")]
mod dormant;
#[cfg(feature = "forecast")]
pub mod forecast;
#[cfg(any(feature = "trace", feature = "count"))]
#[allow(missing_docs, reason = "only the expansions of the macros use its items")]
mod harness;
#[cfg(feature = "trace")]
#[allow(missing_docs, reason = "only the expansions of the macros use its items")]
mod record;
mod rng;
#[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
mod saved;
mod values;

#[cfg(not(feature = "trace"))]
use dormant as mode;
#[cfg(feature = "trace")]
use record as mode;

pub use rng::RunRng;
#[cfg(any(feature = "alloc", feature = "trace", feature = "count"))]
pub use saved::{SavedTape, TapeError};
pub use values::{Amount, Observable};
pub use {rand, rand_distr};

/// Records each basic block that a run visits.
///
/// It goes on a function, or on an impl block, trait or inline module to trace every function
/// inside. Closures and nested functions are traced with the function that holds them.
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = source`, for every parameter | also defines a workload; a source is a range or a [`rand_distr`] distribution, and may use the inputs before it |
/// | `skip` | leaves this item out of a marked one |
/// | `crate = path` | where to find this crate, if another one re-exports it |
///
/// ```
/// use p2vlmc::prelude::*;
///
/// #[trace_locations(a = 0..=200, b = 0..=a)]
/// fn gcd(a: u32, b: u32) -> u32 {
///     if b == 0 { a } else { gcd(b, a % b) }
/// }
/// # assert_eq!(gcd(12, 8), 4);
/// ```
pub use mode::trace_locations;

/// Defines a workload: each call of the function is one run. Its own body is not traced.
///
/// The function takes a `&mut` [`RunRng`]. With `files = "pattern"` it takes `&[u8]` or `&str`
/// instead, and runs once for each matching file in the package. If it returns an `Err`, the run's
/// outcome is `erred`.
///
/// ```
/// use p2vlmc::prelude::*;
///
/// #[workload(files = "corpus/**/*.txt")]
/// fn numbers(text: &str) -> Result<u64, std::num::ParseIntError> {
///     text.trim().parse()
/// }
/// ```
pub use mode::workload;

/// Everything that annotated code needs.
pub mod prelude {
    pub use crate::{RunRng, cost, measure, observe, trace_locations, untraced, workload};
    pub use rand::distr::Distribution as _;
    pub use rand::seq::{IndexedMutRandom as _, IndexedRandom as _};
    pub use rand::seq::{IteratorRandom as _, SliceRandom as _};
    pub use rand::{Rng as _, RngExt as _};
    pub use rand_distr;
}

/// Says which part of a workload its instructions, allocations and time are of.
///
/// Several calls add up. In a workload that has none, those costs are of the whole call. Steps and
/// named costs are counted wherever they happen.
///
/// ```
/// use p2vlmc::prelude::*;
///
/// #[workload]
/// fn sort(rng: &mut RunRng) {
///     let mut numbers: Vec<u32> = rng.random_iter().take(1000).collect();
///     measure(|| numbers.sort());
/// }
/// # sort(&mut RunRng::new(0, 0));
/// ```
#[inline(always)]
pub fn measure<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "count")]
    let work = || count::measure(work);
    work()
}

/// Runs `work` without counting any cost of it, as for building an input.
#[inline(always)]
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(any(feature = "trace", feature = "count"))]
    let work = || harness::untraced(work);
    work()
}

/// Adds a whole [`Amount`] to the run's total for a named cost.
///
/// It works in any code that a run reaches, traced or not. The amount is evaluated with recording
/// off too, so that its side effects stay the same.
///
/// ```
/// # let line = "a line";
/// p2vlmc::cost!("bytes", line.len());
/// ```
#[macro_export]
macro_rules! cost {
    ($name:literal, $amount:expr $(,)?) => {
        $crate::__private::cost($crate::__site!($name, true), $amount)
    };
}

/// Notes an [`Observable`] value of the run: a number, a boolean or a label. The last one counts.
///
/// ```
/// # let input = [1, 2, 3];
/// p2vlmc::observe!("length", input.len());
/// ```
#[macro_export]
macro_rules! observe {
    ($name:literal, $value:expr $(,)?) => {
        $crate::__private::observe($crate::__site!($name, false), &$value)
    };
}

/// What the macros' expansions use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    #[cfg(any(feature = "trace", feature = "count"))]
    pub use crate::harness::expansion::*;
    pub use crate::mode::expansion::*;

    pub const fn check_name(name: &str) {
        assert!(
            !matches!(name.as_bytes(), b"" | b"steps"),
            "a cost or observation needs a name, and `steps` is taken"
        );
    }
}
