//! The BIC of a family: a child and its parents.
//!
//! The rows are split once by the states of a family, and each further parent then costs one pass:
//! over bitsets if the family has few cells, and over the rows if it has many. Scores are in fixed
//! point, so that equivalent graphs tie exactly, whichever way they were counted.
//!
//! With missing values, a family is judged by what its parents gain on the rows that have all of it.

use super::bits::{self, Block, Counter, ROWS_PER_BLOCK};
use super::states::Coded;
use rayon::prelude::*;

/// Nats, in fixed point.
pub type Score = i64;
const NAT: f64 = 65536.0;
/// The most entries in one variable's table.
pub const MAX_CELLS: usize = 1 << 20;
/// A column with more states than this gets no bitsets.
const MAX_SETS: usize = 64;
/// The most blocks that are set aside before they are needed.
const MAX_RESERVED: usize = 1 << 16;

/// The table, ready for counting.
pub struct Data<'a> {
    columns: Vec<Column<'a>>,
    rows: usize,
    /// n ln n, for each count.
    n_ln_n: Vec<Score>,
    /// For each free parameter.
    penalty: Score,
    has_gaps: bool,
    counter: Counter,
}

struct Column<'a> {
    codes: &'a [u16],
    states: usize,
    /// The states, and one more if values are missing.
    width: usize,
    /// The rows of each state, unless there are too many.
    sets: Vec<Block>,
    counts: Vec<u32>,
    /// The log-likelihood without parents.
    alone: Score,
}

impl<'a> Data<'a> {
    pub fn new(coded: &'a [Coded], counter: Counter) -> Self {
        let rows = coded[0].codes.len();
        let fixed = |n: usize| (n as f64 * (n.max(1) as f64).ln() * NAT).round() as Score;
        let n_ln_n: Vec<Score> = (0..=rows).map(fixed).collect();
        let column = |Coded { states, codes, .. }: &'a Coded| {
            let (states, mut counts) = (states.len(), vec![0; states.len()]);
            let sets = if states <= MAX_SETS { bits::sets(codes, states) } else { Vec::new() };
            if sets.is_empty() {
                let codes = codes.iter().map(|&code| usize::from(code));
                codes.filter(|&code| code < states).for_each(|code| counts[code] += 1);
            }
            for (set, count) in sets.chunks(rows.div_ceil(ROWS_PER_BLOCK)).zip(counts.chunks_mut(1))
            {
                counter.count(set, set, count);
            }
            let width = states + usize::from(counts.iter().sum::<u32>() as usize != rows);
            Column { codes, states, width, sets, alone: likelihood(&n_ln_n, &counts), counts }
        };
        let columns: Vec<Column> = coded.par_iter().map(column).collect();
        let has_gaps = columns.iter().any(|column| column.width > column.states);
        let penalty = ((rows as f64).ln() / 2.0 * NAT).round() as Score;
        Self { columns, rows, n_ln_n, penalty, has_gaps, counter }
    }

    pub fn len(&self) -> usize {
        self.columns.len()
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn states(&self, column: usize) -> usize {
        self.columns[column].states
    }

    /// The score without parents.
    pub fn alone(&self, child: usize) -> Score {
        self.columns[child].alone - self.penalty_for(child, 1)
    }

    /// How many states the parents have together, unless the table would be too large.
    pub fn contexts(&self, child: usize, parents: impl Iterator<Item = usize>) -> Option<usize> {
        let contexts = parents.fold(1usize, |n, parent| n.saturating_mul(self.states(parent)));
        (contexts <= MAX_CELLS / self.states(child)).then_some(contexts)
    }

    /// Whether a further parent could gain more than it costs, in a family with this score.
    pub fn may_pay(&self, child: usize, contexts: usize, score: Score, parent: usize) -> bool {
        let (more, before) = (contexts * self.states(parent), self.penalty_for(child, contexts));
        let most = (-score - before).min(-self.columns[parent].alone);
        more * self.states(child) <= MAX_CELLS && self.penalty_for(child, more) - before < most
    }

    /// The rows in each cell of a family.
    pub fn counts(&self, child: usize, parents: &[usize]) -> Vec<u32> {
        let (split, column) = (&mut Split::default(), &self.columns[child]);
        match parents.split_last() {
            Some((&last, others)) => split.set(self, last, others),
            None => return column.counts.clone(),
        }
        split.count(self, child);
        let rows = split.counts.chunks(column.width).take(split.cells);
        rows.flat_map(|row| &row[..column.states]).copied().collect()
    }

    fn penalty_for(&self, child: usize, contexts: usize) -> Score {
        self.penalty * ((self.states(child) - 1) * contexts) as Score
    }

    fn blocks(&self) -> usize {
        self.rows.div_ceil(ROWS_PER_BLOCK)
    }
}

fn likelihood(n_ln_n: &[Score], counts: &[u32]) -> Score {
    let total: u32 = counts.iter().sum();
    counts.iter().map(|&n| n_ln_n[n as usize]).sum::<Score>() - n_ln_n[total as usize]
}

