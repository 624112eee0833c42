//! The Bayesian Interchange Format, version 0.15, as bnlearn, pgmpy, pyAgrum and JavaBayes write it.
//!
//! Other tools take only plain words as names. So a name that is not one is respelt, and a comment
//! before its variable keeps the original names of the variable and its states.

mod read;
mod tokens;
mod write;

/// Starts that comment. A JSON list follows.
const NAMES: &str = "// p2vlmc-names ";
