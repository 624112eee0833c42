use super::*;
use crate::Error;
use crate::testing::{Toy, sample};
use p2vlmc_traces::{BuiltIn, Counted, Limits, Outcome, Packed, Row, Share, Stacks};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const RUNS: u64 = 10_000;

/// What a made-up run gets: uniform numbers that its input fixes, and one that the keys for hashing change too.
#[derive(Clone, Copy)]
struct Given {
    run: u64,
    size: f64,
    luck: f64,
    order: f64,
}

/// A run's instructions, and the cause of its panic if it has one.
type Made = (f64, Option<&'static str>);

#[derive(Clone)]
struct Fake<'a> {
    run: &'a dyn Fn(Given) -> Made,
    /// How many words a run draws. With another number it gets another input.
    words: u64,
    build: Build,
}

fn fake<'a>(words: u64, run: &'a dyn Fn(Given) -> Made) -> Fake<'a> {
    Fake { run, words, build: Build { compiler: Some("1".to_owned()), ..Build::default() } }
}

impl Code for Fake<'_> {
    type Error = Error;

    fn draw(&mut self, order: &Order) -> Result<Drawn, Error> {
        let uniform = |run: u64, stream: u64| {
            let word = xxh3_64_with_seed(
                &run.to_le_bytes(),
                (order.seed << 32) + (self.words << 16) + stream,
            );
            ((word >> 11) + 1) as f64 / (1u64 << 53) as f64
        };
        let given = |run| Given {
            run,
            size: uniform(run, 0),
            luck: uniform(run, 1),
            order: uniform(run, 2 + order.salt),
        };
        let made = Vec::from_iter(order.runs.clone().map(|run| (self.run)(given(run))));
        let outcome = |made: &Made| made.1.map_or(Outcome::Returned, |_| Outcome::Panicked);
        let mut sample =
            sample(made.iter().map(|made| Toy { outcome: outcome(made), ..Toy::looping(0) }));
        let rows = made
            .iter()
            .map(|made| Row { outcome: outcome(made), totals: [made.0 as u64, 0, 0, 0] });
        let share = Share {
            rows: vec![Packed::new(&rows.collect())],
            samples: Vec::new(),
            stacks: Packed::new(&Stacks::default()),
        };
        sample.summary.counted = Some(Counted {
            costs: vec![BuiltIn::Instructions],
            has_measure: true,
            shares: vec![share],
            ..Counted::default()
        });
        let cause = |(run, made): (u64, &Made)| {
            Some(Cause { run, words: made.1?.to_owned(), source: None })
        };
        Ok(Drawn {
            sample,
            build: self.build.clone(),
            words_drawn: vec![self.words; made.len()],
            causes: order.runs.clone().zip(&made).filter_map(cause).collect(),
            // As dear as a request's handler, so that a baseline has only a few times its first runs.
            work: Some((200_000 * made.len() as u64, 0)),
        })
    }
}

fn setup(seed: u64) -> Setup {
    Setup::new(seed, RUNS, Limits::DEFAULT)
}

/// Through JSON, as a baseline goes.
fn against(seed: u64, old: Fake<'_>, new: Fake<'_>) -> Judgement {
    let before = serde_json::to_value(Entry::record(old, setup(seed)).unwrap()).unwrap();
    Judgement::against(&serde_json::from_value(before).unwrap(), new, 5.0, false).unwrap()
}

fn both_ways(seed: u64, old: Fake<'_>, new: Fake<'_>) -> [Judgement; 2] {
    [
        against(seed, old.clone(), new.clone()),
        Judgement::between([old, new], setup(seed), 5.0, false).unwrap(),
    ]
}

fn heavy(given: Given) -> Made {
    (100.0 * given.size.powf(-0.7), None)
}

fn times(factor: f64, given: Given) -> Made {
    (factor * heavy(given).0, None)
}

#[test]
fn with_the_same_inputs_the_tolerance_is_the_line() {
    for (factor, verdict) in [
        (0.5, Verdict::Passed),
        (1.0, Verdict::Passed),
        (1.04, Verdict::Passed),
        (1.06, Verdict::Regressed),
    ] {
        for judgement in both_ways(1, fake(1, &heavy), fake(1, &|given| times(factor, given))) {
            assert_eq!((judgement.verdict(), judgement.same_inputs), (verdict, true), "{factor}");
        }
    }
}

