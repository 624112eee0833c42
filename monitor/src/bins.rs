//! The numbers behind a binned variable's states.
//!
//! The network reasons about bins, but a forecast is about numbers, and an interval read from the
//! bins' edges covers too much. So each bin keeps a histogram of its own, of some dozens of pieces.
//! A number is uniform within a piece, and a piece of no width is one exact value.
//!
//! Where a neighbour in the graph tells where in a bin the number lies, it is the variable's
//! *guide*, and the bin has a histogram for each of its states. Say that sorting 4 items takes 20 to
//! 24 steps and sorting 5 takes 30 to 36, and that one bin holds 23 to 31. Given 4 items, the
//! forecast puts that bin's share on 23 and 24, and none on 30 or 31.

use crate::infer::least_positive;
use crate::{NEVER, Range};
use serde::{Deserialize, Serialize};

/// The share of the nearest bin that is left by a range in which no training run lay.
const UNSEEN_SHARE: f64 = 1e-6;

/// A variable's bins, which are its first states. One more state may follow: `never`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bins {
    pub(crate) edges: Vec<f64>,
    pub(crate) whole: bool,
    /// Whether a range in which no training run lay is possible.
    pub(crate) open: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) guide: Option<String>,
    /// Whether a known number tells of the guide by where in its bin it lies. In version 1 it does not.
    #[serde(default)]
    pub(crate) is_evidence_placed: bool,
    pub(crate) bins: Vec<Bin>,
}

/// The training runs in one bin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bin {
    pub(crate) mean: f64,
    /// Piece `i` is from `cuts[i]`, left out, to `cuts[i + 1]`.
    pub(crate) cuts: Vec<f64>,
    /// The runs in each piece.
    pub(crate) counts: Vec<u32>,
    /// Whether to allow for values that no run had, by spreading one more run over the pieces.
    pub(crate) smooth: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) guided: Vec<Guided>,
    /// For all the runs, and then for each of `guided`: the share up to each cut.
    #[serde(skip)]
    pub(crate) cumulative: Vec<f64>,
    /// For each state of the guide: where its shares start among those.
    #[serde(skip)]
    pub(crate) shapes: Vec<usize>,
    /// For each state of the guide.
    #[serde(skip)]
    pub(crate) means: Vec<f64>,
}

/// The runs of a bin that had one state of the guide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Guided {
    pub state: usize,
    pub mean: f64,
    pub counts: Vec<u32>,
}

/// A place among a bin's pieces.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    piece: usize,
    /// How much of the piece is at or below it.
    part: f64,
}

impl Bins {
    /// Between each bin and the next. A number on an edge is in the lower bin.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    /// The bins, ascending.
    pub fn bins(&self) -> &[Bin] {
        &self.bins
    }

    /// Whether every training run had a whole number. Quantiles are then whole.
    pub fn are_whole(&self) -> bool {
        self.whole
    }

    /// The numbers that belong to a bin, if there is such a bin. The outer bins have no outer end.
    pub fn range(&self, bin: usize) -> Option<Range> {
        (bin < self.bins.len()).then(|| Range {
            low: bin.checked_sub(1).map_or(f64::NEG_INFINITY, |before| self.edges[before]),
            high: self.edges.get(bin).copied().unwrap_or(f64::MAX),
        })
    }

    /// The numbers that the histograms span.
    pub fn span(&self) -> Range {
        let (low, high) = (self.bins[0].extent().low, self.bins[self.edges.len()].extent().high);
        Range { low: if self.whole { low } else { low.next_down() }, high }
    }

    pub(crate) fn nearest(&self, number: f64) -> usize {
        self.edges.partition_point(|&edge| edge < number)
    }

    /// A whole number `n` is spread from `n - 1` to `n`, so bounds on it are rounded down.
    pub(crate) fn aligned(&self, range: Range) -> Range {
        match self.whole {
            true => Range { low: range.low.floor(), high: range.high.floor() },
            false => range,
        }
    }

