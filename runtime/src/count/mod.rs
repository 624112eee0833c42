//! The worker of the build with no probes, which counts runs or times them.
//!
//! [`p2vlmc_protocol::counting`] says how it talks to the recorder. Timing works on any Unix, and
//! `translated` has what only x86-64 Linux can do.

mod timing;
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64"))]
mod translated;
mod window;

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64")))]
mod translated {
    use super::*;

    pub fn prepare(_: &OwnedFd) -> io::Result<p2vlmc_protocol::counting::Places> {
        Err(io::Error::other("the counter works on x86-64 Linux only"))
    }

    pub fn count_runs(_: &Child) {}

    pub mod platform {
        pub fn target() -> String {
            format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
        }

        pub fn libraries() -> String {
            String::new()
        }
    }

    pub fn own_slot() -> Option<&'static p2vlmc_protocol::counting::Slot> {
        None
    }
}

pub use window::{measure, untraced, whole_call};

use crate::harness::{self, Link, Workload, hash_keys, panics, system};
use p2vlmc_protocol::counting::{Answer, BOARD, Board, Call, Errand, Hello};
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// What the process that does an errand works with.
struct Child {
    workload: &'static Workload,
    link: &'static Link,
    board: &'static Board,
    errand: Errand,
}

static CHILD: OnceLock<Child> = OnceLock::new();

// SAFETY: these are the signatures of POSIX.
unsafe extern "C" {
    fn fork() -> c_int;
    safe fn waitpid(child: c_int, status: &mut c_int, options: c_int) -> c_int;
}

/// Forks a child for each errand, until the recorder has gone.
pub fn work(workload: &'static Workload, link: &'static Link, file: OwnedFd) -> io::Result<()> {
    // SAFETY: the recorder has made the file long enough, zeros are a board, and it is never unmapped.
    let board =
        unsafe { &*system::map_shared(&file, BOARD, system::Mapping::DATA)?.cast::<Board>() };
    let places = translated::prepare(&file);
    let hello = Hello {
        file: workload.file.to_owned(),
        files: workload.files.map(str::to_owned),
        hash: workload.hash,
        library_folder: env!("CARGO_MANIFEST_DIR").to_owned(),
        target: translated::platform::target(),
        libraries: translated::platform::libraries(),
        obstacle: places.as_ref().err().map(io::Error::to_string).unwrap_or_default(),
        places: places.ok(),
    };
    p2vlmc_protocol::send(&link.control, &hello)?;
    panics::watch(link, false);
    // Nothing in this loop allocates, so every child starts with the same heap.
    loop {
        let mut answer = [0];
        (&link.control).read_exact(&mut answer)?;
        if answer != [Answer::Fork as u8] {
            continue;
        }
        // SAFETY: our other threads are waiting for ever, and hold no lock that the child could need.
        let child = unsafe { fork() };
        if child == 0 {
            board.child.store(std::process::id().into(), Relaxed);
            let errand = p2vlmc_protocol::receive(&link.control)?;
            do_errand(CHILD.get_or_init(|| Child { workload, link, board, errand }));
        }
        let mut status = 0;
        if child < 0 || waitpid(child, &mut status, 0) < 0 {
            return Err(io::Error::last_os_error());
        }
        Call::Ended(status).send(&link.control)?;
    }
}

fn do_errand(child: &'static Child) -> ! {
    harness::watch_for_forks();
    // A new thread gets as much stack as `RUST_MIN_STACK` asks for, and a heap of its own.
    let runs = std::thread::spawn(move || {
        hash_keys::find();
        window::own_runs(child);
        if child.errand.timings > 0 {
            timing::time_runs(child)
        } else {
            translated::count_runs(child)
        }
        system::exit_at_once(0)
    });
    let _ = runs.join();
    system::exit_at_once(1)
}