#[test]
fn a_rare_slowdown_fails_though_the_mean_and_the_tail_hold() {
    let slowed = |given: Given| {
        times(if given.luck < 0.005 && given.size > 0.01 { 4.0 } else { 1.0 }, given)
    };
    for judgement in both_ways(1, fake(1, &heavy), fake(1, &slowed)) {
        assert!(
            matches!(judgement.findings[..], [Finding::Slowed { .. }]),
            "{:?}",
            judgement.findings
        );
        let hit = judgement.worst_hit.unwrap();
        assert!(hit.after > 3 * hit.before.unwrap());
    }
}

#[test]
fn a_little_more_for_every_run_is_no_slowed_run() {
    let mostly_free = |given: Given| (if given.luck < 0.1 { 10_000.0 } else { 10.0 }, None);
    for judgement in
        both_ways(1, fake(1, &mostly_free), fake(1, &|given| (mostly_free(given).0 + 30.0, None)))
    {
        assert_eq!(judgement.verdict(), Verdict::Passed);
    }
}

#[test]
fn the_order_of_a_map_is_noise_and_growth_is_seen_through_it() {
    // The costliest few runs decide the tail, and each is at the mercy of its keys.
    let searching = |given: Given, order: f64| (100.0 * given.size.powf(-0.9) * order, None);
    for seed in 0..5 {
        let verdicts = |factor: f64| {
            let rekeyed = |given: Given| searching(given, factor * (given.order * 1e4).fract());
            both_ways(seed, fake(1, &|given| searching(given, given.order)), fake(1, &rekeyed))
                .map(|own| own.verdict())
        };
        assert!(!verdicts(1.0).contains(&Verdict::Regressed), "{seed}");
        assert_eq!(verdicts(30.0), [Verdict::Regressed; 2], "{seed}");
    }
}

#[test]
fn other_inputs_get_a_test_and_more_runs() {
    let narrow = |given: Given| (1000.0 + 1000.0 * given.size, None);
    for judgement in both_ways(1, fake(1, &narrow), fake(2, &narrow)) {
        assert_eq!((judgement.verdict(), judgement.same_inputs), (Verdict::Passed, false));
        assert!(judgement.runs > RUNS);
    }
    for judgement in both_ways(1, fake(1, &heavy), fake(2, &|given| times(2.0, given))) {
        assert_eq!(judgement.verdict(), Verdict::Regressed);
    }
}

#[test]
fn what_the_runs_cannot_settle_is_unclear() {
    let judgement = against(1, fake(1, &heavy), fake(2, &|given| times(1.05, given)));
    assert_eq!(judgement.verdict(), Verdict::Unclear);
    assert!(judgement.doubts.iter().all(|doubt| (doubt.bounds.0..doubt.bounds.1).contains(&1.05)));
}

#[test]
fn draws_that_are_put_to_other_uses_are_other_inputs() {
    let swapped = |given: Given| heavy(Given { size: given.luck, ..given });
    assert!((0..8).all(|seed| !against(seed, fake(1, &heavy), fake(1, &swapped)).has_regressed()));
}

#[test]
fn a_panic_fails_unless_the_old_code_is_known_to_have_it() {
    let panicking =
        |cause, is_hit: fn(Given) -> bool| move |given| (9.0, is_hit(given).then_some(cause));
    let is_new = |words, new: &dyn Fn(Given) -> Made| {
        let old = panicking("index 3 at a.rs:1", |given| given.luck < 0.01);
        both_ways(1, fake(1, &old), fake(words, new)).map(
            |judgement| match judgement.findings[..] {
                [] => false,
                [Finding::NewFailure { .. }] => true,
                _ => panic!("{:?}", judgement.findings),
            },
        )
    };
    let moved = panicking("index 4 at a.rs:9", |given| given.luck < 0.01);
    assert_eq!([is_new(1, &moved), is_new(2, &moved)], [[false; 2]; 2]);
    // Fewer runs panic in all, but one of them used to return.
    assert_eq!(is_new(1, &panicking("index 3 at a.rs:1", |given| given.run == 77)), [true; 2]);
    assert_eq!(is_new(2, &panicking("overflow at a.rs:2", |given| given.run == 77)), [true; 2]);
}

#[test]
fn counts_of_another_compiler_are_not_judged() {
    let mut new = fake(1, &|given| times(2.0, given));
    new.build.compiler = Some("2".to_owned());
    let judgement = against(1, fake(1, &heavy), new);
    assert!(matches!(judgement.notes[..], [Note::OtherBuild { what: "compiler", .. }]));
    assert_eq!(
        Vec::from_iter(judgement.costs.iter().map(|own| (&*own.cost, own.judged))),
        [("steps", true)]
    );
    assert_eq!(judgement.verdict(), Verdict::Passed);
}
