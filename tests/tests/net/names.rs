//! Columns whose names have every sign in them.

use p2vlmc_tests::{Fixture, Output, python, repository};
use serde_json::{Value, json};

const NAMES: [&str; 9] = [
    "time(Car.B)",
    "duration(a && b)",
    "value(x[1])",
    "src/lib.rs:12 trips",
    "value(p->n >= 2, \"x\")",
    "a=b",
    "<script>&amp;",
    "probability",
    "größe /* variable }",
];
const LABELS: [&str; 5] = ["<5", "a, b", "=", "table", "07"];

/// Odd columns hold labels, and even ones numbers.
fn learnt() -> Fixture {
    let quoted = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
    let cell = |run: usize, column: usize| match column % 2 {
        1 => quoted(LABELS[(run + run / (5 + column) % 2) % 5]),
        _ => ((run % 5) as f64 - 2.0 + (run % (7 + column)) as f64 / 16.0).to_string(),
    };
    let rows = (0..900)
        .map(|run| (0..NAMES.len()).map(|column| cell(run, column)).collect::<Vec<_>>().join(","));
    let fixture = Fixture::empty();
    fixture.write(
        "runs.csv",
        &[NAMES.map(quoted).join(",")].into_iter().chain(rows).collect::<Vec<_>>().join("\n"),
    );
    let mut learn =
        fixture.p2vlmc("net learn runs.csv -o net.json -o net.bif -o net.svg -o net.dot --json");
    learn.args(["--require", &format!("{} -> {}", NAMES[4], NAMES[0])]);
    let arcs = Output::of(&mut learn).success().json()["arcs"].clone();
    assert!(arcs.as_array().unwrap().contains(&json!([NAMES[4], NAMES[0]])));
    fixture
}

fn ask(fixture: &Fixture, file: &str, target: &str, given: &[&str]) -> Value {
    let mut query = fixture.p2vlmc(&format!("net query {file} --json"));
    query.args(["--target", target]).args(given.iter().flat_map(|&given| ["--given", given]));
    Output::of(&mut query).success().json()
}

#[test]
fn names_work_as_evidence_in_json_and_in_bif() {
    let fixture = learnt();
    for given in ["a=b==", "a=b=<5", "duration(a && b)=a, b", "src/lib.rs:12 trips = 07"] {
        let [json, bif] =
            ["net.json", "net.bif"].map(|file| ask(&fixture, file, NAMES[4], &[given]));
        crate::assert_posterior(&json, &bif["posterior"], 1e-12);
        assert!(json["evidence_probability"].as_f64().unwrap() < 0.3);
    }
    let answer = ask(&fixture, "net.json", NAMES[4], &[&format!("{}>=1", NAMES[4])]);
    assert!(answer["quantiles"]["0.05"].as_f64().unwrap() >= 1.0);
}

#[test]
fn names_stay_text_in_the_picture() {
    let fixture = learnt();
    let exported = fixture.json("net export net.bif -o again.svg");
    assert!(exported["files"] == json!(["again.svg"]) && exported["variables"] == NAMES.len());
    for file in ["net.svg", "again.svg"] {
        let picture = std::fs::read_to_string(fixture.path(file)).unwrap();
        assert!(picture.contains("&lt;script&gt;&amp;amp;") && !picture.contains("<script"));
        assert_eq!(picture.matches("<text").count(), NAMES.len());
        assert!(picture.split('>').next().unwrap().contains(" height="));
    }
}

#[test]
fn a_long_name_keeps_both_ends_in_the_picture() {
    let fixture = Fixture::empty();
    fixture.write("runs.csv", &format!("count({}.rs:107)\n1\n", "é".repeat(60)));
    fixture.json("net learn runs.csv -o net.svg");
    let label = format!(">count({}…{}.rs:107)</text>", "é".repeat(16), "é".repeat(14));
    assert!(std::fs::read_to_string(fixture.path("net.svg")).unwrap().contains(&label));
}

#[test]
fn a_box_is_as_wide_as_its_name_is_displayed() {
    let fixture = Fixture::empty();
    // Each takes four cells: there are wide, combining and half-width characters.
    fixture.write("runs.csv", "abcd,時計,e\u{301}tat,ｶﾀｶﾅ\nx,x,x,x\n");
    fixture.json("net learn runs.csv -o net.svg");
    let picture = std::fs::read_to_string(fixture.path("net.svg")).unwrap();
    assert_eq!(picture.matches(r#"width="46" height="24""#).count(), 4, "{picture}");
}

#[test]
fn variables_without_arcs_are_drawn_in_several_rows() {
    let fixture = Fixture::empty();
    let names = Vec::from_iter((0..100).map(|column| format!("c{column}")));
    fixture.write("runs.csv", &format!("{}\n{}\n", names.join(","), ["x"; 100].join(",")));
    fixture.json("net learn runs.csv -o net.svg");
    let picture = std::fs::read_to_string(fixture.path("net.svg")).unwrap();
    let width: f64 =
        picture.split(" width=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
    assert!(width < 1000.0, "{width}");
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_the_names() {
    let fixture = learnt();
    let drawn = Output::of(&mut fixture.command("dot", "-Tsvg net.dot")).success().stdout;
    assert!(drawn.contains("&lt;script&gt;&amp;amp;") && drawn.contains("time(Car.B)"));
}

#[test]
#[ignore = "needs pyAgrum and pgmpy"]
fn other_tools_load_our_files() {
    let fixture = learnt();
    let mut script = fixture.command(python(), "");
    script.arg(repository().join("tests/peers/network_files.py")).args(["net.bif", "net.svg"]);
    let found = Output::of(&mut script).success().json();
    assert_eq!(found["labels"], json!(NAMES));
    let network = std::fs::read_to_string(fixture.path("net.json")).unwrap();
    let network = p2vlmc_monitor::Network::from_json(&network).unwrap();
    for (index, variable) in network.variables().iter().enumerate() {
        let ours = ask(&fixture, "net.json", variable.name(), &[]);
        // pyAgrum reads BIF in single precision.
        for (tool, tolerance) in [("pyagrum", 1e-6), ("pgmpy", 1e-12)] {
            let states = variable.states().iter().cloned();
            let theirs =
                states.zip(found[tool][index].as_array().unwrap().iter().cloned()).collect();
            crate::assert_posterior(&ours, &Value::Object(theirs), tolerance);
        }
    }
}

#[test]
#[ignore = "needs pyAgrum and pgmpy"]
fn other_tools_load_a_constant_column() {
    let fixture = Fixture::empty();
    fixture.write("runs.csv", "a,b\nsame,x\nsame,y\nsame,y\nsame,y\n");
    fixture.json("net learn runs.csv -o net.bif -o net.svg --prior 0 --require a->b");
    let mut script = fixture.command(python(), "");
    script.arg(repository().join("tests/peers/network_files.py")).args(["net.bif", "net.svg"]);
    let found = Output::of(&mut script).success().json();
    assert_eq!([&found["pyagrum"], &found["pgmpy"]], [&json!([[1.0, 0.0], [0.25, 0.75]]); 2]);
}
