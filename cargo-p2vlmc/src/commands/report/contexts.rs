//! The context tree, cut down to the branches that matter most.

use crate::console::{count, counted, percent};
use maud::{Markup, html};
use p2vlmc_learner::{Branch, LocationId, Model};
use p2vlmc_traces::Program;

/// Browsers do not nest much deeper, and nobody reads that far.
const MAX_DEPTH: usize = 12;

pub fn tree(model: &Model, program: &Program, max_nodes: usize) -> Markup {
    let learnt = model.as_chain();
    let name = learnt.locations.namer(program, model.cost);
    let branches = learnt.tree.outline(max_nodes.min(400), MAX_DEPTH);
    let contexts = model.node_count();
    html! {
        p {
            "The " (model.scheme().name()) " model of steps has " (counted(contexts, "context")) ", of order up to "
            (model.order()) ". Below are the most frequent ones that make a choice. Each level looks further back."
        }
        div.tree { @for branch in &branches { (node(branch, &name)) } }
    }
}

fn node(branch: &Branch<'_>, name: &impl Fn(LocationId) -> String) -> Markup {
    let total: u64 = branch.counts.iter().map(|count| count.1).sum();
    let mut nexts = branch.counts.to_vec();
    nexts.sort_by_key(|next| std::cmp::Reverse(next.1));
    // The end of a long name tells it from its neighbours.
    let brief = |location| {
        let name = name(location);
        name.char_indices()
            .nth_back(60)
            .map_or_else(|| name.clone(), |(start, _)| format!("…{}", &name[start..]))
    };
    let row = html! {
        code { (brief(branch.added[branch.added.len() - 1])) }
        @if branch.added.len() > 1 { span.note { " and " (branch.added.len() - 1) " before it" } }
        span.note { " " (count(total)) "× → " }
        @for &(next, count) in nexts.iter().take(3) { span.next { (percent(count as f64 / total as f64)) " " code { (brief(next)) } } }
        @if nexts.len() > 3 { "…" }
    };
    html! {
        @if branch.children.is_empty() {
            div { (row) }
        } @else {
            details { summary { (row) } @for child in &branch.children { (node(child, name)) } }
        }
    }
}
