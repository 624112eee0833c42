//! What the benchmarks share: timing whole processes, and printing Markdown tables.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod peers;

use p2vlmc_recorder::{Recorder, Shown, Workload};
use p2vlmc_traces::{InputList, Limits};
use std::process::{Command, Stdio};
use std::time::Instant;

/// What a process, with its children, used.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    /// Of the largest process.
    pub megabytes: f64,
}

impl Usage {
    /// Of one process after another.
    pub fn then(self, next: Self) -> Self {
        Self {
            wall: self.wall + next.wall,
            cpu: self.cpu + next.cpu,
            megabytes: self.megabytes.max(next.megabytes),
        }
    }
}

/// The fastest of some tries, since noise only ever adds.
pub fn best_of(tries: usize, mut measure: impl FnMut() -> Usage) -> Usage {
    (0..tries).map(|_| measure()).min_by(|a, b| a.wall.total_cmp(&b.wall)).unwrap()
}

/// This thread's least CPU time of some tries.
pub fn seconds(tries: usize, mut work: impl FnMut()) -> f64 {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only fills in `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let timed = |_| {
        let start = now();
        work();
        now() - start
    };
    (0..tries).map(timed).fold(f64::INFINITY, f64::min)
}

/// Runs a command, which must not end in an error.
pub fn usage(command: &mut Command) -> Usage {
    // A child that shares our memory until it starts would inherit our peak, so `time` starts it.
    let mut timed = Command::new("time");
    timed.args(["--quiet", "--format=%M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    let (since, cpu_before) = (Instant::now(), children_cpu());
    let output = timed.stdout(Stdio::null()).output().expect("GNU time is installed");
    let (wall, stderr) = (since.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    assert!(matches!(output.status.code(), Some(0 | 3)), "{command:?}: {stderr}");
    let kilobytes: f64 = stderr.lines().last().unwrap().parse().unwrap();
    Usage { wall, cpu: children_cpu() - cpu_before, megabytes: kilobytes / 1024.0 }
}

/// The mean CPU time of a run in a worker with probes, with the making of its input.
pub fn traced_nanoseconds(workload: &Workload, runs: u64) -> f64 {
    let cpu = |runs| {
        let before = children_cpu();
        let recorder = Recorder::start(workload, Limits::DEFAULT, Shown::Nothing).unwrap();
        recorder.job().record(&InputList::Seeded { seed: 1, runs: 0..runs }, 0).unwrap();
        drop(recorder);
        children_cpu() - before
    };
    let least = |runs| (0..7).map(|_| cpu(runs)).fold(f64::INFINITY, f64::min);
    1e9 * (least(runs) - least(0)) / runs as f64
}

/// Of the children that have ended.
pub fn children_cpu() -> f64 {
    cpu_of(libc::RUSAGE_CHILDREN)
}

pub fn own_cpu() -> f64 {
    cpu_of(libc::RUSAGE_SELF)
}

fn cpu_of(whom: i32) -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(whom, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// Starts a table whose columns are given between bars.
pub fn table(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

/// The words after `--` on cargo's command line.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect()
}

/// Runs the parts that the arguments name, or all of them.
pub fn run_parts(parts: &[(&str, fn())]) {
    let wanted = arguments();
    parts
        .iter()
        .filter(|part| wanted.is_empty() || wanted.iter().any(|name| name == part.0))
        .for_each(|part| part.1());
}
