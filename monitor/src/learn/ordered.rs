//! More parents for a binned number, with far fewer parameters than a full table has.
//!
//! A table of 20 by 20 bins has 380, so the BIC prefers no arc to a strong one. But bins are in order. Give each
//! its normal score, and a parent need only shift the child's mean score: by one slope if it is a number, or by
//! one amount for each label. A row of the table is then how the child fell in all the runs with about the same
//! shift. Such an arc is kept if it raises the likelihood of each row that is left out in turn.

use super::climb::Rules;
use super::graph::Graph;
use super::regress::dot;
use super::states::Coded;
use rayon::prelude::*;

/// A table with such a parent has at most this many entries: three numbers of 20 bins, and a small label.
const MOST_CELLS: usize = 30_000;
/// Such arcs may bring the tables of inference up to this many bytes, which an update gets through in microseconds.
pub const MOST_MEMORY: u64 = 1 << 19;
/// The shifts are gathered into at most this many classes, with about this many rows for each.
const CLASSES: usize = 48;
const ROWS_FOR_CLASS: usize = 150;
/// A context's own runs are set beside one of these numbers of runs of its class, whichever predicts best.
const CLASS_WEIGHTS: [f64; 5] = [2.0, 8.0, 32.0, 128.0, 1024.0];
/// An arc must gain the BIC's price, and this many nats more, since every pair is tried.
const MARGIN: f64 = 5.0;
/// Each child looks at so many parents at a time, some of which would close a cycle, and tries this many in all.
const OFFERS: usize = 24;
const TRIES: usize = 6;
/// Of two directions that gain about the same, that from the earlier column wins, since causes often come first.
const FORWARD_BONUS: f64 = 1.1;

/// A table whose rows are each `(counts + weight × something) / (count + weight)`.
pub struct Smoothed {
    /// The last changes fastest.
    pub parents: Vec<usize>,
    pub table: Vec<f64>,
    /// For each row, that divisor.
    pub masses: Vec<f64>,
    /// Of the runs, each with itself left out.
    pub likelihood: f64,
}

/// Each row's normal score in each column of numbers, less their mean. A gap has zero.
pub struct Scores<'a> {
    coded: &'a [Coded],
    of_states: Vec<Vec<f64>>,
    of_rows: Vec<Vec<f64>>,
    squares: Vec<f64>,
}

struct Child {
    /// Those that the search of full tables gave it, and those since.
    parents: [Vec<usize>; 2],
    table: Option<Smoothed>,
    /// The parents to try, the best last, with about what they would gain.
    offers: Vec<(f64, usize)>,
    tries: usize,
}

/// A close fit to the normal quantile (Tukey's lambda distribution).
fn normal_score(level: f64) -> f64 {
    4.91 * (level.powf(0.14) - (1.0 - level).powf(0.14))
}

impl<'a> Scores<'a> {
    pub fn new(coded: &'a [Coded]) -> Self {
        let scores = |own: &Coded| {
            if own.bins.is_none() {
                return Default::default();
            }
            let mut counts = vec![0.0; own.states.len() + 1];
            own.codes.iter().for_each(|&code| counts[usize::from(code)] += 1.0);
            counts.pop();
            let (all, mut below) = (counts.iter().sum::<f64>(), 0.0);
            let mut scores = Vec::from_iter(counts.iter().map(|count| {
                below += count;
                normal_score((below - count / 2.0) / all)
            }));
            let mean = dot(&scores, &counts) / all;
            scores.iter_mut().for_each(|score| *score -= mean);
            let squares =
                scores.iter().zip(counts).map(|(score, count)| score * score * count).sum::<f64>();
            scores.push(0.0);
            (
                Vec::from_iter(own.codes.iter().map(|&code| scores[usize::from(code)])),
                (scores, squares),
            )
        };
        let (of_rows, (of_states, squares)) =
            coded.par_iter().map(scores).unzip::<_, _, Vec<_>, (Vec<_>, Vec<_>)>();
        Self { coded, of_states, of_rows, squares }
    }