/// The rows, split by the states of a family. A *cell* is a state of each, the child's fastest.
#[derive(Default)]
pub struct Split {
    /// The parents, and then the child.
    family: Vec<usize>,
    cells: usize,
    /// The cells that have rows, and how many. Empty until it is needed, as is `codes`.
    filled: Vec<(usize, u32)>,
    /// Their rows.
    sets: Vec<Block>,
    spare: Vec<Block>,
    /// Each row's cell. One past the last if a value is missing.
    codes: Vec<u32>,
    /// For each cell, and each state of the further parent.
    counts: Vec<u32>,
    sums: Vec<u32>,
}

impl Split {
    /// Takes another family, whose table must not be too large.
    pub fn set(&mut self, data: &Data, child: usize, parents: &[usize]) {
        if self.family.split_last() != Some((&child, parents)) {
            self.family.clear();
            self.family.extend(parents.iter().chain([&child]));
            self.cells = self.family.iter().map(|&member| data.states(member)).product();
            self.filled.clear();
            self.codes.clear();
        }
    }

    /// Counts the rows of each cell by the states of one more column.
    fn count(&mut self, data: &Data, column: usize) {
        let added = &data.columns[column];
        let has_sets = |&member: &usize| data.states(member) <= MAX_SETS;
        self.counts.clear();
        self.counts.resize((self.cells + 1) * added.width, 0);
        if self.cells * (added.width - 1).max(1) <= data.counter.speed
            && self.family.iter().chain([&column]).all(has_sets)
        {
            self.count_sets(data, added);
        } else {
            self.count_rows(data, added);
        }
    }

    /// The family's score with one more parent.
    pub fn score_with(&mut self, data: &Data, parent: usize) -> Score {
        self.count(data, parent);
        let (child, added) = (self.family[self.family.len() - 1], &data.columns[parent]);
        let (states, counts) = (data.states(child), &self.counts[..self.cells * added.width]);
        let mut score = 0;
        for context in counts.chunks_exact(states * added.width) {
            for state in 0..added.states {
                let mut total = 0;
                for at in 0..states {
                    let count = context[at * added.width + state];
                    total += count;
                    score += data.n_ln_n[count as usize];
                }
                score -= data.n_ln_n[total as usize];
            }
        }
        if data.has_gaps {
            self.sums.clear();
            self.sums.resize(states, 0);
            for (cell, row) in counts.chunks_exact(added.width).enumerate() {
                self.sums[cell % states] += row[..added.states].iter().sum::<u32>();
            }
            score += data.columns[child].alone - likelihood(&data.n_ln_n, &self.sums);
        }
        score - data.penalty_for(child, self.cells / states * added.states)
    }

    fn count_sets(&mut self, data: &Data, added: &Column) {
        if self.filled.is_empty() {
            self.split_sets(data);
        }
        for (&(cell, total), rows) in self.filled.iter().zip(self.sets.chunks_exact(data.blocks()))
        {
            // The last state has the rows that are left.
            let (counts, last) = self.counts[cell * added.width..].split_at_mut(added.width - 1);
            data.counter.count(rows, &added.sets, counts);
            last[0] = total - counts.iter().sum::<u32>();
        }
    }

    fn split_sets(&mut self, data: &Data) {
        let (first, blocks) = (&data.columns[self.family[0]], data.blocks());
        for sets in [&mut self.sets, &mut self.spare] {
            // Growing step by step would copy the sets, and touch new memory each time.
            sets.reserve(
                (data.counter.speed * blocks).min(MAX_RESERVED).saturating_sub(sets.len()),
            );
        }
        // With an even number of swaps in all, only one of the two gets the last and largest split.
        if self.family.len().is_multiple_of(2) {
            std::mem::swap(&mut self.sets, &mut self.spare);
        }
        make_room(&mut self.sets, first.sets.len()).copy_from_slice(&first.sets);
        self.filled.extend(first.counts.iter().copied().enumerate());
        for column in self.family[1..].iter().map(|&member| &data.columns[member]) {
            std::mem::swap(&mut self.sets, &mut self.spare);
            let before = self.filled.len();
            for (at, rows) in self.spare.chunks(blocks).take(before).enumerate() {
                for (state, set) in column.sets.chunks(blocks).enumerate() {
                    let start = (self.filled.len() - before) * blocks;
                    let both = &mut make_room(&mut self.sets, start + blocks)[start..];
                    let count = data.counter.intersect(rows, set, both);
                    if count > 0 {
                        self.filled.push((self.filled[at].0 * column.states + state, count));
                    }
                }
            }
            self.filled.drain(..before);
        }
    }

    fn count_rows(&mut self, data: &Data, added: &Column) {
        if self.codes.is_empty() {
            self.split_rows(data);
        }
        for (&cell, &state) in self.codes.iter().zip(added.codes) {
            self.counts[cell as usize * added.width + usize::from(state)] += 1;
        }
    }

    fn split_rows(&mut self, data: &Data) {
        self.codes.resize(data.rows, 0);
        let mut cells = 1;
        for column in self.family.iter().map(|&member| &data.columns[member]) {
            let states = column.states as u32;
            cells *= states;
            for (cell, code) in
                self.codes.iter_mut().zip(column.codes.iter().copied().map(u32::from))
            {
                *cell = if code < states { (*cell * states + code).min(cells) } else { cells };
            }
        }
    }
}

/// The first blocks of `sets`, whatever they hold.
fn make_room(sets: &mut Vec<Block>, blocks: usize) -> &mut [Block] {
    if sets.len() < blocks {
        sets.resize(blocks, Block::default());
    }
    &mut sets[..blocks]
}
