//! Counts the same runs with callgrind, as an outside judge.

use crate::{Fixture, Output};
use std::path::Path;
use std::process::Command;

/// The function that `measure` calls.
const MEASURED: &str = "p2vlmc::count::window::measure::measured_work";

/// The instructions inside `measure` in one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instructions {
    /// In the executable's own code.
    pub own: u64,
    /// In all code.
    pub all: u64,
}

/// Callgrind on the first runs of seed 1. `test` is a workload's test function, in a build with no probes.
pub fn command(
    fixture: &Fixture,
    (executable, test): (&Path, &str),
    runs: u64,
    flags: &str,
) -> Command {
    let words = format!(
        "--tool=callgrind --callgrind-out-file=callgrind.out --toggle-collect={MEASURED} {flags}"
    );
    let mut command = fixture.command("valgrind", &words);
    command.arg(executable).args(["--exact", test]).env("P2VLMC_ONE_RUN", format!("1:0..{runs}"));
    // Callgrind counts each byte of a `rep movsb` as an instruction.
    let never = "threshold=0x7fffffffffff";
    command.env(
        "GLIBC_TUNABLES",
        format!("glibc.cpu.x86_rep_movsb_{never}:glibc.cpu.x86_rep_stosb_{never}"),
    );
    command.env("LD_BIND_NOW", "1");
    command
}

/// What callgrind counts in each of those runs.
pub fn count(fixture: &Fixture, workload: (&Path, &str), runs: u64) -> Vec<Instructions> {
    let flags =
        format!("--dump-after={MEASURED} --compress-strings=no --compress-pos=no --skip-plt=no");
    Output::of(&mut command(fixture, workload, runs, &flags)).success();
    let of_run = |run: u64| {
        let text =
            std::fs::read_to_string(fixture.path(&format!("callgrind.out.{}", run + 1))).unwrap();
        let (mut lines, mut is_own, mut sums) = (text.lines(), false, Instructions::default());
        let mut calls_stub = false;
        while let Some(line) = lines.next() {
            if let Some(object) = line.strip_prefix("ob=") {
                is_own = Path::new(object).file_name() == workload.0.file_name();
            } else if let Some(object) = line.strip_prefix("cob=") {
                calls_stub = object == "???";
            } else if let Some(calls) = line.strip_prefix("calls=") {
                // Callgrind knows no file for a linker's stub, which is one jump. libc has some too.
                if std::mem::take(&mut calls_stub) && is_own {
                    sums.own += calls.split(' ').next().unwrap().parse::<u64>().unwrap();
                }
                // The next line has the callee's cost, which is listed again under its own name.
                lines.next();
            } else if line.starts_with(|first: char| first.is_ascii_digit()) {
                let cost: u64 = line.split(' ').nth(1).map_or(0, |cost| cost.parse().unwrap());
                (sums.own, sums.all) = (sums.own + cost * u64::from(is_own), sums.all + cost);
            }
        }
        sums
    };
    (0..runs).map(of_run).collect()
}