    /// What each state of a parent adds, to fit these residuals best, and what that takes off their squares.
    fn shifts(&self, residuals: &[f64], parent: usize) -> (Vec<f64>, f64) {
        let Coded { states, codes, bins } = &self.coded[parent];
        if bins.is_some() {
            let slope =
                dot(residuals, &self.of_rows[parent]) / self.squares[parent].max(f64::MIN_POSITIVE);
            return (
                self.of_states[parent].iter().map(|score| slope * score).collect(),
                slope * slope * self.squares[parent],
            );
        }
        let means = group_means(residuals, codes.iter().map(|&code| code.into()), states.len() + 1);
        (
            means.iter().map(|own| own.0).collect(),
            means.iter().map(|own| own.0 * own.0 * own.1).sum(),
        )
    }

    /// For each other column, about how many nats it would gain as a parent, beyond its price. The best come last.
    fn offers(&self, child: usize, residuals: &[f64]) -> Vec<(f64, usize)> {
        let (rows, squares) = (residuals.len() as f64, dot(residuals, residuals));
        let offer = |parent: usize| {
            let own = &self.coded[parent];
            let freedom = if own.bins.is_some() { 1.0 } else { own.states.len() as f64 - 1.0 };
            let gain =
                -rows / 2.0 * (1.0 - self.shifts(residuals, parent).1 / squares).max(1e-3).ln();
            // Many labels that each shift a little add up, so they pay for what chance gives, and not the BIC's price for each.
            (gain - rows.ln() / 2.0 - freedom / 2.0 - 2.5 * freedom.sqrt() - MARGIN, parent)
        };
        let mut offers = Vec::from_iter(
            (0..self.coded.len()).filter(|&own| own != child && squares > 0.0).map(offer),
        );
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        offers
    }

    /// The other columns, with those first that tell most about a number by themselves.
    pub fn most_telling(&self, column: usize) -> impl Iterator<Item = usize> {
        self.offers(column, &self.of_rows[column]).into_iter().rev().map(|own| own.1)
    }

    /// Each row's states of these columns as one number, or `usize::MAX` if one is missing. And how many such numbers there are.
    fn contexts(&self, columns: &[usize]) -> (Vec<usize>, usize) {
        let (mut contexts, mut count) = (vec![0usize; self.coded[0].codes.len()], 1);
        for Coded { states, codes, .. } in columns.iter().map(|&column| &self.coded[column]) {
            for (context, code) in
                contexts.iter_mut().zip(codes.iter().map(|&code| usize::from(code)))
            {
                *context = if code < states.len() {
                    context.saturating_mul(states.len()).saturating_add(code)
                } else {
                    usize::MAX
                };
            }
            count *= states.len();
        }
        (contexts, count)
    }

    /// The child's mean score in each context of all its parents, and what that leaves in each row.
    fn means(&self, child: usize, [tabled, added]: &[Vec<usize>; 2]) -> (Vec<f64>, Vec<f64>) {
        let ((contexts, count), mut residuals) =
            (self.contexts(tabled), self.of_rows[child].clone());
        let mut parts = Vec::from_iter(
            [count]
                .into_iter()
                .chain(added.iter().map(|&own| self.coded[own].states.len()))
                .map(|own| vec![0.0; own + 1]),
        );
        // Parents go together, so each is fitted again to what the others leave.
        for _ in 0..if added.is_empty() { 1 } else { 6 } {
            for (at, part) in parts.iter_mut().enumerate() {
                let state = |row: usize| {
                    if at == 0 {
                        contexts[row].min(count)
                    } else {
                        self.coded[added[at - 1]].codes[row].into()
                    }
                };
                let shifts = match at {
                    0 => group_means(&residuals, (0..residuals.len()).map(state), count + 1)
                        .iter()
                        .map(|own| own.0)
                        .collect(),
                    _ => self.shifts(&residuals, added[at - 1]).0,
                };
                residuals.iter_mut().enumerate().for_each(|(row, own)| *own -= shifts[state(row)]);
                part.iter_mut().zip(shifts).for_each(|(sum, shift)| *sum += shift);
            }
        }
        let outer_sum = |means: Vec<f64>, part: &Vec<f64>| {
            means
                .iter()
                .flat_map(|mean| part[..part.len() - 1].iter().map(move |shift| mean + shift))
                .collect()
        };
        (parts.iter().fold(vec![0.0], outer_sum), residuals)
    }

