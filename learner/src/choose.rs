//! Chooses the scheme and the pruning for one cost.
//!
//! A small model is worth many runs if it is right, and can be badly wrong if not. So a candidate
//! must show no sign of forgetting (see `recount`) and must agree with the training histogram.
//! If none does, the answer is the histogram, as a stepwise chain where that is not too large.

use crate::agreement::{LOOSE, TIGHT, Tolerance, check};
use crate::chain::Solver;
use crate::locations::Locator;
use crate::model::{MAX_LOCATIONS, count_first_order};
use crate::paths::Paths;
use crate::recount::{MAX_CONTEXTS, Recount};
use crate::{ChainModel, ContextTree, Cost, Error, Histogram, LocationId, Locations, Model};
use crate::{ModelKind, Options, Runs, Scheme, Solution, stepwise};
use std::ops::ControlFlow;

/// Contexts are looked for in the first runs, up to this many steps of distinct ones...
const PILOT_DISTINCT_STEPS: usize = 1 << 22;
/// ...or this many in all. They are then counted and tested on every run.
const PILOT_STEPS: usize = 1 << 25;
/// The work of solving a candidate: a second or two.
const MAX_WORK: u64 = 1 << 33;
/// Fewer imported runs than this are sequences to predict, and have no distribution to speak of.
pub const FEW_RUNS: u64 = 10;

/// `too_large` has the schemes that gave the steps too many locations. No cost gives them fewer.
pub fn choose(
    runs: &Runs<'_>,
    cost: Cost,
    histogram: &Histogram,
    options: &Options,
    too_large: &mut Vec<Scheme>,
) -> Result<Model, Error> {
    let schemes = match options.scheme {
        Some(Scheme::Histogram) => {
            let kind = ModelKind::Histogram(histogram.clone());
            return Ok(Model { cost, reasons: Vec::new(), kind });
        }
        Some(Scheme::Stepwise) => vec![],
        _ if runs.program.is_imported() => vec![Scheme::Folded],
        Some(scheme) => vec![scheme],
        None => vec![Scheme::Folded, Scheme::Unwound],
    };
    // Whoever limits the memory wants to see what such a model does, not one that gets around it.
    let is_bound = *options != Options::default();
    let limit = if options.scheme.is_some() { MAX_LOCATIONS } else { MAX_CONTEXTS };
    let chooser = Chooser { runs, cost, histogram, options, limit };

    let mut reasons = Vec::new();
    let mut best: Option<ChainModel> = None;
    for &scheme in &schemes {
        if best.as_ref().is_some_and(|model| model.tree.order() <= 1) {
            break;
        }
        let pilot = match too_large.contains(&scheme) {
            true => Err(Error::TooManyLocations(limit)),
            false => chooser.pilot(scheme),
        };
        if cost == Cost::Steps && matches!(pilot, Err(Error::TooManyLocations(_))) {
            too_large.push(scheme);
        }
        let found = chooser.search(scheme, pilot, &mut reasons)?;
        best = match (best, found) {
            (Some(folded), Some(unwound)) => Some(simpler(folded, unwound, &mut reasons)),
            (earlier, found) => earlier.or(found),
        };
    }
    let kind = match (best, schemes.last()) {
        (Some(model), _) => model.into(),
        (None, Some(&scheme)) if is_bound => {
            reasons.push("no model within these flags fits; with no flags, one does".to_owned());
            chooser.regardless(scheme)?.into()
        }
        (None, _) => chooser.floor(&mut reasons)?,
    };
    Ok(Model { cost, reasons, kind })
}

/// Long folded contexts may only be counting iterations, which unwinding does with less.
fn simpler(folded: ChainModel, unwound: ChainModel, reasons: &mut Vec<String>) -> ChainModel {
    let (chosen, why) = if folded.tree.order() <= unwound.tree.order() {
        (folded, "its contexts are no longer")
    } else if 2 * folded.tree.free_parameters() <= unwound.tree.free_parameters() {
        (folded, "it has far fewer probabilities to estimate")
    } else {
        (unwound, "its contexts are shorter")
    };
    reasons.push(format!("of the two, {}: {why}", chosen.locations.scheme.name()));
    chosen
}

