//! A target's distribution, as states and as numbers.

use crate::bins::{Bin, Bins, Cut, Place};
use crate::infer::{Joint, Probability};
use crate::regression::Sharpened;
use crate::{Range, Variable};

/// Rounding must not carry a quantile past the value at which its level is just reached.
const SLACK: f64 = 1e-12;

/// The distribution of a [`Watcher`](crate::Watcher)'s target.
///
/// The methods about numbers return `None` for a target without bins. They heed any range that is
/// known of the target itself.
#[derive(Clone, Copy, Debug)]
pub struct Forecast<'a> {
    pub(crate) target: &'a Variable,
    pub(crate) posterior: &'a [f64],
    pub(crate) joint: Joint<'a>,
    pub(crate) known: Known<'a>,
    pub(crate) probability: Probability,
}

/// What the evidence says of the target's own number.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Known<'a> {
    Nothing,
    Number(f64),
    /// It is in a range, which leaves these shares. `joint` has them in it already.
    Within(Range, &'a [f64]),
    /// It is where no training run was, and is taken to be uniform over this range.
    Beyond(Range),
    /// A regression gives its distribution, which has any range in it already.
    Sharpened(Sharpened<'a>),
}

impl<'a> Forecast<'a> {
    /// The variable that is forecast.
    pub fn target(&self) -> &'a Variable {
        self.target
    }

    /// The probability of each of the target's [states](Variable::states).
    pub fn posterior(&self) -> &'a [f64] {
        self.posterior
    }

    /// The probability of the state with this name, if there is one.
    pub fn of_state(&self, name: &str) -> Option<f64> {
        self.target.state_named(name).map(|at| self.posterior[at])
    }

    /// The probability of the evidence. A number counts as its whole bin. Below 1e-308 this is zero.
    pub fn evidence_probability(&self) -> f64 {
        self.probability.value()
    }

    /// The natural logarithm of the probability of the evidence, however small that is.
    pub fn ln_evidence_probability(&self) -> f64 {
        self.probability.ln()
    }

    /// The mean, given that the target is not `never`. `None` if it surely is.
    pub fn mean(&self) -> Option<f64> {
        let (bins, total) = self.numbers()?;
        // The whole number `n` is spread from `n - 1` to `n`.
        let middle = |range: Range| range.low.midpoint(range.high) + f64::from(bins.whole) / 2.0;
        let within = match self.known {
            Known::Number(number) => return Some(number),
            Known::Sharpened(own) => return Some(own.moment() / total),
            Known::Beyond(range) => return Some(middle(range)),
            _ => self.within(),
        };
        let moment = |(index, bin): (usize, &Bin)| match bin.cut_by(within) {
            Cut::Outside => 0.0,
            Cut::Inside => self.mix(index, |guide| bin.means[guide]),
            Cut::Between(mut from, last) => (from.piece()..=last.piece())
                .map(|piece| {
                    let to = if piece == last.piece() { last } else { Place::end_of(piece) };
                    let start = std::mem::replace(&mut from, to);
                    let range = Range { low: bin.cuts[piece], high: bin.cuts[piece + 1] };
                    self.mix(index, |guide| bin.share(guide, start, to)) * middle(range.and(within))
                })
                .sum(),
        };
        Some(bins.bins.iter().enumerate().map(moment).sum::<f64>() / total)
    }

    /// The least number that the target is at most with probability `level`, given that it is not
    /// `never`. `None` if it surely is.
    pub fn quantile(&self, level: f64) -> Option<f64> {
        let (bins, total) = self.numbers()?;
        let level = level.clamp(2.0 * SLACK, 1.0) - SLACK;
        let (range, part) = match self.known {
            Known::Number(number) => return Some(number),
            Known::Sharpened(own) => return Some(own.quantile(level * total)),
            Known::Beyond(range) => (range, level),
            _ => self.piece_at(bins, level * total),
        };
        let number = (range.low + part * (range.high - range.low)).min(range.high);
        Some(if bins.whole { number.ceil().max(range.low.next_up().ceil()) + 0.0 } else { number })
    }

    /// The probability that the target is greater than `x`, or `never`.
    pub fn above(&self, x: f64) -> Option<f64> {
        self.probability(Range::above(x))
    }

    /// The probability that the target is in a range.
    ///
    /// If the network has a prior, a range in which no training run lay gets a millionth of the
    /// nearest bin's probability, so that a log-loss stays finite.
    pub fn probability(&self, range: Range) -> Option<f64> {
        let bins = self.target.bins()?;
        let (numbers, never) = self.posterior.split_at(bins.bins.len());
        let never = if range.has_never() { never.iter().sum() } else { 0.0 };
        let asked = bins.aligned(range).and(self.within());
        let mass = match self.known {
            Known::Number(number) => return Some(f64::from(range.contains(number))),
            Known::Sharpened(own) => own.probability(range),
            Known::Beyond(all) if !all.is_empty() => {
                let Range { low, high } = asked.and(all);
                numbers.iter().sum::<f64>() * (high - low).max(0.0) / (all.high - all.low)
            }
            _ => (bins.bins.iter().enumerate())
                .map(|(index, bin)| match bin.cut_by(asked) {
                    Cut::Outside => 0.0,
                    Cut::Inside => numbers[index],
                    Cut::Between(from, to) => self.mix(index, |guide| bin.share(guide, from, to)),
                })
                .sum(),
        };
        let unseen = bins.unseen(asked).filter(|_| mass == 0.0);
        Some((never + unseen.map_or(mass, |(bin, share)| numbers[bin] * share)).min(1.0))
    }

    /// The bins and their probability, if that is not zero.
    fn numbers(&self) -> Option<(&'a Bins, f64)> {
        let bins = self.target.bins()?;
        let total: f64 = self.posterior[..bins.bins.len()].iter().sum();
        (total > 0.0).then_some((bins, total))
    }

    fn within(&self) -> Range {
        match self.known {
            Known::Within(range, _) | Known::Sharpened(Sharpened { range, .. }) => range,
            Known::Beyond(range) => Range::above(range.low),
            _ => Range::ALL,
        }
    }

    /// Sums over the guide's states, each weighed as it was before a range cut this bin.
    fn mix(&self, bin: usize, value: impl Fn(usize) -> f64) -> f64 {
        let (cells, guides) = (self.joint.row(bin), self.joint.first_guide..);
        let sum: f64 = match (self.known, self.target.bins()) {
            (Known::Within(range, left), Some(bins)) if !bins.bins[bin].is_inside(range) => {
                let cells = cells.iter().zip(guides).filter(|cell| *cell.0 > 0.0);
                cells.map(|(p, g)| p * value(g) / left[bin * bins.guide_states() + g]).sum()
            }
            _ => cells.iter().zip(guides).map(|(p, g)| p * value(g)).sum(),
        };
        sum / self.joint.total
    }

    /// The piece in which the probability so far reaches `mass`, and how far into it that is.
    fn piece_at(&self, bins: &Bins, mut mass: f64) -> (Range, f64) {
        let mut index = 0;
        while index < bins.edges.len() && mass > self.posterior[index] {
            mass -= self.posterior[index];
            index += 1;
        }
        let (bin, within) = (&bins.bins[index], self.within());
        let (from, last) = (bin.place(within.low), bin.place(within.high));
        let (mut low, mut high) = (from.piece(), last.piece());
        let (mut before, mut after) = (0.0, self.posterior[index]);
        let is_inside = bin.is_inside(within);
        while low < high {
            let middle = low.midpoint(high);
            let so_far = match is_inside {
                true => self.mix(index, |guide| bin.before(guide, middle + 1)),
                false => self.mix(index, |guide| bin.share(guide, from, Place::end_of(middle))),
            };
            if so_far < mass {
                (low, before) = (middle + 1, so_far);
            } else {
                (high, after) = (middle, so_far);
            }
        }
        let piece = Range { low: bin.cuts[low], high: bin.cuts[low + 1] }.and(within);
        (piece, (mass - before) / (after - before))
    }
}
