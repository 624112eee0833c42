//! 95% intervals that rest on a sample's counts alone, and so hold whatever the program.
//!
//! A chance gets Clopper and Pearson's, and a quantile the order statistics that match those. The
//! mean gets the Bayesian bootstrap's, with one more run for what lies beyond the costliest.

use p2vlmc_learner::Histogram;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Beta, Binomial, Distribution, Gamma};

/// The ends of an interval are those of this many draws, less a fortieth at each.
const DRAWS: usize = 2000;
/// With fewer runs than this, nothing bounds a mean.
const FEW_RUNS: u64 = 10;
/// Beyond the costliest few, a group of runs adds at most this part to those above it, and its totals are this close.
const GROUP_GROWTH: f64 = 0.05;
/// The tail's index is taken this many standard errors below its estimate.
const INDEX_ERRORS: f64 = 1.64;

/// The upper end is missing where the runs cannot bound it.
pub type Interval = (f64, Option<f64>);

/// With 95% confidence, every path that is at least this likely is among so many random runs.
pub fn unseen_below(runs: u64) -> f64 {
    1.0 - 0.05f64.powf(1.0 / runs as f64)
}

fn generator() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(0)
}

fn ends(draws: impl Iterator<Item = f64>) -> (f64, f64) {
    let mut draws = Vec::from_iter(draws.take(DRAWS));
    draws.sort_by(f64::total_cmp);
    (draws[DRAWS / 40 - 1], draws[DRAWS - DRAWS / 40])
}

/// Of the chance of something that `count` of the runs did.
pub fn of_chance(count: u64, runs: u64) -> (f64, f64) {
    let of_beta = |a: u64, b: u64| {
        Beta::new(a as f64, b as f64).map_or((0.0, 1.0), |law| ends(law.sample_iter(generator())))
    };
    match count {
        0 => (0.0, unseen_below(runs)),
        _ if count == runs => (1.0 - unseen_below(runs), 1.0),
        _ => (of_beta(count, runs - count + 1).0, of_beta(count + 1, runs - count).1),
    }
}

/// Of the total that is not exceeded with probability `level`.
pub fn of_quantile(histogram: &Histogram, level: f64) -> Interval {
    let Ok(law) = Binomial::new(histogram.runs(), 1.0 - level) else { return (0.0, None) };
    let (fewest_above, most_above) = ends(law.sample_iter(generator()).map(|count| count as f64));
    let from_top = |rank: f64| {
        let mut above = 0;
        let holds = |count: &&(u64, _, u64)| {
            above += count.2;
            above as f64 >= rank
        };
        histogram.counts().iter().rev().find(holds).map(|count| count.0 as f64)
    };
    (
        from_top(most_above + 1.0).unwrap_or(0.0),
        from_top(fewest_above).filter(|_| fewest_above > 0.0),
    )
}

/// Hill's estimate of α, if the chance of exceeding x falls as x to the −α, and then a lower bound on it.
///
/// Under 2 there is no variance, and under 1 no mean. A tail that falls faster than any power gets a large one.
pub fn tail_index(histogram: &Histogram) -> (f64, f64) {
    let count = (histogram.runs() as f64).sqrt() as usize;
    let descending = histogram.counts().iter().rev();
    let logs = descending
        .flat_map(|&(total, _, runs)| std::iter::repeat_n((total as f64).ln_1p(), runs as usize));
    let logs = Vec::from_iter(logs.take(count + 1));
    let least = logs.last().copied().unwrap_or(0.0);
    let index = count as f64 / logs.iter().map(|log| log - least).sum::<f64>();
    (index, index * (1.0 - INDEX_ERRORS / (count as f64).sqrt()).max(0.1))
}

