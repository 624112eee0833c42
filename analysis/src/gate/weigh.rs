//! Says of one cost whether it has grown past the tolerance, has not, or may have.

use super::baseline::Totals;
use super::pairing::Pairing;
use super::ranks::Ranks;
use super::side::Side;
use super::table::{Table, is_whole, statistics};
use super::{Entry, Finding, repeats};
use p2vlmc_traces::Outcome;

/// One look at one statistic that has grown by just the tolerance says that it grew this often...
pub const FALSE_ALARM: f64 = 0.001;
/// ...and that it held this often. A verdict has several looks, and the gate's benchmark measures its rates.
pub const FALSE_PASS: f64 = 0.05;
/// A run has slowed if its total is this many times what it was, and has sped up in the opposite case.
const SLOWED_FACTOR: u64 = 2;
/// Slowed runs are a finding if they are this share of all, and outweigh those that sped up so many times...
const SLOWED_SHARE: f64 = 0.001;
const SLOWED_ODDS: f64 = 4.0;
/// ...and add this part of the tolerance to the mean. A fourfold slowdown of 1 run in 200 adds six times as much.
const SLOWED_PART: f64 = 0.05;
/// Where chance slows runs too, it takes this many more. Ten tosses all come up heads once in a thousand.
const SLOWED_BY_CHANCE: f64 = 10.0;

/// In the order of how bad they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Held,
    Unclear,
    Grew,
}

/// One statistic on both sides.
#[derive(Clone, Copy, Debug)]
pub struct Weighed {
    pub seen: [f64; 2],
    /// The least and the most that the new one can be, as multiples of the old.
    pub bounds: (f64, f64),
    pub call: Call,
    /// What was seen without the costliest runs, if only that shows the growth.
    pub trimmed: Option<[f64; 2]>,
}

pub fn ratio(before: f64, after: f64) -> f64 {
    if before == after { 1.0 } else { after / before }
}

impl Weighed {
    pub fn new(seen: [f64; 2], bounds: (f64, f64), tolerance: f64) -> Self {
        let call = match bounds {
            (least, _) if least > 1.0 + tolerance => Call::Grew,
            (_, most) if most <= 1.0 + tolerance => Call::Held,
            _ => Call::Unclear,
        };
        Self { seen, bounds, call, trimmed: None }
    }

    pub fn ratio(&self) -> f64 {
        ratio(self.seen[0], self.seen[1])
    }
}

/// The two sides, with what has been drawn so far.
pub struct Scales<'a, C> {
    pub before: &'a Entry,
    pub now: &'a Side<C>,
    pub pairing: &'a Pairing,
}

