//! Reads tables and networks, and writes networks.

use super::picture;
use crate::console;
use crate::store::write_output;
use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use p2vlmc_monitor::Network;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 1 << 30;

/// Parses a file's text: UTF-8, or what its byte order mark says.
pub fn parse<T, E>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T>
where
    anyhow::Error: From<E>,
{
    let read = || {
        let (file, mut piped) = (File::open(path)?, Vec::new());
        // SAFETY: the bytes are only read, and nothing borrows them once they are parsed. As with any
        // mapped file, another process must not rewrite it in that time.
        let mapped = unsafe { memmap2::Mmap::map(&file) };
        let bytes = match &mapped {
            Ok(mapped) if !mapped.is_empty() => &mapped[..],
            _ => file.take(MAX_BYTES + 1).read_to_end(&mut piped).map(|_| &piped[..])?,
        };
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it passes the limit of {} GiB", MAX_BYTES >> 30);
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(
            !is_malformed && memchr::memchr(0, text.as_bytes()).is_none(),
            "line {} is not UTF-8 text; save the file as UTF-8 text",
            text.lines().take_while(|line| !line.contains(['\u{fffd}', '\0'])).count() + 1
        );
        Ok(parse(&text)?)
    };
    let parsed: Result<T> = read();
    parsed.with_context(|| cannot_read(path))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub fn read_network(path: &Path) -> Result<Network> {
    let (network, notes) = parse(path, |text| match text.trim_start().starts_with(['{', '[']) {
        true => Network::from_json(text).map(|network| (network, Vec::new())),
        false => Network::from_bif(text),
    })?;
    show_notes(path, &notes);
    Ok(network)
}

pub fn show_notes(path: &Path, notes: &[String]) {
    const MAX_SHOWN: usize = 20;
    for note in notes.iter().take(MAX_SHOWN) {
        console::warn(format_args!("in {}, {note}", path.display()));
    }
    if notes.len() > MAX_SHOWN {
        console::warn(format_args!("and {} more like those", notes.len() - MAX_SHOWN));
    }
}

/// A file to write, in the format that its name says.
#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    format: fn(&Network) -> String,
}

impl Output {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            let format: fn(&Network) -> String = match extension.to_str() {
                Some("json") => Network::to_json,
                Some("bif") => Network::to_bif,
                Some("svg") => picture::svg_file,
                Some("dot" | "gv") => picture::dot,
                _ => return Err("the name must end in .json, .bif, .svg or .dot"),
            };
            Ok(Self { path, format })
        })
    }

    pub fn write(&self, network: &Network) -> Result<()> {
        let text = (self.format)(network);
        write_output(Some(&self.path), |output| Ok(output.write_all(text.as_bytes())?))
    }
}
