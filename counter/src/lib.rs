//! Counts the instructions of another process, by translating its machine code as it runs.
//!
//! The process maps some memory that this one can write: see [`p2vlmc_protocol::counting`]. When it
//! comes to code that has not been translated, it stops and asks. The [`Translator`] then reads the
//! original code, and writes a copy in which each block first adds its length to a counter.
//!
//! ```text
//! original                 translated
//!     mov  rax, [rdi]          mov  rax, [rdi]
//!                              add  gs:[stripe], 3    ; the flags are about to be overwritten anyway
//!                              jns  take_a_sample
//!     cmp  rax, rsi            cmp  rax, rsi
//!     jb   elsewhere           jb   ask_for_elsewhere ; redirected once that has been translated
//! ```
//!
//! The stack holds the original return addresses, so panics, backtraces and `longjmp` work as ever.
//! A return therefore has to look its translation up, as an indirect jump does.
//!
//! Only the module `x86_64` knows an instruction set.

mod cache;
mod image;
mod module;
mod symbols;
mod translator;
mod x86_64;

pub use image::Address;
pub use symbols::{Frame, frames_at};
pub use translator::{Shared, Translator};

/// Why some code cannot be counted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system does not let us read the process.
    #[error("the system does not allow the worker's code to be read ({0})")]
    Forbidden(#[from] std::io::Error),
    /// The program runs code that is in no file, and so might change at any time.
    #[error("it runs machine code that it has made or can change, as a JIT compiler does")]
    GeneratedCode,
    /// The program runs an instruction that would not do the same from a copy.
    #[error("it runs an instruction that the counter cannot follow ({what}, at {place})")]
    Unsupported {
        /// The instruction.
        what: String,
        /// Its file and its address there.
        place: String,
    },
    /// The translated code has filled its room.
    #[error("it runs more code than the counter has room for")]
    Full,
    /// The worker has said something that the translated code never would.
    #[error("the counter's memory is damaged; does the workload write through a wild pointer?")]
    Damaged,
}
