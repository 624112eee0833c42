//! A forecast, as JSON and as text.

use super::number_in;
use crate::console::{self, count, percent, real};
use crate::pictures::plot::bar;
use anyhow::{Result, ensure};
use clap::Args;
use p2vlmc_monitor::{Forecast, NEVER, Variable};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt::{self, Display};

const BAR_WIDTH: usize = 32;
/// A line of text names so many of the likeliest states.
const MAX_BRIEF: usize = 6;

/// What to say of a binned target, beside its mean.
#[derive(Args)]
pub struct Figures {
    /// The levels of a binned target's quantiles
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', value_parser = level)]
    #[arg(default_value = "0.05,0.25,0.5,0.75,0.9,0.95,0.99")]
    quantiles: Vec<(String, f64)>,
    /// Also give the probability that a binned target is greater than this, or never
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[arg(value_parser = number_in(f64::MIN..=f64::MAX))]
    above: Option<f64>,
}

fn level(text: &str) -> Result<(String, f64), String> {
    number_in(0.0..=1.0)(text).map(|level| (level.to_string(), level))
}

impl Figures {
    pub fn check(&self, target: &Variable) -> Result<()> {
        ensure!(
            self.above.is_none() || target.bins().is_some(),
            "--above needs a binned target, and `{}` has only labels",
            target.name()
        );
        Ok(())
    }
}

pub struct Answer<'a> {
    forecast: Forecast<'a>,
    figures: &'a Figures,
    /// The variables whose evidence no training run came near.
    beyond: Vec<&'a str>,
}

impl<'a> Answer<'a> {
    pub fn new(forecast: Forecast<'a>, figures: &'a Figures, beyond: Vec<&'a str>) -> Self {
        Self { forecast, figures, beyond }
    }

    fn caution(&self) -> Option<String> {
        (!self.beyond.is_empty()).then(|| {
            format!("a guess: `{}` is beyond the training runs", self.beyond.join("`, and `"))
        })
    }

    fn states(&self) -> impl Iterator<Item = (&String, f64)> + Clone {
        self.forecast.target().states().iter().zip(self.forecast.posterior().iter().copied())
    }

    fn quantiles(&self) -> impl Iterator<Item = (&(String, f64), Number)> + Clone {
        let is_whole = self.forecast.target().bins().is_some_and(|bins| bins.are_whole());
        self.figures.quantiles.iter().filter_map(move |level| {
            let quantile = self.forecast.quantile(level.1)?;
            let is_whole = is_whole && quantile as i64 as f64 == quantile;
            Some((
                level,
                if is_whole { Number::Whole(quantile as i64) } else { Number::Real(quantile) },
            ))
        })
    }

    /// The figures of a binned target, in words.
    fn numbers(&self) -> Vec<String> {
        let mut words =
            Vec::from_iter(self.forecast.mean().map(|mean| format!("mean {}", real(mean))));
        // Single precision hides the rounding in the product.
        words.extend(
            self.quantiles().map(|((_, level), x)| format!("p{} {x}", (level * 100.0) as f32)),
        );
        if let Some(x) = self.figures.above {
            words.extend(self.forecast.above(x).map(|p| format!("P(> {x}) {}", percent(p))));
        }
        words
    }

    /// On one line.
    pub fn in_brief(&self) -> String {
        let (target, mut words) = (self.forecast.target(), self.numbers());
        let is_shown = |(state, _): &(&String, f64)| target.bins().is_none() || *state == NEVER;
        let mut states: Vec<_> = self.states().filter(is_shown).collect();
        if states.len() > MAX_BRIEF {
            states.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        words.extend(
            states.iter().take(MAX_BRIEF).map(|(state, p)| format!("{state} {}", percent(*p))),
        );
        words.extend((states.len() > MAX_BRIEF).then(|| "…".to_owned()));
        words.extend(self.caution());
        format!("{}: {}", target.name(), words.join("  "))
    }
}

impl Display for Answer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let evidence = match self.forecast.evidence_probability() {
            0.0 => format!("e^{:.1}", self.forecast.ln_evidence_probability()),
            probability => real(probability),
        };
        write!(f, "{}, given evidence of probability {evidence}", self.forecast.target().name())?;
        let largest = self.states().map(|(_, p)| p).fold(0.0, f64::max);
        let rows: Vec<_> =
            self.states().map(|(state, p)| vec![state.clone(), percent(p)]).collect();
        for (line, (_, p)) in console::table(&rows, 1).lines().zip(self.states()) {
            write!(f, "\n{}", format!("{line} {}", bar(p / largest, BAR_WIDTH)).trim_end())?;
        }
        let numbers = Some(self.numbers().join("  ")).filter(|own| !own.is_empty());
        numbers.into_iter().chain(self.caution()).try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (forecast, mut map) = (&self.forecast, serializer.serialize_map(None)?);
        map.serialize_entry("target", forecast.target().name())?;
        map.serialize_entry("posterior", &Object(self.states()))?;
        map.serialize_entry("evidence_probability", &forecast.evidence_probability())?;
        map.serialize_entry("ln_evidence_probability", &forecast.ln_evidence_probability())?;
        if forecast.target().bins().is_some() {
            let mean = forecast.mean();
            let quantiles = self.quantiles().map(|((name, _), quantile)| (name, quantile));
            map.serialize_entry("mean", &mean)?;
            map.serialize_entry("quantiles", &mean.map(|_| Object(quantiles)))?;
            if let Some(x) = self.figures.above {
                map.serialize_entry("above", &forecast.above(x))?;
            }
        }
        if !self.beyond.is_empty() {
            map.serialize_entry("beyond_training", &self.beyond)?;
        }
        map.end()
    }
}

/// Pairs, as a JSON object in their own order.
struct Object<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Number {
    Whole(i64),
    Real(f64),
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole(n) => {
                write!(f, "{}{}", if n < 0 { "-" } else { "" }, count(n.unsigned_abs()))
            }
            Self::Real(x) => f.write_str(&real(x)),
        }
    }
}
