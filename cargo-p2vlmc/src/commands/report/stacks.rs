//! The lines to blame for a built-in cost, and its flame graphs.

use crate::pictures::flames::{self, Of};
use crate::stored::Stored;
use crate::words::blame::ShownBlame;
use anyhow::Result;
use maud::{Markup, html};
use p2vlmc_learner::Cost;

/// The bytes that one flame graph may take, shared among the page's workloads.
const BYTES: usize = 400_000;

pub fn section(stored: &Stored, cost: Cost, sharing: usize) -> Result<Markup> {
    let (summary, (cost, all), (_, tail)) =
        (&stored.sample.summary, stored.blame(cost, None)?, stored.blame(cost, Some(0.99))?);
    let picture = |of, title: &str| {
        let mut ever_coarser = [0.3, 1.0, 3.0, 10.0]
            .into_iter()
            .filter_map(|least| flames::graph(&tail, of, title, Some(least)).ok());
        // As an image, its styles stay out of the page.
        let address = |svg: String| {
            format!(
                "data:image/svg+xml,{}",
                svg.replace('%', "%25").replace('#', "%23").replace(':', "%3A")
            )
        };
        let address = ever_coarser.find(|svg| svg.len() * sharing <= BYTES).map(address);
        html! { @if let Some(address) = address { img src=(address) alt=(title) style="max-width:100%"; } }
    };
    Ok(html! {
        @if all.samples > 0 {
            h2 { "Where the " (all.shares_of) " go" }
            pre { (ShownBlame::new(summary, cost, &all)) }
            (picture(Of::AllRuns, "Flame graph of all runs"))
            h2 { "What the costliest 1% by " (cost.name()) " do" }
            pre { (ShownBlame::new(summary, cost, &tail)) }
            (picture(Of::Tail, "Flame graph of the costliest 1%: red is more than in the other runs, and blue less"))
            p.note { "`export --format flamegraph` writes flame graphs that can be zoomed and searched." }
        }
    })
}
