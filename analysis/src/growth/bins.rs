//! Gathers runs by their size, evenly on a log scale.

use super::Term;
use crate::{Costs, Error};
use p2vlmc_learner::{Cost, Observation};
use p2vlmc_traces::ObservationId;

const BINS_IN_DOUBLING: f64 = 3.0;
/// Small sizes often take another path, such as an insertion sort. So a law is fitted to this many doublings...
const DOUBLINGS: f64 = 7.0;
/// ...or to more, if those have fewer bins than this.
const ENOUGH_BINS: usize = 6;

/// A run that observed a size above zero.
#[derive(Clone, Copy)]
pub struct SizedRun {
    pub number: usize,
    pub size: f64,
    pub total: f64,
}

/// Runs of about one size.
pub struct Bin {
    /// By size.
    pub runs: Vec<SizedRun>,
    /// The mean of each term over those.
    terms: [f64; Term::ALL.len()],
}

/// The runs that a law is fitted to.
pub struct Bins {
    /// By size.
    pub bins: Vec<Bin>,
    /// For each run of the sample, its bin.
    pub of_run: Vec<Option<u8>>,
    /// The variance of the totals at one size, over the square of their mean.
    pub scatter: f64,
}

impl Bin {
    pub fn mean_of(&self, term: Term) -> f64 {
        self.terms[term as usize]
    }

    pub fn size(&self) -> f64 {
        self.mean_of(Term::Linear)
    }

    pub fn count(&self) -> f64 {
        self.runs.len() as f64
    }

    pub fn mean_total(&self) -> f64 {
        self.runs.iter().map(|run| run.total).sum::<f64>() / self.count()
    }
}

impl Bins {
    pub fn new(costs: Costs<'_>, cost: Cost, name: ObservationId) -> Result<Self, Error> {
        let sizes = costs.runs().map(|run| match run.observation(name) {
            Some(&Observation::Number(size)) if size > 0.0 && size < 1e100 => Some(size),
            _ => None,
        })?;
        let (mut runs, mut cut_off_from) = (Vec::new(), f64::INFINITY);
        for (number, (size, measured)) in sizes.iter().zip(costs.by_run(cost)?).enumerate() {
            match size.zip(measured) {
                Some((size, (_, outcome))) if outcome.is_cut_off() => {
                    cut_off_from = cut_off_from.min(size)
                }
                Some((size, (total, _))) => {
                    runs.push(SizedRun { number, size, total: total as f64 })
                }
                None => {}
            }
        }
        // From the size at which a limit first stops a run, those that end are only the cheaper ones.
        runs.retain(|run| run.size < cut_off_from);
        runs.sort_by(|a, b| a.size.total_cmp(&b.size));

        let largest = runs.last().map_or(1.0, |run| run.size);
        let doublings = |run: &SizedRun| (largest / run.size).log2();
        let rank = |run: &SizedRun| (BINS_IN_DOUBLING * doublings(run)) as u32;
        let mut bins = Vec::new();
        for runs in runs.chunk_by(|a, b| rank(a) == rank(b)).rev() {
            if bins.len() >= ENOUGH_BINS && doublings(&runs[runs.len() - 1]) >= DOUBLINGS {
                break;
            }
            let mean = |term: Term| {
                runs.iter().map(|run| term.at(run.size)).sum::<f64>() / runs.len() as f64
            };
            bins.insert(0, Bin { runs: runs.to_vec(), terms: Term::ALL.map(mean) });
        }
        let mut of_run = vec![None; sizes.len()];
        for (at, bin) in (0..).zip(&bins) {
            bin.runs.iter().for_each(|run| of_run[run.number] = Some(at));
        }
        Ok(Self { scatter: scatter(&bins), bins, of_run })
    }

    /// The least and the greatest size.
    pub fn span(&self) -> Option<(f64, f64)> {
        Some((self.bins.first()?.runs.first()?.size, self.bins.last()?.runs.last()?.size))
    }
}

/// Neighbours in size differ by little but chance.
fn scatter(bins: &[Bin]) -> f64 {
    let (mut sum, mut pairs) = (0.0, 0.0f64);
    for (bin, mean) in bins.iter().map(|bin| (bin, bin.mean_total())).filter(|own| own.1 > 0.0) {
        sum += bin
            .runs
            .windows(2)
            .map(|pair| ((pair[1].total - pair[0].total) / mean).powi(2) / 2.0)
            .sum::<f64>();
        pairs += bin.count() - 1.0;
    }
    sum / pairs.max(1.0)
}
