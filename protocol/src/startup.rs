//! The environment variables that give a workload's test function something to do.
//!
//! With none of them set, as under a plain `cargo test`, the function returns at once.

use std::ffi::OsString;
use std::path::PathBuf;

/// The command and the library must be of one release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Tells apart checkouts that have one version, but cannot talk to each other.
const REVISION: &str = concat!(env!("CARGO_PKG_VERSION"), "+protocol.3");

/// Holds the [`Descriptors`], and makes the process a worker.
pub const WORKER_VARIABLE: &str = "P2VLMC_WORKER";
/// Holds `SEED:RUN`, `SEED:FIRST..END` or `SEED:RUN:FILE`, and makes the process do those runs
/// unrecorded, as under a debugger or a profiler.
pub const ONE_RUN_VARIABLE: &str = "P2VLMC_ONE_RUN";
/// Holds a number that is mixed into the keys of std's `HashMap`, to see what its order changes.
pub const SALT_VARIABLE: &str = "P2VLMC_SALT";
/// Holds a folder, into which the process writes its [`Description`], in a file of its own.
pub const DESCRIBE_VARIABLE: &str = "P2VLMC_DESCRIBE";

/// How a test executable was started, so that workers can be started as cargo would start them.
#[derive(Clone, Debug)]
pub struct Description {
    /// Its path.
    pub executable: PathBuf,
    /// All its environment variables.
    pub environment: Vec<(OsString, OsString)>,
}

/// The file descriptors that a worker inherits.
#[derive(Clone, Copy, Debug)]
pub struct Descriptors {
    /// A socket for the messages.
    pub control: i32,
    /// A pipe that closes when the recorder ends.
    pub lifeline: i32,
    /// The file behind the [`SharedMemory`](crate::SharedMemory).
    pub memory: i32,
    /// Where the workload's standard output goes.
    pub stdout: i32,
    /// Where the workload's standard error goes.
    pub stderr: i32,
}

impl Descriptors {
    /// All of them, in the order of the setting.
    pub fn to_array(self) -> [i32; 5] {
        [self.control, self.lifeline, self.memory, self.stdout, self.stderr]
    }

    /// The value for [`WORKER_VARIABLE`]. In every release, it starts with the version.
    pub fn to_setting(self) -> String {
        format!("{REVISION} {}", self.to_array().map(|fd| fd.to_string()).join(" "))
    }

    /// Reads the value of [`WORKER_VARIABLE`].
    pub fn parse(setting: &str) -> Result<Self, String> {
        let (version, numbers) = setting.split_once(' ').unwrap_or((setting, ""));
        let numbers: Vec<i32> = numbers.split(' ').flat_map(str::parse).collect();
        match numbers[..] {
            [control, lifeline, memory, stdout, stderr] if version == REVISION => {
                Ok(Self { control, lifeline, memory, stdout, stderr })
            }
            _ => Err(format!(
                "the library p2vlmc is version {REVISION}, but cargo-p2vlmc is version {version}; \
                 install the command, or depend on the library, at the other's version"
            )),
        }
    }
}
