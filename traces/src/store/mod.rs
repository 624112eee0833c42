//! Compressed runs, and the files that hold them.

mod chunk;
mod codec;
mod counted;
mod events;
mod format;
mod import;
mod run;
mod sample;
pub mod version1;

pub use chunk::{Chunk, ChunkWriter};
pub use codec::GRAM;
pub use counted::{Counted, Frame, Packed, Row, Share, StackSample, Stacks};
pub use events::{Events, Part, Values};
pub use format::{Format, FormatError};
pub use import::{ImportError, ImportFormat, Imported, SymbolSeparator, import, import_as};
pub use run::{Measurements, Run, Strand};
pub use sample::{
    Corpus, CorpusFile, Ending, Inputs, Limits, Origin, Sample, SampleWriter, Summary, Tally,
};

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases) }
}
