//! All that depends on the instruction set: reading a block, and writing its translation.

mod block;
mod emit;
mod relocate;
mod stubs;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod tests;

pub use block::{Block, Ending};
pub use emit::{Callee, Emitter, Jump, Site};

pub const STACK_POINTER: gimli::Register = gimli::X86_64::RSP;
pub const FRAME_POINTER: gimli::Register = gimli::X86_64::RBP;
