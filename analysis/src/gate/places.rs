//! Finds the lines and the stacks whose cost has grown.
//!
//! A baseline keeps no names, only hashes that moving code does not change, each with its mean amount in a run.

use super::baseline::rounded;
use super::{GrownStack, LineChange};
use crate::Error;
use crate::source::{Line, Source};
use crate::stacks::{StackReader, sampled_for};
use p2vlmc_learner::{Profile, Runs};
use p2vlmc_traces::{BuiltIn, Frame, Sample};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const SHOWN_LINES: usize = 5;
/// A baseline keeps the steps of this many of the hottest lines.
const KEPT_LINES: usize = 200;
/// It keeps the lines and functions that have this share of a built-in cost, and the stacks that have that one.
const KEPT_SHARE: f64 = 0.003;
const KEPT_STACK_SHARE: f64 = 0.01;

/// The mean amounts of one built-in cost, by hash.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Places {
    /// What has less than this is left out.
    least: f64,
    amounts: BTreeMap<String, f64>,
    /// Every stack, if the old code has just been run.
    #[serde(skip)]
    stacks: Option<BTreeMap<Vec<String>, f64>>,
}

/// Where today's runs spend one built-in cost. Each amount is a mean over the runs.
#[derive(Default)]
pub struct Spent {
    total: f64,
    /// The mean amount that one sampled stack stands for.
    grain: f64,
    /// By the innermost line of the user's on the stack.
    lines: BTreeMap<(String, u32), OwnLine>,
    amounts: HashMap<String, f64>,
    stacks: BTreeMap<Vec<String>, f64>,
    /// The part of the user's stacks that has a traced function on it.
    pub traced_share: f64,
    /// The part that is in code with no lines, as that of the system's libraries is.
    pub foreign_share: f64,
}

#[derive(Default)]
struct OwnLine {
    text: String,
    amount: f64,
    /// The functions of std and other crates that it calls, or its own function for its own work.
    callees: BTreeMap<String, (f64, bool)>,
    /// The functions that are running at the top of its stacks.
    leaves: BTreeMap<String, f64>,
}

fn key(parts: &[impl AsRef<str>]) -> String {
    let hash = parts.iter().fold(0, |hash, part| xxh3_64_with_seed(part.as_ref().as_bytes(), hash));
    format!("{:06x}", hash >> 40)
}

fn line_key(file: &str, text: &str) -> String {
    key(&["line", file, &String::from_iter(text.split_whitespace())])
}

/// The key and the amount of each stack's first so many frames.
fn prefixes(stacks: &BTreeMap<Vec<String>, f64>) -> HashMap<&[String], f64> {
    let mut amounts = HashMap::new();
    for (names, amount) in stacks {
        (0..=names.len()).for_each(|depth| *amounts.entry(&names[..depth]).or_default() += amount);
    }
    amounts
}

impl Spent {
    pub fn new(sample: &Sample, cost: BuiltIn) -> Result<Self, Error> {
        Self::in_runs(sample, cost, None)
    }

    /// `is_wanted` goes by the runs' numbers. Without it, all are.
    pub fn in_runs(
        sample: &Sample,
        cost: BuiltIn,
        is_wanted: Option<&[bool]>,
    ) -> Result<Self, Error> {
        let (summary, mut spent) = (&sample.summary, Self::default());
        let Some(counted) = &summary.counted else { return Ok(spent) };
        let (source, reader) = (Source::of(summary), StackReader::new(counted)?);
        let (mut own_total, mut traced, mut foreign) = (0.0, 0.0, 0.0);
        let column = usize::from(is_wanted.is_some());
        let runs = is_wanted
            .map_or(summary.tally.runs as usize, |all| all.iter().filter(|own| **own).count());
        let weight = |run: usize| f64::from(is_wanted.and_then(|all| all.get(run)) == Some(&true));
        let samples = reader.each(sampled_for(cost), weight, |texts, frames, weights| {
            if weights[column] == 0.0 {
                return;
            }
            let amount = weights[column] / runs as f64;
            let text = |number: u32| texts[number as usize].as_str();
            let place = |frame: &Frame| {
                frame
                    .place
                    .filter(|place| frame.is_own && place.1 > 0)
                    .map(|(file, line)| (text(file), line))
            };
            let is_traced = |(file, line): (&str, u32)| {
                summary.program.functions.iter().any(|own| {
                    Path::new(&own.file).ends_with(file)
                        && (own.blocks[0].line..=own.last_line).contains(&line)
                })
            };
            spent.total += amount;
            *spent
                .stacks
                .entry(frames.iter().map(|frame| text(frame.function).to_owned()).collect())
                .or_default() += amount;
            let Some(leaf) = frames.last() else { return };
            foreign += if leaf.place.is_none() { amount } else { 0.0 };
            let innermost = frames
                .iter()
                .enumerate()
                .rev()
                .find_map(|(depth, frame)| Some((depth, place(frame)?)));
            let Some((depth, (file, number))) = innermost else { return };
            own_total += amount;
            traced += if frames.iter().filter_map(place).any(is_traced) { amount } else { 0.0 };

            let callee = frames[depth..].iter().find(|frame| !frame.is_own);
            let (name, leaf) =
                (text(callee.unwrap_or(&frames[depth]).function), text(leaf.function));
            let line = spent.lines.entry((file.to_owned(), number)).or_default();
            line.text = source.text((file, number)).trim().to_owned();
            line.amount += amount;
            line.callees.entry(name.to_owned()).or_insert((0.0, callee.is_some())).0 += amount;
            *line.leaves.entry(leaf.to_owned()).or_default() += amount;
            for key in
                [line_key(file, &line.text), key(&["call", file, name]), key(&["leaf", leaf])]
            {
                *spent.amounts.entry(key).or_default() += amount;
            }
        })?;
        spent.grain = spent.total / samples[column].max(1) as f64;
        spent.traced_share = if own_total > 0.0 { traced / own_total } else { 1.0 };
        // The priced functions have no lines either, and cost the same on every system.
        let priced = counted.priced as f64 / summary.tally.runs as f64;
        spent.foreign_share = ((foreign - priced) / spent.total).max(0.0);
        Ok(spent)
    }

