//! Multilevel splitting: Au and Beck's subset simulation, keeping the states along each chain as Dau and Chopin do.
//!
//! Take many plain runs, and keep the costliest: say one in 256, which all cost at least 40. Move each
//! of their tapes again and again, and undo any move that brings the cost below 40. The results are a
//! sample of the runs that cost 40 or more. If half of them cost 44 or more, one run in 512 does. Keep
//! those, and repeat with 44 as the level. Thirty levels reach one in a billion.
//!
//! The replicates share their levels and their choice of moves, and no tape. Their spread is the error.

use crate::curve::{Curve, Point, REPLICATES};
use crate::moves::{Crowd, Moves, Record};
use crate::{Subject, fit_to_run};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// This share of the budget goes on plain runs, since only they can find a slow mode that no small change leads to.
const PLAIN_SHARE: f64 = 0.2;
/// Plain runs are sent this many at a time by each replicate, after a first few that show what a run takes.
const PLAIN_BATCH: usize = 2048;
const FIRST_BATCH: usize = 8;
/// A level keeps about this share of the runs of the last.
const KEPT_SHARE: f64 = 0.5;
/// A level's sample measures well past the level, so the last may be this many times as likely as what was asked for.
const LAST_LEVEL: f64 = 4.0;
/// A chain makes about this many moves on a level, and its state is counted this often among them.
const MOVES: usize = 16;
const SNAPSHOTS: usize = 4;
/// A replicate has at least this many chains.
const LEAST_CHAINS: usize = 8;
/// The next level needs this many runs above the last, from all the replicates together.
const LEAST_SURVIVORS: usize = 30;
/// With too few, the chains go on for at most this many times the usual moves.
const PATIENCE: usize = 8;
/// The tapes have stopped mixing if under this share of the chains ever changed their cost, though their costs differ.
const LEAST_MIXING: f64 = 0.1;
/// Each level adds at most this many points to the curve, and keeps this many runs as examples.
const POINTS: usize = 48;
const EXAMPLES: usize = 32;

/// How far to search, and with what.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// It fixes the result, for any number of threads.
    pub seed: u64,
    /// The chance to go down to.
    pub to: f64,
    /// The most runs to do.
    pub runs: u64,
    /// About the most work to do, in the unit of [`Score::work`](crate::Score::work).
    pub work: u64,
}

/// How far a search has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The runs so far.
    pub runs: u64,
    /// The cost that its tapes have at least, and the chance of that.
    pub level: (u64, f64),
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// It has reached the chance that it was asked for.
    Reached,
    /// Nothing costs more than its costliest runs, as far as it could find.
    Ceiling,
    /// Any change to a costly tape makes it an ordinary one, as when one word seeds another generator.
    NotMixing,
    /// Its replicates no longer agree: each has found its own few costly tapes, and cannot get away from them.
    Disagreement,
    /// Its runs or its work are used up.
    Budget,
}

/// A run that stands for others of about its cost.
#[derive(Clone, Debug)]
pub struct Example {
    /// The words that it drew.
    pub tape: Arc<[u64]>,
    /// Its cost.
    pub cost: u64,
    /// The chance of a run that it stands for.
    pub weight: f64,
}

/// What a search has found.
#[derive(Clone, Debug)]
pub struct Tail {
    /// The chance of exceeding each cost.
    pub curve: Curve,
    /// Why it went no further.
    pub end: End,
    /// How many runs it did, and how many of those were plain ones.
    pub runs: (u64, u64),
    /// Runs from each level. Together they are a weighted sample of the tail.
    pub examples: Vec<Example>,
    /// The costliest run of all. Its weight is zero.
    pub costliest: Example,
}

#[derive(Clone)]
struct State {
    cost: u64,
    tape: Arc<[u64]>,
}

struct Replicate {
    rng: Generator,
    /// Its estimate of the chance of the current level.
    weight: f64,
    /// The costs of its sample of the current level.
    costs: Vec<u64>,
    /// Those runs, or of the plain ones, the costliest.
    states: Vec<State>,
    chains: Vec<State>,
    /// For each chain, whether a move on this level has changed its cost.
    has_moved: Vec<bool>,
    record: Record,
    costliest: State,
    /// The runs and the work that it has used.
    spent: [u64; 2],
}

