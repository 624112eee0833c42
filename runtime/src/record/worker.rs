//! The loop that turns a test executable into a worker for the recorder.

use super::buffer::{self, Id, Link, probe, record, untraced};
use super::run::Run;
use super::{catalogue, stopwatch, system};
use p2vlmc_protocol::{self as protocol, Catalogue, CodeHash, Description, Descriptors, Fault};
use p2vlmc_protocol::{Input, ProbeId, Request, RunSlot, SharedMemory, Value};
use std::any::Any;
use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe, Location};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once, PoisonError};

pub struct Workload {
    pub file: &'static str,
    pub files: Option<&'static str>,
    pub hash: CodeHash,
    /// Makes the input, records the call, and says whether it returned an error.
    pub run: fn(&mut Run<'_>) -> bool,
}

/// The events that end a run: returned, erred, panicked.
static ENDINGS: [Id; 3] = [0; 3];
/// The latest panic that the hook has seen.
static LAST_PANIC: Mutex<Option<Panic>> = Mutex::new(None);

struct Panic {
    /// The count of runs that had been started by then.
    runs_started: u64,
    /// Its message and its place.
    words: String,
}

/// The test harness's main thread may still be allocating when the first run starts, and the
/// allocator may be traced. So that thread is paused before `main`.
#[used]
// SAFETY: the section holds functions to call at start-up, and this one only sets a thread-local.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static PAUSE_MAIN_THREAD: extern "C" fn() = buffer::pause_thread;

/// Serves the recorder that started this process. Under a plain `cargo test`, does nothing.
pub fn serve(workload: Workload) {
    if let Some(folder) = std::env::var_os(protocol::DESCRIBE_VARIABLE) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| describe(folder.as_ref()).expect("the folder can be written to"));
    } else if let Ok(setting) = std::env::var(protocol::WORKER_VARIABLE) {
        let Err(error) = untraced(|| work_for(&setting, workload));
        eprintln!("{error}");
        std::process::exit(1);
    } else if let Ok(setting) = std::env::var(protocol::ONE_RUN_VARIABLE) {
        let input = parse_one_run(&setting).expect("a seed and a run");
        (workload.run)(&mut Run::new(&input, &OnceCell::new(), true));
    }
}

fn describe(folder: &Path) -> io::Result<()> {
    let (executable, environment) = (std::env::current_exe()?, std::env::vars_os().collect());
    let file = File::create(folder.join(std::process::id().to_string()))?;
    protocol::send(file, &Description { executable, environment })
}

fn parse_one_run(setting: &str) -> Option<Input> {
    let mut fields = setting.splitn(3, ':');
    let (seed, run) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(fields.next().map_or(Input::Seed { seed, run }, |file| Input::File(file.into())))
}

fn work_for(setting: &str, workload: Workload) -> io::Result<std::convert::Infallible> {
    let descriptors = Descriptors::parse(setting).map_err(io::Error::other)?;
    let mapping = system::map_shared(&inherit(descriptors.memory)?, SharedMemory::BYTES)?;
    let link = Link {
        // SAFETY: the recorder gave the file that size, and the mapping lasts as long as the process.
        memory: unsafe { SharedMemory::new(mapping) },
        control: UnixStream::from(inherit(descriptors.control)?),
    };
    let mut lifeline = File::from(inherit(descriptors.lifeline)?);
    io::stdout().flush()?;
    system::redirect_output(&inherit(descriptors.stdout)?, &inherit(descriptors.stderr)?)?;
    system::after_fork(buffer::disconnect);
    // The workload's own children are not workers.
    // SAFETY: the only other thread is the harness's, which does not read the environment now.
    unsafe { std::env::remove_var(protocol::WORKER_VARIABLE) };

    std::thread::spawn(move || {
        let _ = untraced(|| answer_requests(&workload, buffer::connect(link)));
        system::end_process_group()
    });
    // The recorder never writes here. The read ends when the recorder does, even by a kill.
    let _ = lifeline.read_exact(&mut [0]);
    system::end_process_group()
}

/// Takes over a descriptor from the recorder. The copy is one that no child process inherits.
fn inherit(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the recorder left this descriptor open for us, and nothing else here knows of it.
    unsafe { OwnedFd::from_raw_fd(descriptor) }.try_clone()
}

/// What this process can record, with nothing of a workload.
pub fn own_catalogue() -> Catalogue {
    let (functions, sites) = (catalogue::functions(), catalogue::sites());
    let (hash, endings) = (CodeHash::default(), ProbeId::of(&ENDINGS[0]));
    Catalogue { file: String::new(), files: None, hash, functions, sites, endings }
}

fn answer_requests(workload: &Workload, link: &'static Link) -> io::Result<()> {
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
            *last_panic() = Some(Panic { runs_started: link.memory.runs_started(), words });
            if is_replay {
                usual_hook(panic);
            }
        });
    }));
    loop {
        for (position, slot) in link.memory.slots()[..request.inputs.len()].iter().enumerate() {
            link.memory.count_run();
            let (input, contents) = (request.inputs.get(position), OnceCell::new());
            if position < request.timed_runs {
                stopwatch::arm();
            }
            do_run(workload, Run::new(&input, &contents, is_replay), slot, &link.memory);
        }
        if is_replay {
            io::stdout().flush()?;
        }
        buffer::finish(link);
        request = protocol::receive(&link.control)?;
    }
}

#[inline]
fn do_run(workload: &Workload, mut run: Run<'_>, slot: &RunSlot, memory: &SharedMemory) {
    let result = panic::catch_unwind(AssertUnwindSafe(|| (workload.run)(&mut run)));
    if buffer::is_forked_child() {
        system::end_child();
    }
    slot.nanoseconds.store(stopwatch::take().as_nanos() as u64, Relaxed);
    slot.words_drawn.store(run.rng().words_drawn(), Relaxed);
    match (result, run.parameter_being_drawn) {
        (Ok(erred), _) => record(|| probe(&ENDINGS[usize::from(erred)])),
        (Err(payload), None) => end_in_panic(payload, memory.runs_started()),
        // The function was never called, so this is no outcome of it.
        (Err(payload), Some(name)) => {
            let detail = format!("{name}: {}", describe_panic(&*payload, None));
            buffer::give_up(Fault::SourcePanicked, &detail)
        }
    }
}

fn end_in_panic(payload: Box<dyn Any + Send>, runs_started: u64) {
    // `resume_unwind` calls no hook, and the workload may have replaced ours.
    let noted = last_panic().take().filter(|noted| noted.runs_started == runs_started);
    let words = noted.map_or_else(|| describe_panic(&*payload, None), |noted| noted.words);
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

fn last_panic() -> std::sync::MutexGuard<'static, Option<Panic>> {
    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)
}