/// Of the mean, and of the standard deviation.
pub fn of_moments(histogram: &Histogram) -> [Interval; 2] {
    if histogram.runs() < FEW_RUNS {
        return [(0.0, None); 2];
    }
    // Measured from the median, so that a narrow spread far from zero keeps its digits.
    let centre = histogram.distribution().quantile(0.5) as f64;
    let (groups, rng) = (groups(histogram, centre), &mut generator());
    let extra = Gamma::new(1.0, 1.0).expect("the shape is positive");
    let draw = |_| {
        let mut sums = [0.0; 3];
        for (law, means) in &groups {
            let weight = law.sample(rng);
            sums.iter_mut().zip(means).for_each(|(sum, mean)| *sum += weight * mean);
        }
        (sums, extra.sample(rng))
    };
    let draws = Vec::from_iter((0..DRAWS).map(draw));
    let with_extra_run = |moment: usize, total: f64| {
        ends(draws.iter().map(|&([weight, sum, squares], extra)| {
            let (offset, weight) = (total - centre, weight + extra);
            let mean = (sum + extra * offset) / weight;
            [
                centre + mean,
                ((squares + extra * offset * offset) / weight - mean * mean).max(0.0).sqrt(),
            ][moment]
        }))
    };
    let ((_, index), largest) = (tail_index(histogram), histogram.max() as f64);
    [0, 1].map(|moment| {
        // What a run beyond the costliest adds to that moment, on average, under such a tail.
        let power = moment as f64 + 1.0;
        let beyond = (index > power).then(|| largest * (1.0 - power / index).powf(-1.0 / power));
        let least = [histogram.counts()[0].0 as f64, centre][moment];
        (with_extra_run(moment, least).0, beyond.map(|total| with_extra_run(moment, total).1))
    })
}

/// For runs of nearly one total: the law of their weight, and the means of the powers 0, 1 and 2 of their distance from `centre`.
fn groups(histogram: &Histogram, centre: f64) -> Vec<(Gamma<f64>, [f64; 3])> {
    let (mut sums, mut above, mut first) = (Vec::<[f64; 3]>::new(), 0.0, 0.0);
    for &(total, _, runs) in histogram.counts().iter().rev() {
        let (total, runs) = (total as f64, runs as f64);
        let own = [0, 1, 2].map(|power| runs * (total - centre).powi(power));
        match sums.last_mut() {
            Some(sum)
                if sum[0] + runs <= GROUP_GROWTH * above
                    && total >= first * (1.0 - GROUP_GROWTH) =>
            {
                *sum = [0, 1, 2].map(|power| sum[power] + own[power])
            }
            _ => {
                sums.push(own);
                first = total;
            }
        }
        above += runs;
    }
    sums.into_iter()
        .filter_map(|sum| Some((Gamma::new(sum[0], 1.0).ok()?, sum.map(|own| own / sum[0]))))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;
    use p2vlmc_traces::Outcome;

    fn histogram(totals: impl Iterator<Item = u64>) -> Histogram {
        totals.map(|total| (total, Outcome::Returned, 1)).collect()
    }

    fn holds((low, high): Interval, truth: f64) -> bool {
        low <= truth && high.is_none_or(|high| truth <= high)
    }

    #[test]
    fn a_chance_has_the_published_interval() {
        let (low, high) = of_chance(5, 100);
        assert!(
            (low / 0.01643 - 1.0).abs() < 0.08 && (high / 0.11283 - 1.0).abs() < 0.04,
            "{low} {high}"
        );
    }

    #[test]
    fn light_and_heavy_tails_are_covered_and_only_heavy_ones_are_left_open() {
        let (mut held, mut open) = ([0; 3], [0; 2]);
        for seed in 0..60 {
            let words = || uniform(seed, 3000, 1 << 30);
            let light = histogram(words().map(|word| word % 1000));
            let heavy = histogram(words().map(|word| {
                (1000.0 * ((1 << 30) as f64 / (word + 1) as f64).powf(1.0 / 1.2)) as u64
            }));
            let means = [of_moments(&light)[0], of_moments(&heavy)[0]];
            let found = [
                holds(means[0], 499.5),
                holds(means[1], 5999.5),
                holds(of_quantile(&light, 0.99), 989.0),
            ];
            held.iter_mut().zip(found).for_each(|(count, own)| *count += u32::from(own));
            open.iter_mut()
                .zip(means)
                .for_each(|(count, own)| *count += u32::from(own.1.is_none()));
            assert!(means[0].1 < Some(means[0].0 + 25.0));
        }
        assert!(
            held.iter().all(|&count| count >= 54) && open[0] == 0 && open[1] > 0,
            "{held:?} {open:?}"
        );
    }
}
