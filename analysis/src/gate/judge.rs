//! Draws runs until the verdict is clear, and then finds what is to blame.

use super::baseline::{Setup, leading_cost};
use super::laws;
use super::pairing::Pairing;
use super::places::{self, Places, Spent};
use super::side::{Code, Side, patience};
use super::weigh::{Call, Scales, Weighed};
use super::{Change, CostChange, Doubt, Entry, Finding, Judgement, Note, Statistic, Verdict};
use crate::stacks::sampled_for;
use p2vlmc_traces::{BuiltIn, Limits};

/// With other inputs, the looks come after these multiples of the runs that the budget buys.
const LOOKS: [u64; 3] = [1, 4, 16];
/// With this many times the runs of the other side, nearly all the noise is the other side's.
const ENOUGH_RUNS: u64 = 4;
/// Today's runs get this many times the timeout, so that none fails for ending near it on a slower machine.
const TIMEOUT_MARGIN: u32 = 2;
/// With the same inputs, today's runs are repeated at least this often before a noisy cost is blamed.
const LEAST_NOISY_REPEATS: usize = 2;
/// A worse law that lowers the mean by this part is taken to be meant, as when a short list replaces a hash set.
const LEAST_TRADE: f64 = 0.01;

struct Gate<C> {
    before: Entry,
    /// The old code, if it can still be run.
    old: Option<Side<C>>,
    now: Side<C>,
    pairing: Pairing,
    /// As a part of one.
    tolerance: f64,
    /// Today's instructions by their stacks, once those have been needed.
    spent: Option<Spent>,
    /// What is known before any cost is weighed.
    start: Judgement,
    /// The costs that both sides can be compared on, in the order in which they are shown.
    costs: Vec<String>,
}

impl Judgement {
    /// That of a workload which the old side has, and today's code does not.
    pub fn gone() -> Self {
        Self { findings: vec![Finding::Gone], ..Self::default() }
    }

    /// Judges code against a baseline. A cost's mean and tail may grow by `tolerance` percent.
    ///
    /// With `has_stacks`, the result has the stacks for a flame graph even if nothing has grown.
    pub fn against<C: Code>(
        before: &Entry,
        code: C,
        tolerance: f64,
        has_stacks: bool,
    ) -> Result<Self, C::Error> {
        Gate::new(before.clone(), None, code, tolerance)?.decide(has_stacks)
    }

    /// As [`Self::against`], with the old code itself in place of a baseline.
    pub fn between<C: Code>(
        [old, new]: [C; 2],
        setup: Setup,
        tolerance: f64,
        has_stacks: bool,
    ) -> Result<Self, C::Error> {
        let old = Side::start(old, setup, setup.limits(), u64::MAX)?;
        Gate::new(Entry::of(&old)?, Some(old), new, tolerance)?.decide(has_stacks)
    }
}

impl<C: Code> Gate<C> {
    fn new(before: Entry, old: Option<Side<C>>, code: C, tolerance: f64) -> Result<Self, C::Error> {
        let limits = before.setup.limits();
        let limits = Limits { timeout: TIMEOUT_MARGIN * limits.timeout, ..limits };
        let now = Side::start(
            code,
            before.setup,
            limits,
            patience(|outcome| before.failed(outcome).count),
        )?;
        let today = Entry::of(&now)?;
        let pairing = Pairing::new(&before, old.as_ref().map(|old| &old.table), &today, &now);
        let mut start = Judgement {
            seed: before.setup.seed,
            same_inputs: pairing.has_same_inputs,
            newly_traced: today.functions.difference(&before.functions).cloned().collect(),
            no_longer_traced: before.functions.difference(&today.functions).cloned().collect(),
            ..Judgement::default()
        };
        start.notes.extend(before.has_other_workload_than(&today).then_some(Note::WorkloadChanged));
        let (kept, files) = (pairing.shared.len(), before.files.len().max(today.files.len()));
        let costs = if now.is_cut_short() {
            start.no_longer_traced.clear();
            start.notes.push(Note::GaveUp);
            Vec::new()
        } else if files > 0 && 2 * kept < before.files.len().max(1) {
            start.findings.push(Finding::CorpusReplaced);
            Vec::new()
        } else {
            if kept < files {
                start
                    .notes
                    .push(Note::CorpusChanged { kept: kept as u64, of: before.files.len() as u64 });
            }
            comparable_costs(&before, &today, &mut start.notes)
        };
        Ok(Self {
            before,
            old,
            now,
            pairing,
            tolerance: tolerance / 100.0,
            spent: None,
            start,
            costs,
        })
    }

