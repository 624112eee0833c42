//! Random functions: each recorded path must be the interpreter's, and must follow the graph.

mod dice;
mod interpreter;
mod program;

use crate::copy_of;
use crate::recording::{self, Run};
use dice::Dice;
use interpreter::Expected;
use p2vlmc_traces::{BlockId, Event, FunctionId, Program};
use std::collections::BTreeSet;

const FUNCTIONS: usize = 60;
const RUNS: usize = 20_000;

/// An edge, or with no target an exit: function, block, successor.
type Edge = (FunctionId, BlockId, Option<BlockId>);

#[test]
fn paths_match_an_interpreter_and_the_graph() {
    let seed = std::env::var("GENERATOR_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (functions, source) = program::generate(seed, FUNCTIONS);
    let fixture = copy_of("language-generated", str::to_owned);
    fixture.write("src/functions.rs", &source);
    fixture.write("src/dice.rs", include_str!("dice.rs"));
    fixture.run(&format!("sample --runs {RUNS}")).success();
    let [sample] = &recording::samples(&fixture)[..] else { panic!("not one sample") };
    let program = &sample.summary.program;

    let runs = recording::runs(sample);
    assert_eq!(runs.len(), RUNS);
    let mut taken = BTreeSet::new();
    for run in runs {
        let dice = Dice::for_run(run.numbers["seed"] as u32);
        let expected = interpreter::run(&functions, run.numbers["function"] as usize, dice);
        let path = without_suspensions(&run, &expected, program);
        for frame in path.frames() {
            let successors = frame.blocks[1..].iter().copied().map(Some).chain([None]);
            taken.extend(
                frame.blocks.iter().zip(successors).map(|(&from, to)| (frame.function, from, to)),
            );
        }
    }

    let edges = edges(program);
    assert_eq!(&taken - &edges, BTreeSet::new(), "the graph lacks these edges");
    // The rest are rare, or follow from a pattern that cannot match.
    let reached: BTreeSet<_> = taken.iter().map(|edge| (edge.0, edge.1)).collect();
    let possible = edges.iter().filter(|edge| reached.contains(&(edge.0, edge.1))).count();
    println!("{} of {possible} edges taken", taken.len());
    assert!(taken.len() > 1000 && taken.len() * 10 > possible * 9, "{} of {possible}", taken.len());
}

/// Checks the run's events against the expected ones, and joins the parts of each async body.
fn without_suspensions(run: &Run, expected: &[Expected], program: &Program) -> Run {
    let resumptions = run.frames().iter().filter(|frame| frame.is_resumed).count();
    assert_eq!(resumptions, expected.iter().filter(|&&e| e == Expected::Suspend).count());
    let recorded: Vec<_> =
        run.events.iter().filter(|e| !matches!(e, Event::Observation(_))).collect();
    assert_eq!(recorded.len(), expected.len(), "{:?}: {expected:?}", run.numbers);
    let mut events = Vec::new();
    for (&event, &expected) in recorded.into_iter().zip(expected) {
        match (event, expected) {
            (Event::Block { function, block }, Expected::Step(kind, line)) => {
                let block = &program[function][block];
                assert_eq!((block.kind, block.line), (kind, line), "{:?}", run.numbers);
                events.push(event);
            }
            (Event::Exit(_), Expected::Exit) => events.push(event),
            (Event::Exit(_), Expected::Suspend) | (Event::Resume(_), Expected::Resume) => {}
            _ => panic!("{:?}: {event:?} in place of {expected:?}", run.numbers),
        }
    }
    Run { events, ..Run::default() }
}

fn edges(program: &Program) -> BTreeSet<Edge> {
    let mut edges = BTreeSet::new();
    for (function, graph) in (0..).map(FunctionId::new).zip(&program.functions) {
        for (from, block) in (0..).map(BlockId::new).zip(&graph.blocks) {
            let targets =
                block.successors.iter().copied().map(Some).chain(block.exits.then_some(None));
            edges.extend(targets.map(|to| (function, from, to)));
        }
    }
    edges
}