struct Chooser<'a> {
    runs: &'a Runs<'a>,
    cost: Cost,
    histogram: &'a Histogram,
    options: &'a Options,
    limit: usize,
}

/// The first runs, in memory.
struct Pilot<'a> {
    locator: Locator<'a>,
    paths: Paths,
    is_whole: bool,
    /// Noise gains this much with a chance of about one in the number of steps, and no more
    /// contexts than that are tried. So what stays is real.
    strong_cutoff: f64,
}

enum Rejection {
    Because(String),
    Fatal(Error),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        match error {
            Error::Sample(_) | Error::Overflow(_) => Self::Fatal(error),
            _ => Self::Because(error.cause()),
        }
    }
}

impl<'a> Chooser<'a> {
    /// The first candidate of a scheme that passes, from strong pruning to weak.
    fn search(
        &self,
        scheme: Scheme,
        pilot: Result<Pilot<'a>, Error>,
        reasons: &mut Vec<String>,
    ) -> Result<Option<ChainModel>, Error> {
        let mut note = |subject: String, rejection| match rejection {
            Rejection::Because(reason) => {
                reasons.push(format!("{subject}: {reason}"));
                Ok(())
            }
            Rejection::Fatal(error) => Err(error),
        };
        let pilot = match pilot {
            Ok(pilot) => pilot,
            Err(error) => return note(scheme.name().to_owned(), error.into()).map(|()| None),
        };
        // Weak pruning keeps noise, which is only harmless in the very runs that are counted.
        let rungs = [(pilot.strong_cutoff, LOOSE), (pilot.strong_cutoff / 3.0, TIGHT)];
        for &(cutoff, tolerance) in &rungs[..if pilot.is_whole { 2 } else { 1 }] {
            let subject = format!("{} at cutoff {cutoff:.1}", scheme.name());
            match self.try_candidate(&pilot, cutoff, tolerance) {
                Ok(model) => {
                    let totals = match self.has_few_runs() {
                        true => "but with so few runs, the distribution given is their histogram",
                        false => "and agrees with the runs",
                    };
                    reasons.push(format!(
                        "{subject}: forgets nothing that bears on the cost, {totals}"
                    ));
                    return Ok(Some(model));
                }
                Err(rejection) => note(subject, rejection)?,
            }
        }
        Ok(None)
    }

    fn has_few_runs(&self) -> bool {
        self.runs.program.is_imported() && self.histogram.runs() < FEW_RUNS
    }

