//! Climbs towards the costliest tape, with no care for how rare it is.
//!
//! Each generation changes the costliest tapes so far, with the moves that splitting uses. A few tapes
//! climb fastest, and many are less easily trapped. So a climb that has stalled starts again with twice as many.

use crate::moves::{Crowd, Moves, Record};
use crate::pace::Pace;
use crate::{Subject, fit_to_run};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// How many tapes the first climb keeps, and the most that any does.
const FEWEST_KEPT: usize = 4;
const MOST_KEPT: usize = 256;
/// A generation has at most this many runs. With fewer, a counted run would cost less than its share of a new process.
const GENERATION: usize = 256;
/// It has stalled after this many generations with no costlier run, and as many again as it took to get there.
const PATIENCE: usize = 30;

/// The costliest run of a search.
#[derive(Clone, Debug, Default)]
pub struct Summit {
    /// The words that it drew.
    pub tape: Arc<[u64]>,
    /// Its cost.
    pub cost: u64,
    /// How many runs the search did.
    pub runs: u64,
    /// How many separate climbs have ended at that cost. If many have, there may be no costlier run.
    pub climbs: u64,
}

/// Searches until the deadline, on each of rayon's threads. `tell` gets news from time to time.
pub fn climb<S: Subject>(
    subject: &S,
    seed: u64,
    deadline: Instant,
    tell: impl Fn(&Summit) + Sync,
) -> Result<Summit, S::Error> {
    let summit = Mutex::new(Summit::default());
    let report = |(cost, tape): &(u64, Arc<[u64]>), runs: usize, has_stalled: bool| {
        let summit = &mut *summit.lock().unwrap_or_else(PoisonError::into_inner);
        if *cost > summit.cost || summit.runs == 0 {
            (summit.cost, summit.tape, summit.climbs) = (*cost, tape.clone(), 0);
        }
        summit.runs += runs as u64;
        summit.climbs += u64::from(has_stalled && *cost == summit.cost);
        tell(summit);
    };
    let mut seeder = Generator::seed_from_u64(seed);
    let seeds = Vec::from_iter((0..rayon::current_num_threads()).map(|_| seeder.random()));
    seeds.into_par_iter().try_for_each(|seed| {
        let mut climber = Climber {
            subject,
            rng: Generator::seed_from_u64(seed),
            pace: Pace::new(GENERATION),
            deadline,
            kept: Vec::new(),
        };
        let sizes = std::iter::successors(Some(FEWEST_KEPT), |&size| {
            Some(if size < MOST_KEPT { 2 * size } else { FEWEST_KEPT })
        });
        for size in sizes {
            if !climber.climb(size, &report)? {
                break;
            }
        }
        Ok(())
    })?;
    Ok(summit.into_inner().unwrap_or_else(PoisonError::into_inner))
}

struct Climber<'a, S> {
    subject: &'a S,
    rng: Generator,
    pace: Pace,
    deadline: Instant,
    /// Costs and tapes, the costliest first.
    kept: Vec<(u64, Arc<[u64]>)>,
}

impl<S: Subject> Climber<'_, S> {
    /// Returns whether there is time for another.
    fn climb(
        &mut self,
        size: usize,
        report: &impl Fn(&(u64, Arc<[u64]>), usize, bool),
    ) -> Result<bool, S::Error> {
        self.kept.clear();
        let (mut record, mut last_gain) = (Record::default(), 0);
        for generation in 0.. {
            let (before, count) = (self.kept.first().map(|own| own.0), self.pace.count());
            // Only plain runs can meet a rare slow mode, so each tape that is kept gets a generation of them.
            if generation < size {
                let tapes = (0..count).map(|_| self.rng.random::<[u64; 2]>().to_vec()).collect();
                self.admit(tapes, size)?;
            } else {
                self.breed(count, size, &mut record)?;
            }
            if Some(self.kept[0].0) > before || generation < size {
                last_gain = generation;
            }
            let has_stalled = generation > PATIENCE + 2 * last_gain;
            report(&self.kept[0], count, has_stalled);
            if has_stalled || Instant::now() >= self.deadline {
                break;
            }
        }
        Ok(Instant::now() < self.deadline)
    }

    fn breed(&mut self, count: usize, size: usize, record: &mut Record) -> Result<(), S::Error> {
        let crowd = Crowd::new(self.kept.iter().map(|own| own.1.clone()).collect());
        let (moves, level) = (Moves::new(record, &crowd), self.kept[self.kept.len() - 1].0);
        let (mut tried, mut tapes) = (Vec::new(), Vec::new());
        while tapes.len() < count {
            let ((cost, parent), mut tape) =
                (&self.kept[self.rng.random_range(0..self.kept.len())], Vec::new());
            let kind = moves.propose(parent, &mut tape, &mut self.rng);
            // A run that draws nothing has no word to strike.
            if kind.is_some() || parent.is_empty() {
                tried.push((kind, *cost));
                tapes.push(tape);
            }
        }
        let mut newer = Record::default();
        for ((kind, before), after) in tried.into_iter().zip(self.admit(tapes, size)?) {
            kind.into_iter()
                .for_each(|kind| newer.add(kind, f64::from(after != before && after >= level)));
        }
        record.update([newer].into_iter());
        Ok(())
    }

    /// Runs the tapes, and keeps the costliest so many of them and the earlier ones. Returns their costs.
    fn admit(&mut self, tapes: Vec<Vec<u64>>, size: usize) -> Result<Vec<u64>, S::Error> {
        let scores = self
            .pace
            .time(|| self.subject.score(&Vec::from_iter(tapes.iter().map(Vec::as_slice))))?;
        let level = self.kept.get(size - 1).map_or(0, |own| own.0);
        let good = tapes.into_iter().zip(&scores).filter(|own| own.1.cost >= level);
        // New tapes win ties, so that the climb wanders over a plateau.
        let newer = good.map(|(mut tape, score)| {
            fit_to_run(&mut tape, score.words);
            (score.cost, tape.into())
        });
        self.kept.splice(0..0, newer);
        self.kept.sort_by_key(|own| Reverse(own.0));
        self.kept.truncate(size);
        Ok(scores.iter().map(|score| score.cost).collect())
    }
}
