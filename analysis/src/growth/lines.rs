//! The user's lines, by how they grow.

use super::bins::Bins;
use super::fit::Series;
use super::laws::Laws;
use super::pieces::{Piece, Pieces, sum_of};
use super::scaling::wide_span;
use super::{NoLaw, Term};
use crate::source::Source;
use crate::{Costs, Error};
use p2vlmc_learner::Cost;
use p2vlmc_traces::ObservationId;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// A line's turn is looked for in steps of this factor, up to a billion times the greatest size.
const STEP: f64 = 1.02;
const FURTHEST: f64 = 1e9;

/// A line of the user's, with all of std and other crates that it calls.
#[derive(Clone, Debug, Serialize)]
pub struct GrowingLine {
    /// Its file.
    pub file: String,
    /// Its number.
    pub line: u32,
    /// Its source, trimmed.
    pub text: String,
    /// Its part of the cost in the largest runs.
    pub share: f64,
    /// How it grows. `None` if no law fits, or it has too little of the cost to tell.
    pub law: Option<Term>,
    /// The other laws that fit about as well.
    pub other_laws: Vec<Term>,
    /// The size from which it costs more than all the lines that grow more slowly, if there are any.
    pub takes_over: Option<f64>,
}

/// The fastest-growing first. There are none for a cost that has no lines.
pub fn growing_lines(
    costs: Costs<'_>,
    cost: Cost,
    name: ObservationId,
) -> Result<Result<Vec<GrowingLine>, NoLaw>, Error> {
    let all = Bins::new(costs, cost, name)?;
    let Some((least, largest)) = wide_span(&all) else { return Ok(Err(NoLaw::TooFewSizes)) };
    let (Pieces { places, pieces, grain }, bins) = (Pieces::new(costs, cost, &all)?, &all.bins);
    let mut by_line = BTreeMap::<&(String, u32), Vec<&Piece>>::new();
    for piece in &pieces {
        if let Some(line) = piece.own_line.and_then(|own| places[own].line.as_ref()) {
            by_line.entry(line).or_default().push(piece);
        }
    }
    let in_largest_runs = |means: &[f64]| {
        let large = bins.iter().zip(means).filter(|own| own.0.size() > largest / 2.0);
        large.map(|(bin, mean)| bin.count() * mean).sum::<f64>()
    };
    let whole = Series {
        bins,
        means: sum_of(&pieces, bins.len()),
        grain: grain.unwrap_or(1.0),
        scatter: all.scatter,
    };
    let (source, total) = (Source::of(&costs.sample.summary), in_largest_runs(&whole.means));
    let fit = |(&(ref file, line), pieces): (&(String, u32), Vec<&Piece>)| {
        let series = Series { means: sum_of(pieces.iter().copied(), bins.len()), ..whole };
        let laws = Laws::new(&series, Some(&whole), &pieces, grain);
        let mut other_laws = laws.as_ref().map(Laws::leading_terms).unwrap_or_default();
        let law = laws.as_ref().map(|_| other_laws.remove(0));
        other_laws.extend(
            laws.iter()
                .flat_map(|laws| laws.steep.first())
                .filter(|part| !part.is_certain)
                .map(|part| part.shapes[0].0),
        );
        let (text, share) = (
            source.text((file, line)).trim().to_owned(),
            in_largest_runs(&series.means) / total.max(1.0),
        );
        (
            GrowingLine {
                file: file.clone(),
                line,
                text,
                share,
                law,
                other_laws,
                takes_over: None,
            },
            laws,
        )
    };
    let (mut lines, laws): (Vec<_>, Vec<_>) = by_line.into_par_iter().map(fit).unzip();

    let sizes = std::iter::successors(Some(least), |size| Some(size * STEP));
    let sizes = Vec::from_iter(sizes.take_while(|&size| size < FURTHEST * largest));
    // What the lines of each law cost together at those sizes.
    let curve = |laws: &Laws| {
        Vec::from_iter(sizes.iter().map(|&size| laws.mean(|term| term.at(size)).max(0.0)))
    };
    let mut by_law = BTreeMap::<Option<Term>, Vec<f64>>::new();
    for (line, laws) in lines.iter().zip(&laws) {
        if let Some(laws) = laws {
            let sums = by_law.entry(line.law).or_insert_with(|| vec![0.0; sizes.len()]);
            sums.iter_mut().zip(curve(laws)).for_each(|(sum, own)| *sum += own);
        }
    }
    for (line, own) in
        lines.iter_mut().zip(&laws).filter_map(|(line, laws)| Some((line, curve(laws.as_ref()?))))
    {
        let slower = by_law.range(..line.law);
        let is_behind = |&at: &usize| own[at] <= slower.clone().map(|sums| sums.1[at]).sum();
        let first_ahead = (0..sizes.len()).rfind(is_behind).map_or(0, |at| at + 1);
        line.takes_over = sizes.get(first_ahead).copied().filter(|_| slower.count() > 0);
    }
    lines.sort_by(|a, b| b.law.cmp(&a.law).then(b.share.total_cmp(&a.share)));
    Ok(Ok(lines))
}
