//! `automata check` and `automata sample`, through the real command.

use crate::{own, xml};
use p2vlmc_tests::{Fixture, Output};
use serde_json::json;

fn fixture() -> Fixture {
    let fixture = Fixture::empty();
    ["bridge", "resources"]
        .iter()
        .for_each(|name| fixture.write(&format!("{name}.xml"), &own(name)));
    fixture
}

fn check(fixture: &Fixture, words: &str, queries: &[&str]) -> Output {
    let queries = queries.iter().flat_map(|query| ["--query", query]);
    Output::of(fixture.p2vlmc(&format!("automata check {words}")).args(queries))
}

fn read(fixture: &Fixture, name: &str) -> String {
    std::fs::read_to_string(fixture.path(name)).unwrap()
}

const QUERIES: [&str; 6] = [
    "Pr[<=100](<> FirstEND.Car)",
    "Pr[<=100](<> FirstW.Car given <> FirstEND.Ship)",
    "Pr[<=100](<> FirstEND.Car) >= 0.5",
    "Pr[<=30](<> Car.END) >= Pr[<=30](<> Ship.END)",
    "E[<=100; 500](max: Car.W * Car.x)",
    "simulate [<=50; 100] {Car.B, Ship.x} : 2 : FirstEND.Ship",
];

#[test]
fn each_kind_of_answer_is_shown() {
    insta::assert_snapshot!(check(&fixture(), "bridge.xml", &QUERIES).success().stdout);
}

#[test]
fn the_seed_alone_fixes_every_result() {
    let fixture = fixture();
    let results = |flags: &str| {
        fixture
            .run(&format!("automata sample resources.xml --runs 3000 --until 60 -o t.csv {flags}"))
            .success();
        let answers = check(
            &fixture,
            &format!("bridge.xml --json --epsilon 0.02 -o s.csv {flags}"),
            &QUERIES,
        );
        [answers.success().stdout, read(&fixture, "t.csv"), read(&fixture, "s.csv")]
    };
    let first = results("--jobs 1");
    assert!(first == results("--jobs 2") && first == results("--jobs 7"));
    assert!(first.iter().zip(results("--seed 2")).all(|(one, other)| *one != other));
}

#[test]
fn the_first_run_that_fails_is_reported_for_any_jobs_and_no_table_is_left() {
    let fixture = Fixture::empty();
    fixture.write(
        "rare.xml",
        &xml("int a[1]; ;; P()\nA urgent\nB\nA -> B @update a[random(1) < 0.002] = 1 ;; system P;"),
    );
    let failure = |jobs| {
        fixture
            .run(&format!("automata sample rare.xml --runs 100000 --until 1 -o t.csv -j {jobs}"))
            .exits(1)
            .stderr
    };
    assert!(failure(1).starts_with("error: run ") && !failure(1).starts_with("error: run 0:"));
    assert_eq!(failure(1), failure(5));
    assert!(!fixture.path("t.csv").exists());
}

#[test]
fn a_files_queries_are_answered_skipped_or_refused_one_by_one() {
    let fixture = fixture();
    let more = "<queries><query><formula>A[] not deadlock</formula></query>\
        <query><formula>Pr ([] Car.W)</formula></query>";
    fixture.edit("bridge.xml", "<queries>", more);
    let output = check(&fixture, "bridge.xml --json --runs 2000", &[]).exits(1);
    let lines = output.json_lines();
    assert_eq!(lines[0], json!({"query": "A[] not deadlock", "skipped": "a symbolic query"}));
    assert_eq!((&lines[1]["query"], &lines[1]["runs"]), (&json!(QUERIES[0]), &json!(2000)));
    let [low, estimate, high] =
        [&lines[1]["interval"][0], &lines[1]["estimate"], &lines[1]["interval"][1]]
            .map(|n| n.as_f64().unwrap());
    assert!(0.5 < low && low < estimate && estimate < high && high < 0.65);
    assert_eq!(lines.len(), 4);
    output.fails_saying(&["needs bounds", "of the file"]);

    check(&fixture, "bridge.xml", &["E<> Car.END"]).fails_saying(&["a symbolic query"]);
    fixture.write("bridge.q", "// Two\nE<> Car.B\nPr[<=4](<> Car.W)\n");
    assert_eq!(
        check(&fixture, "bridge.xml --queries bridge.q --json", &[]).success().json_lines()[1]["estimate"],
        0.0
    );
}

