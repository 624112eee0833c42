//! Learning: from columns to states, from states to arcs, and from arcs to probabilities.

mod binning;
mod bits;
mod climb;
mod graph;
mod guide;
mod ordered;
mod regress;
mod rows;
mod score;
mod search;
mod skill;
mod states;
mod table;
mod thin;

pub(crate) use rows::Rows;
pub use skill::Skill;
pub(crate) use table::{Column, Entries};
pub use table::{MAX_COLUMNS, MAX_STATES, Table};

use crate::error::{ensure, quoted, unknown_variable};
use crate::{Bins, Definition, MEMORY_LIMIT, Network, Result};
use climb::Rules;
use graph::Graph;
use ordered::{Scores, Smoothed};
use rayon::prelude::*;
use regress::{CANDIDATES, Fitted, Shuffled, regress};
use score::{Data, MAX_CELLS};
use states::Coded;

/// Compact arcs are tried until inference has been planned for this many variables in all, which takes a second or so.
const MOST_PLANNING: usize = 1 << 20;

/// How to learn. Arcs are a parent's name and its child's.
#[derive(Clone, Debug)]
pub struct Options {
    /// The most bins for a column of numbers. By default 20, or fewer if there are under 2,000 rows.
    pub bins: Option<usize>,
    /// The same for single columns, by name. Where both are given, the lesser holds.
    pub bins_of: Vec<(String, usize)>,
    /// The number of imagined runs that are spread evenly over each table (BDeu). By default 1.
    /// Zero is maximum likelihood, under which what no run did is impossible.
    pub prior: f64,
    /// Arcs that the network must have.
    pub required: Vec<(String, String)>,
    /// Arcs that it must not have.
    pub forbidden: Vec<(String, String)>,
    /// Columns that are not known until it is too late to forecast. Nothing is made to depend on them,
    /// but for the required arcs, so evidence reaches a target without being blurred by their bins.
    pub late: Vec<String>,
    /// Whether to look for more arcs than the required ones. By default it does.
    pub search: bool,
    /// Whether numbers get compact tables and regressions, as they do by default, and [`Learnt::skills`] is filled in.
    /// With a prior of zero they get none in any case.
    pub local_models: bool,
    /// How long to look for a way out of local optima. By default 1; zero is plain hill climbing.
    pub effort: f64,
    /// Fixes the search's random choices.
    pub seed: u64,
    /// The most bytes that inference may need. By default, and at most, [`MEMORY_LIMIT`].
    pub memory_limit: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            bins: None,
            bins_of: Vec::new(),
            prior: 1.0,
            required: Vec::new(),
            forbidden: Vec::new(),
            late: Vec::new(),
            search: true,
            local_models: true,
            effort: 1.0,
            seed: 1,
            memory_limit: MEMORY_LIMIT,
        }
    }
}

/// What [`learn`] found.
#[derive(Clone, Debug)]
pub struct Learnt {
    /// It has a variable for each column, in the table's order.
    pub network: Network,
    /// The log-likelihood, less ½ ln(rows) for each free parameter, plus what compact tables gain on rows that are left out. Higher is better.
    pub bic: f64,
    /// How many arcs were given up so that inference fits in the memory limit.
    pub arcs_given_up: usize,
    /// For each variable.
    pub skills: Vec<Skill>,
}

