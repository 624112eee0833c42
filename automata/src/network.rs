//! A compiled system: every process with locations and edges of its own.

use crate::code::{Address, Expr, Relation, Statement};
use crate::error::Site;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

#[derive(Default)]
pub struct Network {
    pub processes: Vec<Process>,
    /// Of all processes, with their branchpoints.
    pub locations: Vec<Location>,
    /// By a channel's address, the processes that may ever receive on it, in the system's order.
    pub listeners: Vec<Vec<u32>>,
    /// What starts each run: the initialisers that draw random numbers, and `__ON_BEGIN__`.
    pub setup: Vec<Statement>,
    /// The calls of `before_update` and `after_update`.
    pub before_step: Option<Expr>,
    pub after_step: Option<Expr>,
    /// Whether any run has stopped following a curve, and taken it never to change again.
    pub has_sampled: AtomicBool,
}

pub struct Process {
    pub name: String,
    pub initial: usize,
    pub locations: Range<usize>,
    /// Whether it only ever receives.
    pub is_monitor: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Haste {
    None,
    Urgent,
    Committed,
}

pub struct Location {
    pub name: String,
    pub is_named: bool,
    pub is_branchpoint: bool,
    /// Holds 1 while the process is here, so that a property can watch one location alone.
    pub cell: Address,
    pub haste: Haste,
    /// Whether a process here can only wait to receive.
    pub is_passive: bool,
    pub invariant: Condition,
    pub clock_rates: Vec<ClockRate>,
    pub exponential: Option<(Expr, Site)>,
    /// The internal and sending edges, or the branches.
    pub outputs: Vec<Edge>,
    /// The receiving edges, sorted by [`Edge::known_channel`].
    pub inputs: Vec<Edge>,
    pub site: Site,
}

/// `unless || x' == rate`
pub struct ClockRate {
    pub clock: Expr,
    pub rate: Expr,
    pub unless: Expr,
    /// If the rate changes while time passes, its index among the machine's equations.
    pub equation: Option<usize>,
    pub site: Site,
}

/// One for each value of a `select`.
pub struct Edge {
    pub guard: Condition,
    /// The address of its channel.
    pub channel: Option<Expr>,
    /// That address if it is a constant, and otherwise [`Edge::COMPUTED`].
    pub known_channel: Address,
    pub weight: Expr,
    pub update: Vec<Action>,
    pub target: usize,
    /// Of the synchronisation, or of a branch's weight.
    pub site: Site,
}

impl Edge {
    pub const COMPUTED: Address = Address::MAX;
}

/// A part of an update. The commonest kinds need no evaluation and no check.
pub enum Action {
    /// The value is in the cell's range.
    Set {
        cell: usize,
        value: f64,
    },
    /// The value is finite.
    Restart {
        clock: usize,
        value: f64,
    },
    Evaluate(Expr),
}

/// A guard or an invariant: a conjunction.
pub struct Condition {
    pub clauses: Vec<Clause>,
    /// Whether the times at which it holds must be searched for, since a clause has clocks in some
    /// other form than a bound.
    pub is_intricate: bool,
    /// Whether only the first time at which it holds matters, as for an edge on an urgent channel.
    pub is_urgent: bool,
    pub site: Site,
}

pub enum Clause {
    Holds(Expr),
    /// A global variable against a constant, such as `n > 0` or `!busy`.
    Shared {
        cell: usize,
        relation: Relation,
        limit: f64,
    },
    /// `x <= limit`, with no clock in the limit. The relation is never `!=`.
    Bound {
        clock: Expr,
        relation: Relation,
        limit: Expr,
    },
    /// The same for the process's own clock and a constant, which is by far the commonest.
    Own {
        clock: usize,
        relation: Relation,
        limit: f64,
    },
}
