//! One worker process: starting it, following a request, and noticing how it ends.

use super::Shown;
use super::collector::Collector;
use super::grams::Grams;
use crate::cargo::Workload;
use anyhow::{Context, Result, bail, ensure};
use p2vlmc_traces::Symbols;
use p2vlmc_traces::protocol::{self, Catalogue, Descriptors, Fault, Notice, Request, SharedMemory};
use p2vlmc_traces::{Limits, Outcome};
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest wait between two looks at a worker.
const TICK: Duration = Duration::from_millis(20);
/// A look that comes later than this means that the command was suspended, as by Ctrl-Z.
const LONGEST_LOOK: Duration = Duration::from_millis(250);

pub struct Worker {
    process: Process,
    control: UnixStream,
    memory: SharedMemory,
    _mapping: memmap2::MmapRaw,
    /// Closes when this command ends, however it does, and the worker then ends itself.
    _lifeline: PipeWriter,
    pub symbols: Symbols,
    grams: Grams,
}

/// How a request ended. After any but the first, the worker is gone.
pub enum End {
    Finished,
    /// No run is left open, and another worker can go on from the next.
    Abandoned,
    TimedOut,
    Died(String),
    Faulted {
        fault: Fault,
        event: String,
        run: u64,
    },
    Cancelled,
}

impl Worker {
    pub fn start(workload: &Workload, shown: Shown) -> Result<(Self, Catalogue)> {
        let cannot_start = || format!("cannot start `{}`", workload.name);
        let (mut process, control, mapping, lifeline) =
            spawn(workload, shown).with_context(cannot_start)?;
        control.set_read_timeout(Some(START_TIMEOUT))?;
        let stderr = process.child.stderr.take();
        let Ok(catalogue) = protocol::receive::<Catalogue>(&control) else {
            let (status, mut said) = (process.stop()?, String::new());
            if let Some(mut stderr) = stderr {
                stderr.read_to_string(&mut said)?;
            }
            bail!(
                "{}: {}",
                cannot_start(),
                if said.is_empty() { cause(status) } else { said.trim().to_owned() }
            );
        };
        // SAFETY: the mapping has that size, and is kept beside the result.
        let memory = unsafe { SharedMemory::new(mapping.as_mut_ptr()) };
        let (symbols, grams) = (Symbols::new(&catalogue), Grams::default());
        Ok((
            Self {
                process,
                control,
                memory,
                _mapping: mapping,
                _lifeline: lifeline,
                symbols,
                grams,
            },
            catalogue,
        ))
    }

