//! `import`: stores others' traces as a sample.

use super::sample::Sampled;
use crate::names::FullName;
use crate::record::Stop;
use crate::session::Session;
use crate::{Status, arguments, console};
use anyhow::{Context, Result, ensure};
use p2vlmc_traces::SampleWriter;

pub fn import(
    session: &Session,
    arguments::Import { name, file }: &arguments::Import,
) -> Result<Status> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "line {} of {} is not UTF-8 text; save the file as UTF-8",
        text.lines().take_while(|line| !line.contains(['\u{fffd}', '\0'])).count() + 1,
        file.display()
    );
    let (summary, chunks) = p2vlmc_traces::import(name, &text)
        .with_context(|| format!("cannot import {}", file.display()))?;
    if p2vlmc_traces::may_have_title(&text) {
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
