//! What `fit` has learnt.

use crate::console::{self, counted};
use p2vlmc_learner::Model;
use p2vlmc_traces::{Program, Summary};
use serde::Serialize;
use std::borrow::Cow;
use std::fmt;

#[derive(Serialize)]
pub struct Learnt<'a> {
    workload: &'a str,
    #[serde(flatten)]
    usual: Description<'a>,
    /// The other costs.
    costs: Vec<Description<'a>>,
}

#[derive(Serialize)]
pub struct Description<'a> {
    cost: &'a str,
    scheme: &'static str,
    locations: u64,
    nodes: u64,
    order: u32,
    cutoff: f64,
    log_likelihood: f64,
    reasons: &'a [String],
    #[serde(skip)]
    is_built_in: bool,
}

impl<'a> Learnt<'a> {
    pub fn new(summary: &'a Summary, models: &'a [Cow<'_, Model>]) -> Self {
        let describe = |model: &'a Cow<'_, Model>| Description::new(model, &summary.program);
        let (usual, costs) = (describe(&models[0]), models[1..].iter().map(describe).collect());
        Self { workload: &summary.name, usual, costs }
    }
}

impl<'a> Description<'a> {
    pub fn new(model: &'a Model, program: &'a Program) -> Self {
        Self {
            cost: model.cost.name(program),
            scheme: model.scheme().name(),
            locations: model.location_count(),
            nodes: model.node_count(),
            order: model.order(),
            cutoff: model.cutoff(),
            log_likelihood: model.log_likelihood(),
            reasons: &model.reasons,
            is_built_in: matches!(model.cost, p2vlmc_learner::Cost::BuiltIn(_)),
        }
    }
}

impl fmt::Display for Learnt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.workload, self.usual)?;
        let (built_in, named): (Vec<_>, Vec<_>) =
            self.costs.iter().partition(|own| own.is_built_in);
        named.iter().try_for_each(|cost| write!(f, "\n{}, {cost}", self.workload))?;
        match Vec::from_iter(built_in.iter().map(|own| own.cost)).join(", ") {
            none if none.is_empty() => Ok(()),
            names => write!(f, "\n{}, {names}: the histogram of each", self.workload),
        }
    }
}

impl fmt::Display for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cost, scheme, order, .. } = self;
        if self.is_built_in {
            return write!(
                f,
                "{cost}: the histogram of the runs, with {}",
                counted(self.locations, "distinct total")
            );
        }
        let (locations, nodes) = (counted(self.locations, "location"), counted(self.nodes, "node"));
        let (cutoff, likelihood) = (console::real(self.cutoff), console::real(self.log_likelihood));
        write!(
            f,
            "{cost}: {scheme} model of order {order}; {locations}, {nodes}, cutoff {cutoff}, log-likelihood {likelihood}"
        )?;
        self.reasons.iter().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}
