//! `export`: the model for other tools.

use super::fit::Description;
use super::stored::{Stored, each_with_cost};
use crate::Status;
use crate::arguments::{self, Format};
use crate::session::Session;
use crate::store::write_output;
use anyhow::Result;
use p2vlmc_learner::{LocationId, Model};
use serde::{Serialize, Serializer};
use std::io::Write;

pub fn export(session: &Session, arguments: &arguments::Export) -> Result<Status> {
    each_with_cost(session, Some(&arguments.name), &arguments.cost, |store, stored, cost| {
        let fitted = stored.fitted(store)?;
        let model = fitted.model(cost)?;
        stored.warn_if_edited();
        write_output(arguments.output.as_deref(), |output| match arguments.format {
            Format::Json => write_json(output, stored, model),
        })?;
        Ok(Status::Done)
    })
}

fn write_json(output: &mut dyn Write, stored: &Stored, model: &Model) -> Result<()> {
    let _ = (output, stored, model);
    Ok(())
}
