//! How a cost grows with an observed value: a table with bars, the law, and what that predicts.

use crate::console::{self, count, counted, duration, percent, real};
use crate::pictures::plot;
use p2vlmc_analysis::growth::{Growth, NoLaw, Prediction, Row, Scaling, Term};
use p2vlmc_learner::Observation;
use p2vlmc_recorder::run_name;
use p2vlmc_traces::Inputs;
use serde::Serialize;
use std::fmt;

/// Text shows the first this many labels.
const SHOWN_ROWS: usize = 40;
const BAR_WIDTH: usize = 12;
/// A part that only may be steep is mentioned if it has this share of the cost.
const NOTABLE_SHARE: f64 = 0.002;

#[derive(Serialize)]
pub struct ShownGrowth<'a> {
    pub observed: &'a str,
    #[serde(flatten)]
    pub growth: Growth,
    #[serde(flatten)]
    pub scaling: Option<Scaling>,
    no_law: Option<NoLaw>,
    #[serde(skip)]
    inputs: Option<&'a Inputs>,
}

impl<'a> ShownGrowth<'a> {
    pub fn new(
        observed: &'a str,
        growth: Growth,
        scaling: Result<Scaling, NoLaw>,
        inputs: Option<&'a Inputs>,
    ) -> Self {
        Self {
            observed,
            growth,
            no_law: scaling.as_ref().err().copied(),
            scaling: scaling.ok(),
            inputs,
        }
    }

    pub fn predict(&self, at: f64) -> ShownPrediction<'a> {
        let prediction = self.scaling.as_ref().and_then(|scaling| scaling.predict(at));
        let unknown = match self.no_law {
            Some(why) => no_law_in_words(why, self.observed),
            None => "that size is out of the law's reach".to_owned(),
        };
        ShownPrediction {
            observed: self.observed,
            at,
            mean: prediction.map(|own| own.mean),
            interval: prediction.map(|own| own.interval),
            p99: prediction.and_then(|own| own.p99),
            p99_interval: prediction.and_then(|own| own.p99_interval),
            nanoseconds: prediction.and_then(|own: Prediction| own.nanoseconds),
            unknown: prediction.is_none().then_some(unknown),
        }
    }

    /// Sentences on the law, or on why there is none. Labels have neither.
    pub fn remarks(&self) -> Vec<String> {
        let name = self.observed;
        let Some(Scaling { law, other_laws, check, steep_parts, .. }) = &self.scaling else {
            let has_sizes = self.growth.rows.iter().any(|row| row.size.is_some());
            return Vec::from_iter(
                self.no_law.filter(|_| has_sizes).map(|why| no_law_in_words(why, name)),
            );
        };
        let mut remarks =
            vec![format!("the mean grows as {}", laws_in_words(*law, other_laws, name))];
        for part in steep_parts.iter().filter(|part| part.is_certain || part.share >= NOTABLE_SHARE)
        {
            let place = part
                .place
                .as_ref()
                .map(|(file, line)| format!(" at {file}:{line}"))
                .unwrap_or_default();
            remarks.push(format!(
                "`{}`{place} has {} of the cost at the largest size, and {} as {}",
                console::short(&part.function),
                percent(part.share),
                if part.is_certain { "grows" } else { "may grow" },
                law_in_words(part.law, name)
            ));
        }
        remarks.push(format!(
            "as a check, the sizes up to {} predict the largest to within {}",
            number(check.up_to),
            percent((check.ratio - 1.0).abs().max(0.001))
        ));
        remarks
    }
}

/// The cost at one size. Where it is unknown, the figures are missing.
#[derive(Serialize)]
pub struct ShownPrediction<'a> {
    #[serde(skip)]
    observed: &'a str,
    at: f64,
    mean: Option<f64>,
    interval: Option<(f64, f64)>,
    p99: Option<f64>,
    p99_interval: Option<(f64, Option<f64>)>,
    nanoseconds: Option<f64>,
    /// Why there are no figures.
    unknown: Option<String>,
}

