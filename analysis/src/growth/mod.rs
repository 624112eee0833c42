//! How a cost grows with an observed value. It is counted from the runs, with no model of their paths.
//!
//! [`Growth`] is a table of what the runs did. [`Scaling`] finds the law behind it, such as n log n, and so
//! predicts sizes that were never run:
//!
//! 1. `bins` gathers the runs by size, three bins for each doubling.
//! 2. `steep` looks for a function or a line that grows faster than the total, where it would be lost.
//! 3. `laws` fits the rest with as few terms as will do, and keeps every law that fits about as well.
//! 4. `scaling` tries all that on the smaller sizes alone, to see whether it predicts the largest.

mod bins;
mod fit;
mod laws;
mod lines;
mod pieces;
mod scaling;
mod spread;
mod steep;
mod table;
mod term;
#[cfg(test)]
mod tests;

pub use lines::{GrowingLine, growing_lines};
pub use scaling::{Check, NoLaw, Prediction, Scaling, SteepPart};
pub use table::{Growth, Row};
pub use term::Term;
