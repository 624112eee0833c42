//! The contexts with their counts, and the control-flow graph, as JSON.

use crate::stored::Stored;
use crate::words::learnt::Description;
use anyhow::Result;
use p2vlmc_analysis::source::Source;
use p2vlmc_learner::{ContextTree, EXIT, LocationId, Model, Profile};
use p2vlmc_traces::{BlockKind, Symbol};
use serde::{Serialize, Serializer};
use std::io::Write;

pub fn write(output: &mut dyn Write, stored: &Stored, model: &Model) -> Result<()> {
    let learnt = model.as_chain();
    let names = &learnt.locations.names(stored.program(), model.cost);
    let document = Document {
        format: "p2vlmc model",
        version: 1,
        workload: stored.name(),
        description: Description::new(model, stored.program()),
        starts: Counts(learnt.tree.starts(), names),
        contexts: Contexts(&learnt.tree, names),
        graph: graph(stored)?,
    };
    // Unwrapped, so that a closed pipe is seen for what it is.
    serde_json::to_writer(&mut *output, &document).map_err(std::io::Error::from)?;
    Ok(writeln!(output)?)
}

#[derive(Serialize)]
struct Document<'a> {
    format: &'static str,
    version: u32,
    workload: &'a str,
    #[serde(flatten)]
    description: Description<'a>,
    starts: Counts<'a>,
    contexts: Contexts<'a>,
    graph: Vec<Node<'a>>,
}

struct Counts<'a>(&'a [(LocationId, u64)], &'a [String]);

impl Serialize for Counts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|&(next, count)| (&self.1[next.index()], count)))
    }
}

/// Written as they are visited, since spelt out they can be far larger than the tree.
struct Contexts<'a>(&'a ContextTree, &'a [String]);

impl Serialize for Contexts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Entry<'a> {
            context: Vec<&'a String>,
            counts: Counts<'a>,
        }
        let Self(tree, names) = *self;
        serializer.collect_seq(tree.contexts().map(|context| Entry {
            context:
                context.locations.iter().rev().map(|&location| &names[location.index()]).collect(),
            counts: Counts(context.counts, names),
        }))
    }
}

/// A block, or an imported symbol.
#[derive(Serialize)]
struct Node<'a> {
    id: Symbol,
    /// As in the contexts.
    name: String,
    #[serde(flatten)]
    block: Option<Block<'a>>,
    mean_visits: f64,
    edges: Vec<Edge>,
}

#[derive(Serialize)]
struct Block<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
    kind: BlockKind,
}

#[derive(Serialize)]
struct Edge {
    /// `None` for the end of the function.
    to: Option<Symbol>,
    probability: f64,
}

fn graph(stored: &Stored) -> Result<Vec<Node<'_>>> {
    let (source, profile) = (Source::of(&stored.sample.summary), Profile::of(&stored.runs())?);
    let mut names = stored.program().step_names();
    let mut nodes = Vec::new();
    for (_, symbols) in source.graphs() {
        for id in symbols {
            let edges = source.edges(&profile, id).into_iter();
            nodes.push(Node {
                id,
                name: std::mem::take(&mut names[id.index()]),
                block: source.block(id).map(|(function, block)| Block {
                    function: &function.path,
                    file: &function.file,
                    line: block.line,
                    kind: block.kind,
                }),
                mean_visits: profile.visits(id),
                edges: edges
                    .map(|(to, probability)| Edge { to: (to != EXIT).then_some(to), probability })
                    .collect(),
            });
        }
    }
    Ok(nodes)
}
