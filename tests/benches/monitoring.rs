//! Jaeger, Larsen and Tibo's experiments on run-time monitoring. The figures go into `docs`.

mod support;

use p2vlmc_automata::{Answer, Cell, Event, Model, Property, Query, Sampler, Settings, Tally};
use p2vlmc_monitor::{Network, Options, Table, VariableId, Watcher, learn};
use p2vlmc_tests::{Fixture, repository};
use plotters::coord::Shift;
use plotters::prelude::*;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use support::{table, usage};

/// Later than the end of any run.
const UNTIL: f64 = 10_000.0;
/// Networks are learnt from seed 1, and judged on runs from this one.
const FRESH: u64 = 2;
const BLUE: RGBColor = RGBColor(47, 109, 181);
const ORANGE: RGBColor = RGBColor(209, 73, 31);
const GREEN: RGBColor = RGBColor(26, 122, 58);

fn main() {
    // The paper's times are for one core.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    support::run_parts(&[
        ("table-1", table_1),
        ("forecasts", forecasts),
        ("table-2", table_2),
        ("figure-16", figure_16),
    ]);
}

/// A model with the properties that are sampled from it.
struct Scenario {
    path: PathBuf,
    flags: Vec<String>,
    model: Model,
    properties: Vec<Property>,
}

impl Scenario {
    fn new(
        name: &str,
        constants: &[(&str, &str)],
        properties: impl Iterator<Item = Property>,
    ) -> Self {
        let path = repository().join(format!("automata/models/{name}.xml"));
        let model =
            Model::with_constants(&std::fs::read_to_string(&path).unwrap(), constants).unwrap();
        let properties: Vec<_> = properties.collect();
        let flags = properties.iter().map(|property| match property {
            Property::Monitor(process) => format!("--monitor={process}"),
            timed => {
                format!("--{}", timed.to_string().replacen('(', "=", 1).strip_suffix(')').unwrap())
            }
        });
        let flags = flags
            .chain(constants.iter().map(|(name, value)| format!("--const={name}={value}")))
            .collect();
        Self { path, flags, model, properties }
    }

    fn bridge() -> Self {
        let times = ["Car", "Ship"]
            .into_iter()
            .flat_map(|vehicle| STAGES.map(|stage| Property::Time(format!("{vehicle}.{stage}"))));
        Self::new("bridge", &[], [Property::Monitor("FirstEND".into())].into_iter().chain(times))
    }

    fn sampler(&self, seed: u64) -> Sampler<'_> {
        self.model
            .sampler(&self.properties, UNTIL, &Settings { seed, ..Settings::default() })
            .unwrap()
    }

    /// By `automata sample` and `net learn`. Also gives the CPU time of each.
    fn learn(&self, runs: u64, flags: &str) -> (Arc<Network>, [f64; 2]) {
        let fixture = Fixture::empty();
        let mut sample = fixture
            .p2vlmc(&format!("automata sample -j1 --runs {runs} --until {UNTIL} -o runs.csv"));
        let sampled = usage(sample.arg(&self.path).args(&self.flags));
        let learnt =
            usage(&mut fixture.p2vlmc(&format!("net learn runs.csv -j1 -o net.json {flags}")));
        let network =
            Network::from_json(&std::fs::read_to_string(fixture.path("net.json")).unwrap());
        (Arc::new(network.unwrap()), [sampled.cpu, learnt.cpu])
    }

    /// The estimate of `Pr[<=UNTIL](path)` with its tally, and the seconds that it took.
    fn check(&self, path: &str, settings: Settings) -> Option<(Tally, f64)> {
        let since = Instant::now();
        match self.model.check(&Query::new(&format!("Pr[<={UNTIL}]({path})")), &settings) {
            Ok(Answer::Probability { tally, .. }) => Some((tally, since.elapsed().as_secs_f64())),
            Err(error) if error.message.contains("held in none") => None,
            other => panic!("{other:?}"),
        }
    }
}

const STAGES: [&str; 4] = ["W", "B", "C", "END"];

fn print_arcs(title: &str, network: &Network) {
    let name = |id: VariableId| network[id].name().trim_start_matches("time").to_owned();
    let arcs: Vec<_> =
        network.arcs().map(|(from, to)| format!("{} → {}", name(from), name(to))).collect();
    println!("\n{title}, {} arcs: {}", arcs.len(), arcs.join(", "));
}

/// A table's columns are its network's variables, in order.
fn variable(network: &Network, event: &Event) -> VariableId {
    network.ids().nth(event.column).unwrap()
}

fn state(network: &Network, event: &Event) -> usize {
    let variable = &network[variable(network, event)];
    match event.cell {
        Cell::Location(name) => variable.states().iter().position(|state| state == name).unwrap(),
        Cell::Number(number) => variable.state_of(number).unwrap(),
        Cell::Never => panic!("every run ends"),
    }
}

fn observe(watcher: &mut Watcher, event: &Event) {
    let (id, state) = (variable(watcher.network(), event), state(watcher.network(), event));
    watcher.observe(id, p2vlmc_monitor::Evidence::State(state)).unwrap();
}

