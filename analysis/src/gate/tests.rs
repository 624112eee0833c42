use super::*;
use crate::testing::{Toy, sample, uniform};
use p2vlmc_traces::Outcome;

const RUNS: u64 = 10_000;

/// Judges the same inputs before and after `change`, which gets each run's number.
fn judged(change: impl Fn(u64, Toy) -> Toy) -> Judgement {
    let measured = |change: &dyn Fn(u64, Toy) -> Toy| {
        let sample = sample(
            (0..).zip(uniform(1, RUNS, 40)).map(|(run, trips)| change(run, Toy::looping(trips))),
        );
        Measured::new(sample.summary, sample.chunks, 1, "release", None).unwrap()
    };
    // Through JSON, as a baseline goes.
    let before = serde_json::to_value(measured(&|_, toy| toy).entry().unwrap()).unwrap();
    Judgement::new(&serde_json::from_value(before).unwrap(), &measured(&change), 5.0).unwrap()
}

#[test]
fn unchanged_and_faster_code_pass() {
    for judgement in [judged(|_, toy| toy), judged(|_, toy| Toy { often: toy.often / 2, ..toy })] {
        assert_eq!((judgement.findings, judgement.notes, judgement.runs), (vec![], vec![], RUNS));
    }
}

#[test]
fn a_rare_slowdown_fails_the_tail_and_names_its_line_and_its_run() {
    let judgement =
        judged(|run, toy| Toy { rarely: u64::from(run % 200 == 7) * (100 + run / 200), ..toy });
    let [Finding::Grew { statistic: Statistic::Tail, cost, .. }] = &judgement.findings[..] else {
        panic!("{:?}", judgement.findings)
    };
    assert_eq!((cost.as_str(), judgement.lines[0].text.as_str()), ("steps", "rarely();"));
    assert_eq!(judgement.worst_hit.unwrap().run % 200, 7);
}

#[test]
fn a_new_panic_fails_with_its_run() {
    let judgement =
        judged(|run, toy| if run == 77 { Toy { outcome: Outcome::Panicked, ..toy } } else { toy });
    let change = Change { before: 0.0, after: 1.0, regressed: true };
    let expected = Finding::MoreFail { outcome: "panicked".to_owned(), change, example: Some(77) };
    assert_eq!(judgement.findings, [expected]);
}
