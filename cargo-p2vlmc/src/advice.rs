//! Commands that we print for the user to run.
//!
//! Each ends with the flags that chose this command's project, build and folder of results. Without
//! them, it would work on something else.

use std::sync::OnceLock;

static FLAGS: OnceLock<Vec<String>> = OnceLock::new();

/// Sets the flags that every printed command carries.
pub fn carry(flags: Vec<String>) {
    FLAGS.get_or_init(|| flags);
}

/// `cargo p2vlmc` with these words and the user's flags, quoted for a shell.
pub fn command(words: &[&str]) -> String {
    let carried = FLAGS.get().into_iter().flatten().map(String::as_str);
    format!("cargo p2vlmc {}", shell_words::join(words.iter().copied().chain(carried)))
}
