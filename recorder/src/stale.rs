//! Whether today's code still does what a stored sample recorded.

use crate::{FirstRuns, Recorder, corpus};
use anyhow::Result;
use p2vlmc_traces::{Function, Inputs, Sample};

impl Recorder<'_> {
    /// Says in words what has changed since the sample, if anything has. `inputs` are today's.
    pub fn change_since(&self, sample: &Sample, inputs: &Inputs) -> Result<Option<String>> {
        let (program, tally) = (&sample.summary.program, &sample.summary.tally);
        let Some(origin) = &sample.summary.origin else {
            return Ok(Some("it was imported".to_owned()));
        };
        let is_kept = |old: &Function| {
            self.program
                .functions
                .iter()
                .any(|new| new.hash.matches(old.hash) && new.path == old.path)
        };
        if let Some(old) = program.functions_in(tally).find(|old| !is_kept(old)) {
            return Ok(Some(format!(
                "the code of `{}` in {} has changed",
                old.short_name(),
                old.file
            )));
        }
        Ok(match (origin.inputs.corpus(), inputs.corpus()) {
            (before, now)
                if !origin.workload_hash.matches(self.hash)
                    || before.is_some() != now.is_some() =>
            {
                Some("the workload's code has changed".to_owned())
            }
            (Some(before), Some(now)) if before.files != now.files => {
                corpus::difference(before, now)
                    .map(|change| format!("its corpus has changed ({change})"))
            }
            // Hashes cannot see constants, macros or untraced code, but the runs can.
            _ if origin.nondeterminism.is_none() => {
                let mut first = FirstRuns::new(program, &origin.inputs);
                sample.chunks.iter().try_for_each(|chunk| first.add(chunk))?;
                first
                    .first_difference(self, inputs)?
                    .map(|difference| format!("the code has changed, for {difference}"))
            }
            _ => None,
        })
    }
}
