//! Writes files. Each is written under another name and then renamed, so a reader sees the old one
//! or the new.

use crate::console;
use anyhow::Result;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

/// A file being written, whose errors name it.
pub struct Output {
    file: BufWriter<File>,
    path: PathBuf,
}

impl Output {
    fn named(path: &Path, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| Self::named(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| Self::named(&self.path, error))
    }
}

/// Whether it is `-`, a pipe or a device, which has no folder to put other files in.
pub fn is_stream(path: &Path) -> bool {
    is_stdout(path) || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

/// Writes a file that the user named, or stdout. An earlier file stays whole until the new one is.
pub fn write_output(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn io::Write) -> Result<()>,
) -> Result<()> {
    match path.filter(|path| !is_stdout(path)) {
        None => write_buffered(console::take_stdout(), write),
        // Renaming would replace a device, a pipe or a link, not write to it.
        Some(path) if path.symlink_metadata().is_ok_and(|file| !file.is_file()) => {
            write_buffered(File::create(path).map_err(|error| Output::named(path, error))?, write)
        }
        Some(path) => {
            let mut partial = path.as_os_str().to_owned();
            partial.push(format!(".{}.partial", std::process::id()));
            write_and_rename(Path::new(&partial), path, |output| write(output))
        }
    }
}

fn write_buffered(
    output: impl io::Write,
    write: impl FnOnce(&mut dyn io::Write) -> Result<()>,
) -> Result<()> {
    let mut output = BufWriter::new(output);
    write(&mut output)?;
    Ok(io::Write::flush(&mut output)?)
}

pub fn write_and_rename<T>(
    partial: &Path,
    path: &Path,
    write: impl FnOnce(&mut Output) -> Result<T>,
) -> Result<T> {
    let attempt = || {
        let named = |error| Output::named(path, error);
        let file = BufWriter::with_capacity(1 << 16, File::create(partial).map_err(named)?);
        let mut output = Output { file, path: path.to_owned() };
        let result = write(&mut output)?;
        io::Write::flush(&mut output)?;
        output
            .file
            .get_ref()
            .sync_data()
            .and_then(|()| fs::rename(partial, path))
            .map_err(named)?;
        Ok(result)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(partial)))
}
