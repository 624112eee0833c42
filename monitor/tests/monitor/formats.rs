//! JSON and BIF, whole and damaged.

use crate::{Dice, assert_near, config, definition, random_network, timed_network, watcher};
use p2vlmc_monitor::{Definition, Network, Range, Watcher};
use proptest::prelude::*;
use std::sync::Arc;

const VERSION_1: &str = include_str!("version-1.json");

#[test]
fn the_first_version_still_opens() {
    let network = Arc::new(Network::from_json(VERSION_1).unwrap());
    assert_eq!(network.annotations()["made by"], "a test");
    let mut watcher = watcher(&network, "steps");
    assert_near(watcher.forecast().unwrap().of_state("never").unwrap(), 0.125, 1e-12);
    watcher.observe_text("input", "small").unwrap();
    let forecast = watcher.forecast().unwrap();
    assert_near(forecast.mean().unwrap(), 0.75 * 2.0 + 0.25 * 10.0, 1e-12);
    assert_eq!(forecast.quantile(0.8), Some(10.0));
}

#[test]
fn other_kinds_and_versions_are_named() {
    let error = |text: &str| Network::from_json(text).unwrap_err().to_string();
    assert!(error(r#"{"kind": "p2vlmc-network", "version": 3, "new": 1}"#).contains("version 3"));
    assert!(error(r#"{"contexts": []}"#).contains("not a network"));
    assert!(error(&VERSION_1[..200]).contains("EOF"));
    assert!(error(&VERSION_1.replace(r#""a test""#, &"[".repeat(100_000))).contains("recursion"));
}

#[test]
fn json_keeps_every_bit() {
    let text = timed_network().to_json();
    assert_eq!(Network::from_json(&text).unwrap().to_json(), text);
}

#[test]
fn bif_keeps_names_that_it_cannot_spell() {
    let names = ["time(Car.B)", "time Car B", "time_Car_B", "table", "7", "", "é\n\"*/ //"];
    let named = |name: &str| Definition {
        states: names.map(Into::into).into(),
        ..definition(name, 0, &[], &[1.0; 7])
    };
    let network = Network::new(names.map(named).into()).unwrap();
    assert_eq!(Network::from_bif(&network.to_bif()).unwrap().0.to_json(), network.to_json());
}

const HEAD: &str =
    "variable A { type discrete [2] { y, n }; } variable B { type discrete [3] { a, b, c }; }
    probability (A) { table .5, .5; }\n";

#[test]
fn dialects_of_bif_agree() {
    let dialects = [
        "probability (B | A) { (n) 0.5, 0.25, 0.25; (y) 0.125, 0.125, 0.75; }",
        "probability (B | A) { default 0.5 0.25 0.25; (y) 1.25e-1 1.25E-1 .75; };",
        "PROBABILITY (B, A) { property note = \"a ; and a }\"; /* (y) */ (y) 1, 1, 6; // (n)\r(n) 2, 1, 1; }",
        "probability (\"B\" \"A\") { table 0.125 0.5 0.125 0.25 0.75 0.25; }",
        "probability (B | A) { table 0.125, 0.125, 0.75, 0.5, 0.25, 0.25; }",
    ];
    for dialect in dialects {
        for text in [
            format!("{HEAD}{dialect}"),
            format!("network \"a b\" {{ property x; }}{dialect}{HEAD}"),
        ] {
            let (network, notes) = Network::from_bif(&text).unwrap();
            assert_eq!(
                network.variables()[1].table(),
                [0.125, 0.125, 0.75, 0.5, 0.25, 0.25],
                "{text}"
            );
            assert_eq!(notes.len(), usize::from(dialect.contains("1, 1, 6")));
        }
    }
}

#[test]
fn faults_in_bif_are_named() {
    let faults = [
        ("", "`B` has no `probability` block"),
        ("probability (B | A) { (y) 1, 0, 0; }", "line 3: `B` has no row for (`n`)"),
        ("probability (B | A) { (y) 1, 0, 0; (y) 1, 0, 0; }", "row twice"),
        ("probability (B | A) { (maybe) 1, 0, 0; }", "`A` has no state `maybe`, only `y`, `n`"),
        ("probability (B | C) { }", "`C` is not declared"),
        ("probability (B) { table 1, 0; }", "expected 3 probabilities"),
        ("probability (B) { table 2, -1, 0; }", "found `-1`"),
        ("probability (B) { table 0, 0, 0; }", "only zeros"),
        ("probability (B | B) { default 1, 0, 0; }", "cycle through `B`"),
        (&format!("probability (B | {}) {{ default 1, 0, 0; }}", "A ".repeat(70)), "limit"),
        ("variable C { type discrete [99999999999] { a }; }", "but found 1"),
    ];
    for (text, phrase) in faults {
        let error = Network::from_bif(&format!("{HEAD}{text}")).unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    }
}

/// The text with a few bytes replaced by others from it.
fn damaged(text: &str, dice: &mut Dice) -> String {
    let (at, from) = (dice.below(text.len() - 4), dice.below(text.len() - 4));
    [&text[..at], &text[from..from + dice.below(4)], &text[at + dice.below(4)..]].concat()
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn bif_reads_back(seed: u64) {
        let network = random_network(&mut Dice(seed), 8);
        prop_assert_eq!(Network::from_bif(&network.to_bif()).unwrap().0.to_json(), network.to_json());
    }

    #[test]
    fn a_damaged_file_is_refused_or_is_a_sound_network(seed: u64) {
        let dice = &mut Dice(seed);
        let bif = random_network(dice, 4).to_bif();
        for _ in 0..50 {
            let read = [Network::from_bif(&damaged(&bif, dice)).map(|read| read.0), Network::from_json(&damaged(VERSION_1, dice))];
            for network in read.into_iter().flatten().map(Arc::new) {
                let target = network.ids().last().unwrap();
                let mut watcher = Watcher::new(network, target).unwrap();
                let _ = watcher.observe(target, Range::above(2.0));
                let forecast = watcher.forecast().unwrap();
                assert_near(forecast.posterior().iter().sum(), 1.0, 1e-9);
                prop_assert!(forecast.quantile(0.5).into_iter().chain(forecast.mean()).all(f64::is_finite));
            }
        }
    }
}

#[test]
fn states_may_have_brackets_commas_and_spaces() {
    for [low, high] in
        [["[0,2.5]", "(2.5,9]"], ["(0.0, 2.5]", "(2.5, 9.0]"], ["[0_2.5)", "a|b (c)"]]
    {
        let text = format!(
            "variable A {{ type discrete [ 2 ] {{ {low}, {high} }}; }} variable B {{ type discrete [ 1 ] {{ {high} }}; }}
             variable C {{ type discrete [ 2 ] {{ no, yes }}; }} probability ( A ) {{ table 0.25, 0.75; }} probability ( B ) {{ table 1; }}
             probability ( C | A, B ) {{ ( {high}, {high} ) 0.2, 0.8; ({low}, {high}) 0.9, 0.1; }}"
        );
        let network = Network::from_bif(&text).unwrap().0;
        assert_eq!(network.variables()[0].states(), [low, high]);
        assert_eq!(network.variables()[2].table(), [0.9, 0.1, 0.2, 0.8]);
    }
}
