//! The baseline's file, which users commit.

use crate::output::write_output;
use crate::{advice, input};
use anyhow::{Context, Result, anyhow, bail, ensure};
use p2vlmc_analysis::gate::Entry;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

const FORMAT: &str = "p2vlmc baseline";
const VERSION: u64 = 2;
/// A corpus of a million files takes about half of this.
const MAX_BYTES: u64 = 256 * input::MIB;

#[derive(Default)]
pub struct Baseline {
    pub workloads: BTreeMap<String, Entry>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = |text: &str| {
            const DAMAGED: &str = "it is not a whole baseline";
            let mut json: Value = serde_json::from_str(text).context(DAMAGED)?;
            ensure!(json["format"] == FORMAT, DAMAGED);
            let read: fn(Value) -> _ = match json["version"].as_u64() {
                Some(1) => Entry::from_version1,
                Some(VERSION) => serde_json::from_value,
                _ => bail!(
                    "it has format version {}, but this cargo-p2vlmc reads versions 1 to {VERSION}",
                    json["version"]
                ),
            };
            let Value::Object(entries) = json["workloads"].take() else { bail!(DAMAGED) };
            let entries = entries.into_iter().map(|(name, entry)| Ok((name, read(entry)?)));
            let workloads: BTreeMap<_, _> = entries.collect::<Result<_>>().context(DAMAGED)?;
            ensure!(workloads.values().all(|entry| entry.setup.is_valid()), DAMAGED);
            Ok(Self { workloads })
        };
        input::parse(path, MAX_BYTES, parse).map_err(|error| {
            anyhow!(
                "{error:#}; make a baseline with `{}`",
                advice::command(&["diff", "--save", &path.to_string_lossy()])
            )
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_output(Some(path), |output| {
            let json = json!({"format": FORMAT, "version": VERSION, "workloads": self.workloads});
            write_json(output, &json, 0)?;
            Ok(writeln!(output)?)
        })
    }
}

/// A line for each cost or file: few enough to review, and small diffs.
fn write_json(output: &mut dyn Write, value: &Value, depth: usize) -> io::Result<()> {
    let Some(fields) =
        value.as_object().filter(|fields| depth < 4 && fields.values().any(Value::is_object))
    else {
        return write!(output, "{value}");
    };
    for (index, (key, value)) in fields.iter().enumerate() {
        write!(
            output,
            "{}\n{:indent$}{}: ",
            if index == 0 { "{" } else { "," },
            "",
            Value::from(key.as_str()),
            indent = 2 * depth + 2
        )?;
        write_json(output, value, depth + 1)?;
    }
    write!(output, "\n{:indent$}}}", "", indent = 2 * depth)
}
