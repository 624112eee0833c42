//! Sorts all histories at once, in linear time: they are the suffixes of the reversed text.

use super::ContextTree;
use super::prune::{Pruner, Rule};
use crate::Error;
use crate::paths::{Prefixes, SEPARATOR};
use libsais::SuffixArrayConstruction;

pub fn learn(prefixes: &Prefixes<'_>, bound: usize, rule: Rule) -> Result<ContextTree, Error> {
    let text = prefixes.text;
    let (suffixes, shared_by_suffix) = sort(text, bound);
    let mut weights = vec![0u32; text.len() + 1];
    prefixes.for_each(|occurrence| weights[occurrence.end as usize] = occurrence.weight);

    let mut pruner = Pruner::new(text, bound, rule);
    // The contexts that hold the latest occurrence and may hold more: first group, and length.
    let mut open: Vec<(usize, u32)> = Vec::new();
    let mut close_down_to = |pruner: &mut Pruner, length: u32| {
        let Some(mut first) = pruner.height().checked_sub(1) else {
            return Ok(());
        };
        while let Some(closed) = open.pop_if(|context| context.1 > length) {
            first = closed.0;
            pruner.join(first, closed.1)?;
        }
        if length == 0 {
            pruner.finish_location();
        } else if open.last().is_none_or(|context| context.1 < length) {
            open.push((first, length));
        }
        Ok::<(), Error>(())
    };
    let mut shared = 0;
    for &suffix in &suffixes {
        shared = shared.min(shared_by_suffix[suffix as usize] as u32);
        let end = text.len() - suffix as usize;
        if weights[end] > 0 && text[end - 1] != SEPARATOR {
            close_down_to(&mut pruner, shared)?;
            pruner.push_leaf(end as u32, &[(text[end], u64::from(weights[end]))]);
            shared = rule.max_order;
        }
    }
    close_down_to(&mut pruner, 0)?;
    Ok(pruner.take_tree())
}

/// The suffix array of the reversed text, and what each suffix shares with the one before it there.
fn sort(text: &[u32], bound: usize) -> (Vec<i32>, Vec<i32>) {
    // Each separator is a symbol of its own, so that no shared history crosses one.
    let mut separator = bound as i32 - 1;
    let symbol = |&location: &u32| match location {
        SEPARATOR => {
            separator += 1;
            separator
        }
        location => location as i32,
    };
    let mut reversed: Vec<i32> = text.iter().rev().map(symbol).collect();
    let (suffixes, shared, ..) = SuffixArrayConstruction::for_text_mut(&mut reversed)
        .in_owned_buffer32()
        .single_threaded()
        .run()
        .and_then(|suffixes| suffixes.plcp_construction().single_threaded().run())
        .expect("libsais fails only on invalid arguments or when out of memory")
        .into_parts();
    (suffixes, shared)
}
