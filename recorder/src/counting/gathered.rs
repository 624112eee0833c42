//! Puts counted groups together in order, and packs them for storing.

use super::Counts;
use super::stacks::Tree;
use p2vlmc_traces::{BuiltIn, ChunkWriter, Outcome, Packed, Row, Share, StackSample, Tally};
use std::path::Path;

/// The wanted runs of one group.
#[derive(Default)]
pub struct Group {
    pub rows: Vec<Row>,
    pub priced: u64,
    pub work: u64,
    pub system_calls: u64,
    pub words_drawn: Vec<u64>,
    pub tally: Tally,
    pub samples: Vec<StackSample>,
    pub tree: Tree,
    pub has_measure: bool,
}

pub struct Gathered {
    pub counts: Counts,
    next_run: u64,
    rows: Vec<Packed<Vec<Row>>>,
    samples: Vec<Packed<Vec<StackSample>>>,
    tree: Tree,
    writer: ChunkWriter,
}

impl Gathered {
    pub fn new(next_run: u64) -> Self {
        let (counts, tree, writer) = Default::default();
        Self { counts, next_run, rows: Vec::new(), samples: Vec::new(), tree, writer }
    }

    pub fn add(
        &mut self,
        Group {
            rows,
            priced,
            work,
            system_calls,
            words_drawn,
            mut tally,
            mut samples,
            tree,
            has_measure,
        }: Group,
    ) {
        let runs = self.next_run..self.next_run + tally.runs;
        self.next_run = runs.end;
        let cut_short = runs.clone().zip(&rows).filter(|(_, row)| row.outcome > Outcome::Panicked);
        self.counts.doubtful.extend(cut_short.map(|(run, _)| run));
        self.writer.extend(&Vec::from_iter(rows.iter().map(|row| row.outcome.symbol())), &[]);
        let (chunk, reached) = self.writer.finish(runs);
        tally.reached = reached;
        self.counts.chunks.push(chunk);
        self.counts.words_drawn.extend(words_drawn);
        self.counts.work += work;
        self.counts.system_calls += system_calls;
        self.counts.tally.append(tally);

        let counted = &mut self.counts.counted;
        counted.instructions +=
            rows.iter().map(|row| row.total(BuiltIn::Instructions)).sum::<u64>();
        counted.priced += priced;
        counted.has_measure |= has_measure;
        let nodes = self.tree.absorb(tree);
        samples.iter_mut().for_each(|sample| sample.node = nodes[sample.node as usize]);
        self.rows.push(Packed::new(&rows));
        self.samples.push(Packed::new(&samples));
    }

    pub fn finish(self, root: &Path, library: &Path) -> Counts {
        let Self { mut counts, rows, samples, tree, .. } = self;
        let stacks = tree.into_stacks(root, library);
        let own = stacks.sites.iter().flatten().filter(|frame| frame.is_own);
        let files =
            std::collections::BTreeSet::from_iter(own.filter_map(|frame| Some(frame.place?.0)));
        counts.files = files.into_iter().map(|file| stacks.texts[file as usize].clone()).collect();
        counts.counted.shares.push(Share { rows, samples, stacks: Packed::new(&stacks) });
        counts
    }
}
