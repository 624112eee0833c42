//! The results that more than one command shows, as text and as JSON.

pub mod blame;
pub mod comparison;
pub mod distribution;
pub mod growing_lines;
pub mod growth;
pub mod history;
pub mod hotspots;
pub mod learnt;
pub mod lines;
pub mod outcomes;
pub mod sampled;
pub mod time;
