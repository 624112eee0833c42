//! Finds branches whose way is foretold by the way that another, or they themselves, last went.

use crate::walk::{Visitor, Walker};
use crate::{Error, Profile, Runs};
use p2vlmc_traces::Symbol;
use std::ops::ControlFlow;

/// Every pair of this many branches, the most uncertain ones, is examined...
const BRANCHES: usize = 48;
/// ...over this many of their choices.
const CHOICES: usize = 1 << 20;
/// Rarer ways than a branch's first few count as one.
const WAYS: usize = 4;
/// An earlier way must explain this share of a branch's entropy...
const EXPLAINED: f64 = 0.2;
/// ...and this many nats, which noise does not.
const SIGNIFICANT: f64 = 20.0;

/// A branch that depends on an earlier one.
#[derive(Clone, Debug, PartialEq)]
pub struct Dependence {
    /// The block that ends in the branch.
    pub branch: Symbol,
    /// The block whose last way foretells it.
    pub earlier: Symbol,
    /// The share of the branch's entropy that this explains.
    pub explained: f64,
    /// For each way of the earlier one: the likeliest way after it, and the probability of that.
    pub rules: Vec<(Symbol, Symbol, f64)>,
}

/// The strongest dependence of each branch that has one, strongest first.
pub fn dependences(runs: &Runs<'_>, profile: &Profile) -> Result<Vec<Dependence>, Error> {
    let steps = runs.alphabet.iter().map(|(symbol, _)| (symbol, profile.ways(symbol)));
    let mut branches: Vec<_> = steps.filter(|(_, ways)| ways.len() > 1).collect();
    let uncertainty = |(symbol, ways): &(Symbol, Vec<(Symbol, f64)>)| {
        profile.visits(*symbol) * information(ways.iter().map(|way| way.1))
    };
    branches.sort_by(|a, b| uncertainty(b).total_cmp(&uncertainty(a)));
    branches.truncate(BRANCHES);

    let mut pairs = Pairs {
        indices: vec![None; runs.alphabet.events.len()],
        ways: Vec::new(),
        last_ways: vec![WAYS; branches.len()],
        counts: vec![[[0; WAYS]; WAYS + 1]; branches.len().pow(2)],
        choices: 0,
    };
    for (index, (symbol, ways)) in branches.iter_mut().enumerate() {
        ways.sort_by(|a, b| b.1.total_cmp(&a.1));
        pairs.indices[symbol.index()] = Some(index);
        pairs.ways.push(ways.iter().take(WAYS).map(|way| way.0).collect());
    }
    let mut walker = Walker::new(runs);
    runs.read_symbols(if branches.is_empty() { &[] } else { runs.chunks }, |symbols| {
        walker.walk(symbols, &mut pairs);
        Ok(if pairs.choices < CHOICES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;

    let strongest = |later: usize| {
        let candidates = (0..branches.len()).filter_map(|earlier| {
            let (explained, mut rules) = pairs.judge(later, earlier)?;
            rules.sort_by_key(|rule| rule.0);
            Some(Dependence {
                branch: branches[later].0,
                earlier: branches[earlier].0,
                explained,
                rules,
            })
        });
        candidates.max_by(|a, b| a.explained.total_cmp(&b.explained))
    };
    let mut found: Vec<Dependence> = (0..branches.len()).filter_map(strongest).collect();
    found.sort_by(|a, b| b.explained.total_cmp(&a.explained));
    Ok(found)
}

/// The total of some counts times their entropy, in nats.
fn information(counts: impl Iterator<Item = f64> + Clone) -> f64 {
    let total: f64 = counts.clone().sum();
    counts.filter(|&count| count > 0.0).map(|count| count * (total / count).ln()).sum()
}

struct Pairs {
    indices: Vec<Option<usize>>,
    ways: Vec<Vec<Symbol>>,
    /// [`WAYS`] for a branch that this run has not reached.
    last_ways: Vec<usize>,
    /// By later branch, earlier branch, the earlier's way and the later's.
    counts: Vec<[[u32; WAYS]; WAYS + 1]>,
    choices: usize,
}

impl Pairs {
    #[expect(clippy::type_complexity, reason = "these are two fields of a `Dependence`")]
    fn judge(&self, later: usize, earlier: usize) -> Option<(f64, Vec<(Symbol, Symbol, f64)>)> {
        let table = self.counts[later * self.ways.len() + earlier].map(|row| row.map(f64::from));
        let (rows, unreached) = (&table[..WAYS], table[WAYS].iter().sum::<f64>());
        let margin = (0..WAYS).map(|way| rows.iter().map(|row| row[way]).sum::<f64>());
        let before = information(margin.clone());
        let gain = before - rows.iter().map(|row| information(row.iter().copied())).sum::<f64>();
        let rule = |(row, &way): (&[f64; WAYS], &Symbol)| {
            let (count, &next) =
                row.iter().zip(&self.ways[later]).max_by(|a, b| a.0.total_cmp(b.0))?;
            (*count > 0.0).then(|| (way, next, count / row.iter().sum::<f64>()))
        };
        let is_strong = gain > SIGNIFICANT
            && gain > EXPLAINED * before
            && margin.sum::<f64>() >= unreached / 4.0;
        is_strong.then(|| {
            (gain / before, rows.iter().zip(&self.ways[earlier]).filter_map(rule).collect())
        })
    }
}

impl Visitor for Pairs {
    #[inline]
    fn edge(&mut self, from: Symbol, to: Symbol) {
        let Some(branch) = self.indices[from.index()] else { return };
        let way = self.ways[branch].iter().position(|&way| way == to).unwrap_or(WAYS - 1);
        for (counts, &earlier) in
            self.counts[branch * self.ways.len()..].iter_mut().zip(&self.last_ways)
        {
            counts[earlier][way] += 1;
        }
        self.last_ways[branch] = way;
        self.choices += 1;
    }

    fn end_of_run(&mut self) {
        self.last_ways.fill(WAYS);
    }
}
