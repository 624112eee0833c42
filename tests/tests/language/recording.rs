//! Reads what the command stored, and splits each run into the calls that it made.

use p2vlmc_learner::Runs;
use p2vlmc_tests::Fixture;
use p2vlmc_traces::{Event, Sample, Value};
use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;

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
    let stored = Runs::new(program, &sample.chunks);
    let (mut runs, mut run) = (Vec::new(), Run::default());
    let read = stored.read(&sample.chunks, |symbols, values| {
        for event in symbols.iter().map(|&symbol| stored.alphabet.events[symbol as usize]) {
            let mut charge = |cost: u32, amount| {
                *run.costs.entry(program.costs[cost as usize].clone()).or_default() += amount;
            };
            match event {
                Event::End(_) => {
                    runs.push(std::mem::take(&mut run));
                    continue;
                }
                Event::UnitCost(cost) => charge(cost, 1),
                Event::Cost(cost) => match values.next() {
                    Some(Value::Amount(amount)) => charge(cost, amount),
                    other => panic!("a cost of {other:?}"),
                },
                Event::Observation(name) => {
                    if let Some(Value::Number(number)) = values.next() {
                        run.numbers.insert(program.observations[name as usize].clone(), number);
                    }
                }
                _ => {}
            }
            run.events.push(event);
        }
        Ok(ControlFlow::Continue(()))
    });
    assert!(read.unwrap());
    runs
}

/// The time from a body's entry or resumption to its next exit.
pub struct Frame {
    pub function: u32,
    pub is_resumed: bool,
    pub blocks: Vec<u32>,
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
                Event::Block { function, block: 0 } => enter(function, false, vec![0]),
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
