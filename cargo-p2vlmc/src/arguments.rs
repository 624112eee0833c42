//! The flags and the kinds of value that several commands take.

use clap::builder::TypedValueParser;
use clap::{Args, value_parser};
use p2vlmc_traces::Limits;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The most runs in a sample. The learner counts them in 32 bits.
const MAX_RUNS: u64 = 4_000_000_000;
pub const DEFAULT_SEED: u64 = 1;
pub const DEFAULT_LIMITS: Limits =
    Limits { max_steps: 100_000_000, timeout: Duration::from_secs(10) };

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Print one JSON object per line, and nothing else, on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Where results are kept [default: p2vlmc in cargo's target folder]
    #[arg(long, global = true)]
    pub dir: Option<PathBuf>,
    /// How many threads to use; it never changes a result [default: every core]
    #[arg(short, long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// When to use colour
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        env = "CARGO_TERM_COLOR",
        hide_env_values = true
    )]
    pub color: Option<clap::ColorChoice>,
    #[command(flatten)]
    pub cargo: Cargo,
}

#[derive(Args)]
#[command(next_help_heading = "Cargo's options")]
pub struct Cargo {
    /// The package to use
    #[arg(short, long, global = true, value_name = "NAME")]
    pub package: Vec<String>,
    /// Use every package in the workspace
    #[arg(long, global = true)]
    pub workspace: bool,
    /// Features to turn on, split by spaces or commas
    #[arg(short = 'F', long, global = true)]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long, global = true)]
    pub all_features: bool,
    /// Do not turn on the default features
    #[arg(long, global = true)]
    pub no_default_features: bool,
    /// The path to Cargo.toml
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Use what `build` wrote in this folder, in place of cargo
    #[arg(long, global = true, value_name = "FOLDER")]
    pub built: Option<PathBuf>,
    /// The cargo profile to build with
    #[arg(long, global = true, value_name = "NAME", default_value = "release")]
    pub profile: String,
}

#[derive(Args)]
pub struct RunLimits {
    /// Cut a run off after this many steps
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LIMITS.max_steps)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    max_steps: u64,
    /// Cut a run off after this long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_LIMITS.timeout.as_secs_f64(), value_parser = seconds)]
    timeout: f64,
}

impl RunLimits {
    pub fn get(&self) -> Limits {
        Limits { max_steps: self.max_steps, timeout: Duration::from_secs_f64(self.timeout) }
    }
}

pub fn runs() -> impl TypedValueParser<Value = u64> {
    value_parser!(u64).range(1..=MAX_RUNS)
}

pub fn number(text: &str, is_valid: fn(f64) -> bool, expected: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|&number: &f64| number.is_finite() && is_valid(number));
    number.ok_or_else(|| format!("expected {expected}"))
}

pub fn not_negative(text: &str) -> Result<f64, String> {
    number(text, |value| value >= 0.0, "a number that is not negative")
}

fn seconds(text: &str) -> Result<f64, String> {
    number(text, |seconds| seconds > 0.0 && seconds < 1e9, "a positive number of seconds")
}
