//! `net learn` and its files.

use crate::jobs;
use crate::sampling::{arcs_in, random_network, table};
use p2vlmc_tests::Fixture;
use serde_json::{Value, json};
use std::fs;

#[test]
fn jobs_change_nothing() {
    let fixture = Fixture::empty();
    fixture.write("runs.csv", &table(&random_network(40, 8), 3000));
    let [one, three] = [1, 3].map(|jobs| {
        let learnt = fixture.json(&format!("net learn runs.csv -o net.json -j {jobs}"));
        (learnt, fs::read(fixture.path("net.json")).unwrap())
    });
    assert!(one == three && arcs_in(&one.0).count() > 30);
}

#[test]
fn arcs_can_be_required_and_forbidden() {
    let fixture = jobs("");
    let learn = |flags: &str| format!("net learn runs.csv -o other.json {flags}");
    let learnt = fixture.json(&learn("--require time(end)->time(start) --forbid *->kind"));
    assert!(arcs_in(&learnt).any(|arc| arc == ["time(end)", "time(start)"]));
    assert!(
        arcs_in(&learnt).all(|arc| arc[1] != "kind")
            && arcs_in(&learnt).any(|arc| arc[0] == "kind")
    );
    assert_eq!(fixture.json(&learn("--no-search"))["arcs"], json!([]));
    fixture
        .run(&learn("--require kind->time(end) --require time(end)->kind"))
        .fails_saying(&["cycle"]);
    fixture.run(&learn("--require kind->time(end) --forbid kind->*")).fails_saying(&["both"]);
    fixture.run(&learn("--forbid kind->size")).fails_saying(&["`size`", "`time(start)`"]);
    fixture.run("net learn runs.csv -o net.txt").exits(2);
}

#[test]
fn a_network_that_would_be_too_dense_is_thinned() {
    let fixture = Fixture::empty();
    fixture.write("runs.csv", &table(&random_network(150, 150), 4000));
    let learnt = fixture.run("net learn runs.csv -o net.json --max-memory 1 --json").success();
    assert!(learnt.stderr.contains("gave up") && arcs_in(&learnt.json()).count() > 140);
    assert!(fixture.json("net query net.json --target X149")["posterior"]["s0"].is_f64());
}

#[test]
fn the_file_beside_the_table_is_carried_along() {
    let fixture = Fixture::empty();
    fixture.write("my.runs.csv", "a\nx\n");
    fixture.write("my.runs.properties.json", r#"{"hash": 18446744073709551615}"#);
    fixture.json("net learn my.runs.csv -o net.json");
    let network: Value =
        serde_json::from_slice(&fs::read(fixture.path("net.json")).unwrap()).unwrap();
    assert_eq!(network["annotations"], json!({"hash": u64::MAX}));
    fixture.write("my.runs.properties.json", "{");
    fixture.run("net learn my.runs.csv -o net.json").fails_saying(&["my.runs.properties.json"]);
}

#[test]
fn text_is_utf_8_unless_its_mark_says_otherwise() {
    let fixture = Fixture::empty();
    let wide: Vec<u8> =
        "\u{feff}a\tb\r\né\t1,5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(fixture.path("runs.csv"), wide).unwrap();
    fixture.json("net learn runs.csv -o net.json");
    assert_eq!(fixture.json("net query net.json --target b --given a=é")["mean"], 1.5);
    fs::write(fixture.path("runs.csv"), b"a\nx\n\xe9\n").unwrap();
    fixture.run("net learn runs.csv -o net.json").fails_saying(&["line 3 is not UTF-8"]);
    fs::File::create(fixture.path("runs.csv")).unwrap().set_len(2 << 30).unwrap();
    fixture.run("net learn runs.csv -o net.json").fails_saying(&["limit of 1 GiB"]);
}
