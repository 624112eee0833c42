//! The bridge and the job shop: their networks, and forecasts with and without `now`.

use super::plot::{Area, BLUE, GREEN, ORANGE, frame};
use super::scenario::{FRESH, STAGES, Scenario, observe, print_arcs, query_time, state};
use crate::support::table;
use p2vlmc_automata::{Event, Property, Settings};
use p2vlmc_monitor::{Network, Watcher};
use p2vlmc_tests::repository;
use plotters::prelude::*;
use std::sync::Arc;

pub fn table_1() {
    let monitors = STAGES.into_iter().map(|stage| Property::Monitor(format!("First{stage}")));
    let scenario = Scenario::new("bridge", &[], monitors);
    let (network, _) = scenario.learn(10_000, "--prior 0");
    print_arcs("Figure 5", &network);
    table("Table 1: P(W = Car)", "C | END | Network | Conditional SMC, 10⁷ runs");
    for (c, end) in [("Car", "Car"), ("Car", "Ship"), ("Ship", "Car"), ("Ship", "Ship")] {
        let mut watcher = Watcher::new(network.clone(), network.id("FirstW").unwrap()).unwrap();
        watcher
            .observe_text("FirstC", c)
            .and_then(|()| watcher.observe_text("FirstEND", end))
            .unwrap();
        let learnt = watcher.forecast().map_or("impossible".into(), |forecast| {
            format!("{:.4}", forecast.of_state("Car").unwrap())
        });
        let settings = Settings { runs: Some(10_000_000), seed: FRESH, ..Settings::default() };
        let checked = scenario
            .check(&format!("<> FirstW.Car given <> FirstC.{c} && FirstEND.{end}"), settings);
        let checked = checked
            .map_or("no run".into(), |(tally, _)| format!("{:.4?}", tally.estimate(0.05).interval));
        println!("| {c} | {end} | {learnt} | {checked} |");
    }
}

/// What a watcher is told of the time.
#[derive(Clone, Copy, PartialEq)]
enum Clock {
    /// Nothing, as in the paper.
    Unused,
    /// That the target has not come yet.
    TargetOnly,
    /// That nothing else has either.
    Used,
}

/// Calls `ask` at each of these times before the target is known, having observed the run so far.
fn follow(
    watcher: &mut Watcher,
    run: &[Event],
    clock: Clock,
    times: impl Iterator<Item = f64>,
    mut ask: impl FnMut(f64, &mut Watcher),
) {
    watcher.reset();
    let (known, mut events) = (outcome(watcher, run).now, run.iter().peekable());
    for now in times.take_while(|&now| now < known) {
        while let Some(event) = events.next_if(|event| event.now <= now) {
            observe(watcher, event);
        }
        watcher.set_now((clock != Clock::Unused).then_some(now)).unwrap();
        ask(now, watcher);
    }
}

fn outcome<'a>(watcher: &Watcher, run: &[Event<'a>]) -> Event<'a> {
    *run.iter().find(|event| event.column == watcher.target().index()).unwrap()
}

fn watcher(network: &Arc<Network>, target: &str, clock: Clock) -> Watcher {
    let mut watcher = Watcher::new(network.clone(), network.id(target).unwrap()).unwrap();
    let others = network.ids().filter(|&id| network[id].name() != target);
    others.filter(|_| clock == Clock::TargetOnly).for_each(|id| watcher.hide(id));
    watcher
}

