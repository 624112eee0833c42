//! Decides whether code has regressed from its baseline, and where.

use super::baseline::{BLOCKS, Entry, Totals, excesses};
use super::measure::{KEPT_LINES, Measured};
use super::paired::Paired;
use super::{Change, CostChange, Finding, Judgement, LineChange, Note, Statistic};
use crate::Error;
use crate::source::Line;
use p2vlmc_traces::BuiltIn;
use std::collections::BTreeMap;

/// A slow clock could add this many nanoseconds to a run.
const CLOCK_NANOSECONDS: f64 = 2000.0;
/// One file, or the time, that grows this much is noted, though it is no finding.
const NOTED_FACTOR: f64 = 1.5;
const SHOWN_LINES: usize = 5;

impl Judgement {
    /// That of a workload which the baseline has, and the code does not.
    pub fn gone() -> Self {
        Self { findings: vec![Finding::Gone], ..Self::default() }
    }

    /// A cost's mean and tail may grow by `tolerance` percent.
    pub fn new(before: &Entry, measured: &Measured, tolerance: f64) -> Result<Self, Error> {
        let after = measured.entry_without_lines();
        let mut judgement = Self {
            seed: before.setup.seed,
            newly_traced: after.functions.difference(&before.functions).cloned().collect(),
            no_longer_traced: before.functions.difference(&after.functions).cloned().collect(),
            ..Self::default()
        };
        let has_changed = |old: &Option<String>, new: &Option<String>| old.is_some() && old != new;
        if has_changed(&before.workload_hash, &after.workload_hash)
            || has_changed(&before.exact_workload_hash, &after.exact_workload_hash)
        {
            judgement.notes.push(Note::WorkloadChanged);
        }
        match Paired::new(before, &after, measured, &mut judgement.notes) {
            Some(mut paired) => {
                judgement.set_aside_built_in(before, &after, &mut paired);
                judgement.runs = paired.numbers.len() as u64;
                judgement.judge_costs(&paired, measured, tolerance);
                judgement.judge_failures(&paired);
                if judgement.runs == before.setup.runs && judgement.runs == after.setup.runs {
                    judgement.judge_time(before, &after);
                }
            }
            None => judgement.findings.push(Finding::CorpusReplaced),
        }
        if judgement.worst_hit.is_some() || judgement.costs.iter().any(CostChange::has_regressed) {
            judgement.lines = grown_lines(before, measured.lines()?);
        }
        Ok(judgement)
    }

    /// Counts from another profile say nothing of the code, and nor do those that are missing today.
    fn set_aside_built_in(&mut self, before: &Entry, after: &Entry, paired: &mut Paired) {
        if before.profile != after.profile {
            self.notes.push(Note::OtherProfile(before.profile.clone()));
        } else if let (Some(old), false) = (&before.compiler, before.built_in.is_empty())
            && after.compiler != before.compiler
        {
            self.notes.push(Note::OtherCompiler(old.clone()));
        }
        for cost in before.built_in.iter().chain(&after.built_in) {
            let is_missing = paired.costs.contains_key(cost) && !after.built_in.contains(cost);
            self.notes.extend(is_missing.then(|| Note::NotCounted(cost.clone())));
            if is_missing || before.profile != after.profile {
                paired.costs.remove(cost);
                paired.after.costs.remove(cost);
            }
        }
        if !after.built_in.is_empty()
            && paired.costs.values().all(|own| own.mean == 0.0)
            && before.profile != after.profile
        {
            self.findings.push(Finding::NothingToJudge);
        }
    }

    fn judge_costs(&mut self, paired: &Paired, measured: &Measured, tolerance: f64) {
        let zeros = vec![0; paired.numbers.len()];
        let mut names: Vec<&String> = paired.costs.keys().collect();
        names.sort_by_key(|name| (*name != "steps", BuiltIn::named(name)));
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
            for (statistic, change) in [(Statistic::Mean, cost.mean), (Statistic::Tail, cost.tail)]
            {
                let finding = Finding::Grew { cost: name.clone(), statistic, change, tolerance };
                self.findings.extend(change.regressed.then_some(finding));
            }
            if cost.has_regressed() && self.worst_hit.is_none() {
                self.worst_hit = paired.worst_hit(name, totals, measured);
            }
            let is_past = |change: Change| change.after > change.before * (1.0 + tolerance / 100.0);
            if !cost.has_regressed() && (is_past(cost.mean) || is_past(cost.tail)) {
                self.notes.push(Note::GrowthIsNoise(name.clone()));
            }
            if let (false, Some(files)) = (cost.has_regressed(), &paired.exact_before) {
                let grown = files.costs[name].iter().zip(totals).enumerate();
                let is_noted = |&(_, (&was, &now)): &(usize, (&u64, &u64))| {
                    now as f64 > before.mean.max(NOTED_FACTOR * was as f64)
                };
                if let Some((run, (&was, &now))) =
                    grown.filter(is_noted).max_by_key(|(_, (was, now))| **now - **was)
                {
                    self.notes.push(Note::FileGrew {
                        run: paired.number(run),
                        cost: name.clone(),
                        before: was,
                        after: now,
                    });
                }
            }
            self.costs.push(cost);
        }
        let new = paired.after.costs.keys().filter(|name| !paired.costs.contains_key(*name));
        self.notes.extend(new.cloned().map(Note::NewCost));
    }

    fn judge_failures(&mut self, paired: &Paired) {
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
            let change = Change { before, after, regressed };
            if self.failures.insert(outcome.clone(), change).is_none() && regressed {
                // Where a block had none, any such run is a new one.
                let is_new = |&run: &usize| match &paired.exact_before {
                    Some(before) => before.outcomes[run] != outcome,
                    None => old.get(run % BLOCKS) == Some(&0.0),
                };
                let failing =
                    (0..paired.numbers.len()).filter(|&run| paired.after.outcomes[run] == outcome);
                let example =
                    failing.clone().find(is_new).or(failing.min()).map(|run| paired.number(run));
                self.findings.push(Finding::MoreFail { outcome: outcome.clone(), change, example });
            }
        }
        // A file that has been mended must not hide one that has been broken.
        let broken = paired.newly_failing();
        if let (Some(&first), false) =
            (broken.first(), self.failures.values().any(|change| change.regressed))
        {
            self.findings.push(Finding::FilesBroke {
                count: broken.len() as u64,
                example: paired.number(first),
            });
        }
    }

    fn judge_time(&mut self, before: &Entry, after: &Entry) {
        if before.profile != after.profile {
            return;
        }
        let of = |entry: &Entry| {
            Some((entry.native_nanoseconds?, entry.costs.get("steps")?.mean.max(1.0)))
        };
        let (Some((old_time, old_steps)), Some((time, steps))) = (of(before), of(after)) else {
            return;
        };
        // Moving work out of traced code raises the time per step, but is no slower for that.
        let factor = (time - CLOCK_NANOSECONDS) / (old_time * (steps / old_steps).max(1.0));
        let change = Change { before: old_time / old_steps, after: time / steps, regressed: false };
        if factor > NOTED_FACTOR {
            self.notes.push(Note::TimePerStep(change));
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
