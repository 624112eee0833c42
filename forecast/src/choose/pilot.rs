//! The runs on which properties are tried: most to learn from, and the others to forecast.

use super::Effort;
use crate::stored::{Stage, replay};
use crate::{Code, Definitions, Error, Meter, Property, Reading};
use p2vlmc_traces::{Alphabet, Chunk, Program, Summary};
use rayon::prelude::*;

/// Each waking sends a block of events the slow way.
const STEPS_PER_WAKING: u64 = 2_000;

pub struct Pilot<'a> {
    program: &'a Program,
    alphabet: Alphabet,
    code: &'a [Code],
    chunks: &'a [Chunk],
    /// Runs from this number on are left out.
    end: u64,
    /// One run in so many is held out.
    stride: u64,
    pub checkpoints: Vec<u64>,
}

/// A property's readings.
#[derive(Clone)]
pub struct Column {
    pub property: Property,
    /// At the end of each run to learn from.
    pub training: Vec<Reading>,
    /// At the end of each held-out run.
    pub held_out: Vec<Reading>,
    /// At each checkpoint that a held-out run reaches.
    pub cases: Vec<Reading>,
    /// The work of following it, less what is affordable, over all the runs.
    excess_wakings: i64,
}

impl<'a> Pilot<'a> {
    pub fn new(
        Summary { program, tally, .. }: &'a Summary,
        code: &'a [Code],
        all: &'a [Chunk],
        effort: Effort,
    ) -> Self {
        let (end, chunks) = effort.window(tally, all);
        let stride = end.div_ceil(effort.held_out).max(3);
        Self {
            program,
            alphabet: program.alphabet(),
            code,
            chunks,
            end,
            stride,
            checkpoints: Vec::new(),
        }
    }

    /// Multiples of the golden ratio are evenly spread, and fall in with no period that runs may have.
    fn is_held_out(&self, run: u64) -> bool {
        run.wrapping_mul(0x9e37_79b9_7f4a_7c15) > u64::MAX - u64::MAX / self.stride
    }

    /// With `trains` false, only the held-out runs are measured.
    pub fn measure(&self, properties: Vec<Property>, trains: bool) -> Result<Vec<Column>, Error> {
        let definitions = Definitions::new("", self.code.to_vec(), properties);
        let meter = Meter::new(&definitions, self.program)?;
        let column = |property| {
            let (training, held_out, cases) = Default::default();
            Column { property, training, held_out, cases, excess_wakings: 0 }
        };
        let mut columns: Vec<Column> = definitions.properties.into_iter().map(column).collect();
        let stops = |run| match self.is_held_out(run) {
            _ if run >= self.end => None,
            true => Some(&self.checkpoints[..]),
            false => trains.then_some(&[][..]),
        };
        let of_chunk = |chunk| {
            let mut columns = columns.clone();
            replay(chunk, &self.alphabet, &mut meter.clone(), stops, |meter, run, stage| {
                for (index, column) in columns.iter_mut().enumerate() {
                    if stage == Stage::End {
                        let affordable = 4 + meter.steps() / STEPS_PER_WAKING;
                        column.excess_wakings += meter.wakings(index) as i64 - affordable as i64;
                    }
                    let readings = match stage {
                        Stage::Stop(_) => &mut column.cases,
                        Stage::End if self.is_held_out(run) => &mut column.held_out,
                        Stage::End => &mut column.training,
                    };
                    readings.push(meter.reading(index));
                }
            })?;
            Ok(columns)
        };
        let parts: Vec<_> = self.chunks.par_iter().map(of_chunk).collect::<Result<_, Error>>()?;
        for part in parts {
            for (column, part) in columns.iter_mut().zip(part) {
                column.training.extend(part.training);
                column.held_out.extend(part.held_out);
                column.cases.extend(part.cases);
                column.excess_wakings += part.excess_wakings;
            }
        }
        Ok(columns)
    }
}

impl Column {
    /// Whether it has numbers, or few labels.
    pub fn can_be_coarse(&self) -> bool {
        let label = |reading: &Reading| {
            if let Reading::Label(label) = reading { Some(label.clone()) } else { None }
        };
        self.training.iter().filter_map(label).collect::<foldhash::HashSet<_>>().len() <= 20
    }

    /// Whether a live call can follow it cheaply. A span in a recursive function may have to look at
    /// every call that it makes.
    pub fn is_affordable(&self) -> bool {
        self.excess_wakings <= 0
    }
}

pub fn numbers(readings: &[Reading]) -> impl Iterator<Item = f64> + Clone {
    readings
        .iter()
        .filter_map(|reading| if let Reading::Number(x) = reading { Some(*x) } else { None })
}

/// The distinct values that cut some numbers into so many equal parts, ascending.
pub fn cuts(numbers: impl Iterator<Item = f64>, parts: usize) -> Vec<f64> {
    let mut all: Vec<f64> = numbers.collect();
    all.sort_unstable_by(f64::total_cmp);
    let mut cuts: Vec<f64> =
        (1..parts).filter_map(|part| all.get(part * all.len() / parts)).copied().collect();
    cuts.dedup();
    cuts
}
