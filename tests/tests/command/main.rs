//! The command on tiny crates: cargo's ways, faults, corpora and bad files.