    /// The lines that have grown most since `before`. `cost` is the name to give them.
    pub fn grown_lines(&self, before: &Places, cost: &str) -> Vec<LineChange> {
        let growth = |key: &str| {
            let now = self.amounts.get(key).copied().unwrap_or(0.0);
            now - before.amounts.get(key).copied().unwrap_or(0.0)
        };
        // The part of a shared key's growth that falls to something which has this much of it today.
        let part = |key: String, amount: f64| growth(&key) * amount / self.amounts[&key];
        let change = |((file, number), line): (&(String, u32), &OwnLine)| {
            let of_callees = line.callees.iter().map(|(name, &(amount, is_foreign))| {
                (growth(&key(&["call", file, name])).min(amount), is_foreign.then_some(name))
            });
            let of_leaves = line
                .leaves
                .iter()
                .map(|(name, &amount)| (part(key(&["leaf", name]), amount), Some(name)));
            // A line that was only reworded is new by its text, but what it calls has not grown.
            let grown = part(line_key(file, &line.text), line.amount)
                .min(of_callees.clone().map(|own| own.0).sum());
            // Stacks are sampled, so a line's amount is off by about the root of their number.
            let noise = 3.0 * (2.0 * line.amount * self.grain).sqrt();
            let most = |a: &(f64, _), b: &(f64, _)| a.0.total_cmp(&b.0);
            let mut calls = Vec::from_iter(of_callees.max_by(most).and_then(|own| own.1.cloned()));
            let leaf =
                of_leaves.max_by(most).filter(|own| !calls.is_empty() && own.0 > grown / 4.0);
            calls.extend(leaf.and_then(|own| own.1.cloned()));
            calls.dedup();
            (grown > noise.max(before.least)).then(|| LineChange {
                file: file.clone(),
                line: *number,
                text: line.text.clone(),
                cost: cost.to_owned(),
                before: line.amount - grown,
                after: line.amount,
                calls,
            })
        };
        most_grown(self.lines.iter().filter_map(change).collect())
    }

    /// Today's stacks, with what each had before.
    ///
    /// A baseline knows only the larger callers. Below each of those, the stacks share its growth evenly.
    pub fn grown_stacks(&self, before: &Places) -> Vec<GrownStack> {
        let stack = |names: &Vec<String>, before| GrownStack {
            names: names.clone(),
            before,
            after: self.stacks.get(names).copied().unwrap_or(0.0),
        };
        if let Some(old) = &before.stacks {
            let all = BTreeSet::from_iter(old.keys().chain(self.stacks.keys()));
            return all
                .into_iter()
                .map(|names| stack(names, old.get(names).copied().unwrap_or(0.0)))
                .collect();
        }
        let least_new = 2.0 * KEPT_STACK_SHARE * before.least / KEPT_SHARE;
        let known = |(names, now): (&[String], f64)| {
            let old =
                before.amounts.get(&key(names)).copied().or((now >= least_new).then_some(0.0))?;
            Some((names.to_vec(), [old, now]))
        };
        let whole = BTreeMap::from_iter(prefixes(&self.stacks).into_iter().filter_map(known));
        let nearest = |names: &[String]| {
            (0..=names.len()).rev().find(|&depth| whole.contains_key(&names[..depth]))
        };
        // What each known caller has, less what the known ones below it have.
        let mut rest = whole.clone();
        for (names, [old, now]) in whole.iter().filter(|own| !own.0.is_empty()) {
            if let Some(above) =
                nearest(&names[..names.len() - 1]).and_then(|depth| rest.get_mut(&names[..depth]))
            {
                *above = [above[0] - old, above[1] - now];
            }
        }
        let estimated = |(names, amount): (&Vec<String>, &f64)| {
            let [old, now] = nearest(names).map_or([0.0, 1.0], |depth| rest[&names[..depth]]);
            stack(names, amount * old.max(0.0) / now.max(*amount))
        };
        self.stacks.iter().map(estimated).collect()
    }
}

