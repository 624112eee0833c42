//! Reads files, up to a limit, without copying them.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use memmap2::Mmap;
use std::fs::File;
use std::io::{self, Read};

use std::path::Path;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub fn bytes(path: &Path, limit: u64) -> io::Result<Bytes> {
    let file = File::open(path)?;
    let within_limit = |size: u64| match (size <= limit, limit % GIB) {
        (true, _) => Ok(()),
        (false, 0) => Err(io::Error::other(format!("it passes the limit of {} GiB", limit / GIB))),
        (false, _) => Err(io::Error::other(format!("it passes the limit of {} MiB", limit / MIB))),
    };
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        within_limit(metadata.len())?;
        // SAFETY: the bytes are only read. Our own files, and linkers', are replaced and never
        // rewritten; as with any mapped file, a user's must not be rewritten while it is read.
        return Ok(Bytes::from_owner(unsafe { Mmap::map(&file)? }));
    }
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    within_limit(bytes.len() as u64).map(|()| bytes.into())
}

/// Parses a file's text: UTF-8, or what its byte order mark says.
pub fn parse<T, E>(path: &Path, limit: u64, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T>
where
    anyhow::Error: From<E>,
{
    let read = || {
        let bytes = bytes(path, limit)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let first_bad = match is_malformed {
            true => text.find(['\u{fffd}', '\0']),
            false => memchr::memchr(0, text.as_bytes()),
        };
        let line =
            first_bad.map(|at| memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1);
        ensure!(
            line.is_none(),
            "line {} is not UTF-8 text; save the file as UTF-8 text",
            line.unwrap_or(0)
        );
        Ok(parse(&text)?)
    };
    let parsed: Result<T> = read();
    parsed.with_context(|| cannot_read(path))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
