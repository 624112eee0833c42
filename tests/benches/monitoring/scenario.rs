//! Models with their properties, and the step from a run to a network's evidence.

use crate::support::usage;
use p2vlmc_automata::{Answer, Cell, Event, Model, Property, Query, Sampler, Settings, Tally};
use p2vlmc_monitor::{Network, VariableId, Watcher};
use p2vlmc_tests::{Fixture, repository};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

/// Later than the end of any run.
pub const UNTIL: f64 = 10_000.0;
/// Networks are learnt from seed 1, and judged on runs from this one.
pub const FRESH: u64 = 2;

/// A model with the properties that are sampled from it.
pub struct Scenario {
    path: PathBuf,
    flags: Vec<String>,
    model: Model,
    pub properties: Vec<Property>,
}

impl Scenario {
    pub fn new(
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

    pub fn bridge() -> Self {
        let times = ["Car", "Ship"]
            .into_iter()
            .flat_map(|vehicle| STAGES.map(|stage| Property::Time(format!("{vehicle}.{stage}"))));
        Self::new("bridge", &[], [Property::Monitor("FirstEND".into())].into_iter().chain(times))
    }

    pub fn sampler(&self, seed: u64) -> Sampler<'_> {
        self.model
            .sampler(&self.properties, UNTIL, &Settings { seed, ..Settings::default() })
            .unwrap()
    }

    /// By `automata sample` and `net learn`. Also gives the CPU time of each.
    pub fn learn(&self, runs: u64, flags: &str) -> (Arc<Network>, [f64; 2]) {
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
    pub fn check(&self, path: &str, settings: Settings) -> Option<(Tally, f64)> {
        let since = Instant::now();
        match self.model.check(&Query::new(&format!("Pr[<={UNTIL}]({path})")), &settings) {
            Ok(Answer::Probability { tally, .. }) => Some((tally, since.elapsed().as_secs_f64())),
            Err(error) if error.message.contains("held in none") => None,
            other => panic!("{other:?}"),
        }
    }
}

pub const STAGES: [&str; 4] = ["W", "B", "C", "END"];

pub fn print_arcs(title: &str, network: &Network) {
    let name = |id: VariableId| network[id].name().trim_start_matches("time").to_owned();
    let arcs: Vec<_> =
        network.arcs().map(|(from, to)| format!("{} → {}", name(from), name(to))).collect();
    println!("\n{title}, {} arcs: {}", arcs.len(), arcs.join(", "));
}

/// A table's columns are its network's variables, in order.
pub fn variable(network: &Network, event: &Event) -> VariableId {
    network.ids().nth(event.column).unwrap()
}

pub fn state(network: &Network, event: &Event) -> usize {
    let variable = &network[variable(network, event)];
    match event.cell {
        Cell::Location(name) => variable.states().iter().position(|state| state == name).unwrap(),
        Cell::Number(number) => variable.state_of(number).unwrap(),
        Cell::Never => panic!("every run ends"),
    }
}

pub fn observe(watcher: &mut Watcher, event: &Event) {
    let (id, state) = (variable(watcher.network(), event), state(watcher.network(), event));
    watcher.observe(id, p2vlmc_monitor::Evidence::State(state)).unwrap();
}

/// The seconds for an observation and a forecast of the property that is known last.
pub fn query_time<'a>(network: &Arc<Network>, runs: impl Iterator<Item = Vec<Event<'a>>>) -> f64 {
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