/// Searches down to the plan's chance, on rayon's threads. `tell` gets news from time to time.
pub fn split<S: Subject>(
    subject: &S,
    plan: &Plan,
    mut tell: impl FnMut(Progress),
) -> Result<Tail, S::Error> {
    let mut seeder = Generator::seed_from_u64(plan.seed);
    let replicates = (0..REPLICATES)
        .map(|_| Replicate::new(Generator::seed_from_u64(seeder.random())))
        .collect();
    let mut search = Search {
        plan,
        replicates,
        curve: Curve::default(),
        examples: Vec::new(),
        record: Record::default(),
        level: 0,
    };
    let kept = search.sample_plainly(subject, &mut tell)?;
    let plain_runs = search.spent()[0];
    let end = search.climb(subject, kept, &mut tell)?;

    let State { cost, tape } = search
        .replicates
        .iter()
        .map(|own| &own.costliest)
        .max_by_key(|own| own.cost)
        .expect("there are replicates")
        .clone();
    let runs = (search.spent()[0], plain_runs);
    let end = if search.curve.reached() <= plan.to { End::Reached } else { end };
    Ok(Tail {
        curve: search.curve,
        end,
        runs,
        examples: search.examples,
        costliest: Example { tape, cost, weight: 0.0 },
    })
}

struct Search<'a> {
    plan: &'a Plan,
    replicates: Vec<Replicate>,
    curve: Curve,
    examples: Vec<Example>,
    record: Record,
    /// Every tape in the replicates' samples costs at least this.
    level: u64,
}

