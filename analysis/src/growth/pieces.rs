//! The smallest parts that a cost can be split into: its sampled stacks, or the steps of its lines.

use super::bins::Bins;
use crate::source::{Position, Source};
use crate::stacks::{StackReader, sampled_for};
use crate::{Costs, Error};
use p2vlmc_learner::Cost;
use p2vlmc_traces::{BuiltIn, Chunk, Frame, Outcome};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

/// A function, or one line of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub function: String,
    pub line: Option<(String, u32)>,
}

pub struct Piece {
    /// What it is a part of, as positions in [`Pieces::places`], with no repeats.
    pub places: Vec<usize>,
    /// The innermost line of the user's among those.
    pub own_line: Option<usize>,
    /// For each bin.
    pub means: Vec<f64>,
}

#[derive(Default)]
pub struct Pieces {
    pub places: Vec<Place>,
    pub pieces: Vec<Piece>,
    /// The amount that one sampled stack stands for. `None` if the amounts are exact.
    pub grain: Option<f64>,
}

impl Pieces {
    /// There are none for a named cost, for time or for the peak.
    pub fn new(costs: Costs<'_>, cost: Cost, bins: &Bins) -> Result<Self, Error> {
        let mut pieces = match cost {
            Cost::Steps => Self::of_steps(costs, bins)?,
            Cost::BuiltIn(cost) if sampled_for(cost) == cost => Self::of_stacks(costs, cost, bins)?,
            _ => Self::default(),
        };
        for piece in &mut pieces.pieces {
            piece.means.iter_mut().zip(&bins.bins).for_each(|(sum, bin)| *sum /= bin.count());
        }
        Ok(pieces)
    }

    fn of_stacks(costs: Costs<'_>, cost: BuiltIn, bins: &Bins) -> Result<Self, Error> {
        let Some(counted) = &costs.sample.summary.counted else { return Ok(Self::default()) };
        let (reader, mut all) = (StackReader::new(counted)?, Self::default());
        let (mut numbers, mut weights) = (BTreeMap::new(), [0.0; 2]);
        let add = |sums: &mut Vec<f64>, run: usize, weight: f64| {
            if let Some(&Some(bin)) = bins.of_run.get(run) {
                sums.resize(bins.bins.len(), 0.0);
                sums[usize::from(bin)] += weight;
                weights = [weights[0] + weight, weights[1] + weight * weight];
            }
        };
        reader.each_sum(cost, add, |texts, frames, means| {
            let text = |number: u32| texts.get(number as usize).map_or("", String::as_str);
            let mut number = |frame: &Frame, has_line: bool| {
                let line = frame.place.filter(|_| has_line).map(|(file, line)| (text(file), line));
                *numbers.entry((text(frame.function), line)).or_insert_with(|| {
                    let line = line.map(|(file, line)| (file.to_owned(), line));
                    all.places.push(Place { function: text(frame.function).to_owned(), line });
                    all.places.len() - 1
                })
            };
            let own = frames
                .iter()
                .rfind(|frame| frame.is_own && frame.place.is_some_and(|own| own.1 > 0));
            let own_line = own.map(|frame| number(frame, true));
            let mut places = Vec::from_iter(
                frames.iter().flat_map(|frame| [true, false].map(|own| number(frame, own))),
            );
            places.sort_unstable();
            places.dedup();
            all.pieces.push(Piece { places, own_line, means });
        })?;
        Ok(Self { grain: (weights[0] > 0.0).then(|| weights[1] / weights[0]), ..all })
    }

    fn of_steps(costs: Costs<'_>, bins: &Bins) -> Result<Self, Error> {
        let runs = costs.runs();
        let width = runs.alphabet.events.len();
        // The visits to each symbol in each bin, and then in the runs that are in none.
        let empty = || vec![0u64; width * (bins.bins.len() + 1)];
        let count = |mut visits: Vec<u64>, chunk: &Chunk| {
            let row_of = |run: u64| {
                width
                    * bins
                        .of_run
                        .get(run as usize)
                        .copied()
                        .flatten()
                        .map_or(bins.bins.len(), usize::from)
            };
            let (mut run, mut row) = (chunk.runs.start, row_of(chunk.runs.start));
            runs.read_symbols(std::slice::from_ref(chunk), |symbols| {
                for symbol in symbols {
                    visits[row + symbol.index()] += 1;
                    if symbol.index() < Outcome::ALL.len() {
                        run += 1;
                        row = row_of(run);
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok::<_, Error>(visits)
        };
        let add = |a: Vec<u64>, b: Vec<u64>| Ok(a.iter().zip(b).map(|(a, b)| a + b).collect());
        let visits = runs.chunks.par_iter().try_fold(empty, count).try_reduce(empty, add)?;

        let source = Source::of(&costs.sample.summary);
        let mut lines = BTreeMap::<(Position<'_>, &str), Vec<f64>>::new();
        for (symbol, _) in runs.alphabet.iter() {
            let Some((function, block)) = source.block(symbol) else { continue };
            let sums = lines.entry(((&function.file, block.line), &function.path)).or_default();
            sums.resize(bins.bins.len(), 0.0);
            (0..)
                .zip(sums)
                .for_each(|(bin, sum)| *sum += visits[bin * width + symbol.index()] as f64);
        }
        let mut all = Self::default();
        for (((file, line), function), means) in
            lines.into_iter().filter(|own| own.1.iter().any(|&sum| sum > 0.0))
        {
            all.pieces.push(Piece {
                places: vec![all.places.len()],
                own_line: Some(all.places.len()),
                means,
            });
            all.places
                .push(Place { function: function.to_owned(), line: Some((file.to_owned(), line)) });
        }
        Ok(all)
    }
}

/// The mean amounts of some pieces together, in the first so many bins.
pub fn sum_of<'a>(pieces: impl IntoIterator<Item = &'a Piece>, bins: usize) -> Vec<f64> {
    let mut sums = vec![0.0; bins];
    for piece in pieces {
        sums.iter_mut().zip(&piece.means).for_each(|(sum, mean)| *sum += mean);
    }
    sums
}
