//! Public networks, with posteriors on which pgmpy and pyAgrum agree.

use crate::assert_posterior;
use crate::sampling::{arcs, fixing, public_network, reference, table};
use p2vlmc_tests::{Fixture, Output};
use serde_json::Value;

#[test]
#[ignore = "needs the public networks"]
fn posteriors_match() {
    for name in ["asia", "sachs", "child", "alarm", "hepar2", "andes"] {
        let queries = std::fs::read(reference(&format!("{name}.queries.json"))).unwrap();
        let queries: Vec<Value> = serde_json::from_slice(&queries).unwrap();
        let fixture = Fixture::empty();
        fixture.write(
            "queries",
            &queries.iter().map(|query| format!("{query}\n")).collect::<String>(),
        );
        let bif = reference(&format!("{name}.bif"));
        Output::of(fixture.p2vlmc("net export -o net.json -o net.bif").arg(&bif)).success();
        for file in [bif, "net.json".into(), "net.bif".into()] {
            let answers = Output::of(fixture.p2vlmc("net query --batch queries --json").arg(file))
                .success()
                .json_lines();
            assert_eq!(answers.len(), queries.len());
            answers
                .iter()
                .zip(&queries)
                .for_each(|(answer, query)| assert_posterior(answer, &query["posterior"], 1e-12));
        }
    }
}

#[test]
#[ignore = "needs the public networks"]
fn a_longer_search_reaches_the_true_graph_of_alarm() {
    let (alarm, fixture) = (public_network("alarm"), Fixture::empty());
    fixture.write("runs.csv", &table(&alarm, 20_000));
    let bic = |flags: &str| {
        fixture.json(&format!("net learn runs.csv -o net.json {flags}"))["bic"].as_f64().unwrap()
    };
    let truth = bic(&fixing(arcs(&alarm)));
    assert!(bic("--effort 10") >= truth && bic("--effort 0") < truth - 500.0);
}