    pub fn serve(
        &mut self,
        request: &Request,
        Limits { max_steps, timeout }: Limits,
        collector: &mut Collector,
        is_cancelled: &AtomicBool,
    ) -> Result<End> {
        let tick = (timeout / 8).clamp(Duration::from_millis(1), TICK);
        self.control.set_read_timeout(Some(tick))?;
        let started_before = self.memory.runs_started();
        let latest_run = |memory: &SharedMemory| {
            (memory.runs_started() - started_before)
                .checked_sub(1)
                .map(|index| request.runs.start + index)
        };
        // If the worker has gone, the next read says so.
        let _ = protocol::send(&self.control, request);

        let (mut watched, mut waited) = (None, Duration::ZERO);
        let mut last_look = Instant::now();
        let is_cut_off = loop {
            let notice = Notice::receive(&self.control);
            waited += last_look.elapsed().min(LONGEST_LOOK);
            last_look = Instant::now();
            if watched != latest_run(&self.memory) {
                (watched, waited) = (latest_run(&self.memory), Duration::ZERO);
            }
            if is_cancelled.load(Relaxed) {
                return Ok(End::Cancelled);
            }
            if self.memory.fault().is_some() {
                break false;
            }
            match notice {
                Ok(Notice { events, is_last }) => {
                    self.collect(events, collector, u64::MAX)?;
                    if collector.gives_up_on_worker() {
                        return Ok(End::Abandoned);
                    } else if is_last {
                        return Ok(End::Finished);
                    } else if waited < timeout {
                        let _ = Notice::acknowledge(&self.control);
                    }
                    // Until a run has been seen twice, the time to collect goes on earlier runs.
                    if waited.is_zero() {
                        last_look = Instant::now();
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    // A child that the worker forked keeps the socket open after its death.
                    if self.process.child.try_wait()?.is_some() {
                        break false;
                    } else if !waited.is_zero() && self.has_passed(max_steps) {
                        break true;
                    }
                }
                Err(_) => break false,
            }
            if waited >= timeout && watched.is_some() {
                break true;
            }
        };

        let status = self.process.stop()?;
        // The run may have ended just before the kill. The one after it is not to blame.
        let run = if is_cut_off { watched } else { latest_run(&self.memory) };
        if let Some((fault, id)) = self.memory.fault() {
            let run =
                self.memory.fault_run().saturating_sub(started_before + 1) + request.runs.start;
            return Ok(End::Faulted { fault, event: self.symbols.describe(id), run });
        }
        let Some(run) = run else {
            ensure!(started_before > 0, "a worker ended before its first run: {}", cause(status));
            return Ok(End::Abandoned);
        };
        self.collect(usize::MAX, collector, run)?;
        collector.gives_up_on_worker();
        Ok(match collector.next_run() > run {
            true => End::Abandoned,
            false if is_cut_off => End::TimedOut,
            false => End::Died(cause(status)),
        })
    }

    /// Zero for a run that has not reached its end, and `None` for one that is not timed.
    pub fn nanoseconds(&self, run: u64) -> Option<u64> {
        self.memory.time_of(run).map(|time| time.load(Relaxed))
    }

    /// Whether the current run is over the limit, though too slow to have filled the buffer.
    fn has_passed(&self, max_steps: u64) -> bool {
        let room = self.memory.events();
        let capacity = (room.end.addr() - room.start.addr()) / size_of::<u32>();
        // SAFETY: it is inside the mapping. The worker may be writing, but only over zeros.
        let ids = (0..capacity).map(|index| unsafe { room.start.add(index).read_volatile() });
        let symbols = ids.take_while(|&id| id != 0).map(self.symbols.translator());
        let count = |steps, symbol| match Outcome::ALL.get(symbol as usize) {
            Some(_) => 0,
            None => steps + u64::from(symbol >= self.symbols.alphabet.first_step),
        };
        max_steps < capacity as u64 && symbols.fold(0, count) > max_steps
    }

    /// Passes on and clears `count` events, or with too large a count, those before the first zero.
    fn collect(&mut self, count: usize, collector: &mut Collector, last_run: u64) -> Result<()> {
        let room = self.memory.events();
        // SAFETY: both are inside the mapping, and the worker is waiting for us or is dead.
        let (events, values) = unsafe {
            let capacity = room.end.offset_from_unsigned(room.start);
            (std::slice::from_raw_parts_mut(room.start, capacity), &*self.memory.values())
        };
        let count = match count <= events.len() {
            true => count,
            false => events.iter().take_while(|&&id| id != 0).count(),
        };
        collector.take((&self.symbols, &mut self.grams), &events[..count], values, last_run)?;
        events[..count].fill(0);
        Ok(())
    }
}

fn spawn(
    workload: &Workload,
    shown: Shown,
) -> io::Result<(Process, UnixStream, memmap2::MmapRaw, PipeWriter)> {
    let (control, their_control) = UnixStream::pair()?;
    let (their_lifeline, lifeline) = io::pipe()?;
    let memory = memory_file()?;
    memory.set_len(SharedMemory::BYTES as u64)?;
    let (stdout, stderr) = match shown {
        Shown::Nothing => {
            let null = OwnedFd::from(File::options().write(true).open("/dev/null")?);
            (null.try_clone()?, null)
        }
        Shown::OnStderr => (copy_of(io::stderr())?, copy_of(io::stderr())?),
        Shown::AsItIs => (copy_of(io::stdout())?, copy_of(io::stderr())?),
    };
    let descriptors = Descriptors {
        control: their_control.as_raw_fd(),
        lifeline: their_lifeline.as_raw_fd(),
        memory: memory.as_raw_fd(),
        stdout: stdout.as_raw_fd(),
        stderr: stderr.as_raw_fd(),
    };

    let mut command = workload.bare_command();
    command.args(workload.arguments()).env(protocol::WORKER_VARIABLE, descriptors.to_setting());
    // Until the worker takes over its output, that is the test harness's, and says only why it failed.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    // SAFETY: `fcntl` is a plain system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            descriptors
                .to_array()
                .into_iter()
                .for_each(|descriptor| _ = libc::fcntl(descriptor, libc::F_SETFD, 0));
            Ok(())
        });
    }
    let process = Process { child: command.spawn()?, status: None };
    Ok((process, control, memmap2::MmapRaw::map_raw(&memory)?, lifeline))
}

fn copy_of(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

/// A file with no disk behind it, where the system has such a thing.
fn memory_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    // SAFETY: the name is a C string, and a descriptor that is returned is ours alone.
    unsafe {
        let descriptor = libc::memfd_create(c"p2vlmc".as_ptr(), libc::MFD_CLOEXEC);
        if descriptor >= 0 {
            return Ok(std::os::fd::FromRawFd::from_raw_fd(descriptor));
        }
    }
    tempfile::tempfile()
}

/// The leader of a process group, which ends with all its members when dropped.
struct Process {
    child: Child,
    status: Option<ExitStatus>,
}

impl Process {
    /// A process that is already dying keeps its own status.
    fn stop(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        // SAFETY: a plain system call. The id stays reserved while the group has a member.
        unsafe { libc::killpg(self.child.id() as i32, libc::SIGKILL) };
        Ok(*self.status.insert(self.child.wait()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

fn cause(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("the process exited with status {code}"),
        (_, Some(libc::SIGABRT)) => "an abort or a stack overflow".to_owned(),
        (_, Some(libc::SIGKILL)) => "the process was killed, perhaps for want of memory".to_owned(),
        _ => status.to_string(),
    }
}
