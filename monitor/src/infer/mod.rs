//! Exact inference by variable elimination (Zhang and Poole, 1994), kept in buckets (Dechter, 1999).
//!
//! [`Plan`] orders the variables once for a network. Each *factor* (a variable's table, the weights
//! of a range, or a bucket's message) lies in the bucket of its first unobserved variable. A bucket
//! multiplies its factors, sums its variable out, and leaves the result as a message in a later
//! bucket. What reaches the target is proportional to its posterior, and sums to the probability
//! of the evidence.
//!
//! Take `A → B → C → D` with the target `C`. Bucket `A` holds P(A) and P(B | A), and leaves P(B) in
//! bucket `B`, which leaves P(C). P(D | C) takes no part: a variable with neither evidence nor the
//! target below it sums to 1. Observing `D = d` adds the column P(d | C) at the target, and no
//! bucket is done again. Observing `B = b` then turns P(B | A) into P(b | A) and P(C | B) into
//! P(C | b): bucket `A` is done again and leaves a constant, and bucket `B` is empty.
//!
//! Evidence only ever makes factors smaller, so the plan's sizes bound every update.

mod buckets;
mod joint;
mod kernel;
mod lists;
mod plan;
mod probability;
mod product;

pub(crate) use buckets::Buckets;
pub(crate) use joint::{Joint, sum};
pub(crate) use plan::Plan;
pub(crate) use probability::Probability;
pub(crate) use product::least_positive;
