//! The search's own loop: what each thread spends its time on.

use super::breeding::{Corpus, Pool};
use super::ladder::{LEAST_EXPONENT, Ladder, MOST_BYTES, Shown, exponent};
use super::{Ending, Finding, Hunted, Pattern, Reader, Reading};
use crate::pace::Pace;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// So many patterns are tried at once, from this many repeats up.
const BATCH: usize = 512;
const FIRST_REPEATS: usize = 8;
/// On its third rung a pattern's exponent must be this far above 1, and twice as far on each later one, as a quadratic's is.
const LEAST_BEND: f64 = 0.015;
/// A run of a few hundred bytes is stopped at this part of the limit, and then looked into alone.
const BRIEF_SHARE: u64 = 50;
/// These shares of the time go on large inputs, and at most on suspects that are like earlier ones.
const PROBING_SHARE: f64 = 0.15;
const REPEATING_SHARE: f64 = 0.1;
/// A large input is made to cost about this much, and is a suspect if it costs this many times what its small ones suggest.
const PROBE_COST: f64 = 1e8;
const PROBE_EXCESS: f64 = 2.0;
/// A failing input of up to this size is shrunk as it is, since what matters may lie across two repeats.
const SHORT_BYTES: usize = 256;
/// The shrinking of one pattern ends after this long.
const SHRINKING_TIME: Duration = Duration::from_secs(2);

struct Shared<C> {
    hunted: Hunted<C>,
    /// The shrunk patterns that have been looked into, whatever came of it.
    known: Vec<Pattern>,
    /// How many suspects of each niche have been.
    suspects: HashMap<u64, u32>,
}

struct Hunter<'a, R: Reader> {
    reader: &'a R,
    corpus: &'a Corpus<'a>,
    shared: &'a Mutex<Shared<R::Culprit>>,
    times: std::ops::Range<Instant>,
    limit: u64,
    rng: Generator,
    pool: Pool,
    /// The costs of a byte that have been tried at a large size. Patterns with the same one do the same work.
    probed: HashSet<u64>,
    probing: Duration,
    repeating: Duration,
}

/// Searches until the deadline, on each of rayon's threads. `tell` gets news from time to time.
///
/// A run that takes more than `limit` instructions is taken never to end.
pub fn hunt<R: Reader>(
    reader: &R,
    files: &[Vec<u8>],
    (seed, limit): (u64, u64),
    deadline: Instant,
    tell: impl Fn(&Hunted<R::Culprit>) + Sync,
) -> Result<Hunted<R::Culprit>, R::Error> {
    let hunted = Hunted { findings: Vec::new(), patterns: 0, costliest: Default::default() };
    let shared = Mutex::new(Shared { hunted, known: Vec::new(), suspects: HashMap::new() });
    let (times, corpus, mut seeder) =
        (Instant::now()..deadline, &Corpus::new(files), Generator::seed_from_u64(seed));
    let seeds = Vec::from_iter((0..rayon::current_num_threads()).map(|_| seeder.random()));
    seeds.into_par_iter().try_for_each(|seed| {
        let (rng, times, mut pace) =
            (Generator::seed_from_u64(seed), times.clone(), Pace::new(BATCH));
        let (pool, probed, probing, repeating) = Default::default();
        let mut hunter = Hunter {
            reader,
            corpus,
            shared: &shared,
            times,
            limit,
            rng,
            pool,
            probed,
            probing,
            repeating,
        };
        while hunter.has_time() {
            let count = pace.count();
            for (pattern, ladder, doubted) in pace.time(|| hunter.screen(count))? {
                hunter.consider(&pattern, ladder, doubted)?;
            }
            hunter.probe()?;
            tell(&hunter.shared().hunted);
        }
        Ok(())
    })?;
    Ok(shared.into_inner().unwrap_or_else(PoisonError::into_inner).hunted)
}