    /// Fills in the share of each state that is in an aligned range, for each state of the guide.
    pub(crate) fn weigh(&self, range: Range, weights: &mut [f64]) -> Weighed {
        let width = self.guide_states();
        let (numbers, never) = weights.split_at_mut(self.bins.len() * width);
        never.fill(f64::from(range.has_never()));
        let start = self.bins.partition_point(|bin| bin.extent().high <= range.low);
        let end = self.bins.partition_point(|bin| bin.extent().low <= range.high);
        let end = if range.is_empty() { start } else { end.max(start) };
        numbers[..start * width].fill(0.0);
        numbers[start * width..end * width].fill(1.0);
        numbers[end * width..].fill(0.0);

        // Only the first and the last of the bins that it meets can be cut.
        let mut weighed = Weighed { least: 1.0, is_seen: end - start > 2 };
        for index in (start..end).step_by((end - start).max(2) - 1) {
            let (bin, row) = (&self.bins[index], &mut numbers[index * width..][..width]);
            if let Cut::Between(from, to) = bin.cut_by(range) {
                row.iter_mut().enumerate().for_each(|(g, w)| *w = bin.share(g, from, to));
                weighed.least = weighed.least.min(least_positive(row));
            }
            weighed.is_seen = weighed.is_seen || row.iter().any(|&weight| weight > 0.0);
        }
        if !weighed.is_seen
            && let Some((bin, share)) = self.unseen(range)
        {
            numbers[bin * width..][..width].fill(share);
            weighed.least = share;
        }
        weighed
    }

    /// The bin that stands in for a range in which no run lay, and the share of it that does.
    pub(crate) fn unseen(&self, range: Range) -> Option<(usize, f64)> {
        (self.open && !range.is_empty()).then(|| (self.nearest(range.low.next_up()), UNSEEN_SHARE))
    }

    /// Where a number is taken to lie in such a range: near the runs, but less so the further it is.
    pub(crate) fn beyond(&self, range: Range) -> Range {
        let span = self.span();
        let reach = |bin: &Bin, distance: f64| {
            let width = bin.extent().high - bin.extent().low;
            (width + distance)
                .max(span.high.abs() / 100.0)
                .max(f64::MIN_POSITIVE)
                .max(f64::from(self.whole))
        };
        let near = if range.low >= span.high {
            let reach = reach(&self.bins[self.edges.len()], range.low - span.high);
            Range::at_most((range.low + reach).min(f64::MAX))
        } else if range.high <= span.low {
            Range::above((range.high - reach(&self.bins[0], span.low - range.high)).max(f64::MIN))
        } else {
            span
        };
        self.aligned(range.and(near))
    }

    /// For each state of the guide, how likely a run in this number's bin is to lie in its piece. `None` if no run lay there.
    pub(crate) fn likelihoods(&self, number: f64) -> Option<impl Iterator<Item = f64>> {
        let bin = &self.bins[self.nearest(number)];
        let piece =
            bin.piece_of(number).filter(|_| self.is_evidence_placed && number.is_finite())?;
        Some(
            (0..self.guide_states())
                .map(move |guide| bin.before(guide, piece + 1) - bin.before(guide, piece)),
        )
    }

    pub(crate) fn guide_states(&self) -> usize {
        self.bins[0].shapes.len()
    }

    /// Checks what a file held, and works out the rest.
    pub(crate) fn prepare(&mut self, states: &[String], guide_states: usize) -> Result<(), &str> {
        let count = self.bins.len();
        let never = states.get(count..).ok_or("there are more bins than states")?;
        if !(never.is_empty() || never == [NEVER]) || self.edges.len() + 1 != count {
            return Err("each state but `never` needs a bin, and each two bins an edge");
        }
        let bounds = self
            .bins
            .iter()
            .enumerate()
            .flat_map(|(index, bin)| bin.cuts.iter().chain(self.edges.get(index)));
        if !bounds.clone().is_sorted() || !bounds.clone().all(|x| x.abs() <= 1e300) {
            return Err("the cuts and edges do not ascend");
        }
        // A guide is a neighbour, so their table is at least this large.
        if count.saturating_mul(guide_states) > crate::MAX_PROBABILITIES {
            return Err("the guide has too many states");
        }
        self.bins.iter_mut().try_for_each(|bin| bin.prepare(guide_states))
    }
}

/// What [`Bins::weigh`] found.
pub(crate) struct Weighed {
    /// The least weight above zero.
    pub least: f64,
    /// Whether any training run's number could have been in the range.
    pub is_seen: bool,
}

/// How a range meets a bin.
pub(crate) enum Cut {
    Outside,
    Inside,
    Between(Place, Place),
}

