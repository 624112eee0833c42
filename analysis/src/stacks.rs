//! Where a built-in cost goes, from samples of the call stack.

use crate::far_tail::FarRuns;
use crate::{Costs, Error};
use p2vlmc_learner::Cost;
use p2vlmc_traces::{BuiltIn, Counted, Frame, Stacks};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// This many of the costliest runs are named.
const NAMED_RUNS: usize = 5;

/// Some amount in all runs, and in the costliest.
type Weights = [f64; 2];

/// The lines, functions and stacks to blame for one cost.
#[derive(Debug, Serialize)]
pub struct Blame {
    /// The cost whose stacks were sampled. Time has none of its own, and nor has the peak.
    pub shares_of: &'static str,
    /// How many runs have the cost that was asked for.
    pub runs: u64,
    /// Their mean.
    pub mean: f64,
    /// How many stacks the shares come from.
    pub samples: u64,
    /// The costliest runs, if they were asked for.
    pub tail: Option<Tail>,
    /// The user's lines, by [`Shares::own_share`], or by that of the tail.
    pub lines: Vec<BlamedLine>,
    /// The user's functions, likewise.
    pub functions: Vec<BlamedFunction>,
    /// The functions of std, libc and other crates, likewise.
    pub dependencies: Vec<BlamedFunction>,
    /// The names on each stack, outermost first, with its amount in all runs and in the tail.
    #[serde(skip)]
    pub stacks: BTreeMap<Vec<String>, Weights>,
}

/// The runs above a quantile of the cost.
#[derive(Debug, Serialize)]
pub struct Tail {
    /// That quantile.
    pub quantile: f64,
    /// How many they are.
    pub runs: u64,
    /// Their mean.
    pub mean: f64,
    /// How many stacks their shares come from.
    pub samples: u64,
    /// Whether they are weighted runs from a search, and not the sample's.
    pub is_searched: bool,
    /// The number and the total of the costliest few, in order.
    pub costliest: Vec<(u64, u64)>,
}

/// The part of a cost that something is to blame for, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Shares {
    /// With all that it calls.
    pub share: f64,
    /// For the user's code, less the user's other code that it calls. For a dependency's, less all that it calls.
    pub own_share: f64,
    /// As `share`, in the costliest runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail_share: Option<f64>,
    /// As `own_share`, in those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_tail_share: Option<f64>,
}

/// A line of the user's.
#[derive(Debug, Serialize)]
pub struct BlamedLine {
    /// Its file, from the workspace's root.
    pub file: String,
    /// Its number.
    pub line: u32,
    /// Its source, trimmed, or nothing if the sample lacks the file.
    pub text: String,
    /// Its part.
    #[serde(flatten)]
    pub shares: Shares,
}

/// A function, wherever it has been inlined.
#[derive(Debug, Serialize)]
pub struct BlamedFunction {
    /// Its path.
    pub function: String,
    /// Its part.
    #[serde(flatten)]
    pub shares: Shares,
}

/// For each key: its amount with all that it calls, and its own.
struct Ledger<K>(HashMap<K, [Weights; 2]>);

impl<K: Clone + Ord + std::hash::Hash> Ledger<K> {
    /// `keys` are those of one stack, outermost first. A recursive call counts once.
    fn add(&mut self, keys: impl Iterator<Item = K>, weights: Weights, is_last_own: bool) {
        let mut keys = Vec::from_iter(keys);
        let last = keys.last().filter(|_| is_last_own).cloned();
        keys.sort_unstable();
        keys.dedup();
        for (column, key) in keys.into_iter().map(|key| (0, key)).chain(last.map(|key| (1, key))) {
            add(&mut self.0.entry(key).or_default()[column], weights);
        }
    }

