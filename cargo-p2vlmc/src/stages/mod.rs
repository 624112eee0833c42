//! Sampling, fitting and comparing, with their flags and their progress.
//!
//! Each has a command of its own, and `run` does all three. `scoring` and `taped` are what `tail` and `worst` share.

pub mod comparing;
pub mod fitting;
pub mod recording;
pub mod sampling;
pub mod scoring;
pub mod taped;
