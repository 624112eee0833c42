//! Why there is no forecast.

const AGAIN: &str = "run `cargo p2vlmc sample`, `properties` and `net learn` again";

/// Why there is no forecast.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A function that the training runs reached is not the same.
    #[error(
        "the network was learnt from other code: `{0}` has changed, or is not traced here; {AGAIN}"
    )]
    Changed(String),
    /// The run has entered a traced function that is new, or started in one that training never did.
    #[error("the network was learnt from other code: none of its runs entered `{0}`; {AGAIN}")]
    New(String),
    /// The network is not of a table from `cargo p2vlmc properties`.
    #[error(
        "the network does not say what its variables measure; learn it, as JSON, from a table of \
         `cargo p2vlmc properties` that has its `.properties.json` file beside it"
    )]
    NoDefinitions,
    /// The definitions are of a later release.
    #[error(
        "the network's properties are of version {0}, which this release cannot read; update p2vlmc"
    )]
    Version(u64),
    /// The definitions cannot be read.
    #[error("the definitions of the network's properties are damaged ({0}); {AGAIN}")]
    Damaged(String),
    /// The network has no cost of this name, but has these.
    #[error("the network has no cost `{0}`; choose from {1}")]
    UnknownCost(String, String),
    /// The network's file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(std::path::PathBuf, std::io::Error),
    /// The network is damaged, or has no prior and rules out what the run has done.
    #[error(transparent)]
    Network(#[from] p2vlmc_monitor::Error),
    /// The stored runs are damaged.
    #[cfg(feature = "store")]
    #[error("the sample {0}")]
    Sample(#[from] p2vlmc_traces::FormatError),
}