    fn smoothed(
        &self,
        child: usize,
        parents: &[Vec<usize>; 2],
        means: &[f64],
        prior: f64,
    ) -> Smoothed {
        let (parents, states) = (parents.concat(), self.coded[child].states.len());
        let (cells, mut counts) =
            (self.contexts(&[&parents[..], &[child]].concat()).0, vec![0.0; means.len() * states]);
        cells.iter().filter(|&&cell| cell != usize::MAX).for_each(|&cell| counts[cell] += 1.0);
        // Classes are evenly wide over the contexts that runs had.
        let met = || {
            means
                .iter()
                .zip(counts.chunks(states))
                .filter(|own| own.1.iter().any(|&count| count > 0.0))
                .map(|own| *own.0)
        };
        let (least, most) = (met().fold(f64::MAX, f64::min), met().fold(f64::MIN, f64::max));
        let classes =
            if parents.is_empty() { 1 } else { (cells.len() / ROWS_FOR_CLASS).clamp(6, CLASSES) };
        let class = |mean: f64| {
            (((mean - least) / (most - least) * classes as f64) as usize).min(classes - 1)
        };
        let mut of_classes = vec![0.0; classes * states];
        for (&mean, row) in means.iter().zip(counts.chunks(states)) {
            of_classes[class(mean) * states..]
                .iter_mut()
                .zip(row)
                .for_each(|(sum, count)| *sum += count);
        }
        // A class has a little of its neighbours and of the prior, so that an empty one is like those beside it.
        let share = |at: usize, state: usize| {
            let row = of_classes
                .get(at.saturating_mul(states)..)
                .and_then(|own| own.get(..states))
                .unwrap_or_default();
            row.get(state).map_or(0.0, |count| count / (row.iter().sum::<f64>() + 1.0))
        };
        let lent = |cell: usize| {
            ([(cell / states).wrapping_sub(1), cell / states + 1]
                .iter()
                .map(|&at| share(at, cell % states))
                .sum::<f64>()
                + prior / states as f64)
                / 2.0
        };
        let of_classes =
            Vec::from_iter((0..classes * states).map(|cell| of_classes[cell] + lent(cell)));
        let sums =
            |table: &[f64]| Vec::from_iter(table.chunks(states).map(|row| row.iter().sum::<f64>()));
        let (class_sums, context_sums) = (sums(&of_classes), sums(&counts));
        let of_class = |cell: usize, left_out: f64| {
            let class = class(means[cell / states]);
            (of_classes[class * states + cell % states] - left_out) / (class_sums[class] - left_out)
        };
        let filled = Vec::from_iter(
            (0..counts.len())
                .filter(|&cell| counts[cell] > 0.0)
                .map(|cell| (counts[cell], of_class(cell, 1.0), context_sums[cell / states])),
        );
        let likelihood = |weight: f64| {
            filled
                .iter()
                .map(|&(count, of_class, all)| {
                    count * ((count - 1.0 + weight * of_class) / (all - 1.0 + weight)).ln()
                })
                .sum::<f64>()
        };
        let (likelihood, weight) = CLASS_WEIGHTS
            .map(|weight| (likelihood(weight), weight))
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are weights");
        let table = (0..counts.len())
            .map(|cell| {
                (counts[cell] + weight * of_class(cell, 0.0))
                    / (context_sums[cell / states] + weight)
            })
            .collect();
        // Rows with a gap count as the others do, or a parent with gaps would seem to gain by them.
        let likelihood = likelihood * cells.len() as f64 / context_sums.iter().sum::<f64>();
        Smoothed {
            parents,
            table,
            masses: context_sums.iter().map(|sum| sum + weight).collect(),
            likelihood,
        }
    }
}

