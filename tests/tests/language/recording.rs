//! Reads what the command stored, and splits each run into the calls that it made.

use p2vlmc_tests::Fixture;
use p2vlmc_traces::{BlockId, CostId, Event, FunctionId, Input, Sample, Value};
use std::collections::BTreeMap;
use std::fs;

/// The samples in the fixture's folder of results.
pub fn samples(fixture: &Fixture) -> Vec<Sample> {
    let entries = fs::read_dir(fixture.path("results")).unwrap();
    let files = entries.map(|entry| entry.unwrap().path().join("sample"));
    let read = |file| Sample::from_bytes(fs::read(file).unwrap()).unwrap();
    files.filter(|file| file.exists()).map(read).collect()
}

#[derive(Default)]
pub struct Run {
    /// Its events, without the last.
    pub events: Vec<Event>,
    /// The total of each named cost.
    pub costs: BTreeMap<String, u64>,
    /// The last number observed under each name.
    pub numbers: BTreeMap<String, f64>,
}

pub fn runs(sample: &Sample) -> Vec<Run> {
    let program = &sample.summary.program;
    let (alphabet, mut runs) = (program.alphabet(), Vec::new());
    for chunk in &sample.chunks {
        let input = |run| Input::Seed { seed: 1, run };
        for stored in chunk.unpack(&alphabet, 0, usize::MAX, input, |_| true).unwrap() {
            let mut run = Run::default();
            for (event, value) in stored.strands[0].events(&alphabet) {
                let mut charge = |cost: CostId, amount| {
                    *run.costs.entry(program[cost].clone()).or_default() += amount
                };
                match (event, value) {
                    (Event::UnitCost(cost), _) => charge(cost, 1),
                    (Event::Cost(cost), Some(Value::Amount(amount))) => charge(cost, amount),
                    (Event::Cost(_), other) => panic!("a cost of {other:?}"),
                    (Event::Observation(name), Some(Value::Number(number))) => {
                        run.numbers.insert(program[name].clone(), number);
                    }
                    _ => {}
                }
                run.events.push(event);
            }
            runs.push(run);
        }
    }
    runs
}

/// The time from a body's entry or resumption to its next exit.
pub struct Frame {
    pub function: FunctionId,
    pub is_resumed: bool,
    pub blocks: Vec<BlockId>,
}

impl Run {
    /// Its frames, in the order of their exits. Panics unless they nest.
    pub fn frames(&self) -> Vec<Frame> {
        let (mut stack, mut frames) = (Vec::<Frame>::new(), Vec::new());
        for &event in &self.events {
            let mut enter = |function, is_resumed, blocks| {
                stack.push(Frame { function, is_resumed, blocks });
            };
            match event {
                Event::Block { function, block: BlockId::ENTRY } => {
                    enter(function, false, vec![BlockId::ENTRY])
                }
                Event::Resume(function) => enter(function, true, Vec::new()),
                Event::Block { function, block } => {
                    let frame = stack.last_mut().expect("a step outside any frame");
                    assert_eq!(frame.function, function, "a step in another's frame");
                    frame.blocks.push(block);
                }
                Event::Exit(function) => {
                    let frame = stack.pop().expect("an exit with no entry");
                    assert_eq!(frame.function, function, "an exit from another's frame");
                    frames.push(frame);
                }
                _ => {}
            }
        }
        assert!(stack.is_empty(), "an entry with no exit");
        frames
    }
}
