//! What `fit` has learnt.

use crate::console::{self, counted};
use p2vlmc_learner::Model;
use p2vlmc_traces::{Program, Summary};
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Learnt<'a> {
    workload: &'a str,
    #[serde(flatten)]
    steps: Description<'a>,
    /// The named costs.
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
}

impl<'a> Learnt<'a> {
    pub fn new(summary: &'a Summary, models: &'a [Model]) -> Self {
        let describe = |model| Description::new(model, &summary.program);
        let (steps, costs) = (describe(&models[0]), models[1..].iter().map(describe).collect());
        Self { workload: &summary.name, steps, costs }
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
        }
    }
}

impl fmt::Display for Learnt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.workload, self.steps)?;
        self.costs.iter().try_for_each(|cost| write!(f, "\n{}, {cost}", self.workload))
    }
}

impl fmt::Display for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cost, scheme, order, .. } = self;
        let (locations, nodes) = (counted(self.locations, "location"), counted(self.nodes, "node"));
        let (cutoff, likelihood) = (console::real(self.cutoff), console::real(self.log_likelihood));
        write!(
            f,
            "{cost}: {scheme} model of order {order}; {locations}, {nodes}, cutoff {cutoff}, log-likelihood {likelihood}"
        )?;
        self.reasons.iter().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}
