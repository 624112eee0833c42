//! A judgement in words and tables.

use crate::advice;
use crate::console::{self, count, counted, real};
use crate::words::growth::{law_in_words, rounded};
use crate::words::outcomes::outcome_in_words;
use clap_cargo::style::{ERROR, GOOD, WARN};
use p2vlmc_analysis::gate::{
    Change, Doubt, Finding, Judgement, Note, Statistic, Verdict, WorseLaw, WorstHit,
};
use p2vlmc_recorder::run_name;
use p2vlmc_traces::{Inputs, Limits};
use serde::Serialize;
use std::fmt;

/// So many of the functions that are newly or no longer traced are named.
const NAMED_FUNCTIONS: usize = 10;

#[derive(Serialize)]
pub struct Judged {
    pub workload: String,
    pub regressed: bool,
    pub verdict: Verdict,
    findings: Vec<String>,
    doubts: Vec<String>,
    gone: bool,
    #[serde(flatten)]
    pub judgement: Judgement,
    notes: Vec<String>,
    /// All that there is to say, in order.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// What the sentences need beside the judgement.
struct Words<'a> {
    workload: &'a str,
    inputs: &'a Inputs,
    limits: Limits,
    tolerance: f64,
}

fn name_of(statistic: Statistic) -> &'static str {
    if statistic == Statistic::Mean { "mean" } else { "tail" }
}

