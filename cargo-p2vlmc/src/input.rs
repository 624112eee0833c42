//! Reads the text files that users name, up to a limit.

use crate::console;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Fails if a file of this size passes the limit.
pub fn check_size(size: u64, limit: u64) -> io::Result<()> {
    match (size <= limit, limit % GIB) {
        (true, _) => Ok(()),
        (false, 0) => Err(io::Error::other(format!("it passes the limit of {} GiB", limit / GIB))),
        (false, _) => Err(io::Error::other(format!("it passes the limit of {} MiB", limit / MIB))),
    }
}

/// The file is copied and not mapped, since an editor or a logger may rewrite it while it is parsed. A `.gz` is unpacked.
pub fn bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size, limit)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(bytes.spare_capacity_mut());
    // A pipe has no size, and a file may grow.
    match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz")) {
        true => flate2::read::MultiGzDecoder::new(file).take(limit + 1).read_to_end(&mut bytes)?,
        false => file.take(limit + 1).read_to_end(&mut bytes)?,
    };
    check_size(bytes.len() as u64, limit).map(|()| bytes)
}

/// Filling small pages one by one would take as long as importing a large file does.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(room: &mut [std::mem::MaybeUninit<u8>]) {
    if let Some(aligned) = room.get_mut(room.as_ptr().align_offset(2 * MIB as usize)..) {
        // SAFETY: this advice changes how the memory is backed, and never what it holds.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), aligned.len(), libc::MADV_HUGEPAGE) };
    }
}

/// What a reader has passed over in a file, or doubts.
pub fn show_notes(path: &Path, notes: &[String]) {
    const MAX_SHOWN: usize = 20;
    for note in notes.iter().take(MAX_SHOWN) {
        console::warn(format_args!("in {}, {note}", path.display()));
    }
    if notes.len() > MAX_SHOWN {
        console::warn(format_args!("and {} more like those", notes.len() - MAX_SHOWN));
    }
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

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_as_it_was_read_while_its_file_is_rewritten() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first").unwrap();
        let rewrite = |text: &str| std::fs::write(&file, "other").map(|()| text.to_owned());
        assert_eq!(super::parse(file.path(), super::MIB, rewrite).unwrap(), "first");
    }
}
