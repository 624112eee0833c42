//! The command line.

use crate::commands::{automata, net};
use crate::shard::Shard;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use p2vlmc_learner::{Options, Pruning, Scheme};
use p2vlmc_traces::Limits;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The most runs in a sample. The learner counts them in 32 bits.
const MAX_RUNS: u64 = 4_000_000_000;
pub const DEFAULT_SEED: u64 = 1;
pub const DEFAULT_LIMITS: Limits =
    Limits { max_steps: 100_000_000, timeout: Duration::from_secs(10) };

/// Learns the distribution of a Rust function's cost over the inputs that you expect
#[derive(Parser)]
#[command(name = "cargo-p2vlmc", bin_name = "cargo p2vlmc", version)]
#[command(styles = clap_cargo::style::CLAP_STYLING)]
#[command(after_help = "Exit status: 0 done, 1 error, 2 wrong usage, 3 a finding.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Name the workloads
    List,
    /// Record runs
    Sample(Sample),
    /// Write a folder from which workloads run without cargo, as on a cluster's nodes
    Build(Build),
    /// Join the shards of a sample
    Merge(Merge),
    /// Take others' traces: a run on each line, symbols split by spaces or commas
    Import(Import),
    /// Learn a model from the recorded runs
    Fit(Fit),
    /// Set the model's exact distribution beside that of runs which it never saw
    Compare(Compare),
    /// Sample, fit and compare in turn
    Run(Run),
    /// Show a cost's distribution under the model
    Dist(Dist),
    /// Show where the steps go, and what the slowest runs do differently
    Hotspots(Hotspots),
    /// Do one run again, with its output and its path
    Replay(Replay),
    /// Sample the current code, and save a baseline or judge the code against one
    Diff(Diff),
    /// Write everything about the samples and their models as one HTML page
    Report(Report),
    /// Write the model for other tools
    Export(Export),
    /// Write a row for each run, with the properties that tell early how it ends
    Properties(Properties),
    /// Learn a Bayesian network from a table of runs, query it, or watch a live run
    #[command(subcommand)]
    Net(net::Command),
    /// Check stochastic timed automata in UPPAAL's format, or sample their runs
    #[command(subcommand)]
    Automata(automata::Command),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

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
pub struct Sample {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    #[command(flatten)]
    pub sampling: Sampling,
    /// Record only the Ith of N equal shares of the runs, for `merge`. Shards count from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct Build {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// The folder to write
    #[arg(short, long, value_name = "FOLDER")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Merge {
    /// The `--dir` of each shard
    #[arg(required = true, value_name = "FOLDER")]
    pub folders: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Sampling {
    /// How many runs [default: until the distribution of steps settles]
    #[arg(long, value_name = "N", value_parser = runs())]
    pub runs: Option<u64>,
    /// Without --runs, stop once this many locations are recorded
    #[arg(
        long,
        value_name = "LOCATIONS",
        default_value_t = 1_000_000_000,
        conflicts_with = "runs"
    )]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    pub budget: u64,
    /// With a run's number, fixes its input
    #[arg(long, default_value_t = DEFAULT_SEED)]
    pub seed: u64,
    #[command(flatten)]
    pub limits: RunLimits,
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

#[derive(Args)]
pub struct Properties {
    /// A workload's function name, or its path [default: the only one]
    pub name: Option<String>,
    /// The table. Its columns' definitions go beside it, in FILE.properties.json
    #[arg(short, long, value_name = "FILE.csv")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Import {
    /// What to call these runs
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: String,
    /// The text file that holds them
    pub file: PathBuf,
}

#[derive(Args)]
pub struct Fit {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    #[command(flatten)]
    pub learning: Learning,
}

#[derive(Args)]
pub struct Learning {
    /// Prune by the paper's rule at this level; 1 keeps every difference
    #[arg(long, value_name = "A", conflicts_with = "cutoff", value_parser = alpha)]
    alpha: Option<f64>,
    /// Prune by the paper's rule at this threshold, in nats
    #[arg(long, value_name = "K", value_parser = not_negative)]
    cutoff: Option<f64>,
    /// Keep only contexts that occur this often
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    min_count: Option<u64>,
    /// Keep only contexts up to this length
    #[arg(long, value_name = "D", value_parser = value_parser!(u32).range(1..))]
    max_order: Option<u32>,
    /// What a location is [default: chosen, or unwound with --alpha or --cutoff]
    #[arg(long, value_name = "SCHEME", value_parser = scheme())]
    locations: Option<Scheme>,
}

impl Learning {
    pub fn options(&self) -> Options {
        Options {
            pruning: self.alpha.map(Pruning::Alpha).or(self.cutoff.map(Pruning::Cutoff)),
            min_count: self.min_count,
            max_order: self.max_order,
            scheme: self.locations,
        }
    }
}

