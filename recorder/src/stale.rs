//! Whether today's code still does what a stored sample recorded.

use crate::{Counter, FirstRuns, Order, Recorder, WantedStacks, corpus};
use anyhow::Result;
use p2vlmc_traces::{BuiltIn, Function, Inputs, Outcome, Sample};

/// So many of the first runs are counted again.
const RECOUNTED_RUNS: u64 = 32;

impl Counter<'_> {
    /// Says in words how today's counts differ from a sample's, if they do and the code is the cause.
    pub fn change_since(&mut self, sample: &Sample) -> Result<Option<String>> {
        let counted = sample.summary.counted.as_ref().filter(|own| own.variation.is_none());
        let Some(rows) = counted.and_then(|own| own.shares.first()?.rows.first()) else {
            return Ok(None);
        };
        let before = rows.unpack()?;
        let whole = before.iter().take_while(|row| row.outcome <= Outcome::Panicked).count() as u64;
        let order =
            Order { runs: 0..whole.min(RECOUNTED_RUNS), doubtful: &[], stacks: WantedStacks::None };
        let now = self.count(&order, 1, |_| ())?.counted;
        let totals = before
            .into_iter()
            .zip(now.rows()?)
            .map(|(was, is)| [was, is].map(|row| row.total(BuiltIn::Instructions)));
        // Another environment moves the heap, and with it the few instructions that align a copy.
        let changed = (0..)
            .zip(totals)
            .find(|(_, [was, is])| now.variation.is_none() && was.abs_diff(*is) > was / 200);
        Ok(changed.map(|(run, [was, is]): (u64, _)| {
            format!("the code has changed, for run {run} takes {is} instructions, not {was}")
        }))
    }
}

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
            _ if origin.nondeterminism.is_none()
                && (tally.steps > 0 || sample.summary.counted.is_none()) =>
            {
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