/// The mean and the count of each group.
fn group_means(
    values: &[f64],
    groups: impl Iterator<Item = usize>,
    count: usize,
) -> Vec<(f64, f64)> {
    let mut sums = vec![(0.0, 0.0f64); count];
    groups
        .zip(values)
        .for_each(|(group, own)| sums[group] = (sums[group].0 + own, sums[group].1 + 1.0));
    sums.into_iter().map(|(sum, count)| (sum / count.max(1.0), count)).collect()
}

/// Adds such arcs, the best first, where `fits` still holds of the graph. Returns the table of each child that got any, and their gain.
pub fn add_arcs(
    graph: &mut Graph,
    (rules, places): (&Rules, &[usize]),
    scores: &Scores<'_>,
    prior: f64,
    mut fits: impl FnMut(&Graph) -> bool,
) -> (Vec<Option<Smoothed>>, f64) {
    let states = |column: &usize| scores.coded[*column].states.len();
    let offers = |child: usize, parents: &[Vec<usize>; 2]| {
        let room =
            MOST_CELLS / parents.iter().flatten().chain([&child]).map(states).product::<usize>();
        if !scores.coded[child].is_measured() || room < 2 {
            return Vec::new();
        }
        let mut offers = scores.offers(child, &scores.means(child, parents).1);
        offers.retain(|(gain, parent)| {
            *gain > 0.0
                && states(parent) <= room
                && !rules.forbidden.contains(&(*parent, child))
                && !parents.concat().contains(parent)
        });
        offers
            .iter_mut()
            .filter(|own| places[own.1] < places[child])
            .for_each(|own| own.0 *= FORWARD_BONUS);
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        offers.split_off(offers.len().saturating_sub(OFFERS))
    };
    let tabled = Vec::from_iter((0..places.len()).map(|child| graph.parents(child).to_vec()));
    let start = |(child, tabled)| {
        let parents = [tabled, Vec::new()];
        Child { offers: offers(child, &parents), parents, table: None, tries: 0 }
    };
    let (mut children, mut gained) =
        (tabled.into_par_iter().enumerate().map(start).collect::<Vec<_>>(), 0.0);
    loop {
        let best = |(at, own): (usize, &Child)| {
            Some((own.offers.last().filter(|_| own.tries < TRIES)?.0, at))
        };
        let Some((_, at)) =
            children.iter().enumerate().filter_map(best).max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return (children.into_iter().map(|own| own.table).collect(), gained);
        };
        let child = &mut children[at];
        let Some((_, parent)) =
            child.offers.pop().filter(|own| !graph.would_close_cycle(own.1, at))
        else {
            continue;
        };
        let (mut parents, fit) = (child.parents.clone(), |parents: &_| {
            scores.smoothed(at, parents, &scores.means(at, parents).0, prior)
        });
        parents[1].push(parent);
        child.tries += 1;
        graph.toggle(parent, at);
        let table = fits(graph).then(|| fit(&parents));
        let before = || {
            child
                .table
                .as_ref()
                .map_or_else(|| fit(&child.parents).likelihood, |own| own.likelihood)
        };
        match table.map(|own| (own.likelihood - before(), own)).filter(|own| own.0 > MARGIN) {
            Some((gain, table)) => {
                (gained, child.table, child.offers, child.parents) =
                    (gained + gain, Some(table), offers(at, &parents), parents)
            }
            None => graph.toggle(parent, at),
        }
    }
}
