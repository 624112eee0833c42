//! How long a run has taken, less the time that it only waited for a processor.
//!
//! A busy machine thus makes no run time out that would end in time on an idle one.

use std::time::Duration;

/// A look that comes later than this means that the recorder was suspended, as by Ctrl-Z.
const LONGEST_LOOK: Duration = Duration::from_millis(250);
/// A run whose own threads crowd each other out is still cut off, after this many timeouts.
const MOST_FORGIVEN: u32 = 16;

/// The time of the run that is being watched.
#[derive(Default)]
pub struct Patience {
    waited: Duration,
    forgiven: Duration,
    /// How long the process had queued when it was last asked. Most runs end before it is asked at all.
    queued: Option<Duration>,
}

impl Patience {
    /// Adds the time since the last look.
    pub fn add(&mut self, look: Duration) {
        self.waited += look.min(LONGEST_LOOK);
    }

    /// Whether the run has been seen only once.
    pub fn is_new(&self) -> bool {
        self.waited.is_zero()
    }

    /// Whether the run in this process has had its time.
    pub fn is_spent(&mut self, timeout: Duration, process: u32) -> bool {
        let is_due = |own: &Self| own.waited >= timeout + own.forgiven.min(MOST_FORGIVEN * timeout);
        if is_due(self) || (self.queued.is_none() && self.waited >= timeout / 8) {
            let now = time_in_queue(process).unwrap_or_default();
            self.forgiven += now.saturating_sub(self.queued.replace(now).unwrap_or(now));
        }
        is_due(self)
    }
}

/// The longest that a thread of the process has been ready to run and not running. Only Linux says.
fn time_in_queue(process: u32) -> Option<Duration> {
    let of_thread = |thread: std::io::Result<std::fs::DirEntry>| {
        let statistics = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        statistics.split(' ').nth(1)?.parse().ok()
    };
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).ok()?;
    threads.filter_map(of_thread).max().map(Duration::from_nanos)
}
