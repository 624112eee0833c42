//! The network against SMC, by the size of the sample.

use super::plot::{BLUE, GREEN, ORANGE, frame};
use super::scenario::{FRESH, Scenario, state};
use crate::support::table;
use p2vlmc_automata::{Cell, Event, Tally};
use p2vlmc_monitor::{Options, Table, Watcher, learn};
use p2vlmc_tests::repository;
use plotters::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The bins of the eight times, and whether the car arrived first.
type Binned = ([u8; 8], bool);
/// Which of those the conditions fix: W and B of each vehicle.
const GIVEN: [usize; 4] = [0, 1, 4, 5];

/// For each condition, how often the car arrived first.
fn tallies(runs: &[Binned]) -> BTreeMap<[u8; 4], Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for (bins, is_car) in runs {
        let tally = tallies.entry(GIVEN.map(|column| bins[column])).or_default();
        (tally.successes, tally.trials) = (tally.successes + u64::from(*is_car), tally.trials + 1);
    }
    tallies
}

fn share(tally: Tally) -> f64 {
    if tally.trials == 0 { 0.5 } else { tally.successes as f64 / tally.trials as f64 }
}

/// For each condition, three estimates from the same runs: the network's, the share among the runs
/// that met it, and the paper's midpoint of a ratio of two intervals.
fn estimates(runs: &[Binned], conditions: &[[u8; 4]]) -> Vec<[f64; 3]> {
    let (mut table, label) = (Table::new(), |bin: u8| &"01234567"[usize::from(bin)..][..1]);
    table
        .push_labels("first", runs.iter().map(|run| Some(if run.1 { "Car" } else { "Ship" })))
        .unwrap();
    for column in 0..8 {
        table
            .push_labels(
                label(column),
                runs.iter().map(|run| Some(label(run.0[usize::from(column)]))),
            )
            .unwrap();
    }
    let (network, tallies) =
        (Arc::new(learn(&table, &Options::default()).unwrap().network), tallies(runs));
    let mut watcher = Watcher::new(network.clone(), network.id("first").unwrap()).unwrap();
    let estimate = |condition: &[u8; 4]| {
        watcher.reset();
        for (column, &bin) in GIVEN.into_iter().zip(condition) {
            // A bin that no run had is no evidence.
            let _ = watcher.observe_text(label(column as u8), label(bin));
        }
        let tally = tallies.get(condition).copied().unwrap_or_default();
        let [both, met] = [tally.successes, tally.trials].map(|successes| {
            Tally { successes, trials: runs.len() as u64 }.estimate(0.05).interval
        });
        let midpoint = (both[0] / met[1] + (both[1] / met[0]).min(1.0)) / 2.0;
        [watcher.forecast().unwrap().of_state("Car").unwrap(), share(tally), midpoint]
    };
    conditions.iter().map(estimate).collect()
}

pub fn figure_16() {
    const SIZES: [usize; 9] = [50, 200, 600, 2000, 6000, 20_000, 60_000, 200_000, 600_000];
    const SAMPLES: u64 = 10;
    /// Conditions of each kind. The first is plotted by itself.
    const CONDITIONS: usize = 10;
    let scenario = Scenario::bridge();
    let (binning, _) = scenario.learn(10_000, "--bins 8");
    let sample = |seed, runs| {
        let mut binned: Vec<Binned> = Vec::new();
        let bin = |row: &[Cell], column: usize| {
            state(&binning, &Event { now: 0.0, column, cell: row[column] }) as u8
        };
        let take = |cells: &[Cell]| {
            binned.extend(cells.chunks(9).map(|row| {
                (std::array::from_fn(|time| bin(row, time + 1)), row[0] == Cell::Location("Car"))
            }));
            Ok::<_, p2vlmc_automata::Error>(())
        };
        scenario.sampler(seed).rows(runs, take).unwrap();
        binned
    };

    // The paper gives only how often its two conditions occur in a million runs. These are the
    // nearest to that, among those that leave the outcome in doubt.
    let truths = tallies(&sample(FRESH, 10_000_000));
    let kinds = [("rare", 1177), ("common", 6147)];
    let conditions = kinds.map(|(_, count)| {
        let mut open: Vec<_> =
            truths.iter().filter(|truth| (0.05..0.95).contains(&share(*truth.1))).collect();
        open.sort_by_key(|truth| truth.1.trials.abs_diff(10 * count));
        open[..CONDITIONS].iter().map(|truth| *truth.0).collect::<Vec<_>>()
    });
    let all = conditions.concat();
    let (mut squares, mut first) = ([[[0.0; 3]; SIZES.len()]; 2], [[[0.0; 3]; SIZES.len()]; 2]);
    for index in 0..SAMPLES {
        let runs = sample(100 + index, SIZES[SIZES.len() - 1] as u64);
        for (at, &size) in SIZES.iter().enumerate() {
            for (number, found) in estimates(&runs[..size], &all).into_iter().enumerate() {
                let (kind, truth) = (number / CONDITIONS, share(truths[&all[number]]));
                (0..3).for_each(|method| {
                    squares[kind][at][method] += (found[method] - truth).powi(2)
                });
                if index == 0 && number % CONDITIONS == 0 {
                    first[kind][at] = found;
                }
            }
        }
    }
    let errors = squares.map(|kind| {
        kind.map(|sums| sums.map(|sum| (sum / (SAMPLES as f64 * CONDITIONS as f64)).sqrt()))
    });
    table(
        "Figure 16: root mean square error",
        "Runs | Rare: network | `given` | ratio | Common: network | `given` | ratio",
    );
    for (at, size) in SIZES.iter().enumerate() {
        let cells = errors.map(|kind| kind[at].map(|error| format!("{error:.3}")).join(" | "));
        println!("| {size} | {} |", cells.join(" | "));
    }

    let path = repository().join("docs/monitoring-accuracy.svg");
    let figure = SVGBackend::new(&path, (900, 560)).into_drawing_area();
    figure.fill(&WHITE).unwrap();
    for (panel, area) in figure.split_evenly((2, 2)).iter().enumerate() {
        let (kind, is_error) = (panel % 2, panel >= 2);
        let (name, truth) = (kinds[kind].0, truths[&conditions[kind][0]]);
        let (caption, series, top) = match is_error {
            true => (format!("error over {CONDITIONS} {name} conditions"), errors[kind], 0.4),
            false => (
                format!("a {name} condition, in {} of a million runs", truth.trials / 10),
                first[kind],
                1.0,
            ),
        };
        let mut chart =
            frame(area, &caption).build_cartesian_2d((40.0..7e5).log_scale(), 0.0..top).unwrap();
        chart
            .configure_mesh()
            .disable_mesh()
            .y_labels(6)
            .x_desc("runs")
            .x_label_formatter(&|runs| format!("{runs}"))
            .draw()
            .unwrap();
        for (method, colour) in [BLUE, RGBColor(93, 104, 120), ORANGE].into_iter().enumerate() {
            let points: Vec<_> = SIZES
                .iter()
                .zip(series)
                .map(|(&size, found)| (size as f64, found[method]))
                .collect();
            chart.draw_series([PathElement::new(points, colour.stroke_width(2))]).unwrap();
        }
        chart
            .draw_series(
                (!is_error)
                    .then(|| PathElement::new([40.0, 7e5].map(|size| (size, share(truth))), GREEN)),
            )
            .unwrap();
    }
    figure.present().unwrap();
}