    fn ranked(self, [all, tail]: Weights, has_tail: bool) -> impl Iterator<Item = (K, Shares)> {
        let mut rows = Vec::from_iter(self.0);
        let rank = |[with_callees, own]: &[Weights; 2]| {
            [own, with_callees].map(|part| part[usize::from(has_tail)])
        };
        rows.sort_by(|a, b| {
            rank(&b.1)
                .partial_cmp(&rank(&a.1))
                .unwrap_or(std::cmp::Ordering::Equal)
                .then_with(|| a.0.cmp(&b.0))
        });
        rows.into_iter().map(move |(key, [with_callees, own])| {
            let [tail_share, own_tail_share] = [with_callees, own]
                .map(|part| has_tail.then_some(part[1] / tail.max(f64::MIN_POSITIVE)));
            (
                key,
                Shares {
                    share: with_callees[0] / all,
                    own_share: own[0] / all,
                    tail_share,
                    own_tail_share,
                },
            )
        })
    }
}

fn add(sum: &mut Weights, [all, tail]: Weights) {
    *sum = [sum[0] + all, sum[1] + tail];
}

/// The cost whose stacks stand for this one's. Time has none of its own, and nor has the peak.
pub(crate) fn sampled_for(cost: BuiltIn) -> BuiltIn {
    match cost {
        BuiltIn::Nanoseconds => BuiltIn::Instructions,
        BuiltIn::PeakBytes => BuiltIn::AllocatedBytes,
        own => own,
    }
}

/// The sampled stacks of some runs, unpacked.
pub(crate) struct StackReader<'a> {
    counted: &'a Counted,
    trees: Vec<Stacks>,
}

impl<'a> StackReader<'a> {
    pub fn new(counted: &'a Counted) -> Result<Self, Error> {
        let trees = counted.shares.iter().map(|share| share.stacks.unpack());
        Ok(Self { counted, trees: trees.collect::<Result<_, _>>()? })
    }

    /// Passes on each stack of a cost: the texts that its frames refer to, those, and its amounts.
    ///
    /// `in_tail` gives a run's weight in the tail, by its number. Returns how many samples all runs have, and the tail.
    pub fn each<'s>(
        &'s self,
        cost: BuiltIn,
        in_tail: impl Fn(usize) -> f64,
        visit: impl FnMut(&'s [String], &[Frame], Weights),
    ) -> Result<[u64; 2], Error> {
        let mut samples = [0; 2];
        let add_sample = |sums: &mut Weights, run: usize, weight: f64| {
            let in_tail = in_tail(run);
            add(sums, [weight, weight * in_tail]);
            samples = [samples[0] + 1, samples[1] + u64::from(in_tail > 0.0)];
        };
        self.each_sum(cost, add_sample, visit)?;
        Ok(samples)
    }

    /// As [`Self::each`], with sums of any kind. `add` gets a stack's sum so far, and a sample's run and weight.
    pub fn each_sum<'s, T: Clone + Default + PartialEq>(
        &'s self,
        cost: BuiltIn,
        mut add: impl FnMut(&mut T, usize, f64),
        mut visit: impl FnMut(&'s [String], &[Frame], T),
    ) -> Result<(), Error> {
        for (share, tree) in self.counted.shares.iter().zip(&self.trees) {
            let mut by_node = vec![T::default(); tree.nodes.len()];
            for packed in &share.samples {
                for sample in packed.unpack()?.into_iter().filter(|sample| sample.cost == cost) {
                    add(
                        &mut by_node[sample.node as usize],
                        sample.run as usize,
                        sample.weight as f64,
                    );
                }
            }
            for (node, sum) in (0..).zip(by_node).filter(|node| node.1 != T::default()) {
                visit(&tree.texts, &tree.frames(node), sum);
            }
        }
        Ok(())
    }
}

