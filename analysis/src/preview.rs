//! How the forecast of one stored run narrows as that run goes on.

use p2vlmc_forecast::{Effort, Error, Network, Stage, Tracker, choose, learn, replay};
use p2vlmc_learner::{Cost, Runs};
use p2vlmc_traces::{Chunk, Sample};
use std::sync::Arc;

/// The quantiles of each forecast: the median, and the ends of the 50% and 90% intervals.
pub const PREVIEW_LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
const POINTS: u64 = 80;
/// With fewer runs, a network would mostly show its prior.
const LEAST_RUNS: u64 = 100;

/// A run to show forecasts of, from among a sample's first.
pub struct ForecastPreview<'a> {
    /// Its number.
    pub run: u64,
    /// Its steps, which at most one run in ten exceeds.
    pub steps: u64,
    sample: &'a Sample,
    /// The first runs, and how many they are.
    chunks: &'a [Chunk],
    runs: u64,
}

impl<'a> ForecastPreview<'a> {
    /// `None` if the runs have too few steps for there to be anything to forecast.
    pub fn of(sample: &'a Sample) -> Result<Option<Self>, crate::Error> {
        let (end, chunks) = Effort::QUICK.window(&sample.summary.tally, &sample.chunks);
        let mut runs = Runs::new(&sample.summary.program, chunks)
            .map(|run| (run.total(Cost::Steps), run.number))?;
        runs.truncate(end as usize);
        runs.sort_unstable();
        let (steps, run) = runs[runs.len() * 9 / 10];
        Ok((steps >= 2).then_some(Self { run, steps, sample, chunks, runs: runs.len() as u64 }))
    }

    /// A network that is quick to find, learnt without the run. `None` if there are too few others.
    pub fn quick_network(&self) -> Result<Option<(Arc<Network>, Tracker)>, Error> {
        if self.runs < LEAST_RUNS {
            return Ok(None);
        }
        let (summary, is_kept) = (&self.sample.summary, |run| run < self.runs && run != self.run);
        let definitions = choose(summary, self.chunks, Effort::QUICK)?.definitions;
        let network = Arc::new(learn(&definitions, &summary.program, self.chunks, is_kept)?);
        Ok(Some((network.clone(), Tracker::with(network, definitions, &summary.program)?)))
    }

    /// At evenly spaced steps of the run: the steps so far, and the [`PREVIEW_LEVELS`] of the total.
    pub fn forecasts(&self, tracker: &mut Tracker) -> Result<Vec<(f64, [f64; 5])>, Error> {
        let mut stops =
            Vec::from_iter((0..=POINTS).map(|point| 1 + (self.steps - 1) * point / POINTS));
        stops.dedup();
        let (alphabet, mut points) = (self.sample.summary.program.alphabet(), Vec::new());
        for chunk in self.chunks.iter().filter(|chunk| chunk.runs.contains(&self.run)) {
            let stops = |run| (run == self.run).then_some(&stops[..]);
            replay(chunk, &alphabet, tracker, stops, |tracker, _, stage| {
                if let (Stage::Stop(_), Ok(outlook)) = (stage, tracker.outlook()) {
                    points.push((
                        outlook.steps() as f64,
                        PREVIEW_LEVELS.map(|level| outlook.quantile(level) as f64),
                    ));
                }
            })?;
        }
        Ok(points)
    }
}
