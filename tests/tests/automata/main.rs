//! Stochastic timed automata: the language, the semantics, the queries and the commands.

mod command;
mod curves;
mod equations;
mod errors;
mod hostile;
mod language;
mod mitl;
mod obvious;
mod properties;
mod public;
mod queries;
mod rare;
mod semantics;

use p2vlmc_automata::{Answer, Estimate, Model, Query, Settings};
use std::fmt::Write;

/// A model's XML, from a sketch. `;;` separates its parts: the declarations, the templates and the
/// system. A template is `Name(parameters) declarations`, then a line for each location or edge,
/// such as `A urgent` or `A -> B @guard x > 1`. The first location is the initial one.
fn xml(sketch: &str) -> String {
    let sketch = sketch.replace('&', "&amp;").replace('<', "&lt;");
    let parts: Vec<&str> = sketch.split(";;").collect();
    let [declarations, templates @ .., system] = &parts[..] else { panic!("too few parts") };
    let mut xml = format!("<nta>\n<declaration>{declarations}</declaration>\n");
    for template in templates {
        let mut lines = template.trim().lines();
        let (name, rest) = lines.next().unwrap().split_once('(').unwrap();
        let (parameters, locals) = rest.split_once(')').unwrap();
        xml += &format!("<template><name>{name}</name><parameter>{parameters}</parameter>");
        xml += &format!("<declaration>{locals}</declaration>\n");
        for (index, line) in lines.enumerate() {
            let mut labels = line.split('@');
            let words: Vec<&str> = labels.next().unwrap().split_whitespace().collect();
            let labels = labels.fold(String::new(), |all, label| {
                let (kind, text) = label.split_once(' ').unwrap();
                let kind = match kind {
                    "rate" => "exponentialrate",
                    "sync" => "synchronisation",
                    "update" => "assignment",
                    "weight" => "probability",
                    kind => kind,
                };
                all + &format!("<label kind='{kind}'>{}</label>", text.trim())
            });
            match words[..] {
                [from, "->", to] => writeln!(
                    xml,
                    "<transition><source ref='{from}'/><target ref='{to}'/>{labels}</transition>"
                ),
                [id, "branchpoint"] => writeln!(xml, "<branchpoint id='{id}'/>"),
                [id, flag] => writeln!(
                    xml,
                    "<location id='{id}'><name>{id}</name>{labels}<{flag}/></location>"
                ),
                _ => writeln!(
                    xml,
                    "<location id='{0}'><name>{0}</name>{labels}</location>",
                    words[0]
                ),
            }
            .unwrap();
            if index == 0 {
                xml += &format!("<init ref='{}'/>", words[0]);
            }
        }
        xml += "</template>\n";
    }
    xml + &format!("<system>{system}</system></nta>")
}

#[track_caller]
fn model(sketch: &str) -> Model {
    Model::parse(&xml(sketch)).unwrap_or_else(|error| panic!("{error}"))
}

/// The file of one of the project's models.
fn own(name: &str) -> String {
    std::fs::read_to_string(p2vlmc_tests::repository().join(format!("automata/models/{name}.xml")))
        .unwrap()
}

#[track_caller]
fn answer(model: &Model, query: &str, settings: Settings) -> Answer {
    model.check(&Query::new(query), &settings).unwrap_or_else(|error| panic!("{query}: {error}"))
}

/// With an interval that misses once in a million times.
#[track_caller]
fn estimate(model: &Model, query: &str, runs: u64) -> Estimate {
    match answer(model, query, Settings { runs: Some(runs), alpha: 1e-6, ..Settings::default() }) {
        Answer::Probability { estimate, .. } | Answer::Expectation { estimate, .. } => estimate,
        other => panic!("{query}: {other:?}"),
    }
}

/// Asserts the exact value of each query, within about 0.005. Probabilities 0 and 1 must be exact.
#[track_caller]
fn expect(model: &Model, cases: &[(&str, f64)]) {
    for &(query, truth) in cases {
        let is_certain = query.starts_with("Pr") && truth.fract() == 0.0;
        let settings = Settings {
            runs: Some(if is_certain { 2000 } else { 200_000 }),
            alpha: 1e-6,
            ..Settings::default()
        };
        let Estimate { value, interval: [low, high] } = match answer(model, query, settings) {
            // Where all runs agree, the interval is too wide to test anything.
            Answer::Expectation { estimate, sd: ..1e-9, .. } => {
                Estimate { interval: [estimate.value; 2], ..estimate }
            }
            Answer::Probability { estimate, .. } | Answer::Expectation { estimate, .. } => estimate,
            other => panic!("{query}: {other:?}"),
        };
        let is_met =
            if is_certain { value == truth } else { low - 1e-9 <= truth && truth <= high + 1e-9 };
        assert!(is_met, "{query}: {value} in {low}..{high}, not {truth}");
    }
}

/// Asserts the value of each query in a model with no chance in it, to within a part in a million.
#[track_caller]
fn expect_closely(model: &Model, cases: &[(&str, f64)]) {
    for &(query, truth) in cases {
        let value = estimate(model, query, 2).value;
        assert!((value - truth).abs() <= 1e-6 * truth.abs(), "{query}: {value}, not {truth}");
    }
}

/// The message of the error in a model, or in its first runs.
#[track_caller]
fn error(xml: &str, query: &str) -> String {
    let settings = Settings { runs: Some(50), ..Settings::default() };
    match Model::parse(xml).and_then(|model| model.check(&Query::new(query), &settings)) {
        Ok(answer) => panic!("no error, but {answer:?}, in\n{xml:.2000}"),
        Err(error) => error.to_string(),
    }
}
