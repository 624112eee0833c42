//! Models of format version 1, which stored a histogram as a chain through its totals.

use crate::{ChainModel, ContextTree, Cost, Histogram, Locations, ModelKind, Scheme, Solution};
use serde::Deserialize;

/// Turns into a [`Model`](crate::Model) of today.
#[derive(Deserialize)]
pub struct Model {
    cost: Cost,
    locations: Locations,
    tree: ContextTree,
    cutoff: f64,
    reasons: Vec<String>,
    solution: Option<Solution>,
}

impl From<Model> for crate::Model {
    fn from(Model { cost, locations, tree, cutoff, reasons, solution }: Model) -> Self {
        let kind = match locations.scheme {
            Scheme::Histogram => ModelKind::Histogram(histogram(&locations, &tree)),
            _ => ChainModel { locations, tree, cutoff, solution }.into(),
        };
        Self { cost, reasons, kind }
    }
}

/// Each context is one location, whose amount is a total and which only endings follow.
fn histogram(locations: &Locations, tree: &ContextTree) -> Histogram {
    let counts = tree.contexts().flat_map(|context| {
        let total = locations.amount(context.locations[0]);
        context.counts.iter().filter_map(move |&(next, runs)| Some((total, next.outcome()?, runs)))
    });
    counts.collect()
}

/// The expected figures are what release 0.1 printed for the file.
#[cfg(test)]
mod tests {
    use crate::{Cost, Model, ModelKind, Options, Scheme};
    use p2vlmc_traces::Outcome::{Erred, Panicked, Returned};
    use p2vlmc_traces::{CostId, Format, Program};

    /// Release 0.1 fitted these to 200 runs of a short loop, with a cost that is too wide for a chain.
    fn stored() -> Vec<super::Model> {
        let file = include_bytes!("../reference/version1.model");
        let (_sample_checksum, options, models): (u64, Options, Vec<super::Model>) =
            Format { kind: "model", version: 1 }.read_value(file).unwrap();
        assert_eq!(options, Options::default());
        models
    }

    fn released() -> [Model; 2] {
        Vec::from_iter(stored().into_iter().map(Model::from)).try_into().unwrap()
    }

    fn assert_figures(model: &Model, sizes: (u64, u64, u32), cutoff: f64, log_likelihood: f64) {
        assert_eq!((model.location_count(), model.node_count(), model.order()), sizes);
        assert_eq!(model.cutoff(), cutoff);
        assert!((model.log_likelihood() - log_likelihood).abs() < 1e-14);
    }

    #[test]
    fn a_released_chain_stays_a_chain() {
        let [model, _] = released();
        assert_eq!(
            (model.cost, model.scheme(), model.reasons.len()),
            (Cost::Steps, Scheme::Unwound, 3)
        );
        assert_figures(&model, (14, 18, 3), 8.662937850461535, -1.9298897985866705);
        let solution = model.solve().unwrap();
        assert!((solution.totals.mean() - 9.64).abs() < 1e-12);
        assert_eq!(solution.outcomes[1..3], [0.2, 0.065]);
    }

    #[test]
    fn a_released_histogram_becomes_a_histogram() {
        let [_, model] = released();
        let counts = [
            (0, Returned, 37),
            (0, Erred, 22),
            (1, Returned, 18),
            (100_000_000, Returned, 16),
            (100_000_000, Panicked, 13),
            (100_000_001, Returned, 24),
            (200_000_000, Returned, 52),
            (200_000_001, Erred, 18),
        ];
        assert_eq!(model.kind, ModelKind::Histogram(counts.into_iter().collect()));
        assert_eq!((model.cost, model.reasons.len()), (Cost::Named(CostId::new(1)), 5));
        assert_figures(&model, (6, 6, 1), 0.0, -1.9727973339310239);
        assert!(model.replicates(10, drop).is_none());
        assert_eq!(model.as_chain().locations.names(&Program::default(), model.cost)[7], "total=1");
    }

    #[test]
    fn a_histogram_is_exported_and_solved_as_the_released_chain_was() {
        let old = stored().pop().unwrap();
        let [_, model] = released();
        let chain = model.as_chain();
        assert_eq!((&chain.locations, &chain.tree), (&old.locations, &old.tree));
        assert_eq!(model.log_likelihood().to_bits(), old.tree.log_likelihood().to_bits());
        assert_eq!(model.solve().ok(), old.solution);
    }

    #[test]
    fn both_kinds_can_be_stored_again() {
        let (format, mut file) = (Format { kind: "model", version: 2 }, Vec::new());
        format.write_value(&mut file, &released()).unwrap();
        assert_eq!(format.read_value(&file), Ok(released()));
    }
}
