//! The distribution that a regression gives, and the same once the rest of the evidence is taken in.

use super::Regression;
use crate::{Bins, Range};

/// The levels at which residuals keep their quantiles.
pub const LEVELS: [f64; 37] = {
    let lower = [
        0.0005, 0.001, 0.002, 0.004, 0.007, 0.012, 0.02, 0.033, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25,
        0.3, 0.35, 0.4, 0.45,
    ];
    let (mut levels, mut at) = ([0.5; 37], 0);
    while at < lower.len() {
        (levels[at], levels[36 - at]) = (lower[at], 1.0 - lower[at]);
        at += 1;
    }
    levels
};
/// Beyond the outermost level the chance falls as the cube of the distance, so that nothing is impossible.
/// The unit is the distance from that level to the one this many further in.
const TAIL_LEVELS: usize = 4;
/// If a regression gives the evidence less of a chance than this, the network's own answer is the better one.
const LEAST_CHANCE: f64 = 1e-4;

/// A regression's distribution, for one set of inputs.
#[derive(Clone, Copy, Debug)]
pub struct Curve<'a> {
    regression: &'a Regression,
    centre: f64,
    residuals: &'a [f64; LEVELS.len()],
}

impl<'a> Curve<'a> {
    /// From what [`Regression::locate`] found.
    pub fn new(regression: &'a Regression, (centre, leaf): (f64, usize)) -> Self {
        Self {
            regression,
            centre,
            residuals: regression.residuals[leaf].first_chunk().expect("it was checked"),
        }
    }

    /// Of the lower tail and the upper.
    fn tail_units(&self) -> [f64; 2] {
        let (own, last) = (self.residuals, LEVELS.len() - 1);
        [own[TAIL_LEVELS] - own[0], own[last] - own[last - TAIL_LEVELS]]
            .map(|unit| unit.max(1e-9 * self.centre.abs()).max(1e-300))
    }

    /// The chance of being at most at this place on the scale.
    #[inline]
    fn level_at(&self, scaled: f64) -> f64 {
        let (residual, own) = (scaled - self.centre, self.residuals);
        let beyond = |distance: f64, side: usize| {
            LEVELS[0] / (1.0 + distance / self.tail_units()[side]).powi(3)
        };
        match own.partition_point(|&quantile| quantile <= residual) {
            0 => beyond(own[0] - residual, 0),
            next if next == own.len() => 1.0 - beyond(residual - own[next - 1], 1),
            next => {
                LEVELS[next - 1]
                    + (LEVELS[next] - LEVELS[next - 1]) * (residual - own[next - 1])
                        / (own[next] - own[next - 1])
            }
        }
    }

    fn up_to(&self, number: f64) -> f64 {
        match number {
            f64::NEG_INFINITY => 0.0,
            f64::MAX.. => 1.0,
            _ => self.level_at(self.regression.cut(number)),
        }
    }

    fn quantile(&self, level: f64) -> f64 {
        let own = self.residuals;
        let distance = |chance: f64, side: usize| {
            self.tail_units()[side] * ((LEVELS[0] / chance.max(1e-9)).cbrt() - 1.0)
        };
        let residual = match LEVELS.partition_point(|&own| own <= level) {
            0 => own[0] - distance(level, 0),
            next if next == own.len() => own[next - 1] + distance(1.0 - level, 1),
            next => {
                own[next - 1]
                    + (own[next] - own[next - 1]) * (level - LEVELS[next - 1])
                        / (LEVELS[next] - LEVELS[next - 1])
            }
        };
        self.regression.value(self.centre + residual)
    }

