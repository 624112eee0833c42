//! Weighs two independent samples of a cost, whatever its distribution.
//!
//! It is the Bayesian bootstrap with one extra run, as in Gaffke's bound for a mean. To show growth,
//! the old side gets one more run, as costly as any that either side had, and the new side one that
//! costs nothing. That run stands for a rare mode which a sample may have missed. To show that there
//! is no growth, the two extra runs change sides.
//!
//! Under a heavy tail, a few runs can hide any change of the rest. So each statistic is also weighed
//! without the costliest thousandth of the runs.

use super::baseline::rounded;
use super::table::TAIL;
use super::weigh::{Call, FALSE_ALARM, FALSE_PASS, Weighed, ratio};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma};
use serde::{Deserialize, Serialize};

/// The share of the runs that the trimmed statistics leave out.
pub const TRIMMED: f64 = 0.001;
/// Enough that four lie beyond the bound for [`FALSE_ALARM`].
const DRAWS: usize = 4000;
/// The totals in a group differ by at most this factor, and it adds at most this part to the runs above it.
const GROUP_WIDTH: f64 = 1.1;
const GROUP_GROWTH: f64 = 0.5;

/// Groups of runs with nearly the same total, the costliest first: how many they are, and their mean.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ranks(Vec<(u32, f64)>);

/// The mean and the tail, of all runs and then without the costliest.
type Figures = [[f64; 2]; 2];

impl Ranks {
    pub fn new(mut totals: Vec<u64>) -> Self {
        totals.sort_unstable_by(|a, b| b.cmp(a));
        let (mut groups, mut rest) = (Vec::new(), &totals[..]);
        while let Some(&first) = rest.first() {
            let room = (GROUP_GROWTH * (totals.len() - rest.len()) as f64) as usize;
            let near = rest.partition_point(|&total| total as f64 * GROUP_WIDTH >= first as f64);
            let equal = rest.partition_point(|&total| total == first);
            let group;
            (group, rest) = rest.split_at(near.min(room).max(equal));
            let mean = group.iter().map(|&total| total as f64).sum::<f64>() / group.len() as f64;
            groups.push((group.len() as u32, rounded(mean, 3)));
        }
        Self(groups)
    }

    /// Of runs that each count one or nothing.
    pub fn of_rate(count: u64, runs: u64) -> Self {
        Self(vec![(count as u32, 1.0), (runs.saturating_sub(count) as u32, 0.0)])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The mean and the tail, for a tolerance that is a part of one.
    pub fn weigh(&self, after: &Self, tolerance: f64) -> [Weighed; 2] {
        let limit = 1.0 + tolerance;
        let largest =
            |side: &Self| side.0.iter().find(|group| group.0 > 0).map_or(0.0, |group| group.1);
        let unseen = [largest(self).max(largest(after) / limit), largest(self).max(largest(after))];
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
        let [old, new] =
            [(self, unseen[0]), (after, unseen[1])].map(|(side, unseen)| side.draws(unseen, rng));
        let [before, now] = [self, after]
            .map(|side| figures(side.0.iter().map(|&(runs, mean)| (runs.into(), mean))));

        [0, 1].map(|statistic| {
            let bounds = |trimming: usize| {
                let quantile = |old_end: usize, level: f64| {
                    let of = |draw: &[Figures; 2], end: usize| draw[end][trimming][statistic];
                    let pairs = old.iter().zip(&new);
                    let mut ratios = Vec::from_iter(
                        pairs.map(|(old, new)| ratio(of(old, old_end), of(new, 1 - old_end))),
                    );
                    *ratios
                        .select_nth_unstable_by((level * DRAWS as f64) as usize, f64::total_cmp)
                        .1
                };
                (quantile(1, FALSE_ALARM), quantile(0, 1.0 - FALSE_PASS))
            };
            let (whole, trimmed) = (bounds(0), bounds(1));
            let seen = |trimming: usize| [before, now].map(|side| side[trimming][statistic]);
            let weighed = Weighed::new(seen(0), whole, tolerance);
            match weighed.call {
                Call::Unclear if trimmed.0 > limit => {
                    Weighed { call: Call::Grew, trimmed: Some(seen(1)), ..weighed }
                }
                Call::Unclear if trimmed.1 <= limit && weighed.ratio() <= limit => {
                    Weighed { call: Call::Held, ..weighed }
                }
                _ => weighed,
            }
        })
    }

    /// The figures of distributions that could have given these runs, with an extra run at zero and then at `unseen`.
    fn draws(&self, unseen: f64, rng: &mut Xoshiro256PlusPlus) -> Vec<[Figures; 2]> {
        let groups = [(1, unseen)].into_iter().chain(self.0.iter().copied());
        let laws = Vec::from_iter(
            groups.filter_map(|(runs, mean)| Some((Gamma::new(f64::from(runs), 1.0).ok()?, mean))),
        );
        let draw = |_| {
            let weighted = Vec::from_iter(laws.iter().map(|(law, mean)| (law.sample(rng), *mean)));
            let with_zero = weighted[1..].iter().copied().chain([(weighted[0].0, 0.0)]);
            [figures(with_zero), figures(weighted.iter().copied())]
        };
        (0..DRAWS).map(draw).collect()
    }
}

/// `groups` has weights and totals, the costliest first.
fn figures(groups: impl Iterator<Item = (f64, f64)> + Clone) -> Figures {
    let all: f64 = groups.clone().map(|group| group.0).sum();
    let (ends, mut sums, mut above) = ([TRIMMED, TAIL, 1.0], [0.0; 3], 0.0);
    for (weight, total) in groups {
        let mut start = 0.0f64;
        for (sum, end) in sums.iter_mut().zip(ends) {
            *sum += total * (end.min(above + weight / all) - start.max(above)).max(0.0);
            start = end;
        }
        above += weight / all;
    }
    let [top, tail, rest] = sums;
    [
        [top + tail + rest, (top + tail) / TAIL],
        [(tail + rest) / (1.0 - TRIMMED), tail / (TAIL - TRIMMED)],
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::table::statistics;
    use crate::testing::uniform;

    fn pareto(seed: u64, runs: u64) -> Vec<u64> {
        uniform(seed, runs, 1 << 30)
            .map(|word| (100.0 * (1e9 / (word + 1) as f64).powf(0.9)) as u64)
            .collect()
    }

    #[test]
    fn groups_keep_the_mean_and_the_tail() {
        let cliff = Vec::from_iter(
            uniform(3, 50_000, 100).map(|word| if word == 0 { 90_000 } else { 1000 + word }),
        );
        for totals in [pareto(1, 20_000), cliff, vec![7; 300]] {
            let groups = Ranks::new(totals.clone()).0;
            let [found, _] = figures(groups.iter().map(|&(runs, mean)| (runs.into(), mean)));
            for (found, exact) in found.into_iter().zip(statistics(totals)) {
                assert!((found / exact - 1.0).abs() < 0.003, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn under_a_heavy_tail_a_doubling_is_seen_and_equal_costs_are_not_blamed() {
        for seed in 0..10 {
            let (before, after) = (Ranks::new(pareto(seed, 10_000)), pareto(seed + 50, 10_000));
            let calls = |factor: u64| {
                let after = Ranks::new(after.iter().map(|total| factor * total).collect());
                before.weigh(&after, 0.05).map(|weighed| weighed.call)
            };
            assert!(calls(2).contains(&Call::Grew) && !calls(1).contains(&Call::Grew), "{seed}");
        }
    }
}
