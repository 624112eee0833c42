use crate::unmarked;
use p2vlmc_recorder::{Counter, Order, WantedStacks};
use p2vlmc_tests::callgrind;
use p2vlmc_traces::{Inputs, Limits};

const RUNS: u64 = 40;
/// The counter's window also holds the calls that open and close it.
const MOST_FOR_THE_HARNESS: u64 = 24;

#[test]
#[ignore = "needs valgrind"]
fn every_run_has_the_count_that_callgrind_gives() {
    let fixture = unmarked();
    for name in ["sorting", "hashing", "tree", "formatting", "parsing", "dispatch"] {
        let (_, plain) = fixture.workload(name);
        let theirs = callgrind::count(&fixture, (&plain.executable, &plain.test), RUNS);

        let mut counter = Counter::start(&plain, &Inputs::Seeded(1), Limits::DEFAULT).unwrap();
        let count = |run| {
            counter.count(
                &Order { runs: run..run + 1, doubtful: &[], stacks: WantedStacks::Among(RUNS) },
                1,
                |_| (),
            )
        };
        let ours = Vec::from_iter((0..RUNS).map(count).map(|counts| counts.unwrap().counted));

        let extra = ours
            .iter()
            .zip(&theirs)
            .map(|(our, their)| (our.instructions - our.priced) as i64 - their.own as i64);
        let extra = Vec::from_iter(extra);
        let ratio = ours.iter().map(|run| run.instructions as f64).sum::<f64>()
            / theirs.iter().map(|run| run.all as f64).sum::<f64>();
        println!(
            "{name}: {} more than callgrind in its own code, and {ratio:.3} of its total",
            extra[0]
        );
        assert!(
            extra
                .iter()
                .all(|&own| own == extra[0] && (0..=MOST_FOR_THE_HARNESS).contains(&(own as u64))),
            "{name}: {extra:?}"
        );
        assert!((0.9..1.1).contains(&ratio), "{name}: {ratio}");
    }
}