    fn pilot(&self, scheme: Scheme) -> Result<Pilot<'a>, Error> {
        let mut locator = Locator::new(self.runs, scheme, self.cost, self.limit);
        let (mut paths, mut steps) = (Paths::new(), 0);
        // It ends at an exact step, since shards cut the same runs into other chunks.
        let is_whole = locator.read(self.runs.chunks, |mut locations, _| {
            while !locations.is_empty() {
                let room =
                    PILOT_DISTINCT_STEPS.saturating_sub(paths.text.len()).min(PILOT_STEPS - steps);
                if room == 0 {
                    return Ok(ControlFlow::Break(()));
                }
                let taken;
                (taken, locations) = locations.split_at(first_run(locations).min(room));
                paths.extend(taken);
                steps += taken.len();
            }
            Ok(ControlFlow::Continue(()))
        })?;
        paths.close();
        Ok(Pilot { locator, paths, is_whole, strong_cutoff: (steps as f64).ln() + 1.0 })
    }

    fn contexts(&self, pilot: &Pilot<'a>, cutoff: f64) -> Result<ContextTree, Error> {
        let tree =
            ContextTree::learn(&pilot.paths, pilot.locator.bound(), self.options.rule(cutoff))?;
        match tree.context_count() > MAX_CONTEXTS as u64 {
            true => Err(Error::TooManyContexts(MAX_CONTEXTS)),
            false => Ok(tree.expanded()),
        }
    }

    fn try_candidate(
        &self,
        pilot: &Pilot<'a>,
        cutoff: f64,
        tolerance: Tolerance,
    ) -> Result<ChainModel, Rejection> {
        let contexts = self.contexts(pilot, cutoff)?;
        let mut locator = pilot.locator.clone();
        let empty = Recount::new(&contexts, locator.bound(), self.histogram.max())?;
        let mut recount = empty.clone();
        recount.add_paths(&pilot.paths, &locator);
        let mut memory = recount.test_memory();
        if memory.forgotten_at.is_none() && !pilot.is_whole {
            recount = empty;
            recount.add_runs(self.runs, &mut locator)?;
            memory = recount.test_memory();
        }
        if let Some(location) = memory.forgotten_at {
            return Err(self.forgets(&locator.into_locations(), location));
        }
        let tree = recount.into_tree(locator.bound());
        let mut model = ChainModel::new(cutoff, locator.into_locations(), tree);
        if self.has_few_runs() {
            return Ok(ChainModel { solution: Some(Solution::of(self.histogram)), ..model });
        }
        let (solution, _) = Solver::new(&model.chain()?).solve(MAX_WORK)?;
        // Long contexts with more probabilities than the histogram has counts can gain little on it.
        let is_lavish =
            model.tree.order() > 1 && model.tree.free_parameters() >= self.histogram.counts().len();
        let tolerance = if memory.tested_share < 0.8 || is_lavish { TIGHT } else { tolerance };
        check(&solution, self.histogram, tolerance).map_err(Rejection::Because)?;
        model.solution = Some(solution);
        Ok(model)
    }

    fn forgets(&self, locations: &Locations, location: LocationId) -> Rejection {
        let Runs { program, alphabet, .. } = self.runs;
        let place = locations.block(location).map(|block| program.describe(alphabet[block]));
        Rejection::Because(format!(
            "what follows {} depends on the {} so far",
            place.as_deref().unwrap_or("the start"),
            self.cost.name(program),
        ))
    }

    /// The strongly pruned model of a scheme, right or not.
    fn regardless(&self, scheme: Scheme) -> Result<ChainModel, Error> {
        let pilot = self.pilot(scheme)?;
        let contexts = self.contexts(&pilot, pilot.strong_cutoff)?;
        let mut locator = pilot.locator;
        let mut recount = Recount::new(&contexts, locator.bound(), self.histogram.max())?;
        recount.add_runs(self.runs, &mut locator)?;
        let tree = recount.into_tree(locator.bound());
        Ok(ChainModel::new(pilot.strong_cutoff, locator.into_locations(), tree))
    }

    /// A first-order stepwise chain gives back the histogram exactly, so it needs no check.
    fn floor(&self, reasons: &mut Vec<String>) -> Result<ModelKind, Error> {
        let Self { runs, cost, histogram, options, limit } = *self;
        let (locations, tree) = match stepwise::count(runs, cost, histogram.max(), limit) {
            // Large amounts make the table too long, though there may be few locations in it.
            Err(Error::TooManyLocations(_)) if options.scheme == Some(Scheme::Stepwise) => {
                let mut locator = Locator::new(runs, Scheme::Stepwise, cost, limit);
                let tree = count_first_order(runs, &mut locator)?;
                (locator.into_locations(), tree)
            }
            Err(Error::TooManyLocations(_)) => {
                reasons.push(
                    "histogram: the runs' own totals, since a stepwise chain would be too large"
                        .to_owned(),
                );
                return Ok(ModelKind::Histogram(histogram.clone()));
            }
            counted => counted?,
        };
        reasons
            .push("stepwise: remembers the cost so far, so it matches the runs exactly".to_owned());
        let solution = Some(Solution::of(histogram));
        Ok(ChainModel { solution, ..ChainModel::new(0.0, locations, tree) }.into())
    }
}

/// How many locations there are up to the first ending, with it.
fn first_run(locations: &[LocationId]) -> usize {
    locations
        .iter()
        .position(|location| location.is_ending())
        .map_or(locations.len(), |end| end + 1)
}
