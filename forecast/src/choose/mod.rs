//! Chooses the properties that tell most, early, about how a run ends.
//!
//! A graph offers thousands, and many say the same, which a network would count twice. So a property
//! is kept only if the network that `net learn` would make forecasts held-out runs better with it,
//! at checkpoints along the way. That test takes milliseconds, so a cheap one picks whom to give it
//! to: whether a property's value goes with the errors that the forecasts still make.
//!
//! The BIC seldom affords a variable of 20 bins two parents, though a cost often depends on a size and
//! a kind together. So each property is also tried as a coarse parent of the steps, beside the others.

mod candidates;
mod pilot;
mod totals;
mod trial;

use crate::{Code, Definitions, Error, Property};
use candidates::Candidates;
use foldhash::{HashSet, HashSetExt};
use p2vlmc_traces::{Chunk, Summary, Tally};
use pilot::{Column, Pilot, cuts, numbers};
use rayon::prelude::*;
use trial::{Cases, Trial};

/// The position of the steps among the columns.
const STEPS: usize = 0;
/// A property must lower the log-loss by this many nats, beyond noise.
const LEAST_GAIN: f64 = 0.002;
/// With fewer runs, nothing could be told from noise.
const LEAST_RUNS: u64 = 30;
/// The bins of a coarse parent.
const COARSE_BINS: [usize; 2] = [3, 8];
/// The most states that the parents of the steps may have together. More would slow each update.
const PARENT_STATES: usize = 200;
/// So many candidates are measured in one pass, which bounds the memory.
const BATCH: usize = 256;

/// How hard to look.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The most runs to look at.
    runs: u64,
    /// About the most steps in them.
    steps: u64,
    /// The most of those runs to forecast.
    held_out: u64,
    /// How many counts, and half as many moments, are tried with each other.
    breadth: usize,
    /// Each round keeps at most one property.
    rounds: usize,
    /// How many properties a round tries.
    trials: usize,
    /// Whether the columns must suit every run, and not only those that it looks at.
    suits_all: bool,
}

impl Effort {
    /// A few seconds.
    pub const FULL: Self = Self {
        runs: 40_000,
        steps: 1 << 28,
        held_out: 3_000,
        breadth: 10,
        rounds: 10,
        trials: 5,
        suits_all: true,
    };
    /// A tenth of that, for a first look.
    pub const QUICK: Self = Self {
        runs: 8_000,
        steps: 1 << 25,
        held_out: 500,
        breadth: 4,
        rounds: 3,
        trials: 2,
        suits_all: false,
    };

    /// How many of a sample's first runs it looks at, and the chunks that hold them.
    pub fn window<'a>(self, tally: &Tally, chunks: &'a [Chunk]) -> (u64, &'a [Chunk]) {
        let affordable = self.steps / tally.steps.div_ceil(tally.runs.max(1)).max(1);
        let runs = affordable.clamp(LEAST_RUNS, self.runs).min(tally.runs);
        (runs, &chunks[..chunks.partition_point(|chunk| chunk.runs.start < runs)])
    }
}

/// What [`choose`] found.
#[derive(Clone, Debug)]
pub struct Chosen {
    /// Steps, the outcome, the named costs, the observations, and then the properties that it found.
    pub definitions: Definitions,
    /// The log-loss of held-out runs without those, in nats.
    pub loss: f64,
    /// How much each of those lowered it, in order.
    pub gains: Vec<f64>,
    /// The observations with values that a network cannot hold. One with no other value has no column.
    pub unfit: Vec<String>,
}

