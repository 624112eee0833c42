//! Starts a worker's process, with the files that it talks through, and ends it.

use crate::Workload;
use anyhow::{Context, Result, bail};
use memmap2::MmapRaw;
use p2vlmc_protocol::counting::{CODE, COUNTER_VARIABLE};
use p2vlmc_protocol::{Descriptors, SharedMemory, WORKER_VARIABLE, Wire};
use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// What a worker is for, which must suit its build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Records,
    Counts,
}

/// What becomes of the runs' output. If it is shown, so are their inputs and panics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// It is dropped.
    Nothing,
    /// Both its streams go to our standard error.
    OnStderr,
    /// Each of its streams goes to ours.
    AsItIs,
}

/// The leader of a process group, which ends with all its members when dropped.
pub struct Process {
    child: Child,
    status: Option<ExitStatus>,
    pub control: UnixStream,
    /// It is valid as long as `mapping` lives.
    memory: SharedMemory,
    mapping: MmapRaw,
    /// Closes when the recorder ends, however it does, and the worker then ends itself.
    _lifeline: PipeWriter,
}

impl Process {
    /// Also returns what the worker says first.
    pub fn start<T: Wire>(workload: &Workload, role: Role, shown: Shown) -> Result<(Self, T)> {
        let cannot_start = || format!("cannot start `{}`", workload.name);
        let mut process = Self::spawn(workload, role, shown).with_context(cannot_start)?;
        process.control.set_read_timeout(Some(START_TIMEOUT))?;
        let messages = process.child.stderr.take();
        let Ok(first) = p2vlmc_protocol::receive(&process.control) else {
            let (cause, mut said) = (process.stop()?, String::new());
            if let Some(mut messages) = messages {
                messages.read_to_string(&mut said)?;
            }
            bail!("{}: {}", cannot_start(), if said.is_empty() { &cause } else { said.trim() });
        };
        Ok((process, first))
    }

    fn spawn(workload: &Workload, role: Role, shown: Shown) -> io::Result<Self> {
        let (variable, bytes) = match role {
            Role::Records => (WORKER_VARIABLE, SharedMemory::BYTES),
            Role::Counts => (COUNTER_VARIABLE, CODE.end),
        };
        let (control, their_control) = UnixStream::pair()?;
        let (their_lifeline, lifeline) = io::pipe()?;
        let memory = memory_file()?;
        memory.set_len(bytes as u64)?;
        let mapping = MmapRaw::map_raw(&memory)?;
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
        command.args(workload.arguments()).env(variable, descriptors.to_setting());
        if role == Role::Counts {
            // Or the first run to call a library's function would pay for finding it.
            command.env("LD_BIND_NOW", "1");
        }
        // Until the worker takes over its output, that is the test harness's, and says only why it failed.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        // SAFETY: these are plain system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                for descriptor in descriptors.to_array() {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                }
                // Crashes are expected, and must not litter the user's package with core files.
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                // A count can depend on addresses, as when they are hashed. Some sandboxes refuse this.
                #[cfg(target_os = "linux")]
                if role == Role::Counts {
                    libc::personality(libc::ADDR_NO_RANDOMIZE as _);
                }
                Ok(())
            });
        }
        // SAFETY: the mapping has that size, and is kept beside the view, which is only ever lent.
        let memory = unsafe { SharedMemory::new(mapping.as_mut_ptr()) };
        Ok(Self {
            child: command.spawn()?,
            status: None,
            control,
            memory,
            mapping,
            _lifeline: lifeline,
        })
    }

    pub fn memory(&self) -> &SharedMemory {
        &self.memory
    }

    /// The start of the whole file that it shares with us.
    pub fn shared_file(&self) -> *mut u8 {
        self.mapping.as_mut_ptr()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Kills it, and says in words how it ended. A process that is already dying keeps its own cause.
    pub fn stop(&mut self) -> io::Result<String> {
        let status = match self.status {
            Some(status) => status,
            None => {
                // SAFETY: a plain system call. The id stays reserved while the group has a member.
                unsafe { libc::killpg(self.child.id() as i32, libc::SIGKILL) };
                *self.status.insert(self.child.wait()?)
            }
        };
        Ok(cause(status))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

pub fn cause(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("the process exited with status {code}"),
        (_, Some(libc::SIGABRT)) => "an abort or a stack overflow".to_owned(),
        (_, Some(libc::SIGKILL)) => "the process was killed, perhaps for want of memory".to_owned(),
        _ => status.to_string(),
    }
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
