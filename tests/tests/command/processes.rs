//! However a run or the command ends, no process is left behind.

use crate::{sample_file, unruly};
use p2vlmc_tests::{Fixture, Output};
use std::io::Read;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

/// Each run of `leaves_children` connects here, and shares the connection with its child.
fn watcher(fixture: &Fixture) -> UnixListener {
    let listener = UnixListener::bind(fixture.path("watcher")).unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

fn leave_children(fixture: &Fixture, then: &str, flags: &str) -> Command {
    let mut command = fixture.p2vlmc(&format!("sample leaves_children {flags}"));
    command.env("WATCHER", fixture.path("watcher")).env("THEN", then);
    command
}

fn connections(watcher: &UnixListener) -> Vec<UnixStream> {
    watcher.incoming().map_while(Result::ok).collect()
}

#[track_caller]
fn assert_all_end(connections: Vec<UnixStream>) {
    assert!(!connections.is_empty());
    for mut connection in connections {
        connection.set_nonblocking(false).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(connection.read(&mut [0]).ok(), Some(0), "a process is still alive");
    }
}

#[test]
fn a_workloads_children_end_with_the_sampling() {
    let fixture = unruly();
    let watcher = watcher(&fixture);
    for (then, outcome) in [("return", "returned"), ("abort", "crashed"), ("loop", "over_limit")] {
        let mut command = leave_children(&fixture, then, "--runs 3 --max-steps 9 --json");
        assert_eq!(Output::of(&mut command).success().json()["outcomes"][outcome], 3);
        assert_all_end(connections(&watcher));
    }
}

#[test]
fn a_signal_leaves_the_earlier_sample_and_no_process() {
    let fixture = unruly();
    let watcher = watcher(&fixture);
    Output::of(&mut leave_children(&fixture, "return", "--runs 2")).success();
    assert_all_end(connections(&watcher));
    let earlier = sample_file(&fixture);

    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        for then in ["hang", "loop"] {
            let flags = "--runs 1 --timeout 999 --max-steps 999999999999";
            let mut command = leave_children(&fixture, then, flags);
            // SAFETY: a plain system call. Tests in the background start with Ctrl-C ignored.
            unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
            let mut child = command.stderr(Stdio::null()).spawn().unwrap();
            let running = loop {
                assert_eq!(child.try_wait().unwrap(), None);
                std::thread::sleep(Duration::from_millis(50));
                if let Ok((connection, _)) = watcher.accept() {
                    break connection;
                }
            };
            // SAFETY: a plain system call, to a child that has not been waited for.
            unsafe { libc::kill(child.id() as i32, signal) };
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            assert_all_end(vec![running]);
            assert!(sample_file(&fixture) == earlier);
        }
    }
    Output::of(&mut leave_children(&fixture, "return", "--runs 2")).success();
    assert_eq!(std::fs::read_dir(crate::results(&fixture)).unwrap().count(), 1);
}

#[test]
fn a_crash_is_noticed_though_a_forked_child_lives_on() {
    assert_eq!(unruly().json("sample forks_and_aborts --runs 3")["outcomes"]["crashed"], 3);
}

#[test]
fn a_workloads_child_is_not_a_worker() {
    assert_eq!(unruly().json("sample runs_itself --runs 3")["outcomes"]["returned"], 3);
}
