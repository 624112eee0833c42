//! How a cost grows with an observed value, as a table with bars.

use crate::console::{self, count, counted, real};
use crate::pictures::plot;
use p2vlmc_analysis::growth::{Growth, Row};
use p2vlmc_learner::Observation;
use serde::Serialize;
use std::fmt;

/// Text shows the first this many labels.
const SHOWN_ROWS: usize = 40;

#[derive(Serialize)]
pub struct ShownGrowth<'a> {
    observed: &'a str,
    #[serde(flatten)]
    growth: Growth,
}

impl<'a> ShownGrowth<'a> {
    pub fn new(observed: &'a str, growth: Growth) -> Self {
        Self { observed, growth }
    }
}

impl fmt::Display for ShownGrowth<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let largest =
            self.growth.rows.iter().map(|row| row.mean.max(row.p99 as f64)).fold(1.0, f64::max);
        let mut table =
            vec![[self.observed, "runs", "mean", "", "p99", ""].map(str::to_owned).to_vec()];
        for row in self.growth.rows.iter().take(SHOWN_ROWS) {
            let bound = if row.lower_bound { "≥ " } else { "" };
            let bar = |value: f64| format!("{:20}", plot::bar(value / largest, 20));
            let (mean, p99) =
                (format!("{bound}{}", real(row.mean)), format!("{bound}{}", count(row.p99)));
            table.push(vec![
                label(row),
                count(row.runs),
                mean,
                bar(row.mean),
                p99,
                bar(row.p99 as f64),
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
        if let (Some(mean), Some(p99)) = (self.growth.exponent, self.growth.p99_exponent) {
            let name = self.observed;
            write!(
                f,
                "\n\n  over the larger values, the mean grows as {name}^{mean:.2}, and p99 as {name}^{p99:.2}"
            )?;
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
