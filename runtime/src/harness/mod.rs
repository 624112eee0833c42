//! What turns a workload's test function into a worker, in either of the recorder's two builds.
//!
//! The build with the feature `trace` has probes, and records steps. The build with `count` has
//! none, and its runs are counted and timed.

#[cfg(not(unix))]
compile_error!("p2vlmc records on Unix systems only; on Windows, use WSL");

pub mod hash_keys;
pub mod panics;
pub mod run;
pub mod system;

use p2vlmc_protocol::{
    self as protocol, CodeHash, Description, Descriptors, Fault, Input, InputList, ProbeId,
    SharedMemory,
};
use run::Run;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

pub mod expansion {
    pub use super::run::{IsDebug, IsNotDebug, IsNotResult, IsResult, Returned, Shown, Source};
    pub use super::{Workload, record, serve};
    pub use core::prelude::v1::{None, Some, test};
    pub use p2vlmc_protocol::CodeHash;
}

pub struct Workload {
    pub file: &'static str,
    pub files: Option<&'static str>,
    pub hash: CodeHash,
    /// Makes the input, records the call, and says whether it returned an error.
    pub run: fn(&mut Run<'_>) -> bool,
}

/// The way to the recorder.
pub struct Link {
    pub memory: SharedMemory,
    pub control: UnixStream,
}

pub static LINK: OnceLock<Link> = OnceLock::new();
/// Whether a run has forked this process, which must then never write to what it shares with its parent.
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);

/// Serves the recorder that started this process. Under a plain `cargo test`, does nothing.
pub fn serve(workload: Workload) {
    let is_set = |variable| std::env::var_os(variable).is_some();
    #[cfg(feature = "trace")]
    if is_set(protocol::WORKER_VARIABLE) {
        become_worker(protocol::WORKER_VARIABLE, crate::record::work, workload)
    }
    #[cfg(feature = "count")]
    if is_set(protocol::counting::COUNTER_VARIABLE) {
        become_worker(protocol::counting::COUNTER_VARIABLE, crate::count::work, workload)
    }
    if let Some(folder) = std::env::var_os(protocol::DESCRIBE_VARIABLE) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| describe(folder.as_ref()).expect("the folder can be written to"));
    } else if let Ok(setting) = std::env::var(protocol::ONE_RUN_VARIABLE) {
        let inputs = parse_runs(&setting).expect("a seed and a run");
        hash_keys::find();
        run::each(&inputs, 0..inputs.len(), inputs.len() == 1, |_, run| _ = (workload.run)(run));
    }
}

type Work = fn(&'static Workload, &'static Link, OwnedFd) -> io::Result<()>;

fn become_worker(variable: &str, work: Work, workload: Workload) -> ! {
    let started = untraced(|| {
        let (link, file) = connect(variable)?;
        work(Box::leak(Box::new(workload)), link, file)
    });
    started.unwrap_or_else(|error| eprintln!("{error}"));
    system::end_process_group()
}

/// Records or counts the call of a workload.
#[inline(always)]
pub fn record<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "count")]
    let work = || crate::count::whole_call(work);
    #[cfg(feature = "trace")]
    let work = || crate::record::record(work);
    work()
}

#[inline(always)]
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "count")]
    let work = || crate::count::untraced(work);
    #[cfg(feature = "trace")]
    let work = || crate::record::untraced(work);
    work()
}

/// Stops at a fault that is not the run's own, and so must not count as its outcome.
pub fn give_up(fault: Fault, detail: &str) -> ! {
    match LINK.get() {
        Some(link) => link.memory.report(fault, ProbeId::NONE, detail),
        None => eprintln!("cannot make the run's input: {fault:?} {detail}"),
    }
    system::exit_at_once(1)
}

/// From now on, a child of this process knows itself for one.
pub fn watch_for_forks() {
    extern "C" fn in_child() {
        IS_FORKED_CHILD.store(true, Relaxed);
        #[cfg(feature = "trace")]
        crate::record::disconnect();
    }
    system::after_fork(in_child);
}

#[inline]
pub fn is_forked_child() -> bool {
    IS_FORKED_CHILD.load(Relaxed)
}

fn describe(folder: &Path) -> io::Result<()> {
    let (executable, environment) = (std::env::current_exe()?, std::env::vars_os().collect());
    let file = File::create(folder.join(std::process::id().to_string()))?;
    protocol::send(file, &Description { executable, environment })
}

fn parse_runs(setting: &str) -> Option<InputList> {
    let mut fields = setting.splitn(3, ':');
    let (seed, runs) = (fields.next()?.parse().ok()?, fields.next()?);
    let runs = match runs.split_once("..") {
        Some((first, end)) => first.parse().ok()?..end.parse().ok()?,
        None => runs.parse().ok().map(|run| run..run + 1)?,
    };
    Some(fields.next().map_or(InputList::Seeded { seed, runs }, |file| {
        InputList::Each(vec![Input::File(file.into())])
    }))
}

/// Takes over the descriptors that the variable names. Also returns the file behind the shared memory.
fn connect(variable: &str) -> io::Result<(&'static Link, OwnedFd)> {
    let setting = std::env::var(variable).map_err(io::Error::other)?;
    let descriptors = Descriptors::parse(&setting).map_err(io::Error::other)?;
    // The workload's own children are not workers.
    // SAFETY: the only other thread is the test harness's, which does not read the environment now.
    unsafe { std::env::remove_var(variable) };
    let file = inherit(descriptors.memory)?;
    let mapping = system::map_shared(&file, 0..SharedMemory::BYTES, system::Mapping::DATA)?;
    let link = Link {
        // SAFETY: the recorder gave the file that size, and the mapping lasts as long as the process.
        memory: unsafe { SharedMemory::new(mapping) },
        control: UnixStream::from(inherit(descriptors.control)?),
    };
    let mut lifeline = File::from(inherit(descriptors.lifeline)?);
    io::stdout().flush()?;
    system::redirect_output(&inherit(descriptors.stdout)?, &inherit(descriptors.stderr)?)?;

    let is_waiting = std::sync::Arc::new(std::sync::Barrier::new(2));
    let tell = is_waiting.clone();
    std::thread::spawn(move || {
        untraced(|| {
            tell.wait();
            // The recorder never writes here. The read ends when the recorder does, even by a kill.
            let _ = lifeline.read_exact(&mut [0]);
            system::end_process_group()
        })
    });
    // A thread that is still starting may allocate, which neither a run nor a fork should meet.
    is_waiting.wait();
    Ok((LINK.get_or_init(|| link), file))
}

/// Takes over a descriptor from the recorder. The copy is one that no program that we start inherits.
fn inherit(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the recorder left this descriptor open for us, and nothing else here knows of it.
    unsafe { OwnedFd::from_raw_fd(descriptor) }.try_clone()
}