    fn decide(mut self, has_stacks: bool) -> Result<Judgement, C::Error> {
        let mut judgement = match self.pairing.has_same_inputs {
            _ if self.costs.is_empty() => self.look()?,
            true => self.repeat_until_clear()?,
            false => self.draw_until_clear()?,
        };
        let leading = self.leading_cost();
        if let Some(cost) = judgement.costs.iter().find(|own| own.cost == leading && own.judged) {
            if let Some(old) = &self.old {
                self.before.laws = laws::to_keep(&old.first.sample, leading)?;
            }
            let worse =
                laws::worsened(&self.before.laws, &self.now.first.sample, leading, self.tolerance)?;
            if cost.mean.after < (1.0 - LEAST_TRADE) * cost.mean.before {
                judgement.notes.extend(worse.into_iter().map(Note::TradedLaw));
            } else {
                judgement.findings.extend(worse.into_iter().map(Finding::WorseLaw));
            }
        }
        self.blame(&mut judgement, has_stacks)?;
        Ok(judgement)
    }

    fn repeat_until_clear(&mut self) -> Result<Judgement, C::Error> {
        loop {
            let (repeats, judgement) = (self.now.repeats.len(), self.look()?);
            // The look may itself have needed a repeat, for its stacks.
            if self.now.repeats.len() > repeats {
                continue;
            }
            let is_noisy = |cost: &String| {
                let kept = &self.before.costs[cost];
                kept.repeats.iter().any(|own| *own != [kept.mean, kept.tail])
                    || self.scales().noise(cost) > 0.0
            };
            let has_grown = judgement.costs.iter().any(CostChange::has_regressed);
            let wanted = match judgement.verdict() {
                Verdict::Passed => 0,
                // Only a repeat can show that a run's input does not fix its result.
                _ if !self.costs.iter().any(is_noisy) => 1,
                Verdict::Regressed if has_grown && judgement.doubts.is_empty() => 1,
                Verdict::Regressed => LEAST_NOISY_REPEATS,
                Verdict::Unclear => self.now.most_repeats(),
            };
            if repeats >= wanted {
                return Ok(judgement);
            }
            self.now.repeat()?;
            // Today's own repeats settle most verdicts, and the old code's would double the time.
            if let Some(old) = self.old.as_mut().filter(|_| repeats > 0) {
                old.repeat()?;
                self.before = Entry::of(old)?;
            }
        }
    }

    fn draw_until_clear(&mut self) -> Result<Judgement, C::Error> {
        let mut judgement = self.look()?;
        for (number, factor) in LOOKS.into_iter().enumerate() {
            // The first runs alone are too few to pass on, since more are cheap and may meet a rare mode.
            if judgement.has_regressed() || (number > 0 && judgement.doubts.is_empty()) {
                break;
            }
            let old_has_more = self.draw_old(|affordable| factor * affordable)?;
            let wanted =
                (factor * self.now.affordable_runs()).min(ENOUGH_RUNS * self.before.all_runs);
            if self.now.draw_up_to(wanted)? || old_has_more {
                judgement = self.look()?;
            }
        }
        // The old code may fail in the same way on inputs that it has not had yet.
        let runs = self.now.table.len() as u64;
        if judgement.findings.iter().any(|own| matches!(own, Finding::NewFailure { .. }))
            && self.draw_old(|affordable| (LOOKS[2] * runs).min(LOOKS[2] * affordable))?
        {
            judgement = self.look()?;
        }
        Ok(judgement)
    }

    /// `runs` gets the number that the budget buys. Returns whether the old side has more runs than before.
    fn draw_old(&mut self, runs: impl Fn(u64) -> u64) -> Result<bool, C::Error> {
        let Some(old) = &mut self.old else { return Ok(false) };
        let has_more = old.draw_up_to(runs(old.affordable_runs()))?;
        if has_more {
            self.before = Entry::of(old)?;
        }
        Ok(has_more)
    }