fn as_growth(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

fn growth(&Change { before, after, .. }: &Change) -> String {
    match after / before {
        _ if after == before => "none".to_owned(),
        ratio if ratio.is_finite() => as_growth(ratio),
        _ => "from nothing".to_owned(),
    }
}

fn worse_law(WorseLaw { cost, observed, laws, at, least_factor, place }: &WorseLaw) -> String {
    format!(
        "the {cost} grew as {}, and now grow as {}{}; at {observed} = {} they would be at least {least_factor:.1} times what they were",
        law_in_words(laws[0], observed),
        law_in_words(laws[1], observed),
        place.as_ref().map(|(file, line)| format!(" through {file}:{line}")).unwrap_or_default(),
        rounded(*at)
    )
}

impl Words<'_> {
    fn replay(&self, run: u64) -> String {
        let mut words = ["replay", self.workload, "--run"].map(str::to_owned).to_vec();
        // A file's number may be another in the stored sample.
        words.push(self.inputs.file_of(run).map_or(run.to_string(), str::to_owned));
        let Limits { max_steps, timeout } = self.limits;
        let flags = [
            ("--seed", self.inputs.seed().map(|seed| seed.to_string())),
            (
                "--max-steps",
                (max_steps != Limits::DEFAULT.max_steps).then(|| max_steps.to_string()),
            ),
            (
                "--timeout",
                (timeout != Limits::DEFAULT.timeout).then(|| timeout.as_secs_f64().to_string()),
            ),
        ];
        words.extend(
            flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten(),
        );
        format!(
            "see it with: {}",
            advice::command(&Vec::from_iter(words.iter().map(String::as_str)))
        )
    }

    fn example(&self, run: u64, cause: &Option<String>) -> String {
        let cause = cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
        format!("such as {}{cause}; {}", run_name(Some(self.inputs), run), self.replay(run))
    }

    fn finding(&self, finding: &Finding) -> String {
        match finding {
            Finding::Gone => "the workload is gone; if that is meant, save a new baseline, or name the workloads to judge".to_owned(),
            Finding::CorpusReplaced => "most of the baseline's files have changed or gone; save a new baseline".to_owned(),
            Finding::NothingToJudge => {
                "nothing can be judged: the two sides have no cost in common, or no run that ends on both".to_owned()
            }
            Finding::Grew { cost, statistic, change, is_trimmed } => format!(
                "the {} of {cost} grew: {}{}, past the tolerance of {}%",
                name_of(*statistic),
                growth(change),
                if *is_trimmed { " without the costliest 0.1% of the runs" } else { "" },
                self.tolerance
            ),
            Finding::Slowed { cost, count: slowed, of } => {
                format!("the {cost} of {} in {} have more than doubled", counted(*slowed, "run"), count(*of))
            }
            Finding::WorseLaw(law) => worse_law(law),
            Finding::NewFailure { outcome, count: failed, of, example, cause } => format!(
                "a new failure: {} in {} {}, {}",
                counted(*failed, "run"),
                count(*of),
                outcome_in_words(*outcome),
                self.example(*example, cause)
            ),
            Finding::MoreFail { outcome, change, of, example, cause } => format!(
                "more runs fail: {} in {} {}, and {} did before, {}",
                count(change.after as u64),
                count(*of),
                outcome_in_words(*outcome),
                count(change.before.round() as u64),
                self.example(*example, cause)
            ),
            Finding::FilesBroke { count, example } => {
                format!("{} returned before and now failed, {}", counted(*count, "file"), self.example(*example, &None))
            }
        }
    }

    fn doubt(&self, Doubt { cost, statistic, bounds: (least, most) }: &Doubt) -> String {
        let most = if most.is_finite() { as_growth(*most) } else { "any amount".to_owned() };
        format!(
            "the {} of {cost} may have changed by {} to {most}",
            name_of(*statistic),
            as_growth(*least)
        )
    }

    fn note(&self, note: &Note) -> String {
        match note {
            Note::WorkloadChanged => "the workload's own code or observations have changed; inputs that have become harder count as growth".to_owned(),
            Note::CorpusChanged { kept, of } => format!(
                "the corpus has changed: only the {} of {} that stayed the same are judged",
                counted(*kept, "file"),
                count(*of)
            ),
            Note::GaveUp => "so many runs hung or crashed that the rest were not tried, and no cost is judged".to_owned(),
            Note::KnownFailure { outcome, example, cause } => {
                format!("some runs {}, as some of the old code's did, {}", outcome_in_words(*outcome), self.example(*example, cause))
            }
            Note::NewCosts(costs) => format!("not judged, since the old side has no such cost: {}", costs.join(", ")),
            Note::OtherBuild { what, was, is, costs } => format!(
                "not judged, since the old side's {what} is {was} and today's is {is}: {}. Save the baseline again, or use `--base`",
                costs.join(", ")
            ),
            Note::OtherLibraries(was) => {
                format!("the baseline ran with {was}, and today's is another; growth that the system's libraries could explain does not fail")
            }
            Note::TradedLaw(law) => format!("cheaper at these sizes, but {}", worse_law(law)),
            Note::NotCounted(costs) => format!("not judged, since they cannot be counted here: {}", costs.join(", ")),
        }
    }

    fn worst_hit(
        &self,
        WorstHit { run, cost, before, before_is_exact, after, .. }: &WorstHit,
    ) -> String {
        let (name, after, replay) =
            (run_name(Some(self.inputs), *run), count(*after), self.replay(*run));
        match before.map(count) {
            Some(before) if *before_is_exact => {
                format!("worst hit: {name}, from {before} to {after} {cost}; {replay}")
            }
            Some(before) => {
                format!("worst hit: {name}, from at most {before} to {after} {cost}; {replay}")
            }
            None => format!("costliest: {name}, with {after} {cost}; {replay}"),
        }
    }
}

fn functions_in_words(title: &str, functions: &[String]) -> Option<String> {
    let (named, others) = functions.split_at(functions.len().min(NAMED_FUNCTIONS));
    let more =
        if others.is_empty() { String::new() } else { format!(", and {} more", others.len()) };
    (!named.is_empty()).then(|| format!("{title}: {}{more}", named.join(", ")))
}

impl Judged {
    pub fn gone(workload: String) -> Self {
        Self::new(&workload, Judgement::gone(), &Inputs::Seeded(0), Limits::DEFAULT, 0.0)
    }

