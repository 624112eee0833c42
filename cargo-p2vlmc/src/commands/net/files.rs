//! Writes networks, in the format that a file's name says.

use crate::output::write_output;
use crate::pictures::network as picture;
use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use p2vlmc_monitor::Network;
use std::path::PathBuf;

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
