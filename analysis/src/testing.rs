//! Samples made in memory, of a program with one loop and one rare branch.

use p2vlmc_learner::{Cost, Histogram, Model, Options, Runs, fit};
use p2vlmc_traces::{Block, BlockKind, ChunkWriter, CodeHash, Event, Function, Inputs, Limits};
use p2vlmc_traces::{Origin, Outcome, Program, Sample, Summary, Tally, Value};

const SOURCE: &str = "fn toy() {\n    often();\n    rarely();\n}";

/// A run visits line 1 once, line 2 `often` times and line 3 `rarely` times.
#[derive(Clone, Copy)]
pub struct Toy {
    pub often: u64,
    pub rarely: u64,
    /// What it observes as `n`.
    pub size: Option<f64>,
    pub outcome: Outcome,
}

impl Toy {
    pub fn looping(often: u64) -> Self {
        Self { often, rarely: 0, size: None, outcome: Outcome::Returned }
    }
}

/// Seeded numbers below `bound`.
pub fn uniform(seed: u64, count: u64, bound: u64) -> impl Iterator<Item = u64> + Clone {
    (0..count).map(move |at| xxhash_rust::xxh3::xxh3_64(format!("{seed} {at}").as_bytes()) % bound)
}

pub fn sample(runs: impl IntoIterator<Item = Toy>) -> Sample {
    let block = |(line, kind)| Block {
        line,
        column: 1,
        kind,
        statement_lines: vec![line],
        enclosing_loop: None,
        successors: Vec::new(),
        exits: true,
    };
    let blocks =
        (1..).zip([BlockKind::Entry, BlockKind::Loop, BlockKind::Loop]).map(block).collect();
    let (file, hash) = ("toy.rs".to_owned(), CodeHash::default());
    let toy = Function { path: "toy".to_owned(), file: file.clone(), blocks, last_line: 4, hash };
    let program =
        Program { functions: vec![toy], observations: vec!["n".to_owned()], ..Program::default() };

    let alphabet = program.alphabet();
    let symbol_of =
        |is_it: fn(&Event) -> bool| alphabet.iter().find(|pair| is_it(&pair.1)).unwrap().0;
    let (mut writer, mut tally) = (ChunkWriter::default(), Tally::default());
    for Toy { often, rarely, size, outcome } in runs {
        if let Some(size) = size {
            writer.push_valued(
                symbol_of(|event| matches!(event, Event::Observation(_))),
                Value::Number(size),
            );
        }
        for (block, visits) in (0..).zip([1, often, rarely]) {
            writer.extend(&vec![alphabet.first_step + block; visits as usize], &[]);
        }
        writer.extend(&[symbol_of(|event| matches!(event, Event::Exit(_))), outcome.symbol()], &[]);
        tally.add_run(tally.runs, 1 + often + rarely, outcome, || None);
    }
    let (chunk, reached) = writer.finish(0..tally.runs);
    let origin = Origin {
        root: String::new(),
        workload_hash: hash,
        sources: vec![(file, SOURCE.to_owned())],
        inputs: Inputs::Seeded(1),
        limits: Limits::DEFAULT,
        nondeterminism: None,
    };
    let (name, tally) = ("toy".to_owned(), Tally { reached, ..tally });
    Sample {
        summary: Summary { name, program, tally, origin: Some(origin), counted: None },
        chunks: vec![chunk],
        checksum: 0,
    }
}

/// The default model of the steps, and their histogram.
pub fn fitted(sample: &Sample) -> (Model, Histogram) {
    let runs = Runs::new(&sample.summary.program, &sample.chunks);
    let model = fit(&runs, &[Cost::Steps], &Options::default()).unwrap().remove(0);
    (model, runs.histograms(&[Cost::Steps]).unwrap().remove(0))
}
