//! The loop that turns a test executable into a worker for `cargo p2vlmc`.

use super::buffer::{self, Id, Link, probe, record, untraced};
use super::catalogue;
use super::run::Run;
use super::stopwatch;
use crate::RunRng;
use p2vlmc_traces::Value;
use p2vlmc_traces::protocol::{self, Catalogue, Descriptors, Fault, Request, SharedMemory};
use std::any::Any;
use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe, Location};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

pub struct Workload {
    pub file: &'static str,
    pub files: Option<&'static str>,
    pub hash: u64,
    /// Makes the input, records the call, and says whether it returned an error.
    pub run: fn(&mut Run<'_>) -> bool,
}

/// The events that end a run: returned, erred, panicked.
static ENDINGS: [Id; 3] = [0; 3];
/// The latest panic in words, after the count of runs that had been started by then.
static LAST_PANIC: Mutex<(u64, String)> = Mutex::new((0, String::new()));
static MEMORY: OnceLock<&SharedMemory> = OnceLock::new();

/// The test harness's main thread may still be allocating when the first run starts, and the
/// allocator may be traced. So that thread is paused before `main`.
#[used]
// SAFETY: the section holds functions to call at start-up, and this one only sets a thread-local.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static PAUSE_MAIN_THREAD: extern "C" fn() = buffer::pause_thread;

/// Serves the command that started this process. Under a plain `cargo test`, does nothing.
pub fn serve(workload: Workload) {
    if let Ok(setting) = std::env::var(protocol::WORKER_VARIABLE) {
        let Err(error) = untraced(|| work_for(&setting, workload));
        eprintln!("{error}");
        std::process::exit(1);
    }
    if let Ok(setting) = std::env::var(protocol::ONE_RUN_VARIABLE) {
        let (seed, number, file) = protocol::parse_one_run(&setting).expect("a seed and a run");
        run_once(&workload, RunRng::new(seed, number), file, true);
    }
}

fn work_for(setting: &str, workload: Workload) -> io::Result<std::convert::Infallible> {
    let descriptors = Descriptors::parse(setting).map_err(io::Error::other)?;
    let memory = memmap2::MmapRaw::map_raw(&File::from(inherit(descriptors.memory)))?;
    let link = Link {
        // SAFETY: the command sized the file, and this function never returns while it is in use.
        memory: unsafe { SharedMemory::new(memory.as_mut_ptr()) },
        control: UnixStream::from(inherit(descriptors.control)),
    };
    let mut lifeline = File::from(inherit(descriptors.lifeline));
    io::stdout().flush()?;
    // SAFETY: the only other thread is the harness's, which does not read the environment now.
    // The other calls change only descriptors and settings of this process.
    unsafe {
        // The workload's own children are not workers.
        std::env::remove_var(protocol::WORKER_VARIABLE);
        libc::pthread_atfork(None, None, Some(buffer::disconnect));
        libc::dup2(inherit(descriptors.stdout).as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(inherit(descriptors.stderr).as_raw_fd(), libc::STDERR_FILENO);
        // Crashes are expected, and must not litter the user's package with core files.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }

    std::thread::spawn(move || {
        let _ = untraced(|| answer_requests(&workload, buffer::connect(link)));
        end_process_group()
    });
    // The command never writes here. The read ends when the command does, even by a kill.
    let _ = lifeline.read_exact(&mut [0]);
    end_process_group()
}

/// What this process can record, with nothing of a workload.
pub fn own_catalogue() -> Catalogue {
    let (functions, sites) = (catalogue::functions(), catalogue::sites());
    let endings = protocol::event_id(&ENDINGS[0]);
    Catalogue { file: String::new(), files: None, hash: 0, functions, sites, endings }
}

fn answer_requests(workload: &Workload, link: &'static Link) -> io::Result<()> {
    MEMORY.get_or_init(|| &link.memory);
    let catalogue = Catalogue {
        file: workload.file.to_owned(),
        files: workload.files.map(str::to_owned),
        hash: workload.hash,
        ..own_catalogue()
    };
    protocol::send(&link.control, &catalogue)?;
    let usual_hook = panic::take_hook();
    let mut request: Request = protocol::receive(&link.control)?;
    let is_replay = request.is_replay;
    panic::set_hook(Box::new(move |panic| {
        untraced(|| {
            let words = describe_panic(panic.payload(), panic.location());
            *last_panic() = (link.memory.runs_started(), words);
            if is_replay {
                usual_hook(panic);
            }
        });
    }));
    loop {
        let seed = request.seed;
        for (index, number) in request.runs.clone().enumerate() {
            link.memory.count_run();
            let rng = RunRng::new(seed, number);
            let file = request.files.get(index).map(|path| path.as_path());
            let run = AssertUnwindSafe(|| run_once(workload, rng, file, is_replay));
            let time = link.memory.time_of(number);
            if time.is_some() {
                stopwatch::arm();
            }
            let result = panic::catch_unwind(run);
            if let Some(time) = time {
                stopwatch::stop();
                time.store(stopwatch::take().as_nanos() as u64, Relaxed);
            }
            match result {
                Ok(erred) => record(|| probe(&ENDINGS[usize::from(erred)])),
                Err(payload) => end_in_panic(payload, link.memory.runs_started()),
            }
        }
        if is_replay {
            io::stdout().flush()?;
        }
        buffer::finish(link);
        request = protocol::receive(&link.control)?;
    }
}

#[inline]
fn run_once(workload: &Workload, rng: RunRng, file: Option<&Path>, shows_inputs: bool) -> bool {
    let contents = &OnceCell::new();
    (workload.run)(&mut Run { rng, file, contents, shows_inputs })
}

fn end_in_panic(payload: Box<dyn Any + Send>, runs_started: u64) {
    let (noted_in, noted) = std::mem::take(&mut *last_panic());
    // `resume_unwind` calls no hook, and the workload may have replaced ours.
    let words = if noted_in == runs_started { noted } else { describe_panic(&*payload, None) };
    // The payload's destructor may panic in turn.
    std::mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
    record(|| buffer::push_with_value(&ENDINGS[2], Value::Label(&words)));
}

fn describe_panic(payload: &(dyn Any + Send), location: Option<&Location<'_>>) -> String {
    let text = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let first_line = text.and_then(|text| text.lines().next()).unwrap_or("no message");
    match location {
        Some(at) => format!("{first_line:.200} at {:.200}:{}", at.file(), at.line()),
        None => format!("{first_line:.200}"),
    }
}

fn last_panic() -> std::sync::MutexGuard<'static, (u64, String)> {
    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops at a fault that is not the run's own, and so must not count as its outcome.
pub fn give_up(fault: Fault) -> ! {
    match MEMORY.get() {
        Some(memory) => memory.report(fault, 0),
        None => eprintln!("cannot read the input file: {fault:?}"),
    }
    std::process::exit(1)
}

/// Takes over a descriptor from the command, and keeps it from the workload's own children.
fn inherit(descriptor: RawFd) -> OwnedFd {
    // SAFETY: the command left this descriptor open for us, and nothing else here knows of it.
    unsafe {
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        OwnedFd::from_raw_fd(descriptor)
    }
}

/// Ends this process and any that the workload started.
pub fn end_process_group() -> ! {
    // SAFETY: a plain system call. The command made this process the leader of a new group.
    unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
    std::process::exit(1)
}