/// The mean over a run's forecasts of −ln P(the target's true bin).
fn log_loss(watcher: &mut Watcher, run: &[Event], clock: Clock, is_periodic: bool) -> f64 {
    let truth = state(watcher.network(), &outcome(watcher, run));
    let (mut times, mut losses): (Vec<f64>, Vec<f64>) =
        (run.iter().map(|event| event.now).collect(), Vec::new());
    times.dedup();
    if is_periodic {
        times = (1..200).map(f64::from).collect();
    }
    follow(watcher, run, clock, times.into_iter(), |_, watcher| {
        let forecast = watcher.forecast().unwrap();
        let range = forecast.target().bins().and_then(|bins| bins.range(truth));
        losses.push(
            -range
                .map_or(forecast.posterior()[truth], |range| forecast.probability(range).unwrap())
                .ln(),
        );
    });
    mean(&losses)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn forecasts() {
    let sections = (0..12)
        .map(|index| format!("has_read[{}][{}]", 1 + index / 4, ["a", "b", "c", "d"][index % 4]));
    let times =
        (1..=3).map(|reader| format!("Reader({reader}).Done")).chain(sections).map(Property::Time);
    let scenarios = [
        ("Figure 8", Scenario::bridge(), &["time(Car.END)", "FirstEND"][..]),
        (
            "Figure 12",
            Scenario::new("job-shop", &[], times),
            &["time(Reader(1).Done)", "time(Reader(2).Done)"],
        ),
    ];
    let path = repository().join("docs/monitoring-forecasts.svg");
    let figure = SVGBackend::new(&path, (900, 320)).into_drawing_area();
    figure.fill(&WHITE).unwrap();
    let mut rows = Vec::new();
    for ((title, scenario, targets), area) in scenarios.iter().zip(figure.split_evenly((1, 2))) {
        let ((network, _), sampler) = (scenario.learn(10_000, "--bins 8"), scenario.sampler(FRESH));
        let runs: Vec<_> = (0..10_000).map(|run| sampler.timeline(run).unwrap()).collect();
        print_arcs(title, &network);
        println!("\nA query takes {:.2} µs.", 1e6 * query_time(&network, runs.iter().cloned()));
        if let Some(id) = network.find("time(Car.B)") {
            println!("\nThe edges of `time(Car.B)`: {:.3?}", network[id].bins().unwrap().edges());
        }
        plot_forecast(&area, &network, targets[0], &runs[0]);
        for (target, is_periodic) in
            targets.iter().flat_map(|target| [(target, false), (target, true)])
        {
            let [unused, target_only, used] =
                [Clock::Unused, Clock::TargetOnly, Clock::Used].map(|clock| {
                    let mut watcher = watcher(&network, target, clock);
                    runs.iter()
                        .map(|run| log_loss(&mut watcher, run, clock, is_periodic))
                        .collect::<Vec<_>>()
                });
            let gains: Vec<f64> =
                unused.iter().zip(&used).map(|(without, with)| without - with).collect();
            let [gain, square] = [1, 2]
                .map(|power| mean(&gains.iter().map(|gain| gain.powi(power)).collect::<Vec<_>>()));
            let margin = 1.96 * ((square - gain * gain) / runs.len() as f64).sqrt();
            let (when, losses) = (
                if is_periodic { "each time unit" } else { "each observation" },
                [unused, target_only, used],
            );
            let losses = losses.map(|losses| format!("{:.4}", mean(&losses))).join(" | ");
            rows.push(format!("| `{target}` | {when} | {losses} | {gain:.4} ± {margin:.4} |"));
        }
    }
    figure.present().unwrap();
    table(
        "Log-loss on 10,000 fresh runs",
        "Target | Asked at | The paper's | `now` for the target alone | `now` | Gain, at 95%",
    );
    println!("{}", rows.join("\n"));
}

/// The 5%, 50% and 95% quantiles as a run goes on, the truth, and a dot at each observation.
fn plot_forecast(area: &Area, network: &Arc<Network>, target: &str, run: &[Event]) {
    let end = outcome(&watcher(network, target, Clock::Used), run).now;
    let curves = [Clock::Unused, Clock::Used].map(|clock| {
        let (mut points, times) = (Vec::new(), (0..120).map(|step| end * f64::from(step) / 120.0));
        follow(&mut watcher(network, target, clock), run, clock, times, |now, watcher| {
            let forecast = watcher.forecast().unwrap();
            points.push((now, [0.05, 0.5, 0.95].map(|level| forecast.quantile(level).unwrap())));
        });
        points
    });
    let values = || curves.iter().flatten().flat_map(|point| point.1).chain([end]);
    let range = values().fold(end, f64::min) - 1.0..values().fold(end, f64::max) + 1.0;
    let mut chart = frame(area, target).build_cartesian_2d(0.0..end, range).unwrap();
    chart.configure_mesh().disable_mesh().x_labels(7).y_labels(6).x_desc("now").draw().unwrap();
    for (points, colour) in curves.iter().zip([ORANGE, BLUE]) {
        let level = |index: usize| points.iter().map(move |point| (point.0, point.1[index]));
        chart
            .draw_series([Polygon::new(
                level(0).chain(level(2).rev()).collect::<Vec<_>>(),
                colour.mix(0.2),
            )])
            .unwrap();
        chart
            .draw_series([PathElement::new(level(1).collect::<Vec<_>>(), colour.stroke_width(2))])
            .unwrap();
    }
    chart.draw_series([PathElement::new([(0.0, end), (end, end)], GREEN)]).unwrap();
    let seen = run.iter().filter(|event| event.now < end);
    chart.draw_series(seen.map(|event| Circle::new((event.now, end), 3, GREEN.filled()))).unwrap();
}