fn table_1() {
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

/// The seconds for an observation and a forecast of the property that is known last.
fn query_time<'a>(network: &Arc<Network>, runs: impl Iterator<Item = Vec<Event<'a>>>) -> f64 {
    let mut watcher = Watcher::new(network.clone(), network.ids().next().unwrap()).unwrap();
    let (mut seconds, mut queries) = (0.0, 0);
    for run in runs {
        let last = run.iter().rfind(|event| network[variable(network, event)].is_time()).unwrap();
        let since = Instant::now();
        watcher.retarget(variable(network, last));
        for event in run.iter().filter(|event| event.column != last.column) {
            observe(&mut watcher, event);
            std::hint::black_box(watcher.forecast().unwrap().posterior());
        }
        (seconds, queries) = (seconds + since.elapsed().as_secs_f64(), queries + run.len() - 1);
    }
    seconds / queries as f64
}

fn forecasts() {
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

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn frame<'a, 'b>(area: &'a Area<'b>, caption: &str) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .caption(caption, ("sans-serif", 16))
        .margin(10)
        .x_label_area_size(34)
        .y_label_area_size(46);
    builder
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

/// A state formula that holds throughout just those runs in which a property falls in the same bin.
fn in_bin(scenario: &Scenario, network: &Network, event: &Event) -> String {
    let (edges, bin) =
        (network[variable(network, event)].bins().unwrap().edges(), state(network, event));
    let (low, high) =
        (bin.checked_sub(1).map_or(0.0, |below| edges[below]), edges.get(bin).unwrap_or(&UNTIL));
    match &scenario.properties[event.column] {
        Property::Time(done) => format!("({done} ? t > {low:?} : t <= {high:?})"),
        Property::Duration(uses) => {
            let lasted = uses.replace("uses", "lasted");
            format!("({lasted} == 0 || {lasted} > {low:?} && {lasted} <= {high:?})")
        }
        other => panic!("{other} is not among the systems' properties"),
    }
}

fn table_2() {
    /// The queries that SMC is given, from evenly spaced points of as many runs.
    const QUERIES: usize = 10;
    let mut rows = BTreeMap::<(u8, String), String>::new();
    let mut cell = |order, title: &str, text: String| {
        *rows.entry((order, title.into())).or_default() += &format!(" {text} |")
    };
    for n in [5, 10, 20] {
        let ends = (0..n).map(|process| Property::Time(format!("Process({process}).Done")));
        let uses = (0..n * n)
            .map(|index| Property::Duration(format!("uses[{}][{}]", index / n, index % n)));
        let scenario = Scenario::new("resources", &[("N", &n.to_string())], ends.chain(uses));
        let ((network, [sampling, learning]), sampler) =
            (scenario.learn(5000, "--bins 5"), scenario.sampler(FRESH));
        cell(0, "Arcs", network.arcs().count().to_string());
        cell(1, "Sampling 5,000 runs", format!("{sampling:.2} s"));
        cell(2, "Learning", format!("{learning:.2} s"));
        let query = query_time(&network, (0..5000).map(|run| sampler.timeline(run).unwrap()));
        cell(3, "A query of the network", format!("{:.2} µs", 1e6 * query));

        // The last end's bin, and the first observations' bins.
        let formulas = |run: usize, observed: usize| {
            let events = sampler.timeline(run as u64).unwrap();
            let last = events.iter().rfind(|event| event.column < n).unwrap();
            let given: Vec<_> =
                events[..observed].iter().map(|event| in_bin(&scenario, &network, event)).collect();
            (in_bin(&scenario, &network, last), given.join(" && "))
        };
        let settings = |epsilon| Settings { epsilon, seed: 3, ..Settings::default() };
        for (order, epsilon) in (4..).zip([0.1, 0.01, 0.001]) {
            let (mut seconds, mut answered) = (0.0, 0);
            for index in 0..QUERIES {
                let (target, given) =
                    formulas(index, (2 * index + 1) * (n + n * n) / (2 * QUERIES));
                let [both, condition] = [format!("[] {target} && {given}"), format!("[] {given}")]
                    .map(|path| scenario.check(&path, settings(epsilon)).unwrap());
                (seconds, answered) = (
                    seconds + both.1 + condition.1,
                    answered + usize::from(condition.0.successes > 0),
                );
            }
            let title = format!("SMC as a ratio, ε = {epsilon} (queries whose condition was met)");
            cell(
                order,
                &title,
                format!("{:.1} ms ({answered} of {QUERIES})", 1e3 * seconds / QUERIES as f64),
            );
        }
        for observed in [1, 3, 5] {
            let (target, given) = formulas(0, observed);
            let (_, seconds) =
                scenario.check(&format!("[] {target} given [] {given}"), settings(0.05)).unwrap();
            cell(
                7,
                &format!("SMC with `given`, ε = 0.05, {observed} observed"),
                format!("{seconds:.3} s"),
            );
        }
    }
    table("Table 2: one thread", "What | A | B | C");
    rows.iter().for_each(|((_, title), cells)| println!("| {title} |{cells}"));
}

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
    let mut watcher = watcher(&network, "first", Clock::Unused);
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

fn figure_16() {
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
