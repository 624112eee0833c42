//! A model's distribution beside that of runs which it never saw.

use crate::{Costs, Error};
use p2vlmc_learner::{Cost, Distances, Histogram, Model, Options, Runs, Solution, fit, judge};

/// How far a model is from the truth, and whether sampling noise explains that.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// What the true runs came to.
    pub truth: Solution,
    /// How many they are.
    pub true_runs: u64,
    /// What the model says.
    pub model: Solution,
    /// How many runs it was learnt from.
    pub model_runs: u64,
    /// From the truth to the model.
    pub distances: Distances,
    /// The chance that noise alone makes a difference this large, in the costs or in the outcomes.
    pub p_value: f64,
    /// Whether noise explains the difference, at the 1% level.
    pub is_consistent: bool,
    /// The cost at which they differ most, unless noise explains the difference of the costs.
    pub worst_at: Option<u64>,
}

impl Comparison {
    /// `solution` is the model's own, which was learnt from `model_runs` runs.
    pub fn new(model: &Model, solution: Solution, model_runs: u64, truth: &Histogram) -> Self {
        let (true_runs, truth) = (truth.runs(), Solution::of(truth));
        let of_costs = judge(model, (&solution.totals, model_runs), (&truth.totals, true_runs));
        let verdict =
            of_costs.with_outcomes((solution.outcomes, model_runs), (truth.outcomes, true_runs));
        Self {
            distances: truth.totals.distances_to(&solution.totals),
            p_value: verdict.p_value,
            is_consistent: verdict.is_consistent(),
            worst_at: (!of_costs.is_consistent()).then_some(of_costs.worst_at),
            truth,
            true_runs,
            model: solution,
            model_runs,
        }
    }
}

/// A model of half of a sample, and the other half to judge it by, for when no new run can be drawn.
pub struct HeldOut {
    /// The model.
    pub model: Model,
    /// How many runs it was learnt from.
    pub model_runs: u64,
    /// The runs that it never saw.
    pub truth: Histogram,
}

impl HeldOut {
    /// `None` if the sample has only one input, so that none can be held out.
    pub fn new(costs: Costs<'_>, cost: Cost, options: &Options) -> Result<Option<Self>, Error> {
        let sample = costs.sample;
        let (program, origin) = (&sample.summary.program, sample.summary.origin.as_ref());
        let runs = Runs::new(program, &sample.chunks);
        // The order of hashes has nothing to do with the cost.
        let keys: Vec<u64> = match origin.and_then(|origin| origin.inputs.corpus()) {
            Some(corpus) => corpus.files.iter().map(|file| file.hash).collect(),
            None => (0..runs.count())
                .map(|run| xxhash_rust::xxh3::xxh3_64(&run.to_le_bytes()))
                .collect(),
        };
        let mut distinct = keys.clone();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() < 2 {
            return Ok(None);
        }
        // Copies of a file are no further evidence, and counting them would make noise look like a misfit.
        let mut seen = std::collections::HashSet::new();
        let is_first = Vec::from_iter(keys.iter().map(|key| seen.insert(key)));
        let is_on = |held_out: bool, run: u64| {
            is_first[run as usize]
                && (keys[run as usize] < distinct[distinct.len() / 2]) == held_out
        };
        if let Cost::BuiltIn(_) = cost {
            let totals = costs.by_run(cost)?;
            let half = |side: bool| -> Histogram {
                let runs = (0..).zip(&totals).filter(|run| is_on(side, run.0));
                runs.filter_map(|run| run.1.map(|(total, outcome)| (total, outcome, 1))).collect()
            };
            let (training, truth) = (half(false), half(true));
            let model_runs = training.runs();
            let model = Model::of_totals(cost, training);
            return Ok((model_runs.min(truth.runs()) > 0).then_some(Self {
                model,
                model_runs,
                truth,
            }));
        }
        let (training, held_out) =
            (runs.select(|run| is_on(false, run))?, runs.select(|run| is_on(true, run))?);
        let training = Runs::new(program, &training);
        Ok(Some(Self {
            model: fit(&training, &[cost], options)?.remove(0),
            model_runs: training.count(),
            truth: Runs::new(program, &held_out).histograms(&[cost])?.remove(0),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, fitted, sample, uniform};
    use p2vlmc_traces::{Outcome, Sample};

    fn compared(training: &Sample, truth: &Sample) -> Comparison {
        let model = fitted(training).0;
        Comparison::new(
            &model,
            model.solve().unwrap(),
            training.summary.tally.runs,
            &fitted(truth).1,
        )
    }

    #[test]
    fn other_costs_and_other_outcomes_are_told_apart() {
        let loops = |seed, most| sample(uniform(seed, 2000, most).map(Toy::looping));
        assert!(compared(&loops(1, 20), &loops(2, 20)).is_consistent);

        let longer = compared(&loops(1, 20), &loops(2, 24));
        assert!(!longer.is_consistent && longer.worst_at.is_some());

        let fails = |(run, trips)| Toy {
            outcome: Outcome::ALL[usize::from(run % 10 == 0)],
            ..Toy::looping(trips)
        };
        let failing = compared(&loops(1, 20), &sample(uniform(2, 2000, 20).enumerate().map(fails)));
        assert!(!failing.is_consistent && failing.worst_at.is_none());
    }

    #[test]
    fn copies_of_a_file_count_once() {
        use p2vlmc_traces::{Corpus, CorpusFile, Inputs};
        let sizes = Vec::from_iter(uniform(1, 40, 30));
        let mut copies = sample((0..2000).map(|run| Toy::looping(sizes[run % 40])));
        let files =
            (0..2000).map(|run| CorpusFile { path: run.to_string(), hash: run % 40 }).collect();
        copies.summary.origin.as_mut().unwrap().inputs =
            Inputs::Corpus(Corpus { directory: String::new(), pattern: String::new(), files });
        let costs = Costs { sample: &copies, times: None };
        let HeldOut { model, model_runs, truth } =
            HeldOut::new(costs, Cost::Steps, &Options::default()).unwrap().unwrap();
        assert_eq!((model_runs, truth.runs()), (20, 20));
        assert!(Comparison::new(&model, model.solve().unwrap(), model_runs, &truth).is_consistent);
    }

    #[test]
    fn half_is_held_out_if_there_are_two_inputs() {
        let held_out = |runs| {
            HeldOut::new(
                Costs { sample: &sample(uniform(1, runs, 9).map(Toy::looping)), times: None },
                Cost::Steps,
                &Options::default(),
            )
        };
        let halves = held_out(301).unwrap().unwrap();
        assert_eq!((halves.model_runs, halves.truth.runs()), (151, 150));
        assert!(held_out(1).unwrap().is_none());
    }
}
