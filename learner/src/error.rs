//! What can go wrong, with what to change.

/// Why a model cannot be learnt or solved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The stored runs cannot be decoded.
    #[error("the sample {0}; sample again")]
    Sample(#[from] p2vlmc_traces::FormatError),
    /// A run's cost does not fit in 64 bits.
    #[error("a run's total for the cost `{0}` is over 2^64; count it in a larger unit")]
    Overflow(String),
    /// The scheme gives too many locations.
    #[error("it has over {0} locations; use `--locations folded`, or fit with no flags")]
    TooManyLocations(usize),
    /// The distinct runs are too long to hold.
    #[error("its distinct runs have over {0} steps; sample fewer runs, or fit with no flags")]
    TooManySteps(usize),
    /// The tree, or its closure, is too large.
    #[error("it has over {0} contexts; prune it more, set `--max-order`, or fit with no flags")]
    TooManyContexts(usize),
    /// The exact distribution needs too much time or memory.
    #[error("its distribution is too wide to compute exactly; fit with no flags")]
    TooWide,
    /// Some histories lead to no ending.
    #[error("it has a loop that never ends; prune it less, or fit with no flags")]
    NeverEnds,
}

impl Error {
    /// The cause alone, without the advice.
    pub(crate) fn cause(&self) -> String {
        let message = self.to_string();
        message.split(';').next().unwrap_or_default().to_owned()
    }
}
