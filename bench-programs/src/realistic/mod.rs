//! Programs of the size that people really measure.

pub mod json;
pub mod paths;
pub mod regex;
pub mod retries;
pub mod sorts;
pub mod table;
