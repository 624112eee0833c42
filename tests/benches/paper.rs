//! The paper's Figure 5, its Table I, and our column of its Table II. The figure goes into `docs`.

mod support;

use p2vlmc_learner::{Chain, Cost, LocationId, Options, Pruning, Runs};
use p2vlmc_tests::{Fixture, paper, repository};
use plotters::prelude::*;
use std::collections::HashMap;
use support::{best_of, table, usage};

/// The paper does not give its counts in the text.
const RUNS: u64 = 100_000;

fn main() {
    support::run_parts(&[("figure-5", figure_5), ("table-1", table_1), ("table-2", table_2)]);
}

fn figure_5() {
    table(
        "Figure 5: `--alpha 1`",
        "Program | Runs | Order | Nodes | KL from its own runs | KL from fresh runs | Fresh runs ruled out",
    );
    let fixture = Fixture::bench_programs();
    let path = repository().join("docs/figure-5.svg");
    let figure = SVGBackend::new(&path, (1050, 720)).into_drawing_area();
    figure.fill(&WHITE).unwrap();
    let names = "double_loop nested_loop bubble_sort insertion_sort quick_sort binary_search newton_sqrt euclid miller_rabin";
    for (name, area) in names.split(' ').zip(figure.split_evenly((3, 3))) {
        let runs = &fixture.json(&format!("sample {name}"))["runs"];
        let fit = fixture.json(&format!("fit {name} --alpha 1"));
        let [own, fresh] = [format!("--truth {name}"), String::new()]
            .map(|flags| fixture.run(&format!("compare {name} --json {flags}")).json());
        let [own_kl, kl, ruled_out] = [&own["kl"], &fresh["kl"], &fresh["unexplained"]]
            .map(|number| number.as_f64().unwrap());
        println!(
            "| `{name}` | {runs} | {} | {} | {own_kl:.0e} | {kl:.1e} | {ruled_out:.1e} |",
            fit["order"], fit["nodes"]
        );

        let [truth, model] = ["truth", "model"]
            .map(|side| serde_json::from_value::<Vec<(f64, f64)>>(fresh[side].clone()).unwrap());
        let (first, last) = (truth[0].0 - 1.0, truth[truth.len() - 1].0 + 1.0);
        let highest = truth.iter().chain(&model).map(|point| point.1).fold(0.0, f64::max);
        let mut builder = ChartBuilder::on(&area);
        builder
            .caption(name, ("sans-serif", 17))
            .margin(8)
            .x_label_area_size(22)
            .y_label_area_size(40);
        let mut chart = builder.build_cartesian_2d(first..last, 0.0..1.05 * highest).unwrap();
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels(6)
            .y_labels(5)
            .x_label_formatter(&|steps| format!("{steps}"))
            .draw()
            .unwrap();
        let bar = |&(steps, share): &(f64, f64)| {
            Rectangle::new(
                [(steps - 0.4, 0.0), (steps + 0.4, share)],
                RGBColor(127, 168, 217).filled(),
            )
        };
        chart.draw_series(truth.iter().map(bar)).unwrap();
        let inside = model.iter().filter(|point| (first..last).contains(&point.0));
        chart
            .draw_series(inside.map(|&point| Circle::new(point, 2, RGBColor(209, 73, 31).filled())))
            .unwrap();
    }
    figure.present().unwrap();
}

fn table_1() {
    table("Table I", "Program | α | Order | L | Nodes");
    for (name, program) in paper::TABLE_1 {
        let (fixture, text) = (Fixture::empty(), paper::traces(RUNS, program));
        fixture.write("traces.txt", &text);
        fixture.json("import t traces.txt");
        for alpha in [1.0, 0.9, 0.8, 0.7] {
            let fit = fixture.json(&format!("fit t --alpha {alpha}"));
            println!(
                "| {name} | {alpha} | {} | {:.2} | {} |",
                fit["order"],
                prefix_loss(&text, alpha),
                fit["nodes"]
            );
        }
    }
}

/// The paper's column L: the mean over runs of the sum over prefixes of -ln P(prefix).
fn prefix_loss(text: &str, alpha: f64) -> f64 {
    let (summary, chunks) = p2vlmc_traces::import("t", text).unwrap();
    let options = Options { pruning: Some(Pruning::Alpha(alpha)), ..Options::default() };
    let model =
        p2vlmc_learner::fit(&Runs::new(&summary.program, &chunks), &[Cost::Steps], &options)
            .unwrap()
            .remove(0);
    let locations: HashMap<String, LocationId> = model
        .as_chain()
        .locations
        .names(&summary.program, Cost::Steps)
        .into_iter()
        .zip((0..).map(LocationId::new))
        .collect();
    let chain = model.chain().unwrap();
    let mut loss = 0.0;
    for line in text.lines() {
        let (mut state, mut of_prefix) = (Chain::START, 0.0);
        // The end of the run is a symbol too, and has no location.
        for location in line.split_whitespace().map(|word| Some(locations[word])).chain([None]) {
            let (next, probability) =
                chain.transitions(state).find(|next| chain.location(next.0) == location).unwrap();
            (state, of_prefix) = (next, of_prefix - probability.ln());
            loss += of_prefix;
        }
    }
    loss / summary.tally.runs as f64
}

fn table_2() {
    table(
        "Table II: `import` and `fit --alpha 1`, one thread",
        "Program | Iterations | CPU | Memory",
    );
    let double = [10, 15, 20, 30].map(|most| {
        (
            "Double Loop",
            most,
            paper::traces(RUNS, |rng, trace| paper::double_loop(most, rng, trace)),
        )
    });
    let nested = [4, 5, 6, 8].map(|most| {
        (
            "Nested Loop",
            most,
            paper::traces(RUNS, |rng, trace| paper::nested_loop(most, rng, trace)),
        )
    });
    for (name, most, text) in double.into_iter().chain(nested) {
        let fixture = Fixture::empty();
        fixture.write("traces.txt", &text);
        let used = best_of(5, || {
            usage(&mut fixture.p2vlmc("import t traces.txt -j1"))
                .then(usage(&mut fixture.p2vlmc("fit t --alpha 1 -j1")))
        });
        println!("| {name} | {most} | {:.3} s | {:.0} MB |", used.cpu, used.megabytes);
    }
}
