//! Splits each location's occurrences by the location before, and so on, until nothing can stay.

use super::ContextTree;
use super::buckets::{Bucket, Buckets};
use super::digits::{Digits, KEY_BITS};
use super::prefixes::{Occurrence, Prefixes};
use super::prune::{Adder, MAX_NODES, Pruner, Rule};

use crate::{Error, LocationId};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// A thread takes locations in batches with at least this many occurrences.
const BATCH: usize = 1 << 16;
/// So many occurrences usually show that a group is worth splitting, without counting the rest.
const GLANCE: usize = 96;

/// Returns `None` if it would look at more than `budget` occurrences.
pub fn learn(
    prefixes: &Prefixes<'_>,
    bound: usize,
    rule: Rule,
    budget: u64,
) -> Option<Result<ContextTree, Error>> {
    let Buckets { mut occurrences, width, sizes } = Buckets::new(prefixes, rule.max_order);
    let location = |bucket: &Bucket| bucket.0 >> ((width - 1) * prefixes.digits.bits);
    let locations: Vec<_> = sizes.chunk_by(|a, b| location(a) == location(b)).collect();
    let size_of =
        |buckets: &[Bucket]| buckets.iter().map(|bucket| bucket.1 as usize).sum::<usize>();
    let mut batches = Vec::new();
    let (mut rest, mut first, mut size) = (occurrences.as_mut_slice(), 0, 0);
    for (index, buckets) in locations.iter().enumerate() {
        size += size_of(buckets);
        if size >= BATCH.max(bound) || index + 1 == locations.len() {
            batches.push((rest.split_off_mut(..size)?, &locations[first..=index]));
            (first, size) = (index + 1, 0);
        }
    }

    let budget = AtomicI64::new(budget as i64);
    let learn_batch =
        |splitter: &mut Splitter, (mut rest, locations): (&mut [Occurrence], &[&[Bucket]])| {
            for buckets in locations {
                let own = rest.split_off_mut(..size_of(buckets)).ok_or(Stop::OverBudget)?;
                splitter.learn_location(own, buckets, width)?;
            }
            splitter.spend(0, true)?;
            Ok(splitter.pruner.take_tree())
        };
    let splitter = || Splitter::new(prefixes, bound, rule, &budget);
    let trees: Result<Vec<_>, Stop> =
        batches.into_par_iter().map_init(splitter, learn_batch).collect();
    drop(occurrences);
    match trees {
        Err(Stop::OverBudget) => None,
        Err(Stop::Failed(error)) => Some(Err(error)),
        Ok(trees) if trees.iter().map(ContextTree::node_count).sum::<usize>() > MAX_NODES => {
            Some(Err(Error::TooManyContexts(MAX_NODES)))
        }
        Ok(trees) => {
            let mut whole = ContextTree::default();
            trees.into_iter().for_each(|tree| whole.append(tree));
            Some(Ok(whole))
        }
    }
}

enum Stop {
    OverBudget,
    Failed(Error),
}

enum Task {
    /// These occurrences share a context of this length, and are in the spare buffer or not.
    Split {
        range: Range<usize>,
        length: u32,
        in_spare: bool,
    },
    Join {
        length: u32,
    },
    /// The groups from here on are for the next `Join`.
    Open,
}

struct Splitter<'a> {
    rule: Rule,
    budget: &'a AtomicI64,
    unpaid: usize,
    pruner: Pruner<'a>,
    adder: Adder,
    counts: Vec<(LocationId, u64)>,
    buckets: Vec<Bucket>,
    tasks: Vec<Task>,
    spare: Vec<Occurrence>,
    keys: Vec<u32>,
    next_free: Vec<u32>,
    digits: &'a Digits,
    opened: Vec<usize>,
}

impl<'a> Splitter<'a> {
    fn new(
        Prefixes { text, digits, .. }: &'a Prefixes<'a>,
        bound: usize,
        rule: Rule,
        budget: &'a AtomicI64,
    ) -> Self {
        Self {
            rule,
            budget,
            unpaid: 0,
            pruner: Pruner::new(text, bound, rule),
            adder: Adder::new(bound.max(1 << KEY_BITS)),
            counts: Vec::new(),
            buckets: Vec::new(),
            tasks: Vec::new(),
            spare: Vec::new(),
            keys: Vec::new(),
            next_free: vec![0; bound.max(1 << KEY_BITS)],
            digits,
            opened: Vec::new(),
        }
    }

    fn learn_location(
        &mut self,
        occurrences: &mut [Occurrence],
        buckets: &[Bucket],
        width: u32,
    ) -> Result<(), Stop> {
        let mut spare = std::mem::take(&mut self.spare);
        match width {
            1 => self.tasks.push(Task::Split {
                range: 0..occurrences.len(),
                length: 1,
                in_spare: false,
            }),
            _ => self.plan(buckets, 0, 1, width - 1, false),
        }
        // The occurrences that the spare buffer stands in for. All within a group are done before the next.
        let mut spared = 0..0;
        while let Some(task) = self.tasks.pop() {
            let (range, length, in_spare) = match task {
                Task::Split { range, length, in_spare } => (range, length, in_spare),
                Task::Open => {
                    self.opened.push(self.pruner.height());
                    continue;
                }
                Task::Join { length } => {
                    let first_group = self.opened.pop().unwrap_or(0);
                    self.pruner.join(first_group, length).map_err(Stop::Failed)?;
                    continue;
                }
            };
            if !spared.contains(&range.start) {
                spared = range.clone();
            }
            let in_spare_at = range.start - spared.start..range.end - spared.start;
            let group =
                if in_spare { &spare[in_spare_at.clone()] } else { &occurrences[range.clone()] };
            let Some(length) = self.length_to_split_at(group, length)? else {
                self.pruner.push_leaf(group[0].end, &self.counts);
                continue;
            };
            if spare.len() < spared.len() {
                spare.resize(spared.len(), Occurrence::default());
            }
            let (group, sorted) = (&mut occurrences[range.clone()], &mut spare[in_spare_at]);
            let (group, sorted) = if in_spare { (sorted, group) } else { (group, sorted) };
            let digits = self.width(group.len(), length);
            self.partition(group, sorted, length, digits);
            let buckets = std::mem::take(&mut self.buckets);
            self.plan(&buckets, range.start, length, digits, !in_spare);
            self.buckets = buckets;
        }
        self.spare = spare;
        self.pruner.finish_location();
        Ok(())
    }

