//! The first pass of the radix sort, straight from the text.

use super::digits::KEY_BITS;
use super::prefixes::{Occurrence, Prefixes};

/// With few locations, the pass takes several at once, so that each bucket fits in the cache. More
/// buckets than this would each be written to a page of their own.
const MAX_BUCKETS: usize = 1 << 10;
const LEAST_BUCKET: usize = 1 << 11;

/// A key, and how many occurrences have it.
pub type Bucket = (u32, u64);

/// The occurrences in the order of their last few locations.
pub struct Buckets {
    pub occurrences: Vec<Occurrence>,
    /// How many locations that is.
    pub width: u32,
    /// Those that are not empty.
    pub sizes: Vec<Bucket>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    size: u32,
    weight: u64,
    /// The bits that some successor has, and those that some lacks.
    bits: [u32; 2],
}

impl Seen {
    /// Most blocks have one successor. Nothing can be learnt there, so one occurrence stands for all.
    fn is_one(&self) -> bool {
        self.bits[0] == !self.bits[1] && self.weight <= u64::from(u32::MAX)
    }

    fn room(&self) -> u32 {
        if self.is_one() { 1 } else { self.size }
    }
}

impl Buckets {
    pub fn new(prefixes: &Prefixes<'_>, max_order: u32) -> Self {
        let digits = &prefixes.digits;
        let wanted = (prefixes.count() / LEAST_BUCKET).clamp(1, MAX_BUCKETS);
        let width = wanted
            .ilog(digits.ran_out.max(2) as usize)
            .min(KEY_BITS / digits.bits)
            .clamp(1, max_order.max(1));
        let key = |occurrence: Occurrence| digits.before(occurrence.end, width) as usize;
        // A separator's keys are out of range, so the first location of a run is left out.
        let mut seen =
            vec![Seen::default(); (digits.ran_out as usize) << ((width - 1) * digits.bits)];
        prefixes.for_each(|occurrence @ Occurrence { next, weight, .. }, _| {
            if let Some(seen) = seen.get_mut(key(occurrence)) {
                seen.size += 1;
                seen.weight += u64::from(weight);
                seen.bits = [seen.bits[0] | next.get(), seen.bits[1] | !next.get()];
            }
        });

        let mut total = 0;
        let start = |seen: &Seen| {
            total += seen.room();
            (total - seen.room(), u32::from(!seen.is_one()))
        };
        let mut next_free: Vec<(u32, u32)> = seen.iter().map(start).collect();
        let mut occurrences = vec![Occurrence::default(); total as usize];
        prefixes.for_each(|occurrence, _| {
            if let Some((free, step)) = next_free.get_mut(key(occurrence)) {
                occurrences[*free as usize] = occurrence;
                *free += *step;
            }
        });
        for (seen, (free, _)) in seen.iter().zip(next_free).filter(|(seen, _)| seen.is_one()) {
            occurrences[free as usize].weight = seen.weight as u32;
        }
        let sizes = (0..).zip(&seen).map(|(key, seen)| (key, u64::from(seen.room())));
        Self { occurrences, width, sizes: sizes.filter(|bucket| bucket.1 > 0).collect() }
    }
}
