//! Starts a worker's process, with the files that it talks through, and ends it.

use crate::Workload;
use memmap2::MmapRaw;
use p2vlmc_protocol::{Descriptors, SharedMemory, WORKER_VARIABLE};
use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};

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
    /// It is valid as long as `_mapping` lives.
    memory: SharedMemory,
    _mapping: MmapRaw,
    /// Closes when the recorder ends, however it does, and the worker then ends itself.
    _lifeline: PipeWriter,
}

impl Process {
    pub fn spawn(workload: &Workload, shown: Shown) -> io::Result<Self> {
        let (control, their_control) = UnixStream::pair()?;
        let (their_lifeline, lifeline) = io::pipe()?;
        let memory = memory_file()?;
        memory.set_len(SharedMemory::BYTES as u64)?;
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
        command.args(workload.arguments()).env(WORKER_VARIABLE, descriptors.to_setting());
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
            _mapping: mapping,
            _lifeline: lifeline,
        })
    }

    pub fn memory(&self) -> &SharedMemory {
        &self.memory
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

    /// The pipe for what it says before it has become a worker.
    pub fn take_early_messages(&mut self) -> Option<impl Read + use<>> {
        self.child.stderr.take()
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
