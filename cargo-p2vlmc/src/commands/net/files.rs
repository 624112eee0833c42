//! Reads tables and networks, and writes networks.

use super::picture;
use crate::output::write_output;
use crate::{console, input};
use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use p2vlmc_monitor::Network;
use std::path::{Path, PathBuf};

pub const MAX_BYTES: u64 = input::GIB;

pub fn read_network(path: &Path) -> Result<Network> {
    let (network, notes) =
        input::parse(path, MAX_BYTES, |text| match text.trim_start().starts_with(['{', '[']) {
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
    pub path: PathBuf,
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
