//! The few system calls that std lacks.
//!
//! They are declared here because the crate `libc` would have to agree with the user's lock file.
//! The constants have these values on Linux, macOS and the BSDs.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const SIGKILL: c_int = 9;

#[cfg(any(target_env = "gnu", target_env = "uclibc", target_os = "android"))]
type Offset = std::ffi::c_long;
#[cfg(not(any(target_env = "gnu", target_env = "uclibc", target_os = "android")))]
type Offset = i64;

type ForkHandler = Option<extern "C" fn()>;

// SAFETY: these are the signatures of POSIX. The functions marked `safe` take no pointer.
unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: Offset,
    ) -> *mut c_void;
    fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn pthread_atfork(before: ForkHandler, parent: ForkHandler, child: ForkHandler) -> c_int;
    safe fn killpg(group: c_int, signal: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Maps the start of a file for reading and writing. It is never unmapped.
pub fn map_shared(file: &OwnedFd, size: usize) -> io::Result<*mut u8> {
    // SAFETY: with a null address the system chooses an unused one, so no memory of ours changes.
    let start = unsafe {
        mmap(std::ptr::null_mut(), size, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0)
    };
    if start.addr() == usize::MAX { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

/// Makes standard output and standard error go to these files.
pub fn redirect_output(stdout: &OwnedFd, stderr: &OwnedFd) -> io::Result<()> {
    // SAFETY: descriptors 1 and 2 stay open throughout, and nothing owns the files behind them.
    let redirect = |file: &OwnedFd, standard: RawFd| unsafe { dup2(file.as_raw_fd(), standard) };
    if redirect(stdout, 1) < 0 || redirect(stderr, 2) < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// Has every child of a later `fork` call this first.
pub fn after_fork(in_child: extern "C" fn()) {
    pthread_atfork(None, None, Some(in_child));
}

/// Ends a forked child, without the exit handlers and buffers that belong to its parent.
pub fn end_child() -> ! {
    _exit(0)
}

/// Ends this process and any that the workload started. The recorder made it the leader of a group.
pub fn end_process_group() -> ! {
    killpg(std::process::id() as c_int, SIGKILL);
    std::process::exit(1)
}
