//! Reads the file of a Bayesian network.

use crate::input;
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
    input::show_notes(path, &notes);
    Ok(network)
}
