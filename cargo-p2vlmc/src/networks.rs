//! Reads the file of a Bayesian network.

use crate::{console, input};
use anyhow::Result;
use p2vlmc_monitor::Network;
use std::path::Path;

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
