//! What can go wrong.

use std::fmt::Display;

/// A message lists this many names.
const MAX_LISTED: usize = 60;
/// A message quotes this many characters of a name or a value.
const MAX_QUOTED: usize = 120;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a network could not be read, learnt or asked.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The network gives the evidence probability zero.
    #[error("impossible evidence: the network gives it probability 0")]
    Impossible,
    /// No variable has this name.
    #[error("there is no variable {}; choose from {}", quoted(.name), choices(.name, .known))]
    UnknownVariable {
        /// What was asked for.
        name: String,
        /// The variables' names.
        known: Vec<String>,
    },
    /// The variable has no such state.
    #[error("{} has no state {}; choose from {}", quoted(.variable), quoted(.state), choices(.state, .known))]
    UnknownState {
        /// The variable's name.
        variable: String,
        /// What was asked for.
        state: String,
        /// Its states' names.
        known: Vec<String>,
    },
    /// Exact inference could need more memory than the limit.
    #[error(
        "the network is too dense: exact inference could need more than the memory limit of {} MiB; \
         remove arcs or use fewer states",
        .limit >> 20
    )]
    TooDense {
        /// In bytes.
        limit: u64,
    },
    /// A file, a table, an option or a piece of evidence is wrong, as the message says.
    #[error("{0}")]
    Invalid(String),
}

/// Returns [`Error::Invalid`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::Invalid(format!($($message)*)))
    };
}

/// Returns [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($($message)*),
        }
    };
}

pub(crate) use {bail, ensure};

/// Users' text in backticks, cut short, and with nothing in it that a terminal would obey.
pub(crate) fn quoted(text: impl Display) -> String {
    let text = text.to_string();
    let shown = text.chars().take(MAX_QUOTED).map(|c| if c.is_control() { ' ' } else { c });
    let more = if text.chars().nth(MAX_QUOTED).is_some() { "…" } else { "" };
    format!("`{}{more}`", shown.collect::<String>())
}

pub(crate) fn listed(names: &[impl Display]) -> String {
    let shown = names.iter().take(MAX_LISTED).map(quoted).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Lists the known names. If they do not all fit, those most like the one asked for come first.
#[cfg(feature = "suggestions")]
fn choices(asked: &str, known: &[String]) -> String {
    // The name is cut short because a comparison takes quadratic time.
    let asked: String = asked.to_lowercase().chars().take(MAX_QUOTED).collect();
    let mut known: Vec<&String> = known.iter().collect();
    if known.len() > MAX_LISTED {
        known.sort_by_cached_key(|name| {
            // The similarity is never negative, so its bits sort as it does.
            std::cmp::Reverse(strsim::jaro_winkler(&asked, &name.to_lowercase()).to_bits())
        });
    }
    listed(&known)
}

#[cfg(not(feature = "suggestions"))]
fn choices(_asked: &str, known: &[String]) -> String {
    listed(known)
}

/// The error for a name that is not among `known`.
pub(crate) fn unknown_variable<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    Error::UnknownVariable { name: name.to_owned(), known: known.map(str::to_owned).collect() }
}

#[cfg(all(test, feature = "suggestions"))]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_starts_with_the_name_that_was_meant() {
        let others = (0..MAX_LISTED).map(|number| format!("count(loop {number})"));
        let known: Vec<String> = others.chain(["length".to_owned()]).collect();
        for typed in ["lenght", "LENGTH", "ength", "kength", "len", "input_length"] {
            let message = unknown_variable(typed, known.iter().map(String::as_str)).to_string();
            assert!(message.contains("choose from `length`, "), "{message}");
        }
    }

    #[test]
    fn a_short_list_keeps_its_order() {
        let message = unknown_variable("lenght", ["steps", "length"].into_iter()).to_string();
        assert!(message.ends_with("choose from `steps`, `length`"), "{message}");
    }
}
