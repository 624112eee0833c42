//! The attribute on every kind of Rust.
