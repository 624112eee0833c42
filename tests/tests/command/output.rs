//! The standard streams, of the workload and of the command.

use crate::unruly;
use p2vlmc_tests::Output;
use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr::null_mut;

#[test]
fn gigabytes_of_output_go_nowhere() {
    let output = unruly().run("sample floods --runs 32 --json").success();
    assert_eq!(output.json()["outcomes"]["returned"], 32);
    assert!(!output.stderr.contains("{{"));
}

#[test]
fn a_workload_reads_nothing_from_stdin() {
    let fixture = unruly();
    fixture.write("typed", "some input");
    let mut command = fixture.p2vlmc("sample reads_stdin --runs 10 --json");
    let output = Output::of(command.stdin(File::open(fixture.path("typed")).unwrap()));
    assert_eq!(output.success().json()["steps"], 10);
}

#[test]
fn a_workload_may_close_its_streams() {
    assert_eq!(unruly().json("sample closes_streams --runs 10")["outcomes"]["returned"], 10);
}

#[test]
fn each_kind_of_ending_has_its_exit_status() {
    let fixture = unruly();
    for usage in ["sample --runs 0", "sample --timeout 0", "sample --runs 5 --budget 5", "list -j0"]
    {
        assert_eq!(fixture.run(usage).exits(2).stdout, "");
    }
    assert_eq!(fixture.run("sample nonesuch --json").exits(1).stdout, "");
    assert_eq!(fixture.json("run uniform --runs 1000")["consistent"], true);
    fixture.run("sample constant --runs 1000").success();
    let finding = fixture.run("compare uniform --truth constant --json").exits(3);
    assert_eq!(finding.json()["consistent"], false);
}

#[test]
fn progress_shows_only_on_a_terminal() {
    let fixture = unruly();
    let words = "sample always_hangs --runs 1 --timeout 1";
    assert!(!fixture.run(words).success().stderr.contains("Sampling"));

    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the call fills in two new descriptors, which are then ours alone.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let mut command = fixture.p2vlmc(words);
    command.env("TERM", "xterm").env_remove("NO_COLOR").stdout(Stdio::null()).stderr(terminal);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Reading fails, rather than ends, when the other side closes.
    let _ = screen.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("0/1 runs: always_hangs"), "{shown}");
}
