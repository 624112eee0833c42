//! Systems A, B and C: the times of learning, of queries and of conditional SMC.

use super::scenario::{FRESH, Scenario, UNTIL, query_time, state, variable};
use crate::support::table;
use p2vlmc_automata::{Event, Property, Settings};
use p2vlmc_monitor::Network;
use std::collections::BTreeMap;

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

pub fn table_2() {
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