impl Search<'_> {
    fn spent(&self) -> [u64; 2] {
        [0, 1].map(|part| {
            self.replicates.iter().fold(0, |sum: u64, own| sum.saturating_add(own.spent[part]))
        })
    }

    fn weight(&self) -> f64 {
        self.replicates.iter().map(|own| own.weight).sum::<f64>() / REPLICATES as f64
    }

    /// How many runs a share of the budget still has, if they take as much work as those since `since` did.
    fn affordable(&self, share: f64, since: [u64; 2]) -> f64 {
        let [runs, work] = self.spent();
        let work_of_run = (work - since[1]) as f64 / (runs - since[0]).max(1) as f64;
        let by_work = (share * self.plan.work as f64 - work as f64) / work_of_run.max(1.0);
        (share * self.plan.runs as f64 - runs as f64).min(by_work).max(0.0)
    }

    fn levels_left(&self) -> f64 {
        ((LAST_LEVEL * self.plan.to / self.weight()).ln() / KEPT_SHARE.ln()).max(0.0) + 1.0
    }

    /// Returns the share of the plain runs that the first level should keep.
    fn sample_plainly<S: Subject>(
        &mut self,
        subject: &S,
        tell: &mut impl FnMut(Progress),
    ) -> Result<f64, S::Error> {
        let mut batch = FIRST_BATCH;
        while batch > 0 {
            self.replicates
                .par_iter_mut()
                .try_for_each(|own| own.sample_plainly(subject, batch))?;
            tell(Progress { runs: self.spent()[0], level: (0, 1.0) });
            batch = (self.affordable(PLAIN_SHARE, [0; 2]) as usize / REPLICATES)
                .min(4 * batch)
                .min(PLAIN_BATCH);
        }
        let first = &self.replicates[0];
        Ok((first.states.len().min(first.room()) as f64 / 2.0 / first.costs.len() as f64)
            .min(KEPT_SHARE))
    }

    fn climb<S: Subject>(
        &mut self,
        subject: &S,
        mut kept: f64,
        tell: &mut impl FnMut(Progress),
    ) -> Result<End, S::Error> {
        let (mut since, mut end) = ([0; 2], None);
        loop {
            let costs = self.sorted_costs();
            let next = next_level(&costs, kept).filter(|_| end.is_none());
            if !self.extend_curve(&costs, next) {
                return Ok(end.unwrap_or(End::Disagreement));
            }
            self.keep_examples(next);
            let Some(next) = next else { return Ok(end.unwrap_or(End::Ceiling)) };
            self.replicates.iter_mut().for_each(|own| own.weight *= own.share_from(next));
            (self.level, kept) = (next, KEPT_SHARE);

            let affordable = self.affordable(1.0, since) / (REPLICATES * MOVES) as f64;
            if affordable < LEAST_CHAINS as f64 {
                return Ok(End::Budget);
            }
            let chains = ((affordable / self.levels_left()) as usize).max(LEAST_CHAINS);
            self.replicates.iter_mut().for_each(|own| own.start_chains(next, chains));
            since = self.spent();
            end = self.move_chains(subject, chains, tell)?;
        }
    }

    /// Samples the current level. Returns why it must be the last, if it must.
    fn move_chains<S: Subject>(
        &mut self,
        subject: &S,
        chains: usize,
        tell: &mut impl FnMut(Progress),
    ) -> Result<Option<End>, S::Error> {
        let (level, since) = (self.level, self.spent());
        let seeds = Vec::from_iter(self.replicates.iter().flat_map(|own| &own.chains));
        let (crowd, started) =
            (Crowd::new(seeds.iter().map(|state| state.tape.clone()).collect()), seeds.len());
        let usual_excess =
            seeds.iter().map(|state| (state.cost - level) as f64).sum::<f64>() / seeds.len() as f64;
        let above_level =
            seeds.iter().filter(|state| state.cost > level).count() as f64 / seeds.len() as f64;
        for snapshot in 1..=PATIENCE * SNAPSHOTS {
            let moves = Moves::new(&self.record, &crowd);
            self.replicates.par_iter_mut().try_for_each(|own| {
                (0..MOVES / SNAPSHOTS).try_for_each(|_| {
                    own.move_once(subject, &moves, level, usual_excess.max(1.0))
                })?;
                own.count_chains();
                Ok(())
            })?;
            self.record
                .update(self.replicates.iter_mut().map(|own| std::mem::take(&mut own.record)));
            tell(Progress { runs: self.spent()[0], level: (level, self.weight()) });

            let moved = self
                .replicates
                .iter()
                .flat_map(|own| &own.has_moved)
                .filter(|moved| **moved)
                .count();
            // Where nearly every run has one cost, it is no fault of the moves that they seldom change it.
            let is_stuck =
                (moved as f64) < LEAST_MIXING * started as f64 && above_level > LEAST_MIXING;
            if snapshot >= SNAPSHOTS && is_stuck {
                return Ok(Some(End::NotMixing));
            } else if self.affordable(1.0, since) < (REPLICATES * chains * MOVES / SNAPSHOTS) as f64
            {
                return Ok(Some(End::Budget));
            } else if snapshot >= SNAPSHOTS
                && next_level(&self.sorted_costs(), KEPT_SHARE).is_some()
            {
                return Ok((self.weight() <= LAST_LEVEL * self.plan.to).then_some(End::Reached));
            }
        }
        Ok(Some(End::Ceiling))
    }

    /// The costs of all the replicates' samples, ascending.
    fn sorted_costs(&self) -> Vec<u64> {
        let mut costs =
            Vec::from_iter(self.replicates.iter().flat_map(|own| own.costs.iter().copied()));
        costs.par_sort_unstable();
        costs
    }

    /// Adds the points from the current level up to the next. Returns whether the replicates agree on them all.
    fn extend_curve(&mut self, costs: &[u64], next: Option<u64>) -> bool {
        self.replicates.iter_mut().for_each(|own| own.costs.sort_unstable());
        let mut at = 0;
        while let cost = costs[at]
            && let above = costs.len() - costs.partition_point(|&own| own <= cost)
            && above >= LEAST_SURVIVORS
            && next.is_none_or(|next| cost < next)
        {
            // From one point to the next, the chance falls by the same part.
            at = costs.len() - above
                + (above as f64 * (1.0 - KEPT_SHARE.powf(1.0 / POINTS as f64))) as usize;
            let estimates = self.replicates.iter().map(|own| own.weight * own.share_from(cost + 1));
            let Some(point) = Point::new(cost, &Vec::from_iter(estimates)) else { return false };
            self.curve.push(point, costs[at].min(next.unwrap_or(u64::MAX)));
            // Past its level, the last sample thins out into the same few chains.
            if next.is_none() && self.level > 0 && above < costs.len() / 16 {
                break;
            }
        }
        true
    }

    /// Keeps some runs from between the current level and the next.
    fn keep_examples(&mut self, next: Option<u64>) {
        for own in &self.replicates {
            let is_between = |state: &&State| next.is_none_or(|next| state.cost < next);
            let states = Vec::from_iter(own.states.iter().filter(is_between));
            let chosen = states
                .iter()
                .rev()
                .step_by(states.len().div_ceil(EXAMPLES.div_ceil(REPLICATES)).max(1));
            let weight = own.weight * states.len() as f64
                / (own.costs.len() * chosen.len() * REPLICATES) as f64;
            self.examples.extend(chosen.map(|state| Example {
                tape: state.tape.clone(),
                cost: state.cost,
                weight,
            }));
        }
    }
}

/// The least cost that about the share `kept` of some ascending costs have. It is above the first, and enough of them have it.
fn next_level(costs: &[u64], kept: f64) -> Option<u64> {
    let from = |level: u64| costs.len() - costs.partition_point(|&cost| cost < level);
    let wanted = ((kept * costs.len() as f64) as usize).max(LEAST_SURVIVORS);
    let level = costs[costs.len().saturating_sub(wanted)];
    // If the runs with just that cost are too many, the level is the next one up.
    let higher = costs
        .get(costs.len() - from(level.saturating_add(1)))
        .copied()
        .filter(|&higher| from(higher) >= LEAST_SURVIVORS);
    if level > costs[0] && (from(level) < 3 * wanted / 2 || higher.is_none()) {
        Some(level)
    } else {
        higher
    }
}