impl<R: Reader> Hunter<'_, R> {
    fn shared(&self) -> MutexGuard<'_, Shared<R::Culprit>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_time(&self) -> bool {
        Instant::now() < self.times.end
    }

    fn is_within(&self, spent: Duration, share: f64) -> bool {
        spent < self.times.start.elapsed().mul_f64(share)
    }

    /// Tries new patterns, and returns the suspects, each with the repeats up to which it is one.
    fn screen(&mut self, count: usize) -> Result<Vec<(Pattern, Ladder, usize)>, R::Error> {
        let new = |_| (self.corpus.pattern(&self.pool, &mut self.rng), Ladder::from(FIRST_REPEATS));
        let (mut rising, mut suspects) = (Vec::from_iter((0..count).map(new)), Vec::new());
        self.shared().hunted.patterns += count as u64;
        let (mut rungs, mut least_bend) = (3, LEAST_BEND);
        while !rising.is_empty() {
            let inputs = rising.iter().flat_map(|(pattern, ladder)| {
                (0..rungs).map(|rung| pattern.input(ladder.next_repeats() << rung))
            });
            let readings = self.reader.read(inputs.collect(), self.limit / BRIEF_SHARE)?;
            for ((pattern, mut ladder), readings) in
                std::mem::take(&mut rising).into_iter().zip(readings.chunks(rungs))
            {
                if readings.iter().any(|own| own.ending != Ending::Normal) {
                    suspects.push((pattern, Ladder::from(1), ladder.next_repeats() << rungs));
                    continue;
                }
                ladder.rungs.extend(readings);
                self.note_cost(&pattern, ladder.next_repeats() / 2, readings[rungs - 1]);
                match exponent(&ladder.rungs) {
                    LEAST_EXPONENT.. if rungs == 1 => suspects.push((pattern, ladder, 0)),
                    slight if slight >= 1.0 + least_bend => rising.push((pattern, ladder)),
                    _ => {
                        let [before, last] =
                            [2, 1].map(|back| ladder.rungs[ladder.rungs.len() - back].cost);
                        let added_bytes = ladder.next_repeats() / 4 * pattern.stride();
                        self.pool.offer(
                            &pattern,
                            last.saturating_sub(before) as f64 / added_bytes as f64,
                        );
                    }
                }
            }
            (rungs, least_bend) = (1, 2.0 * least_bend);
        }
        Ok(suspects)
    }

    /// Tries patterns that look linear at a large size.
    fn probe(&mut self) -> Result<(), R::Error> {
        while self.has_time() && self.is_within(self.probing, PROBING_SHARE) {
            let mut choices = (0..BATCH).filter_map(|_| self.pool.choose(&mut self.rng));
            let Some((cost_of_byte, pattern)) =
                choices.find(|own| own.0 > 0.0 && self.probed.insert(own.0.to_bits())).cloned()
            else {
                return Ok(());
            };
            let bytes = ((PROBE_COST / cost_of_byte) as usize).min(MOST_BYTES);
            let (repeats, since) =
                ((bytes / pattern.stride() / 2 + 1).next_power_of_two(), Instant::now());
            let reading = self.reader.read(vec![pattern.input(repeats)], self.limit / 10)?[0];
            if reading.ending != Ending::Normal
                || reading.cost as f64
                    > PROBE_EXCESS * cost_of_byte * pattern.input(repeats).len() as f64
            {
                self.consider(&pattern, Ladder::from(FIRST_REPEATS), repeats)?;
            }
            self.note_cost(&pattern, repeats, reading);
            self.probing += since.elapsed();
        }
        Ok(())
    }

    fn note_cost(&self, pattern: &Pattern, repeats: usize, reading: Reading) {
        let costliest = &mut self.shared().hunted.costliest;
        if reading.ending == Ending::Normal && reading.cost > costliest.1 {
            *costliest = (pattern.input(repeats), reading.cost);
        }
    }

    /// Looks into a suspect. One cause has countless patterns, so those that are like earlier ones get little time.
    fn consider(
        &mut self,
        pattern: &Pattern,
        ladder: Ladder,
        doubted: usize,
    ) -> Result<(), R::Error> {
        let is_familiar = {
            let Shared { known, suspects, .. } = &mut *self.shared();
            let earlier = suspects.entry(pattern.niche()).or_default();
            *earlier += 1;
            *earlier > 1 || known.iter().any(|known| pattern.contains(known))
        };
        if self.has_time() && (!is_familiar || self.is_within(self.repeating, REPEATING_SHARE)) {
            let since = Instant::now();
            self.look_into(pattern, ladder, doubted)?;
            self.repeating += if is_familiar { since.elapsed() } else { Duration::ZERO };
        }
        Ok(())
    }

    fn look_into(
        &self,
        pattern: &Pattern,
        mut ladder: Ladder,
        doubted: usize,
    ) -> Result<(), R::Error> {
        let shown = ladder.climb(self.reader, pattern, doubted, self.limit)?;
        let Some(found) = self.finding(pattern, &ladder, shown)? else { return Ok(()) };
        let is_new = |found: &Finding<R::Culprit>, shared: &Shared<R::Culprit>| {
            shared
                .hunted
                .findings
                .iter()
                .all(|known| (&known.culprit, known.ending) != (&found.culprit, found.ending))
        };
        // Shrinking a failure is slow, and shrinking growth shows what other patterns to pass over.
        if found.growth.is_none() && !is_new(&found, &self.shared()) {
            return Ok(());
        }
        let shrunk = self.shrunk(&found, &ladder)?;
        if shrunk.stride() > 0 {
            let known = &mut self.shared().known;
            if known.contains(&shrunk) {
                return Ok(());
            }
            known.push(shrunk.clone());
        }
        let mut again = Ladder::from(1);
        let shown = again.climb(self.reader, &shrunk, ladder.next_repeats(), self.limit)?;
        let found = self
            .finding(&shrunk, &again, shown)?
            .filter(|own| own.ending == found.ending)
            .unwrap_or(found);
        let shared = &mut *self.shared();
        if is_new(&found, shared) {
            if let Some((cost, _)) = found.growth.filter(|own| own.0 > shared.hunted.costliest.1) {
                shared.hunted.costliest = (found.pattern.input(found.repeats), cost);
            }
            shared.hunted.findings.push(Finding { after: self.times.start.elapsed(), ..found });
        }
        Ok(())
    }

    fn finding(
        &self,
        pattern: &Pattern,
        ladder: &Ladder,
        shown: Shown,
    ) -> Result<Option<Finding<R::Culprit>>, R::Error> {
        let next = ladder.next_repeats();
        let (culprit, repeats, ending, growth) = match (shown, ladder.rungs.last()) {
            (Shown::Growth(exponent), Some(top)) => {
                let culprit = self
                    .reader
                    .blame_growth([4, 2].map(|part| pattern.input(next / part)), top.work)?;
                (culprit, next / 2, Ending::Normal, Some((top.cost, exponent)))
            }
            (Shown::Failure(ending), _) => (
                self.reader.blame_failure(pattern.input(next), ending, self.limit)?,
                next,
                ending,
                None,
            ),
            _ => return Ok(None),
        };
        Ok(Some(Finding {
            culprit,
            pattern: pattern.clone(),
            repeats,
            ending,
            growth,
            after: Duration::ZERO,
        }))
    }

    fn shrunk(&self, found: &Finding<R::Culprit>, ladder: &Ladder) -> Result<Pattern, R::Error> {
        let (end, brief) = (Instant::now() + SHRINKING_TIME, self.limit / BRIEF_SHARE);
        let whole = Pattern { pieces: vec![found.pattern.input(found.repeats)] };
        let is_short = found.growth.is_none() && whole.pieces[0].len() <= SHORT_BYTES;
        (if is_short { &whole } else { &found.pattern }).shrunk(self.corpus.is_text, |pattern| {
            let input = || pattern.input(found.repeats);
            Ok(match found.ending {
                _ if Instant::now() > end => false,
                Ending::Normal => {
                    let inputs =
                        [4, 2, 1].map(|part| pattern.input(ladder.first_steep_repeats() / part));
                    let readings = self.reader.read(inputs.to_vec(), self.limit / 10)?;
                    readings.iter().all(|own| own.ending == Ending::Normal)
                        && exponent(&readings) >= LEAST_EXPONENT
                }
                Ending::Endless => {
                    self.reader.read(vec![input()], brief)?[0].ending == Ending::Endless
                }
                ending => {
                    self.reader.read(vec![input()], self.limit)?[0].ending == ending
                        && (ending == Ending::Crash
                            || self.reader.blame_failure(input(), ending, self.limit)?
                                == found.culprit)
                }
            })
        })
    }
}
