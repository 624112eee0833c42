//! What can be known of a variable, and how people write it.

use crate::error::{bail, ensure, quoted, unknown_variable};
use crate::{Error, NEVER, Network, Result, Variable, VariableId};

/// What is known of one variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// It is in the state at this position in [`Variable::states`].
    State(usize),
    /// It is this number, and so in the nearest bin. A regression uses the number itself. Infinity stands for `never`.
    Number(f64),
    /// It lies in this range. A bin that the range cuts counts by the share of it that is left.
    Range(Range),
}

impl From<f64> for Evidence {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<Range> for Evidence {
    fn from(range: Range) -> Self {
        Self::Range(range)
    }
}

/// An interval of numbers. One with no upper end includes `never`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// Left out.
    pub(crate) low: f64,
    /// Included.
    pub(crate) high: f64,
}

impl Range {
    /// Every number, and `never`.
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Greater than `x`.
    pub fn above(x: f64) -> Self {
        Self { low: x, ..Self::ALL }
    }

    /// `x` or greater.
    pub fn at_least(x: f64) -> Self {
        Self::above(x.next_down())
    }

    /// Less than `x`.
    pub fn below(x: f64) -> Self {
        Self::at_most(x.next_down())
    }

    /// `x` or less.
    pub fn at_most(x: f64) -> Self {
        Self { high: x, ..Self::ALL }
    }

    /// From `least` to `most`, with both.
    pub fn between(least: f64, most: f64) -> Self {
        Self { low: least.next_down(), high: most }
    }

    /// What is in both.
    pub fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// Whether `x` is in it.
    pub fn contains(self, x: f64) -> bool {
        self.low < x && x <= self.high
    }

    pub(crate) fn is_empty(self) -> bool {
        self.low >= self.high
    }

    pub(crate) fn has_never(self) -> bool {
        self.high == f64::INFINITY
    }

    /// The numbers that are `>`, `>=`, `<` or `<=` a bound.
    pub fn bounded(sign: &str, bound: f64) -> Option<Self> {
        match sign {
            ">" => Some(Self::above(bound)),
            ">=" => Some(Self::at_least(bound)),
            "<" => Some(Self::below(bound)),
            "<=" => Some(Self::at_most(bound)),
            _ => None,
        }
    }

    /// Reads `>9.5`, `>=9.5`, `<9.5`, `<=9.5` or `3..9.5`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((least, most)) = text.split_once("..") {
            return Some(Self::between(finite(least)?, finite(most)?));
        }
        let bound = text.trim_start_matches(['>', '<', '=']);
        Self::bounded(&text[..text.len() - bound.len()], finite(bound)?)
    }
}

fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|x: &f64| x.is_finite())
}