impl<C> Scales<'_, C> {
    /// The mean and the tail of a cost that the old side has. The tolerance is a part of one.
    pub fn weigh(&self, cost: &str, tolerance: f64) -> [Weighed; 2] {
        let (kept, table) = (&self.before.costs[cost], &self.now.table);
        match &kept.blocks {
            _ if self.pairing.has_same_inputs => self.weigh_repeats(cost, kept, tolerance),
            Some(blocks) => {
                let totals = Vec::from_iter((0..self.now.first_runs()).map(table.total(cost)));
                blocks.weigh([kept.mean, kept.tail], &totals, tolerance)
            }
            None => kept.ranks.weigh(&self.ranks(cost), tolerance),
        }
    }

    /// The largest part by which a run's total differs between today's repeats.
    pub fn noise(&self, cost: &str) -> f64 {
        let totals = |table| self.pairing.whole.iter().copied().map(Table::total(table, cost));
        let pairs = self
            .now
            .tables()
            .skip(1)
            .flat_map(|repeat| totals(repeat).zip(totals(&self.now.table)));
        pairs.map(|(a, b)| a.abs_diff(b) as f64 / a.max(b).max(1) as f64).fold(0.0, f64::max)
    }

    fn weigh_repeats(&self, cost: &str, kept: &Totals, tolerance: f64) -> [Weighed; 2] {
        let of = |table: &Table| {
            statistics(self.pairing.whole.iter().copied().map(table.total(cost)).collect())
        };
        let of_all = [kept.mean, kept.tail];
        let first = self.pairing.exact.as_ref().map_or(of_all, of);
        let after = Vec::from_iter(self.now.tables().map(of));
        let noise = self.noise(cost);
        [0, 1].map(|at| {
            if first == after[0] {
                return Weighed::new([first[at]; 2], (1.0, 1.0), tolerance);
            }
            // The old repeats are of all the runs, of which today may have only some.
            let scale = if of_all[at] > 0.0 { first[at] / of_all[at] } else { 1.0 };
            let before = Vec::from_iter(
                [first[at]].into_iter().chain(kept.repeats.iter().map(|own| own[at] * scale)),
            );
            repeats::weigh(
                &before,
                &Vec::from_iter(after.iter().map(|own| own[at])),
                noise,
                tolerance,
            )
        })
    }

    /// Runs that used to be cut off may now end, as the costliest of all. That is no growth, so they are left out.
    fn ranks(&self, cost: &str) -> Ranks {
        let table = &self.now.table;
        let cut_off = |outcome| {
            let share =
                self.before.failed(outcome).in_all_runs as f64 / self.before.all_runs.max(1) as f64;
            share * table.len() as f64 - table.runs_ending(outcome).count() as f64
        };
        let mended = (cut_off(Outcome::OverLimit) + cut_off(Outcome::TimedOut)).ceil() as usize;
        let mut totals = Vec::from_iter(table.whole_runs(usize::MAX).map(table.total(cost)));
        if mended > 0 {
            totals.sort_unstable();
            totals.truncate(totals.len().saturating_sub(mended));
        }
        Ranks::new(totals)
    }

    /// Some runs have become far slower, and next to none far faster. The mean and the tail can both miss that.
    pub fn slowed_runs(&self, cost: &str, tolerance: f64) -> Option<Finding> {
        let (kept, first) = (&self.before.costs[cost], &self.now.table);
        let known =
            if self.pairing.exact.is_some() { usize::MAX } else { kept.ceilings.single_runs() };
        let runs = &self.pairing.whole[..self.pairing.whole.partition_point(|&run| run < known)];
        // A little more for every run can double the cheapest, and is the mean's to judge.
        let least_change = tolerance * kept.mean;
        let compare = |bounds: &dyn Fn(usize) -> (u64, bool), table: &Table| {
            let (total, mut slowed, mut sped_up) = (table.total(cost), [0.0; 2], [0.0; 2]);
            for &run in runs.iter().filter(|&&run| is_whole(table.outcomes[run])) {
                // Taking the old total at its most can only hide a slowed run, or add one that sped up.
                let (most, _) = bounds(run);
                for (sums, from, to) in
                    [(&mut slowed, most, total(run)), (&mut sped_up, total(run), most)]
                {
                    if to > from.saturating_mul(SLOWED_FACTOR) && (to - from) as f64 > least_change
                    {
                        *sums = [sums[0] + 1.0, sums[1] + (to - from) as f64];
                    }
                }
            }
            (slowed, sped_up)
        };
        let total_today = first.total(cost);
        let exactly_today = |run| (total_today(run), true);
        let is_chancy = !self.pairing.has_same_inputs
            || self
                .now
                .tables()
                .skip(1)
                .any(|repeat| compare(&exactly_today, repeat) != Default::default());
        let by_chance = if is_chancy { SLOWED_BY_CHANCE } else { 0.0 };

        let bounds = self.pairing.bounds(self.before, cost);
        let has_slowed = |table| {
            let ([slowed, gained], [sped_up, lost]) = compare(&bounds, table);
            slowed >= (SLOWED_SHARE * runs.len() as f64).max(by_chance + SLOWED_ODDS * sped_up)
                && gained > (SLOWED_PART * least_change * runs.len() as f64).max(SLOWED_ODDS * lost)
        };
        self.now.tables().all(has_slowed).then(|| Finding::Slowed {
            cost: cost.to_owned(),
            count: compare(&bounds, first).0[0] as u64,
            of: runs.len() as u64,
        })
    }
}
