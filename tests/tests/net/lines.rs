//! `net query` and `net watch`.

use crate::{assert_posterior, jobs};
use p2vlmc_tests::Output;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

#[test]
fn a_binned_target_has_a_mean_and_quantiles() {
    let fixture = jobs("");
    let answer = fixture.json("net query net.json --target time(end) --given kind=slow --given time(start)>6 --given time(start)<=8 --above 12");
    let figures = [
        (&answer["mean"], 12.0),
        (&answer["quantiles"]["0.5"], 12.0),
        (&answer["posterior"]["never"], 0.5),
        (&answer["above"], 0.75),
        (&answer["evidence_probability"], 0.1),
    ];
    for (found, expected) in figures {
        assert!((found.as_f64().unwrap() / expected - 1.0).abs() < 0.02, "{answer}");
    }
    let never = fixture.json("net query net.json --target time(end) --given time(end)=never");
    assert!(never["mean"].is_null() && never["quantiles"].is_null());
    let text =
        fixture.run("net query net.json --target kind --given time(end)=never").success().stdout;
    assert!(text.contains("slow") && text.contains(">99.9%"), "{text}");
    fixture
        .run("net query net.json --target size")
        .fails_saying(&["`size`", "`kind`, `time(start)`"]);
    fixture
        .run("net query net.json --target kind --given kind=slow --given kind=fast")
        .fails_saying(&["impossible"]);
}

#[test]
fn a_batch_has_an_answer_for_each_line() {
    let fixture = jobs("");
    let lines = [
        r#"{"target": "kind", "evidence": {"time(end)": ">9.5"}}"#,
        r#"{"target": "kind", "evidence": {"time(end)": "soon"}}"#,
        "",
        r#"{"evidence": {"time(end)": {">": 9.5}}, "id": 3}"#,
    ];
    fixture.write("queries", &format!("\u{feff}{}", lines.join("\r\n")));
    let output = fixture.run("net query net.json --batch queries --target kind --json").exits(1);
    let single = fixture.json("net query net.json --target kind --given time(end)>9.5");
    let [first, failed, last] = output.json_lines().try_into().unwrap();
    assert_eq!([&first, &last], [&single; 2]);
    assert!(
        failed["line"] == 2 && output.stderr.contains("`soon`") && output.stderr.contains("\"id\"")
    );
}

#[test]
fn watch_answers_each_line_at_once_and_outlives_bad_ones() {
    let fixture = jobs("--prior 0");
    let mut watch = fixture.p2vlmc("net watch net.json --target kind --json");
    let mut child =
        watch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut ask = |line: &[u8]| -> Value {
        input.write_all(&[line, b"\n"].concat()).unwrap();
        serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
    };
    let even = json!({"fast": 0.5, "slow": 0.5});
    assert_posterior(&ask(b"{}"), &even, 1e-9);
    assert_posterior(&ask(br#"{"observe": {"time(start)": 3.2}, "now": 3.2}"#), &even, 0.02);
    // A fast job would have ended by now.
    let slow = ask(br#"{"now": 6}"#);
    assert_posterior(&slow, &json!({"fast": 0.0, "slow": 1.0}), 1e-9);
    let deep = format!(r#"{{"observe": {{"kind": {}"#, "[".repeat(100_000));
    let bad: [(&[u8], &str); 9] = [
        (b"nonsense", "not a JSON object"),
        (b"\xff", "UTF-8"),
        (br#"{"observe": {"time(end)": 8, "size": 1}}"#, "`size`"),
        (br#"{"observe": {"kind": "fast"}, "now": 7}"#, "impossible"),
        (br#"{"observe": {"kind": {">": 1}}}"#, "no range"),
        (br#"{"obsreve": {}}"#, "obsreve"),
        (br#"{"now": "7"}"#, "`now` must be a number"),
        (deep.as_bytes(), "`kind`"),
        (&vec![b' '; 17 << 20], "limit"),
    ];
    for (line, phrase) in bad {
        assert!(ask(line)["error"].as_str().unwrap().contains(phrase), "{phrase}");
        assert_eq!(ask(b"{}")["posterior"], slow["posterior"]);
    }
    // A new run starts even if the rest of its first line is wrong.
    assert!(ask(br#"{"observe": {"size": 1}, "reset": true}"#)["error"].is_string());
    assert_posterior(&ask(b"{}"), &even, 1e-9);
    ask(br#"{"now": 6}"#);
    assert_posterior(&ask(br#"{"reset": true, "observe": {"time(start)": -1e9}}"#), &even, 0.02);
    drop(input);
    assert_eq!(
        Output::from(child.wait_with_output().unwrap()).success().stderr.lines().count(),
        10
    );
}
