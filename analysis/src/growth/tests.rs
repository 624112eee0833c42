use super::*;
use crate::Costs;
use crate::testing::{Toy, sample, uniform};
use p2vlmc_learner::Cost;
use p2vlmc_traces::{ObservationId, Outcome, Sample};

/// Runs of sizes from 10 to 2,000, whose two lines have these visits.
fn sampled(visits: impl Fn(f64) -> [f64; 2]) -> Sample {
    let toy = |word: u64| {
        let size = (10.0 * 200f64.powf(word as f64 / 1000.0)).round();
        let [often, rarely] = visits(size).map(|own| own.round() as u64);
        Toy { often, rarely, size: Some(size), outcome: Outcome::Returned }
    };
    sample(uniform(1, 400, 1001).map(toy))
}

fn scaling(sample: &Sample) -> Result<Scaling, NoLaw> {
    Scaling::new(Costs { sample, times: None }, Cost::Steps, ObservationId::new(0)).unwrap()
}

#[track_caller]
fn assert_predicts(law: Term, visits: impl Fn(f64) -> [f64; 2]) -> Scaling {
    let (found, truth) =
        (scaling(&sampled(&visits)).unwrap(), 1.0 + visits(2e5).iter().sum::<f64>());
    let Prediction { mean, interval: (low, high), p99, .. } = found.predict(2e5).unwrap();
    assert_eq!(found.law, law);
    assert!(
        (mean / truth - 1.0).abs() < 0.05 && (p99.unwrap() / truth - 1.0).abs() < 0.1,
        "{mean} for {truth}"
    );
    assert!(low < truth && truth < high && high < 2.0 * low, "{low} to {high}, for {truth}");
    found
}

#[test]
fn each_usual_law_is_named_and_predicts_a_hundred_times_further() {
    assert_predicts(Term::One, |_| [50.0, 0.0]);
    assert_predicts(Term::Log, |n| [30.0 * n.log2(), 9.0]);
    assert_predicts(Term::Linear, |n| [3.0 * n, 200.0]);
    // A table of the distinct words fills up, and then each word costs less.
    assert_predicts(Term::Linear, |n| [9.0 * n + 300.0 * (1.0 - (-n / 60.0).exp()), 0.0]);
    assert_predicts(Term::LinearLog, |n| [n * n.log2() - n, 0.0]);
    assert_predicts(Term::LinearRoot, |n| [n.powf(1.5), 0.0]);
    assert_predicts(Term::Square, |n| [n * n / 20.0, n]);
}

#[test]
fn a_small_quadratic_line_is_seen_and_a_late_start_is_not_taken_for_one() {
    // The first line has steps in its law, as a table that doubles does, so the total cannot show the second.
    let stepped = |n: f64| 40.0 * n * (1.0 + 0.03 * (std::f64::consts::TAU * n.log2()).sin());
    let hidden = |n: f64| [stepped(n), n * n / 5000.0];
    let found = assert_predicts(Term::Square, hidden);
    assert_eq!(found.steep_parts[0].place, Some(("toy.rs".to_owned(), 3)));

    let costs = Costs { sample: &sampled(hidden), times: None };
    let lines = growing_lines(costs, Cost::Steps, ObservationId::new(0)).unwrap().unwrap();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|own| (own.line, own.law.unwrap()))),
        [(3, Term::Square), (2, Term::Linear), (1, Term::One)]
    );
    assert!((lines[0].takes_over.unwrap() / 2e5 - 1.0).abs() < 0.1, "{lines:?}");

    for late in
        [|n: f64| if n > 700.0 { n / 4.0 } else { 0.0 }, |n: f64| (n - 400.0).max(0.0) / 4.0]
    {
        assert_predicts(Term::Linear, |n| [stepped(n), late(n)]);
    }
}

#[test]
fn it_says_so_where_there_is_no_law() {
    let why = |sample: Sample| scaling(&sample).err();
    let sized = |n: u64| Toy { size: Some(n as f64), ..Toy::looping(n) };
    assert_eq!(why(sample((100..400).map(sized))), Some(NoLaw::TooFewSizes));
    assert_eq!(why(sample([1, 100, 10_000].map(sized))), Some(NoLaw::TooFewSizes));
    assert!(why(sampled(|n| [2f64.powf(n / 120.0), 0.0])).is_some());
    assert!(why(sampled(|n| [if n > 900.0 { 3.0 * n } else { n }, 0.0])).is_some());
    let one_is_quadratic =
        (1..30).map(|at| sized(20 * at * at)).chain([Toy { rarely: 500_000, ..sized(1000) }]);
    assert_eq!(why(sample(one_is_quadratic)), Some(NoLaw::NoneFits));
}
