//! Says how a run that panicked came to.

use super::run::Run;
use super::{Link, give_up, untraced};
use p2vlmc_protocol::Fault;
use std::any::Any;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The latest panic that the hook has seen.
static LAST_PANIC: Mutex<Option<Panic>> = Mutex::new(None);

struct Panic {
    /// The count of runs that had been started by then.
    runs_started: u64,
    /// Its message and its place.
    words: String,
}

/// Notes each panic from now on. If `is_shown`, it is also printed as usual.
pub fn watch(link: &'static Link, is_shown: bool) {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        untraced(|| {
            let words = in_words(panic.payload(), panic.location());
            *last_panic() = Some(Panic { runs_started: link.memory.runs_started(), words });
            if is_shown {
                usual_hook(panic);
            }
        });
    }));
}

/// The message and the place of the panic that has ended a run.
#[cold]
pub fn explain(payload: Box<dyn Any + Send>, run: &Run<'_>, link: &Link) -> String {
    // The function was never called, so this is no outcome of it.
    if let Some(name) = run.parameter_being_drawn {
        give_up(Fault::SourcePanicked, &format!("{name}: {}", in_words(&*payload, None)));
    }
    // `resume_unwind` calls no hook, and the workload may have replaced ours.
    let noted =
        last_panic().take().filter(|noted| noted.runs_started == link.memory.runs_started());
    let words = noted.map_or_else(|| in_words(&*payload, None), |noted| noted.words);
    // The payload's destructor may panic in turn.
    std::mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
    words
}

fn in_words(payload: &(dyn Any + Send), location: Option<&Location<'_>>) -> String {
    let text = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let first_line = text.and_then(|text| text.lines().next()).unwrap_or("no message");
    match location {
        Some(at) => format!("{first_line:.200} at {:.200}:{}", at.file(), at.line()),
        None => format!("{first_line:.200}"),
    }
}

fn last_panic() -> MutexGuard<'static, Option<Panic>> {
    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)
}