/// Learns a network. The result does not depend on the number of threads, nor on the order of the
/// rows.
pub fn learn(table: &Table, options: &Options) -> Result<Learnt> {
    ensure!(table.rows() > 0, "the table has no rows");
    ensure!(
        options.bins.is_none_or(|bins| (1..=MAX_STATES).contains(&bins)),
        "the number of bins must be from 1 to {MAX_STATES}"
    );
    for (value, name) in [(options.prior, "prior"), (options.effort, "effort")] {
        ensure!((0.0..=1e12).contains(&value), "the {name} must be from 0 to 1e12");
    }
    // Columns are taken in the order of their names, which so break ties.
    let mut places: Vec<usize> = (0..table.columns.len()).collect();
    places.sort_by_key(|&place| &table.columns[place].name);
    let columns: Vec<&Column> = places.iter().map(|&place| &table.columns[place]).collect();
    let code = |column: &&Column| {
        let own = options
            .bins_of
            .iter()
            .find(|own| own.0 == column.name)
            .map(|own| own.1.clamp(1, MAX_STATES));
        Coded::new(column, own.into_iter().chain(options.bins).min(), options.prior > 0.0)
    };
    let coded: Vec<Result<Coded>> = columns.par_iter().map(code).collect();
    let coded = coded.into_iter().collect::<Result<Vec<_>>>()?;

    let data = Data::new(&coded, bits::Counter::fastest());
    let mut graph = Graph::new(&data);
    let rules = apply_rules(&mut graph, &columns, options)?;
    if options.search {
        search::search(&mut graph, &rules, &places, options.effort, options.seed);
    }
    let limit = options.memory_limit.min(MEMORY_LIMIT);
    let arcs_given_up = thin::thin(&mut graph, &rules, &places, limit)?;

    let tabled: Vec<_> = (0..columns.len())
        .into_par_iter()
        .map(|child| full_table(&graph, child, options.prior))
        .collect();
    let (mut tables, bics): (Vec<_>, Vec<_>) = tabled.into_iter().unzip();
    let (mut bic, mut regressions) = (bics.iter().sum(), vec![]);
    if options.local_models && options.prior > 0.0 && coded.iter().any(Coded::is_measured) {
        let scores = Scores::new(&coded);
        if options.search {
            let now = thin::memory(&graph, &places, limit).unwrap_or(limit);
            let (room, mut plans) =
                (limit.min(now + ordered::MOST_MEMORY), 0..MOST_PLANNING / columns.len());
            let fits = |graph: &Graph| {
                plans.next().is_some() && thin::memory(graph, &places, room).is_some()
            };
            let (smoothed, gain) =
                ordered::add_arcs(&mut graph, (&rules, &places), &scores, options.prior, fits);
            tables
                .iter_mut()
                .zip(smoothed)
                .for_each(|(table, new)| new.into_iter().for_each(|new| *table = new));
            bic += gain;
        }
        let shuffled = Shuffled::new(&columns, &coded);
        let of_column =
            |target: usize| match coded[target].bins.as_ref().is_some_and(|own| own.bins.len() > 2)
            {
                true => regressions_of(target, &graph, (&scores, &shuffled), options),
                false => Vec::new(),
            };
        regressions = (0..columns.len()).into_par_iter().with_max_len(1).map(of_column).collect();
    }

    let mut by_place = Vec::from_iter(tables.into_iter().enumerate());
    by_place.sort_by_key(|own| places[own.0]);
    let order = Vec::from_iter(by_place.iter().map(|own| own.0));
    let define = |(child, Smoothed { parents, table, masses, .. }): (usize, _)| {
        let name = |&column: &usize| columns[column].name.clone();
        let (states, numbers) =
            (coded[child].states.clone(), guided_bins(child, &graph, &columns, &coded, options));
        (
            Definition {
                name: name(&child),
                states,
                parents: parents.iter().map(name).collect(),
                table,
                numbers,
            },
            masses,
        )
    };
    let (definitions, masses): (_, Vec<_>) = by_place.into_par_iter().map(define).unzip();
    let (network, coded) =
        (Network::new(definitions)?, Vec::from_iter(order.iter().map(|&column| &coded[column])));
    let skill = |(place, &column): (usize, &usize)| match regressions
        .get(column)
        .and_then(|own: &Vec<Fitted>| own.first())
    {
        Some(best) => Skill::Error(best.gain),
        None => skill::of_tables(&network, &coded, &masses, place),
    };
    let skills = order.par_iter().enumerate().filter(|_| options.local_models).map(skill).collect();
    let network = network
        .with_regressions(regressions.into_iter().flatten().map(|own| own.regression).collect())?;
    Ok(Learnt { network, bic, arcs_given_up, skills })
}

/// One on the columns that tell most about it, unless the user has ruled arcs out, and one on its parents.
fn regressions_of(
    target: usize,
    graph: &Graph,
    (scores, shuffled): (&Scores<'_>, &Shuffled<'_>),
    options: &Options,
) -> Vec<Fitted> {
    let parents = graph.parents(target);
    let mut candidates = Vec::from_iter(graph.neighbours(target));
    let spouses = graph.children[target].iter().flat_map(|&child| graph.parents(child)).copied();
    for other in spouses.take(CANDIDATES / 4).chain(scores.most_telling(target).take(CANDIDATES)) {
        candidates.extend((other != target && !candidates.contains(&other)).then_some(other));
    }
    candidates.truncate(CANDIDATES);
    let is_free = options.search && options.forbidden.is_empty() && candidates != parents;
    let of_all = is_free.then(|| regress(shuffled, target, &candidates, parents));
    let of_parents = (1..=CANDIDATES)
        .contains(&parents.len())
        .then(|| regress(shuffled, target, parents, parents));
    of_all.into_iter().chain(of_parents).flatten().collect()
}