impl Blame {
    /// With `quantile`, also gives the shares in the runs above it, or in `far` if that has them. `None` if no stacks were sampled.
    pub fn new(
        costs: Costs<'_>,
        cost: BuiltIn,
        quantile: Option<f64>,
        far: Option<&FarRuns<'_>>,
    ) -> Result<Option<Self>, Error> {
        let summary = &costs.sample.summary;
        let Some(counted) = &summary.counted else { return Ok(None) };
        let sampled = sampled_for(cost);
        let by_run = costs.by_run(Cost::BuiltIn(cost))?;
        let mut runs =
            Vec::from_iter((0..).zip(&by_run).filter_map(|(run, total)| Some((run, (*total)?.0))));
        runs.sort_by_key(|run: &(u64, u64)| std::cmp::Reverse(run.1));
        let above =
            |level: f64| ((1.0 - level) * runs.len() as f64 - 1e-6).ceil().max(1.0) as usize;
        let costliest =
            &runs[..quantile.filter(|_| far.is_none()).map_or(0, above).min(runs.len())];
        let mut is_in_tail = vec![false; by_run.len()];
        costliest.iter().for_each(|&(run, _)| is_in_tail[run as usize] = true);

        let reader = StackReader::new(counted)?;
        let far_reader = far
            .and_then(|far| far.sample.summary.counted.as_ref())
            .map(StackReader::new)
            .transpose()?;
        let (mut lines, mut functions, mut dependencies) =
            (Ledger(HashMap::new()), Ledger(HashMap::new()), Ledger(HashMap::new()));
        let (mut stacks, mut total) = (HashMap::<Vec<&str>, Weights>::new(), [0.0; 2]);
        let mut visit = |texts, frames: &[Frame], weights: Weights| {
            let text =
                |number: u32| <[String]>::get(texts, number as usize).map_or("", String::as_str);
            let name = |frame: &Frame| text(frame.function);
            let own = || frames.iter().filter(|frame| frame.is_own);
            // The compiler gives line 0 to code that several lines share.
            let places = own().filter_map(|frame| frame.place.filter(|place| place.1 > 0));
            lines.add(places.map(|(file, line)| (text(file), line)), weights, true);
            functions.add(own().map(name), weights, true);
            let is_in_dependency = frames.last().is_some_and(|frame| !frame.is_own);
            dependencies.add(
                frames.iter().filter(|frame| !frame.is_own).map(name),
                weights,
                is_in_dependency,
            );
            add(stacks.entry(frames.iter().map(name).collect()).or_default(), weights);
            add(&mut total, weights);
        };
        let mut samples = reader.each(
            sampled,
            |run| f64::from(is_in_tail.get(run) == Some(&true)),
            &mut visit,
        )?;
        if let Some((far, reader)) = far.zip(far_reader.as_ref()) {
            let weight = |run: usize| far.weights.get(run).copied().unwrap_or(0.0);
            samples[1] = reader.each(sampled, weight, |texts, frames, [_, tail]| {
                visit(texts, frames, [0.0, tail])
            })?[1];
        }

        let sources = summary
            .origin
            .iter()
            .chain(far.and_then(|far| far.sample.summary.origin.as_ref()))
            .flat_map(|origin| &origin.sources);
        let sources = HashMap::<&str, Vec<&str>>::from_iter(
            sources.map(|(path, text)| (path.as_str(), text.lines().collect())),
        );
        let line = |((file, line), shares): ((&str, u32), _)| {
            let text = sources.get(file).and_then(|lines| lines.get(line as usize - 1));
            BlamedLine {
                file: file.to_owned(),
                line,
                text: text.map_or("", |text| text.trim()).to_owned(),
                shares,
            }
        };
        let function =
            |(name, shares): (&str, _)| BlamedFunction { function: name.to_owned(), shares };
        let mean = |runs: &[(u64, u64)]| {
            runs.iter().map(|run| run.1 as f64).sum::<f64>() / runs.len().max(1) as f64
        };
        let has_tail = quantile.is_some();
        Ok(Some(Self {
            shares_of: sampled.name(),
            runs: runs.len() as u64,
            mean: mean(&runs),
            samples: samples[0],
            tail: quantile.map(|quantile| Tail {
                quantile,
                runs: far.map_or(costliest.len() as u64, FarRuns::count),
                mean: far.map_or(mean(costliest), |far| far.mean),
                is_searched: far.is_some(),
                samples: samples[1],
                costliest: costliest.iter().take(NAMED_RUNS).copied().collect(),
            }),
            lines: lines.ranked(total, has_tail).map(line).collect(),
            functions: functions.ranked(total, has_tail).map(function).collect(),
            dependencies: dependencies.ranked(total, has_tail).map(function).collect(),
            stacks: stacks
                .into_iter()
                .map(|(names, weights)| (names.into_iter().map(str::to_owned).collect(), weights))
                .collect(),
        }))
    }
}
