//! `export`: the model for other tools.

mod checkers;
mod dot;
mod json;

pub use dot::dot_string;

use super::stored::each_with_cost;
use crate::Status;
use crate::arguments::{self, Format};
use crate::session::Session;
use crate::store::write_output;
use anyhow::Result;

pub fn export(session: &Session, arguments: &arguments::Export) -> Result<Status> {
    each_with_cost(session, Some(&arguments.name), &arguments.cost, |store, stored, cost| {
        let fitted = stored.fitted(store)?;
        let model = fitted.model(cost)?;
        stored.warn_if_edited();
        write_output(arguments.output.as_deref(), |output| match arguments.format {
            Format::Json => json::write(output, stored, model),
            Format::Dot => dot::write_chain(output, stored, model),
            Format::Cfg => dot::write_graph(output, stored),
            Format::Drn => checkers::Labelled::new(stored, model)?.write_drn(output),
            Format::Prism => checkers::Labelled::new(stored, model)?.write_prism(output),
        })?;
        Ok(Status::Done)
    })
}