#[test]
fn a_files_options_apply_unless_a_flag_is_given() {
    let fixture = fixture();
    let certain = "<formula>Pr[&lt;=99](&lt;> Car.END)</formula>";
    let stored = format!(
        "<queries><option key='--epsilon' value='0.1'/><option key='--diagnostic' value='0'/>
         <query>{certain}</query><query>{certain}<option key='--alpha' value='0.2'/></query>"
    );
    fixture.edit("bridge.xml", "<queries>", &stored);
    let runs = |flags: &str| {
        let lines =
            check(&fixture, &format!("bridge.xml --json {flags}"), &[]).success().json_lines();
        [0, 1].map(|line| lines[line]["runs"].as_u64().unwrap())
    };
    // The least n with (1 - ε)ⁿ at most 0.45 α.
    assert_eq!(
        [runs(""), runs("--epsilon 0.05"), runs("--alpha 0.2")],
        [[37, 23], [74, 47], [23, 23]]
    );
    fixture.edit("bridge.xml", "'0.1'", "'small'");
    check(&fixture, "bridge.xml", &[])
        .fails_saying(&["`--epsilon` is not a number", "of the file"]);
}

#[test]
fn what_is_left_unused_or_unfollowed_is_noted() {
    let fixture = fixture();
    let output =
        check(&fixture, "bridge.xml --json --runs 2", &["Pr[#<=99](<> sin(Car.x) > 2)"]).success();
    assert!(output.json()["estimate"] == 0.0 && output.stderr.contains("was taken never to"));
    assert_eq!(check(&fixture, "bridge.xml", &QUERIES).success().stderr, "");

    let runs = || check(&fixture, "bridge.xml --json", &["Pr[<=100](<> Car.END) >= 0.9"]).success();
    let usual = runs().json()["runs"].as_u64().unwrap();
    let stored = "<queries><option key='--beta' value='0.0025'/><option key='--ldelta' value='0.001'/>\
        <option key='--udelta' value='0.001'/><option key='--histogram-bucket-count' value='9'/>";
    fixture.edit("bridge.xml", "<queries>", stored);
    let output = runs();
    assert_eq!((output.json()["runs"].as_u64().unwrap() + usual / 2) / usual, 4);
    assert!(output.stderr.contains("not used: `--histogram-bucket-count`"));
}

#[test]
fn simulate_writes_a_table_and_a_plot_in_which_text_stays_text() {
    let fixture = fixture();
    let queries =
        ["simulate [<=4; 2] {-Car.x, Car.x<Ship.x+1 && fmax(1,2)>0}", "simulate [<=1] {taken}"];
    check(&fixture, "bridge.xml -o runs.csv", &queries).success();
    let (table, plot) = (read(&fixture, "runs.csv"), read(&fixture, "runs.svg"));
    assert!(
        table.starts_with("run,expression,time,value\n0,value(-Car.x),0,0\n0,value(-Car.x),4,-4\n"),
        "{table}"
    );
    assert!(table.ends_with("\n1,\"value(Car.x<Ship.x+1 && fmax(1,2)>0)\",4,1\n"), "{table}");
    assert_eq!(check(&fixture, "bridge.xml -o -", &queries[..1]).success().stdout, table);
    assert!(plot.starts_with("<svg xmlns") && plot.contains(">Car.x&lt;Ship.x+1 &amp;&amp; "));
    assert_eq!(
        read(&fixture, "runs-2.csv"),
        "run,expression,time,value\n0,value(taken),0,0\n0,value(taken),1,0\n"
    );
}

#[test]
fn a_sample_takes_monitors_and_times_unless_told_otherwise() {
    let fixture = fixture();
    let sampled = fixture.json("automata sample bridge.xml --runs 200 --until 100 -o all.csv");
    assert_eq!([&sampled["runs"], &sampled["steps"], &sampled["still_going"]], [200, 1600, 0]);
    let table = read(&fixture, "all.csv");
    assert!(table.starts_with("FirstW,FirstB,FirstC,FirstEND,time(Car.W),time(Car.B),time(Car.C),time(Car.END),time(Ship.W),"));
    assert_eq!(table.lines().count(), 201);

    let words = "automata sample bridge.xml --runs 2 --until 1 --value -2*Car.x --time Car.B --duration Car.Init --monitor FirstB -o t.csv";
    assert!(fixture.run(words).success().stdout.contains("2 still going at time 1"));
    assert_eq!(
        read(&fixture, "t.csv"),
        "FirstB,time(Car.B),duration(Car.Init),value(-2*Car.x)\nNobody,never,1,-2\nNobody,never,1,-2\n"
    );
}

