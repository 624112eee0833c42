//! Decides whether code has regressed from its baseline, and where.

use super::baseline::{BLOCKS, Entry, Totals, excesses};
use super::measure::{KEPT_LINES, Measured};
use super::paired::{Paired, WorstHit};
use crate::console::{count, counted, duration};
use crate::source::Line;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;

/// Machines differ, and are shared, but hardly by this factor...
const MACHINE_FACTOR: f64 = 8.0;
/// ...and this many nanoseconds in a run, which a slow clock could add.
const CLOCK_NANOSECONDS: f64 = 2000.0;
/// One file, or the time, that grows this much is noted, though it is no finding.
const NOTED_FACTOR: f64 = 1.5;
const SHOWN_LINES: usize = 5;

#[derive(Default, Serialize)]
pub struct Judgement {
    pub workload: String,
    pub regressed: bool,
    /// Each reason for that, in words.
    pub findings: Vec<String>,
    pub gone: bool,
    pub runs: u64,
    pub seed: u64,
    pub costs: Vec<CostChange>,
    pub failures: BTreeMap<String, Change>,
    pub nanoseconds_per_step: Option<Change>,
    /// The lines whose steps grew most.
    pub lines: Vec<LineChange>,
    pub worst_hit: Option<WorstHit>,
    pub newly_traced: Vec<String>,
    pub no_longer_traced: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Change {
    pub before: f64,
    pub after: f64,
    pub regressed: bool,
}

#[derive(Serialize)]
pub struct CostChange {
    pub cost: String,
    pub mean: Change,
    pub tail: Change,
}

#[derive(Serialize)]
pub struct LineChange {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub steps_before: f64,
    pub steps_after: f64,
}

impl Judgement {
    pub fn gone(workload: String) -> Self {
        let findings =
            vec!["the workload is gone; if that is meant, save a new baseline".to_owned()];
        Self { workload, regressed: true, findings, gone: true, ..Self::default() }
    }

    pub fn new(before: &Entry, measured: &Measured, tolerance: f64) -> Result<Self> {
        let after = measured.entry_without_lines();
        let mut judgement = Self {
            workload: measured.summary.name.clone(),
            seed: before.setup.seed,
            newly_traced: after.functions.difference(&before.functions).cloned().collect(),
            no_longer_traced: before.functions.difference(&after.functions).cloned().collect(),
            ..Self::default()
        };
        if before.workload_hash.is_some() && before.workload_hash != after.workload_hash {
            let note = "the workload's own code or observations have changed; if its inputs have, save a new baseline";
            judgement.notes.push(note.to_owned());
        }
        match Paired::new(before, &after, measured, &mut judgement.notes) {
            Some(paired) => {
                judgement.runs = paired.numbers.len() as u64;
                judgement.judge_costs(&paired, measured, tolerance);
                judgement.judge_failures(&paired, measured);
                if judgement.runs == before.setup.runs && judgement.runs == after.setup.runs {
                    judgement.judge_time(before, &after);
                }
            }
            None => judgement.findings.push(
                "most of the baseline's files have changed or gone; save a new baseline".to_owned(),
            ),
        }
        if judgement.worst_hit.is_some() || judgement.costs.iter().any(CostChange::has_regressed) {
            judgement.lines = grown_lines(before, measured.lines()?);
        }
        Ok(Self { regressed: !judgement.findings.is_empty(), ..judgement })
    }

    fn judge_costs(&mut self, paired: &Paired, measured: &Measured, tolerance: f64) {
        let zeros = vec![0; paired.numbers.len()];
        let mut names: Vec<&String> = paired.costs.keys().collect();
        names.sort_by_key(|name| *name != "steps");
        for name in names {
            let (before, totals) =
                (&paired.costs[name], paired.after.costs.get(name).unwrap_or(&zeros));
            let after = Totals::new(totals);
            let change = |before: f64, after: f64, is_real: bool| Change {
                before,
                after,
                regressed: is_real && after > before * (1.0 + tolerance / 100.0),
            };
            let mean = change(
                before.mean,
                after.mean,
                paired.has_grown(&before.block_sums, &after.block_sums),
            );
            let tail_has_grown =
                paired.has_grown(&before.block_excesses, &excesses(totals, before.threshold));
            let cost = CostChange {
                cost: name.clone(),
                mean,
                tail: change(before.tail, after.tail, tail_has_grown),
            };
            for (figure, change) in [("mean", cost.mean), ("tail", cost.tail)]
                .into_iter()
                .filter(|figure| figure.1.regressed)
            {
                self.findings.push(format!(
                    "the {figure} of {name} grew: {}, past the tolerance of {tolerance}%",
                    change.in_words()
                ));
            }
            if cost.has_regressed() && self.worst_hit.is_none() {
                self.worst_hit = paired.worst_hit(name, totals, measured);
            }
            let is_past = |change: Change| change.after > change.before * (1.0 + tolerance / 100.0);
            if !cost.has_regressed() && (is_past(cost.mean) || is_past(cost.tail)) {
                self.notes.push(format!("{name} grew, but other runs fell, and noise explains it; a baseline with more runs would tell"));
            }
            if let (false, Some(files)) = (cost.has_regressed(), &paired.exact_before) {
                let grown = files.costs[name].iter().zip(totals).enumerate();
                let is_noted = |&(_, (&was, &now)): &(usize, (&u64, &u64))| {
                    now as f64 > before.mean.max(NOTED_FACTOR * was as f64)
                };
                if let Some((run, (&was, &now))) =
                    grown.filter(is_noted).max_by_key(|(_, (was, now))| **now - **was)
                {
                    let (file, was, now) = (paired.name(run, measured), count(was), count(now));
                    self.notes.push(format!("{file} alone went from {was} to {now} {name}"));
                }
            }
            self.costs.push(cost);
        }
        let new = paired.after.costs.keys().filter(|name| !paired.costs.contains_key(*name));
        self.notes.extend(new.map(|name| format!("the cost {name} is new, and is not judged")));
    }