impl Bin {
    /// The mean of its training runs.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// How many training runs it held.
    pub fn count(&self) -> u64 {
        self.counts.iter().copied().map(u64::from).sum()
    }

    pub(crate) fn extent(&self) -> Range {
        Range { low: self.cuts[0], high: self.cuts[self.counts.len()] }
    }

    pub(crate) fn is_inside(&self, range: Range) -> bool {
        range.low < self.extent().low && range.high >= self.extent().high
    }

    pub(crate) fn cut_by(&self, range: Range) -> Cut {
        let Range { low, high } = self.extent();
        if range.low >= high || range.high < low || range.is_empty() {
            Cut::Outside
        } else if self.is_inside(range) {
            Cut::Inside
        } else {
            Cut::Between(self.place(range.low), self.place(range.high))
        }
    }

    /// The first piece from a number on that has runs. An exact value shares its cut with the gap before it.
    pub(crate) fn piece_of(&self, number: f64) -> Option<usize> {
        let first = self.cuts[1..].partition_point(|&cut| cut < number);
        (first..self.counts.len()).find(|&piece| self.counts[piece] > 0)
    }

    pub(crate) fn place(&self, x: f64) -> Place {
        match self.cuts.partition_point(|&cut| cut <= x) {
            0 => Place { piece: 0, part: 0.0 },
            next if next == self.cuts.len() => Place::end_of(next - 2),
            next => {
                let (low, high) = (self.cuts[next - 1], self.cuts[next]);
                Place { piece: next - 1, part: (x - low) / (high - low) }
            }
        }
    }

    /// The share of the bin between two places, given a state of the guide.
    pub(crate) fn share(&self, guide: usize, from: Place, to: Place) -> f64 {
        (self.up_to(guide, to) - self.up_to(guide, from)).max(0.0)
    }

    fn up_to(&self, guide: usize, Place { piece, part }: Place) -> f64 {
        let ends = &self.cumulative[self.shapes[guide] + piece..][..2];
        ends[0] + part * (ends[1] - ends[0])
    }

    /// The share of the bin in the pieces before this one.
    pub(crate) fn before(&self, guide: usize, piece: usize) -> f64 {
        self.cumulative[self.shapes[guide] + piece]
    }

    fn prepare(&mut self, guide_states: usize) -> Result<(), &'static str> {
        let fits = |counts: &[u32]| {
            counts.len() + 1 == self.cuts.len() && counts.iter().any(|&count| count > 0)
        };
        if !fits(&self.counts) || !self.guided.iter().all(|guided| fits(&guided.counts)) {
            return Err("a bin needs a count for each piece between its cuts, and not only zeros");
        }
        let spread = f64::from(self.smooth) / self.counts.len() as f64;
        let total = self.count() as f64 + f64::from(self.smooth);
        let all: Vec<f64> = self.counts.iter().map(|&n| (f64::from(n) + spread) / total).collect();
        self.cumulative.clear();
        accumulate(&mut self.cumulative, all.iter().copied());
        (self.shapes, self.means) = (vec![0; guide_states], vec![self.mean; guide_states]);
        for Guided { state, mean, counts } in &self.guided {
            *self.shapes.get_mut(*state).ok_or("the guide has no such state")? =
                self.cumulative.len();
            self.means[*state] = *mean;
            // The more pieces were met just once, the more were missed (Good and Turing).
            let missed = 0.5 + counts.iter().filter(|&&count| count == 1).count() as f64 / 2.0;
            let own = counts.iter().zip(&all).map(|(&n, share)| f64::from(n) + missed * share);
            accumulate(&mut self.cumulative, own);
        }
        Ok(())
    }
}

impl Place {
    pub(crate) fn end_of(piece: usize) -> Self {
        Self { piece, part: 1.0 }
    }

    pub(crate) fn piece(self) -> usize {
        self.piece
    }
}

/// Appends 0, and then the share of the weights up to each.
fn accumulate(cumulative: &mut Vec<f64>, weights: impl Iterator<Item = f64> + Clone) {
    let (total, mut sum) = (weights.clone().sum::<f64>(), 0.0);
    cumulative.push(0.0);
    cumulative.extend(weights.map(|weight| {
        sum += weight;
        sum / total
    }));
}