    fn scales(&self) -> Scales<'_, C> {
        Scales { before: &self.before, now: &self.now, pairing: &self.pairing }
    }

    fn spent(&mut self) -> Result<&Spent, C::Error> {
        let spent = match self.spent.take() {
            Some(spent) => spent,
            None => Spent::new(self.now.with_stacks()?, BuiltIn::Instructions)?,
        };
        Ok(self.spent.insert(spent))
    }

    /// The cost that stands best for time, among those that can be compared.
    fn leading_cost(&self) -> &'static str {
        let compared = self.before.built_in.iter().filter(|cost| self.costs.contains(cost));
        leading_cost(&Vec::from_iter(compared.cloned()))
    }

    /// The verdict on the runs that have been drawn so far.
    fn look(&mut self) -> Result<Judgement, C::Error> {
        let (mut judgement, tolerance) = (self.start.clone(), self.tolerance);
        let is_paired = self.pairing.has_same_inputs;
        judgement.runs =
            if is_paired { self.pairing.shared.len() } else { self.now.table.len() } as u64;
        if judgement.has_regressed() {
            return Ok(judgement);
        }
        for cost in self.costs.clone() {
            let mut weighed = self.scales().weigh(&cost, tolerance);
            let judged = self.apply_rules(&cost, &mut weighed)?;
            for (statistic, own) in Statistic::BOTH.into_iter().zip(weighed) {
                let (cost, [before, after]) = (cost.clone(), own.trimmed.unwrap_or(own.seen));
                let (change, is_trimmed) =
                    (Change { before, after, regressed: true }, own.trimmed.is_some());
                match own.call {
                    Call::Grew => judgement.findings.push(Finding::Grew {
                        cost,
                        statistic,
                        change,
                        is_trimmed,
                    }),
                    Call::Unclear => {
                        judgement.doubts.push(Doubt { cost, statistic, bounds: own.bounds })
                    }
                    Call::Held => {}
                }
            }
            let [mean, tail] = weighed.map(|own| Change {
                before: own.seen[0],
                after: own.seen[1],
                regressed: own.call == Call::Grew,
            });
            judgement.costs.push(CostChange { cost, judged, mean, tail });
        }
        // Where the mean has fallen, some slower runs are the price of that.
        if let Some(leading) = judgement.costs.iter().find(|own| own.cost == self.leading_cost())
            && leading.judged
            && !leading.has_regressed()
            && leading.mean.after >= leading.mean.before * (1.0 - tolerance)
        {
            judgement.findings.extend(self.scales().slowed_runs(&leading.cost, tolerance));
        }
        self.scales().judge_failures(&mut judgement, tolerance);
        let is_met = |own: &CostChange| own.judged && own.mean.before + own.mean.after > 0.0;
        if !judgement.has_regressed()
            && (self.pairing.whole.is_empty() || !judgement.costs.iter().any(is_met))
        {
            judgement.findings.push(Finding::NothingToJudge);
        }
        judgement.repeats = self.now.repeats.len() as u64;
        Ok(judgement)
    }

    /// Changes the calls of the costs that are not simply held to the tolerance. Returns whether the cost is judged.
    fn apply_rules(&mut self, cost: &str, weighed: &mut [Weighed; 2]) -> Result<bool, C::Error> {
        let built_in =
            BuiltIn::named(cost).filter(|_| self.before.built_in.iter().any(|own| own == cost));
        let has_instructions = self.leading_cost() != "steps";
        let has_measure =
            self.now.first.sample.summary.counted.as_ref().is_some_and(|own| own.has_measure);
        let is_judged = match cost {
            // A change of style changes steps, so they give way to instructions that leave out the set-up.
            "steps" => self.before.costs[cost].mean > 0.0 && !(has_instructions && has_measure),
            // Bytes that are soon freed cost only the instructions and the peak that are judged already.
            _ => built_in != Some(BuiltIn::AllocatedBytes),
        };
        let has_held = weighed.iter().all(|own| own.call == Call::Held);
        let most = if !is_judged {
            Call::Held
        } else if !has_held && cost == "steps" && has_instructions {
            // Set-up can drown a slowdown of the traced code. Steps then fail if the instructions have
            // grown too, by the tolerance of the part that traced code has of them.
            let tolerance = self.tolerance * self.spent()?.traced_share;
            let instructions = self.scales().weigh(self.leading_cost(), tolerance);
            instructions[0].call.max(instructions[1].call)
        } else if !has_held && built_in == Some(BuiltIn::Instructions) && self.has_other_libraries()
        {
            let limit = (1.0 + self.tolerance) / (1.0 - self.spent()?.foreign_share);
            if weighed.iter().any(|own| own.ratio() > limit) { Call::Grew } else { Call::Unclear }
        } else {
            Call::Grew
        };
        weighed.iter_mut().for_each(|own| own.call = own.call.min(most));
        Ok(is_judged)
    }

    fn has_other_libraries(&self) -> bool {
        self.start.notes.iter().any(|note| matches!(note, Note::OtherLibraries(_)))
    }

    /// Adds the worst-hit run, the lines and the stacks.
    fn blame(&mut self, judgement: &mut Judgement, has_stacks: bool) -> Result<(), C::Error> {
        let grown =
            Vec::from_iter(judgement.findings.iter().filter_map(Finding::cost).map(str::to_owned));
        let built_in =
            |cost: &String| BuiltIn::named(cost).filter(|_| self.before.built_in.contains(cost));
        let cost = grown.iter().find(|cost| built_in(cost).is_some()).or(grown.first());
        let stacked = cost.and_then(built_in).map(sampled_for);
        judgement.worst_hit =
            cost.and_then(|cost| self.pairing.worst_hit(&self.before, &self.now, cost));

        if let Some((grown, cost)) = cost.zip(stacked)
            && let (Some(before), now) = self.places(cost)?
        {
            judgement.lines = now.grown_lines(&before, cost.name());
            if judgement.lines.is_empty() && self.pairing.has_same_inputs {
                // What a few runs have gained is lost in the noise of all the stacks, but not in that of their own.
                let (is_hit, old_mean) = self.pairing.hit_runs(&self.before, &self.now, grown);
                let before = before.scaled(old_mean / self.before.costs[grown].mean);
                let now = Spent::in_runs(self.now.with_stacks()?, cost, Some(&is_hit))?;
                judgement.lines = now.grown_lines(&before, cost.name());
                judgement.lines_are_of_hit_runs = !judgement.lines.is_empty();
            }
        }
        if cost.is_some() && judgement.lines.is_empty() {
            if let Some(old) = &self.old {
                self.before.lines = places::kept_steps(&old.first.sample)?;
            }
            judgement.lines = places::grown_steps(&self.before.lines, &self.now.first.sample)?;
        }
        if has_stacks && self.leading_cost() != "steps" {
            // A baseline has the stacks of the instructions alone.
            let cost = stacked.filter(|_| self.old.is_some()).unwrap_or(BuiltIn::Instructions);
            let (before, now) = self.places(cost)?;
            judgement.stacks = before.map(|before| (cost, now.grown_stacks(&before)));
        }
        Ok(())
    }

    /// Where each side spends a cost. A baseline of version 1 does not say.
    fn places(&mut self, cost: BuiltIn) -> Result<(Option<Places>, Spent), C::Error> {
        let before = match &mut self.old {
            Some(old) => Some(Places::whole(Spent::new(old.with_stacks()?, cost)?)),
            None if self.before.places.is_empty() => None,
            None => Some(self.before.places.get(cost.name()).cloned().unwrap_or_default()),
        };
        Ok((before, Spent::new(self.now.with_stacks()?, cost)?))
    }
}

