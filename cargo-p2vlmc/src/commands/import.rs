//! `import`: stores others' traces as a sample.

use crate::session::Session;
use crate::status::Status;
use crate::words::sampled::Sampled;
use crate::{console, input};
use anyhow::Result;
use p2vlmc_recorder::{FullName, Stop};
use p2vlmc_traces::{SampleWriter, may_have_title};
use std::path::PathBuf;

const MAX_BYTES: u64 = 16 * input::GIB;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to call these runs
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// The text file that holds them
    file: PathBuf,
}

pub fn run(session: &Session, Arguments { name, file }: &Arguments) -> Result<Status> {
    let read = |text: &str| anyhow::Ok((p2vlmc_traces::import(name, text)?, may_have_title(text)));
    let ((summary, chunks), has_title) = input::parse(file, MAX_BYTES, read)?;
    if has_title {
        console::warn(format!(
            "the first line of {} shares no symbol with those after it, but counts as a run; if it \
             is a title or a header, remove it and import again",
            file.display()
        ));
    }
    session.store()?.lock()?.write_sample(&FullName::of_import(name), |output| {
        let mut file = SampleWriter::new(output)?;
        chunks.iter().try_for_each(|chunk| file.write(chunk))?;
        file.finish(&summary)?;
        Ok(())
    })?;
    session.print(&Sampled::new(&summary, Stop::Requested))?;
    Ok(Status::Done)
}
