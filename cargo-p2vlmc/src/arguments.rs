//! The flags and the kinds of value that several commands take.

use clap::builder::TypedValueParser;
use clap::{ArgAction, Args, value_parser};
use p2vlmc_recorder::{BuildOptions, Targets};
use p2vlmc_traces::Limits;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The most runs in a sample. The learner counts them in 32 bits.
const MAX_RUNS: u64 = 4_000_000_000;
pub const DEFAULT_SEED: u64 = 1;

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
    /// Leave this package out of --workspace
    #[arg(long, global = true, value_name = "NAME", requires = "workspace")]
    pub exclude: Vec<String>,
    /// Look for workloads in the library only
    #[arg(long, global = true)]
    pub lib: bool,
    /// Look for workloads in this binary only
    #[arg(long, global = true, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Look for workloads in this test target only
    #[arg(long, global = true, value_name = "NAME")]
    pub test: Vec<String>,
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
    /// The cargo profile to build with [default: release]
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build with the release profile, which is the default
    #[arg(short, long, global = true, conflicts_with = "profile")]
    pub release: bool,
    /// Build for this target, which this machine must be able to run
    #[arg(long, global = true, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Cargo's target folder
    #[arg(long, global = true, value_name = "FOLDER")]
    pub target_dir: Option<PathBuf>,
    /// Override a value of cargo's configuration
    #[arg(long, global = true, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// Fail if Cargo.lock would have to change
    #[arg(long, global = true)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long, global = true)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long, global = true)]
    pub frozen: bool,
    /// Print no progress, of cargo's or of ours
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Have cargo say more; twice for still more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Common {
    /// The flags that another command needs, to work on the same project, build and results.
    pub fn carried_flags(&self) -> Vec<String> {
        let Self { dir, cargo, .. } = self;
        let switches = [
            ("--workspace", cargo.workspace),
            ("--lib", cargo.lib),
            ("--all-features", cargo.all_features),
            ("--no-default-features", cargo.no_default_features),
        ];
        let [manifest, target_dir, built, dir] =
            [&cargo.manifest_path, &cargo.target_dir, &cargo.built, dir]
                .map(|path| path.as_ref().map(|path| path.to_string_lossy().into_owned()));
        let valued: [(&str, &[String]); 11] = [
            ("--manifest-path", manifest.as_slice()),
            ("-p", &cargo.package),
            ("--exclude", &cargo.exclude),
            ("--bin", &cargo.bin),
            ("--test", &cargo.test),
            ("--features", &cargo.features),
            ("--profile", cargo.profile.as_slice()),
            ("--target", cargo.target.as_slice()),
            ("--target-dir", target_dir.as_slice()),
            ("--built", built.as_slice()),
            ("--dir", dir.as_slice()),
        ];
        [flags(&switches, &valued), cargo.resolving_flags()].concat()
    }

    pub fn build_options(&self) -> BuildOptions {
        let cargo = &self.cargo;
        let mut common_flags = cargo.resolving_flags();
        common_flags.extend(cargo.quiet.then(|| "--quiet".to_owned()));
        common_flags.extend((0..cargo.verbose).map(|_| "--verbose".to_owned()));
        common_flags.extend(self.color.map(|when| format!("--color={when}")));
        BuildOptions {
            manifest_path: cargo.manifest_path.clone(),
            packages: cargo.package.clone(),
            workspace: cargo.workspace,
            exclude: cargo.exclude.clone(),
            targets: Targets { lib: cargo.lib, bins: cargo.bin.clone(), tests: cargo.test.clone() },
            features: cargo.features.clone(),
            all_features: cargo.all_features,
            no_default_features: cargo.no_default_features,
            profile: cargo.profile.clone(),
            target: cargo.target.clone(),
            target_dir: cargo.target_dir.clone(),
            common_flags,
        }
    }
}

impl Cargo {
    /// Those that say where cargo finds its settings and its crates.
    fn resolving_flags(&self) -> Vec<String> {
        let switches =
            [("--locked", self.locked), ("--offline", self.offline), ("--frozen", self.frozen)];
        flags(&switches, &[("--config", &self.config)])
    }
}

/// The words for the switches that are on, and for each value of the other flags.
fn flags(switches: &[(&str, bool)], valued: &[(&str, &[String])]) -> Vec<String> {
    let on = switches.iter().filter(|switch| switch.1).map(|switch| switch.0);
    let given = valued
        .iter()
        .flat_map(|&(flag, values)| values.iter().flat_map(move |value| [flag, value]));
    on.chain(given).map(str::to_owned).collect()
}

#[derive(Args)]
pub struct RunLimits {
    /// Cut a run off after this many steps
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.max_steps)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    max_steps: u64,
    /// Cut a run off after this long
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::DEFAULT.timeout.as_secs_f64(), value_parser = seconds)]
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

pub fn quantile(text: &str) -> Result<f64, String> {
    number(text, |level| level > 0.0 && level < 1.0, "a number between 0 and 1, such as 0.99")
}

pub fn not_negative(text: &str) -> Result<f64, String> {
    number(text, |value| value >= 0.0, "a number that is not negative")
}

pub fn seconds(text: &str) -> Result<f64, String> {
    number(text, |seconds| seconds > 0.0 && seconds < 1e9, "a positive number of seconds")
}
