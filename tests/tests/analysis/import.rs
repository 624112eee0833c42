//! Others' traces.

use crate::{assert_near, distribution};
use p2vlmc_tests::{Fixture, paper};
use serde_json::json;

fn imported(text: &str) -> Fixture {
    let fixture = Fixture::empty();
    fixture.write("traces.txt", text);
    fixture.json("import t traces.txt");
    fixture
}

#[test]
fn the_papers_traces_give_the_papers_trees() {
    for (program, alpha, nodes, order) in
        [(0, 1.0, 1427, 31), (1, 1.0, 9200, 22), (0, 0.9, 62, 1), (3, 0.9, 53, 1)]
    {
        let fixture = imported(&paper::traces(50_000, paper::TABLE_1[program].1));
        let fit = fixture.json(&format!("fit t --alpha {alpha}"));
        assert_eq!((&fit["nodes"], &fit["order"]), (&nodes.into(), &order.into()));
    }
}

#[test]
fn the_export_has_every_context_most_recent_first() {
    let fixture = imported("\u{feff}a, m, $\r\n\r\nb m c\r\nb m c\r\n");
    let fit = fixture.json("fit t --cutoff 0");
    assert_eq!(
        (&fit["locations"], &fit["nodes"], &fit["order"]),
        (&5.into(), &7.into(), &2.into())
    );
    assert_near(
        &fit["log_likelihood"],
        (f64::ln(1.0 / 3.0) + 2.0 * f64::ln(2.0 / 3.0)) / 3.0,
        1e-12,
    );
    let export = fixture.json("export t --format json");
    let contexts = export["contexts"].as_array().unwrap();
    for expected in [
        json!({"context": ["m"], "counts": {"\\$": 1, "c": 2}}),
        json!({"context": ["m", "b"], "counts": {"c": 2}}),
        json!({"context": ["\\$"], "counts": {"$": 1}}),
    ] {
        assert!(contexts.contains(&expected), "no {expected} in {export}");
    }
    let inferred =
        export["graph"].as_array().unwrap().iter().find(|node| node["name"] == "m").unwrap();
    assert_eq!(inferred["edges"].as_array().unwrap().len(), 2);
}

#[test]
fn compare_holds_runs_out() {
    let fixture = imported(&paper::traces(2000, paper::TABLE_1[0].1));
    assert_eq!(fixture.json("fit t")["order"], 1);
    let comparison = fixture.json("compare t");
    assert_eq!((&comparison["runs"], &comparison["model_runs"]), (&1000.into(), &1000.into()));
    assert!((distribution(&comparison["truth"]).mean() - 32.0).abs() < 1.5);
}

#[test]
fn one_long_sequence_gets_a_context_tree() {
    let fixture = imported(&"a a b ".repeat(5000));
    let fit = fixture.json("fit t");
    assert_eq!((&fit["scheme"], &fit["order"]), (&"folded".into(), &2.into()));
    let answer = fixture.json("dist t");
    assert_eq!(
        (&answer["pmf"], &answer["figures"][0]["interval"][1]),
        (&json!([[15_000, 1.0]]), &json!(null))
    );
    fixture.run("compare t").fails_saying(&["only one input", "--truth t"]);
}

#[test]
fn an_event_log_is_read_from_a_compressed_file() {
    let fixture = Fixture::empty();
    fixture.write(
        "log.csv",
        "order;step;at\n7;pay bill;02.01.2020\n7;open;01.01.2020\n8;open;01.02.2020\n",
    );
    p2vlmc_tests::Output::of(&mut fixture.command("gzip", "log.csv")).success();
    let import = "import t log.csv.gz --case order --activity step --time at";
    fixture.run(import).fails_saying(&["log.csv.gz: line 2", "--time-format"]);
    let imported = fixture.json(&format!("{import} --time-format %d.%m.%Y"));
    assert_eq!((&imported["runs"], &imported["steps"]), (&2.into(), &3.into()));
}

#[test]
fn bad_files_are_named_and_harm_nothing() {
    let fixture = imported("a b\n");
    fixture.write("empty.txt", "\n,\n");
    std::fs::write(fixture.path("latin.txt"), b"a b\nd\xe9j\xe0 vu\n").unwrap();
    fixture.run("import t empty.txt").fails_saying(&["empty.txt", "no runs"]);
    fixture.run("import t latin.txt").fails_saying(&["latin.txt: line 2", "UTF-8"]);
    fixture.run("import t missing.txt").fails_saying(&["cannot read missing.txt"]);
    assert_eq!(fixture.json("fit t")["locations"], 2);
}