/// Whether it is one of the ways to write [`NEVER`].
pub(crate) fn is_never(text: &str) -> bool {
    [NEVER, "inf", "+inf", "infinity", "∞"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

impl Variable {
    /// Reads a state's name or, for a binned variable, a number or a [range](Range::parse).
    pub fn evidence(&self, text: &str) -> Result<Evidence> {
        if let Some(state) = self.state_named(text).or_else(|| self.state_named(text.trim())) {
            return Ok(Evidence::State(state));
        }
        let number = finite(text).or(is_never(text.trim()).then_some(f64::INFINITY));
        match (number, self.bins(), Range::parse(text.trim())) {
            (Some(number), ..) if self.state_of(number).is_ok() => Ok(number.into()),
            (None, Some(_), Some(range)) => {
                ensure!(!range.is_empty(), "the range {} ends before it starts", quoted(text));
                Ok(range.into())
            }
            (None, Some(_), None) => bail!(
                "{}, or give a number such as 7.3, or a range such as `>7` or `3..9`",
                self.unknown_state(text)
            ),
            _ => Err(self.unknown_state(text)),
        }
    }

    /// The bin that is nearest to a number or, without bins, the state that is named for it.
    pub fn state_of(&self, number: f64) -> Result<usize> {
        if number == f64::INFINITY {
            return self.state_named(NEVER).ok_or_else(|| self.unknown_state(NEVER));
        }
        let state = match self.bins() {
            Some(bins) => (!number.is_nan()).then(|| bins.nearest(number)),
            None => self.states().iter().position(|state| finite(state) == Some(number)),
        };
        state.ok_or_else(|| self.unknown_state(&number.to_string()))
    }

    /// The state that the evidence names, or `None` for a range. Fails if it does not suit.
    pub(crate) fn state_in(&self, evidence: Evidence) -> Result<Option<usize>> {
        let name = || quoted(self.name());
        match evidence {
            Evidence::State(state) if state < self.states().len() => Ok(Some(state)),
            Evidence::State(state) => bail!("{} has no state at position {state}", name()),
            Evidence::Number(number) => self.state_of(number).map(Some),
            Evidence::Range(Range { low, high }) => {
                ensure!(self.bins().is_some(), "{} has no bins, so it takes no range", name());
                ensure!(!low.is_nan() && !high.is_nan(), "a bound on {} is not a number", name());
                Ok(None)
            }
        }
    }

    /// The very number that the evidence gives, unless it gives only a range or a bin of several.
    pub(crate) fn number_in(&self, evidence: Evidence) -> Option<f64> {
        match evidence {
            Evidence::Number(number) => Some(number),
            Evidence::State(state) => match self.bins()?.bins.get(state) {
                Some(bin) => (bin.mean == bin.extent().high).then_some(bin.mean),
                None => Some(f64::INFINITY),
            },
            Evidence::Range(_) => None,
        }
    }

    /// Whether the evidence lies wholly beyond the numbers of the training runs, so that a forecast from it is a guess.
    pub fn is_beyond(&self, evidence: Evidence) -> bool {
        self.bins().map(|bins| bins.span()).is_some_and(|span| match evidence {
            Evidence::Number(number) => number.is_finite() && !span.contains(number),
            Evidence::Range(range) => {
                range.and(span).is_empty()
                    && !(range.has_never() && self.state_named(NEVER).is_some())
            }
            Evidence::State(_) => false,
        })
    }

    /// What two pieces of evidence say together.
    pub fn both(&self, first: Evidence, second: Evidence) -> Result<Evidence> {
        use Evidence::{Number, State};
        let agreed = match (first, second) {
            (Evidence::Range(a), Evidence::Range(b)) => Some(a.and(b).into()),
            (State(a), State(b)) => (a == b).then_some(first),
            (Number(a), Number(b)) => (a == b).then_some(first),
            (Number(x), State(state)) => (self.state_of(x)? == state).then_some(first),
            (Number(x), Evidence::Range(range)) => range.contains(x).then_some(first),
            (State(state), Evidence::Range(range)) => {
                match self.bins().and_then(|b| b.range(state)) {
                    Some(bin) => Some(bin.and(range).into()),
                    None => range.has_never().then_some(first),
                }
            }
            _ => return self.both(second, first),
        };
        agreed.ok_or(Error::Impossible)
    }

    fn unknown_state(&self, state: &str) -> Error {
        let (variable, known) = (self.name().to_owned(), self.states().to_vec());
        Error::UnknownState { variable, state: state.to_owned(), known }
    }
}

impl Network {
    /// Reads `A=a`, `A=7.3`, `A>9.5` and the like. Names and states may have those signs in them.
    pub fn evidence(&self, text: &str) -> Result<(VariableId, Evidence)> {
        let signs = || text.match_indices(['=', '>', '<']).map(|(at, _)| text.split_at(at));
        let mut failure = None;
        for (name, rest) in signs().rev() {
            let Some(id) = self.find(name).or_else(|| self.find(name.trim())) else { continue };
            let read = |value| self[id].evidence(value);
            let value = rest.strip_prefix('=').unwrap_or(rest);
            match read(value).or_else(|error| read(rest.strip_prefix("==").ok_or(error)?)) {
                Ok(evidence) => return Ok((id, evidence)),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        match (failure, signs().next_back()) {
            (Some(error), _) => Err(error),
            (None, Some((name, _))) if self.find(text).is_none() => {
                let name = name.trim_end_matches(['=', '>', '<', ' ']);
                Err(unknown_variable(name, self.variables().iter().map(Variable::name)))
            }
            _ => bail!("{} has no value; write NAME=STATE, NAME=7.3 or NAME>9.5", quoted(text)),
        }
    }
}
