//! Judges how a cost grows with each observed size. A small quadratic part passes any tolerance today.

use super::Finding;
use super::side::{Code, Side};
use crate::growth::{Scaling, Term, spans_widely};
use crate::{Costs, Error};
use p2vlmc_traces::Sample;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Laws are set side by side at this many times the largest size.
const FURTHER: f64 = 100.0;
/// Only so many observations are looked at.
const OBSERVATIONS: usize = 4;

/// By the name of the observation.
pub type Laws = BTreeMap<String, Law>;

/// What a baseline keeps of a law.
#[derive(Clone, Serialize, Deserialize)]
pub struct Law {
    cost: String,
    law: Term,
    at: f64,
    /// The most that the mean can be at that size.
    most: f64,
}

/// Passes on the law of `cost` by each observation that has one.
fn each_law<C: Code>(
    side: &mut Side<C>,
    cost: &str,
    mut visit: impl FnMut(&str, Scaling),
) -> Result<(), C::Error> {
    let find = |sample: &Sample| {
        let costs = Costs { sample, times: None };
        let mut all = costs.all().into_iter();
        all.find(|own| own.name(&sample.summary.program) == cost)
    };
    let summary = &side.first.sample.summary;
    for name in Vec::from_iter(summary.program.observations_in(&summary.tally).take(OBSERVATIONS)) {
        let first = Costs { sample: &side.first.sample, times: None };
        // Stacks take a repeat of the runs, which is not worth it for a flag or a label.
        if !find(first.sample)
            .map_or(Ok::<_, Error>(false), |cost| spans_widely(first, cost, name))?
        {
            continue;
        }
        let sample = side.with_stacks()?;
        if let Some(Ok(scaling)) = find(sample)
            .map(|cost| Scaling::new(Costs { sample, times: None }, cost, name))
            .transpose()?
        {
            visit(&sample.summary.program[name], scaling);
        }
    }
    Ok(())
}

/// Those of the old side.
pub fn to_keep<C: Code>(side: &mut Side<C>, cost: &str) -> Result<Laws, C::Error> {
    let mut laws = Laws::new();
    each_law(side, cost, |observed, scaling| {
        let at = FURTHER * scaling.fitted_sizes.1;
        if let Some(prediction) = scaling.predict(at) {
            let most = super::baseline::rounded(prediction.interval.1, 3);
            laws.insert(
                observed.to_owned(),
                Law { cost: cost.to_owned(), law: scaling.law, at, most },
            );
        }
    })?;
    Ok(laws)
}

/// A law is worse if every one that fits today grows faster, and if at a far size today's least is past the old most.
pub fn worsened<C: Code>(
    before: &Laws,
    now: &mut Side<C>,
    cost: &str,
    tolerance: f64,
) -> Result<Vec<Finding>, C::Error> {
    let mut findings = Vec::new();
    if before.values().all(|old| old.cost != cost) {
        return Ok(findings);
    }
    each_law(now, cost, |observed, today| {
        let Some(old) = before.get(observed) else { return };
        let least = today.predict(old.at).map_or(0.0, |own| own.interval.0);
        if today.other_laws.iter().chain([&today.law]).all(|&law| law > old.law)
            && least > (1.0 + tolerance) * old.most
        {
            findings.push(Finding::WorseLaw {
                cost: cost.to_owned(),
                observed: observed.to_owned(),
                laws: [old.law, today.law],
                at: old.at,
                least_factor: least / old.most,
                place: today
                    .steep_parts
                    .into_iter()
                    .find(|part| part.is_certain)
                    .and_then(|part| part.place),
            });
        }
    })?;
    Ok(findings)
}