/// Chooses the properties of a sample's runs.
pub fn choose(summary: &Summary, chunks: &[Chunk], effort: Effort) -> Result<Chosen, Error> {
    let code = code_of(summary);
    let mut pilot = Pilot::new(summary, &code, chunks, effort);
    let end = if effort.suits_all { u64::MAX } else { effort.window(&summary.tally, chunks).0 };
    let (mut properties, unfit) = totals::totals(summary, chunks, end)?;
    pilot.checkpoints = checkpoints(&pilot.measure(properties[..=STEPS].to_vec(), true)?[STEPS]);
    let (mut loss, mut gains) = (0.0, Vec::new());
    if summary.tally.runs >= LEAST_RUNS {
        let totals = pilot.measure(properties.clone(), true)?;
        let cases = Cases::new(&totals, &pilot.checkpoints);
        let best = cases.try_out(&Vec::from_iter(&totals), vec![None; totals.len()])?;
        let mut search = Search { best, cases, kept: totals, effort };
        search.try_observations_together()?;
        loss = search.cases.mean_loss(&search.best);
        let pool = search.shortlist(&pilot, Candidates::of(summary))?;
        gains = search.grow(pool)?;
        let kept = search.kept.into_iter().zip(search.best.as_parents);
        properties =
            kept.map(|(column, as_parent)| Property { as_parent, ..column.property }).collect();
    }
    let checkpoints = pilot.checkpoints;
    let mut definitions = Definitions::new(&summary.name, code, properties);
    definitions.checkpoints = checkpoints;
    Ok(Chosen { definitions, loss, gains, unfit })
}

pub(crate) fn code_of(Summary { program, tally, .. }: &Summary) -> Vec<Code> {
    let reached: HashSet<_> = program.functions_in(tally).map(std::ptr::from_ref).collect();
    let code = |function| Code::of(function, reached.contains(&std::ptr::from_ref(function)));
    program.functions.iter().map(code).collect()
}

/// The first step, the median's sixteenth, eighth, quarter and half, the median, and one in the tail.
fn checkpoints(steps: &Column) -> Vec<u64> {
    let all = || numbers(&steps.training).chain(numbers(&steps.held_out));
    let [median, late] = [2, 5].map(|parts| cuts(all(), parts).pop().unwrap_or(0.0));
    let steps = [1.0, median / 16.0, median / 8.0, median / 4.0, median / 2.0, median, late];
    let mut steps = steps.map(|step| (step as u64).max(1)).to_vec();
    steps.dedup();
    steps
}

struct Search {
    cases: Cases,
    kept: Vec<Column>,
    best: Trial,
    effort: Effort,
}

impl Search {
    /// The most promising candidates, with the best counts taken at each checkpoint and best moment.
    fn shortlist(&self, pilot: &Pilot<'_>, all: Candidates) -> Result<Vec<Column>, Error> {
        let (breadth, steps) = (self.effort.breadth, &pilot.checkpoints);
        let middle = steps[steps.len() / 2];
        let counts = self.best_of(pilot, &all.counts, breadth, |count| count.by_step(middle))?;
        let moments = self.best_of(pilot, &all.moments, 2 * breadth, |moment| moment.time())?;
        let structural = self.best_of(pilot, &all.structural, 2 * breadth, Property::clone)?;

        let mut pool: Vec<Property> = structural.into_iter().cloned().collect();
        pool.extend(moments.iter().map(|moment| moment.time()));
        for count in counts {
            pool.extend(steps[1..].iter().map(|&step| count.by_step(step)));
            pool.extend(moments.iter().take(breadth / 2).map(|moment| count.until(moment)));
        }
        // Macros can put several loops at one position, and users can choose any name.
        let mut names: HashSet<String> =
            self.kept.iter().map(|old| old.property.name.clone()).collect();
        pool.iter_mut().for_each(|new| totals::make_unique(&mut new.name, &mut names));
        let pool = self.best_of(pilot, &pool, 8 * breadth, Property::clone)?;
        pilot.measure(pool.into_iter().cloned().collect(), true)
    }