/// Steps, the named costs and then the built-in ones. Notes say why any others are left out.
fn comparable_costs(before: &Entry, today: &Entry, notes: &mut Vec<Note>) -> Vec<String> {
    let (old, new) = (&before.build, &today.build);
    let differing = |old: &Option<String>, new: &Option<String>| {
        old.clone().zip(new.clone()).filter(|pair| pair.0 != pair.1)
    };
    let other_build = [
        ("profile", differing(&Some(old.profile.clone()), &Some(new.profile.clone()))),
        ("compiler", differing(&old.compiler, &new.compiler)),
        ("target", differing(&old.target, &new.target)),
    ];
    let other_build = other_build.into_iter().find_map(|(what, pair)| Some((what, pair?)));
    let mut costs =
        Vec::from_iter(before.costs.keys().filter(|cost| !before.built_in.contains(cost)).cloned());
    costs.sort_by_key(|cost| cost != "steps");
    match other_build.filter(|_| !before.built_in.is_empty()) {
        Some((what, (was, is))) => {
            notes.push(Note::OtherBuild { what, was, is, costs: before.built_in.clone() })
        }
        None => {
            let (counted, missing): (Vec<_>, Vec<_>) =
                before.built_in.iter().cloned().partition(|cost| today.built_in.contains(cost));
            notes.extend((!missing.is_empty()).then_some(Note::NotCounted(missing)));
            notes.extend(
                differing(&old.libraries, &new.libraries).map(|pair| Note::OtherLibraries(pair.0)),
            );
            costs.extend(counted);
        }
    }
    let new_costs = Vec::from_iter(
        today.costs.keys().filter(|cost| !before.costs.contains_key(*cost)).cloned(),
    );
    notes.extend((!new_costs.is_empty()).then_some(Note::NewCosts(new_costs)));
    costs
}
