//! Learning: from columns to states, from states to arcs, and from arcs to probabilities.

mod binning;
mod bits;
mod climb;
mod graph;
mod guide;
mod rows;
mod score;
mod search;
mod states;
mod table;
mod thin;

pub(crate) use rows::Rows;
pub(crate) use table::{Column, Entries};
pub use table::{MAX_COLUMNS, MAX_STATES, Table};

use crate::error::{ensure, quoted, unknown_variable};
use crate::{Definition, MEMORY_LIMIT, Network, Result};
use climb::Rules;
use graph::Graph;
use rayon::prelude::*;
use score::{Data, MAX_CELLS};
use states::Coded;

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
    /// The log-likelihood, less ½ ln(rows) for each free parameter. Higher is better.
    pub bic: f64,
    /// How many arcs were given up so that inference fits in the memory limit.
    pub arcs_given_up: usize,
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

    let fit = |child| (places[child], fit(child, &graph, &columns, &coded, options));
    let mut fitted: Vec<_> = (0..columns.len()).into_par_iter().map(fit).collect();
    let bic = fitted.iter().map(|(_, (_, bic))| bic).sum();
    fitted.sort_by_key(|&(place, _)| place);
    let definitions = fitted.into_iter().map(|(_, (definition, _))| definition).collect();
    Ok(Learnt { network: Network::new(definitions)?, bic, arcs_given_up })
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

/// A variable with its probabilities, and its part of the BIC.
fn fit(
    child: usize,
    graph: &Graph,
    columns: &[&Column],
    coded: &[Coded],
    Options { prior, late, .. }: &Options,
) -> (Definition, f64) {
    let (parents, Coded { states, bins, .. }) = (graph.parents(child), &coded[child]);
    let counts = graph.data.counts(child, parents);
    let imagined = prior / counts.len() as f64;
    let (mut table, mut likelihood) = (Vec::with_capacity(counts.len()), 0.0);
    for row in counts.chunks(states.len()) {
        let (total, row) = (f64::from(row.iter().sum::<u32>()), row.iter().copied().map(f64::from));
        likelihood += row.clone().filter(|&n| n > 0.0).map(|n| n * (n / total).ln()).sum::<f64>();
        table.extend(row.map(|count| match total > 0.0 {
            true => (count + imagined) / (total + imagined * states.len() as f64),
            false => 1.0 / states.len() as f64,
        }));
    }
    let parameters = counts.len() / states.len() * (states.len() - 1);
    let bic = likelihood - (columns[child].rows.len() as f64).ln() / 2.0 * parameters as f64;

    let mut numbers = bins.clone();
    if let (Some(bins), Entries::Numbers(entries)) = (&mut numbers, &columns[child].entries) {
        let is_early = |&other: &usize| !late.contains(&columns[other].name);
        let neighbours: Vec<usize> = graph.neighbours(child).filter(is_early).collect();
        let rows = columns[child].rows.iter().map(|entry| entries[entry]);
        let others: Vec<&Coded> = neighbours.iter().map(|&other| &coded[other]).collect();
        if let Some((best, split)) = guide::choose(rows, &coded[child], &others) {
            bins.guide = Some(columns[neighbours[best]].name.clone());
            bins.bins.iter_mut().zip(split).for_each(|(bin, guided)| bin.guided = guided);
        }
    }
    let name = |&column: &usize| columns[column].name.clone();
    let parents = parents.iter().map(name).collect();
    (Definition { name: name(&child), states: states.clone(), parents, table, numbers }, bic)
}
