//! `list`: names the workloads.

use crate::session::Session;
use crate::status::Status;
use anyhow::Result;
use serde::Serialize;
use std::fmt;

pub fn run(session: &Session) -> Result<Status> {
    for workload in session.all_workloads()? {
        session
            .print(&Listed { workload: &workload.name, package: workload.full_name.package() })?;
    }
    Ok(Status::Done)
}

#[derive(Serialize)]
struct Listed<'a> {
    workload: &'a str,
    package: Option<&'a str>,
}

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.workload)
    }
}
