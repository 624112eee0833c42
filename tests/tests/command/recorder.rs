//! The recorder as a library.

use p2vlmc::prelude::*;
use p2vlmc_recorder::{BuildOptions, Project, Recorder, Shown};
use p2vlmc_tests::{Fixture, shared_target};
use p2vlmc_traces::{Input, Limits, Outcome};

const SOURCE: &str = "use p2vlmc::prelude::*;
#[trace_locations]
fn step() {}

/// A step for each word up to the first even one, which may end the run badly.
#[workload]
fn odd_words(rng: &mut RunRng) {
    loop {
        step();
        match rng.next_u64() {
            0 => std::process::abort(),
            2 => panic!(),
            word if word % 2 == 0 => return,
            _ => {}
        }
    }
}";

#[test]
fn a_tape_gives_the_run_that_it_was_recorded_from() {
    let fixture = Fixture::library("tapes", SOURCE);
    let (manifest_path, target_dir) = (Some(fixture.path("Cargo.toml")), Some(shared_target()));
    let common_flags = vec!["--quiet".to_owned()];
    let options =
        BuildOptions { manifest_path, target_dir, common_flags, ..BuildOptions::default() };
    let workloads = Project::find(options).unwrap().build(|_| ()).unwrap();
    let recorder = Recorder::start(&workloads[0], Limits::DEFAULT, Shown::Nothing).unwrap();
    let mut job = recorder.job();

    let seeded =
        job.evaluate(&Vec::from_iter((0..200).map(|run| Input::Seed { seed: 9, run }))).unwrap();
    let tape = |(run, seeded): (u64, &p2vlmc_traces::Run)| {
        let words = RunRng::new(9, run).random_iter::<u64>();
        Input::Tape(
            [0].into_iter()
                .chain(words.take(seeded.measurements.words_drawn.unwrap() as usize))
                .collect(),
        )
    };
    let taped = job.evaluate(&Vec::from_iter((0..).zip(&seeded).map(tape))).unwrap();
    assert!(seeded.iter().any(|run| run.measurements.steps > 4));
    for (seeded, taped) in seeded.iter().zip(&taped) {
        assert_eq!(seeded.strands, taped.strands);
        assert_eq!(taped.measurements.words_drawn, Some(taped.measurements.steps));
    }

    let chosen = job
        .evaluate(&[vec![9, 1, 1, 0], vec![9, 1, 2], vec![9, 1, 3, 5, 4, 0]].map(Input::Tape))
        .unwrap();
    let found = chosen
        .iter()
        .map(|run| (run.outcome, run.measurements.steps, run.measurements.words_drawn));
    let expected = [
        (Outcome::Crashed, 3, None),
        (Outcome::Panicked, 2, Some(2)),
        (Outcome::Returned, 4, Some(4)),
    ];
    assert_eq!(Vec::from_iter(found), expected);

    let refusal = job.evaluate(&[Input::File("Cargo.toml".into())]).unwrap_err();
    assert!(refusal.to_string().contains("cannot be a file"), "{refusal}");
}