#[derive(Args)]
pub struct Compare {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    pub cost: String,
    /// How many fresh runs [default: as many as the sample has]
    #[arg(long, value_name = "N", value_parser = runs(), conflicts_with = "truth")]
    pub runs: Option<u64>,
    /// The seed of the fresh runs, which differ from the sample's in any case [default: the sample's]
    #[arg(long, conflicts_with = "truth")]
    pub seed: Option<u64>,
    /// Take this stored sample as the truth, instead of fresh runs
    #[arg(long, value_name = "NAME")]
    pub truth: Option<String>,
}

#[derive(Args)]
pub struct Run {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// The cost to compare: `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    pub cost: String,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub learning: Learning,
}

#[derive(Args)]
pub struct Dist {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    pub cost: String,
    /// Also give the probability that the cost exceeds this
    #[arg(long, value_name = "X", value_parser = not_negative)]
    pub above: Option<f64>,
    /// Show how the cost grows with a value given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    pub by: Option<String>,
}

#[derive(Args)]
pub struct Hotspots {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// Rank the lines by the extra steps of the runs above this quantile, such as 0.99
    #[arg(long, value_name = "Q", value_parser = quantile)]
    pub tail: Option<f64>,
    /// Count steps per unit of a size given to `observe!`
    #[arg(long, value_name = "OBSERVED")]
    pub per: Option<String>,
}

#[derive(Args)]
pub struct Replay {
    /// A workload's function name, or its path
    pub name: String,
    /// The run's number, from 0
    #[arg(long, value_name = "I")]
    pub run: u64,
    /// Take the input from this seed, as for a run that `diff` names [default: the sample's]
    #[arg(long)]
    pub seed: Option<u64>,
    /// Print the whole path, however long
    #[arg(long)]
    pub full: bool,
    /// Start the run under gdb or lldb instead; `--profile dev` gives it debug information
    #[arg(long, value_name = "PROGRAM", num_args = 0..=1, default_missing_value = "rust-gdb")]
    pub debugger: Option<String>,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("baseline").required(true))]
pub struct Diff {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// Write a baseline
    #[arg(long, value_name = "FILE", group = "baseline")]
    pub save: Option<PathBuf>,
    /// Judge the code against a baseline, with its seed, runs and limits
    #[arg(long, value_name = "FILE", group = "baseline")]
    #[arg(conflicts_with_all = ["runs", "seed", "max_steps", "timeout"])]
    pub against: Option<PathBuf>,
    /// How much a cost's mean or tail may grow
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = not_negative, conflicts_with = "save")]
    pub tolerance: f64,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with_all = ["save", "json"])]
    pub markdown: bool,
    /// How many runs a new baseline has
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = runs())]
    pub runs: u64,
    /// The seed of a new baseline
    #[arg(long, default_value_t = DEFAULT_SEED)]
    pub seed: u64,
    #[command(flatten)]
    pub limits: RunLimits,
}

#[derive(Args)]
pub struct Report {
    /// A workload's function name, or its path [default: all]
    pub name: Option<String>,
    /// The file to write [default: report.html in the folder of results]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Show the forecasts of this network, from `properties` and `net learn` [default: a quick one]
    #[arg(long, value_name = "NET.json")]
    pub network: Option<PathBuf>,
    /// Open it in a browser
    #[arg(long)]
    pub open: bool,
}

#[derive(Args)]
pub struct Export {
    /// A workload's function name, or its path
    pub name: String,
    /// What to write
    #[arg(long)]
    pub format: Format,
    /// `steps`, or a name given to `cost!`
    #[arg(long, default_value = "steps")]
    pub cost: String,
    /// The file to write [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The contexts with their counts, and the control-flow graph
    Json,
    /// The Markov chain, for Graphviz
    Dot,
    /// The control-flow graph with its probabilities, for Graphviz
    Cfg,
    /// The Markov chain, for Storm
    Drn,
    /// The Markov chain in the PRISM language
    Prism,
}

fn runs() -> impl TypedValueParser<Value = u64> {
    value_parser!(u64).range(1..=MAX_RUNS)
}

fn scheme() -> impl TypedValueParser<Value = Scheme> {
    const SCHEMES: [Scheme; 3] = [Scheme::Unwound, Scheme::Folded, Scheme::Stepwise];
    PossibleValuesParser::new(SCHEMES.map(Scheme::name)).try_map(|name| {
        SCHEMES.into_iter().find(|scheme| scheme.name() == name).ok_or("no such scheme")
    })
}

fn number(text: &str, is_valid: fn(f64) -> bool, expected: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|&number: &f64| number.is_finite() && is_valid(number));
    number.ok_or_else(|| format!("expected {expected}"))
}

fn alpha(text: &str) -> Result<f64, String> {
    number(text, |alpha| alpha > 0.0 && alpha <= 1.0, "a number above 0 and at most 1")
}

fn not_negative(text: &str) -> Result<f64, String> {
    number(text, |value| value >= 0.0, "a number that is not negative")
}

fn quantile(text: &str) -> Result<f64, String> {
    number(text, |level| level > 0.0 && level < 1.0, "a number between 0 and 1, such as 0.99")
}

fn seconds(text: &str) -> Result<f64, String> {
    number(text, |seconds| seconds > 0.0 && seconds < 1e9, "a positive number of seconds")
}
