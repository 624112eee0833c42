//! Tables of properties.

use crate::{model, own};
use p2vlmc_automata::{Cell, Error, Model, Property, Settings, Totals};

/// Each row as text.
fn table(
    model: &Model,
    properties: &[Property],
    runs: u64,
    until: f64,
) -> (Vec<Vec<String>>, Totals) {
    let text = |cell: &Cell| match cell {
        Cell::Location(name) => name.to_string(),
        Cell::Number(number) => number.to_string(),
        Cell::Never => "never".to_owned(),
    };
    let (sampler, mut rows) =
        (model.sampler(properties, until, &Settings::default()).unwrap(), Vec::new());
    let totals = sampler.rows(runs, |cells| {
        rows.extend(cells.chunks(properties.len()).map(|row| row.iter().map(text).collect()));
        Ok::<_, Error>(())
    });
    (rows, totals.unwrap())
}

/// It is on during 1..3, 4..6 and so on, and the monitor stops at the first switch.
const BLINKER: &str = "broadcast chan on; int n; clock t; ;; P() clock x;
    Off @invariant x <= 1\nOn @invariant x <= 2
    Off -> On @guard x == 1 @sync on! @update x = 0, n++\nOn -> Off @guard x == 2 @update x = 0
    ;; M()\nWaiting\nSeen\nWaiting -> Seen @sync on? ;; system P, M;";

fn of_blinker() -> [Property; 7] {
    use Property::*;
    [
        Monitor("M".into()),
        Time("n == 2".into()),
        Time("n == 9".into()),
        Time("P.On && P.x > 0.5".into()),
        Duration("P.On".into()),
        Duration("P.Off && t < 3.25".into()),
        Value("n + t".into()),
    ]
}

#[test]
fn each_kind_of_property_is_measured() {
    let (rows, totals) = table(&model(BLINKER), &of_blinker(), 3, 7.5);
    assert_eq!(rows, [["Seen", "4", "never", "1.5", "4.5", "1.25", "10.5"]; 3]);
    assert_eq!(totals, Totals { steps: 15, still_going: 3 });
}

#[test]
fn a_fixed_duration_is_the_same_number_in_every_run() {
    let model = model(
        ";; P() clock x;\nA @rate 0.1\nB @invariant x <= 0.3\nC\nA -> B @update x = 0\nB -> C @guard x == 0.3 ;; system P;",
    );
    assert_eq!(table(&model, &[Property::Duration("P.B".into())], 100, 1e3).0, [["0.3"]; 100]);
}

#[test]
fn a_timeline_tells_when_each_property_became_known() {
    let model = model(BLINKER);
    let sampler = model.sampler(&of_blinker(), 7.5, &Settings::default()).unwrap();
    let events: Vec<_> =
        sampler.timeline(0).unwrap().iter().map(|event| (event.now, event.column)).collect();
    assert_eq!(events, [(1.0, 0), (1.5, 3), (3.25, 5), (4.0, 1), (7.5, 2), (7.5, 4), (7.5, 6)]);
}

#[test]
fn runs_are_still_going_only_if_something_more_could_happen() {
    let bridge = Model::parse(&own("bridge")).unwrap();
    let arrived = [Property::Time("Car.END && Ship.END".into())];
    let (rows, totals) = table(&bridge, &arrived, 1000, 35.0);
    assert_eq!(totals.still_going as usize, rows.iter().filter(|row| row[0] == "never").count());
    assert!((100..900).contains(&totals.still_going));
}

#[test]
fn watches_that_share_a_switch_measure_what_others_do() {
    let model = Model::parse(&own("resources")).unwrap();
    let durations = |form: &str| -> Vec<_> {
        (0..5)
            .map(|turn| {
                Property::Duration(format!("Process(2).Using && Process(2).turn {form} {turn}"))
            })
            .collect()
    };
    let (switched, plain) =
        (table(&model, &durations("=="), 50, 60.0), table(&model, &durations("* 1 =="), 50, 60.0));
    assert_eq!(switched, plain);
    assert!(switched.0.iter().all(|row| row[0] != "0"));
}

#[test]
fn steps_do_not_allocate() {
    let model =
        model(&BLINKER.replace("int n;", "int32_t n; int one = 1;").replace("x <= 1", "x <= one"));
    let allocations = |until| {
        let sampler = model.sampler(&of_blinker(), until, &Settings::default()).unwrap();
        allocation_counter::measure(|| drop(sampler.timeline(0).unwrap())).count_total
    };
    assert_eq!(allocations(1e5), allocations(1e3));
}
