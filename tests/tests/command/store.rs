//! The folder of results: missing and damaged files, a full disk, and commands that meet there.

use crate::{results, sample_file, unruly};
use p2vlmc_tests::{Fixture, Output};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

fn sampled() -> Fixture {
    let fixture = unruly();
    fixture.run("sample uniform --runs 500").success();
    fixture
}

#[test]
fn what_is_missing_is_named_with_the_command_that_makes_it() {
    unruly().run("fit").fails_saying(&["no sample", "`cargo p2vlmc sample --"]);
    let fixture = sampled();
    fixture.run("compare").fails_saying(&["no model", "`cargo p2vlmc fit uniform --"]);
    fixture.run("fit constant").fails_saying(&["`cargo p2vlmc sample constant --", "`uniform`"]);
    fixture.run("sample uniformly").fails_saying(&["no workload `uniformly`", "`uniform`"]);
    fixture.run("compare --cost swaps").fails_saying(&["`swaps`", "choose from `steps`"]);
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let fixture = sampled();
    fixture.run("fit").success();
    for (file, advice) in [("model", "p2vlmc fit"), ("sample", "p2vlmc sample")] {
        let path = results(&fixture).join(file);
        let whole = fs::read(&path).unwrap();
        let later_release = format!("p2vlmc {file} 999\n");
        for (bytes, problem) in [
            (&whole[..whole.len() / 2], "truncated"),
            (&[], "truncated"),
            (b"notes", "is not a p2vlmc"),
            (later_release.as_bytes(), "format version 999"),
        ] {
            fs::write(&path, bytes).unwrap();
            fixture.run("compare").fails_saying(&[&format!("uniform/{file} "), problem, advice]);
            assert_eq!(fs::read(&path).unwrap(), bytes);
        }
    }
}

#[test]
fn a_model_of_an_earlier_sample_is_stale() {
    let fixture = sampled();
    fixture.run("fit").success();
    fixture.run("sample uniform --runs 600").success();
    fixture.run("compare").fails_saying(&["stale", "`cargo p2vlmc fit uniform --"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_the_earlier_sample() {
    let fixture = sampled();
    let earlier = sample_file(&fixture);
    // The first fills the disk at the end, and the second while runs are being recorded.
    for runs in [10, 500_000] {
        std::os::unix::fs::symlink("/dev/full", results(&fixture).join("sample.partial")).unwrap();
        let output = fixture.run(&format!("sample uniform --runs {runs}"));
        output.fails_saying(&["cannot write", "uniform/sample: No space left"]);
        assert!(sample_file(&fixture) == earlier);
        assert!(!results(&fixture).join("sample.partial").exists());
    }
}

#[test]
fn a_limit_on_file_size_leaves_the_earlier_model() {
    let fixture = sampled();
    fixture.run("fit").success();
    let earlier = fs::read(results(&fixture).join("model")).unwrap();
    let mut command = fixture.p2vlmc("fit --alpha 1");
    let limit = libc::rlimit { rlim_cur: 10, rlim_max: 10 };
    // SAFETY: a plain system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    Output::of(&mut command).fails_saying(&["cannot write", "File too large"]);
    assert!(fs::read(results(&fixture).join("model")).unwrap() == earlier);
}

#[test]
fn two_commands_take_turns() {
    let fixture = sampled();
    let earlier = sample_file(&fixture);
    let lock = File::open(fixture.path("results/.lock")).unwrap();
    lock.lock().unwrap();
    let waiting = [700, 800].map(|runs| {
        let mut command = fixture.p2vlmc(&format!("run uniform --runs {runs} --json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut messages = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(messages.any(|line| line.unwrap().contains("waiting for another command")));
        (runs, child)
    });
    assert!(sample_file(&fixture) == earlier);
    drop(lock);
    for (runs, child) in waiting {
        let output = Output::from(child.wait_with_output().unwrap());
        assert_eq!(output.success().json()["model_runs"], runs);
    }
    fixture.run("compare").success();
}