#[test]
fn a_runs_events_are_its_row_in_the_order_of_time() {
    let fixture = fixture();
    fixture.json("automata sample bridge.xml --runs 6 --until 100 -o t.csv");
    let table = read(&fixture, "t.csv");
    let cells = |line: usize| table.lines().nth(line).unwrap().split(',');
    let lines =
        fixture.run("automata sample bridge.xml --events 5 --until 100").success().json_lines();
    assert!(lines.len() == 8 && lines.is_sorted_by_key(|line| line["now"].as_f64()));
    for (column, cell) in cells(0).zip(cells(6)) {
        let line = lines.iter().find(|line| line["observe"].get(column).is_some()).unwrap();
        match cell.parse::<f64>() {
            Ok(time) => assert_eq!([&line["observe"][column], &line["now"]], [time; 2]),
            Err(_) => assert_eq!(line["observe"][column], cell),
        }
    }
}

#[test]
fn a_network_learnt_from_a_sample_follows_a_fresh_run() {
    let fixture = fixture();
    fixture.json("automata sample bridge.xml --runs 2000 --until 100 -o t.csv");
    fixture.json("net learn t.csv -o net.json");
    fixture
        .run("automata sample bridge.xml --events 0 --seed 9 --until 100 -o run.jsonl")
        .success();
    let events = std::fs::File::open(fixture.path("run.jsonl")).unwrap();
    let answers =
        Output::of(fixture.p2vlmc("net watch net.json --target FirstEND --json").stdin(events))
            .success()
            .json_lines();
    let winner =
        if read(&fixture, "run.jsonl").contains(r#""FirstEND":"Car""#) { "Car" } else { "Ship" };
    let belief = |line: usize| answers[line]["posterior"][winner].as_f64().unwrap();
    assert!(answers.len() == 8 && belief(5) > 0.5 && belief(7) == 1.0, "{answers:?}");
}

#[test]
fn a_file_gives_the_same_results_however_it_was_saved() {
    let (fixture, clean) = (fixture(), own("bridge"));
    let expected = check(&fixture, "bridge.xml --json", &[]).success().stdout;
    let wide = format!("\u{feff}{}", clean.replace("utf-8", "utf-16"));
    let (before, after) = clean.split_once("A car must").unwrap();
    for bytes in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [before.as_bytes(), b"Br\xfccke", after.as_bytes()].concat(),
        clean.replace("clock x;", "<![CDATA[clock]]><!-- its own --> x;").into_bytes(),
    ] {
        std::fs::write(fixture.path("saved.xml"), bytes).unwrap();
        assert_eq!(check(&fixture, "saved.xml --json", &[]).success().stdout, expected);
    }
}

#[test]
fn wrong_input_is_explained() {
    let fixture = fixture();
    let sample = |flags: &str| {
        fixture.run(&format!("automata sample bridge.xml --runs 5 --until 9 -o t.csv {flags}"))
    };
    sample("--monitor Boat").fails_saying(&["no process `Boat`", "`FirstW`"]);
    sample("--time Car.x").fails_saying(&["expected an integer or a boolean", "`time(Car.x)`"]);
    sample("--time Car.B --time Car.B").fails_saying(&["twice"]);
    sample("--const M=1").fails_saying(&["no global constant `M`"]);
    check(&fixture, "missing.xml", &[]).fails_saying(&["cannot read missing.xml"]);
    fixture.write("cut.xml", &own("bridge")[..2000]);
    check(&fixture, "cut.xml", &[]).fails_saying(&["cut.xml", "not well-formed"]);
    fixture.write("bare.xml", &xml(";; P()\nA ;; system P;"));
    check(&fixture, "bare.xml", &[]).fails_saying(&["has no query"]);
    for words in [
        "check bridge.xml --epsilon 0",
        "check bridge.xml --runs 0",
        "sample bridge.xml --runs 5 --until inf -o t.csv",
    ] {
        fixture.run(&format!("automata {words}")).exits(2);
    }
}
