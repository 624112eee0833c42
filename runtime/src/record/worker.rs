//! The loop of a worker that records steps.

use super::buffer::{self, Id, probe, record, untraced};
use super::{catalogue, strands};
use crate::harness::{self, Link, Workload, hash_keys, panics, run, system};
use p2vlmc_protocol::{self as protocol, Catalogue, CodeHash, ProbeId, Request, Value};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;

/// The events that end a run: returned, erred, panicked. Then the one that begins another thread's strand.
static MARKS: [Id; 4] = [0; 4];

/// The test harness's main thread may still be allocating when the first run starts, and the
/// allocator may be traced. So that thread is paused before `main`.
#[used]
// SAFETY: the section holds functions to call at start-up, and this one only sets a thread-local.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static PAUSE_MAIN_THREAD: extern "C" fn() = buffer::pause_thread;

/// Answers requests until the recorder has gone.
pub fn work(workload: &'static Workload, link: &'static Link, _: OwnedFd) -> io::Result<()> {
    // Only a new thread gets as much stack as `RUST_MIN_STACK` asks for.
    let runs = std::thread::spawn(move || untraced(|| answer_requests(workload, link)));
    runs.join().unwrap_or(Ok(()))
}

/// What this process can record, with nothing of a workload.
pub fn own_catalogue() -> Catalogue {
    let (functions, sites) = (catalogue::functions(), catalogue::sites());
    let (hash, endings) = (CodeHash::default(), ProbeId::of(&MARKS[0]));
    Catalogue { file: String::new(), files: None, hash, functions, sites, endings }
}

fn answer_requests(workload: &Workload, link: &'static Link) -> io::Result<()> {
    buffer::connect(link);
    harness::watch_for_forks();
    hash_keys::find();
    let catalogue = Catalogue {
        file: workload.file.to_owned(),
        files: workload.files.map(str::to_owned),
        hash: workload.hash,
        ..own_catalogue()
    };
    protocol::send(&link.control, &catalogue)?;
    let mut request: Request = protocol::receive(&link.control)?;
    panics::watch(link, request.is_replay);
    loop {
        let Request { inputs, max_steps, is_replay } = &request;
        strands::set_limit(*max_steps);
        run::each(inputs, 0..inputs.len(), *is_replay, |position, run| {
            link.memory.count_run();
            let result = panic::catch_unwind(AssertUnwindSafe(|| (workload.run)(run)));
            if harness::is_forked_child() {
                system::exit_at_once(0);
            }
            link.memory.words_drawn()[position].store(run.rng().words_drawn(), Relaxed);
            strands::append_all(&MARKS[3]);
            match result {
                Ok(erred) => record(|| probe(&MARKS[usize::from(erred)])),
                Err(payload) => {
                    let words = panics::explain(payload, run, link);
                    record(|| {
                        buffer::push_with_value(ProbeId::of(&MARKS[2]), Value::Label(&words))
                    });
                }
            }
        });
        if *is_replay {
            io::stdout().flush()?;
        }
        buffer::finish(link);
        request = protocol::receive(&link.control)?;
    }
}