impl Replicate {
    fn new(rng: Generator) -> Self {
        let costliest = State { cost: 0, tape: Arc::new([]) };
        let (costs, states, chains, has_moved, record, spent) = Default::default();
        Self { rng, weight: 1.0, costs, states, chains, has_moved, record, costliest, spent }
    }

    /// The share of its sample that costs at least this. The costs must be sorted.
    fn share_from(&self, cost: u64) -> f64 {
        (self.costs.len() - self.costs.partition_point(|&own| own < cost)) as f64
            / self.costs.len().max(1) as f64
    }

    /// How many of its plain runs it keeps the tapes of.
    fn room(&self) -> usize {
        (self.costs.len() / 64).max(8 * LEAST_CHAINS)
    }

    /// Does runs, and passes on those that cost at least `least`, with their positions.
    fn run<S: Subject>(
        &mut self,
        subject: &S,
        tapes: &mut [Vec<u64>],
        least: u64,
    ) -> Result<Vec<(u64, Option<State>)>, S::Error> {
        let scores = subject.score(&Vec::from_iter(tapes.iter().map(Vec::as_slice)))?;
        let state = |(tape, score): (&mut Vec<u64>, crate::Score)| {
            self.spent = [self.spent[0] + 1, self.spent[1].saturating_add(score.work)];
            let state = (score.cost >= least).then(|| {
                fit_to_run(tape, score.words);
                State { cost: score.cost, tape: tape[..].into() }
            });
            if let Some(state) =
                state.as_ref().filter(|own| own.cost > self.costliest.cost || self.spent[0] == 1)
            {
                self.costliest = state.clone();
            }
            (score.cost, state)
        };
        Ok(tapes.iter_mut().zip(scores).map(state).collect())
    }

    fn sample_plainly<S: Subject>(&mut self, subject: &S, runs: usize) -> Result<(), S::Error> {
        let mut tapes = Vec::from_iter((0..runs).map(|_| self.rng.random::<[u64; 2]>().to_vec()));
        // The room grows with the runs, so only what is cheaper than twice the room's worth is dropped for good.
        let least = self.states.get(2 * self.room()).map_or(0, |state| state.cost);
        for (cost, state) in self.run(subject, &mut tapes, least)? {
            self.costs.push(cost);
            self.states.extend(state);
        }
        self.states.sort_by_key(|state| std::cmp::Reverse(state.cost));
        self.states.truncate(2 * self.room() + 1);
        Ok(())
    }

    /// Starts from its runs that cost at least `level`, each about equally often. With none, it is out of the search.
    fn start_chains(&mut self, level: u64, count: usize) {
        let mut survivors = std::mem::take(&mut self.states);
        // With each chain's states side by side, every family of tapes gets its due number of chains, give or take one.
        if !self.chains.is_empty() {
            let of_chain = |chain| survivors[chain..].iter().step_by(self.chains.len()).cloned();
            survivors = (0..self.chains.len()).flat_map(of_chain).collect();
        }
        survivors.retain(|state| state.cost >= level);
        let offset: f64 = self.rng.random();
        let chosen = |chain| {
            survivors
                .get(((chain as f64 + offset) / count as f64 * survivors.len() as f64) as usize)
                .cloned()
        };
        self.chains = (0..count).filter_map(chosen).collect();
        (self.has_moved, self.costs) = (vec![false; self.chains.len()], Vec::new());
    }

    fn move_once<S: Subject>(
        &mut self,
        subject: &S,
        moves: &Moves<'_>,
        level: u64,
        usual_excess: f64,
    ) -> Result<(), S::Error> {
        let (mut tried, mut tapes) = (Vec::new(), Vec::new());
        for (chain, state) in self.chains.iter().enumerate() {
            let mut tape = Vec::with_capacity(state.tape.len() + 1);
            if let Some(kind) = moves.propose(&state.tape, &mut tape, &mut self.rng) {
                tried.push((chain, kind));
                tapes.push(tape);
            }
        }
        for ((chain, kind), (_, moved)) in
            tried.into_iter().zip(self.run(subject, &mut tapes, level)?)
        {
            let change = moved.map_or(0, |moved| {
                moved.cost.abs_diff(std::mem::replace(&mut self.chains[chain], moved).cost)
            });
            self.has_moved[chain] |= change > 0;
            self.record.add(kind, (change as f64 / usual_excess).min(1.0));
        }
        Ok(())
    }

    fn count_chains(&mut self) {
        self.costs.extend(self.chains.iter().map(|state| state.cost));
        self.states.extend_from_slice(&self.chains);
    }
}