impl Places {
    /// All that is known of code that has just been run.
    pub fn whole(spent: Spent) -> Self {
        Self {
            least: 0.0,
            amounts: spent.amounts.into_iter().collect(),
            stacks: Some(spent.stacks),
        }
    }

    /// For runs that cost so many times as much, and spend it in the same way.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.amounts.values_mut().chain([&mut self.least]).for_each(|amount| *amount *= factor);
        self
    }

    /// What a baseline keeps, by the name of the cost. Only the instructions have their stacks.
    pub fn to_keep(sample: &Sample) -> Result<BTreeMap<String, Self>, Error> {
        let mut kept = BTreeMap::new();
        for cost in [BuiltIn::Instructions, BuiltIn::Allocations, BuiltIn::AllocatedBytes] {
            let Spent { total, amounts, stacks, .. } = Spent::new(sample, cost)?;
            let is_kept = |own: &(&[String], f64)| {
                cost == BuiltIn::Instructions && own.1 >= KEPT_STACK_SHARE * total
            };
            let stacks = prefixes(&stacks)
                .into_iter()
                .filter(is_kept)
                .map(|(names, amount)| (key(names), amount));
            let least = KEPT_SHARE * total;
            let large = amounts.into_iter().filter(|own| own.1 >= least).chain(stacks);
            let amounts = large.map(|(key, amount)| (key, rounded(amount, 3))).collect();
            kept.extend((total > 0.0).then(|| {
                (cost.name().to_owned(), Self { least: rounded(least, 3), amounts, stacks: None })
            }));
        }
        Ok(kept)
    }
}

fn most_grown(mut lines: Vec<LineChange>) -> Vec<LineChange> {
    lines.sort_by(|a, b| (b.after - b.before).total_cmp(&(a.after - a.before)));
    lines.truncate(SHOWN_LINES);
    lines
}

/// Each line that has steps, with its key.
fn stepped_lines(sample: &Sample) -> Result<Vec<(String, Line<'_>)>, Error> {
    let profile = Profile::of(&Runs::new(&sample.summary.program, &sample.chunks))?;
    let (mut seen, mut lines) = (BTreeMap::<String, u64>::new(), Vec::new());
    for line in Source::of(&sample.summary).lines(&profile).into_values() {
        let text = format!("{} {}", line.function, String::from_iter(line.text.split_whitespace()));
        let repeat = seen.entry(text.clone()).or_default();
        *repeat += 1;
        if line.mean_steps > 0.0 {
            lines.push((
                format!("{:08x}", xxh3_64_with_seed(text.as_bytes(), *repeat) as u32),
                line,
            ));
        }
    }
    Ok(lines)
}

/// The mean steps of the hottest lines, by their keys.
pub fn kept_steps(sample: &Sample) -> Result<BTreeMap<String, f64>, Error> {
    let mut lines = stepped_lines(sample)?;
    lines.sort_by(|a, b| b.1.mean_steps.total_cmp(&a.1.mean_steps));
    Ok(lines
        .into_iter()
        .take(KEPT_LINES)
        .map(|(key, line)| (key, rounded(line.mean_steps, 5)))
        .collect())
}

/// The lines whose steps have grown most since those were kept.
pub fn grown_steps(
    before: &BTreeMap<String, f64>,
    sample: &Sample,
) -> Result<Vec<LineChange>, Error> {
    // A full list has left out the lines below its least.
    let unlisted = match before.len() {
        KEPT_LINES.. => before.values().copied().fold(f64::INFINITY, f64::min),
        _ => 0.0,
    };
    let change = |(key, line): (String, Line<'_>)| LineChange {
        file: line.file.to_owned(),
        line: line.line,
        text: line.text.to_owned(),
        cost: "steps".to_owned(),
        before: before.get(&key).copied().unwrap_or(unlisted),
        after: line.mean_steps,
        calls: Vec::new(),
    };
    let lines = stepped_lines(sample)?.into_iter().map(change);
    // The kept steps are rounded.
    Ok(most_grown(lines.filter(|line| line.after > line.before * 1.0001).collect()))
}
