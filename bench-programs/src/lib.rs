//! The programs of "Statistical Learning of Markov Chains of Programs" (Incerto, Napolitano and
//! Tribastone), with the paper's inputs. The feature `realistic` adds larger ones.

pub mod arithmetic;
pub mod branches;
pub mod loops;
pub mod search;
pub mod sorts;

#[cfg(feature = "realistic")]
pub mod realistic;
