use super::*;
use p2vlmc::prelude::*;

fn searched(runs: u64, to: f64, cost: impl Fn(&mut RunRng) -> u64 + Sync) -> Tail {
    let Ok(tail) = split(&cost, &Plan { seed: 1, to, runs, work: u64::MAX }, |_| ());
    assert!(tail.runs.0 <= runs);
    tail
}

#[track_caller]
fn assert_holds(tail: &Tail, cost: u64, truth: f64) {
    let Point { interval: (low, high), .. } = tail.curve.above(cost).unwrap();
    assert!(low < truth && truth < high && high < 10.0 * low, "{low} to {high}, for {truth}");
}

#[test]
fn a_sum_of_many_words_is_measured_and_its_examples_weigh_as_much() {
    let heads = |rng: &mut RunRng| (0..40).filter(|_| rng.random()).count() as u64;
    let (tail, truth) = (searched(200_000, 1e-9, heads), (1.0 + 40.0 + 780.0) / 2f64.powi(40));
    assert_holds(&tail, 37, truth);
    let examples = tail.examples.iter().filter(|example| example.cost > 37);
    assert!((0.3..3.0).contains(&(examples.map(|example| example.weight).sum::<f64>() / truth)));
    assert!(tail.examples.iter().all(|own| heads(&mut RunRng::from_tape(&*own.tape)) == own.cost));
}

#[test]
fn one_word_with_a_heavy_tail_is_measured() {
    let tail = searched(200_000, 1e-9, |rng| (1.0 / (1.0 - rng.random::<f64>())) as u64);
    assert_holds(&tail, 999_999_999, 1e-9);
}

#[test]
fn it_vouches_for_nothing_past_a_ceiling_or_a_hash() {
    let heads = |rng: &mut RunRng| (0..).take_while(|_| rng.random()).count() as u64;
    let capped = searched(100_000, 1e-9, |rng| heads(rng).min(16));
    assert_eq!(
        (capped.end, capped.curve.above(16), capped.costliest.cost),
        (End::Ceiling, None, 16)
    );
    let whole_word = searched(100_000, 1e-9, |rng| heads(&mut RunRng::new(rng.random(), 0)));
    let half_word =
        searched(100_000, 1e-9, |rng| heads(&mut RunRng::new(rng.random::<u32>().into(), 0)));
    for tail in [whole_word, half_word] {
        assert!(tail.end == End::NotMixing && tail.curve.reached() > 1e-5, "{:?}", tail.end);
    }
    assert_eq!(searched(10_000, 1e-9, |_| 7).curve.reached(), 1.0);
}

#[test]
fn the_budget_of_work_ends_it() {
    let cost = |rng: &mut RunRng| (0..).take_while(|_| rng.random()).count() as u64;
    let Ok(tail) = split(&cost, &Plan { seed: 1, to: 1e-30, runs: 1 << 30, work: 20_000 }, |_| ());
    assert!(tail.end == End::Budget && tail.runs.0 <= 20_000);
}