    fn judge_failures(&mut self, paired: &Paired, measured: &Measured) {
        let (none, after) = (vec![0.0; BLOCKS], paired.after.failures());
        let blocks =
            |side: &BTreeMap<String, Vec<f64>>, outcome| side.get(outcome).unwrap_or(&none).clone();
        let any = |side: &BTreeMap<String, Vec<f64>>| -> Vec<f64> {
            (0..BLOCKS)
                .map(|block| side.values().filter_map(|blocks| blocks.get(block)).sum())
                .collect()
        };
        // A panic that has become an `Err` is no more failure than before.
        let more_fail = paired.has_grown(&any(&paired.failures), &any(&after));
        for outcome in paired.failures.keys().chain(after.keys()) {
            let (old, new) = (blocks(&paired.failures, outcome), blocks(&after, outcome));
            let (before, after): (f64, f64) = (old.iter().sum(), new.iter().sum());
            let regressed = (more_fail && after > before)
                || (outcome != "erred" && paired.has_grown(&old, &new));
            if self.failures.insert(outcome.clone(), Change { before, after, regressed }).is_none()
                && regressed
            {
                // Where a block had none, any such run is a new one.
                let is_new = |&run: &usize| match &paired.exact_before {
                    Some(before) => before.outcomes[run] != outcome,
                    None => old.get(run % BLOCKS) == Some(&0.0),
                };
                let failing =
                    (0..paired.numbers.len()).filter(|&run| paired.after.outcomes[run] == outcome);
                let example = failing
                    .clone()
                    .find(is_new)
                    .or(failing.min())
                    .map(|run| paired.name(run, measured));
                self.findings.push(format!(
                    "more runs fail: {outcome} went from {before} to {after}, such as {}",
                    example.unwrap_or_default()
                ));
            }
        }
        // A file that has been mended must not hide one that has been broken.
        let broken = paired.newly_failing();
        if let (Some(&first), false) =
            (broken.first(), self.failures.values().any(|change| change.regressed))
        {
            let (files, example) =
                (counted(broken.len() as u64, "file"), paired.name(first, measured));
            self.findings
                .push(format!("{files} returned before and now failed, such as {example}"));
        }
    }

    fn judge_time(&mut self, before: &Entry, after: &Entry) {
        if before.profile != after.profile {
            return self.notes.push(format!(
                "time is not judged, since the baseline's profile is {}",
                before.profile
            ));
        }
        let of = |entry: &Entry| {
            Some((entry.nanoseconds_per_run?, entry.costs.get("steps")?.mean.max(1.0)))
        };
        let (Some((old_time, old_steps)), Some((time, steps))) = (of(before), of(after)) else {
            return;
        };
        // Moving work out of traced code raises the time per step, but is no slower for that.
        let factor = (time - CLOCK_NANOSECONDS) / (old_time * (steps / old_steps).max(1.0));
        let regressed = factor > MACHINE_FACTOR;
        let change = Change { before: old_time / old_steps, after: time / steps, regressed };
        let (was, now) = (duration(change.before), duration(change.after));
        let grew = format!("the time per step grew from {was} to {now}");
        if regressed {
            self.findings.push(format!(
                "{grew}, more than another machine explains; look at the untraced code that it calls"
            ));
        } else if factor > NOTED_FACTOR {
            self.notes.push(format!("{grew}, which another or a busy machine could explain"));
        }
        self.nanoseconds_per_step = Some(change);
    }
}

fn grown_lines(before: &Entry, now: Vec<(String, Line<'_>)>) -> Vec<LineChange> {
    // A full list has left out the lines below its least.
    let unlisted = match before.lines.len() {
        KEPT_LINES.. => before.lines.values().copied().fold(f64::INFINITY, f64::min),
        _ => 0.0,
    };
    let change = |(key, line): (String, Line<'_>)| LineChange {
        file: line.file.to_owned(),
        line: line.line,
        text: line.text.to_owned(),
        steps_before: before.lines.get(&key).copied().unwrap_or(unlisted),
        steps_after: line.mean_steps,
    };
    let mut lines: Vec<LineChange> = now.into_iter().map(change).collect();
    lines.retain(|line| line.steps_after > line.steps_before * 1.0001);
    lines.sort_by(|a, b| {
        (b.steps_after - b.steps_before).total_cmp(&(a.steps_after - a.steps_before))
    });
    lines.truncate(SHOWN_LINES);
    lines
}

impl CostChange {
    fn has_regressed(&self) -> bool {
        self.mean.regressed || self.tail.regressed
    }
}

impl Change {
    pub fn in_words(&self) -> String {
        match self.after / self.before - 1.0 {
            _ if self.after == self.before => "none".to_owned(),
            growth if growth.is_finite() => format!("{:+.1}%", 100.0 * growth),
            _ => "from nothing".to_owned(),
        }
    }
}