impl fmt::Display for ShownPrediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("at {} = {}", self.observed, number(self.at));
        let Some((mean, (low, high))) = self.mean.zip(self.interval) else {
            return write!(
                f,
                "  {title} the cost is unknown: {}",
                self.unknown.as_deref().unwrap_or_default()
            );
        };
        let row = |name: &str, value: f64, (low, high): (f64, Option<f64>)| {
            let high = high.map_or("or more".to_owned(), |high| format!("to {}", rounded(high)));
            let time =
                self.nanoseconds.map(|time| format!("about {}", duration(time * value / mean)));
            vec![
                name.to_owned(),
                rounded(value),
                format!("{} {high}", rounded(low)),
                time.unwrap_or_default(),
            ]
        };
        let mut rows = vec![
            [&title, "predicted", "interval"].map(str::to_owned).to_vec(),
            row("mean", mean, (low, Some(high))),
        ];
        rows.extend(
            self.p99.zip(self.p99_interval).map(|(p99, interval)| row("p99", p99, interval)),
        );
        write!(f, "{}", console::table(&rows, 1))
    }
}

/// With three digits, since a prediction has no more.
pub fn rounded(value: f64) -> String {
    number(format!("{value:.2e}").parse().unwrap_or(value))
}

fn number(value: f64) -> String {
    if value.fract() == 0.0 && (0.0..1e18).contains(&value) {
        count(value as u64)
    } else {
        real(value)
    }
}

/// As in `bytes log bytes`.
pub fn law_in_words(law: Term, name: &str) -> String {
    let (power, logs) = law.powers();
    let factors = [
        (power > 0.0)
            .then(|| if power == 1.0 { name.to_owned() } else { format!("{name}^{power}") }),
        (logs > 0)
            .then(|| if logs == 1 { format!("log {name}") } else { format!("log^{logs} {name}") }),
    ];
    factors
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a} {b}"))
        .unwrap_or_else(|| "a constant".to_owned())
}

pub fn laws_in_words(best: Term, others: &[Term], name: &str) -> String {
    let others = Vec::from_iter(others.iter().map(|&law| law_in_words(law, name)));
    match others.is_empty() {
        true => law_in_words(best, name),
        false => format!("{} (or {})", law_in_words(best, name), others.join(", or ")),
    }
}

pub fn no_law_in_words(why: NoLaw, name: &str) -> String {
    match why {
        NoLaw::TooFewSizes => format!(
            "the sizes span too little for a law; it takes four values of `{name}`, the largest at least eight times the least"
        ),
        NoLaw::NoneFits => format!(
            "no law fits: the cost depends on more than `{name}`, or grows in another way than as a power"
        ),
        NoLaw::FailsCheck => {
            "no law fits: the largest sizes do not go on as the smaller ones do".to_owned()
        }
    }
}

impl fmt::Display for ShownGrowth<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let largest =
            self.growth.rows.iter().map(|row| row.mean.max(row.p99 as f64)).fold(1.0, f64::max);
        let mut table = vec![
            [self.observed, "runs", "mean", "", "p99", "", "costliest", ""]
                .map(str::to_owned)
                .to_vec(),
        ];
        for row in self.growth.rows.iter().take(SHOWN_ROWS) {
            let bound = if row.lower_bound { "≥ " } else { "" };
            let bar = |value: f64| format!("{:BAR_WIDTH$}", plot::bar(value / largest, BAR_WIDTH));
            let (mean, p99) =
                (format!("{bound}{}", real(row.mean)), format!("{bound}{}", count(row.p99)));
            table.push(vec![
                label(row),
                count(row.runs),
                mean,
                bar(row.mean),
                p99,
                bar(row.p99 as f64),
                format!("{bound}{}", count(row.largest)),
                run_name(self.inputs, row.costliest_run),
            ]);
        }
        write!(f, "{}", console::table(&table, 0))?;
        if self.growth.rows.len() > SHOWN_ROWS {
            write!(
                f,
                "\n  and {}, which `--json` has",
                counted((self.growth.rows.len() - SHOWN_ROWS) as u64, "more value")
            )?;
        }
        let remarks = self.remarks();
        if !remarks.is_empty() {
            write!(f, "\n\n  {}", remarks.join("\n  "))?;
        }
        match self.growth.missing {
            0 => Ok(()),
            runs => write!(f, "\n  {} observed no `{}`", counted(runs, "run"), self.observed),
        }
    }
}

fn label(row: &Row) -> String {
    let show = |value: &Observation| match value {
        Observation::Flag(flag) => flag.to_string(),
        Observation::Number(number) if number.fract() == 0.0 => number.to_string(),
        Observation::Number(number) => real(*number),
        Observation::Label(label) => console::short(label).escape_debug().to_string(),
    };
    if row.from == row.to {
        show(&row.from)
    } else {
        format!("{}–{}", show(&row.from), show(&row.to))
    }
}