    /// `inputs` and `limits` are those of today's runs.
    pub fn new(
        workload: &str,
        judgement: Judgement,
        inputs: &Inputs,
        limits: Limits,
        tolerance: f64,
    ) -> Self {
        let (words, verdict) = (Words { workload, inputs, limits, tolerance }, judgement.verdict());
        let findings = Vec::from_iter(judgement.findings.iter().map(|own| words.finding(own)));
        let doubts = Vec::from_iter(judgement.doubts.iter().map(|own| words.doubt(own)));
        let notes = Vec::from_iter(judgement.notes.iter().map(|own| words.note(own)));

        let mut remarks = findings.clone();
        if verdict == Verdict::Unclear {
            remarks.extend(doubts.iter().cloned());
            remarks.push(format!(
                "these runs neither show nor rule out growth past {tolerance}%; more `--runs` could"
            ));
        }
        remarks.extend(judgement.worst_hit.iter().map(|hit| words.worst_hit(hit)));
        if !judgement.same_inputs && !judgement.costs.is_empty() {
            remarks.push(
                "the runs' inputs are not the old ones, so two samples were compared".to_owned(),
            );
        }
        remarks.extend(functions_in_words("newly traced or reached", &judgement.newly_traced));
        remarks
            .extend(functions_in_words("no longer traced or reached", &judgement.no_longer_traced));
        remarks.extend(notes.iter().cloned());
        let (regressed, gone) =
            (judgement.has_regressed(), judgement.findings.contains(&Finding::Gone));
        Self {
            workload: workload.to_owned(),
            regressed,
            verdict,
            findings,
            doubts,
            gone,
            judgement,
            notes,
            remarks,
        }
    }

    pub fn verdict_in_words(&self) -> &'static str {
        match self.verdict {
            Verdict::Regressed => "regressed",
            Verdict::Unclear => "unclear",
            Verdict::Passed => "no regression",
        }
    }

    /// The tables that have rows, each with its number of left-aligned columns.
    pub fn tables(&self) -> impl Iterator<Item = (Vec<Vec<String>>, usize)> {
        [(self.cost_rows(), 1), (self.line_rows(), 2)]
            .into_iter()
            .filter(|(rows, _)| rows.len() > 1)
    }

    fn cost_rows(&self) -> Vec<Vec<String>> {
        let titles =
            ["cost", "mean before", "after", "change", "slowest 1% before", "after", "change"];
        let mut rows = vec![titles.map(str::to_owned).to_vec()];
        for cost in
            self.judgement.costs.iter().filter(|cost| cost.mean.before + cost.mean.after > 0.0)
        {
            let name = format!("{}{}", cost.cost, if cost.judged { "" } else { " (not judged)" });
            let cells =
                [cost.mean, cost.tail].map(|own| [real(own.before), real(own.after), growth(&own)]);
            rows.push([name].into_iter().chain(cells.into_iter().flatten()).collect());
        }
        rows
    }

    fn line_rows(&self) -> Vec<Vec<String>> {
        let Some(first) = self.judgement.lines.first() else { return Vec::new() };
        let source = if self.judgement.lines_are_of_hit_runs {
            "source, in the slowed runs"
        } else {
            "source"
        };
        let mut rows = vec![
            ["line", source, &format!("{} before", first.cost), "after"]
                .map(str::to_owned)
                .to_vec(),
        ];
        for line in &self.judgement.lines {
            let place = format!("{}:{}", line.file, line.line);
            rows.push(vec![
                place,
                format!("{:.70}", line.text),
                real(line.before),
                real(line.after),
            ]);
            for (verb, function) in ["calls", "grown most in"].into_iter().zip(&line.calls) {
                rows.push(vec![String::new(), format!("  {verb} {function:.100}")]);
            }
        }
        rows
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = match self.verdict {
            Verdict::Regressed => ERROR,
            Verdict::Unclear => WARN,
            Verdict::Passed => GOOD,
        };
        let runs = counted(self.judgement.runs, "run");
        writeln!(f, "{}: {style}{}{style:#}, in {runs}", self.workload, self.verdict_in_words())?;
        self.remarks.iter().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        self.tables().try_for_each(|(rows, left)| writeln!(f, "\n{}", console::table(&rows, left)))
    }
}
