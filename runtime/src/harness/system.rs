//! The few system calls that std lacks.
//!
//! They are declared here because the crate `libc` would have to agree with the user's lock file.
//! The constants have these values on Linux, macOS and the BSDs.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

pub const PROT_READ: c_int = 1;
pub const PROT_WRITE: c_int = 2;
pub const MAP_SHARED: c_int = 1;
const SIGKILL: c_int = 9;

#[cfg(any(target_env = "gnu", target_env = "uclibc", target_os = "android"))]
type Offset = std::ffi::c_long;
#[cfg(not(any(target_env = "gnu", target_env = "uclibc", target_os = "android")))]
type Offset = i64;

type ForkHandler = Option<extern "C" fn()>;

// SAFETY: these are the signatures of POSIX. The functions marked `safe` take no pointer.
unsafe extern "C" {
    fn mmap(
        at: usize,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: Offset,
    ) -> *mut c_void;
    fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn pthread_atfork(before: ForkHandler, parent: ForkHandler, child: ForkHandler) -> c_int;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Where and how to map something.
#[derive(Clone, Copy)]
pub struct Mapping {
    /// A wish, which the system follows only if nothing is there.
    pub near: usize,
    pub access: c_int,
    /// Never `MAP_FIXED`, which would replace what is there.
    pub flags: c_int,
}

impl Mapping {
    pub const DATA: Self = Self { near: 0, access: PROT_READ | PROT_WRITE, flags: MAP_SHARED };

    /// It is never unmapped.
    pub fn map(self, file: RawFd, bytes: Range<usize>) -> io::Result<*mut u8> {
        // SAFETY: the system chooses an unused address, so no memory of ours changes.
        let start = unsafe {
            mmap(self.near, bytes.len(), self.access, self.flags, file, bytes.start as Offset)
        };
        if start.addr() == usize::MAX { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
    }
}

/// Maps a part of the file that the recorder also has.
pub fn map_shared(file: &OwnedFd, bytes: Range<usize>, how: Mapping) -> io::Result<*mut u8> {
    how.map(file.as_raw_fd(), bytes)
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

/// Ends this process without the exit handlers and buffers, which may belong to its parent.
pub fn exit_at_once(status: c_int) -> ! {
    _exit(status)
}

/// Ends a worker and all that it has started. The recorder has put those in a group of their own.
pub fn end_process_group() -> ! {
    // A worker that could not connect was perhaps not started by the recorder, and is not alone in its group.
    if super::LINK.get().is_some() {
        kill(0, SIGKILL);
    }
    std::process::exit(1)
}

/// The addresses of this thread's thread-locals, for the executable and for each library.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub fn thread_local_blocks() -> Vec<Range<usize>> {
    /// `struct dl_phdr_info`.
    #[repr(C)]
    struct Object {
        _address_and_name: [usize; 2],
        segments: *const Segment,
        segment_count: u16,
        _loads_and_module: [u64; 3],
        thread_locals: usize,
    }
    /// `Elf64_Phdr`.
    #[repr(C)]
    struct Segment {
        kind: u32,
        _places: [u64; 4],
        bytes_in_memory: usize,
        _alignment: u64,
    }
    const PT_TLS: u32 = 7;
    type Visit = extern "C" fn(&Object, usize, &mut Vec<Range<usize>>) -> c_int;
    // SAFETY: this is its signature in glibc and musl, and it passes `blocks` on as it is.
    unsafe extern "C" {
        #[allow(improper_ctypes, reason = "the vector is only passed through")]
        safe fn dl_iterate_phdr(visit: Visit, blocks: &mut Vec<Range<usize>>) -> c_int;
    }
    extern "C" fn visit(object: &Object, _: usize, blocks: &mut Vec<Range<usize>>) -> c_int {
        // SAFETY: the loader has given us that many segments.
        let segments =
            unsafe { std::slice::from_raw_parts(object.segments, object.segment_count.into()) };
        let own =
            segments.iter().filter(|segment| segment.kind == PT_TLS && object.thread_locals != 0);
        blocks.extend(
            own.map(|segment| object.thread_locals..object.thread_locals + segment.bytes_in_memory),
        );
        0
    }
    let mut blocks = Vec::new();
    dl_iterate_phdr(visit, &mut blocks);
    blocks
}

/// Other systems have no such list that we know how to read.
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub fn thread_local_blocks() -> Vec<Range<usize>> {
    Vec::new()
}
