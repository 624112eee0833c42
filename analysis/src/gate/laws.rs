//! Judges how a cost grows with each observed size. A small quadratic part passes any tolerance today.

use super::WorseLaw;
use crate::growth::{Scaling, Term};
use crate::{Costs, Error};
use p2vlmc_traces::{Sample, Summary};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Laws are set side by side at this many times the largest size.
const FURTHER: f64 = 100.0;
/// Only so many observations are looked at.
const OBSERVATIONS: usize = 16;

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
fn each_law(
    sample: &Sample,
    cost: &str,
    mut visit: impl FnMut(&str, Scaling),
) -> Result<(), Error> {
    let (costs, Summary { program, tally, .. }) = (Costs { sample, times: None }, &sample.summary);
    let Some(cost) = costs.all().into_iter().find(|own| own.name(program) == cost) else {
        return Ok(());
    };
    for name in program.observations_in(tally).take(OBSERVATIONS) {
        Scaling::new(costs, cost, name)?
            .into_iter()
            .for_each(|scaling| visit(&program[name], scaling));
    }
    Ok(())
}

/// Those of the old side.
pub fn to_keep(sample: &Sample, cost: &str) -> Result<Laws, Error> {
    let mut laws = Laws::new();
    each_law(sample, cost, |observed, scaling| {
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
pub fn worsened(
    before: &Laws,
    now: &Sample,
    cost: &str,
    tolerance: f64,
) -> Result<Vec<WorseLaw>, Error> {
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
            findings.push(WorseLaw {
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