    /// Puts its own probabilities for the bins in place of the network's, and keeps their sum. Returns whether it could.
    ///
    /// The target is in `range`. With the row of its table, what the network makes of other evidence is kept. `levels` is filled
    /// in with where each bin starts and ends on the curve, and `room` is overwritten.
    pub fn sharpen(
        &self,
        bins: &Bins,
        range: Range,
        row: Option<&[f64]>,
        posterior: &mut [f64],
        [levels, room]: [&mut [f64]; 2],
    ) -> bool {
        let (low, high, count) = (self.up_to(range.low), self.up_to(range.high), posterior.len());
        if range.is_empty() || high - low < LEAST_CHANCE {
            return false;
        }
        (levels[0], levels[count]) = (low, high);
        for (level, &edge) in levels[1..].iter_mut().zip(&self.regression.edges) {
            *level = self.level_at(edge).clamp(low, high);
        }
        // A bin that the range cuts has that in its posterior too, so it goes by its neighbour.
        let first = if range.low > f64::NEG_INFINITY { bins.nearest(range.low) + 1 } else { 0 };
        let end = if range.high < f64::MAX { bins.nearest(range.high) } else { count };
        let row = row.filter(|_| first < end);
        let (mut total, mut most) = (0.0, 0.0f64);
        for (bin, own) in room[..count].iter_mut().enumerate() {
            let likelihood = row.map_or(1.0, |row| {
                posterior[bin.clamp(first, end - 1)] / row[bin.clamp(first, end - 1)]
            });
            *own = (levels[bin + 1] - levels[bin]).max(0.0) * likelihood;
            (total, most) = (total + *own, most.max(likelihood));
        }
        let (is_likely, scale) = (
            total.is_finite() && total > LEAST_CHANCE.powi(2) * most,
            posterior.iter().sum::<f64>() / total,
        );
        if is_likely {
            posterior.iter_mut().zip(room).for_each(|(p, own)| *p = (*own * scale).min(1.0));
        }
        is_likely
    }
}

/// A curve, with each bin's part of it scaled to that bin's posterior.
#[derive(Clone, Copy, Debug)]
pub struct Sharpened<'a> {
    pub curve: Curve<'a>,
    pub range: Range,
    /// As [`Curve::sharpen`] left them.
    pub posterior: &'a [f64],
    pub levels: &'a [f64],
}

impl Sharpened<'_> {
    fn bins(&self) -> impl Iterator<Item = (f64, f64, f64)> {
        let all = self.posterior.iter().zip(self.levels.windows(2));
        all.filter(|own| *own.0 > 0.0).map(|(&chance, ends)| (chance, ends[0], ends[1]))
    }

    pub fn probability(&self, range: Range) -> f64 {
        let (low, high) = (self.curve.up_to(range.low), self.curve.up_to(range.high));
        self.bins()
            .map(|(chance, from, to)| {
                chance * (to.min(high) - from.max(low)).max(0.0) / (to - from)
            })
            .sum()
    }

    /// The number up to which the posterior has this much.
    pub fn quantile(&self, mut mass: f64) -> f64 {
        let mut level = 0.5;
        for (chance, from, to) in self.bins() {
            level = from + (to - from) * (mass / chance).min(1.0);
            mass -= chance;
            if mass <= 0.0 {
                break;
            }
        }
        // Rounding must not take it out of the range.
        let least = self.range.low.next_up();
        self.curve
            .quantile(level)
            .max(if self.curve.regression.is_whole { least.ceil() } else { least })
            .min(self.range.high)
    }

    /// The mean, times the sum of the posterior.
    pub fn moment(&self) -> f64 {
        let of_bin = |(chance, from, to): (f64, f64, f64)| {
            let inside = LEVELS[LEVELS.partition_point(|&own| own <= from)..]
                .iter()
                .copied()
                .take_while(|&own| own < to);
            let mut start = from;
            let part = |end: f64| {
                let start = std::mem::replace(&mut start, end);
                (end - start) * self.curve.quantile(start.midpoint(end))
            };
            chance * inside.chain([to]).map(part).sum::<f64>() / (to - from)
        };
        self.bins().map(of_bin).sum()
    }
}