    /// Counts what follows the group. If it is worth splitting, finds where its histories part.
    #[inline]
    fn length_to_split_at(
        &mut self,
        group: &[Occurrence],
        mut length: u32,
    ) -> Result<Option<u32>, Stop> {
        if !(group.len() > 2 * GLANCE && self.may_extend(&group[..GLANCE], length)
            || self.may_extend(group, length))
        {
            return Ok(None);
        }
        self.spend(group.len(), false)?;
        let Digits { bits, ran_out, .. } = *self.digits;
        while length < self.rule.max_order {
            let width = self.digits.in_a_word().min(self.rule.max_order - length);
            let older =
                |occurrence: &Occurrence| self.digits.before(occurrence.end - length, width);
            let (first, mut differences) = (older(&group[0]), 0);
            for occurrence in &group[1..] {
                differences |= first ^ older(occurrence);
                if differences >> ((width - 1) * bits) != 0 {
                    return Ok(Some(length));
                }
            }
            let is_shared = |&shift: &u32| {
                differences >> shift == 0
                    && first >> shift & ((1 << bits) - 1) != u64::from(ran_out)
            };
            let shared = (0..width).rev().map(|digit| digit * bits).take_while(is_shared).count();
            length += shared as u32;
            self.spend(group.len() / 2, false)?;
            if shared < width as usize {
                break;
            }
        }
        Ok((length < self.rule.max_order).then_some(length))
    }

    /// Leaves what follows the group in `counts`.
    #[inline]
    fn may_extend(&mut self, group: &[Occurrence], length: u32) -> bool {
        self.adder.add_all(
            group.iter().map(|occurrence| (occurrence.next, u64::from(occurrence.weight))),
        );
        self.counts.clear();
        self.counts.extend(self.adder.drain_locations());
        self.rule.may_extend(&self.counts, length)
    }

    /// How many locations to sort a group by.
    fn width(&self, size: usize, length: u32) -> u32 {
        let most = (KEY_BITS / self.digits.bits).min(self.rule.max_order - length);
        // A bucket of a few occurrences is a leaf, so sorting any finer would be wasted.
        (size / 8).max(1).ilog(self.digits.ran_out.max(2) as usize).min(most).max(1)
    }

    /// Plans the work on buckets that share `length` locations, and whose keys have `digits` more.
    fn plan(
        &mut self,
        buckets: &[Bucket],
        mut start: usize,
        length: u32,
        digits: u32,
        in_spare: bool,
    ) {
        let Digits { bits, ran_out, .. } = *self.digits;
        let digit = |bucket: &Bucket| bucket.0 >> ((digits - 1) * bits) & ((1 << bits) - 1);
        let parts = digit(&buckets[0]) != digit(&buckets[buckets.len() - 1]);
        self.tasks.extend(parts.then_some(Task::Join { length }));
        for same in buckets.chunk_by(|a, b| digit(a) == digit(b)) {
            let range = start..start + same.iter().map(|bucket| bucket.1 as usize).sum::<usize>();
            start = range.end;
            match same {
                // Histories that have run out stay together, as if they could not be longer.
                [first, ..] if digit(first) == ran_out => {
                    self.tasks.push(Task::Split { range, length: u32::MAX, in_spare })
                }
                [_] => self.tasks.push(Task::Split { range, length: length + 1, in_spare }),
                _ => self.plan(same, range.start, length + 1, digits - 1, in_spare),
            }
        }
        self.tasks.extend(parts.then_some(Task::Open));
    }

    /// Sorts by the locations before the shared context, and leaves their sizes in `buckets`.
    fn partition(
        &mut self,
        group: &[Occurrence],
        sorted: &mut [Occurrence],
        length: u32,
        digits: u32,
    ) {
        self.keys.clear();
        // Digits past the start of a run are of another, but are never looked at.
        self.keys.extend(
            group
                .iter()
                .map(|occurrence| self.digits.before(occurrence.end - length, digits) as u32),
        );
        self.adder.add_all(self.keys.iter().map(|&key| (key, 1)));
        self.buckets.clear();
        self.buckets.extend(self.adder.drain());
        let mut start = 0;
        for &(key, size) in &self.buckets {
            self.next_free[key as usize] = start;
            start += size as u32;
        }
        let next_free = self.next_free.as_mut_slice();
        for (occurrence, &key) in group.iter().zip(&self.keys) {
            let free = &mut next_free[key as usize];
            sorted[*free as usize] = *occurrence;
            *free += 1;
        }
    }

    /// The total is the same on any number of threads, and so is whether it passes the budget.
    fn spend(&mut self, work: usize, settles: bool) -> Result<(), Stop> {
        self.unpaid += work;
        if settles || self.unpaid > BATCH {
            let work = std::mem::take(&mut self.unpaid) as i64;
            if self.budget.fetch_sub(work, Relaxed) < work {
                return Err(Stop::OverBudget);
            }
        }
        Ok(())
    }
}