    /// The items whose properties promise most. Of those that say the same, only the first counts.
    fn best_of<'a, T>(
        &self,
        pilot: &Pilot<'_>,
        items: &'a [T],
        most: usize,
        property: impl Fn(&T) -> Property,
    ) -> Result<Vec<&'a T>, Error> {
        let mut promises = Vec::new();
        for batch in items.chunks(BATCH) {
            let columns = pilot.measure(batch.iter().map(&property).collect(), false)?;
            let promise = |column: &Column| match column.is_affordable() {
                true => self.cases.promise(&self.cases.classes(column), &self.best),
                false => 0.0,
            };
            promises.par_extend(columns.par_iter().map(promise));
        }
        Ok(ranked(&promises).take(most).map(|index| &items[index]).collect())
    }

    /// Tries each early observation as a parent of the steps.
    fn try_observations_together(&mut self) -> Result<(), Error> {
        let early = (STEPS + 1..self.kept.len()).filter(|&at| !self.kept[at].property.is_late());
        for at in Vec::from_iter(early.take(self.effort.rounds)) {
            let ways = self.as_parent(at);
            if !ways.is_empty() {
                let (gain, trial) = self.best_trial(&Vec::from_iter(&self.kept), ways)?;
                if gain > LEAST_GAIN {
                    self.best = trial;
                }
            }
        }
        Ok(())
    }

    /// The ways to make a column, kept or new, a coarse parent of the steps.
    ///
    /// If they have none yet, their first neighbour becomes one too. Alone, it would gain nothing.
    fn as_parent(&self, column: usize) -> Vec<Vec<Option<usize>>> {
        let mut parents = self.best.as_parents.clone();
        parents.resize(parents.len().max(column + 1), None);
        // Labels cannot be made coarser, and an observation may have hundreds.
        let is_coarse = |&at: &usize| self.kept.get(at).is_none_or(|own| own.can_be_coarse());
        let first =
            self.best.neighbours.iter().filter(|&other| *other != column && is_coarse(other)).min();
        let has_parents = parents.iter().any(Option::is_some);
        let way = |bins| {
            let mut parents = parents.clone();
            parents[column] = Some(bins);
            if !has_parents {
                parents[*first?] = Some(20);
            }
            (parents.iter().flatten().product::<usize>() <= PARENT_STATES).then_some(parents)
        };
        COARSE_BINS.into_iter().filter(|_| is_coarse(&column)).filter_map(way).collect()
    }

    /// The best of some ways, of which there is one at least, with its gain.
    fn best_trial(
        &self,
        columns: &[&Column],
        ways: Vec<Vec<Option<usize>>>,
    ) -> Result<(f64, Trial), Error> {
        let try_out = |way| {
            self.cases
                .try_out(columns, way)
                .map(|trial| (self.cases.sure_gain(&self.best, &trial), trial))
        };
        let trials: Vec<_> = ways.into_iter().map(try_out).collect::<Result<_, _>>()?;
        Ok(trials.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a way"))
    }

    /// Keeps the best property of each round, and returns what each gained.
    fn grow(&mut self, pool: Vec<Column>) -> Result<Vec<f64>, Error> {
        let classify = |column: Column| Some((self.cases.classes(&column), column));
        let mut pool: Vec<_> = pool.into_par_iter().map(classify).collect();
        let mut gains = Vec::new();
        for _ in 0..self.effort.rounds {
            let promise = |entry: &Option<(Vec<u8>, Column)>| {
                entry.as_ref().map_or(0.0, |entry| self.cases.promise(&entry.0, &self.best))
            };
            let promises: Vec<f64> = pool.par_iter().map(promise).collect();
            let take = |index: usize| Some((index, pool[index].take()?));
            let tried: Vec<_> =
                ranked(&promises).take(self.effort.trials).filter_map(take).collect();
            let try_out = |(index, entry): (usize, (Vec<u8>, Column))| {
                let columns = Vec::from_iter(self.kept.iter().chain([&entry.1]));
                let free = self.best.as_parents.iter().copied().chain([None]).collect();
                let (gain, trial) = self
                    .best_trial(&columns, [vec![free], self.as_parent(self.kept.len())].concat())?;
                Ok((gain, trial, index, entry))
            };
            let mut tried: Vec<_> =
                tried.into_par_iter().map(try_out).collect::<Result<_, Error>>()?;
            tried.retain(|trial| trial.0 > LEAST_GAIN);
            tried.sort_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, trial, _, (_, column))) = tried.pop() {
                gains.push(self.cases.mean_loss(&self.best) - self.cases.mean_loss(&trial));
                self.kept.push(column);
                self.best = trial;
            }
            // Those that helped less may still help in a later round. The others are dropped.
            tried.into_iter().for_each(|(_, _, index, entry)| pool[index] = Some(entry));
        }
        Ok(gains)
    }
}

/// The positions of the distinct promises that are worth a trial, the best first.
fn ranked(promises: &[f64]) -> impl Iterator<Item = usize> {
    let mut order: Vec<usize> = (0..promises.len()).collect();
    order.sort_by(|&a, &b| promises[b].total_cmp(&promises[a]));
    let mut seen = HashSet::new();
    order
        .into_iter()
        .filter(move |&at| promises[at] > LEAST_GAIN && seen.insert(promises[at].to_bits()))
}