/// Finds the options' arcs among the sorted columns, and adds the required ones.
fn apply_rules(graph: &mut Graph, columns: &[&Column], options: &Options) -> Result<Rules> {
    let find = |name: &String| {
        let unknown = |_| unknown_variable(name, columns.iter().map(|column| column.name.as_str()));
        columns.binary_search_by_key(&name, |column| &column.name).map_err(unknown)
    };
    let mut rules = Rules::default();
    for (parent, child) in &options.forbidden {
        rules.forbidden.insert((find(parent)?, find(child)?));
    }
    for (from, to) in &options.required {
        let (parent, child) = (find(from)?, find(to)?);
        if !rules.required.insert((parent, child)) {
            continue;
        }
        let arc = format!("the arc from {} to {}", quoted(from), quoted(to));
        ensure!(
            !rules.forbidden.contains(&(parent, child)),
            "{arc} is both required and forbidden"
        );
        ensure!(!graph.would_close_cycle(parent, child), "{arc} closes a cycle of required arcs");
        ensure!(
            graph.has_room(parent, child),
            "with {arc}, the child's table passes the limit of {MAX_CELLS} probabilities"
        );
        graph.toggle(parent, child);
    }
    for name in &options.late {
        let parent = find(name)?;
        let arcs = (0..columns.len()).map(|child| (parent, child));
        rules.forbidden.extend(arcs.filter(|arc| !rules.required.contains(arc)));
    }
    Ok(rules)
}

/// A family's table, and its part of the BIC.
fn full_table(graph: &Graph, child: usize, prior: f64) -> (Smoothed, f64) {
    let (parents, states) = (graph.parents(child).to_vec(), graph.data.states(child));
    let counts = graph.data.counts(child, &parents);
    let imagined = prior / counts.len() as f64;
    let (mut table, mut masses, mut likelihood) =
        (Vec::with_capacity(counts.len()), Vec::new(), 0.0);
    for row in counts.chunks(states) {
        let (total, row) = (f64::from(row.iter().sum::<u32>()), row.iter().copied().map(f64::from));
        let mass = total + imagined * states as f64;
        likelihood += row.clone().filter(|&n| n > 0.0).map(|n| n * (n / total).ln()).sum::<f64>();
        table.extend(row.map(|count| {
            if total > 0.0 { (count + imagined) / mass } else { 1.0 / states as f64 }
        }));
        masses.push(mass);
    }
    let bic =
        likelihood - (graph.data.rows() as f64).ln() / 2.0 * (masses.len() * (states - 1)) as f64;
    (Smoothed { parents, table, masses, likelihood }, bic)
}

/// A variable's bins, each split by the states of the neighbour that tells most about where in it a number lies.
fn guided_bins(
    child: usize,
    graph: &Graph,
    columns: &[&Column],
    coded: &[Coded],
    Options { late, local_models, prior, .. }: &Options,
) -> Option<Bins> {
    let mut numbers = coded[child].bins.clone();
    if let (Some(bins), Entries::Numbers(entries)) = (&mut numbers, &columns[child].entries) {
        let is_early = |&other: &usize| !late.contains(&columns[other].name);
        let neighbours: Vec<usize> = graph.neighbours(child).filter(is_early).collect();
        let rows = columns[child].rows.iter().map(|entry| entries[entry]);
        let others: Vec<&Coded> = neighbours.iter().map(|&other| &coded[other]).collect();
        if let Some((best, split)) = guide::choose(rows, &coded[child], &others) {
            bins.is_evidence_placed = *local_models && *prior > 0.0;
            bins.guide = Some(columns[neighbours[best]].name.clone());
            bins.bins.iter_mut().zip(split).for_each(|(bin, guided)| bin.guided = guided);
        }
    }
    numbers
}
